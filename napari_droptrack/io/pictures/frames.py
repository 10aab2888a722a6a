"""Pictures that are read one at a time, whatever holds them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from napari_droptrack.io.pictures.timing import Timing
from napari_droptrack.io.pictures.views import View
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError, UnclearAxes

MOST_PIXELS = 150_000_000
MOST_CHANNELS = 16  # that are all measured
STORED_VALUES = "codes"

Read = Callable[[int], np.ndarray]


def check_size(height: int, width: int) -> None:
    if height * width > MOST_PIXELS:
        raise InputError(
            f"{height} × {width} px is past the limit of {MOST_PIXELS // 10**6} megapixels"
        )
    if min(height, width) < 4:
        raise InputError(f"{height} × {width} px is too small to be a picture")


@dataclass(eq=False)
class Frames:
    """`read(i)` gives (height, width), or (height, width, 3 or 4) in colour."""

    name: str
    count: int
    read: Read
    calibration: Calibration = field(default_factory=Calibration)
    path: Path | None = None
    stills: Sequence[str] = ()  # file names, when the pictures are not one movie
    sizes: Sequence[tuple[int, ...]] = ()  # of each picture, where that is known without reading
    notes: list[str] = field(default_factory=list)
    ticks: np.ndarray | None = None  # as in `Timing`
    # Other versions of the same frames: each channel under its number, and `STORED_VALUES`.
    versions: Mapping[str, Read] = field(default_factory=dict)
    view: View = field(default_factory=View)  # which is still to be applied
    as_stored: bool = False  # whether it was left unapplied
    opened_with: tuple[Any, ...] = ()  # the choices that decided what a file's frames are
    close: Callable[[], None] = lambda: None

    @classmethod
    def blank(cls, name: str, count: int, shape: tuple[int, ...]) -> "Frames":
        """Stands in for pictures that are not at hand."""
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
        calibration = replace(self.calibration, fps=timing.fps)
        notes = [*self.notes, *timing.notes]
        return replace(self, calibration=calibration, ticks=timing.ticks, notes=notes)

    @property
    def channels(self) -> dict[str, Read]:
        return {name: read for name, read in self.versions.items() if name != STORED_VALUES}

    def version(self, name: str | None, index: int) -> np.ndarray:
        """Its usual picture, if it has none of that name."""
        return self.versions.get(name or "", self.read)(index)

    def as_labels(self) -> "Frames":
        """Two labels may share a colour, and the background need not be black."""
        return replace(self, read=self.versions.get(STORED_VALUES, self.read))

    def turned(self) -> "Frames":
        """As the file's own viewer lays them out."""
        if (view := self.view) == View():
            return self

        def shown(read: Read) -> Read:
            return lambda index: view(read((index + view.first_frame) % self.count))

        aspect = self.calibration.aspect ** (-1 if view.transposed else 1)
        return replace(
            self,
            read=shown(self.read),
            versions={name: shown(read) for name, read in self.versions.items()},
            sizes=[view.size(size) for size in self.sizes],
            calibration=replace(self.calibration, aspect=aspect),
            view=View(),
        )

    def unturned(self) -> "Frames":
        """As they are stored, which is how other readers and projects of format 1 have them."""
        calibration = replace(self.calibration, aspect=self.calibration.aspect / self.view.stretch)
        ticks = None if self.view.first_frame else self.ticks
        return replace(self, calibration=calibration, ticks=ticks, view=View(), as_stored=True)


def guess_axes(shape: Sequence[int], colour: bool | None = None) -> str:
    """ "?" marks an axis that could be time, depth or channel."""
    colour = len(shape) > 2 and shape[-1] in (3, 4) if colour is None else colour
    picture = "YXS" if colour else "YX1" if len(shape) > 2 and shape[-1] == 1 else "YX"
    leading = shape[: len(shape) - len(picture)]
    unknown = "T" if sum(size > 1 for size in leading) == 1 else "?"
    return "".join(unknown if size > 1 else "1" for size in leading) + picture


def frame_reader(
    shape: Sequence[int], axes: str, choice: AxisChoice, take: Callable[[tuple[Any, ...]], Any]
) -> tuple[int, Read]:
    """The number of frames in an array, and a function that reads one by calling `take(index)`."""
    if len(shape) < 2 or 0 in shape:
        raise InputError(f"an array of shape {tuple(shape)} holds no picture")
    axes = (choice.axes or axes).upper()
    named = [
        letter for letter, size in zip(axes, shape, strict=False) if size > 1 or letter in "YX"
    ]
    fits = len(axes) == len(shape) and len(set(named)) == len(named) and set("YX") <= set(named)
    if not (fits and set(named) <= set("TZCYXS")):
        raise UnclearAxes(
            f"which axis of {tuple(shape)} is which? Give the axes option a letter for each, as in "
            "TCYX: T time, Z depth, C channel, Y, X, S colour samples"
        )
    sizes = dict(zip(axes, shape, strict=True))
    check_size(sizes["Y"], sizes["X"])
    picked = {}
    for letter, option, index in (("C", "channel", choice.channel), ("Z", "plane", choice.plane)):
        if letter in named and (index is None or index >= sizes[letter]):
            raise UnclearAxes(
                f"there are {sizes[letter]} {option}s (axes {axes}); choose one from 0 to "
                f"{sizes[letter] - 1} with the {option} option, or set axes if they are times"
            )
        picked[letter] = index if letter in named else 0
    kept = [letter for letter in named if letter in "YXS"]

    def read(frame: int) -> np.ndarray:
        at = picked | {"T": frame} | dict.fromkeys(kept, slice(None))
        picture = np.asarray(take(tuple(at.get(letter, 0) for letter in axes)))
        return as_picture(picture.transpose([kept.index(a) for a in "YXS" if a in kept]))

    return sizes.get("T", 1), read


def channel_readers(
    shape: Sequence[int], axes: str, choice: AxisChoice, take: Callable[[tuple[Any, ...]], Any]
) -> dict[str, Read]:
    count = dict(zip((choice.axes or axes).upper(), shape, strict=True)).get("C", 1)
    numbers = range(count if 1 < count <= MOST_CHANNELS else 0)
    return {str(n): frame_reader(shape, axes, replace(choice, channel=n), take)[1] for n in numbers}


def as_picture(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "buif":
        raise InputError(f"a picture holds real numbers, not {array.dtype}")
    return array[..., 0] if array.ndim == 3 and array.shape[2] < 3 else array


def array_frames(
    array: Any, choice: AxisChoice, name: str = "array", take: Callable[[Any], Any] | None = None
) -> Frames:
    """Any array that slices lazily stays lazy."""
    source = array.shape, guess_axes(array.shape), choice, take or array.__getitem__
    return Frames(name, *frame_reader(*source), versions=channel_readers(*source))
