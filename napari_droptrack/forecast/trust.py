"""How far a simulation run (a case) lies from the training cases, and other reasons for caution.

A history is a case's observed steps, smoothed and scaled: (steps, features), or for several
`histories` (cases, steps, features). Conditions are fixed inputs such as a stirring speed. The band
is a forecast's prediction interval.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from napari_droptrack.forecast import wording
from napari_droptrack.forecast.data import screening
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.training_set import TrainingSet, truncate_or_repeat_last
from napari_droptrack.forecast.models.whole_case import squared_distances

MAX_USUAL_DISTANCE_RATIO = 3.0  # a case that lies further gets a caution
OUTLIER_DISTANCE_RATIO = 4.0  # an outlier's nearest neighbour is over this × the median away
USUAL_DISTANCE_QUANTILE = 0.9
MIN_USUAL_DISTANCE = 0.3  # in units in which two training cases are about 1 apart
MIN_SPREAD = 0.01  # cases that agree within this share of a feature's range are not told apart
MAX_CONDITION_EXCESS = 0.25  # how far a condition may lie outside its training range, in ranges
LOOK_BACK_SHARE = 0.1  # a run is checked against the forecast from one to two such shares before
SURPRISE_LEVEL = 0.95
MIN_SURPRISING_STEPS = 3  # fewer values outside a band may be noise
MIN_SURPRISE = 0.01  # a smaller share of a feature's range is none
SURPRISE_WIDENING = 1.25  # the band grows by this × the miss, in half-widths,
MAX_MISS = 3  # up to so many
TRAINED_ON_CAUTION = (
    "this case was in training, so the forecast is better than a new case would get"
)


class Neighbours:
    """Nearest-neighbour novelty detection on the observed steps and the operating conditions.

    A case's distance ratio is its distance to the nearest training case, divided by the usual
    distance: the 90th percentile of the training cases' distances to their own nearest neighbours.
    """

    def __init__(
        self, training_set: TrainingSet, histories: np.ndarray, conditions_weight: float
    ) -> None:
        self._training_set = training_set
        self._histories = histories
        conditions = training_set.scaled_conditions
        mean_squared_distance = 2 * conditions.var(axis=0).sum()  # between two cases' conditions
        self._conditions_weight = conditions_weight / max(mean_squared_distance, 1e-3)
        distances = self._distances(histories, conditions)
        np.fill_diagonal(distances, np.inf)
        nearest = distances.min(axis=1)
        # An outlier would raise the percentile, and make every other case look usual.
        is_outlier = nearest > OUTLIER_DISTANCE_RATIO * np.median(nearest)
        usual_distance = np.quantile(nearest[~is_outlier], USUAL_DISTANCE_QUANTILE)
        self._usual_distance = max(usual_distance, MIN_USUAL_DISTANCE)
        self.training_distance_ratio = nearest / self._usual_distance  # of each, as if it were new

    def distance_ratio(self, histories: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        """Return each new case's distance ratio, over the steps that were compared in training."""
        histories = histories[:, : self._histories.shape[1]]
        return self._distances(histories, conditions).min(axis=1) / self._usual_distance

    def _distances(self, histories: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        """Return the distance from each of these cases (rows) to each training case (columns)."""
        training_set = self._training_set
        condition_distances = cdist(conditions, training_set.scaled_conditions, "sqeuclidean")
        squares = self._conditions_weight * condition_distances
        if histories.size:
            quantity_distances, share_distances = squared_distances(
                histories,
                self._histories,
                training_set.is_size_bin,
                int(training_set.lengths.max()),
                MIN_SPREAD,
            )
            squares += quantity_distances + share_distances
        return np.sqrt(squares)


def extra_half_width(
    training_set: TrainingSet, history: np.ndarray, distance_ratio: float, horizon: int
) -> np.ndarray:
    """Return the extra half-width of the band for a case outside the training cases' range.

    Every model pulls such a case back towards them, although it may stay outside. The extra is its
    distance from that range at the last observed step, times the later growth of their standard
    deviation. It is phased in between half of `MAX_USUAL_DISTANCE_RATIO` and all of it.
    """
    observed_steps = len(history)
    cases = truncate_or_repeat_last(training_set.full_length_cases(), observed_steps + horizon)
    cases_now, cases_later = cases[:, observed_steps - 1], cases[:, observed_steps:]
    now = history[-1]
    distance_outside = np.abs(now - now.clip(cases_now.min(axis=0), cases_now.max(axis=0)))
    growth = (cases_later.std(axis=0) + MIN_SPREAD) / (cases_now.std(axis=0) + MIN_SPREAD)
    ramp = np.clip(2 * distance_ratio / MAX_USUAL_DISTANCE_RATIO - 1, 0, 1)
    return ramp * distance_outside * np.maximum(growth, 1)


def cautions(
    training_set: TrainingSet, distance_ratio: float, conditions: np.ndarray, until: int
) -> Iterator[str]:
    """Yield a sentence for each way in which a forecast leaves what the training cases cover."""
    if distance_ratio > MAX_USUAL_DISTANCE_RATIO:
        yield (
            f"unlike the training cases: {distance_ratio:.3g} times as far from them as they are "
            "from each other, so the band is widened and may still not hold"
        )
    # The scaled conditions of the training cases span -0.5 to 0.5.
    is_outside = np.abs(training_set.scale_conditions(conditions)) > 0.5 + MAX_CONDITION_EXCESS
    is_constant = np.ptp(training_set.conditions, axis=0) == 0
    is_outside = np.where(is_constant, conditions != training_set.conditions[0], is_outside)
    for condition in np.array(training_set.features.conditions)[is_outside]:
        yield f"{condition} lies well outside its range in the training cases"
    last_calibrated = training_set.calibrated_length - 1
    if until > last_calibrated:
        yield f"the horizon is past the training cases: beyond step {last_calibrated} it is a guess"


class Surprise(NamedTuple):
    """What follows if a run's latest values have left the band that was forecast for them."""

    widening: np.ndarray | float = 1  # of each feature's band
    cautions: Sequence[str] = ()


def earlier_start(observed_steps: int, length: int) -> int:
    """Return the number of steps from which to forecast a run's latest values again.

    It moves in strides, so that a run that is watched needs few more cross-validations.
    """
    stride = math.ceil(length * LOOK_BACK_SHARE)
    return stride * ((observed_steps - max(stride, MIN_SURPRISING_STEPS)) // stride)


def surprise(
    features: Features, errors: np.ndarray, half_width: np.ndarray, start: int
) -> Surprise:
    """Judge the (steps, features) errors of an earlier forecast by the median of the later half."""
    latest = slice(-max(len(errors) // 2, MIN_SURPRISING_STEPS), None)
    misses = np.abs(np.median(errors[latest] / (half_width[latest] + MIN_SURPRISE), axis=0))
    has_left = (misses > 1) & features.mask(features.quantities)
    if not has_left.any():
        return Surprise()
    names = (wording.feature_name(features, name) for name in compress(features.names, has_left))
    caution = (
        f"its latest {' and '.join(names)} left the band that was forecast from step {start - 1}, "
        "so the band is widened and may still not hold"
    )
    return Surprise(np.where(has_left, SURPRISE_WIDENING * misses.clip(max=MAX_MISS), 1), [caution])


def was_in_training(training_set: TrainingSet, case: Case) -> bool:
    """Return whether a case has the values of a training case.

    Different runs may start alike, so a case of up to half the usual length must match in name too.
    """
    values = training_set.features.values_without_interpolation(case)
    cases = [*training_set.cases, values]
    (is_copy,) = screening.find_copies(cases, training_set.is_size_bin, rows=slice(-1, None))
    is_copy = is_copy[:-1]  # without the case itself
    has_same_name = np.array(training_set.names) == case.name
    is_long = 2 * len(values) > training_set.usual_length
    return bool((is_copy & (has_same_name | is_long)).any())
