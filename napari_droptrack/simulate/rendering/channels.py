"""Random layouts between walls: trains in a channel, and bubbles along the top of a pipe.

Positions and directions are complex numbers x + iy in px, and `size` is the picture's side.
A pixel's depth is its distance inside the walls, and is negative outside. So the maximum of two
depths joins two channels, and the minimum keeps only what they share.
"""

import numpy as np
from numpy.random import Generator

from napari_droptrack.outlines.geometry import to_complex, to_points
from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.noise import (
    log_uniform,
    pixel_grid,
    random_angle,
    random_point,
)
from napari_droptrack.simulate.rendering.layouts import (
    Layout,
    free_shape,
    slanted_or_axial_direction,
)


def train(rng: Generator, size: int) -> Layout:
    """Place a train of drops, bullets or slugs, at times with its junction and its jet."""
    drop_half_width = log_uniform(rng, 4.5, 48)
    angle = rng.choice([0, np.pi / 2, random_angle(rng)]) + rng.normal(0, 0.02)
    direction = np.exp(1j * angle)
    origin = size * (0.25 + 0.25j) + random_point(rng, size) / 2
    # In the channel's coordinates, the real part runs with the flow and the imaginary across it.
    pixels = (pixel_grid(size) - origin) / direction
    snug, loose = rng.uniform(0.92, 1.12), rng.uniform(1.1, 2.5)
    channel_half_width = drop_half_width * rng.choice([snug, loose], p=[0.7, 0.3])
    if rng.random() < 0.7:
        lane_offsets = np.zeros(1)
    else:  # Three channels run side by side.
        lane_offsets = rng.uniform(2.8, 5) * channel_half_width * np.array([0, -1, 1])
    wall_slope = rng.choice([0, rng.uniform(0, 0.3)], p=[0.85, 0.15])
    to_wall = channel_half_width + np.maximum(pixels.real, 0) * wall_slope
    depth = np.max([to_wall - np.abs(pixels.imag - offset) for offset in lane_offsets], axis=0)

    layout = Layout([], flow=direction)
    start = -size + rng.uniform(0, 8 * drop_half_width)  # Where the first drop begins.
    if len(lane_offsets) == 1 and rng.random() < 0.65:  # A jet forms at a junction.
        junction = rng.uniform(-0.45, 0.1) * size
        depth = _with_side_channels(depth, pixels - junction, channel_half_width, rng)
        jet_tip = junction + rng.uniform(0, 4) * drop_half_width
        jet = _jet(jet_tip, drop_half_width, size, rng)
        layout.jets.append(to_points(origin + direction * jet))
        start = jet_tip + drop_half_width * rng.uniform(1.3, 4)
    elif rng.random() < 0.3:  # The channel opens from a narrow inlet.
        mouth = rng.uniform(-0.5, 0) * size
        depth_past_mouth = np.minimum(depth, pixels.real - mouth)
        depth_in_inlet = depth - 0.7 * channel_half_width
        depth = np.maximum(depth_past_mouth, depth_in_inlet)
        start = mouth + 2
    layout.within_walls = depth

    family = rng.choice(["circle", "bullet", "slug"], p=[0.25, 0.2, 0.55])
    shape = shapes.FAMILIES[family](rng)
    y, x = shape.T
    radius = drop_half_width / y.max()
    length = radius * np.ptp(x)
    gap = drop_half_width * log_uniform(rng, 0.1, 7)
    if rng.random() >= 0.92:  # Some channels are empty.
        return layout
    has_room_to_deform = channel_half_width > 1.3 * drop_half_width
    for offset in lane_offsets:
        stagger = 0 if offset == 0 else rng.uniform(0, length)
        for position in np.arange(start + length / 2 + stagger, size, length + gap):
            centre = origin + direction * (position + 1j * offset)
            drop = shapes.place(shape, centre, radius, angle)
            if has_room_to_deform and rng.random() < 0.15:
                deformed = free_shape(rng, deformed_chance=1)
                smaller_radius = min(0.7 * radius, (length + 2 * gap) / 5)
                drop = shapes.place(deformed, centre, smaller_radius, angle + np.pi)
            layout.drops.append(drop)
    return layout


