"""Open any picture, movie or folder as `Frames`."""

import re
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from napari_droptrack.errors import InputError
from napari_droptrack.io import cameras, tiff, video
from napari_droptrack.io.files import files_in, reading
from napari_droptrack.io.frames import (
    AxisChoice,
    Frames,
    as_picture,
    check_size,
    frame_reader,
    guess_axes,
)
from napari_droptrack.io.writing import PathLike

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")
STACK_SUFFIXES = (*tiff.SUFFIXES, ".npy")
MOVIE_SUFFIXES = (*video.SUFFIXES, *cameras.PIMS_SUFFIXES, ".cihx")
SUFFIXES = (*PICTURE_SUFFIXES, *STACK_SUFFIXES, *MOVIE_SUFFIXES)


def open_frames(
    path: PathLike, choice: AxisChoice = AxisChoice(), folder_as: str = "auto"
) -> Frames:
    path = Path(path)
    with reading(path, "a picture or movie"):
        frames = (
            _open_folder(path, choice, folder_as) if path.is_dir() else _open_file(path, choice)
        )
    frames.path = path.resolve()
    if path.is_dir() or path.suffix.lower() in STACK_SUFFIXES:
        frames.opened_with = (choice, folder_as)
    return frames


def _open_file(path: Path, choice: AxisChoice) -> Frames:
    suffix = path.suffix.lower()
    if suffix in PICTURE_SUFFIXES:
        _size(path)
        return Frames(path.name, 1, lambda _: _read_picture(path))
    if suffix in tiff.SUFFIXES:
        return tiff.open_tiff(path, choice)
    if suffix == ".npy":
        # Mapped anew for each frame, so that the frames already read leave memory.
        shape = np.load(path, mmap_mode="r").shape
        reader = frame_reader(
            shape, guess_axes(shape), choice, lambda at: np.load(path, "r")[at].copy()
        )
        return Frames(path.name, *reader)
    if suffix in video.SUFFIXES:
        return video.open_video(path)
    if suffix in cameras.PIMS_SUFFIXES:
        return cameras.open_with_pims(path)
    if suffix in cameras.PHOTRON_SUFFIXES:
        return cameras.open_photron(path)
    raise InputError(f"is not of a known type; these are: {' '.join(SUFFIXES)}")


def _size(path: Path) -> tuple[int, int]:
    with Image.open(path, formats=["PNG", "JPEG", "BMP"]) as image:
        check_size(image.height, image.width)
        return image.height, image.width


def _read_picture(path: Path) -> np.ndarray:
    with reading(path, "a picture"), Image.open(path) as image:
        if image.format == "PNG" and image.mode != "P":  # Pillow would cut 16-bit colour to 8
            return as_picture(imagecodecs.png_decode(path.read_bytes()))
        return np.asarray(image if image.mode == "L" else image.convert("RGB"))


def _picture_size(path: Path, choice: AxisChoice) -> tuple[int, ...] | None:
    """None for a file that holds a movie of its own."""
    if path.suffix.lower() in PICTURE_SUFFIXES:
        with reading(path, "a picture"):
            return _size(path)
    with open_frames(path, choice) as frames:
        return frames.read(0).shape[:2] if len(frames) == 1 else None


def _open_folder(folder: Path, choice: AxisChoice, folder_as: str) -> Frames:
    candidates = files_in(folder, (*PICTURE_SUFFIXES, *STACK_SUFFIXES))
    sizes = {path: size for path in candidates if (size := _picture_size(path, choice))}
    if not sizes:
        raise InputError("holds no single pictures")
    paths, one_size = list(sizes), len(set(sizes.values())) == 1
    if folder_as == "movie" and not one_size:
        raise InputError("cannot be one movie, because its pictures differ in size")
    is_movie = folder_as == "movie" or (folder_as == "auto" and one_size and _consecutive(paths))

    def read(index: int) -> np.ndarray:
        with open_frames(paths[index], choice) as frames:
            return frames.read(0)

    def calibration_of(path: Path) -> object:
        with open_frames(path, choice) as frames:
            return replace(frames.calibration, fps=None)

    notes = [f"read as {'one movie' if is_movie else 'separate stills'}"]
    if others := [path.name for path in files_in(folder, SUFFIXES) if path not in sizes]:
        notes.append(f"movies in the folder were left out: {', '.join(others)}")
    stills = () if is_movie else [path.name for path in paths]
    result = Frames(
        folder.resolve().name, len(paths), read, stills=stills, sizes=[*sizes.values()], notes=notes
    )
    if all(path.suffix.lower() in tiff.SUFFIXES for path in paths):
        if (
            len({calibration_of(path) for path in ([paths[0], paths[-1]] if is_movie else paths)})
            > 1
        ):
            notes.append("the pictures differ in pixel size, so none is used; give them one by one")
        else:
            with open_frames(paths[0], choice) as first:
                result.calibration = first.calibration
    return result


def _consecutive(paths: list[Path]) -> bool:
    """Whether the names differ in one number only, which rises by one each time."""
    parts = [re.split(r"(\d+)", path.name) for path in paths]
    if len({tuple(own[::2]) for own in parts}) > 1:
        return False
    varying = [column for column in zip(*parts, strict=True) if len(set(column)) > 1]
    return len(varying) == 1 and bool((np.diff([int(number) for number in varying[0]]) == 1).all())


def open_volumes(path: Path) -> np.ndarray:
    """A whole array of any shape, mapped from disk."""
    with reading(path, "a TIFF or .npy array"):
        return np.load(path, "r") if path.suffix == ".npy" else tifffile.imread(path, out="memmap")


def expand(path: PathLike, choice: AxisChoice) -> list[Path]:
    """A folder that holds only movies stands for each of them."""
    path = Path(path)
    files = files_in(path, SUFFIXES) if path.is_dir() else []

    def is_picture(file: Path) -> bool:
        try:
            return file.suffix.lower() not in MOVIE_SUFFIXES and bool(_picture_size(file, choice))
        except InputError:  # reported when its turn comes
            return file.suffix.lower() in PICTURE_SUFFIXES

    return files if files and not any(map(is_picture, files)) else [path]
