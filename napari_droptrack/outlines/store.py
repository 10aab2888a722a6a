"""An append-only store of contours. A droplet's id is its row, so ids outlive filters and edits."""

import tempfile
import threading
import weakref

import numpy as np

from napari_droptrack.outlines.geometry import POINTS

MAX_BYTES_IN_MEMORY = 64 * 2**20  # Past this, the contours move to a temporary file.
_BYTES_PER_ROW = POINTS * 2 * 4


class ContourStore:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MAX_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._rows = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._rows

    def append(self, contours: np.ndarray) -> np.ndarray:
        """Store the contours, and return their ids."""
        with self._lock:
            self._file.seek(self._rows * _BYTES_PER_ROW)
            try:
                self._file.write(contours.astype("<f4").tobytes())
                self._file.flush()
            except OSError as error:  # A temporary file has no name, so name its folder.
                advice = "make room in this temporary folder, or set TMPDIR to another"
                raise OSError(
                    error.errno, f"{error.strerror}; {advice}", tempfile.gettempdir()
                ) from None
            self._rows += len(contours)
            return np.arange(self._rows - len(contours), self._rows)

    def __getitem__(self, ids: np.ndarray) -> np.ndarray:
        """Return the contours with these ids, as (len(ids), POINTS, 2) float32."""
        contours = np.empty((len(ids), POINTS, 2), "<f4")
        # Each run of consecutive ids is read at once.
        starts = np.flatnonzero(np.diff(ids, prepend=-2) != 1)
        with self._lock:
            for start, run in zip(starts, np.split(contours, starts[1:]), strict=False):
                self._file.seek(int(ids[start]) * _BYTES_PER_ROW)
                if self._file.readinto(run.data) != run.nbytes:
                    raise IndexError(f"no droplet {ids[start]} in a store of {self._rows}")
        return contours
