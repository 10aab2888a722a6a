"""What every forecast model provides, and what they all need."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor

from napari_droptrack.forecast.data.library import Library
from napari_droptrack.support.progress import Work


class Predictor(Protocol):
    """Works in the library's scaled units, on arrays of (cases, steps, features)."""

    predicts_blocks: ClassVar[bool]  # if so, training needs a whole block after the observed steps

    def __init__(self, library: Library) -> None: ...

    def fit(self, validation: np.ndarray) -> Work[None]:
        """`validation` marks the library's cases that may serve to stop training."""

    def predict(self, prefixes: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray: ...

    def left_out(self, observed: int) -> np.ndarray:
        """The rest of each training case, by a fit that never saw it. The band rests on this.

        It runs to the end of the longest case.
        """

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> Any: ...


def as_tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def folds(cases: int, most: int) -> list[np.ndarray]:
    return [np.arange(cases) % min(most, cases) == fold for fold in range(min(most, cases))]
