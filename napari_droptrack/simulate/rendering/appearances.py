"""How a drop appears under each kind of imaging. Each function draws a random `Appearance`."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from napari_droptrack.simulate.noise import (
    log_uniform,
    random_angle,
    random_direction,
    uniform_or_zero,
)


class Glint(NamedTuple):
    """A lamp's reflection, in the coordinates in which the drop is the unit disc."""

    place: complex
    half_sides: complex  # The real part lies across the line to the centre, the imaginary along.
    squareness: float  # The exponent of a superellipse, which is 2 for an ellipse.
    brightness: float


@dataclass(frozen=True)
class Appearance:
    """How to paint a drop.

    Brightness is relative to the surroundings, and widths are relative to the drop's half-width.
    """

    interior: float = 1.0  # The brightness inside the rim.
    rim: float = 0.3  # The brightness of the rim.
    rim_width: float = 0.12
    rim_sharpness: float = 2.0  # The exponent of the rim's profile, which is Gaussian at 2.
    dome: float = 0.0  # Extra brightness towards the middle, as a lens or a thick drop gives.
    spot: float = 0.0  # The brightness of the lamp, seen through the centre.
    spot_size: float = 0.25
    spot_sharpness: float = 2.0
    inner_band: float = 0.0  # The brightness of a fringe just inside the rim.
    halo: float = 0.0  # The brightness of a fringe just outside the rim.
    relief: float = 0.0  # How much brighter oblique light makes one side than the other.
    light_angle: float = 0.0  # The direction in which the light travels, in radians from +x to +y.
    side_fade: float = 0.0  # How much of the rim vanishes where a slug wets the wall.
    gaps: float = 0.0  # How much the rim's strength varies along its length.
    fading: float = 0.0  # A small drop's contrast goes as its radius to this power.
    folds: float = 0.0  # The brightness of the creases that cross a deformed drop.
    glints: tuple[Glint, ...] = ()
    tilt: float = 0.0  # How much the brightness rises across the drop, away from the light.
    caustic: float = 0.0  # The brightness of a crescent of focused light within the far edge.
    caustic_focus: float = 3.0  # A higher value makes the crescent shorter.
    shadow: float = 0.0  # The darkening beyond the far edge. It is negative for focused light.
    shadow_width: float = 0.25
    feather: float = 0.0  # How softly the drop blends into the background.
    mottle: float = 0.0  # The strength of the patches of light that neighbours throw on it.
    front_lit: bool = False
    wrinkles: float = 0.0  # The brightness of the highlights on a rippled surface.
    opaque: bool = False  # Whether it hides the drops behind it.
    grain: float = 0.0  # The strength of the speckle inside it.
    contrast: float = 1.0
    emits: bool = False  # Whether it adds light, instead of filtering it.

    @property
    def solid(self) -> bool:
        """Whether the drop is a filled disc, bright or dark, and not a ring."""
        return self.interior == self.rim


def _random_glint(rng: Generator, place: complex) -> Glint:
    half_sides = rng.uniform(0.05, 0.2) * complex(log_uniform(rng, 0.8, 2.4), 1)
    return Glint(place, half_sides, rng.choice([2, 5]), log_uniform(rng, 0.3, 2))


def _random_glints(rng: Generator, reach: float) -> tuple[Glint, ...]:
    """Return the reflections of up to three lamps, or of a ring light."""
    if rng.random() < 0.15:
        sides = rng.uniform(0.2, 0.55) * (1 + 1j)
        brightness = log_uniform(rng, 0.3, 1.5)
        return Glint(0, sides, 2, brightness), Glint(0, 0.7 * sides, 2, -brightness)
    count = rng.choice([1, 1, 2, 3])
    return tuple(
        _random_glint(rng, rng.uniform(0, reach) * random_direction(rng)) for _ in range(count)
    )


def bright_field(rng: Generator) -> Appearance:
    """A clear drop with a dark rim, lit from behind."""
    if rng.random() < 0.2:  # A bubble, or water in oil, has a broad black ring with sharp edges.
        return Appearance(
            interior=rng.uniform(0.65, 1.2),
            rim=log_uniform(rng, 0.01, 0.3),
            rim_width=rng.uniform(0.22, 0.55),
            rim_sharpness=log_uniform(rng, 4, 40),
            dome=uniform_or_zero(rng, 0.4, 0, 0.3),
        )
    rim = rng.uniform(0.02, 0.7)
    return Appearance(
        interior=max(rim + 0.1, 1 + uniform_or_zero(rng, 0.7, -0.45, 0.3)),
        rim=rim,
        rim_width=log_uniform(rng, 0.03, 0.55),
        rim_sharpness=log_uniform(rng, 1, 5),
        dome=uniform_or_zero(rng, 0.5, -0.15, 0.5),
        inner_band=uniform_or_zero(rng, 0.45, -0.1, 0.5),
        halo=uniform_or_zero(rng, 0.4, 0, 0.4) * (1 - rim) + uniform_or_zero(rng, 0.08, 0.2, 0.7),
        relief=uniform_or_zero(rng, 0.4, 0, 0.7),
        light_angle=random_angle(rng),
        gaps=uniform_or_zero(rng, 0.25, 0, 0.55),
        grain=uniform_or_zero(rng, 0.3, 0, 0.15),
        contrast=rng.choice([1, log_uniform(rng, 0.15, 1)]),
    )


