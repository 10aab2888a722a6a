"""What a result remembers of its pictures, and how the settings calibrate them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from napari_droptrack.outlines.calibration import Calibration, micrometres
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.support.errors import InputError

GAP = 1.5  # intervals between two frames, past which one is missing


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    path: str | None = None
    shape: tuple[int, ...] = (0, 0)  # of the first picture
    stills: tuple[str, ...] = ()
    # Which exposure each frame shows. Where a video repeats its pictures, several frames show one.
    exposures: np.ndarray = field(default_factory=lambda: np.zeros(1, int))
    calibration: Calibration = field(default_factory=Calibration)  # as the file states it
    notes: tuple[str, ...] = ()  # on how the file was read
    cautions: tuple[str, ...] = ()  # on faults of the pictures that bear on the figures
    models: dict[str, str] = field(default_factory=dict)  # the identities of those that ran
    # When each frame was taken, in usual intervals, where that is not 0, 1, 2, …
    ticks: np.ndarray | None = None
    as_stored: bool = False  # whether the pictures were not turned as the file's viewer turns them
    sizes: Sequence[Sequence[int]] = ()  # of each still

    @property
    def frames(self) -> int:
        return len(self.exposures)

    @property
    def area(self) -> float:
        """Of one picture, in px. Bare outlines lie in a plane with no edge."""
        return float(np.prod(self.shape)) or np.inf

    @property
    def extent(self) -> tuple[int, ...]:
        """The shape that holds every picture."""
        return tuple(np.max([self.shape, *self.sizes], axis=0).tolist())

    @property
    def is_movie(self) -> bool:
        return self.frames > 1 and not self.stills

    @property
    def repeats(self) -> int:
        return self.frames - 1 - int(self.exposures[-1])

    @cached_property
    def first_frames(self) -> np.ndarray:
        """The frame at which each exposure first appears."""
        return np.flatnonzero(np.diff(self.exposures, prepend=-1))

    @property
    def frames_per_picture(self) -> float:
        # The first and last runs may be cut short, so they are left out where others exist.
        runs = np.diff(self.first_frames, append=self.frames)
        return float((runs[1:-1] if len(runs) > 2 else runs).mean())

    @property
    def frame_times(self) -> np.ndarray:
        return np.arange(self.frames, dtype=float) if self.ticks is None else self.ticks

    @cached_property
    def beats(self) -> np.ndarray:
        """For each frame, when its picture was taken, counted in pictures."""
        late = (self.frame_times - np.arange(self.frames))[self.first_frames]
        steps = np.maximum(1 + np.diff(late) / self.frames_per_picture, 1e-3)
        return np.cumsum([0, *steps])[self.exposures]

    def clock(self, settings: AnalysisSettings) -> np.ndarray:
        """For each frame, when its picture was taken, counted in frames."""
        if settings.fps_counts == "pictures":
            return self.beats * self.frames_per_picture
        return self.frame_times[self.first_frames][self.exposures]

    def seconds(self, settings: AnalysisSettings) -> np.ndarray:
        """For each frame. The rate must be known."""
        times = self.clock(settings) if settings.fps_counts == "pictures" else self.frame_times
        return times / (self.calibrated(settings).fps or np.nan)

    def calibrated(self, settings: AnalysisSettings) -> Calibration:
        """Its `fps` counts the file's frames, and is unknown while repeats leave that in doubt."""
        space = Calibration.parse(settings.pixel_size) if settings.pixel_size else self.calibration
        fps = None if self.stills else settings.fps or self.calibration.fps
        if fps and self.repeats:
            factor = {"frames": 1, "pictures": self.frames_per_picture}
            fps = fps * factor[settings.fps_counts] if settings.fps_counts else None
        return replace(space, fps=fps)

    def check(self, settings: AnalysisSettings) -> None:
        """Raises InputError if a length in the settings cannot be read, or turned into pixels."""
        self.cross_section(settings)
        self.diameters(settings)

    def check_frame(self, frame: int) -> None:
        if not 0 <= frame < self.frames:
            raise InputError(f"there is no frame {frame} among {self.frames}")

    def cross_section(self, settings: AnalysisSettings) -> tuple[float | None, float | None]:
        """The channel's depth and width in px."""
        depth, width = (self._in_px(settings, name) for name in ("channel_depth", "channel_width"))
        return depth, width

    def diameters(self, settings: AnalysisSettings) -> tuple[float, float]:
        """The least and the greatest that pass the filters, in px."""
        least = max(self._in_px(settings, "min_diameter") or 0, settings.min_diameter_px)
        most = min(
            self._in_px(settings, "max_diameter") or np.inf, settings.max_diameter_px or np.inf
        )
        if most < least:
            raise InputError("max_diameter is below min_diameter")
        return least, most

    def span(self, settings: AnalysisSettings) -> range:
        """The frames that count."""
        last = self.frames if settings.last_frame is None else settings.last_frame
        return range(self.frames)[settings.first_frame : last + 1]

    def _in_px(self, settings: AnalysisSettings, name: str) -> float | None:
        if not (length := getattr(settings, name)):
            return None
        if (bare := re.fullmatch(r"\s*(\d+\.?\d*)\s*px\s*", length)) and float(bare[1]) > 0:
            return float(bare[1])
        size = micrometres(length)
        if (pixel_um := self.calibrated(settings).pixel_um) is None:
            raise InputError(f"a {name.replace('_', ' ')} of {length} needs the pixel size too")
        return size / pixel_um
