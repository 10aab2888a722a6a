"""Say what a simulation run will end at, and whether that is known well enough to stop it.

The band is a forecast's prediction interval. A margin is the distance from the forecast to the
band's further edge, as a share of the forecast. The quantities are the features other than the size
bins, and a run may stop once all their final margins are within the user's tolerance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_droptrack.forecast import wording
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.support.errors import InputError

# Margins are measured for this many evenly spaced numbers of observed steps, and as many late ones.
TRIED_STARTS = 9
TINY = 1e-300  # prevents a division by zero, or the logarithm of zero


@dataclass(frozen=True, eq=False)
class Outlook:
    """A run's final values and a verdict, from `Forecaster.outlook`. `print` shows it in words."""

    forecast: Forecast
    tolerance: float  # the share of a final value by which its band may reach to either side
    table: pd.DataFrame  # the rows of outlook.csv

    @property
    def quantities(self) -> pd.DataFrame:
        """The rows of `table` that decide the verdict."""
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
        too_wide = self.quantities[~self.quantities.within_tolerance]
        if too_wide.empty:
            return f"Its end is forecast {within}, but see the caution before you stop it."
        if len(self.forecast.observed) == 0:
            return f"Without running it, its end is not known {within}."
        if too_wide.within_from_step.isna().any():
            return f"Keep it running: its end will typically not be known {within} beforehand."
        step = wording.describe_step(self.forecast.features, too_wide.within_from_step.max())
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
                "": wording.feature_name(forecast.features, row["feature"]),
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
        end = wording.describe_step(forecast.features, forecast.steps[-1])
        return f"{forecast.case} at {end}, from {len(forecast.observed)} observed steps"

    def __str__(self) -> str:
        return "\n".join([f"{self.heading}:", wording.aligned_table(self.readable), self.verdict])


def relative_margins(lower: np.ndarray, values: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return the distance from a forecast to its band's further edge, as a share of its value."""
    margin = np.maximum(upper - values, values - lower)
    size = np.maximum(np.abs(values), 1e-12 * margin + TINY)  # a forecast may be zero
    return margin / size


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
    found_steps = np.full(len(margins), np.nan)
    is_quantity = forecast.features.mask(forecast.features.quantities)
    is_too_wide = (margins > tolerance) & is_quantity
    observed_steps, until = len(forecast.observed), int(forecast.steps[-1])
    if not (observed_steps and is_too_wide.any()):
        return found_steps
    # A case whose margin is wider than is typical now is taken to stay wider by that factor.
    ratio = margins / tolerance
    excess_factor = np.maximum(ratio / (typical_margins(observed_steps) / tolerance + TINY), 1)
    # Try ever longer histories, until each margin over the tolerance (the ratio) has fallen to 1.
    even_starts = np.linspace(1, until, TRIED_STARTS)
    late_starts = until + 1 - np.geomspace(1, until / 4 + 1, TRIED_STARTS)  # in the last quarter
    starts = np.union1d(even_starts.round(), late_starts.round()).astype(int)
    previous_start = observed_steps
    for start in starts[starts > observed_steps].tolist():
        previous_ratio = ratio
        ratio = excess_factor * (typical_margins(start) / tolerance)
        for feature in np.flatnonzero(is_too_wide & (ratio <= 1)):
            # Interpolate on a log-log scale to the number of steps at which the ratio is 1.
            log_ratios = np.log([ratio[feature] + TINY, previous_ratio[feature]])
            needed_steps = np.exp(np.interp(0, log_ratios, np.log([start, previous_start])))
            last_needed_step = np.ceil(needed_steps - 1e-9) - 1  # steps are numbered from 0
            found_steps[feature] = max(last_needed_step, previous_start)
            is_too_wide[feature] = False
        if not is_too_wide.any():
            break
        previous_start = start
    return found_steps
