"""Write forecasts of simulation runs (cases), and the scores of their models, into a folder.

An outlook is a forecast with a verdict on whether its run may stop. An evaluation scores one model,
and a comparison several. A what-if forecasts operating conditions that were never run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from napari_droptrack.forecast.outlook import Outlook
from napari_droptrack.forecast.results import Forecast, forecast_table
from napari_droptrack.forecast.stopping import Tolerance
from napari_droptrack.io.files import read_json, safe_name, write_csv, write_json
from napari_droptrack.io.writing import PathLike, filling
from napari_droptrack.plots import evaluations, figures, forecasts

if TYPE_CHECKING:
    from napari_droptrack.forecast.comparison import Comparison
    from napari_droptrack.forecast.evaluation import Evaluation
    from napari_droptrack.forecast.model import Forecaster
    from napari_droptrack.forecast.what_if import WhatIf

_TABLES = ("forecast", "outlook", "sizes", "ranking", "metrics", "comparison")
FILES = (*(f"{name}.csv" for name in _TABLES), "summary.json")
MAX_PLOTTED_QUANTITIES = 3
MAX_NAME_CHARACTERS = 50  # of a case's name, in a file's name


@dataclass
class Report:
    """The summary, tables and plots that go into one results folder."""

    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    plots: dict[str, figures.Plot] = field(default_factory=dict)
    plots_with_csv: dict[str, figures.Plot] = field(default_factory=dict)  # saved as numbers too

    def write(self, folder: PathLike, overwrite: bool = False, picture_format: str = "png") -> None:
        folder = Path(folder)
        with filling(folder, lambda: [*FILES, *_list_earlier_plots(folder)], overwrite) as scratch:
            for name, draw in (self.plots | self.plots_with_csv).items():
                stem = f"plot_{safe_name(name)}"
                numbers = figures.save(draw, scratch / f"{stem}.{picture_format}")
                if name in self.plots_with_csv:
                    write_csv(numbers, scratch / f"{stem}.csv")
            plot_files = sorted(path.name for path in scratch.iterdir())
            for name, table in self.tables.items():
                write_csv(table, scratch / f"{name}.csv")
            write_json(self.summary | {"plots": plot_files}, scratch / "summary.json")


def build_outlook_report(outlooks: Sequence[Outlook], notes: Sequence[str]) -> Report:
    """Return the report on some runs' forecasts and stop verdicts. `notes` are the model's."""
    case_forecasts = [outlook.forecast for outlook in outlooks]
    tables = {
        "forecast": forecast_table(case_forecasts),
        "outlook": pd.concat([outlook.table for outlook in outlooks]),
    }
    if case_forecasts[0].features.shares:
        tables["sizes"] = pd.concat([forecast.sizes() for forecast in case_forecasts])
    cases = {}
    for outlook in outlooks:
        decision = {
            "may_stop": outlook.may_stop,
            "verdict": outlook.verdict,
            "risk": outlook.risk,
            "stopping_in_training": outlook.stopping.summary if outlook.stopping else None,
        }
        cases[outlook.forecast.case] = decision | outlook.forecast.summary
    summary = {"tolerance": outlooks[0].tolerance, "notes": notes, "cases": cases}
    return Report(summary, tables, _plots_per_case(case_forecasts))


def build_what_if_report(model: "Forecaster", what_if: "WhatIf", tolerance: Tolerance) -> Report:
    """Return the report on untried conditions, with their ranking."""
    outlooks = [
        model.outlook(forecast, tolerance, len(what_if.window)) for forecast in what_if.forecasts
    ]
    report = build_outlook_report(outlooks, [*model.notes, *what_if.notes])
    report.tables["ranking"] = what_if.ranking
    report.plots = {"what_if": partial(evaluations.alternatives, forecasts=what_if.forecasts)}
    return report


def build_evaluation_report(
    evaluation: "Evaluation",
    step: int | None = None,
    bins: Sequence[str] = (),
    case_names: Sequence[str] = (),
) -> Report:
    """Return the report on an evaluation, with size histograms at `step` or else at the last.

    The paper's views show the size bins and the cases that are named, if any are.
    """
    cases = evaluation.select(case_names)
    first = cases[0]
    plots: dict[str, figures.Plot] = {
        "parity": partial(evaluations.parity, forecasts=cases),
        "parity_training": partial(evaluations.parity, forecasts=cases, fits=evaluation.fits),
        "errors": partial(evaluations.errors, metrics=evaluation.metrics, features=first.features),
    }
    for name in first.features.quantities[:MAX_PLOTTED_QUANTITIES]:
        plots[f"rollouts_{name}"] = partial(evaluations.rollouts, forecasts=cases, feature=name)
        plots[f"spread_{name}"] = partial(evaluations.spread, forecasts=cases, feature=name)
        plots[f"ensemble_{name}"] = partial(forecasts.ensemble, forecast=first, feature=name)
        plots[f"residual_{name}"] = partial(
            forecasts.spread_and_residual, forecast=first, feature=name
        )
    if first.features.shares:
        plots["wasserstein"] = partial(evaluations.wasserstein, forecasts=cases)
        plots["bins"] = partial(evaluations.bins, forecasts=cases, shown=bins)
        plots["sizes"] = partial(forecasts.sizes, forecast=first, step=step)
        plots["histograms"] = partial(evaluations.histograms, forecasts=cases, step=step)
    tables = {"forecast": forecast_table(evaluation.forecasts), "metrics": evaluation.metrics}
    return Report(evaluation.summary, tables, _plots_per_case(cases, sizes=False), plots)


def build_comparison_report(comparison: "Comparison") -> Report:
    """Return the report on several models' scores."""
    by_model = comparison.evaluations
    rows = [
        forecast_table(evaluation.forecasts).assign(model=name)
        for name, evaluation in by_model.items()
    ]
    tables = {
        "forecast": pd.concat(rows),
        "metrics": comparison.metrics,
        "comparison": comparison.overall.reset_index(),
    }
    summaries = {name: evaluation.summary for name, evaluation in by_model.items()}
    features = next(iter(by_model.values())).model.features
    errors = partial(evaluations.errors, metrics=comparison.metrics, features=features)
    return Report({"verdict": comparison.verdict, "models": summaries}, tables, {"errors": errors})


def _plots_per_case(
    case_forecasts: Sequence[Forecast], sizes: bool = True
) -> dict[str, figures.Plot]:
    """Return each case's plots of its first few quantities, and of its `sizes`, by file name."""
    plots: dict[str, figures.Plot] = {}
    for number, forecast in enumerate(case_forecasts, start=1):
        stem = f"{number}_{forecast.case[:MAX_NAME_CHARACTERS]}"
        for name in forecast.features.quantities[:MAX_PLOTTED_QUANTITIES]:
            plots[f"{stem}_{name}"] = partial(forecasts.rollout, forecast=forecast, feature=name)
        if sizes and forecast.features.shares:
            plots[f"{stem}_sizes"] = partial(forecasts.sizes, forecast=forecast)
    return plots


def _list_earlier_plots(folder: Path) -> list[str]:
    """Return the plots that the last run in a folder wrote. Any other file is the user's."""
    if not all((folder / name).exists() for name in ("forecast.csv", "summary.json")):
        return []
    listed = read_json(folder / "summary.json").get("plots", [])
    return [path.name for path in folder.glob("plot_*") if path.name in listed]
