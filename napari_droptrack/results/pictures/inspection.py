"""Look for faults in every still, and in a few frames spread over a movie."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from napari_droptrack.measures import quality
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.segmentation.outcome import Segmentation

LOOKS = 6  # at a movie
MOST_NAMED = 3  # stills


class Inspector:
    def __init__(self, frames: int, stills: Sequence[str]) -> None:
        self._stills = stills
        self._interval = 1 if stills else max(frames // LOOKS, 1)
        self._due = 0
        self._looks = 0
        self._faulty: dict[str, list[int]] = defaultdict(list)

    def look(
        self, frame: int, picture: np.ndarray, grey: np.ndarray, outcome: Segmentation
    ) -> None:
        """A frame with droplets says more, so a look may wait for one."""
        sure = outcome.confidence >= AnalysisSettings.min_confidence
        if frame >= self._due + (0 if sure.any() else self._interval - 1):
            self._due += self._interval
            self._looks += 1
            for fault in quality.faults(picture, grey, outcome.outlines[sure]):
                self._faulty[fault].append(frame)

    @property
    def cautions(self) -> tuple[str, ...]:
        if self._stills:
            return tuple(f"in {self._named(at)}, {fault}" for fault, at in self._faulty.items())
        return tuple(fault for fault, at in self._faulty.items() if len(at) >= self._looks / 3)

    def _named(self, frames: list[int]) -> str:
        names = ", ".join(self._stills[frame] for frame in frames[:MOST_NAMED])
        return f"{names} and {len(frames) - MOST_NAMED} more" if frames[MOST_NAMED:] else names
