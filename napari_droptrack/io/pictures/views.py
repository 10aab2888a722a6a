"""The stretch, flips and rotation with which a file's stored pixels are meant to be shown."""

from typing import NamedTuple

import av
import numpy as np


class View(NamedTuple):
    """A stretch, two flips and a transposition, which are applied in this order."""

    stretch: float = 1.0  # the factor on the width that makes oblong pixels square
    flip_y: bool = False
    flip_x: bool = False
    transposed: bool = False
    # Where the oldest frame is stored, if the camera recorded in a loop. The reader applies this.
    first_frame: int = 0

    @classmethod
    def of_exif(cls, orientation: int | None) -> "View":
        """The view for an EXIF or TIFF orientation: 3 is a half turn, and 6 a quarter clockwise."""
        return cls(
            flip_y=orientation in (3, 4, 6, 7),
            flip_x=orientation in (2, 3, 7, 8),
            transposed=orientation in (5, 6, 7, 8),
        )

    def turned(self, quarters: int) -> "View":
        """This view, followed by this many quarter turns anticlockwise."""
        view = self
        for _ in range(quarters % 4):
            # A quarter turn flips the shown x, which is the stored y if transposed, and transposes.
            view = view._replace(
                flip_y=view.flip_y ^ view.transposed,
                flip_x=view.flip_x ^ (not view.transposed),
                transposed=not view.transposed,
            )
        return view

    def size(self, stored: tuple[int, ...]) -> tuple[int, ...]:
        """The height and width at which a picture of the stored size is shown."""
        size = stored[0], round(stored[1] * self.stretch)
        return size[::-1] if self.transposed else size

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """Return the stored picture as it is shown."""
        if self.stretch != 1:
            stored_as = pixel_format(picture.itemsize, colour=picture.ndim == 3)
            frame = av.VideoFrame.from_ndarray(picture, stored_as)
            width = round(frame.width * self.stretch)
            picture = frame.reformat(width, interpolation="BICUBIC", threads=1).to_ndarray()
        if self.flip_y:
            picture = picture[::-1]
        if self.flip_x:
            picture = picture[:, ::-1]
        return np.ascontiguousarray(picture.swapaxes(0, 1) if self.transposed else picture)


def pixel_format(sample_bytes: int, colour: bool) -> str:
    """FFmpeg's name for grey or RGB pixels of 8 or 16 bits."""
    if colour:
        return "rgb48le" if sample_bytes > 1 else "rgb24"
    return "gray16le" if sample_bytes > 1 else "gray"
