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

_MIN_INTRUSION_PX = 2  # A droplet is in view once it reaches farther than this into the picture.


class Motion(NamedTuple):
    """A row for each droplet in each frame. Outlines are whole, even outside the picture."""

    shape: tuple[int, int]  # The picture's height and width.
    frames: int  # The length of the movie.
    frame: np.ndarray  # (rows,), the frame that each row is in.
    identity: np.ndarray  # (rows,), which droplet each row shows.
    outlines: np.ndarray  # (rows, points, 2)

    @classmethod
    def of(
        cls, shape: tuple[int, int], frames: int, rows: Iterable[tuple[int, int, np.ndarray]]
    ) -> "Motion":
        """Collect rows of (frame, identity, outline), without those that are out of view."""
        last_pixel = np.array(shape) - 1
        seen = []
        for frame, identity, outline in rows:
            has_entered = (outline.max(axis=0) > _MIN_INTRUSION_PX).all()
            has_not_left = (outline.min(axis=0) < last_pixel - _MIN_INTRUSION_PX).all()
            if has_entered and has_not_left:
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
    """Simulate evenly spaced droplets that move right by `speed` px per frame.

    `variation` is the radii's relative standard deviation. `outline` is one from `shapes`, by
    default a circle, and `shape` is the picture's height and width.
    """
    rng = np.random.default_rng(seed)
    # The train reaches far enough upstream to feed every frame.
    leading_x = shape[1] - 0.37 * spacing
    starts = np.arange(leading_x, -speed * frames - spacing, -spacing)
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
    """Simulate lanes of touching drops that slide past each other, fastest in mid-channel."""
    rng = np.random.default_rng(seed)
    lanes = int(np.sqrt(drops))
    spacing = 2.1 * radius
    lane_pitch = 0.97  # In spacings.
    columns = drops // lanes + 1
    # An extra column for each frame waits upstream, and every other lane is staggered.
    lane, column = np.indices((lanes, columns + frames)).reshape(2, -1)
    stagger = lane % 2 / 2
    starts = spacing * (column - frames + stagger + 1j * (lane_pitch * lane + 0.6))
    across = 2 * lane / (lanes - 1) - 1  # From -1 at one wall to 1 at the other.
    speed = spacing * (0.15 + 0.25 * (1 - across**2))  # A parabolic profile, in px per frame.
    radii = radius * (1 + 0.02 * rng.normal(size=len(lane)))
    jitter = 0.04 * radius * rng.normal(size=(frames, len(lane), 2)) @ [1, 1j]
    centres = starts + speed * np.arange(frames)[:, None] + jitter
    rows = (
        (frame, drop, shapes.place(shapes.ellipse(), centre, float(radii[drop])))
        for (frame, drop), centre in np.ndenumerate(centres)
    )
    shape = int(spacing * (lane_pitch * lanes + 0.3)), int(spacing * columns)
    return Motion.of(shape, frames, rows)


def forks(
    count: int = 6, frames: int = 30, seed: int = 0
) -> tuple[Motion, list[tuple[str, int, float]]]:
    """Simulate lanes in which, by turns, a drop breaks up, two merge, or two only touch.

    Returns the motion, and a list of each true event's (kind, frame, y).
    """
    rng = np.random.default_rng(seed)
    lane_height = 70
    rows = []
    events = []
    for lane in range(count):
        kind = ("breakup", "coalescence", "touch")[lane % 3]
        event_frame = int(rng.integers(8, frames - 8))
        radius = rng.uniform(14, 20)
        volume_share = rng.uniform(0.25, 0.5)
        y = lane_height * (lane + 0.5)
        left_radius, right_radius = radius * np.cbrt([volume_share, 1 - volume_share])
        speed = rng.uniform(1, 4)
        whole_id, left_id, right_id = range(3 * lane, 3 * lane + 3)
        for frame in range(frames):
            centre = 80 + speed * frame + 1j * y
            frames_apart = _frames_apart(kind, frame, event_frame)
            if frames_apart < 0:  # The single drop stretches as it nears the event, then necks.
                stretched = shapes.ellipse(1 + 2 / frames_apart**2)
                unit_shape = shapes.dumbbell() if frames_apart == -1 else stretched
                rows.append((frame, whole_id, shapes.place(unit_shape, centre, radius)))
                continue
            parts = (left_id, -1, left_radius), (right_id, 1, right_radius)
            for identity, side, part_radius in parts:
                offset = side * (part_radius + 0.3 + 1.2 * frames_apart)
                drop = shapes.place(shapes.ellipse(), centre + offset, part_radius)
                rows.append((frame, identity, drop))
        if kind != "touch":
            events.append((kind, event_frame, y))
    rows.sort(key=lambda row: row[0])  # By frame.
    return Motion.of((lane_height * count, 160 + 4 * frames), frames, rows), events


def _frames_apart(kind: str, frame: int, event_frame: int) -> int:
    """Return how many frames two drops are from touching. It is negative while they are one."""
    if kind == "breakup":
        return frame - event_frame
    frames_to_contact = event_frame - 1 - frame
    if kind == "coalescence":
        return frames_to_contact
    return max(abs(frames_to_contact) - 2, 0)  # They touch for five frames, and part again.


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
    background_level, blur_px = 180, 0.6
    picture = background_level * ndimage.gaussian_filter(canvas, blur_px) + noise * rng.normal(
        size=shape
    )
    return picture.clip(0, 255).round().astype(np.uint8)


def film(
    motion: Motion, channel: float | None = None, noise: float = 1.5, seed: int = 0
) -> np.ndarray:
    """Render a motion as (frames, height, width) uint8, with walls `channel` px apart if given."""
    rng = np.random.default_rng(seed)
    ground = np.ones((motion.shape[0], 1))
    if channel is not None:
        from_middle = np.abs(np.arange(motion.shape[0]) - (motion.shape[0] - 1) / 2)
        from_wall = from_middle[:, None] - channel / 2 - 1.5  # A dark line lies 1.5 px outside.
        ground -= 0.5 * np.exp(-(from_wall**2) / 2)
    pictures = []
    for frame in range(motion.frames):
        outlines = motion.outlines[motion.frame == frame]
        pictures.append(photograph(outlines, motion.shape, rng, ground=ground, noise=noise))
    return np.stack(pictures)


def emulsion(size: int = 512, drops: int = 140, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return a picture of drops with log-normal sizes, and their true outlines."""
    rng = np.random.default_rng(seed)
    candidates = pixel_grid(size).ravel()[::7]  # Every seventh pixel may be a centre.
    clearance = np.full(len(candidates), np.inf)  # Each one's distance to the nearest drop's edge.
    outlines = []
    radii = rng.lognormal(np.log(12), 0.5, drops).clip(4, size / 8)
    for radius in sorted(radii, reverse=True):
        has_room = clearance > radius + 1
        if has_room.any():
            pixel = rng.choice(candidates[has_room])
            centre = pixel + complex(rng.random(), rng.random())
            clearance = np.minimum(clearance, np.abs(candidates - centre) - radius)
            unit_shape = shapes.ellipse(1 + rng.exponential(0.03))
            outlines.append(shapes.place(unit_shape, centre, radius, random_angle(rng)))
    return photograph(outlines, (size, size), rng), np.array(outlines)
