"""An append-only store of contours. A droplet's id is its row, so ids outlive filters and edits."""

import tempfile
import threading
import weakref

import numpy as np

from napari_droptrack.outlines.geometry import POINTS

MAX_BYTES_IN_MEMORY = 64 * 2**20  # Past this, the contours move to a temporary file.


class ArrayStore:
    """Arrays of one shape and type, which move to a temporary file once they outgrow memory."""

    def __init__(self, shape: tuple[int, ...], dtype: str, max_bytes_in_memory: int) -> None:
        self._row = np.dtype((dtype, shape))
        self._file = tempfile.SpooledTemporaryFile(max_bytes_in_memory)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._rows = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._rows

    def append(self, arrays: np.ndarray) -> np.ndarray:
        """Store the arrays, and return their ids."""
        with self._lock:
            self._file.seek(self._rows * self._row.itemsize)
            try:
                self._file.write(arrays.astype(self._row.base).tobytes())
                self._file.flush()
            except OSError as error:  # A temporary file has no name, so name its folder.
                advice = "make room in this temporary folder, or set TMPDIR to another"
                raise OSError(
                    error.errno, f"{error.strerror}; {advice}", tempfile.gettempdir()
                ) from None
            self._rows += len(arrays)
            return np.arange(self._rows - len(arrays), self._rows)

    def __getitem__(self, ids: np.ndarray) -> np.ndarray:
        """Return the arrays with these ids, stacked."""
        arrays = np.empty(len(ids), self._row)
        # Each run of consecutive ids is read at once.
        starts = np.flatnonzero(np.diff(ids, prepend=-2) != 1)
        with self._lock:
            for start, run in zip(starts, np.split(arrays, starts[1:]), strict=False):
                self._file.seek(int(ids[start]) * self._row.itemsize)
                if self._file.readinto(run.data) != run.nbytes:
                    raise IndexError(f"no droplet {ids[start]} in a store of {self._rows}")
        return arrays


class ContourStore(ArrayStore):
    def __init__(self) -> None:
        super().__init__((POINTS, 2), "<f4", MAX_BYTES_IN_MEMORY)
