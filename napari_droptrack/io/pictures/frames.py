"""Pictures that are read one at a time, whatever holds them.

An array's `axes` are a letter for each: T time, Z depth, C channel, Y, X, and S colour samples. An
`AxisChoice` holds the user's own letters, if any, and the series, channel and plane to read.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from napari_droptrack.io.microscopes.acquisition import Channel
from napari_droptrack.io.pictures.planes import Planes
from napari_droptrack.io.pictures.timing import Timing
from napari_droptrack.io.pictures.views import View
from napari_droptrack.measures.brightness import MEAN
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError, UnclearAxes
from napari_droptrack.support.names import distinct_names, index_of

MAX_PIXELS = 150_000_000
MAX_MEASURED_CHANNELS = 16  # of a file with more, only the chosen channel is measured
MAX_UNASKED_CHANNELS = 7  # ImageJ can overlay so many. More may well be times with a wrong label
STORED_VALUES = "stored values"  # the version of a picture before its palette is applied

Read = Callable[[int], np.ndarray]
Take = Callable[[tuple[Any, ...]], Any]  # indexes an array, which may be on disk


def check_size(height: int, width: int) -> None:
    """Raise InputError for a picture that is too large or too small to analyse."""
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{height} × {width} px is past the limit of {MAX_PIXELS // 10**6} megapixels"
        )
    if min(height, width) < 4:
        raise InputError(f"{height} × {width} px is too small to be a picture")


class OpenedWith(NamedTuple):
    """The choices that cannot be changed without opening a file again."""

    axes: str | None
    plane: int | None
    series: int | str | None
    folder_as: str

    @classmethod
    def of(cls, choice: AxisChoice, folder_as: str) -> "OpenedWith":
        return cls(choice.axes, choice.plane, choice.series, folder_as)


@dataclass(eq=False)
class Frames:
    """A picture, a movie or a set of stills, with its calibration and timing.

    `read(index)` returns an array of (height, width), or of (height, width, 3 or 4) in colour.
    """

    name: str
    count: int
    read: Read
    calibration: Calibration = field(default_factory=Calibration)
    path: Path | None = None
    stills: Sequence[str] = ()  # file names, when the pictures are not one movie
    sizes: Sequence[tuple[int, ...]] = ()  # of each picture, where that is known without reading
    notes: list[str] = field(default_factory=list)
    ticks: np.ndarray | None = None  # each frame's time in frame intervals, if they are uneven
    # Other versions of the same frames: each channel under its name, or `STORED_VALUES`.
    versions: Mapping[str, Read] = field(default_factory=dict)
    channel: str | None = None  # the one that `read` gives. Until one is chosen, it gives the first
    colours: Mapping[str, str] = field(default_factory=dict)  # of the channels that state one
    # A quicker way to some of a video's frames, which gives None where it does not apply.
    read_planes: Callable[[range], Planes | None] | None = None
    view: View = field(default_factory=View)  # the file's orientation, if it is yet to be applied
    as_stored: bool = False  # whether that orientation was ignored
    opened_with: OpenedWith | None = None  # where those choices matter
    close: Callable[[], None] = lambda: None

    @classmethod
    def blank(cls, name: str, count: int, shape: tuple[int, ...]) -> "Frames":
        """Black frames, to stand in for pictures that are not at hand."""
        return cls(name, count, lambda _: np.zeros(np.maximum(shape, 4), np.uint8))

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.read, range(self.count))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_movie(self) -> bool:
        return self.count > 1 and not self.stills

    def timed(self, timing: Timing) -> "Frames":
        """The same frames with this rate, these times and these further notes."""
        calibration = replace(self.calibration, fps=timing.fps)
        notes = [*self.notes, *timing.notes]
        return replace(self, calibration=calibration, ticks=timing.ticks, notes=notes)

    @property
    def channels(self) -> dict[str, Read]:
        return {name: read for name, read in self.versions.items() if name != STORED_VALUES}

    @property
    def measured_channels(self) -> dict[str, Read]:
        if self.channel and len(self.channels) > MAX_MEASURED_CHANNELS:
            return {self.channel: self.read}
        return self.channels

    def with_channels(self, reads: Sequence[Read], channels: Sequence[Channel] = ()) -> "Frames":
        """The frames with these channels. Unless each has its description, they are numbered."""
        channels = channels if len(channels) == len(reads) else [Channel()] * len(reads)
        names = distinct_names((channel.name for channel in channels), [MEAN, STORED_VALUES])
        colours = {
            name: one.colour for name, one in zip(names, channels, strict=True) if one.colour
        }
        versions = dict(zip(names, reads, strict=True))
        return replace(
            self, read=reads[0], read_planes=None, versions=versions, channel=None, colours=colours
        )

    def choosing(self, channel: int | str | None) -> "Frames":
        """The frames with this channel as the one to `read`, if they have several."""
        names = list(self.channels)
        if channel is None or not names:
            return self
        name = names[index_of(channel, names, "channel")]
        return replace(self, read=self.versions[name], channel=name)

    def version(self, name: str | None, index: int) -> np.ndarray:
        """Read a frame from the named entry of `versions`, or with `read` if there is none."""
        return self.versions.get(name or "", self.read)(index)

    def only(self, index: int) -> "Frames":
        """One of the frames, as a picture of its own."""

        def fixed(read: Read) -> Read:
            return lambda _: read(index)

        channels = {name: fixed(read) for name, read in self.channels.items()}
        single = Frames(self.name, 1, fixed(self.read), self.calibration)
        return replace(single, versions=channels, channel=self.channel)

    def as_labels(self) -> "Frames":
        """The frames as their stored values, since a palette could give two labels one colour."""
        return replace(self, read=self.versions.get(STORED_VALUES, self.read))

    def applying_view(self) -> "Frames":
        """The frames with their `view` applied, as the file's own viewer shows them."""
        view = self.view
        if view == View():
            return self

        def shown(read: Read) -> Read:
            return lambda index: view(read((index + view.first_frame) % self.count))

        aspect = self.calibration.aspect ** (-1 if view.transposed else 1)
        return replace(
            self,
            read=shown(self.read),
            read_planes=None,
            versions={name: shown(read) for name, read in self.versions.items()},
            sizes=[view.size(size) for size in self.sizes],
            calibration=replace(self.calibration, aspect=aspect),
            view=View(),
        )

    def ignoring_view(self) -> "Frames":
        """The frames without their `view`, as other readers and projects of format 1 have them."""
        calibration = replace(self.calibration, aspect=self.calibration.aspect / self.view.stretch)
        ticks = None if self.view.first_frame else self.ticks
        return replace(self, calibration=calibration, ticks=ticks, view=View(), as_stored=True)


