"""Score a model on finished cases, beside the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.forecast import trust, wording
from napari_droptrack.forecast.bands import interval_score
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.smoothing import smooth
from napari_droptrack.forecast.fitting import training_forecaster
from napari_droptrack.forecast.model import Forecaster
from napari_droptrack.forecast.models.baselines import baselines
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

OVERALL = "overall"
FIT_STARTS = 4


@dataclass(frozen=True, eq=False)
class Evaluation:
    """From `evaluate`: the `forecasts`, their `metrics` beside the baselines', and a `verdict`."""

    model: Forecaster
    forecasts: list[Forecast]
    baselines: dict[str, np.ndarray]  # the steps of all cases, end to end
    protocol: str = "forecasts in the input's units"

    def _joined(self, part: str) -> np.ndarray:
        return np.concatenate([getattr(forecast, part) for forecast in self.forecasts])

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """RMSE and R² per method and feature, and the model's band.

        `overall` pools the features. Its `rmse` does so in their own units, as the paper does. Its
        `relative_rmse` and `r2` first divide each by its range in training, and `r2` gives no
        credit for telling one feature from another. `paper_r2` is the R² of the paper's Table 4,
        which does. For one feature it counts the observed steps as predicted without error.
        """
        truth = self._joined("truth")
        names = list(self.model.features.names)
        library = self.model.library
        span = np.ptp(np.concatenate(library.cases), axis=0)
        span = np.where(library.shares | (span == 0), 1, span)
        lower, upper = self._joined("lower"), self._joined("upper")
        band = {
            "coverage": (lower <= truth) & (truth <= upper),
            "width": upper - lower,
            "interval_score": interval_score(lower, upper, truth, self.forecasts[0].level),
        }
        whole_runs = np.concatenate([self._joined("observed"), truth])
        rows = []
        for method, values in ({"model": self._joined("values")} | self.baselines).items():
            for name, columns in [
                (OVERALL, slice(None)),
                *((n, slice(i, i + 1)) for i, n in enumerate(names)),
            ]:
                error = values[:, columns] - truth[:, columns]
                relative = np.mean((error / span[columns]) ** 2)
                runs = truth if columns == slice(None) else whole_runs[:, columns]
                row = {
                    "method": method,
                    "feature": name,
                    "rmse": np.sqrt(np.mean(error**2)),
                    "relative_rmse": np.sqrt(relative),
                    "r2": _explained(
                        relative, (truth[:, columns] / span[columns]).var(axis=0).mean()
                    ),
                }
                own = {key: value[:, columns].mean() for key, value in band.items()}
                paper = {
                    "paper_r2": _explained(np.sum(error**2) / runs.size, runs.var()),
                    "paper_name": _paper_name(name, self.model.features.shares),
                }
                rows.append(row | (own if method == "model" else {}) | paper)
        return pd.DataFrame(rows)

    @property
    def overall(self) -> pd.DataFrame:
        first = self.metrics.drop_duplicates("method")
        return first.set_index("method").drop(columns=["feature", "paper_name"])

    @cached_property
    def fits(self) -> dict[str, pd.DataFrame]:
        """By role: a block from each of several starts in the cases that the model trained on."""
        model = self.model
        library = model.library
        observed, block = model.settings.observed, model.settings.block
        assert observed and block
        starts = np.linspace(observed, max(library.usual_length - block, observed), FIT_STARTS)
        tables = []
        for start in np.unique(starts.astype(int)).tolist():
            forecasts = model.recalled(start, block)
            for name, case, values in zip(library.names, library.cases, forecasts, strict=True):
                truth = case[start : start + block]
                rows = [[name], start + np.arange(len(truth)), model.features.names]
                index = pd.MultiIndex.from_product(rows, names=["case", "step", "feature"])
                columns = {"truth": truth.ravel(), "forecast": values[: len(truth)].ravel()}
                tables.append(pd.DataFrame(columns, index).reset_index())
        table = pd.concat(tables, ignore_index=True)
        trained = library.names[: len(library.names) - model.record["validation_cases"]]
        roles = np.where(table.case.isin(trained), "training", "validation")
        return {str(role): own for role, own in table.groupby(roles)}

    @property
    def is_fair(self) -> bool:
        """Whether the model trained on none of these cases."""
        return not any(trust.REMEMBERED in forecast.cautions for forecast in self.forecasts)

    @property
    def verdict(self) -> str:
        errors = self.metrics.groupby(["feature", "method"], sort=False).relative_rmse.first()
        shown = [OVERALL, *self.model.features.quantities]
        losses = [
            f"{errors[name].idxmin()} ({wording.name(self.model.features, name)})"
            for name in shown
            if errors[name].min() < 0.999 * errors[name]["model"] - 1e-6
        ]
        if losses:
            return f"The model loses to a baseline: {', '.join(losses)}."
        return "No baseline beats the model."

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "model": self.model.settings.model,
            "protocol": self.protocol,
            **self.overall.loc["model"].to_dict(),
            "baseline_rmse": self.overall.rmse.drop("model").to_dict(),
            "verdict": self.verdict,
            **self.model.record,
            "cases": {forecast.case: forecast.summary for forecast in self.forecasts},
        }


