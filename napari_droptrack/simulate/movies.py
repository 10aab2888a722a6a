"""Moving droplets with known identities, and a plain camera to film them.

Centres are complex numbers x + iy in px, and outlines are (y, x) points.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.noise import pixel_grid, random_angle
from napari_droptrack.simulate.rendering import appearances
from napari_droptrack.simulate.rendering.painting import paint

BRIGHT_FIELD = appearances.Appearance(interior=1.05, rim=0.3, rim_width=0.14, dome=0.08, halo=0.05)


class Motion(NamedTuple):
    """A row for each droplet in each frame. Outlines are whole, even outside the picture."""

    shape: tuple[int, int]  # The picture's height and width.
    frames: int
    frame: np.ndarray
    identity: np.ndarray
    outlines: np.ndarray

    @classmethod
    def of(
        cls, shape: tuple[int, int], frames: int, rows: Iterable[tuple[int, int, np.ndarray]]
    ) -> "Motion":
        """Collect rows of (frame, identity, outline), without those that are out of view."""
        seen = []
        for frame, identity, outline in rows:
            low, high = outline.min(axis=0), outline.max(axis=0)
            if (high > 2).all() and (low < np.array(shape) - 3).all():
                seen.append((frame, identity, outline))
        frame_numbers, identities, outlines = map(np.array, zip(*seen, strict=True))
        return cls(shape, frames, frame_numbers, identities, outlines)


def train(
    frames: int = 60,
    speed: float = 12.0,
    spacing: float = 80.0,
    radius: float = 20.0,
    variation: float = 0.01,
    outline: np.ndarray | None = None,
    shape: tuple[int, int] = (96, 384),
    seed: int = 0,
) -> Motion:
    """Simulate evenly spaced droplets that move right by `speed` px per frame."""
    rng = np.random.default_rng(seed)
    starts = np.arange(shape[1] - 0.37 * spacing, -speed * frames - spacing, -spacing)
    radii = radius * (1 + variation * rng.normal(size=len(starts)))
    unit_shape = shapes.ellipse() if outline is None else outline
    middle = 1j * (shape[0] - 1) / 2
    rows = (
        (frame, drop, shapes.place(unit_shape, x + middle, radii[drop]))
        for frame in range(frames)
        for drop, x in enumerate(starts + speed * frame)
        if -spacing < x < shape[1] + spacing
    )
    return Motion.of(shape, frames, rows)


def packed_flow(frames: int = 20, drops: int = 500, radius: float = 9.0, seed: int = 0) -> Motion:
    """Simulate rows of touching drops that slide past each other, fastest in mid-channel."""
    rng = np.random.default_rng(seed)
    rows = int(np.sqrt(drops))
    spacing = 2.1 * radius
    columns = drops // rows + 1
    row, column = np.indices((rows, columns + frames)).reshape(2, -1)
    starts = spacing * (column - frames + row % 2 / 2 + 1j * (0.97 * row + 0.6))
    across = 2 * row / (rows - 1) - 1  # From -1 at one wall to 1 at the other.
    speed = spacing * (0.15 + 0.25 * (1 - across**2))
    radii = radius * (1 + 0.02 * rng.normal(size=len(row)))
    jitter = 0.04 * radius * rng.normal(size=(frames, len(row), 2)) @ [1, 1j]
    centres = starts + speed * np.arange(frames)[:, None] + jitter
    sightings = (
        (frame, drop, shapes.place(shapes.ellipse(), centre, float(radii[drop])))
        for (frame, drop), centre in np.ndenumerate(centres)
    )
    shape = int(spacing * (0.97 * rows + 0.3)), int(spacing * columns)
    return Motion.of(shape, frames, sightings)


def forks(
    count: int = 6, frames: int = 30, seed: int = 0
) -> tuple[Motion, list[tuple[str, int, float]]]:
    """Simulate lanes in which, by turns, a drop breaks up, two merge, or two only touch.

    Returns the motion, and a list of each true event's (kind, frame, y).
    """
    rng = np.random.default_rng(seed)
    rows = []
    events = []
    for lane in range(count):
        kind = ("breakup", "coalescence", "touch")[lane % 3]
        event_frame = int(rng.integers(8, frames - 8))
        radius = rng.uniform(14, 20)
        share = rng.uniform(0.25, 0.5)
        y = 70 * lane + 35.0
        part_radii = radius * np.cbrt([share, 1 - share])
        speed = rng.uniform(1, 4)
        for frame in range(frames):
            frames_apart = frame - event_frame if kind == "breakup" else event_frame - 1 - frame
            if kind == "touch":
                frames_apart = max(abs(frames_apart) - 2, 0)
            centre = 80 + speed * frame + 1j * y
            if frames_apart < 0:
                stretched = shapes.ellipse(1 + 2 / frames_apart**2)
                unit_shape = shapes.dumbbell() if frames_apart == -1 else stretched
                rows.append((frame, 3 * lane, shapes.place(unit_shape, centre, radius)))
                continue
            for index, side in enumerate((-1, 1)):
                offset = side * (part_radii[index] + 0.3 + 1.2 * frames_apart)
                drop = shapes.place(shapes.ellipse(), centre + offset, part_radii[index])
                rows.append((frame, 3 * lane + 1 + index, drop))
        if kind != "touch":
            events.append((kind, event_frame, y))
    rows.sort(key=lambda row: row[0])  # By frame.
    return Motion.of((70 * count, 160 + 4 * frames), frames, rows), events


def photograph(
    outlines: Iterable[np.ndarray],
    shape: tuple[int, int],
    rng: np.random.Generator,
    appearance: appearances.Appearance = BRIGHT_FIELD,
    ground: np.ndarray | float = 1.0,
    noise: float = 1.5,
) -> np.ndarray:
    """Render outlines as an 8-bit picture. `ground` is the background's relative brightness."""
    canvas = np.ones(shape) * ground
    for outline in outlines:
        paint(canvas, outline, appearance, rng)
    picture = 180 * ndimage.gaussian_filter(canvas, 0.6) + noise * rng.normal(size=shape)
    return picture.clip(0, 255).round().astype(np.uint8)


