"""Score a model on finished cases, beside simple baselines such as the last observed value."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.forecast import trust, wording
from napari_droptrack.forecast.bands import interval_score
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.preprocessing import smooth
from napari_droptrack.forecast.fitting import forecaster_training_steps
from napari_droptrack.forecast.model import Forecaster
from napari_droptrack.forecast.models.baselines import baselines
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

OVERALL = "overall"
FIT_STARTS = 4  # the parity plots show forecasts of each training case from this many steps


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of `evaluate`: the `forecasts`, their `metrics` and a `verdict` in words."""

    model: Forecaster
    forecasts: list[Forecast]
    baselines: dict[str, np.ndarray]  # each baseline's forecasts, with the cases end to end
    protocol: str = "forecasts in the input's units"

    def _joined(self, part: str) -> np.ndarray:
        """Return one array of the forecasts, such as "truth", for all cases end to end."""
        return np.concatenate([getattr(forecast, part) for forecast in self.forecasts])

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """RMSE and R² per method and feature, with the coverage and width of the model's band.

        The feature `overall` pools all features. Its `rmse` pools them in their own units, as the
        paper does. `relative_rmse` and `r2` first divide each feature by its range in training, and
        `r2` takes each one's variance about its own mean.

        `paper_r2` is the R² of the paper's Table 4. Overall, it takes the variance about one mean
        of all features. For one feature, it counts the observed steps as predicted without error.
        """
        truth = self._joined("truth")
        features = self.model.features
        training_set = self.model.training_set
        span = np.ptp(np.concatenate(training_set.cases), axis=0)
        # The scaler's span is 1 for a size share, and the value itself for a constant feature.
        span = np.where(training_set.is_size_bin | (span == 0), training_set.scaler.span, span)
        lower, upper = self._joined("lower"), self._joined("upper")
        band = {
            "coverage": (lower <= truth) & (truth <= upper),
            "width": upper - lower,
            "interval_score": interval_score(lower, upper, truth, self.forecasts[0].level),
        }
        whole_runs = np.concatenate([self._joined("observed"), truth])
        methods = {"model": self._joined("values")} | self.baselines
        selections = [(OVERALL, slice(None))]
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
                    row |= {score: by_step[:, columns].mean() for score, by_step in band.items()}
                runs = truth if columns == slice(None) else whole_runs[:, columns]
                row["paper_r2"] = _r_squared(np.sum(error**2) / runs.size, runs.var())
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
        observed, block = model.settings.observed, model.settings.block
        assert observed and block
        starts = np.linspace(observed, max(training_set.usual_length - block, observed), FIT_STARTS)
        tables = []
        for start in np.unique(starts.astype(int)).tolist():
            forecasts = model.forecast_training_cases(start, block)
            for name, case, values in zip(
                training_set.names, training_set.cases, forecasts, strict=True
            ):
                truth = case[start : start + block]
                rows = [[name], start + np.arange(len(truth)), model.features.names]
                index = pd.MultiIndex.from_product(rows, names=["case", "step", "feature"])
                columns = {"truth": truth.ravel(), "forecast": values[: len(truth)].ravel()}
                tables.append(pd.DataFrame(columns, index).reset_index())
        table = pd.concat(tables, ignore_index=True)
        trained = training_set.names[: len(training_set.names) - model.record["validation_cases"]]
        roles = np.where(table.case.isin(trained), "training", "validation")
        return {str(role): rows for role, rows in table.groupby(roles)}

    @property
    def is_fair(self) -> bool:
        """Whether the model trained on none of these cases."""
        return not any(trust.TRAINED_ON_CAUTION in forecast.cautions for forecast in self.forecasts)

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
    observed: int | None = None,
    level: float = 0.95,
    paper_protocol: bool = False,
    last_step: int | None = None,
) -> Work[Evaluation]:
    """Forecast each case to its end, but not past `last_step`, which defaults to the model's."""
    if paper_protocol:
        return (yield from _paper_evaluation_steps(model, cases, observed, level))
    observed = model.settings.observed if observed is None else observed
    forecasts = []
    by_baseline = defaultdict(list)
    for done, case in enumerate(cases, start=1):
        until = min(len(model.features.values_before_gap(case)) - 1, last_step or model.last_step)
        forecast = model.forecast(case, observed, until, level, spread=True)
        forecasts.append(forecast)
        horizon = len(forecast.values)
        for name, values in baselines(model.training_set, forecast.observed, horizon).items():
            by_baseline[name].append(values)
        yield Progress("Evaluating", done, len(cases))
    if not forecasts:
        raise InputError("there is no case to evaluate")
    joined = {name: np.concatenate(values) for name, values in by_baseline.items()}
    return Evaluation(model, forecasts, joined)


def _paper_evaluation_steps(
    model: Forecaster, cases: Sequence[Case], observed: int | None, level: float
) -> Work[Evaluation]:
    """Scale and smooth every case over its whole run, retrain, and evaluate.

    That scaling sees the future, so the retrained model is fit only for this comparison.
    """
    training_set = model.training_set
    features = model.features
    settings = model.settings

    def scaled(name: str, values: np.ndarray, conditions: np.ndarray) -> Case:
        values = values.copy()
        quantities = values[:, ~training_set.is_size_bin]
        span = np.ptp(quantities, axis=0)
        quantities = (quantities - quantities.min(axis=0)) / np.where(span > 0, span, 1)
        quantities = smooth(quantities, settings.smoothing, settings.smoothing_window)
        values[:, ~training_set.is_size_bin] = quantities
        given = dict(zip(features.conditions, conditions.tolist(), strict=True))
        table = pd.DataFrame(values, features.clock.time(np.arange(len(values))), features.names)
        return Case(name, table, conditions=given, units={"time": features.unit("time")})

    tested = [
        scaled(case.name, features.values(case), features.condition_values(case)) for case in cases
    ]
    known = list(map(scaled, training_set.names, training_set.cases, training_set.conditions))
    split = len(known) - model.record["validation_cases"]
    refitted = yield from forecaster_training_steps(
        known[:split], known[split:], replace(settings, smoothing="none", length_unit=None)
    )
    evaluation = yield from evaluation_steps(refitted, tested, observed, level)
    return replace(evaluation, protocol="the paper's protocol: each case scaled by its whole run")
