"""Series of 3-D labels, read a volume at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures.arrays import mapped
from napari_droptrack.io.pictures.tiff.metadata import Stated
from napari_droptrack.io.pictures.tiff.reader import whole_frames
from napari_droptrack.io.pictures.tiff.stack import Stack
from napari_droptrack.support.errors import InputError


@dataclass(frozen=True)
class Volumes:
    name: str
    read: Callable[[int], Any]  # (Z, Y, X)
    times: np.ndarray
    spacing: tuple[float, ...] = (1, 1, 1)
    length_unit: str | None = None
    time_unit: str | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, array: Any) -> "Volumes":
        if len(array.shape) != 4:
            raise InputError(
                f"{name}: 3-D labels over time have axes TZYX, not shape {array.shape}"
            )
        return cls(name, array.__getitem__, np.arange(array.shape[0], dtype=float))

    def spaced(self, spacing: tuple[float, ...], unit: str | None = None) -> "Volumes":
        return replace(self, spacing=spacing, length_unit=unit)

    def paced(self, time_step: float, unit: str | None = None) -> "Volumes":
        return replace(self, times=time_step * np.arange(len(self.times)), time_unit=unit)


@contextmanager
def open_volumes(path: Path) -> Iterator[Volumes]:
    """In µm and s, where a TIFF states them."""
    with reading(path, "a TIFF or .npy array"):
        stack = None if path.suffix.lower() == ".npy" else Stack(path)
    with stack or nullcontext():
        with reading(path, "a TIFF or .npy array"):
            volumes = _of_tiff(stack) if stack else Volumes.of(path.stem, mapped(path))
        yield volumes


def _of_tiff(stack: Stack) -> Volumes:
    if len(stack.shape) != 4 or ("S" in stack.axes and stack.axes[1] != "S"):
        raise InputError(f"3-D labels over time have axes TZYX, not {stack.axes} {stack.shape}")
    axes = "ZTYX" if stack.axes == "ZTYX" else "TZYX"
    kept, notes = whole_frames(stack, axes)
    stated = Stated.by(stack)
    timing = stated.timing(kept)

    def read(step: int) -> np.ndarray:
        return stack[tuple(kept[step] if axis == "T" else slice(None) for axis in axes)]

    ticks = np.arange(len(kept)) if timing.ticks is None else timing.ticks
    notes += [*stated.notes, *timing.notes]
    if "C" in stack.axes:
        notes.append(f"its axes {stack.axes} are taken to be TZYX")
    spacing = tuple(stated.sizes[axis] for axis in "ZYX" if axis in stated.sizes)
    if 0 < len(spacing) < 3:
        notes.append("it does not state all three sides of a voxel, so give the voxel size")
    volumes = Volumes(stack.path.stem, read, ticks / (timing.fps or 1), notes=tuple(notes))
    volumes = replace(volumes, time_unit="s") if timing.fps else volumes
    return volumes.spaced(spacing, "um") if len(spacing) == 3 else volumes
