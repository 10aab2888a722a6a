"""What a result remembers of its pictures, and how the settings calibrate them.

A frame is a place in the file. A converted video may repeat each picture, or exposure, over several
frames, and a camera may drop frames. So a frame's number is not always its time. The setting
`fps_counts` says whether the rate of such a video counts its "frames" or its "pictures".
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from napari_droptrack.outlines.calibration import Calibration, micrometres
from napari_droptrack.physics.liquids import Liquids
from napari_droptrack.results.pictures.settings import AnalysisSettings, AxisChoice
from napari_droptrack.support.errors import InputError

MAX_STEP_FRAMES = 1.5  # frame intervals; a longer step means that a frame is missing
MAX_FPS_OF_LAPSE = 1.0


def liquids_in(settings: AnalysisSettings) -> Liquids:
    return Liquids.parse(**{name: getattr(settings, name) for name in Liquids._fields})


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    path: str | None = None
    shape: tuple[int, ...] = (0, 0)  # of the first picture
    stills: tuple[str, ...] = ()  # the files' names, for a folder of stills
    # The number of the exposure that each frame shows.
    exposures: np.ndarray = field(default_factory=lambda: np.zeros(1, int))
    calibration: Calibration = field(default_factory=Calibration)  # as the file states it
    notes: tuple[str, ...] = ()  # on how the file was read
    cautions: tuple[str, ...] = ()  # on faults of the pictures that bear on the figures
    models: dict[str, str] = field(default_factory=dict)  # the identity of each network that ran
    # Each frame's time stamp, in frame intervals. None stands for 0, 1, 2, …
    ticks: np.ndarray | None = None
    lost_pictures: int = 0  # that only the droplets' steps show; the ticks allow for them
    maybe_lost_pictures: int = 0  # the steps leave these open, and the ticks do not allow for them
    as_stored: bool = False  # True if the file's rotation and mirroring were not applied
    sizes: Sequence[Sequence[int]] = ()  # of each still
    needle_px: float | None = None  # the width of any needle that holds a drop, along x
    channels: tuple[str, ...] = ()  # the names of those that were measured, if there are several
    outlined: str | None = None  # the one of them in which the outlines were found
    is_counter_taught: bool = False  # whether a user's marks have changed the contents model

    @property
    def frames(self) -> int:
        return len(self.exposures)

    @property
    def area(self) -> float:
        """The area of one picture in px. It is infinite for outlines that came with no picture."""
        return float(np.prod(self.shape)) or np.inf

    @property
    def extent(self) -> tuple[int, ...]:
        """The shape that holds every picture."""
        return tuple(np.max([self.shape, *self.sizes], axis=0).tolist())

    @property
    def is_movie(self) -> bool:
        return self.frames > 1 and not self.stills

    @property
    def is_from_microscope(self) -> bool:
        """Whether it has channels or a slow rate, as no converted video and hardly a flow has."""
        return bool(self.channels) or 0 < (self.calibration.fps or 0) <= MAX_FPS_OF_LAPSE

    @property
    def repeats(self) -> int:
        """How many frames repeat the picture before them."""
        return self.frames - 1 - int(self.exposures[-1])

    @cached_property
    def first_frames(self) -> np.ndarray:
        """The frame at which each exposure first appears."""
        return np.flatnonzero(np.diff(self.exposures, prepend=-1))

    @property
    def frames_per_picture(self) -> float:
        """The mean length of a run of frames that show one picture."""
        # The first and last runs may be cut short, so they are left out where others exist.
        runs = np.diff(self.first_frames, append=self.frames)
        return float((runs[1:-1] if len(runs) > 2 else runs).mean())

    @property
    def frame_times(self) -> np.ndarray:
        """Each frame's time stamp, in frame intervals."""
        return np.arange(self.frames, dtype=float) if self.ticks is None else self.ticks

    @cached_property
    def picture_times(self) -> np.ndarray:
        """For each frame, when its picture was taken, counted in pictures."""
        # Pictures are 1 apart, plus any time that was lost to dropped frames. Time always rises.
        delays = (self.frame_times - np.arange(self.frames))[self.first_frames]
        steps = np.maximum(1 + np.diff(delays) / self.frames_per_picture, 1e-3)
        return np.cumsum([0, *steps])[self.exposures]

    def axis_choice(self, settings: AnalysisSettings) -> AxisChoice:
        """The choice that gives the same pictures again, whatever files now lie beside them."""
        choice = settings.axis_choice
        joins_files = choice.joins_files and bool(self.channels)
        return replace(choice, channel=self.outlined or choice.channel, joins_files=joins_files)

    def clock(self, settings: AnalysisSettings) -> np.ndarray:
        """For each frame, when its picture was taken, counted in frames."""
        if settings.fps_counts == "pictures":
            return self.picture_times * self.frames_per_picture
        return self.frame_times[self.first_frames][self.exposures]

    def seconds(self, settings: AnalysisSettings) -> np.ndarray:
        """Each frame's time in seconds, which is NaN while the rate is unknown."""
        times = self.clock(settings) if settings.fps_counts == "pictures" else self.frame_times
        return times / (self.calibrated(settings).fps or np.nan)

    def calibrated(self, settings: AnalysisSettings) -> Calibration:
        """The calibration in the settings, or else the file's.

        Its `fps` counts the file's frames. Where pictures repeat it is unknown until `fps_counts`
        says what the rate means.
        """
        calibration = self.calibration
        if settings.pixel_size:
            calibration = Calibration.parse(settings.pixel_size)
        elif settings.needle_width and self.needle_px:
            width_um = micrometres(settings.needle_width) / self.needle_px
            calibration = Calibration.of_pixel(width_um * calibration.aspect, width_um)
        fps = settings.fps or self.calibration.fps
        if self.stills or (self.repeats and not settings.fps_counts):
            fps = None
        elif fps and self.repeats and settings.fps_counts == "pictures":
            fps *= self.frames_per_picture
        return replace(calibration, fps=fps)

    def check(self, settings: AnalysisSettings) -> None:
        """Raises InputError if a quantity in the settings cannot be read, or turned into pixels."""
        liquids_in(settings)
        if settings.needle_width:
            micrometres(settings.needle_width)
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
        """The least and the greatest diameter that pass the filters, in px."""
        # Each limit has two settings, one with a unit and one in px. The stricter one holds.
        least = max(self._in_px(settings, "min_diameter") or 0, settings.min_diameter_px)
        most = self._in_px(settings, "max_diameter") or np.inf
        most = min(most, settings.max_diameter_px or np.inf)
        if most < least:
            raise InputError("max_diameter is below min_diameter")
        return least, most

    def span(self, settings: AnalysisSettings) -> range:
        """The frames that count."""
        last = self.frames if settings.last_frame is None else settings.last_frame
        return range(self.frames)[settings.first_frame : last + 1]

    def _in_px(self, settings: AnalysisSettings, name: str) -> float | None:
        """The length that a setting holds, such as "20um" or "12px"."""
        length = getattr(settings, name)
        if not length:
            return None
        in_px = re.fullmatch(r"\s*(\d+\.?\d*)\s*px\s*", length)
        if in_px and float(in_px[1]) > 0:
            return float(in_px[1])
        size = micrometres(length)
        pixel_um = self.calibrated(settings).pixel_um
        if pixel_um is None:
            raise InputError(f"a {name.replace('_', ' ')} of {length} needs the pixel size too")
        return size / pixel_um
