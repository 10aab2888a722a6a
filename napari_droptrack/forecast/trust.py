"""Reasons not to trust a forecast."""

from collections.abc import Iterator

import numpy as np

from napari_droptrack.forecast.data.library import Library
from napari_droptrack.forecast.models.whole_case import distances

UNLIKE = 3.0  # times the distance at which training cases lie from their nearest neighbours


def cautions(
    library: Library, name: str, observed: np.ndarray, conditions: np.ndarray, until: int
) -> Iterator[str]:
    steps = min(len(observed), library.lengths.max())
    for own_name, case in zip(library.names, library.cases, strict=True):
        if own_name == name and np.array_equal(case[:steps], observed[: min(steps, len(case))]):
            yield "this case was in training, so the forecast is better than a new case would get"
    if (ratio := strangeness(library, observed[:steps])) > UNLIKE:
        yield (
            f"unlike the training cases: {ratio:.3g} times as far from them as they are from "
            "each other, so the band may not hold"
        )
    outside = np.abs(library.prepare_conditions(conditions)) > 0.5 + 0.25
    for condition in np.array(library.features.conditions)[outside]:
        yield f"{condition} lies well outside its range in the training cases"
    if until >= (reach := calibrated_length(library)):
        yield f"the horizon is past the training cases: beyond step {reach - 1} it is a guess"


def calibrated_length(library: Library) -> int:
    """The number of steps that at least three training cases reach."""
    return int(np.sort(library.lengths)[-3])


def strangeness(library: Library, observed: np.ndarray) -> float:
    known = library.prefixes(len(observed))
    candidates = np.concatenate([library.prepare(observed)[None], known])
    length = int(library.lengths.max())
    apart = np.sqrt(sum(distances(candidates, known, library.shares, length)))
    np.fill_diagonal(apart[1:], np.inf)
    nearest = apart.min(axis=1)
    return float(nearest[0] / max(np.quantile(nearest[1:], 0.9), 0.3))