def _with_side_channels(
    depth: np.ndarray, from_junction: np.ndarray, half_width: float, rng: Generator
) -> np.ndarray:
    """Return the depth in a channel of this half-width, once one or two others cross it.

    `from_junction` is each pixel's offset from the crossing, in the main channel's coordinates.
    """
    rounding_px = half_width * log_uniform(rng, 0.02, 0.5)
    first_slant = rng.choice([0, rng.uniform(-1, 1)])  # In radians from a right angle.
    further_slants = rng.uniform(-1.2, 1.2, size=rng.integers(2))
    for slant in [first_slant, *further_slants]:
        upstream_shift = 3 * abs(slant) * half_width
        from_side_axis = ((from_junction + upstream_shift) * np.exp(1j * slant)).real
        side_depth = half_width * rng.uniform(0.5, 1.5) - np.abs(from_side_axis)
        depth = _soft_maximum(depth, side_depth, rounding_px)
    return depth


def _soft_maximum(first: np.ndarray | float, second: np.ndarray, rounding: float) -> np.ndarray:
    """Return the greater of two values, with the corner between them rounded over this width."""
    return rounding * np.logaddexp(first / rounding, second / rounding)


def _jet(tip: float, half_width: float, size: int, rng: Generator) -> np.ndarray:
    """Return a thread that enters from beyond the picture and ends in a bulb centred on `tip`."""
    # The points run upstream from the bulb's end, and are closest where it is most curved.
    x = tip + half_width - np.linspace(0, 1, 150) ** 2 * 2 * size
    # `bulb` and `thread` are the half-widths of those two parts at each x.
    bulb = np.sqrt(np.maximum(half_width**2 - (x - tip) ** 2, 0))
    neck_share = rng.uniform(0.2, 0.7)
    full_width_at = half_width * rng.uniform(3, 8)
    thread = half_width * np.interp(tip - x, [0, half_width, full_width_at], [0, neck_share, 0.9])
    side = x + 1j * (bulb**4 + thread**4) ** 0.25  # This is the wider of the two, smoothly joined.
    mirrored_side = side[1:][::-1].conj()
    return np.concatenate([side, mirrored_side])


def along_wall(rng: Generator, size: int) -> Layout:
    """Place bubbles or drops that are flattened against a wall, and small ones in the open."""
    direction = slanted_or_axial_direction(rng)
    origin = size * (0.5 + 0.5j) - 1j * direction * size * rng.uniform(0.05, 0.35)
    layout = Layout([], within_walls=((pixel_grid(size) - origin) / direction).imag)
    typical_radius = log_uniform(rng, 9, 36)
    position = -0.7 * size
    farthest_from_wall = 0.0
    pressing = rng.uniform(0.02, 0.45)  # The wall flattens this share of a drop's height.
    bodies = []  # The outlines before flattening, in coordinates where the wall is the real axis.
    while position < 0.7 * size:
        aspect = rng.uniform(1, 6)
        shape = rng.choice([shapes.ellipse(aspect), shapes.slug(2 * (aspect - 1) + 0.01)])
        body = to_complex(shape) * typical_radius * np.exp(rng.normal(0, 0.3))
        length, height = np.ptp(body.real), np.ptp(body.imag)
        bodies.append(body + complex(position + length / 2, (0.5 - pressing) * height))
        position += length + typical_radius * log_uniform(rng, 0.03, 3)
        farthest_from_wall = max(farthest_from_wall, bodies[-1].imag.max())
    for _ in range(rng.choice([0, 8, 40])):
        radius = log_uniform(rng, 2.5, 8)
        centre = complex(
            rng.uniform(-0.6, 0.6) * size, farthest_from_wall + radius + rng.uniform(0, size / 2)
        )
        bodies.append(centre + radius * to_complex(shapes.ellipse()))
    for body in bodies:
        from_wall = _soft_maximum(0, body.imag, rounding=0.03 * np.ptp(body.imag))
        pressed = body.real + 1j * from_wall
        layout.drops.append(to_points(origin + direction * pressed))
    if rng.random() < 0.5:  # The flat sides then get no rim.
        layout.spheres = [to_points(origin + direction * body) for body in bodies]
    return layout
