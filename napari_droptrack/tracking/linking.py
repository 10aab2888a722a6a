"""Link droplets from picture to picture, with no search radius to set.

Each track predicts its next place from its own velocity. A new track borrows the velocity of a
similar droplet nearby, or at first the shift that best fits the next few pictures.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial import cKDTree

from napari_droptrack.outlines.geometry import to_points
from napari_droptrack.support.columns import Columns
from napari_droptrack.tracking.matching import LARGE, Sightings, common_shift, match, unused

MEMORY = 3  # pictures that a moving droplet may be missed for
MEMORY_AT_REST = 100
LOOK_AHEAD = 8  # pairs of pictures, on which a first shift is judged
AT_REST = 0.05  # radii per picture
TRAVEL_SLACK = 0.2  # of the predicted travel
AGILITY = 0.7  # the weight of the latest step in a track's velocity
FAR_LARGER = 2.0  # in radius; such droplets move in their own way
SIZE_AS_DISTANCE = 6.0  # typical radii for a factor of e in size, when a velocity is borrowed
SURPRISING = 0.45  # the share of the droplets' area that is matched, below which speeds are tried
CLEARLY_BETTER = 1.3  # times the matched area
STRAY_REACH = 6.0  # radii, for a droplet that goes its own way
STRAY_SIZE_TOLERANCE = 0.05  # in the log of the radius
SPEED_CHANGES = (0.7, 1.4, 0.35, 2.0, 0.0, 3.0, -1.0)  # tried in turn when the flow surprises


@dataclass
class _Tracks(Columns):
    id: np.ndarray
    time: np.ndarray
    position: np.ndarray
    radius: np.ndarray
    cut: np.ndarray
    velocity: np.ndarray
    measured: np.ndarray  # whether the velocity is the track's own

    @classmethod
    def start(cls, ids: np.ndarray, time: int, seen: Sightings) -> "_Tracks":
        zeros = np.zeros(len(ids), complex)
        return cls(ids, np.full(len(ids), time), *seen, zeros, zeros.astype(bool))

    def expect(self, time: int, speed: float = 1.0) -> tuple[Sightings, np.ndarray]:
        """Where the droplets should be, and how far off that may be."""
        travel = speed * self.velocity * (time - self.time)
        size_unknown = self.cut & ~self.measured
        return Sightings(self.position + travel, self.radius, size_unknown), TRAVEL_SLACK * np.abs(
            travel
        )


def link(
    frames: np.ndarray, exposures: np.ndarray, sightings: Sightings, direction: complex = 0j
) -> np.ndarray:
    """A track id per row. Rows are sorted by frame; `exposures` stays put where frames repeat."""
    bounds = np.append(np.flatnonzero(np.diff(frames, prepend=-1)), len(frames)).tolist()
    steps = [(int(exposures[a]), sightings.take(slice(a, b))) for a, b in pairwise(bounds)]
    ids = np.empty(len(frames), int)
    started = 0
    live = flow = _Tracks.start(ids[:0], 0, sightings.take(slice(0, 0)))
    for index, (time, seen) in enumerate(steps):
        at_rest = live.measured & (np.abs(live.velocity) < AT_REST * live.radius) & ~live.cut
        live = live[time - live.time <= 1 + np.where(at_rest, MEMORY_AT_REST, MEMORY)]
        if live.measured.any():
            # Specks at rest must not make us forget how the last large droplet moved.
            current = live[live.measured]
            flow = _Tracks.join([current, flow[flow.radius > FAR_LARGER * current.radius.max()]])
        if not live.measured.all():
            _borrow_velocities(live, flow, steps[index - 1 : index + 4 * LOOK_AHEAD], direction)
        rows, columns = _match(live, time, seen, direction)
        _advance(live, rows, time, seen.take(columns))
        own = ids[bounds[index] : bounds[index + 1]]
        new = unused(columns, len(seen.cut))
        own[columns] = live.id[rows]
        if new.any():
            own[new] = started + np.arange(new.sum())
            live = _Tracks.join([live, _Tracks.start(own[new], time, seen.take(new))])
            started = started + new.sum()
    return ids


def _borrow_velocities(
    live: _Tracks, flow: _Tracks, ahead: Sequence[tuple[int, Sightings]], direction: complex
) -> None:
    needy = np.flatnonzero(~live.measured)
    if len(flow):
        # The edge hides a cut droplet's size, so it counts as typical, not as a cell.
        typical = np.average(flow.radius, weights=flow.radius**2)
        radius = np.where(live.cut, np.maximum(live.radius, typical), live.radius)[needy]
        weight = SIZE_AS_DISTANCE * typical
        wanted = np.column_stack([to_points(live.position[needy]), weight * np.log(radius)])
        known = np.column_stack([to_points(flow.position), weight * np.log(flow.radius)])
        lender = cKDTree(known).query(wanted)[1]
        live.velocity[needy] = flow.velocity[lender]
        needy = needy[live.radius[needy] > FAR_LARGER * flow.radius.max()]
    else:
        needy = needy[live.velocity[needy] == 0]
    if len(needy) and live.radius[needy].max() > LARGE * live.radius.max():
        pairs = [(a, b) for (then, a), (now, b) in pairwise(ahead) if now - then == 1]
        large = live.radius[needy].max() / FAR_LARGER
        pairs = [(a.take(a.radius > large), b) for a, b in pairs[:LOOK_AHEAD]]
        live.velocity[needy] = common_shift(pairs, direction)


def _match(
    live: _Tracks, time: int, seen: Sightings, direction: complex
) -> tuple[np.ndarray, np.ndarray]:
    def attempt(speed: float) -> tuple[np.ndarray, np.ndarray]:
        expected, slack = live.expect(time, speed)
        return match(expected, seen, slack)

    def explained(pairs: tuple[np.ndarray, np.ndarray]) -> float:
        return float(area[pairs[1]].sum())

    area = seen.radius**2 * ~seen.cut
    pairs = attempt(1.0)
    recent = live.time >= time - 1
    if explained(pairs) < SURPRISING * min(
        area.sum(), (live.radius[recent & ~live.cut] ** 2).sum()
    ):
        for speed in SPEED_CHANGES:
            other = attempt(speed)
            if explained(other) > CLEARLY_BETTER * explained(pairs) and not (
                direction and speed < 0
            ):
                pairs = other
    rows, columns = pairs
    lost = np.flatnonzero(unused(rows, len(recent)) & recent & ~live.measured & ~live.cut)
    new = np.flatnonzero(unused(columns, len(area)) & ~seen.cut)
    if len(lost) and len(new):  # droplets that go their own way, as in a spray
        expected = Sightings(live.position[lost], live.radius[lost], live.cut[lost])
        a, b = match(expected, seen.take(new), STRAY_REACH * expected.radius, STRAY_SIZE_TOLERANCE)
        rows, columns = np.append(rows, lost[a]), np.append(columns, new[b])
    return rows, columns


def _advance(live: _Tracks, rows: np.ndarray, time: int, seen: Sightings) -> None:
    elapsed = time - live.time[rows]
    clean = (elapsed > 0) & ~(live.cut[rows] | seen.cut)
    moved = rows[clean]
    velocity = (seen.position[clean] - live.position[moved]) / elapsed[clean]
    live.velocity[moved] += np.where(live.measured[moved], AGILITY, 1) * (
        velocity - live.velocity[moved]
    )
    live.measured[moved] = True
    # Once seen whole, a droplet keeps its size while the edge hides part of it.
    live.radius[rows] = np.where(seen.cut & live.measured[rows], live.radius[rows], seen.radius)
    live.time[rows] = time
    live.position[rows] = seen.position
    live.cut[rows] = seen.cut
