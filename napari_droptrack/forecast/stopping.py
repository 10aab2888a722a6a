"""The rule for stopping a simulation run early, and its rehearsal on the training runs (cases).

A run's end is its value at the last step, or its mean over a window of the last steps. A margin is
the distance from the forecast end to its band's further edge, as a share of the forecast. A stop is
wrong if any quantity then ends outside its tolerance.

A run may stop when the chance of that is within what the band's level leaves, and not before the
step from which stopping was as safe for the cases, each asked again and again as if it were new.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from napari_droptrack.forecast import drafts, wording
from napari_droptrack.forecast.data.features import Features, name_key
from napari_droptrack.forecast.data.training_set import TrainingSet
from napari_droptrack.forecast.settings import DEFAULT_TOLERANCE
from napari_droptrack.forecast.trust import MAX_USUAL_DISTANCE_RATIO
from napari_droptrack.support.errors import InputError

Tolerance = float | str | Mapping[str, float | None]
Average = int | str | None  # a number of steps, or "settled"

MIN_SETTLED_SHARE = 0.1  # of a run; over fewer steps, a variance may be small by chance
LATE_STARTS = 4  # a rehearsal also asks so often within the last tenth of a run
MAX_USUAL_MISS = 3  # in half-widths of a band
TINY = 1e-300  # prevents a division by zero, or the logarithm of zero


def read_tolerances(tolerance: Tolerance, features: Features) -> np.ndarray:
    """Return each feature's tolerance. It is infinite for one that has no say.

    Text is such as "5%", or "0.1,d32=5%,ND=any". A quantity that is not named has the first.
    """
    given: Mapping[str, object] = {"": tolerance}
    if isinstance(tolerance, str):
        parts = (part.rpartition("=") for part in re.split(r";|,(?=[^,;]*=)", tolerance))
        given = {name.strip(): value.strip() for name, _, value in parts}
    elif isinstance(tolerance, Mapping):
        given = tolerance
    by_key = {name_key(wording.feature_name(features, name)): name for name in features.quantities}
    by_key |= {name_key(name): name for name in features.quantities}
    tolerances = np.full(len(features.names), _read_share(given.get("", DEFAULT_TOLERANCE)))
    tolerances[~features.mask(features.quantities)] = np.inf
    for name in filter(None, given):
        if name_key(name) not in by_key:
            known = ", ".join(features.quantities)
            raise InputError(f"there is no quantity {name!r} for a tolerance; there are {known}")
        tolerances[features.names.index(by_key[name_key(name)])] = _read_share(given[name])
    if np.isinf(tolerances).all():
        raise InputError("give at least one quantity a tolerance")
    return tolerances


def _read_share(value: object) -> float:
    if value in (None, "any"):
        return np.inf
    text = str(value).replace(",", ".")
    share = pd.to_numeric(re.sub(r" *%$", "e-2", text), errors="coerce")
    if not 0 < share < 1:
        raise InputError(f"the tolerance is a share, such as 0.1 for 10%, not {value}")
    return float(share)


def is_settled_mean(average: Average) -> bool:
    return str(average).strip().lower() == "settled"


def window_of(average: Average, until: int, training_set: TrainingSet) -> range:
    """Return the steps whose mean is a run's end."""
    if is_settled_mean(average):
        first = settling_step(training_set)
        if first > until:
            raise InputError(
                f"the training cases do not settle before step {first}, so there is no settled "
                f"mean until step {until}; forecast until a later one"
            )
        return range(first, until + 1)
    text = "1" if average is None else str(average).strip()
    if not (text.isdecimal() and 1 <= int(text) <= until + 1):
        raise InputError(
            f"the average is 'settled', or over 1 to {until + 1} of the last steps, not {average}"
        )
    return range(until + 1 - int(text), until + 1)


def settling_step(training_set: TrainingSet) -> int:
    """Return the step by which all quantities have settled, by the marginal standard error rule.

    That rule (MSER) leaves out as many first steps as make the mean of the rest the surest.
    """
    features = training_set.features
    steps = training_set.usual_length
    cases = training_set.full_length_cases()[:, :steps, features.mask(features.quantities)]
    backward = cases[:, ::-1] - cases[:, -1:]
    counts = np.arange(1, steps + 1)[:, None]
    variances = (backward**2).cumsum(axis=1) / counts - (backward.cumsum(axis=1) / counts) ** 2
    squared_errors = (variances.mean(axis=0) / counts)[::-1]  # by the first step that is kept
    return int(squared_errors[: latest_settling_step(steps) + 1].argmin(axis=0).max())


