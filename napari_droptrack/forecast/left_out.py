"""How a model did on training cases that it had not seen. Bands and conditions rest on this."""

from dataclasses import dataclass

import numpy as np

from napari_droptrack.forecast import bands
from napari_droptrack.forecast.data.cases import FEWEST_CASES
from napari_droptrack.forecast.data.library import Library
from napari_droptrack.forecast.trust import UNLIKE, Neighbours

LEAST_GAIN = 0.005


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Arrays are (cases, lead times, features) in scaled units, and NaN once a case has ended."""

    library: Library
    forecasts: np.ndarray
    errors: np.ndarray
    neighbours: Neighbours
    weight: float  # of the forecast with conditions, against the one without
    gain: float | None  # the share of the error that the conditions remove, if it was measured

    @classmethod
    def of(
        cls, library: Library, observed: int, forecasts: np.ndarray, blind: np.ndarray | None
    ) -> "LeftOut":
        """From the `forecasts` after that many steps, and any that were `blind` to conditions."""
        truth = library.truth[:, observed : library.calibrated_length]
        prefixes = library.prefixes(observed)
        weight, gain = 1.0, None
        forecasts = forecasts[:, : truth.shape[1]]
        if blind is not None:
            blind = blind[:, : truth.shape[1]]
            weight, own, gain = _weighed(blind - truth, forecasts - blind, library.shares)
            forecasts = blind + own[:, None, None] * (forecasts - blind)
        seen = library.scaler.unscale(prefixes)
        forecasts = library.scaler.scale(library.physical(forecasts, seen))
        neighbours = Neighbours(library, prefixes, weight if observed else 1)
        return cls(library, forecasts, forecasts - truth, neighbours, weight, gain)

    def band(self, horizon: int, level: float, whole_trajectory: bool) -> bands.Band:
        """For a case that is just like a training case. `bands.widening` adapts it to others."""
        errors = self.errors / bands.widening(self.neighbours.own)[:, None, None]
        usual = self.neighbours.own <= UNLIKE
        if np.count_nonzero(usual & ~np.isnan(errors[:, -1, 0])) >= FEWEST_CASES:
            errors = errors[usual]  # an unlike case's errors say nothing about the others'
        return bands.calibrate(errors, self.library.shares, horizon, level, whole_trajectory)

    @property
    def notes(self) -> list[str]:
        if self.gain is None:
            return []
        if self.gain > 0:
            return [f"the conditions cut the error on left-out cases by {self.gain:.0%}"]
        return ["the conditions did not help on left-out cases, so they are not used"]


def _weighed(
    errors: np.ndarray, change: np.ndarray, shares: np.ndarray
) -> tuple[float, np.ndarray, float]:
    """The least-squares weight of a change, each case's by the others alone, and their gain."""
    errors, change = np.nan_to_num(errors), change * ~np.isnan(errors)
    sizes = (errors**2).sum(axis=(0, 1))
    sizes[shares] = sizes[shares].sum()
    before, helping, moving = (
        (product / (sizes + 1e-12)).sum(axis=(1, 2))
        for product in (errors**2, -errors * change, change**2)
    )
    own = ((helping.sum() - helping) / (moving.sum() - moving + 1e-12)).clip(0, 1)
    after = before - 2 * own * helping + own**2 * moving
    gain = 1 - np.sqrt((after.sum().clip(0) + 1e-12) / (before.sum() + 1e-12))
    if gain < LEAST_GAIN:
        return 0.0, np.zeros(len(own)), 0.0
    return float(np.clip(helping.sum() / moving.sum(), 0, 1)), own, float(gain)
