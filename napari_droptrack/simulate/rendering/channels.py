"""Random layouts between walls: trains in a channel, and bubbles along the top of a pipe.

Positions and directions are complex numbers x + iy in px, and `size` is the picture's side.
"""

import numpy as np
from numpy.random import Generator

from napari_droptrack.outlines.geometry import to_complex, to_points
from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.noise import (
    log_uniform,
    pixel_grid,
    random_angle,
    random_direction,
    random_point,
)
from napari_droptrack.simulate.rendering.layouts import Layout, free_shape


def train(rng: Generator, size: int) -> Layout:
    """Place a train of drops, bullets or slugs, at times with its junction and its jet."""
    half_width = log_uniform(rng, 4.5, 48)
    angle = rng.choice([0, np.pi / 2, random_angle(rng)]) + rng.normal(0, 0.02)
    direction = np.exp(1j * angle)
    origin = size * (0.25 + 0.25j) + random_point(rng, size) / 2
    along = (pixel_grid(size) - origin) / direction  # The real part runs with the flow.
    width = half_width * rng.choice([rng.uniform(0.92, 1.12), rng.uniform(1.1, 2.5)], p=[0.7, 0.3])
    # Each lane is the offset of a parallel channel, and `depth` is the distance inside the walls.
    lanes = [0.0] if rng.random() < 0.7 else rng.uniform(2.8, 5) * width * np.array([0, -1, 1])
    flare = np.maximum(along.real, 0) * rng.choice([0, rng.uniform(0, 0.3)], p=[0.85, 0.15])
    depth = np.max([width + flare - np.abs(along.imag - lane) for lane in lanes], axis=0)

    layout = Layout([])
    start = -size + rng.uniform(0, 8 * half_width)  # Where the first drop begins.
    if len(lanes) == 1 and rng.random() < 0.65:  # Side channels join it, and a jet forms there.
        junction = rng.uniform(-0.45, 0.1) * size
        rounding = width * log_uniform(rng, 0.02, 0.5)
        first_slant = rng.choice([0, rng.uniform(-1, 1)])
        further_slants = rng.uniform(-1.2, 1.2, rng.integers(2))
        for slant in [first_slant, *further_slants]:
            branch = (along - junction + 3 * abs(slant) * width) * np.exp(1j * slant)
            inlet = width * rng.uniform(0.5, 1.5) - np.abs(branch.real)
            depth = rounding * np.logaddexp(depth / rounding, inlet / rounding)  # A soft maximum.
        start = junction + rng.uniform(0, 4) * half_width
        layout.jets.append(to_points(origin + direction * _jet(start, half_width, size, rng)))
        start += half_width * rng.uniform(1.3, 4)
    elif rng.random() < 0.3:  # The channel opens from a narrow inlet.
        mouth = rng.uniform(-0.5, 0) * size
        depth = np.maximum(np.minimum(depth, along.real - mouth), depth - 0.7 * width)
        start = mouth + 2
    layout.within_walls = depth

    family = rng.choice(["circle", "bullet", "slug"], p=[0.25, 0.2, 0.55])
    shape = shapes.FAMILIES[family](rng)
    y, x = shape.T
    radius = half_width / y.max()
    length = radius * np.ptp(x)
    gap = half_width * log_uniform(rng, 0.1, 7)
    if rng.random() >= 0.92:  # Some channels are empty.
        return layout
    for lane in lanes:
        first = start + length / 2 + (rng.uniform(0, length) if lane else 0)
        for position in np.arange(first, size, length + gap):
            centre = origin + direction * (position + 1j * lane)
            drop = shapes.place(shape, centre, radius, angle)
            if width > 1.3 * half_width and rng.random() < 0.15:  # This drop is still deformed.
                smaller = min(0.7 * radius, (length + 2 * gap) / 5)
                drop = shapes.place(free_shape(rng, 1), centre, smaller, angle + np.pi)
            layout.drops.append(drop)
    return layout


def _jet(tip: float, half_width: float, size: int, rng: Generator) -> np.ndarray:
    """Return a thread that enters from beyond the picture and ends in a bulb centred on `tip`."""
    x = tip + half_width - np.linspace(0, 1, 150) ** 2 * 2 * size
    bulb = np.sqrt(np.maximum(half_width**2 - (x - tip) ** 2, 0))
    neck = rng.uniform(0.2, 0.7)
    full_width_at = half_width * rng.uniform(3, 8)
    thread = half_width * np.interp(tip - x, [0, half_width, full_width_at], [0, neck, 0.9])
    side = x + 1j * (bulb**4 + thread**4) ** 0.25
    other_side = side[:0:-1].conj()
    return np.concatenate([side, other_side])


def along_wall(rng: Generator, size: int) -> Layout:
    """Place bubbles or drops that are flattened against a wall, and small ones in the open."""
    direction = rng.choice([random_direction(rng), 1j ** rng.integers(4)])
    origin = size * (0.5 + 0.5j) - 1j * direction * size * rng.uniform(0.05, 0.35)
    layout = Layout([], within_walls=((pixel_grid(size) - origin) / direction).imag)
    typical = log_uniform(rng, 9, 36)
    position = -0.7 * size
    deepest = 0.0
    pressing = rng.uniform(0.02, 0.45)  # The wall flattens this share of a drop's height.
    bodies = []  # In these coordinates the wall is the real axis.
    while position < 0.7 * size:
        aspect = rng.uniform(1, 6)
        shape = rng.choice([shapes.ellipse(aspect), shapes.slug(2 * (aspect - 1) + 0.01)])
        body = to_complex(shape) * typical * np.exp(rng.normal(0, 0.3))
        length, height = np.ptp(body.real), np.ptp(body.imag)
        bodies.append(body + complex(position + length / 2, (0.5 - pressing) * height))
        position += length + typical * log_uniform(rng, 0.03, 3)
        deepest = max(deepest, bodies[-1].imag.max())
    for _ in range(rng.choice([0, 8, 40])):
        radius = log_uniform(rng, 2.5, 8)
        centre = complex(rng.uniform(-0.6, 0.6) * size, deepest + radius + rng.uniform(0, size / 2))
        bodies.append(centre + radius * to_complex(shapes.ellipse()))
    for body in bodies:
        rounding = 0.03 * np.ptp(body.imag)
        pressed = body.real + 1j * rounding * np.logaddexp(0, body.imag / rounding)
        layout.drops.append(to_points(origin + direction * pressed))
    if rng.random() < 0.5:
        layout.spheres = [to_points(origin + direction * body) for body in bodies]
    return layout
