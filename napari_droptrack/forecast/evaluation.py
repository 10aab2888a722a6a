"""Score a model on finished cases, beside the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.forecast.bands import interval_score
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.smoothing import smooth
from napari_droptrack.forecast.model import Forecaster, training_forecaster
from napari_droptrack.forecast.models.baselines import baselines
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

OVERALL = "overall"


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

        `overall` pools the features in their own units, as the paper does. `relative_rmse` first
        divides each by its range in training, so that no feature counts more for its unit.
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
        rows = []
        for method, values in ({"model": self._joined("values")} | self.baselines).items():
            for name, columns in [
                (OVERALL, slice(None)),
                *((n, slice(i, i + 1)) for i, n in enumerate(names)),
            ]:
                error = (values - truth)[:, columns]
                variance = truth[:, columns].var()
                row = {
                    "method": method,
                    "feature": name,
                    "rmse": np.sqrt(np.mean(error**2)),
                    "relative_rmse": np.sqrt(np.mean((error / span[columns]) ** 2)),
                    "r2": 1 - np.mean(error**2) / variance if variance else np.nan,
                }
                own = {key: value[:, columns].mean() for key, value in band.items()}
                rows.append(row | own if method == "model" else row)
        return pd.DataFrame(rows)

    @property
    def overall(self) -> pd.DataFrame:
        first = self.metrics.drop_duplicates("method")
        return first.set_index("method").drop(columns="feature")

    @property
    def verdict(self) -> str:
        errors = self.metrics.groupby(["feature", "method"], sort=False).relative_rmse.first()
        shown = [
            OVERALL,
            *(n for n in self.model.features.names if n not in self.model.features.shares),
        ]
        losses = [
            f"{errors[name].idxmin()} ({name})"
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


def evaluating(
    model: Forecaster,
    cases: Sequence[Case],
    observed: int | None = None,
    level: float = 0.95,
    paper_protocol: bool = False,
) -> Work[Evaluation]:
    """Forecast each case to its end, or to that of the shortest training case."""
    if paper_protocol:
        return (yield from _as_the_paper(model, cases, observed, level))
    observed = model.settings.observed if observed is None else observed
    forecasts = []
    simple = []
    for done, case in enumerate(cases, start=1):
        until = min(len(case), int(model.library.lengths.min())) - 1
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
        return Case(name, pd.DataFrame(values, columns=list(features.names)), conditions=given)

    tested = [scaled(c.name, features.values(c), features.condition_values(c)) for c in cases]
    known = list(map(scaled, library.names, library.cases, library.conditions))
    split = len(known) - model.record["validation_cases"]
    refitted = yield from training_forecaster(
        known[:split], known[split:], replace(settings, smoothing="none")
    )
    evaluation = yield from evaluating(refitted, tested, observed, level)
    return replace(evaluation, protocol="the paper's protocol: each case scaled by its whole run")
