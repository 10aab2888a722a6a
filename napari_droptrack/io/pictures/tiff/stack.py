"""A TIFF as one array that is read a page at a time, even if it spans several files.

A page is one stored picture, and a series is the pages that tifffile groups into one array.
"""

import json
import threading
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import tifffile

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures.damage import tiff_ends_early
from napari_droptrack.io.pictures.frames import guess_axes
from napari_droptrack.io.pictures.tiff import colours, ome
from napari_droptrack.io.series import choose_series
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.names import distinct_names


class _Layout(NamedTuple):
    shape: tuple[int, ...]
    axes: str


class Stack:
    """One image series of a TIFF, to be indexed like an array.

    Attributes:
        shape, axes: Those of the whole series.
        page: The first page, whose tags hold for all.
        leading_shape: The shape of the axes that run across pages, such as time.
        series_names: Those of all the image series that the file holds.
        chosen: Which of them this is.
    """

    def __init__(self, path: Path, series: int | str | None = None) -> None:
        self.path = path
        self._lock = threading.Lock()
        with ExitStack() as on_failure:
            try:
                self.tiff = on_failure.enter_context(ome.open_with_companion(path))
                self._lay_out(series)
            except Exception:
                if tiff_ends_early(path):
                    raise InputError("is cut short, within the list of its pictures") from None
                raise
            on_failure.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.tiff.close()

    def _lay_out(self, wanted: int | str | None) -> None:
        """Choose the series, and work out its shape and where its pages lie."""
        tiff = self.tiff
        listed = _series_in(tiff, all_files=ome.is_companion(self.path))
        # Written page by page, a movie shows up as many series of one picture each.
        shapes = {series.shape for series, _ in listed} | {listed[0][0].keyframe.shape}
        is_one_movie = len(listed) > 1 and len(shapes) == 1 and not (tiff.is_ome or tiff.is_lsm)
        self.series_names = distinct_names(
            None if tiff.is_lsm else series.name for series, _ in listed[: is_one_movie or None]
        )
        self.chosen = choose_series(self.path, self.series_names, wanted)
        series, position = listed[self.chosen.number]
        page = series.keyframe
        self.page = page
        self.shape, self.axes = series.shape, series.axes
        self._pages: Any = series.pages
        # Pages in one uncompressed block are found by arithmetic, since past 4 GB ImageJ lists
        # only the first of them.
        self._block_start = series.dataoffset
        self._states_length = series.kind not in ("generic", "uniform") and series.ndim > page.ndim
        if is_one_movie:
            self._pages = [single.keyframe for single, _ in listed]
            self.shape, self.axes = (len(self._pages), *page.shape), "T" + page.axes
            self._block_start = None
            self._states_length = False
        elif positions := _position_axes(series):
            self.shape, self.axes = self.shape[positions:], self.axes[positions:]
            count = int(np.prod(self.shape)) // page.size
            self._pages = self._pages[position * count : (position + 1) * count]
            self._block_start = None
        elif (stated := _read_stated_layout(tiff)) and np.prod(stated.shape) > np.prod(self.shape):
            # The file is truncated, and tifffile gives only the shape of what is left.
            self.shape, self.axes = stated
            self._pages = tiff.pages
            self._states_length = True
            is_one_block = page.is_final and len(tiff.pages) == 1
            self._block_start = page.dataoffsets[0] if is_one_block else None
        self.leading_shape = self.shape[: len(self.shape) - len(page.shape)]
        if set(self.axes) & set("QI"):  # tifffile's letters for axes that the file does not name
            any_picture = (4, 4)
            guessed = guess_axes((*self.leading_shape, *any_picture), colour=False)
            self.axes = guessed.removesuffix("YX") + page.axes

    @cached_property
    def present(self) -> np.ndarray:
        """Whether each page is whole, in `leading_shape`."""
        count = int(np.prod(self.leading_shape))
        if self._block_start is not None:
            whole = (self.page.parent.filehandle.size - self._block_start) // self.page.nbytes
            return (np.arange(count) < whole).reshape(self.leading_shape)
        listed = [page is not None and _is_whole(page) for page in self._pages][:count]
        return np.pad(listed, (0, count - len(listed))).reshape(self.leading_shape)

    @property
    def has_lost_pages(self) -> bool:
        """Whether a stack that does not state its length has lost pages."""
        return not self._states_length and tiff_ends_early(self.path)

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        across_pages, within_page = (
            index[: len(self.leading_shape)],
            index[len(self.leading_shape) :],
        )
        numbers = np.arange(self.present.size).reshape(self.leading_shape)[across_pages]
        pages = np.stack([self._read(int(number)) for number in np.ravel(numbers)])
        all_pages = (slice(None),) * np.ndim(numbers)
        return pages.reshape(*np.shape(numbers), *self.page.shape)[*all_pages, *within_page]

    def _read(self, number: int) -> np.ndarray:
        """The values of one page, as a flat array."""
        page = self.page
        with self._lock, reading(self.path, f"a TIFF, at page {number}"):
            if colours.needs_libtiff(page):
                return colours.read_with_libtiff(self._pages[number])
            if self._block_start is None:
                return _decode(self._pages[number])
            file = page.parent.filehandle
            file.seek(self._block_start + number * page.nbytes)
            stored = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
            return np.frombuffer(file.read(page.nbytes), stored, page.size).astype(page.dtype)


