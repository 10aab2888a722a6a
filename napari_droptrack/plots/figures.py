"""Colours, labels and files shared by all plots."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_droptrack.errors import InputError
from napari_droptrack.io.files import write_csv
from napari_droptrack.io.writing import PathLike, replacing

Plot = Callable[[Axes], pd.DataFrame]
FORMATS = ("png", "svg", "pdf")
# These show on light and dark grounds, and stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, PINK, GREY = "#2b9be0", "#e69f00", "#00b386", "#e0569f", "#8a8f98"
OVERLAYS = {"outline": "#00c8ff", "Fourier": "#ff8c00", "from code": "#ff2bd1"}

_UNITS = {
    "_um3_per_s": "µm³/s", "_um_per_s": "µm/s", "_px_per_frame": "px/frame", "_um3": "µm³",
    "_px3": "px³", "_um": "µm", "_px": "px", "_s": "s", "_rad": "rad",
}  # fmt: skip


def text(name: str) -> str:
    """A user's name as a label: never mathematics, and never hidden from a legend."""
    escaped = name.replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def axis_label(column: str) -> str:
    for suffix, unit in _UNITS.items():
        if column.endswith(suffix):
            return f"{column.removesuffix(suffix).replace('_', ' ')} ({unit})"
    return column.replace("_", " ")


def legend(axes: Axes, **options: Any) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(**{"fontsize": "small", "frameon": False} | options)


def save(plot: Plot, path: PathLike, size: tuple[float, float] = (7, 4.5)) -> pd.DataFrame:
    """Write a plot as PNG, SVG or PDF, or its numbers as CSV."""
    suffix = Path(path).suffix.lower().lstrip(".")
    if suffix not in (*FORMATS, "csv"):
        raise InputError(f"{path}: end the name in .png, .svg, .pdf or .csv")
    figure = Figure(size, dpi=130, layout="constrained")
    numbers = plot(figure.add_subplot())
    with replacing(path) as scratch:
        if suffix == "csv":
            write_csv(numbers, scratch)
        else:
            figure.savefig(scratch, format=suffix)
    return numbers
