"""Colours, labels and files shared by all plots."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_droptrack.io.files import write_csv
from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.units import split_unit

Plot = Callable[[Axes], pd.DataFrame]
MOST_LABELS = 16
FORMATS = ("png", "svg", "pdf")
# These show on light and dark grounds, and stay apart for colour-blind readers.
BLUE = "#2b9be0"
ORANGE = "#e69f00"
GREEN = "#00b386"
PINK = "#e0569f"
GREY = "#8a8f98"
OVERLAYS = {"outline": "#00c8ff", "Fourier": "#ff8c00", "from code": "#ff2bd1"}
KIND_COLOURS = {
    "droplet": "#00c8ff",
    "satellite": "#ffd500",
    "content": "#3dff7a",
    "debris": "#ff5a4d",
}


def text(name: str) -> str:
    """A user's name as a label: never mathematics, and never hidden from a legend."""
    escaped = name.encode(errors="replace").decode().replace("$", r"\$")  # it may be a file's
    return f" {escaped}" if escaped.startswith("_") else escaped


def axis_label(column: str) -> str:
    name, unit = split_unit(column)
    return name.replace("_", " ") + (f" ({unit})" if unit else "")


def legend(axes: Axes, **options: Any) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(**{"fontsize": "small", "frameon": False} | options)


def legend_below(axes: Axes, **options: Any) -> None:
    """Of these axes, under the whole figure, where it hides nothing."""
    handles, labels = axes.get_legend_handles_labels()
    if labels:
        longest = max(len(line) for label in labels for line in label.splitlines())
        columns = max(int(13 * axes.figure.bbox_inches.width / (longest + 7)), 1)  # type: ignore[union-attr]
        style: dict[str, Any] = {"loc": "outside lower center", "frameon": False, "ncols": columns}
        axes.figure.legend(handles[:MOST_LABELS], labels[:MOST_LABELS], **style | options)


def panels(axes: Axes, count: int) -> list[Axes]:
    """A grid of that many in place of these axes."""
    if count == 1:
        return [axes]
    figure = axes.figure
    width, height = figure.bbox_inches.size  # type: ignore[union-attr]
    columns = int(np.clip(round(np.sqrt(count * width / height / 1.3)), 1, count))
    rows = -(-count // columns)
    axes.remove()
    places = [*range(1, count), (count, rows * columns)]  # the last fills its row
    return [figure.add_subplot(rows, columns, place) for place in places]


def save(plot: Plot, path: PathLike, size: tuple[float, float] = (7, 4.5)) -> pd.DataFrame:
    """Write a plot as PNG, SVG or PDF, or its numbers as CSV."""
    suffix = Path(path).suffix.lower().lstrip(".")
    if suffix not in (*FORMATS, "csv"):
        raise InputError(f"{path}: end the name in .png, .svg, .pdf or .csv")
    figure = Figure(size, dpi=130, layout="constrained")
    numbers = plot(figure.add_subplot())
    if len(figure.axes) > 2:
        figure.set_size_inches(1.4 * figure.get_size_inches())
    with replacing(path) as scratch:
        if suffix == "csv":
            write_csv(numbers, scratch)
        else:
            # The usual compression takes three times as long, for a file a fifth smaller.
            quick: dict[str, Any] = {"pil_kwargs": {"compress_level": 2}} if suffix == "png" else {}
            figure.savefig(scratch, format=suffix, **quick)
    return numbers
