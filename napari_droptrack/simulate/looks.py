"""How a drop looks under each kind of imaging."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from napari_droptrack.simulate.noise import heading, log_uniform, sometimes


class Glint(NamedTuple):
    """A lamp's reflection. Places and sizes are in the frame where the drop is the unit disc."""

    place: complex
    half_sides: complex  # across and along the line to the centre, as real and imaginary parts
    squareness: float  # 2 for an ellipse
    brightness: float


@dataclass(frozen=True)
class Look:
    """Brightness is relative to the surroundings, and widths to the drop's half-width."""

    interior: float = 1.0
    rim: float = 0.3
    rim_width: float = 0.12
    rim_sharpness: float = 2.0
    dome: float = 0.0  # extra brightness towards the middle, as a lens or a thick drop gives
    spot: float = 0.0  # the lamp, seen through the centre
    spot_size: float = 0.25
    spot_sharpness: float = 2.0
    inner_band: float = 0.0  # a fringe just inside the rim
    halo: float = 0.0  # and one just outside it
    relief: float = 0.0  # oblique light: one side brighter than the other
    light_angle: float = 0.0
    side_fade: float = 0.0  # how much of the rim vanishes where a slug wets the wall
    gaps: float = 0.0  # how much the rim comes and goes along its length
    fading: float = 0.0  # the power of its radius with which a small drop's contrast falls
    folds: float = 0.0  # the brightness of the creases that cross a deformed drop
    glints: tuple[Glint, ...] = ()
    tilt: float = 0.0  # brightness that rises across the whole drop, away from the light
    caustic: float = 0.0  # a crescent of focused light within the far edge
    caustic_focus: float = 3.0  # the higher, the shorter the crescent
    shadow: float = 0.0  # cast on the ground beyond the far edge; negative for focused light
    feather: float = 0.0  # how softly the body blends into the ground
    mottle: float = 0.0  # patches of light that neighbours throw on it
    front_lit: bool = False
    wrinkles: float = 0.0  # the brightness of the highlights on a rippled surface
    opaque: bool = False  # hides the drops behind it
    grain: float = 0.0
    contrast: float = 1.0
    emits: bool = False  # adds light instead of filtering it

    @property
    def solid(self) -> bool:
        """Whether the drop is a filled disc, bright or dark, and not a ring."""
        return self.interior == self.rim


def _glint(rng: Generator, place: complex) -> Glint:
    half_sides = rng.uniform(0.05, 0.2) * complex(log_uniform(rng, 0.8, 2.4), 1)
    return Glint(place, half_sides, rng.choice([2, 5]), log_uniform(rng, 0.3, 2))


def _glints(rng: Generator, reach: float) -> tuple[Glint, ...]:
    """Up to three lamps, or a ring light."""
    if rng.random() < 0.15:
        sides = rng.uniform(0.2, 0.55) * (1 + 1j)
        brightness = log_uniform(rng, 0.3, 1.5)
        return Glint(0, sides, 2, brightness), Glint(0, 0.7 * sides, 2, -brightness)
    count = rng.choice([1, 1, 2, 3])
    return tuple(_glint(rng, rng.uniform(0, reach) * heading(rng)) for _ in range(count))


def bright_field(rng: Generator) -> Look:
    if rng.random() < 0.2:  # a bubble, or water in oil: a broad black ring with sharp edges
        return Look(
            interior=rng.uniform(0.65, 1.2),
            rim=log_uniform(rng, 0.01, 0.3),
            rim_width=rng.uniform(0.22, 0.55),
            rim_sharpness=log_uniform(rng, 4, 40),
            dome=sometimes(rng, 0.4, 0, 0.3),
        )
    rim = rng.uniform(0.02, 0.7)
    return Look(
        interior=max(rim + 0.1, 1 + sometimes(rng, 0.7, -0.45, 0.3)),
        rim=rim,
        rim_width=log_uniform(rng, 0.03, 0.55),
        rim_sharpness=log_uniform(rng, 1, 5),
        dome=sometimes(rng, 0.5, -0.15, 0.5),
        inner_band=sometimes(rng, 0.45, -0.1, 0.5),
        halo=sometimes(rng, 0.4, 0, 0.4) * (1 - rim) + sometimes(rng, 0.08, 0.2, 0.7),
        relief=sometimes(rng, 0.4, 0, 0.7),
        light_angle=rng.uniform(0, 7),
        gaps=sometimes(rng, 0.25, 0, 0.55),
        grain=sometimes(rng, 0.3, 0, 0.15),
        contrast=rng.choice([1, log_uniform(rng, 0.15, 1)]),
    )


def bead(rng: Generator) -> Look:
    """Refracts so strongly that only its centre is lit."""
    interior = rng.uniform(0.6, 1.4)
    rim = rng.uniform(0.05, 0.5)
    return Look(interior, rim, rng.uniform(0.3, 0.7), rng.uniform(1.5, 4), halo=rng.uniform(0, 0.2))


