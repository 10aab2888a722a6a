"""Families of droplet shapes. Each is centred, has unit equal-area radius and points along +x.

An outline is a (POINTS, 2) array of (y, x). While it is built, its points are complex, z = x + iy.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.geometry import to_complex, to_points
from napari_droptrack.simulate.noise import log_uniform

# Every family is made by deforming the points (_COS, _SIN) of the unit circle.
_ANGLES = np.linspace(0, 2 * np.pi, geometry.POINTS, endpoint=False)
_COS = np.cos(_ANGLES)
_SIN = np.sin(_ANGLES)


def _to_unit_outline(z: np.ndarray) -> np.ndarray:
    """Return the points evenly spaced, centred, and scaled to an equal-area radius of 1."""
    outline = geometry.resample([to_points(z)])[0]
    return (outline - geometry.centroid(outline)) / geometry.radius(outline)


def ellipse(aspect: float = 1.0) -> np.ndarray:
    return to_points(np.sqrt(aspect) * _COS + 1j * _SIN / np.sqrt(aspect))


def slug(body: float, nose: float = 1.0, tail: float = 1.0, taper: float = 0.0) -> np.ndarray:
    """Return a straight body between elliptical caps. Lengths are in half-widths.

    The nose is the cap at +x. The half-width falls by `taper` from the tail's end to the nose's.
    """
    is_nose = _COS > 0
    x = np.where(is_nose, body / 2 + nose * _COS, -body / 2 + tail * _COS)
    half_width = 1 - taper * x / np.ptp(x)
    return _to_unit_outline(x + 1j * _SIN * half_width)


def bullet(nose: float = 1.4, tail: float = 0.45) -> np.ndarray:
    return slug(0, nose, tail)


def dumbbell(spacing: float = 2.2, neck: float = 0.4, ratio: float = 1.0) -> np.ndarray:
    """Return lobes of radius 1 and `ratio`, `spacing` apart. The neck's radius is neck × ratio."""
    length = 1 + spacing + ratio
    x = -1 + (_COS + 1) / 2 * length  # The lobes' centres are at x = 0 and x = spacing.
    # These are the squared half-widths of the three parts, each 0 beyond its ends.
    left = np.maximum(1 - x**2, 0)
    right = np.maximum(ratio**2 - (x - spacing) ** 2, 0)
    between_centres = np.clip(2 * np.minimum(x, spacing - x), 0, 1)
    bridge = (neck * ratio) ** 2 * between_centres
    half_width = (left**2 + right**2 + bridge**2) ** 0.25  # A soft maximum rounds the joins.
    return _to_unit_outline(x + 1j * np.sign(_SIN) * half_width)


def tadpole(length: float, tail: float) -> np.ndarray:
    """Return a head of radius 1 that tapers, over `length`, to an end of radius `tail`."""
    circle = _COS + 1j * _SIN
    # Straight flanks join the two circles, and touch both at the angle with this cosine.
    cosine_at_flank = (1 - tail) / length
    is_head = cosine_at_flank > _COS
    return _to_unit_outline(np.where(is_head, circle, tail * circle + length))


def cap(angle: float, aspect: float = 1.0) -> np.ndarray:
    """Return a spherical cap of this half-angle, with a flat base and sharp corners."""
    arc = np.exp(1j * angle * np.linspace(-1, 1, geometry.POINTS))
    return _to_unit_outline(arc.real + 1j * aspect * arc.imag)


def beaded(places: np.ndarray, radii: np.ndarray, thread: float) -> np.ndarray:
    """Return beads at these places along x, on a thread of this half-width. It is not scaled."""
    start, end = places[0] - radii[0], places[-1] + radii[-1]
    x = start + (end - start) * (1 + np.cos(np.linspace(0, np.pi, 2 * geometry.POINTS))) / 2
    squares = np.maximum(radii[:, None] ** 2 - (x - places[:, None]) ** 2, 0)
    on_thread = np.clip(np.minimum(x - start, end - x) / radii[[0, -1]].min(), 0, 1)
    side = x + 1j * ((squares**3).sum(axis=0) + (thread * on_thread) ** 6) ** (1 / 6)
    return geometry.resample([to_points(np.append(side, side[-2:0:-1].conj()))])[0]


def thin_tailed(rng: Generator) -> np.ndarray:
    """Return a head of radius 1 at the origin, whose thin tail may end in a bead."""
    thread = rng.uniform(0.06, 0.2)
    bead = min(thread * rng.uniform(1, 3.5), 0.55)
    return beaded(np.array([0, log_uniform(rng, 1.6, 6)]), np.array([1, bead]), thread)


def ligament(rng: Generator) -> np.ndarray:
    """Return a bent thread with swellings, as the Rayleigh-Plateau instability makes."""
    count = rng.integers(2, 6)
    places = rng.uniform(1.3, 3.2, count).cumsum()
    shape = beaded(places, rng.uniform(0.6, 1.15, count), thread=rng.uniform(0.35, 0.65))
    return bend(_to_unit_outline(to_complex(shape)), rng.normal(0, 0.15))


