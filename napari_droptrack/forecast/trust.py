"""How far a simulation run (a case) lies from the training cases, and other reasons for caution.

A history is a case's observed steps, smoothed and scaled: (steps, features), or for several
`histories` (cases, steps, features). Conditions are fixed inputs such as a stirring speed. The band
is a forecast's prediction interval.
"""

from collections.abc import Iterator
from itertools import compress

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


def extra_half_widths(
    training_set: TrainingSet, histories: np.ndarray, distance_ratios: np.ndarray, horizon: int
) -> np.ndarray:
    """Return the extra half-width of the band for each case outside the training cases' range.

    Every model pulls such a case back towards them, although it may stay outside. The extra is its
    distance from that range at the last observed step, times the later growth of their standard
    deviation. It is phased in between half of `MAX_USUAL_DISTANCE_RATIO` and all of it.
    """
    observed_steps = histories.shape[1]
    cases = truncate_or_repeat_last(training_set.full_length_cases(), observed_steps + horizon)
    cases_now, cases_later = cases[:, observed_steps - 1], cases[:, observed_steps:]
    now = histories[:, -1:]
    distance_outside = np.abs(now - now.clip(cases_now.min(axis=0), cases_now.max(axis=0)))
    growth = (cases_later.std(axis=0) + MIN_SPREAD) / (cases_now.std(axis=0) + MIN_SPREAD)
    ramp = np.clip(2 * distance_ratios / MAX_USUAL_DISTANCE_RATIO - 1, 0, 1)[:, None, None]
    return ramp * distance_outside * np.maximum(growth, 1)


def conditions_out_of_range(training_set: TrainingSet, conditions: np.ndarray) -> list[str]:
    """Name those of a run's conditions that lie well outside the training cases' range."""
    # The scaled conditions of the training cases span -0.5 to 0.5.
    is_outside = np.abs(training_set.scale_conditions(conditions)) > 0.5 + MAX_CONDITION_EXCESS
    is_constant = np.ptp(training_set.conditions, axis=0) == 0
    is_outside = np.where(is_constant, conditions != training_set.conditions[0], is_outside)
    return list(compress(training_set.features.conditions, is_outside))


def cautions(
    training_set: TrainingSet, distance_ratio: float, conditions: np.ndarray, until: int
) -> Iterator[str]:
    """Yield a sentence for each way in which a forecast leaves what the training cases cover."""
    if distance_ratio > MAX_USUAL_DISTANCE_RATIO:
        yield (
            f"unlike the training cases: {distance_ratio:.3g} times as far from them as they are "
            "from each other, so the band is widened and may still not hold"
        )
    for condition in conditions_out_of_range(training_set, conditions):
        yield f"{condition} lies well outside its range in the training cases"
    last_calibrated = training_set.calibrated_length - 1
    if until > last_calibrated:
        yield f"the horizon is past the training cases: beyond step {last_calibrated} it is a guess"


def surprise_cautions(features: Features, has_left: np.ndarray, start: int) -> Iterator[str]:
    """Yield a sentence on any features that left the band from `start` observed steps."""
    names = [wording.feature_name(features, name) for name in compress(features.names, has_left)]
    if names:
        yield (
            f"its latest {' and '.join(names)} left the band that was forecast from step "
            f"{start - 1}, so the band is widened and may still not hold"
        )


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
