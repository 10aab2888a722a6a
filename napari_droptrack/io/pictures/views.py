"""How a viewer lays out the pixels that a file stores."""

from typing import NamedTuple

import av
import numpy as np


class View(NamedTuple):
    """Its steps apply in this order."""

    stretch: float = 1.0  # of the width, which makes oblong pixels square
    flip_y: bool = False
    flip_x: bool = False
    transposed: bool = False
    first_frame: int = 0  # a camera that records in a loop may stop anywhere

    @classmethod
    def of_exif(cls, orientation: int | None) -> "View":
        """TIFF's tag has the same values."""
        return cls(
            flip_y=orientation in (3, 4, 6, 7),
            flip_x=orientation in (2, 3, 7, 8),
            transposed=orientation in (5, 6, 7, 8),
        )

    def turned(self, quarters: int) -> "View":
        """With so many quarter turns anticlockwise after the other steps."""
        view = self
        for _ in range(quarters % 4):
            view = view._replace(
                flip_y=view.flip_y ^ view.transposed,
                flip_x=view.flip_x ^ (not view.transposed),
                transposed=not view.transposed,
            )
        return view

    def size(self, stored: tuple[int, ...]) -> tuple[int, ...]:
        size = stored[0], round(stored[1] * self.stretch)
        return size[::-1] if self.transposed else size

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        if self.stretch != 1:
            frame = av.VideoFrame.from_ndarray(picture, layout(picture.ndim == 3, picture.itemsize))
            width = round(frame.width * self.stretch)
            picture = frame.reformat(width, interpolation="BICUBIC", threads=1).to_ndarray()
        picture = picture[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]
        return np.ascontiguousarray(picture.swapaxes(0, 1) if self.transposed else picture)


def layout(colour: bool, sample_bytes: int) -> str:
    """FFmpeg's name for a plain picture."""
    return (("gray", "gray16le"), ("rgb24", "rgb48le"))[colour][sample_bytes > 1]