def guess_axes(shape: Sequence[int], colour: bool | None = None) -> str:
    """A letter for each axis of an array that does not name its axes.

    "1" marks an axis of length one, and "?" an axis that could be time, depth or channel.
    """
    if colour is None:
        colour = len(shape) > 2 and shape[-1] in (3, 4)
    if colour:
        picture = "YXS"
    elif len(shape) > 2 and shape[-1] == 1:
        picture = "YX1"
    else:
        picture = "YX"
    leading = shape[: len(shape) - len(picture)]
    letter = "T" if sum(size > 1 for size in leading) == 1 else "?"
    return "".join(letter if size > 1 else "1" for size in leading) + picture


def sliced_frames(
    name: str,
    shape: Sequence[int],
    choice: AxisChoice,
    take: Take,
    channels: Sequence[Channel] = (),
) -> Frames:
    """The frames of an array with the axes in `choice`. Each is read by calling `take(index)`."""
    if len(shape) < 2 or 0 in shape:
        raise InputError(f"an array of shape {tuple(shape)} holds no picture")
    axes = (choice.axes or guess_axes(shape)).upper()
    sizes = _axis_sizes(shape, axes)
    check_size(sizes["Y"], sizes["X"])
    if "Z" in sizes and (choice.plane is None or choice.plane >= sizes["Z"]):
        raise _which_one("plane", sizes["Z"], axes)
    is_named = any(channel.name for channel in channels)
    if sizes.get("C", 1) > MAX_UNASKED_CHANNELS and choice.channel is None and not is_named:
        raise _which_one("channel", sizes["C"], axes)
    picture_axes = [letter for letter in sizes if letter in "YXS"]
    order = [picture_axes.index(letter) for letter in "YXS" if letter in picture_axes]
    plane = choice.plane if "Z" in sizes else 0

    def read(frame: int, channel: int = 0) -> np.ndarray:
        at = {"T": frame, "Z": plane, "C": channel} | dict.fromkeys(picture_axes, slice(None))
        index = tuple(at.get(letter, 0) for letter in axes)  # any other axis has length one
        return as_picture(np.asarray(take(index)).transpose(order))

    frames = Frames(name, sizes.get("T", 1), read)
    if "C" not in sizes:
        return frames
    reads = [partial(read, channel=channel) for channel in range(sizes["C"])]
    return frames.with_channels(reads, channels)


def _which_one(option: str, count: int, axes: str) -> UnclearAxes:
    return UnclearAxes(
        f"there are {count} {option}s (axes {axes}); choose one from 0 to {count - 1} with the "
        f"{option} option, or set axes if they are times"
    )


def _axis_sizes(shape: Sequence[int], axes: str) -> dict[str, int]:
    """The lengths of Y, X and any other axis that is longer than one, in the array's order."""
    pairs = zip(axes, shape, strict=False)
    relevant = [(letter, size) for letter, size in pairs if size > 1 or letter in "YX"]
    sizes = dict(relevant)
    is_named_once = len(axes) == len(shape) and len(sizes) == len(relevant)
    has_known_letters = set("YX") <= set(sizes) <= set("TZCYXS")
    if not (is_named_once and has_known_letters):
        raise UnclearAxes(
            f"which axis of {tuple(shape)} is which? Give the axes option a letter for each, as in "
            "TCYX: T time, Z depth, C channel, Y, X, S colour samples"
        )
    return sizes


def as_picture(array: np.ndarray) -> np.ndarray:
    """The array as grey or colour. One with fewer than three samples per pixel keeps the first."""
    if array.dtype.kind not in "buif":
        raise InputError(f"a picture holds real numbers, not {array.dtype}")
    return array[..., 0] if array.ndim == 3 and array.shape[2] < 3 else array


def array_frames(
    array: Any, choice: AxisChoice, name: str = "array", channels: Sequence[Channel] = ()
) -> Frames:
    """The frames of an array. One that slices lazily, such as a dask array, stays lazy."""
    frames = sliced_frames(name, array.shape, choice, array.__getitem__, channels)
    return frames.choosing(choice.channel)