def lens(rng: Generator) -> Appearance:
    """Water in oil, which acts as a lens and darkens softly towards its rim."""
    return Appearance(
        rim_width=rng.uniform(0.15, 0.45),
        interior=rng.uniform(0.7, 1.1),
        rim=rng.uniform(0.15, 0.6),
        rim_sharpness=rng.uniform(1, 2.5),
        relief=uniform_or_zero(rng, 0.5, 0, 0.35),
        gaps=uniform_or_zero(rng, 0.3, 0, 0.3),
        dome=rng.uniform(0, 0.25),
        light_angle=random_angle(rng),
    )


def bead(rng: Generator) -> Appearance:
    """A bead that refracts so strongly that only its centre is lit."""
    interior = rng.uniform(0.6, 1.4)
    rim = rng.uniform(0.05, 0.5)
    return Appearance(
        interior,
        rim,
        rim_width=rng.uniform(0.3, 0.7),
        rim_sharpness=rng.uniform(1.5, 4),
        halo=rng.uniform(0, 0.2),
    )


def film(rng: Generator) -> Appearance:
    """The flat film between two drops, seen edge on as a dark line or a lit lens."""
    rim = rng.uniform(0.3, 0.9)
    interior = rng.choice([rim, rng.uniform(1, 2.5)])
    spot = -interior * uniform_or_zero(rng, 0.6, 0.2, 0.7)
    return Appearance(
        interior, rim, rim_width=rng.uniform(0.15, 0.5), spot=spot, spot_size=0.55, spot_sharpness=4
    )


def shadowgraph(rng: Generator) -> Appearance:
    """A dark disc, which may have a bright spot where light passes straight through."""
    dark = rng.uniform(0.02, 0.5)
    return Appearance(
        interior=dark,
        rim=dark,
        dome=uniform_or_zero(rng, 0.3, 0, 0.6),
        spot=uniform_or_zero(rng, 0.55, 0.1, 1.4),
        spot_size=log_uniform(rng, 0.08, 0.62),
        spot_sharpness=log_uniform(rng, 1.5, 10),
        glints=_random_glints(rng, rng.choice([0.15, 0.7])) if rng.random() < 0.3 else (),
        halo=uniform_or_zero(rng, 0.3, 0, 0.25),
        grain=uniform_or_zero(rng, 0.3, 0, 0.5),
    )


def wrinkled(rng: Generator) -> Appearance:
    """A large bubble, which is dark but for streaks where a ripple passes the light."""
    dark = log_uniform(rng, 0.03, 0.22)
    return Appearance(
        interior=dark,
        rim=dark * rng.uniform(0.2, 0.9),
        rim_width=log_uniform(rng, 0.08, 0.35),
        halo=uniform_or_zero(rng, 0.3, 0, 0.15),
        wrinkles=rng.uniform(0.3, 1.6),
        opaque=True,
    )


def front_lit(rng: Generator) -> Appearance:
    """A clear drop on an opaque surface.

    A lamp to one side glints on the near flank, which it otherwise leaves dark, and is focused into
    a crescent on the far one.
    """
    interior = rng.uniform(0.35, 0.9)
    light = random_direction(rng)
    appearance = Appearance(
        interior=interior,
        rim=interior * rng.uniform(0.5, 1.3),
        rim_width=rng.uniform(0.1, 0.5),
        dome=uniform_or_zero(rng, 0.5, -0.25, 0.2),
        light_angle=float(np.angle(light)),
        gaps=uniform_or_zero(rng, 0.4, 0, 0.5),
        glints=_random_glints(rng, 0.7),
        grain=uniform_or_zero(rng, 0.8, 0, 0.17),
        front_lit=True,
    )
    if rng.random() < 0.2:
        return appearance
    facing_the_lamp = -light * rng.uniform(0.3, 0.8) * np.exp(1j * rng.normal(0, 0.3))
    glint = _random_glint(rng, facing_the_lamp)._replace(brightness=rng.uniform(0.5, 2))
    return replace(
        appearance,
        rim=rng.uniform(0.8 * interior, 1.15),
        glints=(glint, *appearance.glints[: rng.choice([0, 0, 0, 2])]),
        tilt=rng.uniform(0.1, 0.9) * interior,
        caustic=uniform_or_zero(rng, 0.9, 0.4, 2.6),
        caustic_focus=log_uniform(rng, 1.5, 7),
        shadow=uniform_or_zero(rng, 0.8, -1.2, 0.4),
        feather=uniform_or_zero(rng, 0.8, 0.02, 0.17),
        mottle=uniform_or_zero(rng, 0.8, 0, 0.3),
    )