def crumple(outline: np.ndarray, amount: float, rng: Generator) -> np.ndarray:
    """Wrinkle an outline by about `amount` of its radius, in shorter waves than `wobble` makes."""
    modes = np.arange(4, 12)[:, None]
    waves = np.cos(modes * _ANGLES + rng.uniform(0, 2 * np.pi, modes.shape)) * 4 / modes
    outward = (amount * rng.normal(size=len(modes)) @ waves)[:, None] * geometry.normals(outline)
    return _to_unit_outline(to_complex(outline + outward))


def wobble(outline: np.ndarray, amount: float, rng: Generator) -> np.ndarray:
    """Dent an outline smoothly, by about `amount` of its radius."""
    modes = np.arange(2, 6)[:, None]  # Waves per turn.
    phases = rng.uniform(0, 2 * np.pi, modes.shape)
    waves = np.cos(modes * _ANGLES + phases) * 2 / modes  # (modes, points), the shorter the weaker
    amplitudes = amount * rng.normal(size=len(modes))
    return _to_unit_outline(to_complex(outline) * np.exp(amplitudes @ waves))


def bend(outline: np.ndarray, curvature: float) -> np.ndarray:
    """Bend an outline's x axis into a parabola. `curvature` is in inverse radii."""
    z = to_complex(outline)
    return _to_unit_outline(z + 0.5j * curvature * z.real**2)


def place(outline: np.ndarray, centre: complex, radius: float, angle: float = 0.0) -> np.ndarray:
    """Scale an outline by `radius`, turn it by `angle`, and move it to the centre x + iy."""
    return to_points(centre + radius * np.exp(1j * angle) * to_complex(outline))


def _random_slug(rng: Generator) -> np.ndarray:
    nose = rng.uniform(0.7, 1.35)
    tail = nose * rng.uniform(0.6, 1)
    return slug(log_uniform(rng, 0.3, 8), nose, tail, taper=rng.uniform(0, 0.25) * rng.random())


def _random_bullet(rng: Generator) -> np.ndarray:
    body = rng.uniform(0, 1) * rng.random()
    return slug(body, nose=rng.uniform(1, 1.7), tail=rng.uniform(0.4, 0.95))


def random_cap(rng: Generator) -> np.ndarray:
    shape = cap(rng.uniform(0.9, 2.2), aspect=rng.uniform(1, 1.3))
    return wobble(geometry.low_pass(shape, int(log_uniform(rng, 4, 30))), rng.uniform(0, 0.03), rng)


def _random_dumbbell(rng: Generator) -> np.ndarray:
    return dumbbell(rng.uniform(1.5, 3), neck=rng.uniform(0.25, 0.75), ratio=rng.uniform(0.7, 1))


FAMILIES: dict[str, Callable[[Generator], np.ndarray]] = {
    "circle": lambda rng: ellipse(rng.uniform(1, 1.08)),
    "ellipse": lambda rng: ellipse(log_uniform(rng, 1.05, 3)),
    "bullet": _random_bullet,
    "slug": _random_slug,
    "dumbbell": _random_dumbbell,
}


def random_shapes(count: int, seed: int = 0, shares: Sequence[float] | None = None) -> np.ndarray:
    """Return slightly dented outlines from all `FAMILIES`, in equal or the given shares."""
    rng = np.random.default_rng(seed)
    drawn = (FAMILIES[family](rng) for family in rng.choice(list(FAMILIES), count, p=shares))
    return np.stack([wobble(shape, 0.004 * rng.random(), rng) for shape in drawn])


def random_straining(count: int, seed: int = 0) -> np.ndarray:
    """Return the shapes of a drop that strains until it breaks, at both ends or at one."""
    rng = np.random.default_rng(seed)

    def stretched() -> np.ndarray:
        return ellipse(log_uniform(rng, 1, 6))

    def pinching(other_lobe: float) -> np.ndarray:
        thread = other_lobe * rng.uniform(0.2, 0.9)
        places, radii = np.array([0, log_uniform(rng, 1.2, 7)]), np.array([1, other_lobe])
        return _to_unit_outline(to_complex(beaded(places, radii, thread)))

    families = (
        stretched,
        lambda: pinching(rng.uniform(0.9, 1)),
        lambda: pinching(rng.uniform(0.15, 0.6)),
        lambda: tadpole(rng.uniform(1, 5), tail=rng.uniform(0.1, 0.5)),
    )
    chosen = rng.choice(len(families), count, p=[0.2, 0.35, 0.3, 0.15])
    return np.stack([wobble(families[family](), 0.004 * rng.random(), rng) for family in chosen])


def random_meridians(count: int, seed: int) -> np.ndarray:
    """Return axial sections of spheres, prolate and oblate spheroids, and bullets."""
    rng = np.random.default_rng(seed)

    def random_bullet() -> np.ndarray:
        deformation = rng.uniform(0.3, 1)
        body = rng.uniform(0, 1.6) * deformation
        return slug(body, nose=1 + 0.5 * deformation, tail=1 - 0.55 * deformation)

    families = (
        lambda: ellipse(log_uniform(rng, 0.95, 1.05)),
        lambda: ellipse(log_uniform(rng, 1, 3)),
        lambda: ellipse(log_uniform(rng, 0.35, 1)),
        random_bullet,
    )
    chosen = rng.choice(len(families), count, p=[0.08, 0.27, 0.25, 0.4])
    return np.array([families[family]() for family in chosen])
