"""Link droplets a picture at a time, with no search radius to set.

Each track predicts its next place from its own velocity. A new track borrows the velocity of a
similar droplet nearby, or at first the shift that fits all the droplets.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from napari_droptrack.outlines.geometry import to_points
from napari_droptrack.support.columns import Columns
from napari_droptrack.tracking import shifts
from napari_droptrack.tracking.matching import Pairs, Sightings, match, nearest, unused

MEMORY = 3  # pictures that a moving droplet may be missed for, while others are seen
LONGEST_MEMORY = 100  # at rest, or while the view is blank
LOOK_AHEAD = 8  # pairs of pictures, on which a first shift is judged,
ENOUGH_SIGHTINGS = 600  # unless fewer hold so many
AT_REST = 0.05  # radii per picture
STILL = 0.1  # radii, in all
AGILITY = 0.7  # the weight of the latest step in a track's velocity
FAR_LARGER = 2.0  # in radius; such droplets move in their own way
SIZE_AS_DISTANCE = 6.0  # typical radii for a factor of e in size, when a velocity is borrowed
SURPRISING = 0.45  # the share of the expected area that is found, below which the flow was jolted
# Last resorts, as (reach in radii, tolerance in the log of the radius).
SWELLING = (0.15, 1.3)  # a bubble that grows or collapses in its place
WANDERING = (2.5, 0.05)  # a droplet that has no steady course
STRAYING = (6.0, 0.05)  # a new droplet that goes its own way
SPRAY = 0.15  # the share of the moving droplets' area that is plainly seen again
FEWEST_IN_SPRAY = 20  # sightings
LASTING_IN_SPRAY = 4  # links
SLOW_IN_SPRAY = 0.3  # radii per picture

Step = tuple[float, Sightings]  # a picture's time, and what it shows


@dataclass
class _Tracks(Columns):
    id: np.ndarray
    time: np.ndarray
    position: np.ndarray
    radius: np.ndarray
    cut: np.ndarray
    velocity: np.ndarray
    measured: np.ndarray  # whether the velocity is the track's own
    missed: np.ndarray  # pictures since it was seen, in which others were
    origin: np.ndarray
    depth: np.ndarray  # NaN in a picture
    climb: np.ndarray  # its last change, which is expected again

    @classmethod
    def start(cls, ids: np.ndarray, time: float, seen: Sightings) -> "_Tracks":
        zeros = np.zeros(len(ids), int)
        depth = seen.depth if len(seen.depth) else zeros + np.nan
        unmoved = zeros + 0j, zeros > 0, zeros, seen.position, depth, zeros + 0.0
        return cls(ids, zeros + float(time), *seen[:3], *unmoved)

    @property
    def sightings(self) -> Sightings:
        flat = Sightings(self.position, self.radius, self.cut & ~self.measured)
        is_deep = len(self) and not np.isnan(self.depth[0])
        return flat._replace(depth=self.depth + self.climb) if is_deep else flat

    @property
    def at_rest(self) -> np.ndarray:
        return self.measured & (np.abs(self.velocity) < AT_REST * self.radius) & ~self.cut


def _lenders(needy: _Tracks, flow: _Tracks) -> np.ndarray:
    """For each, the track of a similar size that is nearest, or that came straight from there."""
    # The edge hides a cut droplet's size, so it counts as typical, not as a cell.
    typical = (flow.radius**3).sum() / (flow.radius**2).sum()
    radius = np.where(needy.cut, np.maximum(needy.radius, typical), needy.radius)
    straight = np.abs(np.angle((flow.position - flow.origin) * flow.velocity.conj())) < 0.3
    origins = np.where(straight, flow.origin, flow.position)
    wanted, *known = (
        np.array([z.real, z.imag, SIZE_AS_DISTANCE * typical * np.log(r)]).T
        for z, r in ((needy.position, radius), (flow.position, flow.radius), (origins, flow.radius))
    )
    return nearest(wanted, np.concatenate(known), 1)[:, 0] % len(flow)


class Linker:
    """`view` is the picture's width + i·height. Times are in pictures, and never fall.

    The evidence for a spray is multiplied by `fading` at each step.
    """

    def __init__(
        self, view: complex, direction: complex = 0j, first_id: int = 0, fading: float = 1.0
    ) -> None:
        self._fading = np.array([fading, fading, fading, 1])
        self.view = view
        self.next_id = first_id
        self._direction = direction
        nothing = Sightings(np.empty(0, complex), np.empty(0), np.empty(0, bool))
        self._live = self._flow = _Tracks.start(np.empty(0, int), 0, nothing)
        self._last: Step = (-np.inf, nothing)
        self._jolt = np.nan + 0j  # the droplets' velocity in the last step, if they were jolted
        self._usual_difference = np.inf  # between a droplet's sizes in two pictures
        self._evidence = np.zeros(4)  # areas: resting, moving, plainly seen again; and a count

    @property
    def sees_spray(self) -> bool:
        """Whether the links so far are no better than chance, as no drop is seen twice."""
        resting, moving, seen_again, count = self._evidence.tolist()
        return count >= FEWEST_IN_SPRAY and moving > resting / 2 and seen_again < SPRAY * moving

    def step(self, time: float, seen: Sightings, ahead: Sequence[Step] = ()) -> np.ndarray:
        """A track id for each sighting. Any pictures `ahead` help to find a first shift."""
        live = self._live
        memory = np.where(live.at_rest, LONGEST_MEMORY, MEMORY)
        lost = live.missed > memory
        if (stale := time - live.time > 1 + LONGEST_MEMORY).any():
            # After a pause in the recording, only what has never moved can be known again.
            still = live.at_rest & (np.abs(live.position - live.origin) < STILL * live.radius)
            live.velocity[stale & still] = 0
            lost |= stale & ~still
        if lost.any():
            live = self._live = live[~lost]
        if not live.measured.all():
            self._lend_velocities([self._last, (time, seen), *ahead])
        pairs, jolted = self._match(time, seen)
        if time > self._last[0]:
            self._weigh(seen, pairs, jolted)
            # One jolt, such as a bump or a frame that was dropped unsaid, is no change of speed.
            jolt = self._common_velocity(time, seen, pairs) if jolted else np.nan + 0j
            goes_on = abs(jolt - self._jolt) < 1 + max(abs(jolt), abs(self._jolt)) / 2
            agility = float(goes_on) if jolted else AGILITY
            self._jolt = jolt
            live.missed += len(seen.cut) > 0
        else:
            agility = AGILITY
        self._advance(pairs.before, time, seen.take(pairs.after), agility)
        self._last = time, seen
        return self._identify(time, seen, pairs)

    def new_ids(self, count: int) -> np.ndarray:
        self.next_id += count
        return np.arange(self.next_id - count, self.next_id)

    def _lend_velocities(self, steps: Sequence[Step]) -> None:
        live = self._live
        needy = np.flatnonzero(~live.measured)
        if len(flow := self._flow):
            live.velocity[needy] = flow.velocity[_lenders(live[needy], flow)]
            needy = needy[live.radius[needy] > FAR_LARGER * flow.radius.max()]
        else:
            needy = needy[live.velocity[needy] == 0]
        if len(needy) == 0 or live.radius[needy].max() < shifts.LARGE * live.radius.max():
            return
        moves = [(now - then, a, b) for (then, a), (now, b) in pairwise(steps) if now > then]
        interval = min((elapsed for elapsed, *_ in moves), default=1)
        large = live.radius[needy].max() / FAR_LARGER
        even = [
            (a.take(a.radius > large), b) for elapsed, a, b in moves if elapsed < 1.2 * interval
        ]
        enough = min(LOOK_AHEAD, 1 + ENOUGH_SIGHTINGS // len(live))
        if even := [(a, b) for a, b in even[:enough] if len(a.cut)]:
            moved = shifts.first_shifts(even, self._direction)
            own = nearest(to_points(live.position[needy]), to_points(even[0][0].position), 1)[:, 0]
            live.velocity[needy] = moved[own] / interval

    def _match(self, time: float, seen: Sightings) -> tuple[Pairs, bool]:
        """Also whether the droplets were jolted."""
        live = self._live
        before = live.sightings
        travel = usual = live.velocity * (time - live.time)
        pairs = match(before, usual, seen)
        if time > self._last[0] and len(self._flow):
            if self._most_are_missing(usual, seen, pairs) or self._note_sizes(seen, pairs):
                # Tracks that were missed before make poor leaders.
                doubted = before._replace(cut=before.cut | (live.missed > 0))
                travel = shifts.jolted_travel(doubted, usual, seen, self._direction)
            elif not self._direction and shifts.has_reversed(before, usual, seen, pairs):
                travel = -usual
        if travel is not usual:
            pairs = match(before, travel, seen)
        if before.cut[pairs.before].any():
            kept = ~self._sidesteps(travel, seen, pairs)
            pairs = Pairs(*(own[kept] for own in pairs))
        own_travel = travel * (live.measured & ~live.at_rest)
        return self._completed(pairs, own_travel, seen), travel is not usual

    def _sidesteps(self, travel: np.ndarray, seen: Sightings, pairs: Pairs) -> np.ndarray:
        """Pairs that leap away from an edge along which the flow runs, as from a side channel."""
        was = self._live.sightings.take(pairs.before)
        off_centre = was.position - self.view / 2
        clearance = np.array([self.view.imag, self.view.real]) / 2 - np.abs(to_points(off_centre))
        nearest_is_level = clearance[:, 0] < clearance[:, 1]
        inward = -np.where(
            nearest_is_level, 1j * np.sign(off_centre.imag), np.sign(off_centre.real)
        )
        carried = travel[pairs.before] / inward
        leap = ((seen.position[pairs.after] - was.position) / inward).real
        return (
            was.cut
            & (np.abs(carried.imag) > 2 * np.abs(carried.real))
            & (leap > 2 + was.radius / 2)
        )

    def _completed(self, pairs: Pairs, travel: np.ndarray, seen: Sightings) -> Pairs:
        """With pairs of a track that has just been lost and a droplet that would be new."""
        live = self._live
        shaken = travel
        if shifts.FEWEST_FOR_ANY <= len(pairs.before) < min(len(live), len(seen.cut)):
            misses = seen.position[pairs.after] - (live.position + travel)[pairs.before]
            y, x = np.sort(to_points(misses), axis=0)[len(misses) // 2]
            shaken = travel + complex(x, y)
        for limits, moves, allowed in (
            (SWELLING, travel, True),
            (WANDERING, shaken, True),
            (STRAYING, shaken, ~live.measured),
        ):
            if len(pairs.before) == min(len(live), len(seen.cut)):
                break
            lost = unused(pairs.before, len(live)) & self._due(moves) & allowed
            new = unused(pairs.after, len(seen.cut)) & ~seen.cut
            if not (lost.any() and new.any()):
                break
            a, b, _ = match(live.sightings.take(lost), moves[lost], seen.take(new), *limits)
            more = (
                np.flatnonzero(lost)[a],
                np.flatnonzero(new)[b],
                np.full(len(a), limits is SWELLING),
            )
            pairs = Pairs(*map(np.append, pairs, more))
        return pairs

    def _due(self, travel: np.ndarray) -> np.ndarray:
        """The tracks that were whole in the last picture, and should be so again."""
        live = self._live
        off_centre = live.position + travel - self.view / 2
        clearance = np.minimum(
            self.view.real / 2 - np.abs(off_centre.real),
            self.view.imag / 2 - np.abs(off_centre.imag),
        )
        return (clearance > live.radius) & (live.missed == 0) & ~live.cut

    def _most_are_missing(self, travel: np.ndarray, seen: Sightings, pairs: Pairs) -> bool:
        due = self._live.radius**2 * self._due(travel)
        possible = min(due.sum(), seen.radius**2 @ ~seen.cut)
        return due[pairs.before].sum() < SURPRISING * possible

    def _note_sizes(self, seen: Sightings, pairs: Pairs) -> bool:
        """Returns whether the pairs differ far more in size than usual."""
        differences = np.sort(shifts.size_differences(self._live.sightings, seen, pairs))
        if len(differences) < shifts.FEWEST_FOR_ANY:
            return False
        difference = differences[len(differences) // 2] + shifts.LEAST_DIFFERENCE
        usual = self._usual_difference
        self._usual_difference = difference if np.isinf(usual) else 0.8 * usual + 0.2 * difference
        return difference > shifts.CLEARLY_UNLIKE * usual

    def _common_velocity(self, time: float, seen: Sightings, pairs: Pairs) -> complex:
        live = self._live[pairs.before]
        velocity = (seen.position[pairs.after] - live.position) / (time - live.time)
        return np.average(velocity, weights=live.radius**2) if len(live) else np.nan + 0j

    def _weigh(self, seen: Sightings, pairs: Pairs, jolted: bool) -> None:
        if np.isinf(self._last[0]):
            return
        area = seen.radius**2 * ~seen.cut
        again = area[pairs.after] * pairs.plain
        resting = again * self._live.at_rest[pairs.before]
        moving = area.sum() - resting.sum()
        # Some shift will always pair a few drops, but not most of them.
        by_chance = np.count_nonzero(again) < shifts.FEWEST_FOR_ANY or again.sum() < area.sum() / 2
        seen_again = 0 if jolted and by_chance else again.sum() - resting.sum()
        count = np.count_nonzero(area) - np.count_nonzero(resting)
        self._evidence = self._fading * self._evidence + np.array(
            [resting.sum(), moving, seen_again, count]
        )

    def _advance(self, rows: np.ndarray, time: float, seen: Sightings, agility: float) -> None:
        live = self._live
        elapsed = time - live.time[rows]
        clean = (elapsed > 0) & ~(live.cut[rows] | seen.cut)
        if agility and clean.any():
            moved = rows[clean]
            velocity = (seen.position[clean] - live.position[moved]) / elapsed[clean]
            weight = np.where(live.measured[moved], agility, 1)
            live.velocity[moved] += weight * (velocity - live.velocity[moved])
            live.measured[moved] = True
            # Specks at rest must not make us forget how the last large droplet moved.
            current = live[live.measured]
            larger = self._flow.radius > FAR_LARGER * current.radius.max()
            self._flow = _Tracks.join([current, self._flow[larger]]) if larger.any() else current
        # Once seen whole, a droplet keeps its size while the edge hides part of it.
        live.radius[rows] = np.where(seen.cut & live.measured[rows], live.radius[rows], seen.radius)
        live.time[rows] = time
        live.position[rows] = seen.position
        live.cut[rows] = seen.cut
        live.missed[rows] = 0
        if len(seen.depth):
            live.climb[rows] = (seen.depth - live.depth[rows]) / np.maximum(elapsed, 1)
            live.depth[rows] = seen.depth

    def _identify(self, time: float, seen: Sightings, pairs: Pairs) -> np.ndarray:
        ids = np.empty(len(seen.cut), int)
        ids[pairs.after] = self._live.id[pairs.before]
        if count := len(ids) - len(pairs.after):
            new = unused(pairs.after, len(ids))
            ids[new] = self.new_ids(count)
            self._live = _Tracks.join([self._live, _Tracks.start(ids[new], time, seen.take(new))])
        return ids


def link(
    frames: np.ndarray,
    times: np.ndarray,
    sightings: Sightings,
    view: complex,
    direction: complex = 0j,
) -> np.ndarray:
    """A track id per row. Rows are sorted by frame; `times` stay put where frames repeat."""
    bounds = np.append(np.flatnonzero(np.diff(frames, prepend=-1)), len(frames)).tolist()
    rows = [np.arange(start, stop) for start, stop in pairwise(bounds)]
    steps = [(float(times[own[0]]), sightings.take(own)) for own in rows]
    linker = Linker(view, direction)
    ids = np.empty(len(frames), int)
    for index, (own, step) in enumerate(zip(rows, steps, strict=True), start=1):
        ids[own] = linker.step(*step, steps[index : index + 4 * LOOK_AHEAD])
    return _without_chance_links(ids, times, sightings) if linker.sees_spray else ids


def _without_chance_links(ids: np.ndarray, times: np.ndarray, sightings: Sightings) -> np.ndarray:
    """Only what lasts and hardly moves keeps its track."""
    links = pd.DataFrame(
        {"time": times, "y": sightings.position.imag, "x": sightings.position.real}
    )
    steps = links.groupby(ids).diff()
    pace = (np.hypot(steps.y, steps.x) / steps.time.where(steps.time > 0)).groupby(ids)
    lasting = pace.transform("count") >= LASTING_IN_SPRAY
    lasting &= pace.transform("mean") < 1 + SLOW_IN_SPRAY * sightings.radius
    return links.groupby([ids, links.time.mask(lasting, -1)], sort=False).ngroup().to_numpy()
