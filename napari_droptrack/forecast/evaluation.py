"""Score a forecast model on finished simulation runs (cases), beside simple baselines.

A baseline is a forecast such as the last observed value, and the band is the model's prediction
interval. "The paper" is the mixer paper that docs/methods.md cites.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.forecast import standings, trust
from napari_droptrack.forecast.bands import interval_score
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.preprocessing import smooth
from napari_droptrack.forecast.fitting import forecaster_training_steps
from napari_droptrack.forecast.model import Forecaster
from napari_droptrack.forecast.models.baselines import forecast_baselines
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

PARITY_STARTS = 4  # a parity plot forecasts each training case from this many starting points


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of `evaluate`: the `forecasts`, their `metrics` and a `verdict` in words."""

    model: Forecaster
    forecasts: list[Forecast]
    baselines: dict[str, np.ndarray]  # each baseline's forecasts, with the cases end to end
    protocol: str = "forecasts in the input's units"

    def _concatenate(self, attribute: str) -> np.ndarray:
        """Return one array of the forecasts, such as "truth", for all cases end to end."""
        return np.concatenate([getattr(forecast, attribute) for forecast in self.forecasts])

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """RMSE and R² per method and feature, with the coverage and width of the model's band.

        The feature `overall` pools all features. Its `rmse` pools them in their own units, as the
        paper does. `relative_rmse` and `r2` first divide each feature by its range in training, and
        `r2` takes each one's variance about its own mean.

        `paper_r2` is the R² of the paper's Table 4. Overall, it takes the variance about one mean
        of all features. For one feature, it counts the observed steps as predicted without error.
        """
        truth = self._concatenate("truth")
        features = self.model.features
        training_set = self.model.training_set
        span = np.ptp(np.concatenate(training_set.cases), axis=0)
        # The scaler's span is 1 for a size share, and the value itself for a constant feature.
        span = np.where(training_set.is_size_bin | (span == 0), training_set.scaler.span, span)
        lower, upper = self._concatenate("lower"), self._concatenate("upper")
        band_scores = {
            "coverage": (lower <= truth) & (truth <= upper),
            "width": upper - lower,
            "interval_score": interval_score(lower, upper, truth, self.forecasts[0].level),
        }
        whole_runs = np.concatenate([self._concatenate("observed"), truth])
        methods = {"model": self._concatenate("values")} | self.baselines
        selections = [(standings.OVERALL, slice(None))]  # pairs of a name and its columns
        selections += [(name, slice(index, index + 1)) for index, name in enumerate(features.names)]

        rows = []
        for method, values in methods.items():
            for name, columns in selections:
                error = values[:, columns] - truth[:, columns]
                relative_mse = np.mean((error / span[columns]) ** 2)
                relative_variance = (truth[:, columns] / span[columns]).var(axis=0).mean()
                row = {
                    "method": method,
                    "feature": name,
                    "rmse": np.sqrt(np.mean(error**2)),
                    "relative_rmse": np.sqrt(relative_mse),
                    "r2": _r_squared(relative_mse, relative_variance),
                }
                if method == "model":
                    for score, by_step in band_scores.items():
                        row[score] = by_step[:, columns].mean()
                is_overall = columns == slice(None)
                paper_truth = truth if is_overall else whole_runs[:, columns]
                paper_mse = np.sum(error**2) / paper_truth.size
                row["paper_r2"] = _r_squared(paper_mse, paper_truth.var())
                row["paper_name"] = _paper_name(name, features.shares)
                rows.append(row)
        return pd.DataFrame(rows)

    @property
    def overall(self) -> pd.DataFrame:
        """The metrics of all features together, with a row per method."""
        return overall_rows(self.metrics)

    @cached_property
    def fits(self) -> dict[str, pd.DataFrame]:
        """Short forecasts of the model's own cases beside the truth, for the parity plots.

        There is a table under "training", and one under "validation" if it had such cases.
        """
        model = self.model
        training_set = model.training_set
        names = training_set.names
        observed_steps, block = model.settings.observed, model.settings.block
        assert observed_steps and block
        last_start = max(training_set.usual_length - block, observed_steps)
        starts = np.linspace(observed_steps, last_start, PARITY_STARTS)
        tables = []
        for start in np.unique(starts.astype(int)).tolist():
            forecasts = model.forecast_training_cases(start, block)
            for name, case, values in zip(names, training_set.cases, forecasts, strict=True):
                truth = case[start : start + block]
                labels = [[name], start + np.arange(len(truth)), model.features.names]
                index = pd.MultiIndex.from_product(labels, names=["case", "step", "feature"])
                columns = {"truth": truth.ravel(), "forecast": values[: len(truth)].ravel()}
                tables.append(pd.DataFrame(columns, index).reset_index())
        table = pd.concat(tables, ignore_index=True)
        training_names = names[: _count_training_cases(model)]
        roles = np.where(table.case.isin(training_names), "training", "validation")
        return {str(role): rows for role, rows in table.groupby(roles)}

    def select(self, case_names: Sequence[str]) -> list[Forecast]:
        """Return the forecasts of these cases, or all if none is named."""
        chosen = [forecast for forecast in self.forecasts if forecast.case in case_names]
        return chosen or self.forecasts

    @property
    def is_fair(self) -> bool:
        """Whether the model trained on none of these cases."""
        return not any(trust.TRAINED_ON_CAUTION in forecast.cautions for forecast in self.forecasts)

    @property
    def verdict(self) -> str:
        """A sentence that names any baseline that beats the model, in any group of features."""
        groups = standings.grouped_errors(self.metrics, self.model.features)
        if losses := standings.losses(groups, "model", self.baselines):
            return f"The model loses to a baseline: {losses}."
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