def _explained(square_error: float, variance: float) -> float:
    return 1 - square_error / variance if variance else np.nan


def _paper_name(feature: str, shares: Sequence[str]) -> str:
    """The paper numbers its size bins from 1, and its published tables from 0."""
    return f"B{int(feature[1:]) + 1}" if feature in shares else feature


def evaluating(
    model: Forecaster,
    cases: Sequence[Case],
    observed: int | None = None,
    level: float = 0.95,
    paper_protocol: bool = False,
    last_step: int | None = None,
) -> Work[Evaluation]:
    """Forecast each case to its end, or to the last step: by default the model's."""
    if paper_protocol:
        return (yield from _as_the_paper(model, cases, observed, level))
    observed = model.settings.observed if observed is None else observed
    forecasts = []
    simple = []
    for done, case in enumerate(cases, start=1):
        until = min(len(model.features.known(case)) - 1, last_step or model.last_step)
        forecasts.append(forecast := model.forecast(case, observed, until, level, spread=True))
        simple.append(baselines(model.library, forecast.observed, len(forecast.values)))
        yield Progress("Evaluating", done, len(cases))
    if not forecasts:
        raise InputError("there is no case to evaluate")
    joined = {name: np.concatenate([own[name] for own in simple]) for name in simple[0]}
    return Evaluation(model, forecasts, joined)


def _as_the_paper(
    model: Forecaster, cases: Sequence[Case], observed: int | None = None, level: float = 0.95
) -> Work[Evaluation]:
    """Scale and smooth every case over its whole run, retrain, and evaluate.

    That scaling sees the future, so the retrained model is fit only for this comparison.
    """
    library = model.library
    features = model.features
    settings = model.settings

    def scaled(name: str, values: np.ndarray, conditions: np.ndarray) -> Case:
        values = values.copy()
        own = values[:, ~library.shares]
        own = (own - own.min(axis=0)) / np.where(np.ptp(own, axis=0) > 0, np.ptp(own, axis=0), 1)
        values[:, ~library.shares] = smooth(own, settings.smoothing, settings.smoothing_window)
        given = dict(zip(features.conditions, conditions.tolist(), strict=True))
        table = pd.DataFrame(values, features.clock.time(np.arange(len(values))), features.names)
        return Case(name, table, conditions=given, units={"time": features.unit("time")})

    tested = [scaled(c.name, features.values(c), features.condition_values(c)) for c in cases]
    known = list(map(scaled, library.names, library.cases, library.conditions))
    split = len(known) - model.record["validation_cases"]
    refitted = yield from training_forecaster(
        known[:split], known[split:], replace(settings, smoothing="none", length_unit=None)
    )
    evaluation = yield from evaluating(refitted, tested, observed, level)
    return replace(evaluation, protocol="the paper's protocol: each case scaled by its whole run")
