"""How far a case lies from the training cases, and other reasons not to trust its forecast.

A prefix is a case's observed steps, smoothed and scaled.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from napari_droptrack.forecast.data import screening
from napari_droptrack.forecast.data.library import Library, truncate_or_repeat_last
from napari_droptrack.forecast.models.whole_case import squared_distances

MAX_USUAL_STRANGENESS = 3.0  # a stranger case gets a caution
OUTLIER_DISTANCE_RATIO = 4.0  # an outlier's nearest neighbour is over this × the median away
MIN_USUAL_DISTANCE = 0.3  # a floor on the unit of strangeness; training cases are about 1 apart
MIN_SPREAD = 0.01  # cases that agree within this share of a feature's range are not told apart
MAX_CONDITION_EXCESS = 0.25  # how far a condition may lie outside its training range, in ranges
TRAINED_ON_CAUTION = (
    "this case was in training, so the forecast is better than a new case would get"
)


class Neighbours:
    """Nearest-neighbour novelty detection on the observed steps and the operating conditions.

    A case's strangeness is its distance to the nearest training case, divided by the 90th
    percentile of the training cases' distances to their own nearest neighbours.
    """

    def __init__(self, library: Library, prefixes: np.ndarray, conditions_weight: float) -> None:
        self._library = library
        self._prefixes = prefixes
        conditions = library.prepared_conditions
        self._conditions_weight = conditions_weight / max(2 * conditions.var(axis=0).sum(), 1e-3)
        distances = self._distances(prefixes, conditions)
        np.fill_diagonal(distances, np.inf)
        nearest = distances.min(axis=1)
        # An outlier would raise the percentile, and make every other case look usual.
        is_outlier = nearest > OUTLIER_DISTANCE_RATIO * np.median(nearest)
        self._usual_distance = max(np.quantile(nearest[~is_outlier], 0.9), MIN_USUAL_DISTANCE)
        self.training_strangeness = nearest / self._usual_distance  # of each, as if it were new

    def strangeness(self, prefixes: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        prefixes = prefixes[:, : self._prefixes.shape[1]]
        return self._distances(prefixes, conditions).min(axis=1) / self._usual_distance

    def _distances(self, prefixes: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        library = self._library
        in_conditions = cdist(conditions, library.prepared_conditions, "sqeuclidean")
        squares = self._conditions_weight * in_conditions
        if prefixes.size:
            in_quantities, in_shares = squared_distances(
                prefixes, self._prefixes, library.is_share, int(library.lengths.max()), MIN_SPREAD
            )
            squares += in_quantities + in_shares
        return np.sqrt(squares)


def overshoot(library: Library, prefix: np.ndarray, strangeness: float, horizon: int) -> np.ndarray:
    """Return the extra half-width of the band for a case outside the training cases' range.

    Every model pulls such a case back towards them, although it may stay outside. The extra is its
    distance from that range at the last observed step, times the later growth of their standard
    deviation. It is phased in between half of `MAX_USUAL_STRANGENESS` and all of it.
    """
    cases = library.extended_cases(np.ones(len(library.cases), bool))
    from_now = truncate_or_repeat_last(cases, len(prefix) + horizon)[:, len(prefix) - 1 :]
    lowest, highest = from_now[:, 0].min(axis=0), from_now[:, 0].max(axis=0)
    beyond = np.abs(prefix[-1] - prefix[-1].clip(lowest, highest))
    spread = from_now.std(axis=0) + MIN_SPREAD
    ramp = np.clip(2 * strangeness / MAX_USUAL_STRANGENESS - 1, 0, 1)
    return ramp * beyond * np.maximum(spread[1:] / spread[0], 1)


def cautions(
    library: Library, strangeness: float, conditions: np.ndarray, until: int
) -> Iterator[str]:
    """Yield a sentence for each way in which a forecast leaves what the training cases cover."""
    if strangeness > MAX_USUAL_STRANGENESS:
        yield (
            f"unlike the training cases: {strangeness:.3g} times as far from them as they are from "
            "each other, so the band is widened and may still not hold"
        )
    # The scaled conditions of the training cases span -0.5 to 0.5.
    outside = np.abs(library.prepare_conditions(conditions)) > 0.5 + MAX_CONDITION_EXCESS
    is_constant = np.ptp(library.conditions, axis=0) == 0
    outside = np.where(is_constant, conditions != library.conditions[0], outside)
    for condition in np.array(library.features.conditions)[outside]:
        yield f"{condition} lies well outside its range in the training cases"
    last_calibrated = library.calibrated_length - 1
    if until > last_calibrated:
        yield f"the horizon is past the training cases: beyond step {last_calibrated} it is a guess"


def was_in_training(library: Library, name: str, uninterpolated: np.ndarray) -> bool:
    """Return whether a case has the values of a training case.

    Different runs may start alike, so a case of up to half the usual length must match in name too.
    """
    cases = [*library.cases, uninterpolated]
    is_copy = screening.are_copies(cases, library.is_share, rows=slice(-1, None))[0, :-1]
    has_same_name = np.array(library.names) == name
    is_long = 2 * len(uninterpolated) > library.usual_length
    return bool((is_copy & (has_same_name | is_long)).any())
