"""Read fields from .npy files, TIFF stacks and the files of microscopes."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.microscopes.acquisition import Channel
from napari_droptrack.io.microscopes.opening import Hyperstack
from napari_droptrack.io.pictures.arrays import map_npy
from napari_droptrack.io.pictures.microscopes import timing_of
from napari_droptrack.io.pictures.readers import TIFFS
from napari_droptrack.io.pictures.tiff.metadata import TiffMetadata
from napari_droptrack.io.pictures.tiff.reader import whole_frames
from napari_droptrack.io.pictures.tiff.stack import Stack
from napari_droptrack.io.pictures.timing import Timing
from napari_droptrack.io.series import ChosenSeries
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.names import distinct_names, index_of, listed
from napari_droptrack.volumes.fields import Grid, check_size
from napari_droptrack.volumes.geometry import AXISYMMETRIC, PLANAR, SOLID
from napari_droptrack.volumes.settings import VolumeSettings

MAX_CHANNELS = 4  # A longer C axis of a ZCYX file is taken to be Z.


def open_npy(path: Path, settings: VolumeSettings) -> Series:
    """Open a .npy file. It is mapped anew for each time, so that earlier times leave memory."""
    return Series.of(
        path.stem, map_npy(path), settings.geometry, lambda step: map_npy(path)[step].copy()
    )


def open_tiff(path: Path, settings: VolumeSettings) -> Series:
    """Open a TIFF, in µm and s where it states them. `settings.field` chooses a channel."""
    with Stack(path, settings.series) as stack:
        metadata = TiffMetadata(stack)
        axes, notes = _choose_axes(stack, settings)
        channels = stack.shape[axes.index("C")] if "C" in axes else 1
        channel = _chosen_channel(channels, metadata.channels, settings)
        check_size([size for size, axis in zip(stack.shape, axes, strict=True) if axis in "ZYX"])
        frames, damage_notes = whole_frames(stack, axes) if "T" in axes else (np.zeros(1, int), [])
        if "T" not in axes and not stack.present.all():
            raise InputError("is cut short: some of its planes are missing")
        timing = metadata.timing(frames)

    def read(step: int) -> Grid:
        with Stack(path, settings.series) as reopened:
            indices = {"T": frames[step], "C": channel}
            values = reopened[tuple(indices.get(axis, slice(None)) for axis in axes)]
            return Grid(np.array(values, copy=None, ndmin=3))

    notes += [*damage_notes, *stack.chosen.notes, *metadata.notes]
    name = _name_of(path, stack.chosen)
    steps_um = {axis: metadata.sizes.get(axis) for axis in "ZYX" if axis in axes}
    return _calibrated(name, read, len(frames), timing, steps_um, notes, settings)


def open_microscope(path: Path, settings: VolumeSettings) -> Series:
    """Open a confocal stack, in µm and s. `settings.field` chooses a channel."""
    with Hyperstack(path, settings.series) as stack:
        acquisition = stack.acquisition
    sizes = acquisition.sizes
    if sizes["Z"] < 2 or "S" in sizes:
        raise InputError(f"{stack.chosen.name} is no stack of grey planes; use Droplet Shapes")
    check_size([sizes[axis] for axis in "ZYX"])
    channel = _chosen_channel(sizes["C"], acquisition.channels, settings)

    def read(step: int) -> Grid:
        with Hyperstack(path, settings.series) as reopened:
            return Grid(np.stack([reopened[step, depth, channel] for depth in range(sizes["Z"])]))

    name, timing = _name_of(path, stack.chosen), timing_of(acquisition)
    steps_um = {axis: acquisition.steps_um.get(axis) for axis in "ZYX"}
    return _calibrated(name, read, sizes["T"], timing, steps_um, stack.notes, settings)


def channel_names(path: Path, settings: VolumeSettings) -> list[str]:
    """Name the channels of a TIFF or a microscope's file, if it has several."""
    if path.suffix.lower() in TIFFS:
        with Stack(path, settings.series) as tiff:
            count = tiff.shape[tiff.axes.index("C")] if "C" in tiff.axes else 1
            channels: Sequence[Channel] = TiffMetadata(tiff).channels
    else:
        with Hyperstack(path, settings.series) as stack:
            count, channels = stack.acquisition.sizes["C"], stack.acquisition.channels
    return _names_of(count, channels) if count > 1 else []


def _names_of(count: int, channels: Sequence[Channel]) -> list[str]:
    names = [one.name for one in channels] if len(channels) == count else [None] * count
    return list(distinct_names(names))


def _name_of(path: Path, chosen: ChosenSeries) -> str:
    return path.stem if chosen.name == path.name else chosen.name


def _chosen_channel(count: int, channels: Sequence[Channel], settings: VolumeSettings) -> int:
    if count == 1:
        return 0
    names = _names_of(count, channels)
    if settings.field is None:
        raise InputError(f"has {count} channels; set field to one of {listed(names)}")
    return index_of(settings.field, names, "channel")


def _calibrated(
    name: str,
    read: Callable[[int], Grid],
    count: int,
    timing: Timing,
    steps_um: Mapping[str, float | None],
    notes: list[str],
    settings: VolumeSettings,
) -> Series:
    times_in_frames = np.arange(count) if timing.ticks is None else timing.ticks
    times = times_in_frames / (timing.fps or 1)
    notes = [*notes, *timing.notes]
    spacing = tuple(filter(None, steps_um.values()))
    if 0 < len(spacing) < len(steps_um) and not settings.spacing:
        notes.append("it does not state all the sides of a voxel, so give the spacing")
    series = Series(name, read, times, time_unit="s" if timing.fps else None, notes=tuple(notes))
    return series.with_spacing(spacing, "um") if len(spacing) == len(steps_um) else series


def _choose_axes(stack: Stack, settings: VolumeSettings) -> tuple[str, list[str]]:
    """Return the axes to read the stack with, and a note if they override its channel axis."""
    axes = stack.axes
    is_flat = settings.geometry in (PLANAR, AXISYMMETRIC)
    if axes == "YX" or (axes in ("TYX", "TCYX") and settings.geometry != SOLID):
        return axes, []
    if is_flat and len(axes) == 3 and axes[-1] != "S":
        return "TYX", []
    if axes in ("ZCYX", "CZYX", "TZCYX", "TCZYX"):
        count = stack.shape[axes.index("C")]
        # ImageJ calls any four axes ZCYX unless told otherwise, so they may really be TZYX.
        if axes != "ZCYX" or count <= MAX_CHANNELS or settings.field:
            return axes, []
    if len(axes) not in (3, 4) or axes[-1] == "S":
        raise InputError(f"a field has axes YX, TYX, ZYX or TZYX, not {axes} {stack.shape}")
    assumed = "ZTYX" if axes == "ZTYX" else "TZYX"[-len(axes) :]
    if "C" not in axes:
        return assumed, []
    advice = "; for one of its channels, set field" if len(axes) == 4 else ""
    return assumed, [f"its axes {axes} are taken to be {assumed}{advice}"]
