"""Plots of droplets and their measures."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from napari_droptrack.plots.figures import BLUE, GREY, ORANGE, OVERLAYS, axis_label, legend, text

MOST_POINTS = 20_000


def overlay(
    axes: Axes, picture: np.ndarray, layers: Sequence[np.ndarray], title: str
) -> pd.DataFrame:
    step = max(picture.shape) // 2000 + 1
    shown = np.nan_to_num(picture[::step, ::step].astype(float), posinf=0, neginf=0)
    shown = shown[..., :3] if shown.ndim == 3 else shown
    extent = (-0.5, picture.shape[1] - 0.5, picture.shape[0] - 0.5, -0.5)
    axes.imshow((shown - shown.min()) / (np.ptp(shown) or 1), cmap="gray", extent=extent)
    for (name, colour), outlines, width in zip(
        OVERLAYS.items(), layers, (1.4, 0.7, 0.7), strict=True
    ):
        drawn = PolyCollection(list(outlines[..., ::-1]), facecolors="none", edgecolors=colour)
        drawn.set(linewidth=width, label=name)
        axes.add_collection(drawn, autolim=False)
    axes.set_title(text(title), loc="left")
    legend(axes, ncols=3, loc="lower right", bbox_to_anchor=(1, 1))
    return pd.DataFrame(layers[0].reshape(-1, 2), columns=["y_px", "x_px"])


def sizes(axes: Axes, population: pd.DataFrame) -> pd.DataFrame:
    """By number and by volume, corrected for the picture's edge."""
    column = "diameter_um" if "diameter_um" in population else "diameter_px"
    diameters = population[column].to_numpy()
    weights = population.weight.to_numpy()
    bins = int(np.clip(2 * np.sqrt(len(diameters)), 8, 40))
    # Equal drops would otherwise fill the axis with differences too small to matter.
    low, high = (0.95 * diameters.min(), 1.05 * diameters.max()) if len(diameters) else (0, 1)
    edges = np.linspace(low, high, bins + 1)
    numbers = {f"{column}_from": edges[:-1], f"{column}_to": edges[1:]}
    for name, power, colour in (("number", 0, BLUE), ("volume", 3, ORANGE)):
        share = np.histogram(diameters, edges, weights=weights * diameters**power)[0]
        numbers[f"percent_by_{name}"] = share = 100 * share / (share.sum() or 1)
        axes.stairs(share, edges, fill=not power, color=colour, linewidth=1.5, label=f"by {name}")
    axes.set(xlabel=axis_label(column), ylabel="%", ylim=(0, 1.3 * axes.get_ylim()[1]))
    legend(axes, ncols=2, loc="upper right")
    return pd.DataFrame(numbers)


def measure(axes: Axes, table: pd.DataFrame, y: str, x: str) -> pd.DataFrame:
    """Any measure of counted droplets against another, such as time or position."""
    numbers = table.loc[table.counted, list(dict.fromkeys(["droplet", x, y]))]
    axes.plot(
        numbers[x], numbers[y], ".", color=BLUE, markersize=3, rasterized=len(numbers) > MOST_POINTS
    )
    axes.set(xlabel=axis_label(x), ylabel=axis_label(y))
    return numbers


def comparison(axes: Axes, table: pd.DataFrame) -> pd.DataFrame:
    """Each input's d32, and its range from Dv10 to Dv90."""
    measured = table[table["count"] > 0]
    unit = "um" if "d32_um" in measured and measured.d32_um.notna().all() else "px"
    if len(measured):
        low, high = measured[f"dv10_{unit}"], measured[f"dv90_{unit}"]
        axes.hlines(measured.index, low, high, color=GREY, linewidth=3, label="Dv10 to Dv90")
        axes.plot(measured[f"d32_{unit}"], measured.index, "o", color=BLUE, label="d32")
    counts = ["failed" if pd.isna(count) else f"n = {count:.0f}" for count in table["count"]]
    axes.set_yticks(
        table.index,
        [f"{text(name[:40])} ({n})" for name, n in zip(table.input, counts, strict=True)],
    )
    axes.set(xlabel=axis_label(f"diameter_{unit}"), ylim=(len(table) - 0.5, -0.5))
    legend(axes, ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
    return table
