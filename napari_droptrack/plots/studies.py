"""Several results in one plot. Unlike units and shape models each get a panel of their own."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from napari_droptrack.measures.trends import by_level, power_law
from napari_droptrack.plots import shapes
from napari_droptrack.plots.droplets import bin_edges, logarithmic
from napari_droptrack.plots.figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    legend,
    legend_below,
    panels,
    quantity,
    text,
)
from napari_droptrack.plots.style import FigureStyle
from napari_droptrack.results.study import Entry, Study
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.units import best_known

COLOURS = (BLUE, ORANGE, GREEN, PINK, "#9467bd", "#d55e00", "#a3a300", GREY)
MARKERS = "os^Dv"


def _grouped(study: Study, key: Callable[[Entry], Hashable]) -> dict[Hashable, dict[int, Entry]]:
    """Group the entries by a key. Each keeps its number, and so its colour, in every plot."""
    if not study.measured:
        raise InputError("No result has a counted droplet.")
    groups: dict[Hashable, dict[int, Entry]] = {}
    for number, entry in enumerate(study.measured):
        groups.setdefault(key(entry), {})[number] = entry
    return groups


def _name(entry: Entry) -> str:
    return text(entry.name if len(entry.name) <= 28 else f"{entry.name[:13]}…{entry.name[-14:]}")


def distributions(axes: Axes, study: Study, style: FigureStyle) -> pd.DataFrame:
    """A histogram for each result on one axis, with its mean and that mean's 95% interval."""
    measure = "length" if study.size == "length" else "diameter"
    groups = _grouped(study, lambda entry: best_known(measure, entry.population))
    numbers = []
    for panel, (column, entries) in zip(panels(axes, len(groups)), groups.items(), strict=True):
        pooled = np.concatenate([entry.population[column] for entry in entries.values()])
        unit, label = quantity(str(column), pooled)
        edges = bin_edges(pooled, style, 25)
        for row, (number, entry) in enumerate(entries.items()):
            drops = entry.population
            share = np.histogram(drops[column], edges, weights=drops.weight)[0] / drops.weight.sum()
            heights = row + 0.3 - 0.65 * share / share.max()
            colour = COLOURS[number % len(COLOURS)]
            panel.stairs(heights, edges * unit.factor, baseline=row + 0.3, fill=True, color=colour)
            figure = entry.figures[best_known(study.size, entry.figures)]
            mean = figure.value * unit.factor
            ends = [np.nan] * 2 if figure.interval is None else figure.interval * unit.factor
            panel.plot([mean], [row + 0.42], "o", ends, [row + 0.42] * 2, color=GREY, markersize=3)
            bars = {f"{column}_from": edges[:-1], f"{column}_to": edges[1:], "percent": 100 * share}
            numbers.append(pd.DataFrame({"input": entry.name} | bars))
        names = [f"{_name(entry)}\nn = {len(entry.population)}" for entry in entries.values()]
        panel.set_yticks(range(len(entries)), names)
        panel.set(xlabel=label, ylim=(len(entries) - 0.4, -0.5))
        if style.log_axis:
            logarithmic(panel, "x")
    return pd.concat(numbers)


def codes(axes: Axes, study: Study) -> pd.DataFrame:
    """The map of shape codes, with a point for each droplet and a colour for each result."""
    groups = _grouped(study, lambda entry: entry.model.identity)
    numbers = []
    for panel, entries in zip(panels(axes, len(groups)), groups.values(), strict=True):
        model = next(iter(entries.values())).model
        pooled = np.vstack([entry.population[["z1", "z2"]].dropna() for entry in entries.values()])
        shapes.atlas(panel, pooled, model.decode, model.landmarks)
        for number, entry in entries.items():
            drops = entry.population[["z1", "z2"]]
            numbers.append(drops.assign(input=entry.name))
            drops = drops[:: len(drops) * len(entries) // shapes.MAX_POINTS + 1]
            turn, colour = divmod(number, len(COLOURS))
            marker = MARKERS[turn % len(MARKERS)]
            dots: dict[str, Any] = {"color": COLOURS[colour], "markersize": 2.5, "alpha": 0.6}
            panel.plot(drops.z1, drops.z2, marker, label=_name(entry), **dots)
        if len(groups) > 1:
            panel.set_title(f"shape model {model.identity}", fontsize="small")
            legend(panel, markerscale=2)
    if len(groups) == 1:
        legend_below(axes, markerscale=2)
    return pd.concat(numbers)


def trend(
    axes: Axes, study: Study, figure: str, condition: str, style: FigureStyle
) -> pd.DataFrame:
    """Plot a figure against a condition: the replicates, their means, and a power law."""
    if not condition:
        raise InputError("Give each result its conditions, such as the flow ratio.")
    column, points = study.points(figure, condition)
    x, y = points.x.to_numpy(), points.y.to_numpy(float)
    if not pd.api.types.is_numeric_dtype(points.x):
        x, names = pd.factorize(points.x)
        axes.set_xticks(range(len(names)), map(text, names))
        axes.set_xlim(-0.5, len(names) - 0.5)
    unit, label = quantity(column, y)
    levels = by_level(x, y * unit.factor)
    levels = levels[levels.replicates > 1]
    axes.plot(x, y * unit.factor, "o", color=BLUE, markersize=3.5, label="runs")
    if len(levels):
        reach = levels.upper - levels["mean"]
        mean = "mean and 95% interval"
        axes.errorbar(levels.level, levels["mean"], reach, fmt="_", color=GREY, label=mean)
    with suppress(InputError):
        law, curve = power_law(points.x.to_numpy(), y)
        axes.plot(curve.x, curve.y * unit.factor, color=ORANGE, linewidth=1, label=str(law))
        ends = curve.lower * unit.factor, curve.upper * unit.factor
        axes.fill_between(curve.x, *ends, color=ORANGE, alpha=0.2, linewidth=0)
        if style.log_axis:
            logarithmic(axes, "xy")
    axes.set(xlabel=text(condition), ylabel=label)
    legend(axes, frameon=True, facecolor="none", edgecolor=GREY, fancybox=False)
    return points.set_axis([condition, column], axis=1)


def trends(axes: Axes, study: Study, figure: str, style: FigureStyle) -> pd.DataFrame:
    """A `trend` against each condition that varies."""
    pairs = zip(panels(axes, len(study.varied)), study.varied, strict=True)
    return pd.concat(trend(panel, study, figure, condition, style) for panel, condition in pairs)
