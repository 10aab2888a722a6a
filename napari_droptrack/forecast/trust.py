"""How far a case lies from the training cases, and other reasons not to trust its forecast.

A prefix is a case's observed steps, smoothed and scaled.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from napari_droptrack.forecast.data import screening
from napari_droptrack.forecast.data.training_set import TrainingSet, truncate_or_repeat_last
from napari_droptrack.forecast.models.whole_case import squared_distances

MAX_USUAL_DISTANCE_RATIO = 3.0  # a case that lies further gets a caution
OUTLIER_DISTANCE_RATIO = 4.0  # an outlier's nearest neighbour is over this × the median away
MIN_USUAL_DISTANCE = 0.3  # a floor on the unit of distance ratio; training cases are about 1 apart
MIN_SPREAD = 0.01  # cases that agree within this share of a feature's range are not told apart
MAX_CONDITION_EXCESS = 0.25  # how far a condition may lie outside its training range, in ranges
TRAINED_ON_CAUTION = (
    "this case was in training, so the forecast is better than a new case would get"
)


class Neighbours:
    """Nearest-neighbour novelty detection on the observed steps and the operating conditions.

    A case's distance ratio is its distance to the nearest training case, divided by the 90th
    percentile of the training cases' distances to their own nearest neighbours.
    """

    def __init__(
        self, training_set: TrainingSet, prefixes: np.ndarray, conditions_weight: float
    ) -> None:
        self._training_set = training_set
        self._prefixes = prefixes
        conditions = training_set.prepared_conditions
        self._conditions_weight = conditions_weight / max(2 * conditions.var(axis=0).sum(), 1e-3)
        distances = self._distances(prefixes, conditions)
        np.fill_diagonal(distances, np.inf)
        nearest = distances.min(axis=1)
        # An outlier would raise the percentile, and make every other case look usual.
        is_outlier = nearest > OUTLIER_DISTANCE_RATIO * np.median(nearest)
        self._usual_distance = max(np.quantile(nearest[~is_outlier], 0.9), MIN_USUAL_DISTANCE)
        self.training_distance_ratio = nearest / self._usual_distance  # of each, as if it were new

    def distance_ratio(self, prefixes: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        prefixes = prefixes[:, : self._prefixes.shape[1]]
        return self._distances(prefixes, conditions).min(axis=1) / self._usual_distance

    def _distances(self, prefixes: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        training_set = self._training_set
        in_conditions = cdist(conditions, training_set.prepared_conditions, "sqeuclidean")
        squares = self._conditions_weight * in_conditions
        if prefixes.size:
            in_quantities, in_shares = squared_distances(
                prefixes,
                self._prefixes,
                training_set.is_size_bin,
                int(training_set.lengths.max()),
                MIN_SPREAD,
            )
            squares += in_quantities + in_shares
        return np.sqrt(squares)


def overshoot(
    training_set: TrainingSet, prefix: np.ndarray, distance_ratio: float, horizon: int
) -> np.ndarray:
    """Return the extra half-width of the band for a case outside the training cases' range.

    Every model pulls such a case back towards them, although it may stay outside. The extra is its
    distance from that range at the last observed step, times the later growth of their standard
    deviation. It is phased in between half of `MAX_USUAL_DISTANCE_RATIO` and all of it.
    """
    cases = training_set.extended_cases(np.ones(len(training_set.cases), bool))
    from_now = truncate_or_repeat_last(cases, len(prefix) + horizon)[:, len(prefix) - 1 :]
    lowest, highest = from_now[:, 0].min(axis=0), from_now[:, 0].max(axis=0)
    beyond = np.abs(prefix[-1] - prefix[-1].clip(lowest, highest))
    spread = from_now.std(axis=0) + MIN_SPREAD
    ramp = np.clip(2 * distance_ratio / MAX_USUAL_DISTANCE_RATIO - 1, 0, 1)
    return ramp * beyond * np.maximum(spread[1:] / spread[0], 1)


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
    outside = np.abs(training_set.prepare_conditions(conditions)) > 0.5 + MAX_CONDITION_EXCESS
    is_constant = np.ptp(training_set.conditions, axis=0) == 0
    outside = np.where(is_constant, conditions != training_set.conditions[0], outside)
    for condition in np.array(training_set.features.conditions)[outside]:
        yield f"{condition} lies well outside its range in the training cases"
    last_calibrated = training_set.calibrated_length - 1
    if until > last_calibrated:
        yield f"the horizon is past the training cases: beyond step {last_calibrated} it is a guess"


def was_in_training(training_set: TrainingSet, name: str, uninterpolated: np.ndarray) -> bool:
    """Return whether a case has the values of a training case.

    Different runs may start alike, so a case of up to half the usual length must match in name too.
    """
    cases = [*training_set.cases, uninterpolated]
    is_copy = screening.are_copies(cases, training_set.is_size_bin, rows=slice(-1, None))[0, :-1]
    has_same_name = np.array(training_set.names) == name
    is_long = 2 * len(uninterpolated) > training_set.usual_length
    return bool((is_copy & (has_same_name | is_long)).any())
