"""What every microscope's file comes down to: series of planes by time, depth and channel."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from itertools import product
from types import ModuleType
from typing import NamedTuple

import numpy as np

from napari_droptrack.support.errors import MissingExtra


class Channel(NamedTuple):
    name: str | None = None
    colour: str | None = None  # in which its own software shows it, as "#00ff00" or "green"


class Acquisition(NamedTuple):
    """One series: all that was recorded at one position of the stage."""

    sizes: Mapping[str, int]  # of T, Z, C, Y and X, and of S for a colour camera
    plane: Callable[[int, int, int], np.ndarray]  # reads the picture at a time, depth and channel
    steps_um: Mapping[str, float]  # along those of Z, Y and X that are calibrated
    channels: Sequence[Channel]
    stamps: np.ndarray | None  # each time's, in seconds
    interval: float | None = None  # the one that was asked for, in seconds
    notes: Sequence[str] = ()


class MicroscopeFile(NamedTuple):
    names: Sequence[str | None]  # of its series
    series: Callable[[int], Acquisition]
    close: Callable[[], None]


def makers_reader(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        raise MissingExtra("microscopes") from None


def places(sizes: Mapping[str, int], within_series: str) -> Iterator[dict[str, int]]:
    """Yield each combination of indices along the axes that are not those within a series."""
    others = {axis: size for axis, size in sizes.items() if axis not in list(within_series)}
    for indices in product(*map(range, others.values())):
        yield dict(zip(others, indices, strict=True))


def stopped_early(whole: int, planned: int) -> list[str]:
    """The note on a time-lapse whose last times are missing or incomplete, if they are."""
    return [f"only {whole} of its {planned} times were recorded in full"] if whole < planned else []
