"""The settings for analysing 3-D fields. All are optional."""

from dataclasses import dataclass
from typing import Literal

from napari_droptrack.support.errors import InputError
from napari_droptrack.support.options import PER_INPUT, SEGMENTING, Options, option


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
    spacing: tuple[float, float, float] | None = option(
        None,
        "A cell's sides along Z, Y and X, as 2,1,1. Default: the input's own, or 1.",
        SEGMENTING,
    )
    time_step: float | None = option(
        None, "Between two fields. Default: their own times.", SEGMENTING, gt=0
    )
    periodic: str | None = option(None, "The axes whose sides are joined, such as xy.", SEGMENTING)
    leave_out: Literal["nothing", "largest", "walls"] = option(
        "nothing", "From the count and the case: the largest body (a pool or jet), or all at walls."
    )

    @property
    def wraps(self) -> tuple[bool, ...]:
        """Whether the field is periodic along Z, Y and X."""
        return tuple(axis in (self.periodic or "").lower() for axis in "zyx")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.spacing and min(self.spacing) <= 0:
            raise InputError("spacing needs three lengths above zero")
        if set((self.periodic or "").lower()) - set("xyz, "):
            raise InputError(f"periodic = {self.periodic!r}: give any of the letters x, y and z")
        if self.threshold is not None and self.holds not in ("auto", "intensity"):
            raise InputError("a threshold is only for an intensity")
