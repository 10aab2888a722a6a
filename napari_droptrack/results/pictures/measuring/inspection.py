"""Look for faults in every still, and in a few frames spread over a movie."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from napari_droptrack.measures import quality
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.segmentation.outcome import Segmentation

INSPECTED_FRAMES = 6  # of a movie
MAX_NAMED_STILLS = 3


class Inspector:
    """Sees every frame go by, and notes faults such as saturation or motion blur in some."""

    def __init__(self, frames: int, stills: Sequence[str]) -> None:
        self._stills = stills
        self._interval = 1 if stills else max(frames // INSPECTED_FRAMES, 1)
        self._next_frame = 0
        self._inspected = 0
        self._faulty: dict[str, list[int]] = defaultdict(list)

    def inspect(
        self, frame: int, picture: np.ndarray, grey: np.ndarray, outcome: Segmentation
    ) -> None:
        """Inspect this frame if its turn has come. A frame with no droplet passes its turn on."""
        is_confident = outcome.confidence >= AnalysisSettings.min_confidence
        if frame >= self._next_frame + (0 if is_confident.any() else self._interval - 1):
            self._next_frame += self._interval
            self._inspected += 1
            for fault in quality.faults(picture, grey, outcome.outlines[is_confident]):
                self._faulty[fault].append(frame)

    @property
    def cautions(self) -> tuple[str, ...]:
        """Each still's faults, or those that a third of a movie's inspected frames show."""
        if self._stills:
            return tuple(
                f"in {self._named(frames)}, {fault}" for fault, frames in self._faulty.items()
            )
        return tuple(
            fault for fault, frames in self._faulty.items() if len(frames) >= self._inspected / 3
        )

    def _named(self, frames: list[int]) -> str:
        names = ", ".join(self._stills[frame] for frame in frames[:MAX_NAMED_STILLS])
        others = len(frames) - MAX_NAMED_STILLS
        return f"{names} and {others} more" if others > 0 else names
