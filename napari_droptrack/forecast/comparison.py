"""Score several forecast models side by side, on the same finished simulation runs (cases).

A baseline is a simple forecast, such as the last observed value, that a model should beat.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from napari_droptrack.forecast import standings
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.evaluation import Evaluation, evaluation_steps, overall_rows
from napari_droptrack.forecast.model import Forecaster
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Work


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare_forecasters`. It holds each model's `Evaluation` under its name."""

    evaluations: dict[str, Evaluation]

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """Every model's metrics under its name, followed by those of the baselines."""
        evaluations = self.evaluations
        tables = [
            evaluation.metrics.query("method == 'model'").assign(method=name)
            for name, evaluation in evaluations.items()
        ]
        # Baselines use a model's training cases, so prefer a model that trained on no test case.
        reference = max(evaluations.values(), key=lambda evaluation: evaluation.is_fair)
        tables.append(reference.metrics.query("method != 'model'"))
        return pd.concat(tables, ignore_index=True)

    @property
    def overall(self) -> pd.DataFrame:
        """The rows of comparison.csv, with the best first."""
        seconds = {
            name: evaluation.model.record["training_seconds"]
            for name, evaluation in self.evaluations.items()
        }
        rows = overall_rows(self.metrics).assign(training_seconds=pd.Series(seconds))
        return rows.sort_values("relative_rmse", kind="stable")

    @property
    def verdict(self) -> str:
        """A sentence that says which model is best."""
        if len(self.evaluations) == 1:
            return next(iter(self.evaluations.values())).verdict
        unfair = [name for name, evaluation in self.evaluations.items() if not evaluation.is_fair]
        if unfair:
            return f"These scores cannot be compared: {', '.join(unfair)} trained on test cases."
        best = self.overall.index[0]
        if best not in self.evaluations:
            return f"Every model loses to a baseline: {best}."
        evaluation = self.evaluations[best]
        groups = standings.grouped_errors(self.metrics, evaluation.model.features)
        if losses := standings.losses(groups, best, evaluation.baselines):
            return f"{best} is the most accurate overall, but loses to a baseline: {losses}."
        return f"{best} is the most accurate overall, and no baseline beats it."


def name_by_kind(models: Sequence[Forecaster]) -> dict[str, Forecaster]:
    """Name each model by its kind, with a number if that kind comes more than once."""
    seen: Counter[str] = Counter()
    by_name = {}
    for model in models:
        kind: str = model.settings.model
        if model.features.conditions:
            kind += " with conditions"
        seen[kind] += 1
        by_name[kind if seen[kind] == 1 else f"{kind} ({seen[kind]})"] = model
    return by_name


def model_comparison_steps(
    by_name: Mapping[str, Forecaster],
    cases: Sequence[Case],
    observed_steps: int | None = None,
    level: float = 0.95,
    paper_protocol: bool = False,
) -> Work[Comparison]:
    """Evaluate each model on the same cases, from the same step and to the same last step."""
    models = list(by_name.values())
    if not models:
        raise InputError("there is no model to compare")
    if not all(model.features.are_comparable(models[0].features) for model in models):
        raise InputError("these models differ in their features, size bins or time steps")
    observed_steps = observed_steps or models[0].settings.observed
    last_step = min(model.last_step for model in models)
    evaluations = {}
    for name, model in by_name.items():
        evaluations[name] = yield from evaluation_steps(
            model, cases, observed_steps, level, paper_protocol, last_step
        )
    return Comparison(evaluations)
