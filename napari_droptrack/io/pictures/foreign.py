"""Recover a file's axes and calibration for an array from another reader, such as napari's."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_droptrack.io.files import reading
from napari_droptrack.io.microscopes.acquisition import Channel
from napari_droptrack.io.pictures.frames import STORED_VALUES, Frames
from napari_droptrack.io.pictures.readers import TIFFS
from napari_droptrack.io.pictures.reopening import reopening
from napari_droptrack.io.pictures.sources import open_frames
from napari_droptrack.io.pictures.tiff.metadata import TiffMetadata
from napari_droptrack.io.pictures.tiff.reader import choose_axes
from napari_droptrack.io.pictures.tiff.stack import Stack
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError


class TiffAxes(NamedTuple):
    axes: str = ""
    shape: tuple[int, ...] = ()
    channels: Sequence[Channel] = ()


def tiff_axes(path: str | None, choice: AxisChoice) -> TiffAxes:
    """The axes of the TIFF at this path, which are empty if there is no TIFF that can be read."""
    if path is None or not path.lower().endswith(TIFFS) or not Path(path).is_file():
        return TiffAxes()
    return _cached_tiff_axes(Path(path), Path(path).stat().st_mtime_ns, choice)


@lru_cache(64)  # the viewer asks at every step of its slider
def _cached_tiff_axes(path: Path, _modified_ns: int, choice: AxisChoice) -> TiffAxes:
    with suppress(InputError), reading(path, "a TIFF"), Stack(path, choice.series) as stack:
        metadata = TiffMetadata(stack)
        return TiffAxes(choose_axes(stack, metadata, choice), stack.shape, metadata.channels)
    return TiffAxes()


def axes_in(path: str | None, shape: tuple[int, ...], choice: AxisChoice) -> str | None:
    """The letters of an array's axes, if it has the shape of the TIFF that it was read from."""
    in_file = tiff_axes(path, choice)
    return in_file.axes if in_file.shape == shape else None


def with_file_metadata(frames: Frames, path: str | None, choice: AxisChoice) -> Frames:
    """Give frames the path, calibration and times of a file, if they are that file's pictures."""
    if not (path and Path(path).exists()):
        return frames
    choice = replace(choice, channel=frames.channel, joins_files=False)
    from_file, difference = _closest_reading(frames.read(0), path, choice)
    if from_file is None:
        return frames
    if len(from_file) != len(frames):
        calibration = replace(from_file.calibration, fps=None)
        return replace(frames, calibration=calibration, notes=from_file.notes)
    if STORED_VALUES in from_file.versions and difference == 0:
        # The other reader has not applied the palette.
        versions = {**frames.versions, STORED_VALUES: frames.read}
        frames = replace(frames, read=from_file.read, versions=versions)
    from_file = replace(from_file, read_planes=None, opened_with=None, channel=frames.channel)
    return replace(from_file, name=frames.name, read=frames.read, versions=frames.versions)


def _closest_reading(
    first_frame: np.ndarray, path: str, choice: AxisChoice
) -> tuple[Frames | None, float]:
    """Open a file with or without its orientation applied, whichever matches `first_frame` better.

    Other readers differ in this. The mean absolute difference from that frame is returned too.
    """
    closest = None
    least_difference = np.inf
    for as_stored in (False, True):
        open_file = partial(open_frames, path, choice, as_stored=as_stored)
        with suppress(InputError), reopening(open_file) as candidate:
            difference = _mean_difference(candidate.as_labels().read(0), first_frame)
            if difference < least_difference:
                closest, least_difference = candidate, difference
        if least_difference == 0:
            break
    return closest, least_difference


def _mean_difference(a: np.ndarray, b: np.ndarray) -> float:
    """The mean absolute difference over a sample of the pixels, or infinity if the sizes differ."""
    if a.shape[:2] != b.shape[:2]:
        return np.inf
    a, b = (np.atleast_3d(picture[::4, ::4])[..., 0].astype(float) for picture in (a, b))
    return float(np.nan_to_num(np.abs(a - b)).mean())
