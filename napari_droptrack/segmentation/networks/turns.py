"""The eight orientations of a grid, in each of which a network answers a little differently.

A still is segmented in one canonical orientation, so that it gives the same drops however it was
turned or mirrored. Where it matters, the tracer sees a crop in all eight, and they are averaged.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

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
        down = grey.sum(axis=1, dtype=float) @ np.linspace(-1, 1, height)
        across = grey.sum(axis=0, dtype=float) @ np.linspace(-1, 1, width)
        return cls(down < 0, across < 0, (height, abs(down)) > (width, abs(across)))

    def of_picture(self, grey: np.ndarray) -> np.ndarray:
        flipped = grey[:: -1 if self.flips_y else 1, :: -1 if self.flips_x else 1]
        return flipped.T if self.transposes else flipped

    def of_frames(self, grey: np.ndarray) -> np.ndarray:
        """A contiguous copy of (frames, height, width) pictures, each of them turned."""
        return _turned(grey, *map(bool, self))

    def of_maps(self, maps: Tensor) -> Tensor:
        flipped = maps.flip([axis - 2 for axis in range(2) if self[axis]])
        return flipped.mT if self.transposes else flipped

    def maps_back(self, maps: Tensor) -> Tensor:
        return self._replace(transposes=False).of_maps(maps.mT if self.transposes else maps)

    def outlines_back(self, outlines: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Where outlines of the turned picture lie in the original, which has this shape."""
        back = outlines[..., ::-1] if self.transposes else outlines
        back = np.where(self[:2], np.array(shape, outlines.dtype) - 1 - back, back)
        is_mirrored = sum(self) % 2  # then the points must run the other way
        return back[:, ::-1].copy() if is_mirrored else back


TURNS = [Turn(*choice) for choice in product([False, True], repeat=3)]


@compiled
def _turned(grey: np.ndarray, flips_y: bool, flips_x: bool, transposes: bool) -> np.ndarray:
    """NumPy copies a reversed or transposed view of bytes several times as slowly."""
    frames, height, width = grey.shape
    out = np.empty((frames, width, height) if transposes else grey.shape, grey.dtype)
    for frame in range(frames):
        for y in range(height):
            row = grey[frame, height - 1 - y if flips_y else y]
            if transposes:
                for x in range(width):
                    out[frame, np.uint64(x), y] = row[np.uint64(width - 1 - x if flips_x else x)]
            elif flips_x:
                for x in range(width):
                    out[frame, y, np.uint64(x)] = row[np.uint64(width - 1 - x)]
            else:
                for x in range(width):
                    out[frame, y, np.uint64(x)] = row[np.uint64(x)]
    return out


def in_all_turns(crops: Tensor) -> Tensor:
    """A batch that holds all the square crops in the first turn, then in the second, and so on."""
    return torch.cat([turn.of_maps(crops) for turn in TURNS])


def mean_of_turned(maps: Tensor) -> Tensor:
    """Turn the maps of such a batch back, and average those of each crop."""
    parts = zip(TURNS, maps.chunk(len(TURNS)), strict=True)
    return torch.stack([turn.maps_back(part) for turn, part in parts]).mean(dim=0)
