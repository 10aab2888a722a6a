"""Open a TIFF as `Frames`: choose its time axis, skip incomplete frames and convert its colours.

Axes are named by letters, as in "TZCYX". `choice` has the user's axes, series and plane.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_droptrack.io.pictures.damage import cut_short
from napari_droptrack.io.pictures.frames import STORED_VALUES, Frames, Read, sliced_frames
from napari_droptrack.io.pictures.tiff import colours
from napari_droptrack.io.pictures.tiff.metadata import TiffMetadata
from napari_droptrack.io.pictures.tiff.stack import Stack
from napari_droptrack.io.pictures.views import View
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError


def open_tiff(path: Path, choice: AxisChoice) -> Frames:
    stack = Stack(path, choice.series)
    try:
        return _build_frames(stack, choice)
    except BaseException:
        stack.tiff.close()
        raise


def choose_axes(stack: Stack, metadata: TiffMetadata, choice: AxisChoice) -> str:
    """The user's letters for the axes, or else the file's, with T for the Z of an ImageJ movie."""
    if choice.axes:
        return choice.axes.upper()
    imagej = stack.tiff.imagej_metadata
    if imagej is None or stack.tiff.is_ome or "T" in stack.axes:
        return stack.axes
    is_movie = "spacing" not in imagej or (choice.plane is None and metadata.slices_are_times)
    return stack.axes.replace("Z", "T") if is_movie else stack.axes


def _build_frames(stack: Stack, choice: AxisChoice) -> Frames:
    metadata = TiffMetadata(stack)
    axes = choose_axes(stack, metadata, choice)
    with_axes = replace(choice, axes=axes)
    name = stack.chosen.name
    stored = sliced_frames(name, stack.shape, with_axes, stack.__getitem__, metadata.channels)
    kept, notes = whole_frames(stack, axes)
    if "spacing" in (stack.tiff.imagej_metadata or {}) and axes != stack.axes and not choice.axes:
        notes.append("its slices are read as times; if they are depths, choose a plane")
    convert = colours.converter(stack.page)

    def shown(read: Read) -> Read:
        return lambda index: (convert or np.asarray)(read(kept[index]))

    versions = {name: shown(read) for name, read in stored.channels.items()}
    if convert and not versions:
        versions[STORED_VALUES] = lambda index: stored.read(kept[index])
    frames = replace(
        stored,
        count=len(kept),
        read=shown(stored.read),
        calibration=metadata.calibration,
        notes=[*notes, *stack.chosen.notes, *metadata.notes],
        versions=versions,
        view=View.of_exif(stack.page.tags.valueof("Orientation")),
        close=stack.tiff.close,
    )
    return frames.timed(metadata.timing(kept, (choice.plane or 0) if "Z" in axes else 0))


def whole_frames(stack: Stack, axes: str) -> tuple[np.ndarray, list[str]]:
    """The indices of the frames that have all their pages, and a note if any are missing."""
    present = stack.present
    if "T" in axes[: present.ndim]:
        by_frame = np.moveaxis(present, axes.index("T"), 0)
        listed = len(by_frame)
        kept = np.flatnonzero(by_frame.reshape(listed, -1).all(axis=1))
    elif present.all():
        listed = stack.shape[axes.index("T")] if "T" in axes else 1
        kept = np.arange(listed)
    else:
        raise InputError("is cut short: part of its picture is missing")
    if stack.has_lost_pages:
        # If the file lists only the kept frames and one broken one, its true length is unknown.
        return kept, [cut_short(len(kept), listed if listed > len(kept) + 1 else None)]
    return kept, [cut_short(len(kept), listed)] if len(kept) < listed else []
