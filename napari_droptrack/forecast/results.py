"""The forecast of one simulation run (a case), in the run's own units.

The band is the calibrated prediction interval. The ensemble is a set of forecasts from noisy copies
of the observed steps, as in "the paper": the mixer paper that docs/methods.md cites.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.forecast.bands import Band
from napari_droptrack.forecast.conservation import Laws
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.training_set import TrainingSet, pad_with_nan
from napari_droptrack.forecast.perturbation import Ensemble
from napari_droptrack.forecast.share_law import ShareLaw

SPREAD_SIGMAS = 1.96  # the paper's 95% spread, in standard deviations of its ensemble


@dataclass(frozen=True, eq=False)
class Forecast:
    """A case's forecast and band, from `Forecaster.forecast`.

    Arrays are (steps, features).
    """

    case: str
    features: Features
    observed: np.ndarray  # the steps that the forecast starts from
    values: np.ndarray  # the forecast itself
    lower: np.ndarray  # the band's edges
    upper: np.ndarray
    band: Band
    truth: np.ndarray  # what really followed, as far as it is known
    conditions_gain: float | None  # the share of the error that operating conditions remove
    cautions: list[str]  # reasons not to trust it
    notes: list[str]  # on how the case was read and used
    ensemble: Ensemble | None = None
    weights: Mapping[str, float] = field(default_factory=dict)  # of a default model's parts

    @classmethod
    def from_scaled(
        cls,
        case: str,
        training_set: TrainingSet,
        observed: np.ndarray,
        scaled: np.ndarray,
        band: Band,
        laws: Sequence[Laws | ShareLaw],
        **other_fields: Any,
    ) -> "Forecast":
        """Build a forecast from a model's output and band, in the training set's scaled units."""
        values = training_set.unscale_and_clip(scaled, observed)
        doubts = training_set.scaler.unscale(scaled + band.half_width) - values
        for kind in laws:
            values = kind.obeyed(values, observed, doubts)
        centre = training_set.scaler.scale(values)
        lower = training_set.unscale_and_clip(centre - band.half_width, observed, is_band_edge=True)
        upper = training_set.unscale_and_clip(centre + band.half_width, observed, is_band_edge=True)
        # Scaling there and back rounds, which could put a value outside a band of zero width.
        lower, upper = np.minimum(lower, values), np.maximum(upper, values)
        features = training_set.features
        return cls(case, features, observed, values, lower, upper, band, **other_fields)

    @property
    def steps(self) -> np.ndarray:
        """The numbers of the steps that are forecast."""
        return len(self.observed) + np.arange(len(self.values))

    @property
    def has_ended(self) -> bool:
        """Whether the case is known as far as it is forecast."""
        return len(self.truth) == len(self.values)

    @property
    def level(self) -> float:
        return self.band.level

    @property
    def coverage(self) -> np.ndarray:
        """The share of each feature's values that the band held, on left-out training cases."""
        return self.band.coverage

    @property
    def members(self) -> np.ndarray | None:
        return None if self.ensemble is None else self.ensemble.members

    @property
    def band_name(self) -> str:
        kind = "whole-trajectory band" if self.band.whole_trajectory else "prediction interval"
        return f"{100 * self.level:g}% {kind}"

    @cached_property
    def deviation(self) -> np.ndarray | None:
        """The standard deviation of the perturbed ensemble, if there is one."""
        return None if self.members is None else self.members.std(axis=0, ddof=1)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of forecast.csv."""
        names = list(self.features.names)
        steps = self.steps.repeat(len(names))
        columns = {"forecast": self.values, "lower": self.lower, "upper": self.upper}
        (columns["truth"],) = pad_with_nan([self.truth], len(self.values))
        if self.deviation is not None:
            for name, side in (("spread_lower", -1), ("spread_upper", 1)):
                edge = self.values + side * SPREAD_SIGMAS * self.deviation
                columns[name] = self.features.clip_to_valid(edge, self.observed, is_band_edge=True)
        keys = {"case": self.case, "step": steps, "feature": names * len(self.values)}
        table = pd.DataFrame(keys | {name: column.ravel() for name, column in columns.items()})
        return table.assign(time=self.features.clock.time(steps))

    def sizes(self, step: int | None = None) -> pd.DataFrame:
        """Return the rows of sizes.csv: the share of the drops by diameter at one step.

        That is the last step by default. The diameters are NaN if the cases give shares without
        their edges.
        """
        shares = list(self.features.shares)
        step = self.steps[-1] if step is None else np.clip(step, self.steps[0], self.steps[-1])
        at_step = self.table[self.table.step == step]
        rows = at_step.set_index("feature").loc[shares].reset_index()
        edges = self.features.diameters
        edges = np.full(len(shares) + 1, np.nan) if edges is None else edges
        sizes = rows[["case", "step", "time", "feature"]].assign(
            diameter_from=edges[:-1], diameter_to=edges[1:], unit=self.features.diameter_unit
        )
        return sizes.join(rows[["forecast", "lower", "upper", "truth"]])

    @property
    def summary(self) -> dict[str, Any]:
        names = self.features.names
        mean_width = (self.upper - self.lower).mean(axis=0)
        return {
            "observed_steps": len(self.observed),
            "last_step": int(self.steps[-1]),
            "has_ended": self.has_ended,
            "band": self.band_name,
            "calibration_cases": self.band.cases,
            "measured_coverage": dict(zip(names, self.coverage.tolist(), strict=True)),
            "mean_width": dict(zip(names, mean_width.tolist(), strict=True)),
            "conditions_gain": self.conditions_gain,
            "weights": dict(self.weights),
            "cautions": self.cautions,
            "notes": self.notes,
        }


def forecast_table(forecasts: Sequence[Forecast], feature: str | None = None) -> pd.DataFrame:
    """Return the rows of forecast.csv for these forecasts, or only those of one feature."""
    table = pd.concat([forecast.table for forecast in forecasts], ignore_index=True)
    return table if feature is None else table[table.feature == feature]
