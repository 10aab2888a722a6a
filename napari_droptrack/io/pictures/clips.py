"""Read a movie as clips of consecutive frames, on another thread, while earlier ones are analysed.

A still is a clip of one.
"""

from collections.abc import Generator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.io.pictures.planes import Planes
from napari_droptrack.measures.pictures import Pictures, box_around
from napari_droptrack.segmentation import colour
from napari_droptrack.segmentation.batch import Batch, grey_of
from napari_droptrack.support.devices import one_ahead
from napari_droptrack.support.errors import InputError

MAX_BYTES_PER_CLIP = 100_000_000
MAX_FRAMES_PER_CLIP = 128
WHOLE = slice(0, None)


class Clip(NamedTuple):
    frames: range
    batch: Batch  # the frames in grey
    pictures: Planes | Sequence[np.ndarray]  # the frames in the file's own values

    @property
    def nbytes(self) -> int:
        if isinstance(self.pictures, Planes):  # whose luma is the grey
            return self.batch.grey.nbytes + 2 * self.pictures.blue.nbytes
        return self.batch.grey.nbytes + sum(picture.nbytes for picture in self.pictures)

    def part(self, which: slice) -> "Clip":
        """Some of the frames, counted from the clip's first."""
        return Clip(self.frames[which], self.batch[which], self.pictures[which])

    def picture(self, index: int) -> np.ndarray:
        """One frame, as `Frames.read` gives it."""
        return self.part(slice(index, index + 1))._crop(WHOLE, WHOLE)[0]

    def around(self, outlines: np.ndarray, index: np.ndarray) -> Pictures:
        """As much of the pictures as it takes to measure some outlines, each in its own frame."""
        rows, columns = box_around(outlines, self.batch.shape)
        pixels = self._crop(rows, columns)
        return Pictures(pixels, index, (rows.start, columns.start), self.batch.shape)

    def _crop(self, rows: slice, columns: slice) -> np.ndarray:
        if isinstance(self.pictures, Planes):
            return self.pictures.rgb(rows, columns)
        boxes = [picture[rows, columns] for picture in self.pictures]
        return boxes[0][None] if len(boxes) == 1 else np.stack(boxes)


def read_clips(
    frames: Frames, first: np.ndarray, axis: np.ndarray | None = None, may_round: bool = True
) -> Generator[Clip, None, None]:
    """Yield all frames, one clip behind the thread that reads them.

    Args:
        frames: The pictures.
        first: The first of them, which has been read already.
        axis: The colour axis along which to make them grey. By default it is estimated.
        may_round: Whether 8-bit grey may stand for that, such as a video's luma while it shows
            the same.
    """
    return one_ahead(_Reader(frames, first, axis, may_round and frames.is_movie).clips())


class _Reader:
    def __init__(
        self, frames: Frames, first: np.ndarray, axis: np.ndarray | None, may_round: bool
    ) -> None:
        self._frames = frames
        self._first = first
        self._axis = axis
        self._steady_axis = colour.SteadyAxis()
        self._may_round = may_round
        self._read_planes = frames.read_planes if may_round else None

    def clips(self) -> Generator[Clip, None, None]:
        """The clips start short and double, so that the analysis soon has something to work on."""
        left, count = range(len(self._frames)), 1
        while left:
            clip = self._of_planes(left[:count]) or self._of_pictures(left[:count])
            left = left[len(clip.frames) :]
            if self._frames.is_movie:
                fitting = MAX_BYTES_PER_CLIP * len(clip.frames) // clip.nbytes
                count = max(min(clip.frames.stop, fitting, MAX_FRAMES_PER_CLIP), 1)
            yield clip

    def _of_planes(self, frames: range) -> Clip | None:
        """A clip from a video's planes. Once they will not do, they are not tried again."""
        if self._read_planes is None:
            return None
        planes = self._read_planes(frames)
        if (
            planes is None
            or planes.luma.shape[1:] != self._first.shape[:2]
            or not colour.luma_suffices(planes.sample(colour.QUICK_SAMPLE_PIXELS))
        ):
            self._read_planes = None
            return None
        return Clip(frames, Batch(planes.luma), planes)

    def _of_pictures(self, frames: range) -> Clip:
        # A folder may mix grey and colour pictures, or depths. A clip holds only one kind.
        _, alike = next(groupby(map(self._read, frames), lambda p: (p.shape, p.dtype)))
        pictures = list(alike)
        frames = frames[: len(pictures)]
        if not self._frames.is_movie:
            return Clip(frames, Batch(colour.to_grey(pictures[0], self._axis)[None]), pictures)
        axes = self._steady_axis(pictures) if self._axis is None else [self._axis] * len(pictures)
        return Clip(frames, Batch(grey_of(pictures, axes, self._may_round)), pictures)

    def _read(self, index: int) -> np.ndarray:
        picture = self._frames.read(index) if index else self._first
        if self._frames.is_movie and picture.shape[:2] != self._first.shape[:2]:
            raise InputError(
                f"{self._frames.name}: frame {index} is {picture.shape[:2]}, unlike frame 0: "
                f"{self._first.shape[:2]}"
            )
        return picture
