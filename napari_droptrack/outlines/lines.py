"""A straight line with its own frame. Points are complex, x + iy."""

from typing import NamedTuple

import numpy as np


class Line(NamedTuple):
    """It runs as the outline does, so that in its frame the drop lies above the real axis."""

    origin: complex
    along: complex

    @classmethod
    def through(cls, first: complex, last: complex) -> "Line":
        return cls((first + last) / 2, (last - first) / (abs(last - first) or 1) or 1)

    @property
    def tilt(self) -> float:
        return float(np.arcsin(min(abs(self.along.imag), 1)))

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) / self.along

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        return self.origin + self.along * points
