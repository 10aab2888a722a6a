"""Open one series of a microscope's file as an array that is read a plane at a time."""

import threading
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import numpy as np

from napari_droptrack.io.files import reading
from napari_droptrack.io.microscopes import leica, nikon, zeiss
from napari_droptrack.io.series import choose_series
from napari_droptrack.support.names import distinct_names

OPENERS = {".nd2": nikon.open_nd2, ".czi": zeiss.open_czi, ".lif": leica.open_lif}


def series_names(path: Path) -> list[str]:
    with closing(OPENERS[path.suffix.lower()](path)) as file:
        return distinct_names(file.names)


class Hyperstack:
    """A series, to be indexed like an array of TZCYX. Any thread may read from it."""

    def __init__(self, path: Path, series: int | str | None) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._file = OPENERS[path.suffix.lower()](path)
        try:
            self.chosen = choose_series(path, distinct_names(self._file.names), series)
            self.acquisition = self._file.series(self.chosen.number)
        except BaseException:
            self.close()
            raise
        sizes = self.acquisition.sizes
        self.axes = "TZCYXS" if "S" in sizes else "TZCYX"
        self.shape = tuple(sizes[axis] for axis in self.axes)
        self.notes = [*self.chosen.notes, *self.acquisition.notes]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        """One plane. The first three indices are numbers."""
        time, depth, channel, *within = index
        with self._lock, reading(self._path, f"a microscope's file, at time {time}"):
            return self.acquisition.plane(time, depth, channel)[*within]
