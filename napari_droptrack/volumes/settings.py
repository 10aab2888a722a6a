"""The settings for analysing fields. All are optional."""

import re
from dataclasses import dataclass
from typing import Literal

from napari_droptrack.support.errors import InputError
from napari_droptrack.support.options import PER_INPUT, SEGMENTING, Options, option

_SIDE = re.compile(r"([xyz])[ _-]?(min|max)")


@dataclass(frozen=True)
class VolumeSettings(Options):
    field: str | None = option(
        None, "Which field of a case, such as alpha.water, or channel of a stack.", SEGMENTING
    )
    series: int | str | None = option(
        None,
        "Which position or series of a stack's file: its name, or its number from 0.",
        SEGMENTING,
        PER_INPUT,
    )
    holds: Literal["auto", "fraction", "level-set", "labels", "intensity"] = option(
        "auto", "What the values are. intensity is for confocal stacks.", SEGMENTING
    )
    phase: Literal["auto", "high", "low"] = option(
        "auto",
        "Whether the drops have the high values or the low. auto: the lesser phase.",
        SEGMENTING,
    )
    threshold: float | None = option(
        None, "For an intensity: the edge's value. Default: half-way.", SEGMENTING
    )
    spacing: tuple[float, ...] | None = option(
        None,
        "A cell's sides along Z, Y and X, as 2,1,1, or along Y and X. Default: its own, or 1.",
        SEGMENTING,
    )
    time_step: float | None = option(
        None, "Between two fields. Default: their own times.", SEGMENTING, gt=0
    )
    periodic: str | None = option(
        None,
        "The axes whose sides are joined, such as xy, or none. Default: its cyclic patches.",
        SEGMENTING,
    )
    leave_out: Literal["nothing", "largest", "walls"] = option(
        "nothing",
        "From the count and the case. largest: the pool or jet, found by where it is attached. "
        "walls: all that touch one.",
    )
    geometry: Literal["auto", "3d", "planar", "axisymmetric"] = option(
        "auto", "What the field stands for. auto: as its file says.", SEGMENTING
    )
    axis: Literal["x", "y", "z"] | None = option(
        None, "Which way an axis of revolution runs. Default: along the drops, or x.", SEGMENTING
    )
    symmetry: str | None = option(
        None,
        "The sides that are symmetry planes, such as xmin,ymax, or none. Default: its patches.",
        SEGMENTING,
    )

    @property
    def wraps(self) -> tuple[bool, ...]:
        """Whether `periodic` names each of Z, Y and X."""
        return tuple(axis in (self.periodic or "").lower() for axis in "zyx")

    @property
    def mirrored_sides(self) -> list[tuple[int, int]]:
        """The axis of each side that `symmetry` names, and 0 for its low end or 1 for its high."""
        named = _SIDE.findall((self.symmetry or "").lower())
        return sorted({("zyx".index(axis), int(end == "max")) for axis, end in named})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.spacing is not None and (len(self.spacing) not in (2, 3) or min(self.spacing) <= 0):
            raise InputError("spacing needs three lengths above zero, or two for a 2-D field")
        if set((self.periodic or "").lower().replace("none", "")) - set("xyz, "):
            raise InputError(f"periodic = {self.periodic!r}: give any of the letters x, y and z")
        if _SIDE.sub("", (self.symmetry or "").lower()).strip(", ") not in ("", "none"):
            raise InputError(f"symmetry = {self.symmetry!r}: give sides such as xmin,ymax, or none")
        if self.threshold is not None and self.holds not in ("auto", "intensity"):
            raise InputError("a threshold is only for an intensity")
