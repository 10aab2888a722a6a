"""The paper's ensemble: forecasts from noisy copies of a run's observed steps (its history).

"The paper" is the mixer paper that docs/methods.md cites.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_droptrack.forecast.data.training_set import TrainingSet

MIN_MEMBERS = 5
MAX_MEMBERS = 200
MAX_VALUES = 20_000_000  # limits the memory of a long forecast's ensemble
MAX_BATCH_VALUES = 2_000_000  # limits the memory of the members that are rolled out at once
SIGMA = 0.04  # the standard deviation of the paper's input noise, in scaled units


class Ensemble(NamedTuple):
    inputs: np.ndarray  # (members, steps, features)
    members: np.ndarray  # (members, forecast steps, features)


def perturbed_ensemble(
    training_set: TrainingSet,
    history: np.ndarray,
    conditions: np.ndarray,
    horizon: int,
    predict: Callable[[np.ndarray, np.ndarray, int], np.ndarray],
) -> Ensemble:
    """`predict` takes scaled histories, their scaled `conditions` and the horizon."""
    steps, features = history.shape
    member_size = (steps + horizon) * features
    count = np.clip(MAX_VALUES // member_size, MIN_MEMBERS, MAX_MEMBERS)
    noise = np.random.default_rng(0).normal(0, SIGMA, (count, steps, features))
    inputs = training_set.smooth_and_scale(history) + noise
    batch_count = min(count, count * member_size // MAX_BATCH_VALUES + 1)
    members = [
        predict(batch, conditions.repeat(len(batch), axis=0), horizon)
        for batch in np.array_split(inputs, batch_count)
    ]
    unscale = training_set.scaler.unscale
    return Ensemble(unscale(inputs), unscale(np.concatenate(members)))
