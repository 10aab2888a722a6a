"""How far a case lies from the training cases, and other reasons not to trust its forecast."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from napari_droptrack.forecast.data import screening
from napari_droptrack.forecast.data.library import Library, to_length
from napari_droptrack.forecast.models.whole_case import distances

UNLIKE = 3.0  # in strangeness
ODD = 4.0  # times the median distance to the nearest
LEAST_SPREAD = 0.01  # of a feature's range: cases that still agree so well are not told apart
REMEMBERED = "this case was in training, so the forecast is better than a new case would get"


class Neighbours:
    """Strangeness is the distance to the nearest training case, over that within which nine in ten
    of those have their own nearest.
    """

    def __init__(self, library: Library, prefixes: np.ndarray, condition_weight: float) -> None:
        self._library = library
        self._prefixes = prefixes
        self._conditions = library.prepare_conditions(library.conditions)
        self._weight = condition_weight / max(2 * self._conditions.var(axis=0).sum(), 1e-3)
        apart = self._apart(prefixes, self._conditions)
        np.fill_diagonal(apart, np.inf)
        nearest = apart.min(axis=1)
        odd = nearest > ODD * np.median(nearest)  # and would make every other case look usual
        self._usual = max(np.quantile(nearest[~odd], 0.9), 0.3)
        self.own = nearest / self._usual  # the strangeness of each, were it new

    def strangeness(self, prefixes: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        prefixes = prefixes[:, : self._prefixes.shape[1]]
        return self._apart(prefixes, conditions).min(axis=1) / self._usual

    def _apart(self, prefixes: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        squares = self._weight * cdist(conditions, self._conditions, "sqeuclidean")
        if prefixes.size:
            library = self._library
            length = int(library.lengths.max())
            squares += sum(
                distances(prefixes, self._prefixes, library.shares, length, LEAST_SPREAD)
            )
        return np.sqrt(squares)


def overshoot(library: Library, prefix: np.ndarray, strangeness: float, horizon: int) -> np.ndarray:
    """How far an unlike case may end up beyond the training cases, to which every model returns it.

    That is as far as it lies beyond them now, times how much their own spread grows.
    """
    cases = library.completed(np.ones(len(library.cases), bool))
    cases = to_length(cases, len(prefix) + horizon)[:, len(prefix) - 1 :]
    beyond = np.abs(prefix[-1] - prefix[-1].clip(cases[:, 0].min(axis=0), cases[:, 0].max(axis=0)))
    spread = cases.std(axis=0) + LEAST_SPREAD
    share = np.clip(2 * strangeness / UNLIKE - 1, 0, 1)
    return share * beyond * np.maximum(spread[1:] / spread[0], 1)


def cautions(
    library: Library, strangeness: float, conditions: np.ndarray, until: int
) -> Iterator[str]:
    if strangeness > UNLIKE:
        yield (
            f"unlike the training cases: {strangeness:.3g} times as far from them as they are from "
            "each other, so the band is widened and may still not hold"
        )
    outside = np.abs(library.prepare_conditions(conditions)) > 0.5 + 0.25
    is_constant = np.ptp(library.conditions, axis=0) == 0
    outside = np.where(is_constant, conditions != library.conditions[0], outside)
    for condition in np.array(library.features.conditions)[outside]:
        yield f"{condition} lies well outside its range in the training cases"
    if until >= (reach := library.calibrated_length):
        yield f"the horizon is past the training cases: beyond step {reach - 1} it is a guess"


def was_in_training(library: Library, name: str, written: np.ndarray) -> bool:
    """By content. Unlike runs may start alike, so a mere beginning must have the name too."""
    (same,) = screening.same([*library.cases, written], library.shares, slice(-1, None))
    namesakes = np.array(library.names) == name
    return bool((same[:-1] & (namesakes | (2 * len(written) > library.usual_length))).any())
