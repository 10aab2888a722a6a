"""The engineer's question: what will this run end at, and may I stop it?"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_droptrack.forecast import wording
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.support.errors import InputError

TRIED_STEPS = 9  # at which the typical band is measured: spread evenly, and as many near the end


@dataclass(frozen=True, eq=False)
class Outlook:
    """From `Forecaster.outlook`. `print` shows it in words."""

    forecast: Forecast
    tolerance: float
    table: pd.DataFrame  # the rows of outlook.csv

    @property
    def quantities(self) -> pd.DataFrame:
        return self.table[self.table.feature.isin(self.forecast.features.quantities)]

    @property
    def may_stop(self) -> bool:
        """Whether every quantity is within the tolerance, by a band that can be trusted."""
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
        """The quantities, as text."""
        made = self.forecast
        level, tolerance = map(wording.percent, (made.level, self.tolerance))
        rows = []
        for index, row in self.quantities.to_dict("index").items():
            later = "no" if pd.isna(step := row["within_from_step"]) else f"from step {step}"
            numbers = row["forecast"], row["lower"], row["upper"]
            (value, lower, upper), unit = wording.estimate(*numbers, row["unit"])
            texts = {
                "": wording.name(made.features, row["feature"]),
                "Ends at": f"{value} {unit}",
                f"{level} band": f"{lower} to {upper} {unit}",
                f"Within {tolerance}": "yes" if row["within_tolerance"] else later,
            }
            if made.has_ended:
                truth = made.truth[-1, index]
                (value, *_), unit = wording.estimate(truth, *numbers[1:], row["unit"])
                texts["Truly ended at"] = f"{value} {unit}"
            rows.append({name: text.strip() for name, text in texts.items()})
        return pd.DataFrame(rows)

    @property
    def heading(self) -> str:
        made = self.forecast
        end = wording.moment(made.features, made.steps[-1])
        return f"{made.case} at {end}, from {len(made.observed)} observed steps"

    def __str__(self) -> str:
        return "\n".join([f"{self.heading}:", wording.aligned(self.readable), self.verdict])


def margins(lower: np.ndarray, values: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """How far a band reaches from its forecast, as a share of that."""
    reach = np.maximum(upper - values, values - lower)
    return reach / np.maximum(np.abs(values), 1e-12 * reach + 1e-300)


def assess(
    forecast: Forecast, tolerance: float, typical_margins: Callable[[int], np.ndarray]
) -> Outlook:
    """`typical_margins` are those of left-out cases at the last step, by the steps observed."""
    if not 0 < tolerance < 1:
        raise InputError(f"the tolerance is a share, such as 0.1 for 10%, not {tolerance:g}")
    features = forecast.features
    own = margins(forecast.lower[-1], forecast.values[-1], forecast.upper[-1])
    table = forecast.table.tail(len(own)).reset_index(drop=True)
    table = table[["case", "feature", "forecast", "lower", "upper"]].assign(
        within_tolerance=own <= tolerance,
        unit=[features.unit(name) for name in features.names],
        step=table.step,
        time=table.time,
        margin=own,
    )
    waiting = (own > tolerance) & features.mask(features.quantities)
    steps = _steps_to_wait(
        forecast, own / tolerance, waiting, lambda n: typical_margins(n) / tolerance
    )
    return Outlook(forecast, tolerance, table.assign(within_from_step=pd.array(steps, "Int64")))


def _steps_to_wait(
    forecast: Forecast, own: np.ndarray, waiting: np.ndarray, typical: Callable[[int], np.ndarray]
) -> np.ndarray:
    """The step at which each margin, in tolerances, typically falls to 1. NaN if it never does."""
    found = np.full(len(own), np.nan)
    observed, until = len(forecast.observed), int(forecast.steps[-1])
    if not (observed and waiting.any()):
        return found
    handicap = np.maximum(own / (typical(observed) + 1e-300), 1)  # of a case that is hard to tell
    late = until + 1 - np.geomspace(1, until / 4 + 1, TRIED_STEPS)
    tried = np.union1d(np.linspace(1, until, TRIED_STEPS).round(), late.round()).astype(int)
    for steps in tried[tried > observed].tolist():
        now = handicap * typical(steps)
        for index in np.flatnonzero(waiting & np.isnan(found) & (now <= 1)):
            logs = np.log([now[index] + 1e-300, own[index]]), np.log([steps, observed])
            found[index] = max(np.ceil(np.exp(np.interp(0, *logs)) - 1e-9) - 1, observed)
        if not np.isnan(found[waiting]).any():
            break
        observed, own = steps, now
    return found