def film(rng: Generator) -> Look:
    """The facet between two drops: a dark line, or a lit lens with one along its middle."""
    rim = rng.uniform(0.3, 0.9)
    interior = rng.choice([rim, rng.uniform(1, 2.5)])
    spot = -interior * sometimes(rng, 0.6, 0.2, 0.7)
    return Look(interior, rim, rng.uniform(0.15, 0.5), spot=spot, spot_size=0.55, spot_sharpness=4)


def shadowgraph(rng: Generator) -> Look:
    dark = rng.uniform(0.02, 0.5)
    return Look(
        interior=dark,
        rim=dark,
        dome=sometimes(rng, 0.3, 0, 0.6),
        spot=sometimes(rng, 0.55, 0.1, 1.4),
        spot_size=log_uniform(rng, 0.08, 0.62),
        spot_sharpness=log_uniform(rng, 1.5, 10),
        glints=_glints(rng, rng.choice([0.15, 0.7])) if rng.random() < 0.3 else (),
        halo=sometimes(rng, 0.3, 0, 0.25),
        grain=sometimes(rng, 0.3, 0, 0.5),
    )


def wrinkled(rng: Generator) -> Look:
    """Large bubbles: dark, but for streaks where a ripple passes the light."""
    dark = log_uniform(rng, 0.03, 0.22)
    return Look(
        interior=dark,
        rim=dark * rng.uniform(0.2, 0.9),
        rim_width=log_uniform(rng, 0.08, 0.35),
        halo=sometimes(rng, 0.3, 0, 0.15),
        wrinkles=rng.uniform(0.3, 1.6),
        opaque=True,
    )


def front_lit(rng: Generator) -> Look:
    """Clear drops on an opaque surface. A lamp to one side glints on the near flank, which it
    leaves dark, and is focused into a crescent on the far one.
    """
    interior = rng.uniform(0.35, 0.9)
    light = heading(rng)
    look = Look(
        interior=interior,
        rim=interior * rng.uniform(0.5, 1.3),
        rim_width=rng.uniform(0.1, 0.5),
        dome=sometimes(rng, 0.5, -0.25, 0.2),
        light_angle=float(np.angle(light)),
        gaps=sometimes(rng, 0.4, 0, 0.5),
        glints=_glints(rng, 0.7),
        grain=sometimes(rng, 0.8, 0, 0.17),
        front_lit=True,
    )
    if rng.random() < 0.2:
        return look
    facing_the_lamp = -light * rng.uniform(0.3, 0.8) * np.exp(1j * rng.normal(0, 0.3))
    glint = _glint(rng, facing_the_lamp)._replace(brightness=rng.uniform(0.5, 2))
    return replace(
        look,
        rim=rng.uniform(0.8 * interior, 1.15),
        glints=(glint, *look.glints[: rng.choice([0, 0, 0, 2])]),
        tilt=rng.uniform(0.1, 0.9) * interior,
        caustic=sometimes(rng, 0.9, 0.4, 2.6),
        caustic_focus=log_uniform(rng, 1.5, 7),
        shadow=sometimes(rng, 0.8, -1.2, 0.4),
        feather=sometimes(rng, 0.8, 0.02, 0.17),
        mottle=sometimes(rng, 0.8, 0, 0.3),
    )


def dark_field(rng: Generator) -> Look:
    """Bright rims, often broken: scattered light, or a dyed interface."""
    return Look(
        interior=1 + sometimes(rng, 0.6, 0, 1.5),
        rim=log_uniform(rng, 3, 9),
        rim_width=log_uniform(rng, 0.05, 0.5),
        relief=sometimes(rng, 0.5, 0, 0.7),
        light_angle=rng.uniform(0, 7),
        gaps=sometimes(rng, 0.7, 0, 0.7),
        fading=sometimes(rng, 0.7, 0.3, 1.3),
        folds=sometimes(rng, 0.4, 2, 8),
        emits=True,
    )


def fluorescence(rng: Generator) -> Look:
    """Dyed drops, which are flat if confocal."""
    level = log_uniform(rng, 1.4, 6)
    dome = sometimes(rng, 0.55, 0, 1.5) * (level - 1)
    grain = sometimes(rng, 0.4, 0, 0.12)
    return Look(interior=level, rim=level, dome=dome, grain=grain, emits=True)


def phase_field(rng: Generator) -> Look:
    return Look(interior=5, rim=5, dome=sometimes(rng, 0.3, -0.6, 0.6), emits=True)


def vary(look: Look, amount: float, rng: Generator) -> Look:
    """The same imaging, for another drop."""
    a, b, c, d, e, f, g = rng.normal(0, amount, 7)
    return replace(
        look,
        interior=look.interior * np.exp(0.25 * a),
        rim_width=min(look.rim_width * np.exp(0.7 * b), 0.65),
        contrast=look.contrast * np.exp(-abs(c) * (0.3 if look.opaque or look.front_lit else 1.2)),
        halo=look.halo * np.exp(d),
        dome=look.dome + 0.25 * e,
        relief=look.relief if look.emits else min(look.relief + 0.6 * abs(f), 1.2),
        light_angle=look.light_angle + (0 if look.side_fade else g if look.front_lit else 3 * g),
    )
