"""One case's forecast, in the case's own units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data.features import Features


@dataclass(frozen=True, eq=False)
class Forecast:
    """Arrays are (steps, features). `truth` is as long as the case's known future."""

    case: str
    features: Features
    observed: np.ndarray
    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    truth: np.ndarray
    level: float
    whole_trajectory: bool
    coverage: np.ndarray
    calibration_cases: int
    members: np.ndarray | None  # the paper's perturbed ensemble: (members, steps, features)
    cautions: list[str]

    @property
    def steps(self) -> np.ndarray:
        return len(self.observed) + np.arange(len(self.values))

    @property
    def band_name(self) -> str:
        kind = "whole-trajectory band" if self.whole_trajectory else "prediction interval"
        return f"{100 * self.level:g}% {kind}"

    @property
    def table(self) -> pd.DataFrame:
        """The rows of forecast.csv."""
        names = list(self.features.names)
        steps = self.steps.repeat(len(self.features.names))
        columns = {"forecast": self.values, "lower": self.lower, "upper": self.upper}
        unknown = ((0, len(self.values) - len(self.truth)), (0, 0))
        columns["truth"] = np.pad(self.truth, unknown, constant_values=np.nan)
        if self.members is not None:
            spread = 1.96 * self.members.std(axis=0, ddof=1)
            for name, edge in (("spread_lower", -spread), ("spread_upper", spread)):
                columns[name] = self.features.physical(
                    self.values + edge, self.observed, bound=True
                )
        table = pd.DataFrame(
            {"case": self.case, "step": steps, "feature": names * len(self.values)}
        )
        table = table.assign(**{name: column.ravel() for name, column in columns.items()})
        return table.assign(time=self.features.start + self.features.time_step * steps)

    @property
    def summary(self) -> dict[str, Any]:
        names = self.features.names
        return {
            "observed_steps": len(self.observed),
            "last_step": int(self.steps[-1]),
            "band": self.band_name,
            "calibration_cases": self.calibration_cases,
            "measured_coverage": dict(zip(names, self.coverage.tolist(), strict=True)),
            "mean_width": dict(
                zip(names, (self.upper - self.lower).mean(axis=0).tolist(), strict=True)
            ),
            "cautions": self.cautions,
        }
