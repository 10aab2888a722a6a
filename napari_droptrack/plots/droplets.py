"""Plots of droplets and their measures."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from napari_droptrack.plots.figures import BLUE, GREY, ORANGE, legend, percent_ticks, quantity
from napari_droptrack.plots.style import FigureStyle
from napari_droptrack.support.units import best_known, shown

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult
    from napari_droptrack.results.result import Result

MAX_POINTS = 20_000


def bin_edges(sizes: np.ndarray, style: FigureStyle, min_bins: int = 8) -> np.ndarray:
    bins = style.bins or int(np.clip(2 * np.sqrt(len(sizes)), min_bins, 40))
    # Equal drops would otherwise fill the axis with differences too small to matter.
    low, high = (0.95 * sizes.min(), 1.05 * sizes.max()) if len(sizes) else (1, 2)
    return np.geomspace(low, high, bins + 1) if style.log_axis else np.linspace(low, high, bins + 1)


def logarithmic(axes: Axes, which: str) -> None:
    """Make the axes named in `which`, such as "xy", logarithmic, with plain numbers as labels."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        low, high = axis.get_view_interval()
        steps = (1,) if high > 300 * low else (1, 2, 5)
        narrow = high < 5 * low
        axis.set_major_locator(ticker.MaxNLocator(5) if narrow else ticker.LogLocator(subs=steps))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(ticker.NullFormatter())


def _size(result: "Result") -> str:
    return "length" if result.are_slugs else "diameter"


def sizes(axes: Axes, result: "Result", style: FigureStyle) -> pd.DataFrame:
    """The size distribution by number and by volume. Slugs go by their length."""
    drops = result.population
    column = best_known(_size(result), drops)
    values = drops[column].to_numpy(float)
    weights = drops.weight.to_numpy()
    unit, xlabel = quantity(column, values)
    edges = bin_edges(values, style)
    numbers = {f"{column}_from": edges[:-1], f"{column}_to": edges[1:]}
    volumes = weights * drops[best_known("volume", drops)].to_numpy(float)
    for name, amounts, colour in (("number", weights, BLUE), ("volume", volumes, ORANGE)):
        share = np.histogram(values, edges, weights=amounts)[0]
        share = 100 * share / (share.sum() or 1)
        numbers[f"percent_by_{name}"] = share
        label, fill = f"by {name}", name == "number"
        axes.stairs(share, edges * unit.factor, label=label, fill=fill, color=colour, linewidth=1.2)
    lines = [f"n = {len(values):,}"]
    names = ("length", "length_cv") if result.are_slugs else ("d10", "cv")
    for word, name in zip(("mean", "CV"), names, strict=True):
        if value := result.figures_by_name.text(name):
            lines.append(f"{word} = {value}")
    axes.text(0.03, 0.98, "\n".join(lines), transform=axes.transAxes, va="top")
    axes.set(xlabel=xlabel, ylabel="share (%)", ylim=(0, 1.35 * axes.get_ylim()[1]))
    percent_ticks(axes)
    if style.log_axis:
        logarithmic(axes, "x")
    legend(axes, loc="upper right")
    return pd.DataFrame(numbers)


def measure(axes: Axes, table: pd.DataFrame, y: str, x: str) -> pd.DataFrame:
    """Any measure of counted droplets against another, such as time or position."""
    columns = list(dict.fromkeys([*table.filter(["droplet", "track"]), x, y]))
    numbers = table.loc[table.counted, columns]
    across, xlabel = quantity(x, numbers[x])
    up, ylabel = quantity(y, numbers[y])
    axes.plot(
        numbers[x] * across.factor,
        numbers[y] * up.factor,
        ".",
        color=BLUE,
        markersize=3 if len(numbers) > 200 else 7,
        rasterized=len(numbers) > MAX_POINTS,
    )
    axes.set(xlabel=xlabel, ylabel=ylabel)
    return numbers


def times_of(result: "PictureResult", frames: ArrayLike) -> tuple[np.ndarray, str]:
    """Return these frames' positions on the time axis of `drift`, and that axis's label."""
    if not result.calibration.fps:
        return np.asarray(frames), "frame"
    seconds = result.source.seconds(result.settings)
    unit = shown("time_s", seconds[-1])
    return seconds[np.asarray(frames, int)] * unit.factor, unit.label("time")


def drift(axes: Axes, result: "PictureResult") -> pd.DataFrame:
    """Frequency, size and CV over time. The frames that do not count are shaded."""
    table = result.drift
    size = best_known(_size(result), table)
    columns = [best_known("frequency", table), size, "length_cv" if result.are_slugs else "cv"]
    columns = [name for name in columns if table[name].notna().any() or name == size]
    span = result.source.span(result.settings)
    edges, time_label = times_of(result, [0, span[0], span[-1], result.source.frames - 1])

    figure = axes.figure
    axes.remove()
    panels = figure.subplots(len(columns), sharex=True, squeeze=False)[:, 0]
    for panel, name in zip(panels, columns, strict=True):
        unit, label = quantity(name, table[name])
        panel.plot(times_of(result, table.frame)[0], table[name] * unit.factor, ".-", color=BLUE)
        if name == size:
            drops = result.population[:: len(result.population) // MAX_POINTS + 1]
            times = times_of(result, drops.frame)[0]
            panel.plot(times, drops[name] * unit.factor, ".", color=GREY, markersize=2, zorder=1)
        for ends in (edges[:2], edges[2:]):
            panel.axvspan(*ends, color=GREY, alpha=0.3, linewidth=0)
        panel.set(ylabel=label.replace(" (", "\n("), xlim=edges[[0, -1]])
    panels[-1].set_xlabel(time_label)
    figure.align_ylabels()
    return table
