"""Say what a run will end at, and whether that is known well enough to stop it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_droptrack.forecast import wording
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.support.errors import InputError

# Margins are measured for this many evenly spaced numbers of observed steps, and as many late ones.
TRIED_STARTS = 9


@dataclass(frozen=True, eq=False)
class Outlook:
    """A run's final values and a verdict, from `Forecaster.outlook`. `print` shows it in words."""

    forecast: Forecast
    tolerance: float  # the share of a final value by which its band may reach to either side
    table: pd.DataFrame  # the rows of outlook.csv

    @property
    def quantities(self) -> pd.DataFrame:
        return self.table[self.table.feature.isin(self.forecast.features.quantities)]

    @property
    def may_stop(self) -> bool:
        """Whether every quantity is within the tolerance, and the forecast has no caution."""
        return bool(self.quantities.within_tolerance.all()) and not self.forecast.cautions

    @property
    def verdict(self) -> str:
        within = f"within {wording.percent(self.tolerance)}"
        if self.may_stop:
            return f"You may stop this run: its end is known {within}."
        unsure = self.quantities[~self.quantities.within_tolerance]
        if unsure.empty:
            return f"Its end is forecast {within}, but see the caution before you stop it."
        if len(self.forecast.observed) == 0:
            return f"Without running it, its end is not known {within}."
        if unsure.within_from_step.isna().any():
            return f"Keep it running: its end will typically not be known {within} beforehand."
        step = wording.moment(self.forecast.features, unsure.within_from_step.max())
        return f"Keep it running: its end will typically be known {within} from {step}."

    @property
    def readable(self) -> pd.DataFrame:
        """The quantities as a table of text, in convenient units."""
        forecast = self.forecast
        band = f"{wording.percent(forecast.level)} band"
        rows = []
        for index, row in self.quantities.to_dict("index").items():
            if row["within_tolerance"]:
                within = "yes"
            elif pd.isna(row["within_from_step"]):
                within = "no"
            else:
                within = f"from step {row['within_from_step']}"
            final = wording.estimate(row["forecast"], row["lower"], row["upper"], row["unit"])
            texts = {
                "": wording.name(forecast.features, row["feature"]),
                "Ends at": f"{final.value} {final.unit}",
                band: f"{final.lower} to {final.upper} {final.unit}",
                f"Within {wording.percent(self.tolerance)}": within,
            }
            if forecast.has_ended:
                true_value = forecast.truth[-1, index]
                truth = wording.estimate(true_value, row["lower"], row["upper"], row["unit"])
                texts["Truly ended at"] = f"{truth.value} {truth.unit}"
            rows.append({name: text.strip() for name, text in texts.items()})
        return pd.DataFrame(rows)

    @property
    def heading(self) -> str:
        forecast = self.forecast
        end = wording.moment(forecast.features, forecast.steps[-1])
        return f"{forecast.case} at {end}, from {len(forecast.observed)} observed steps"

    def __str__(self) -> str:
        return "\n".join([f"{self.heading}:", wording.aligned_table(self.readable), self.verdict])


def relative_margins(lower: np.ndarray, values: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return the distance from a forecast to its band's further edge, as a share of its value."""
    margin = np.maximum(upper - values, values - lower)
    return margin / np.maximum(np.abs(values), 1e-12 * margin + 1e-300)


def assess(
    forecast: Forecast, tolerance: float, typical_margins: Callable[[int], np.ndarray]
) -> Outlook:
    """Compare the margins at a forecast's last step with the tolerance.

    `typical_margins(n)` gives the margins of a typical left-out case after n observed steps.
    """
    if not 0 < tolerance < 1:
        raise InputError(f"the tolerance is a share, such as 0.1 for 10%, not {tolerance:g}")
    features = forecast.features
    margins = relative_margins(forecast.lower[-1], forecast.values[-1], forecast.upper[-1])
    steps = _steps_when_within_tolerance(forecast, margins, tolerance, typical_margins)
    last_rows = forecast.table.tail(len(margins)).reset_index(drop=True)
    table = last_rows[["case", "feature", "forecast", "lower", "upper"]].assign(
        within_tolerance=margins <= tolerance,
        unit=[features.unit(name) for name in features.names],
        step=last_rows.step,
        time=last_rows.time,
        margin=margins,
        within_from_step=pd.array(steps, "Int64"),
    )
    return Outlook(forecast, tolerance, table)


def _steps_when_within_tolerance(
    forecast: Forecast,
    margins: np.ndarray,
    tolerance: float,
    typical_margins: Callable[[int], np.ndarray],
) -> np.ndarray:
    """Return the step at which each quantity's margin will typically fall to the tolerance.

    It is NaN where the margin is within the tolerance already, or never will be.
    """
    found = np.full(len(margins), np.nan)
    waiting = (margins > tolerance) & forecast.features.mask(forecast.features.quantities)
    observed, until = len(forecast.observed), int(forecast.steps[-1])
    if not (observed and waiting.any()):
        return found
    # A case whose margin is wider than is typical now is taken to stay wider by that factor.
    ratio = margins / tolerance
    excess = np.maximum(ratio / (typical_margins(observed) / tolerance + 1e-300), 1)
    even_starts = np.linspace(1, until, TRIED_STARTS)
    late_starts = until + 1 - np.geomspace(1, until / 4 + 1, TRIED_STARTS)
    starts = np.union1d(even_starts.round(), late_starts.round()).astype(int)
    for start in starts[starts > observed].tolist():
        next_ratio = excess * (typical_margins(start) / tolerance)
        for index in np.flatnonzero(waiting & np.isnan(found) & (next_ratio <= 1)):
            # Interpolate on a log-log scale to the number of steps at which the ratio is 1.
            log_ratios = np.log([next_ratio[index] + 1e-300, ratio[index]])
            needed_steps = np.exp(np.interp(0, log_ratios, np.log([start, observed])))
            found[index] = max(np.ceil(needed_steps - 1e-9) - 1, observed)
        if not np.isnan(found[waiting]).any():
            break
        observed, ratio = start, next_ratio
    return found