def latest_settling_step(steps: int) -> int:
    """Return the `settling_step` of cases of this length that do not settle."""
    return steps - max(round(MIN_SETTLED_SHARE * steps), 2)


class Ends(NamedTuple):
    """Forecast ends with their bands, as (..., features)."""

    lower: np.ndarray
    values: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(
        cls, observed: np.ndarray, future: "Ends", window: range, cancellation: np.ndarray
    ) -> "Ends":
        """Average (..., steps, features) over a window, in which errors partly cancel."""
        known = observed[..., window.start :, :].sum(axis=-2)
        leads = leads_of(window, observed.shape[-2])
        lower, values, upper = (
            (known + part[..., leads, :].sum(axis=-2)) / len(window) for part in future
        )
        cancelled = 1 - cancellation
        return cls(
            lower + cancelled * (values - lower), values, upper - cancelled * (upper - values)
        )

    @property
    def margins(self) -> np.ndarray:
        margin = np.maximum(self.upper - self.values, self.values - self.lower)
        size = np.maximum(np.abs(self.values), 1e-12 * margin + TINY)  # a forecast may be zero
        return margin / size


def leads_of(window: range, observed_steps: int) -> slice:
    """Return the lead times of a window's steps that are still to come."""
    return slice(max(window.start - observed_steps, 0), window.stop - observed_steps)


def risk(
    margins: np.ndarray,
    tolerances: np.ndarray,
    level: float,
    cases: int,
    correlation: np.ndarray | float = 0,
) -> np.ndarray:
    """Return the chance that any feature, along the last axis, ends outside its tolerance.

    Each band is read as Student's from so many cases. The chances are joined as in Šidák's
    inequality, but a feature counts less as its errors go with those of a riskier one.
    """
    limits = stdtrit(cases, (1 + level) / 2) * tolerances / (margins + 1e-12)
    chances = 2 * stdtr(cases, -limits)
    ranks = chances.argsort(axis=-1).argsort(axis=-1)
    overlap = (np.square(correlation) * (ranks[..., None, :] > ranks[..., None])).max(axis=-1)
    return 1 - np.prod(1 - chances * np.sqrt(1 - overlap.clip(max=1)), axis=-1)


