"""A TIFF as one array that is read a page at a time, over however many files it lies."""

import json
import threading
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import tifffile

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures.damage import tiff_ends_early
from napari_droptrack.io.pictures.frames import guess_axes
from napari_droptrack.io.pictures.tiff import colours
from napari_droptrack.support.errors import InputError


class Stack:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        with ExitStack() as on_failure:
            try:
                # Micro-Manager's own index joins all stage positions; OME's keeps them apart.
                self.tiff = on_failure.enter_context(tifffile.TiffFile(path, is_mmstack=False))
                self._lay_out()
            except Exception:
                if tiff_ends_early(path):
                    raise InputError("is cut short, within the list of its pictures") from None
                raise
            on_failure.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.tiff.close()

    def _lay_out(self) -> None:
        tiff = self.tiff
        own = (one for one in tiff.series if one.keyframe.parent is tiff or _lies_in(one, tiff))
        series = next(own, tiff.series[0])
        self.name = series.name
        self.page = page = series.keyframe
        self.shape, self.axes = series.shape, series.axes
        self._pages: Any = series.pages
        self._start = series.dataoffset  # past 4 GB, ImageJ lists only the first page of its block
        self.other_series = sum(_lies_in(one, tiff) for one in tiff.series if one is not series)
        self._states_length = series.kind not in ("generic", "uniform") and series.ndim > page.ndim
        # Written page by page, a movie shows up as many series of one picture each.
        if self.other_series and not tiff.is_ome and {s.shape for s in tiff.series} == {page.shape}:
            self._pages = [one.keyframe for one in tiff.series]
            self.shape, self.axes = (len(self._pages), *page.shape), "T" + page.axes
            self._start = None
            self.other_series = 0
            self._states_length = False
        elif (promised := _promised(tiff)) and np.prod(promised[0]) > np.prod(self.shape):
            self.shape, self.axes = promised
            self._pages = tiff.pages
            self._states_length = True
            self._start = page.dataoffsets[0] if page.is_final and len(tiff.pages) == 1 else None
        self.leading = self.shape[: len(self.shape) - len(page.shape)]
        if set(self.axes) & set("QI"):  # the file does not say
            self.axes = guess_axes((*self.leading, 4, 4), colour=False)[:-2] + page.axes

    @cached_property
    def present(self) -> np.ndarray:
        """Whether each page is whole, in the shape of the leading axes."""
        count = int(np.prod(self.leading))
        if self._start is not None:
            whole = (self.page.parent.filehandle.size - self._start) // self.page.nbytes
            return (np.arange(count) < whole).reshape(self.leading)
        listed = [page is not None and _is_whole(page) for page in self._pages][:count]
        return np.pad(listed, (0, count - len(listed))).reshape(self.leading)

    @property
    def lists_more(self) -> bool:
        """Whether a stack that does not state its length has lost pages."""
        return not self._states_length and tiff_ends_early(self.path)

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        outer, inner = index[: len(self.leading)], index[len(self.leading) :]
        numbers = np.arange(self.present.size).reshape(self.leading)[outer]
        pages = np.stack([self._read(int(number)) for number in np.ravel(numbers)])
        whole = (slice(None),) * np.ndim(numbers)
        return pages.reshape(*np.shape(numbers), *self.page.shape)[*whole, *inner]

    def _read(self, number: int) -> np.ndarray:
        page = self.page
        with self._lock, reading(self.path, f"a TIFF, at page {number}"):
            if colours.needs_libtiff(page):
                return colours.by_libtiff(self._pages[number])
            if self._start is None:
                return _decoded(self._pages[number])
            file = page.parent.filehandle
            file.seek(self._start + number * page.nbytes)
            stored = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
            return np.frombuffer(file.read(page.nbytes), stored, page.size).astype(page.dtype)


def _decoded(page: Any) -> np.ndarray:
    """tifffile leaves the other files of a recording closed."""
    file = page.parent.filehandle
    if not file.closed:
        return page.asarray().ravel()
    file.open()
    try:
        return page.asarray().ravel()
    finally:
        file.close()


def _lies_in(series: tifffile.TiffPageSeries, tiff: tifffile.TiffFile) -> bool:
    return not tiff.is_ome or any(page is not None and page.parent is tiff for page in series.pages)


def _is_whole(page: Any) -> bool:
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
    return max(ends, default=np.inf) <= page.parent.filehandle.size


def _promised(tiff: tifffile.TiffFile) -> tuple[tuple[int, ...], str] | None:
    """The shape and axes in the description. Of a cut file, tifffile gives only what is left."""
    page = tiff.pages.first
    if tiff.series[0].kind not in ("generic", "shaped"):
        return None
    if imagej := tiff.imagej_metadata:
        names = {"T": "frames", "Z": "slices", "C": "channels"}
        sizes = {axis: imagej[name] for axis, name in names.items() if imagej.get(name, 1) > 1}
        sizes = sizes or {"I": imagej.get("images", 1)}
        return (*sizes.values(), *page.shape), "".join(sizes) + page.axes
    if (description := page.shaped_description or "").startswith("{"):
        record = json.loads(description)
        if tuple(record["shape"][-len(page.shape) :]) == page.shape:
            return tuple(record["shape"]), record.get("axes", "Q")
    return None