def film(
    motion: Motion, channel: float | None = None, noise: float = 1.5, seed: int = 0
) -> np.ndarray:
    """Render a motion as (frames, height, width) uint8, with walls `channel` px apart if given."""
    rng = np.random.default_rng(seed)
    ground = np.ones((motion.shape[0], 1))
    if channel is not None:
        from_middle = np.abs(np.arange(motion.shape[0]) - (motion.shape[0] - 1) / 2)
        ground -= 0.5 * np.exp(-((from_middle[:, None] - channel / 2 - 1.5) ** 2) / 2)
    pictures = []
    for frame in range(motion.frames):
        outlines = motion.outlines[motion.frame == frame]
        pictures.append(photograph(outlines, motion.shape, rng, ground=ground, noise=noise))
    return np.stack(pictures)


def emulsion(size: int = 512, drops: int = 140, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return a picture of drops with log-normal sizes, and their true outlines."""
    rng = np.random.default_rng(seed)
    candidates = pixel_grid(size).ravel()[::7]
    clearance = np.full(len(candidates), np.inf)
    outlines = []
    radii = rng.lognormal(np.log(12), 0.5, drops).clip(4, size / 8)
    for radius in sorted(radii, reverse=True):
        has_room = clearance > radius + 1
        if has_room.any():
            centre = rng.choice(candidates[has_room]) + complex(*rng.random(2))
            clearance = np.minimum(clearance, np.abs(candidates - centre) - radius)
            unit_shape = shapes.ellipse(1 + rng.exponential(0.03))
            outlines.append(shapes.place(unit_shape, centre, radius, random_angle(rng)))
    return photograph(outlines, (size, size), rng), np.array(outlines)
