"""Write forecasts and evaluations into a folder."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from napari_droptrack.forecast.results import Forecast
from napari_droptrack.io.files import read_json, safe_name, write_csv, write_json
from napari_droptrack.io.writing import PathLike, filling
from napari_droptrack.plots import evaluations, figures, forecasts

if TYPE_CHECKING:
    from napari_droptrack.forecast.evaluation import Evaluation

FILES = ("forecast.csv", "metrics.csv", "summary.json")


def write_forecasts(
    made: Sequence[Forecast], folder: PathLike, overwrite: bool = False, picture_format: str = "png"
) -> None:
    summary = {"cases": {forecast.case: forecast.summary for forecast in made}}
    _write(made, summary, {}, {}, Path(folder), overwrite, picture_format)


def write_evaluation(
    done: "Evaluation", folder: PathLike, overwrite: bool = False, picture_format: str = "png"
) -> None:
    made = done.forecasts
    first = done.forecasts[0]
    views: dict[str, figures.Plot] = {
        "parity": partial(evaluations.parity, forecasts=made),
        "errors": partial(evaluations.errors, metrics=done.metrics),
    }
    for name in _main_features(first):
        views[f"rollouts_{name}"] = partial(evaluations.rollouts, forecasts=made, feature=name)
        views[f"spread_{name}"] = partial(evaluations.spread, forecasts=made, feature=name)
        views[f"ensemble_{name}"] = partial(forecasts.ensemble, forecast=first, feature=name)
    if first.features.shares:
        views["wasserstein"] = partial(evaluations.wasserstein, forecasts=made)
        views["sizes"] = partial(forecasts.size_histogram, forecast=first, step=first.steps[-1])
    tables = {"metrics.csv": done.metrics}
    _write(made, done.summary, tables, views, Path(folder), overwrite, picture_format)


def _main_features(forecast: Forecast) -> list[str]:
    names = [name for name in forecast.features.names if name not in forecast.features.shares]
    return (names or list(forecast.features.names))[:3]


def _write(
    made: Sequence[Forecast],
    summary: dict[str, Any],
    tables: Mapping[str, pd.DataFrame],
    views: Mapping[str, figures.Plot],
    folder: Path,
    overwrite: bool,
    picture_format: str,
) -> None:
    with filling(folder, [*FILES, *_earlier_plots(folder)], overwrite) as scratch:
        for number, forecast in enumerate(made, start=1):
            for feature in _main_features(forecast):
                plot = partial(forecasts.rollout, forecast=forecast, feature=feature)
                name = safe_name(f"plot_{number}_{forecast.case[:50]}_{feature}")
                figures.save(plot, scratch / f"{name}.{picture_format}")
        for view, draw in views.items():
            numbers = figures.save(draw, scratch / f"plot_{safe_name(view)}.{picture_format}")
            write_csv(numbers, scratch / f"plot_{safe_name(view)}.csv")
        plots = sorted(path.name for path in scratch.iterdir())
        rows = pd.concat([forecast.table for forecast in made])
        for name, table in {"forecast.csv": rows, **tables}.items():
            write_csv(table, scratch / name)
        write_json(summary | {"plots": plots}, scratch / "summary.json")


def _earlier_plots(folder: Path) -> list[str]:
    """Those that the last run there listed. Any other file is the user's."""
    if not all((folder / name).exists() for name in ("forecast.csv", "summary.json")):
        return []
    listed = read_json(folder / "summary.json").get("plots", [])
    return [path.name for path in folder.glob("plot_*") if path.name in listed]