def _count_training_cases(model: Forecaster) -> int:
    """Count the cases in a model's training set that come before its validation cases."""
    return len(model.training_set.cases) - model.record["validation_cases"]


def overall_rows(metrics: pd.DataFrame) -> pd.DataFrame:
    """Return each method's first row, which pools the features."""
    rows = metrics.drop_duplicates("method").set_index("method")
    return rows.drop(columns=["feature", "paper_name"])


def _r_squared(mean_square_error: float, variance: float) -> float:
    return 1 - mean_square_error / variance if variance else np.nan


def _paper_name(feature: str, shares: Sequence[str]) -> str:
    """Return a feature's name in the paper, which numbers its size bins from 1 and not from 0."""
    return f"B{int(feature[1:]) + 1}" if feature in shares else feature


def evaluation_steps(
    model: Forecaster,
    cases: Sequence[Case],
    observed_steps: int | None = None,
    level: float = 0.95,
    paper_protocol: bool = False,
    last_step: int | None = None,
) -> Work[Evaluation]:
    """Forecast each case to its end, but not past `last_step`, which defaults to the model's."""
    if paper_protocol:
        return (yield from _paper_evaluation_steps(model, cases, observed_steps, level))
    observed_steps = model.settings.observed if observed_steps is None else observed_steps
    forecasts = []
    by_baseline = defaultdict(list)
    for done, case in enumerate(cases, start=1):
        known_steps = len(model.features.values_before_gap(case))
        until = min(known_steps - 1, last_step or model.last_step)
        forecast = model.forecast(case, observed_steps, until, level, spread=True)
        forecasts.append(forecast)
        baselines = forecast_baselines(model.training_set, forecast.observed, len(forecast.values))
        for name, values in baselines.items():
            by_baseline[name].append(values)
        yield Progress("Evaluating", done, len(cases))
    if not forecasts:
        raise InputError("there is no case to evaluate")
    joined = {name: np.concatenate(values) for name, values in by_baseline.items()}
    return Evaluation(model, forecasts, joined)


def _paper_evaluation_steps(
    model: Forecaster, cases: Sequence[Case], observed_steps: int | None, level: float
) -> Work[Evaluation]:
    """Scale and smooth every case over its whole run, retrain, and evaluate.

    That scaling sees the future, so the retrained model is fit only for this comparison.
    """
    training_set = model.training_set
    features = model.features
    settings = model.settings

    def scale_case(name: str, values: np.ndarray, conditions: np.ndarray) -> Case:
        values = values.copy()
        quantities = values[:, ~training_set.is_size_bin]
        span = np.ptp(quantities, axis=0)
        quantities = (quantities - quantities.min(axis=0)) / np.where(span > 0, span, 1)
        quantities = smooth(quantities, settings.smoothing, settings.smoothing_window)
        values[:, ~training_set.is_size_bin] = quantities
        by_name = dict(zip(features.conditions, conditions.tolist(), strict=True))
        table = pd.DataFrame(values, features.clock.time(np.arange(len(values))), features.names)
        return Case(name, table, conditions=by_name, units={"time": features.unit("time")})

    test_cases = [
        scale_case(
            case.name, features.values(case), features.condition_values(case.name, case.conditions)
        )
        for case in cases
    ]
    training_cases = list(
        map(scale_case, training_set.names, training_set.cases, training_set.conditions)
    )
    split = _count_training_cases(model)
    refitted = yield from forecaster_training_steps(
        training_cases[:split],
        training_cases[split:],
        replace(settings, smoothing="none", length_unit=None),
    )
    evaluation = yield from evaluation_steps(refitted, test_cases, observed_steps, level)
    return replace(evaluation, protocol="the paper's protocol: each case scaled by its whole run")
