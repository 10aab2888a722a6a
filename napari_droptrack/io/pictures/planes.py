"""A video's frames as its decoder gives them: a plane of luma, and two of colour (YCbCr).

The luma is a grey picture that costs nothing. Converting a whole frame to RGB takes half as long as
decoding it, so only the part that is wanted is converted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import av
import numpy as np

FORMATS = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p")
ALIGNMENT_PX = 2  # a sample of colour covers up to this many pixels along each axis


@dataclass
class Planes:
    """Consecutive frames. Each plane is (frames, rows, columns), and colour may have fewer."""

    luma: np.ndarray
    blue: np.ndarray  # Cb
    red: np.ndarray  # Cr
    like: av.VideoFrame  # one of the frames, which says how its planes are to be converted

    @classmethod
    def of(cls, decode: Callable[[int], av.VideoFrame], frames: range) -> "Planes | None":
        """The planes of these frames, or None unless they all have one size and a usual format."""
        first = decode(frames[0])
        is_aligned = first.height % ALIGNMENT_PX == first.width % ALIGNMENT_PX == 0
        if first.format.name not in FORMATS or not is_aligned:
            return None
        luma, blue, red = (np.empty((len(frames), *p.shape), np.uint8) for p in _views(first))
        for row, index in enumerate(frames):
            frame = decode(index) if row else first
            if _layout(frame) != _layout(first):
                return None
            luma[row], blue[row], red[row] = _views(frame)
        return cls(luma, blue, red, first)

    def __getitem__(self, frames: slice) -> "Planes":
        return Planes(self.luma[frames], self.blue[frames], self.red[frames], self.like)

    def sample(self, pixels: int) -> np.ndarray:
        """About this many pixels of each frame, as (frames, 3, rows, columns) of Y, Cb and Cr."""
        step = ALIGNMENT_PX * max(int(np.sqrt(self.luma[0].size / pixels) / ALIGNMENT_PX), 1)
        return np.stack(self._cut(slice(0, None, step), slice(0, None, step)), 1)

    def rgb(self, rows: slice, columns: slice) -> np.ndarray:
        """A box of the frames, as (frames, rows, columns, 3). It must keep to `ALIGNMENT_PX`."""
        parts = self._cut(rows, columns)
        count, height, width = parts[0].shape
        # One tall picture holds them all, so that FFmpeg is called only once.
        tall = av.VideoFrame(width, count * height, self.like.format.name)
        tall.colorspace, tall.color_range = self.like.colorspace, self.like.color_range
        for view, part in zip(_views(tall), parts, strict=True):
            view.reshape(part.shape)[:] = part
        return tall.to_ndarray(format="rgb24", threads=1).reshape(count, height, width, 3)

    def _cut(self, rows: slice, columns: slice) -> list[np.ndarray]:
        """The same part of each plane. The slices are in pixels of the luma."""

        def scaled(part: slice, axis: int, plane: np.ndarray) -> slice:
            factor = self.luma.shape[axis] // plane.shape[axis]
            start, stop, step = part.indices(self.luma.shape[axis])
            return slice(start // factor, stop // factor, max(step // factor, 1))

        planes = (self.luma, self.blue, self.red)
        return [p[:, scaled(rows, 1, p), scaled(columns, 2, p)] for p in planes]


def _layout(frame: av.VideoFrame) -> tuple[int, int, str]:
    return frame.height, frame.width, frame.format.name


def _views(frame: av.VideoFrame) -> list[np.ndarray]:
    """Each plane's pixels, without the padding at the end of its rows."""
    return [
        np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]
