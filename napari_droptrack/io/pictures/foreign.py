"""Arrays that another reader, such as napari's own, made of a file that we can read too."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures.frames import CODES, Frames
from napari_droptrack.io.pictures.reopening import reopening
from napari_droptrack.io.pictures.sources import open_frames
from napari_droptrack.io.pictures.tiff.metadata import Stated
from napari_droptrack.io.pictures.tiff.reader import axes_of
from napari_droptrack.io.pictures.tiff.stack import Stack
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError


def _is_tiff(path: str | None) -> bool:
    return path is not None and path.lower().endswith((".tif", ".tiff")) and Path(path).is_file()


def axes_in(path: str | None, shape: tuple[int, ...], choice: AxisChoice) -> str | None:
    """What the file calls the array's axes."""
    if path is None or not _is_tiff(path):
        return None
    return _tiff_axes(Path(path), Path(path).stat().st_mtime_ns, shape, choice)


@lru_cache(64)  # it is asked at every step of the slider
def _tiff_axes(path: Path, _changed: int, shape: tuple[int, ...], choice: AxisChoice) -> str | None:
    with suppress(InputError), reading(path, "a TIFF"), Stack(path) as stack:
        return axes_of(stack, Stated.by(stack), choice) if stack.shape == shape else None
    return None


def with_its_file(frames: Frames, path: str | None, choice: AxisChoice) -> Frames:
    """With the file's path, calibration and times, if the frames are its pictures."""
    if not (path and Path(path).exists()):
        return frames
    first = frames.read(0)
    best, own = np.inf, frames
    for as_stored in (False, True):  # some readers turn a picture, and some do not
        opening = partial(open_frames, path, choice, as_stored=as_stored)
        with suppress(InputError), reopening(opening) as tried:
            if (misfit := _misfit(tried.as_labels().read(0), first)) < best:
                best, own = misfit, tried
        if best == 0:
            break
    if own is frames:
        return frames
    if len(own) != len(frames):
        return replace(frames, calibration=replace(own.calibration, fps=None), notes=own.notes)
    if CODES in own.versions and best == 0:  # the other reader has not applied the palette
        frames = replace(frames, read=own.read, versions={**frames.versions, CODES: frames.read})
    return replace(
        own, name=frames.name, read=frames.read, versions=frames.versions, opened_with=()
    )


def _misfit(a: np.ndarray, b: np.ndarray) -> float:
    if a.shape[:2] != b.shape[:2]:
        return np.inf
    a, b = (np.atleast_3d(own[::4, ::4])[..., 0].astype(float) for own in (a, b))
    return float(np.nan_to_num(np.abs(a - b)).mean())
