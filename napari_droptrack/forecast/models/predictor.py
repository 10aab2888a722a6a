"""The protocol that every forecast model follows, and helpers that the models share."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor

from napari_droptrack.forecast.data.training_set import TrainingSet
from napari_droptrack.support.progress import Work


class Predictor(Protocol):
    """A model that forecasts simulation runs (cases) from their observed steps (histories).

    `histories` and forecasts are (cases, steps, features), and the operating `conditions` are
    (cases, conditions). All are scaled as the training set is.
    """

    predicts_blocks: ClassVar[bool]  # if so, training needs a whole block after the observed steps

    def __init__(self, training_set: TrainingSet) -> None: ...

    def fit(self, is_validation: np.ndarray) -> Work[None]:
        """Train the model. `is_validation` marks the cases that may serve for early stopping."""

    def predict(self, histories: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray:
        """Forecast the `horizon` steps that follow each history."""

    def left_out(self, observed_steps: int) -> np.ndarray:
        """Forecast each training case by a fit that never saw it, to the end of the longest.

        The prediction interval is calibrated on these cross-validated forecasts.
        """

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> Any: ...


def reorder(weights: Tensor, ranks: list[int], dim: int) -> None:
    """Permute weights in place, from the order of `standard_ranks` to that of a case's columns."""
    with torch.no_grad():
        weights.copy_(weights.index_select(dim, torch.tensor(ranks)))


def as_tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
