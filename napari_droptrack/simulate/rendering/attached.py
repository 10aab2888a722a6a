"""Random close-ups: one drop that is free, on a fibre, on a needle, or on a surface.

Positions and directions are complex numbers x + iy in px, and `size` is the picture's side.
The outline of an attached drop ends at its needle or its baseline.
"""

import numpy as np
from numpy.random import Generator

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.geometry import to_points
from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.noise import log_uniform, random_angle, value_noise
from napari_droptrack.simulate.rendering.layouts import (
    Layout,
    free_shape,
    slanted_or_axial_direction,
)
from napari_droptrack.simulate.rendering.rig import fitting, rod

_STEP_RADII = 0.02  # along a meridian


def _near_middle(rng: Generator, size: int) -> complex:
    return size * complex(*rng.normal(0.5, 0.05, 2))


def close_up(rng: Generator, size: int) -> Layout:
    """Place one drop that may fill the picture, or a smaller one on a fibre that crosses it."""
    centre = _near_middle(rng, size)
    if rng.random() < 0.7:
        radius = size * rng.uniform(0.25, 0.5)
        return Layout([shapes.place(free_shape(rng, 0.15), centre, radius, random_angle(rng))])
    radius, along = size * rng.uniform(0.1, 0.33), slanted_or_axial_direction(rng)
    drop = shapes.place(shapes.ellipse(rng.uniform(1, 1.3)), centre, radius, np.angle(along))
    half_width = rng.uniform(0.02, 0.1) * radius + 0.6
    return Layout([drop], solids=[rod(centre - size * along, along, half_width, 2 * size)])


def _meridian(bond: float) -> tuple[np.ndarray, np.ndarray]:
    """Integrate the Young-Laplace equation from the apex, in units of its radius of curvature.

    The Bond number is positive for a sessile drop, and negative for a pendant one. Returns the
    points, with the axis along +x, and the angle through which the tangent has turned at each.
    """
    point, angle = _STEP_RADII * 1j, _STEP_RADII
    rows = [(point, angle)]
    while point.imag > _STEP_RADII / 2 and angle < np.pi and point.real < 3.2:
        turn = _STEP_RADII * (2 + bond * point.real - np.sin(angle) / point.imag)
        point += _STEP_RADII * 1j * np.exp(-1j * (angle + turn / 2))
        angle += turn
        rows.append((point, angle))
    points, angles = np.transpose(rows)
    return points, angles.real


def _closed(side: np.ndarray) -> np.ndarray:
    """Return the outline of a body with this meridian, which starts on the real axis."""
    return np.concatenate([side.conj(), side[::-1]])


def pendant(rng: Generator, size: int) -> Layout:
    """Place a drop that hangs from a needle, or a bubble that stands on one."""
    side, _ = _meridian(bond=-rng.uniform(0.03, 0.55))
    narrowing = np.flatnonzero(np.diff(side.imag) < 0)  # from the equator to the neck
    is_wide_enough = side.imag[narrowing] > 0.12
    side = side[: narrowing[int(is_wide_enough.sum() * rng.uniform(0.45, 0.99))]]
    scale = size * rng.uniform(0.18, 0.92) / side.real[-1]
    up = slanted_or_axial_direction(rng)
    apex = _near_middle(rng, size) - up * scale * side.real[-1] / 2
    drop = geometry.resample([to_points(apex + up * scale * _closed(side))])[0]
    half_width = scale * side.imag[-1] * rng.choice([1, rng.uniform(1, 1.35)])
    needle = rod(apex + up * (scale * side.real[-1] - 0.5), up, half_width, 2 * size)
    return Layout([drop], solids=[needle])


def sessile(rng: Generator, size: int) -> Layout:
    """Place a drop on a surface that is seen edge on. It may mirror the drop, or be rough."""
    whole, angles = _meridian(bond=log_uniform(rng, 0.01, 2))
    contact_degrees = rng.uniform(35, 168)
    side = whole[angles < np.radians(contact_degrees)]
    height, half_width = side.real[-1], side.imag.max()
    scale = size * log_uniform(rng, 0.07, 0.42) / half_width
    down = 1j ** rng.integers(4) * np.exp(1j * rng.normal(0, 0.03))
    foot = _near_middle(rng, size) + down * scale * height / 2

    def placed(body: np.ndarray) -> np.ndarray:
        return geometry.resample([to_points(foot + down * scale * (body - height))])[0]

    layout = Layout([placed(_closed(side))])
    horizon = 0.0  # the surface's far edge lies this many px below the baseline
    # Near a right angle, a drop with its mirror image could not be told from a free one.
    if abs(contact_degrees - 90) > 25 and rng.random() < 0.4:
        mirrored = np.append(side, 2 * height - side[::-1].conj())
        layout.bodies[0] = placed(_closed(mirrored))
        horizon = scale * height * rng.uniform(0.1, 0.7)
    elif rng.random() < 0.7:  # The base then gets no rim.
        layout.spheres = [placed(_closed(whole))]
    if horizon or rng.random() < 0.85:
        along = np.linspace(-size, size, 400)
        roughness_px = rng.choice([0, 0, log_uniform(rng, 0.2, 3)])
        top = horizon - 0.5 + roughness_px * value_noise(rng, (1, 400), log_uniform(rng, 1, 20))[0]
        edge = np.append(top + 1j * along, 2 * size + 1j * along[[-1, 0]])[::-1]
        layout.solids.append(geometry.resample([to_points(foot + down * edge)], 1200)[0])
    else:  # The surface is the picture's own edge.
        shift = to_points(np.array(down * size / 2 + size * (0.5 + 0.5j) - foot))
        layout = Layout([layout.drops[0] + shift])
        foot += geometry.to_complex(shift)
    if rng.random() < 0.6:  # A needle feeds the drop, or has left it.
        gap = rng.choice([-0.1 * scale * height, rng.uniform(3, 50)], p=[0.3, 0.7])
        tip = foot - down * (scale * height + gap)
        width = scale * half_width * rng.uniform(0.06, 0.35) + 0.6
        layout.solids.append(fitting(tip, -down, width, size, rng))
    return layout