def side_lit(rng: Generator) -> Appearance:
    """A front-lit drop under a low lamp, which it focuses on the surface at its far edge."""
    appearance = front_lit(rng)
    if not appearance.tilt:
        return appearance
    interior = rng.uniform(0.35, 0.7)
    glint = appearance.glints[0]._replace(brightness=rng.uniform(0.5, 1.3))
    return replace(
        appearance,
        interior=interior,
        rim=interior * rng.uniform(0.9, 1.4),
        rim_width=rng.uniform(0.2, 0.45),
        glints=(glint,),
        tilt=rng.uniform(0.1, 0.6) * interior,
        caustic=rng.uniform(0.3, 1),
        caustic_focus=log_uniform(rng, 2, 7),
        shadow=-rng.uniform(0.3, 0.9),
        shadow_width=rng.uniform(0.25, 0.6),
        feather=rng.uniform(0.03, 0.1),
        mottle=rng.uniform(0, 0.2),
        grain=rng.uniform(0.08, 0.3),
        opaque=True,
    )


def dyed(rng: Generator) -> Appearance:
    """A drop that absorbs light, in a liquid of nearly its own refractive index."""
    interior = rng.uniform(0.3, 0.78)
    return Appearance(
        interior=interior,
        rim=interior * rng.choice([1, rng.uniform(0.7, 1.1)]),
        rim_width=rng.uniform(0.1, 0.4),
        dome=uniform_or_zero(rng, 0.6, -0.4, 0.3) * interior,
        halo=uniform_or_zero(rng, 0.3, 0, 0.12),
        relief=uniform_or_zero(rng, 0.4, 0, 0.3),
        light_angle=random_angle(rng),
    )


def dry(rng: Generator) -> Appearance:
    """The footprint of a bubble or a drop on a window, which reflects more light than the rest."""
    level = log_uniform(rng, 1.3, 3.5)
    return Appearance(interior=level, rim=level, grain=uniform_or_zero(rng, 0.6, 0, 0.05))


def dark_field(rng: Generator) -> Appearance:
    """A drop with a bright and often broken rim, from scattered light or a dyed interface."""
    return Appearance(
        interior=1 + uniform_or_zero(rng, 0.6, 0, 1.5),
        rim=log_uniform(rng, 3, 9),
        rim_width=log_uniform(rng, 0.05, 0.5),
        relief=uniform_or_zero(rng, 0.5, 0, 0.7),
        light_angle=random_angle(rng),
        gaps=uniform_or_zero(rng, 0.7, 0, 0.7),
        fading=uniform_or_zero(rng, 0.7, 0.3, 1.3),
        folds=uniform_or_zero(rng, 0.4, 2, 8),
        emits=True,
    )


def fluorescence(rng: Generator) -> Appearance:
    """A dyed drop, which is evenly bright in a confocal picture and domed otherwise."""
    level = log_uniform(rng, 1.4, 6)
    dome = uniform_or_zero(rng, 0.55, 0, 1.5) * (level - 1)
    grain = uniform_or_zero(rng, 0.4, 0, 0.12)
    return Appearance(interior=level, rim=level, dome=dome, grain=grain, emits=True)


def phase_field(rng: Generator) -> Appearance:
    """A drop in a slice through a simulation's field."""
    return Appearance(interior=5, rim=5, dome=uniform_or_zero(rng, 0.3, -0.6, 0.6), emits=True)


def vary(appearance: Appearance, amount: float, rng: Generator) -> Appearance:
    """Return a slightly different appearance, for another drop in the same picture."""
    interior, rim_width, contrast, halo, dome, relief, turn = rng.normal(0, amount, 7)
    contrast_range = 0.3 if appearance.opaque or appearance.front_lit else 1.2
    if appearance.side_fade:  # `light_angle` is then the wall's normal, which all drops share.
        turn = 0
    elif not appearance.front_lit:
        turn *= 3
    if not appearance.emits:
        appearance = replace(appearance, relief=min(appearance.relief + 0.6 * abs(relief), 1.2))
    return replace(
        appearance,
        interior=appearance.interior * np.exp(0.25 * interior),
        rim_width=min(appearance.rim_width * np.exp(0.7 * rim_width), 0.65),
        contrast=appearance.contrast * np.exp(-abs(contrast) * contrast_range),
        halo=appearance.halo * np.exp(halo),
        dome=appearance.dome + 0.25 * dome,
        light_angle=appearance.light_angle + turn,
    )
