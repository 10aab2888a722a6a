"""Look for faults in every still, and in a few frames spread over a movie."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from napari_droptrack.measures import quality

INSPECTED_FRAMES = 6  # about this many frames of a movie are inspected
MAX_NAMED_STILLS = 3


class Inspector:
    """Sees every frame go by, and notes faults such as saturation or motion blur in some."""

    def __init__(self, frames: int, stills: Sequence[str]) -> None:
        self._stills = stills  # their file names, or none for a movie
        self._interval = 1 if stills else max(frames // INSPECTED_FRAMES, 1)
        self._interval_start = 0
        self._inspected = 0
        self._frames_by_fault: dict[str, list[int]] = defaultdict(list)

    def is_due(self, frame: int, has_droplets: bool) -> bool:
        """Whether this is the first frame with droplets in its interval, or else the last."""
        last_of_interval = self._interval_start + self._interval - 1
        return frame >= (self._interval_start if has_droplets else last_of_interval)

    def inspect(
        self, frame: int, picture: np.ndarray, grey: np.ndarray, outlines: np.ndarray
    ) -> None:
        """Inspect a frame that is due. The outlines are those that pass the default confidence."""
        self._interval_start += self._interval
        self._inspected += 1
        for fault in quality.find_faults(picture, grey, outlines):
            self._frames_by_fault[fault].append(frame)

    @property
    def cautions(self) -> tuple[str, ...]:
        """Each still's faults, or those that a third of a movie's inspected frames show."""
        if self._stills:
            return tuple(
                f"in {self._named(frames)}, {fault}"
                for fault, frames in self._frames_by_fault.items()
            )
        return tuple(
            fault
            for fault, frames in self._frames_by_fault.items()
            if len(frames) >= self._inspected / 3
        )

    def _named(self, frames: list[int]) -> str:
        names = ", ".join(self._stills[frame] for frame in frames[:MAX_NAMED_STILLS])
        others = len(frames) - MAX_NAMED_STILLS
        return f"{names} and {others} more" if others > 0 else names