def series_names(path: Path) -> list[str]:
    with Stack(path) as stack:
        return stack.series_names


def _decode(page: Any) -> np.ndarray:
    """Decode a page, which may lie in another file of the recording that tifffile has closed."""
    file = page.parent.filehandle
    if not file.closed:
        return page.asarray().ravel()
    file.open()
    try:
        return page.asarray().ravel()
    finally:
        file.close()


def _series_in(
    tiff: tifffile.TiffFile, all_files: bool
) -> list[tuple[tifffile.TiffPageSeries, int]]:
    """The series with pages in this file, each once for every stage position that it has.

    OME also lists those of other files, and an LSM file ends with its thumbnails.
    """
    candidates = tiff.series[:1] if tiff.is_lsm else tiff.series
    own = [series for series in candidates if all_files or _has_pages_in(series, tiff)]
    return [
        (series, position)
        for series in own or candidates[:1]
        for position in range(int(np.prod(series.shape[: _position_axes(series)])))
    ]


def _position_axes(series: tifffile.TiffPageSeries) -> int:
    """How many of the first axes run over an LSM file's tiles and positions."""
    return len(series.axes) - len(series.axes.lstrip("MP")) if series.kind == "lsm" else 0


def _has_pages_in(series: tifffile.TiffPageSeries, tiff: tifffile.TiffFile) -> bool:
    files = (page.parent.filename for page in series.pages if page is not None)
    return not tiff.is_ome or tiff.filename in files


def _is_whole(page: Any) -> bool:
    """Whether all of a page's data lies within its file."""
    strips = zip(page.dataoffsets, page.databytecounts, strict=False)
    ends = (offset + length for offset, length in strips)
    return max(ends, default=np.inf) <= page.parent.filehandle.size


def _read_stated_layout(tiff: tifffile.TiffFile) -> _Layout | None:
    """The shape and axes that ImageJ or tifffile wrote into the first page's description."""
    page = tiff.pages.first
    if tiff.series[0].kind not in ("generic", "shaped"):
        return None
    if imagej := tiff.imagej_metadata:
        names = {"T": "frames", "Z": "slices", "C": "channels"}
        sizes = {axis: imagej[name] for axis, name in names.items() if imagej.get(name, 1) > 1}
        sizes = sizes or {"I": imagej.get("images", 1)}
        return _Layout((*sizes.values(), *page.shape), "".join(sizes) + page.axes)
    description = page.shaped_description or ""
    if description.startswith("{"):
        record = json.loads(description)
        if tuple(record["shape"][-len(page.shape) :]) == page.shape:
            return _Layout(tuple(record["shape"]), record.get("axes", "Q"))
    return None
