"""Read fields from .npy files and TIFF stacks."""

from pathlib import Path

import numpy as np

from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.pictures.arrays import map_npy
from napari_droptrack.io.pictures.tiff.metadata import TiffMetadata
from napari_droptrack.io.pictures.tiff.reader import whole_frames
from napari_droptrack.io.pictures.tiff.stack import Stack
from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.fields import Grid, check_size
from napari_droptrack.volumes.settings import VolumeSettings

MAX_CHANNELS = 4  # A longer C axis of a ZCYX file is taken to be Z.


def open_npy(path: Path, _settings: VolumeSettings) -> Series:
    """Open a .npy file. It is mapped anew for each time, so that earlier times leave memory."""
    return Series.of(path.stem, map_npy(path), lambda step: map_npy(path)[step].copy())


def open_tiff(path: Path, settings: VolumeSettings) -> Series:
    """Open a TIFF, in µm and s where it states them. `settings.field` chooses a channel."""
    with Stack(path) as stack:
        axes, notes = _choose_axes(stack, settings)
        channel = int(settings.field or 0) if "C" in axes else 0
        check_size([size for size, axis in zip(stack.shape, axes, strict=True) if axis in "ZYX"])
        frames, damage_notes = whole_frames(stack, axes) if "T" in axes else (np.zeros(1, int), [])
        if "T" not in axes and not stack.present.all():
            raise InputError("is cut short: some of its planes are missing")
        metadata = TiffMetadata(stack)
        timing = metadata.timing(frames)

    def read(step: int) -> Grid:
        with Stack(path) as reopened:
            indices = {"T": frames[step], "C": channel}
            return Grid(reopened[tuple(indices.get(axis, slice(None)) for axis in axes)])

    times_in_frames = np.arange(len(frames)) if timing.ticks is None else timing.ticks
    times = times_in_frames / (timing.fps or 1)
    notes += [*damage_notes, *metadata.notes, *timing.notes]
    spacing = tuple(metadata.sizes[axis] for axis in "ZYX" if axis in metadata.sizes)
    if 0 < len(spacing) < 3 and not settings.spacing:
        notes.append("it does not state all three sides of a voxel, so give the spacing")
    unit = "s" if timing.fps else None
    series = Series(path.stem, read, times, time_unit=unit, notes=tuple(notes))
    return series.with_spacing(spacing, "um") if len(spacing) == 3 else series


def _choose_axes(stack: Stack, settings: VolumeSettings) -> tuple[str, list[str]]:
    """Return the axes to read the stack with, and a note if they override its channel axis."""
    axes = stack.axes
    if axes in ("ZCYX", "CZYX", "TZCYX", "TCZYX"):
        count = stack.shape[axes.index("C")]
        # ImageJ calls any four axes ZCYX unless told otherwise, so they may really be TZYX.
        if axes != "ZCYX" or count <= MAX_CHANNELS or settings.field:
            if settings.field not in [str(channel) for channel in range(count)]:
                raise InputError(f"has {count} channels; set field to one from 0 to {count - 1}")
            return axes, []
    if len(axes) not in (3, 4) or axes[-1] == "S":
        raise InputError(f"a field has axes ZYX or TZYX, not {axes} {stack.shape}")
    assumed = "ZTYX" if axes == "ZTYX" else "TZYX"[-len(axes) :]
    if "C" not in axes:
        return assumed, []
    advice = "; for one of its channels, set field" if len(axes) == 4 else ""
    return assumed, [f"its axes {axes} are taken to be {assumed}{advice}"]
