"""The eight orientations of a grid, in each of which a network answers a little differently.

The networks see every picture in its canonical one. So they give the same drops however it was
turned or mirrored, and whether it is a still or a frame of a movie.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from napari_droptrack.outlines.ellipses import CENTRE, E1, E2
from napari_droptrack.support.compiling import compiled


class Turn(NamedTuple):
    """A mirroring along either axis, and then perhaps an exchange of the two."""

    flips_y: bool
    flips_x: bool
    transposes: bool

    @classmethod
    def canonical(cls, grey: np.ndarray) -> "Turn":
        """The turn that lays a picture on its long side, and brightest to the lower right."""
        height, width = grey.shape
        rows, columns = _sums(grey)
        down, across = rows @ np.linspace(-1, 1, height), columns @ np.linspace(-1, 1, width)
        return cls(down < 0, across < 0, (height, abs(down)) > (width, abs(across)))

    def of(self, pictures: np.ndarray) -> np.ndarray:
        """A view of (..., height, width) pictures, turned."""
        flipped = pictures[..., :: -1 if self.flips_y else 1, :: -1 if self.flips_x else 1]
        return flipped.mT if self.transposes else flipped

    def back(self, pictures: np.ndarray) -> np.ndarray:
        return self._replace(transposes=False).of(pictures.mT if self.transposes else pictures)

    def outlines_back(self, outlines: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Where outlines of the turned picture lie in the original, which has this shape."""
        back = self.points_back(outlines, shape)
        is_mirrored = sum(self) % 2  # then the points must run the other way
        return back[:, ::-1].copy() if is_mirrored else back

    def ellipses_back(self, ellipses: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        back = ellipses.copy()
        back[:, CENTRE] = self.points_back(ellipses[:, CENTRE], shape)
        back[:, E1] *= -1 if self.transposes else 1
        back[:, E2] *= -1 if self.flips_y != self.flips_x else 1
        return back

    def points_back(self, points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        back = points[..., ::-1] if self.transposes else points
        return np.where(self[:2], np.array(shape, points.dtype) - 1 - back, back)


TURNS = [Turn(*choice) for choice in product([False, True], repeat=3)]


@compiled
def _sums(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sums of each row and of each column, in one pass."""
    rows, columns = np.zeros(grey.shape[0]), np.zeros(grey.shape[1])
    for y, row in enumerate(grey):
        total = 0.0
        for x in range(len(row)):
            total += row[np.uint64(x)]
            columns[np.uint64(x)] += row[np.uint64(x)]
        rows[y] = total
    return rows, columns