@dataclass(frozen=True, eq=False)
class Stopping:
    """What stopping early would have done for the training cases, from `Forecaster.stopping`."""

    table: pd.DataFrame  # a row per case: the `step` of its stop, the share `saved`, and `wrong`
    within: str  # the tolerance, in words

    @property
    def saved(self) -> float:
        """The share of all the run time."""
        return float(self.table.saved.mean())

    @property
    def wrong(self) -> float:
        """The share of the cases that would have ended outside the tolerance after a stop."""
        return float(self.table.wrong.mean())

    @property
    def summary(self) -> dict[str, float]:
        return {"cases": len(self.table), "saved": self.saved, "wrong": self.wrong}

    def __str__(self) -> str:
        cases = f"the {len(self.table)} training cases, each left out in turn"
        if self.table.step.isna().all():
            return f"Of {cases}, none could have been stopped early {self.within}."
        return (
            f"For {cases}, stopping {self.within} would have saved {self.saved:.0%} of the run "
            f"time, and been wrong for {self.table.wrong.sum() or 'none'}."
        )


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """The cases' ends, each forecast as a new run from several starts.

    Arrays are (starts, cases, features), for the cases that reach the last step.
    """

    names: np.ndarray
    starts: np.ndarray  # the numbers of observed steps
    window: range
    level: float
    margins: np.ndarray
    unseen_margins: np.ndarray  # from bands that were calibrated without that case
    errors: np.ndarray  # as a share of the forecast, with their signs
    has_caution: np.ndarray  # (starts, cases)

    @classmethod
    def of(
        cls,
        training_set: TrainingSet,
        window: range,
        level: float,
        whole_trajectory: bool,
        forecast_from: Callable[[int, int], tuple[drafts.Draft, drafts.Review]],
    ) -> "Rehearsal":
        """Replay the cases. `forecast_from` takes the steps that are observed and forecast."""
        length = window.stop
        stride = drafts.look_back_steps(training_set.usual_length)
        even = np.arange(stride / 2, length, stride / 2)  # A review looks back to every second one.
        late = length - np.geomspace(1, stride, LATE_STARTS)
        starts = np.unique(np.append(even, late).round().clip(1, length - 1)).astype(int)
        truth = training_set.scaler.unscale(training_set.scaled_truth[:, :length])
        true_ends = truth[:, window.start :].mean(axis=1)
        is_whole = training_set.lengths >= length

        def replay(start: int) -> list[np.ndarray]:
            draft, review = forecast_from(start, length - start)
            leads, observed = leads_of(window, start), truth[:, :start]
            half_widths = draft.band(level, whole_trajectory).half_width * review.widening
            future = (
                training_set.unscale_and_clip(
                    draft.forecasts + side * half_widths, observed, is_band_edge=True
                )
                for side in (-1, 0, 1)
            )
            ends = Ends.of(observed, Ends(*future), window, draft.validation.cancellation(leads))
            unseen = ends.margins * draft.validation.width_without_each_case(leads, level)
            errors = Ends(true_ends, ends.values, true_ends).margins * np.sign(
                ends.values - true_ends
            )
            is_unlike = draft.distance_ratios > MAX_USUAL_DISTANCE_RATIO
            has_caution = is_unlike | review.has_left.any(axis=1)
            parts: list[np.ndarray] = [ends.margins, unseen, errors, has_caution]
            return [part[is_whole] for part in parts]

        arrays = map(np.array, zip(*map(replay, starts.tolist()), strict=True))
        return cls(np.array(training_set.names)[is_whole], starts, window, level, *arrays)

    @cached_property
    def correlation(self) -> np.ndarray:
        """(features, features): how the errors go together, with each start counting alike."""
        errors = self.errors / (np.linalg.norm(self.errors, axis=1, keepdims=True) + 1e-12)
        return np.einsum("scf,scg->fg", errors, errors) / len(self.starts)

    def typical_margins(self, observed_steps: np.ndarray) -> np.ndarray:
        """Return the median margins after these numbers of steps, as (steps, features)."""
        logs = np.log(np.median(self.margins, axis=1) + TINY)
        columns = [np.interp(observed_steps, self.starts, column) for column in logs.T]
        return np.exp(np.column_stack(columns))

    def min_observed_steps(self, tolerances: np.ndarray) -> int:
        """Return the fewest steps from which asking again and again was safe for the cases."""
        return self._first_safe_start(self._wrong_from_each_start(tolerances))

    def stopping(self, tolerances: np.ndarray, within: str) -> Stopping:
        """Stop each case by the rule that the other cases alone would have given."""
        wrong = self._wrong_from_each_start(tolerances)
        cases = np.arange(len(self.names))
        first_starts = [self._first_safe_start(np.delete(wrong, case, axis=1)) for case in cases]
        may_stop = self._may_stop(self.unseen_margins, tolerances, len(cases) - 1)
        may_stop &= self.starts[:, None] >= first_starts
        stops, first = may_stop.any(axis=0), may_stop.argmax(axis=0)
        table = {
            "case": self.names,
            "step": pd.Series(self.starts[first] - 1, dtype="Int64").where(stops),
            "saved": stops * (1 - self.starts[first] / self.window.stop),
            "wrong": stops & (np.abs(self.errors[first, cases]) > tolerances).any(axis=1),
        }
        return Stopping(pd.DataFrame(table), within)

    def _may_stop(self, margins: np.ndarray, tolerances: np.ndarray, cases: int) -> np.ndarray:
        risks = risk(margins, tolerances, self.level, cases, self.correlation)
        return (risks <= 1 - self.level) & ~self.has_caution

    def _wrong_from_each_start(self, tolerances: np.ndarray) -> np.ndarray:
        """Mark the cases whose first stop is wrong, if they are asked from each start on.

        One that ends not far outside its band is left out, since the risk allows for that.
        """
        may_stop = self._may_stop(self.margins, tolerances, len(self.names))
        limits = np.maximum(tolerances, MAX_USUAL_MISS * self.unseen_margins)
        is_off = (np.abs(self.errors) / limits).max(axis=-1) > 1
        wrong = np.zeros((len(self.starts) + 1, len(self.names)), bool)
        for index in reversed(range(len(self.starts))):
            wrong[index] = np.where(may_stop[index], is_off[index], wrong[index + 1])
        return wrong[:-1]

    def _first_safe_start(self, wrong: np.ndarray) -> int:
        """Return 0 if few enough stops were wrong, or else the start after the first safe one.

        What misled the cases may come a little later in a new run.
        """
        allowed = (1 - self.level) * len(self.names)
        is_safe = np.append(wrong.sum(axis=1) <= allowed, True)
        later = np.append(self.starts[1:], [self.window.stop] * 2)
        return 0 if is_safe[0] else int(later[is_safe.argmax()])
