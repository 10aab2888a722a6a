"""Write forecasts, evaluations and comparisons into a folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from napari_droptrack.forecast.outlook import Outlook
from napari_droptrack.forecast.results import Forecast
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
PLOTTED = 3  # quantities


@dataclass
class Report:
    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    pictures: dict[str, figures.Plot] = field(default_factory=dict)
    views: dict[str, figures.Plot] = field(default_factory=dict)  # each with its numbers

    def write(self, folder: PathLike, overwrite: bool = False, picture_format: str = "png") -> None:
        folder = Path(folder)
        with filling(folder, [*FILES, *_earlier_plots(folder)], overwrite) as scratch:
            for name, draw in (self.pictures | self.views).items():
                stem = f"plot_{safe_name(name)}"
                numbers = figures.save(draw, scratch / f"{stem}.{picture_format}")
                if name in self.views:
                    write_csv(numbers, scratch / f"{stem}.csv")
            plots = sorted(path.name for path in scratch.iterdir())
            for name, table in self.tables.items():
                write_csv(table, scratch / f"{name}.csv")
            write_json(self.summary | {"plots": plots}, scratch / "summary.json")


def on_outlooks(outlooks: Sequence[Outlook], notes: Sequence[str]) -> Report:
    """`notes` are those of the model."""
    made = [outlook.forecast for outlook in outlooks]
    tables = {"forecast": _rows(made), "outlook": pd.concat([own.table for own in outlooks])}
    if made[0].features.shares:
        tables["sizes"] = pd.concat([forecast.sizes() for forecast in made])
    cases = {
        own.forecast.case: {"may_stop": own.may_stop, "verdict": own.verdict} | own.forecast.summary
        for own in outlooks
    }
    summary = {"tolerance": outlooks[0].tolerance, "notes": notes, "cases": cases}
    return Report(summary, tables, _pictures(made))


def on_what_if(model: "Forecaster", tried: "WhatIf", tolerance: float) -> Report:
    outlooks = [model.outlook(forecast, tolerance) for forecast in tried.forecasts]
    report = on_outlooks(outlooks, [*model.notes, *tried.notes])
    report.tables["ranking"] = tried.ranking
    report.pictures = {"what_if": partial(evaluations.alternatives, forecasts=tried.forecasts)}
    return report


def on_evaluation(done: "Evaluation", step: int | None = None) -> Report:
    """The size histograms are of that step. Default: the last."""
    made = done.forecasts
    first = made[0]
    views: dict[str, figures.Plot] = {
        "parity": partial(evaluations.parity, forecasts=made),
        "parity_training": partial(evaluations.parity, forecasts=made, fits=done.fits),
        "errors": partial(evaluations.errors, metrics=done.metrics, features=first.features),
    }
    for name in first.features.quantities[:PLOTTED]:
        views[f"rollouts_{name}"] = partial(evaluations.rollouts, forecasts=made, feature=name)
        views[f"spread_{name}"] = partial(evaluations.spread, forecasts=made, feature=name)
        views[f"ensemble_{name}"] = partial(forecasts.ensemble, forecast=first, feature=name)
        views[f"residual_{name}"] = partial(
            forecasts.spread_and_residual, forecast=first, feature=name
        )
    if first.features.shares:
        views["wasserstein"] = partial(evaluations.wasserstein, forecasts=made)
        views["bins"] = partial(evaluations.bins, forecasts=made)
        views["sizes"] = partial(forecasts.sizes, forecast=first, step=step)
        views["histograms"] = partial(evaluations.histograms, forecasts=made, step=step)
    tables = {"forecast": _rows(made), "metrics": done.metrics}
    return Report(done.summary, tables, _pictures(made, sizes=False), views)


def on_comparison(compared: "Comparison") -> Report:
    each = compared.evaluations
    tables = {
        "forecast": pd.concat([_rows(done.forecasts).assign(model=n) for n, done in each.items()]),
        "metrics": compared.metrics,
        "comparison": compared.overall.reset_index(),
    }
    summary = {"verdict": compared.verdict, "models": {n: done.summary for n, done in each.items()}}
    features = next(iter(each.values())).model.features
    errors = partial(evaluations.errors, metrics=compared.metrics, features=features)
    return Report(summary, tables, {"errors": errors})


def _rows(made: Sequence[Forecast]) -> pd.DataFrame:
    return pd.concat([forecast.table for forecast in made])


def _pictures(made: Sequence[Forecast], sizes: bool = True) -> dict[str, figures.Plot]:
    pictures: dict[str, figures.Plot] = {}
    for number, forecast in enumerate(made, start=1):
        stem = f"{number}_{forecast.case[:50]}"
        for name in forecast.features.quantities[:PLOTTED]:
            pictures[f"{stem}_{name}"] = partial(forecasts.rollout, forecast=forecast, feature=name)
        if sizes and forecast.features.shares:
            pictures[f"{stem}_sizes"] = partial(forecasts.sizes, forecast=forecast)
    return pictures


def _earlier_plots(folder: Path) -> list[str]:
    """Those that the last run there listed. Any other file is the user's."""
    if not all((folder / name).exists() for name in ("forecast.csv", "summary.json")):
        return []
    listed = read_json(folder / "summary.json").get("plots", [])
    return [path.name for path in folder.glob("plot_*") if path.name in listed]
