"""Link droplets a picture at a time, with no search radius to set.

Each step predicts where the tracks should be, and assigns the sightings to them at the least cost.
If that goes badly, the droplets' common motion corrects the prediction, and it is tried again.
A sighting is one droplet in one picture, and is cut if the picture's edge hides part of it. A
link's miss is its distance from the prediction, and a link is clear if it has no close rival.

One compiled loop takes the steps. It stops only where it needs a vote on the common motion, which
is rare, and goes on from there once `Linker` has held the vote.
"""

import numpy as np

from napari_droptrack.support.compiling import compiled, nth_smallest
from napari_droptrack.tracking import prediction, shifts, spray
from napari_droptrack.tracking.aliasing import runs_backward, turned_round
from napari_droptrack.tracking.costs import match
from napari_droptrack.tracking.shifts import Picture, Voters, common_shifts, first_velocities
from napari_droptrack.tracking.space import NONE, SIGHTING, Box, Direction, Record, Sightings

LOOK_AHEAD_FRAMES = 32
MAX_MISS_ON_COURSE = 0.5  # in about the droplet's radius; `costs.py` has the exact unit
MIN_SHARE_ON_COURSE = 0.45  # of the expected droplets' area; with less, the prediction has failed
MISMATCH_GAIN = 0.2  # the weight of the latest picture in the usual mismatch of sizes
MAX_SAMPLE = 100  # about this many links are enough for a median

# The votes that a picture may need, in their order.
NO_VOTE, VELOCITY_VOTE, SHIFT_VOTE = range(3)

STATE = np.dtype(
    [
        ("next_id", int),
        ("time", float),  # of the last picture that was linked
        ("usual_mismatch", float),
        ("picture", int),  # the index of the picture at hand
        ("vote", int),  # the last vote that this picture asked for
    ]
)


class Linker:
    """Follows the droplets in a box. Times are counted in pictures, and never fall.

    Args:
        box: The view.
        direction: A unit vector that no flow runs against, if one is known.
        first_id: The id of the first track.
        fading: The factor on earlier evidence of a spray, at each step.
    """

    def __init__(
        self, box: Box, direction: Direction = None, first_id: int = 0, fading: float = 1.0
    ) -> None:
        self.box = box
        self._direction = direction
        self._state = np.array([(first_id, -np.inf, np.inf, 0, NO_VOTE)], STATE)[0]
        self._spray = np.array([(fading, 0, 0, 0, 0)], spray.EVIDENCE)[0]
        self._tracks = np.empty(0, prediction.TRACK)
        # The latest measured tracks, which lend velocities to new ones even after they have ended.
        self._flow = np.empty(0, prediction.TRACK)
        self._last_seen = np.empty(0, SIGHTING)

    @property
    def next_id(self) -> int:
        return int(self._state["next_id"])

    @property
    def sees_spray(self) -> bool:
        """Whether the links are no better than chance, as in a spray that shows each drop once."""
        return spray.is_spray(self._spray)

    def new_ids(self, count: int) -> np.ndarray:
        self._state["next_id"] += count
        return np.arange(self.next_id - count, self.next_id)

    def step(self, time: float, seen: Sightings) -> np.ndarray:
        """A track id for each sighting of one more picture."""
        return self.follow(np.array([time], float), np.array([0, len(seen)]), seen)

    def follow(self, times: np.ndarray, bounds: np.ndarray, sightings: Sightings) -> np.ndarray:
        """A track id for each sighting. Picture i has the rows from bounds[i] to bounds[i + 1]."""
        box, state, seen = self.box.record, self._state, sightings.records()
        ids = np.full(len(seen), NONE)
        state["picture"] = 0
        while True:
            self._tracks, self._flow = _follow(
                box, state, self._spray, self._tracks, self._flow, times, bounds, seen, ids
            )
            index = state["picture"]
            if index:
                self._last_seen = seen[bounds[index - 1] : bounds[index]]
            if index == len(times):
                return ids
            count = LOOK_AHEAD_FRAMES + 1 if state["vote"] == VELOCITY_VOTE else 1
            pictures = [
                Picture(times[ahead], sightings[bounds[ahead] : bounds[ahead + 1]])
                for ahead in range(index, min(index + count, len(times)))
            ]
            if state["vote"] == VELOCITY_VOTE:
                self._vote_on_velocities(pictures)
            else:
                self._vote_on_shifts(pictures[0])

    def _vote_on_velocities(self, ahead: list[Picture]) -> None:
        """Find the velocities that are unknown, from the last picture and those ahead."""
        tracks, ndim = self._tracks, len(self.box.size)
        last = Picture(self._state["time"], Sightings.from_records(self._last_seen, ndim))
        rows = tracks["unknown"]
        drops = Sightings.from_records(tracks[rows], ndim)
        velocities, guessed = first_velocities(self.box, drops, [last, *ahead], self._direction)
        tracks["velocity"][rows, :ndim] = velocities
        tracks["guessed"][rows] = guessed

    def _vote_on_shifts(self, picture: Picture) -> None:
        """Correct a failed prediction by the droplets' common motion."""
        tracks, ndim = self._tracks, len(self.box.size)
        travel = tracks["travel"][:, :ndim]
        last = Sightings.from_records(tracks, ndim)
        predicted = Sightings(last.position + travel, last.radius, last.cut)
        voting = ~predicted.cut & (tracks["missed"] == 0)
        voters = Voters.from_drops(self.box, predicted[voting], travel[voting], picture.sightings)
        shift, guessed = common_shifts(self.box, predicted, travel, voters, self._direction)
        tracks["shift"][:, :ndim] = shift
        tracks["guessed"] |= guessed
        prediction.keep_repeated_shifts(tracks, picture.time)


@compiled
def _follow(
    box: Record,
    state: Record,
    evidence: Record,
    tracks: np.ndarray,
    flow: np.ndarray,
    times: np.ndarray,
    bounds: np.ndarray,
    sightings: np.ndarray,
    all_ids: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill in the ids, up to the end or to a picture that needs a vote. Return tracks and flow."""
    while state.picture < len(times):
        time = times[state.picture]
        start, stop = bounds[state.picture], bounds[state.picture + 1]
        seen, ids = sightings[start:stop], all_ids[start:stop]
        is_new = time > state.time > -np.inf  # neither the first picture nor a repeat of the last

        tracks = prediction.drop_lost_tracks(box, tracks, time)
        if is_new and state.vote < VELOCITY_VOTE:
            prediction.borrow_velocities(box, tracks, flow)
            if _needs_velocities(tracks):
                state.vote = VELOCITY_VOTE
                break
        predicted = prediction.predict(box, tracks, time)
        match(box, tracks, predicted, seen)
        if is_new and state.vote < SHIFT_VOTE and _has_failed(state, tracks, seen):
            state.vote = SHIFT_VOTE
            break

        if is_new:
            spray.add_evidence(evidence, tracks, seen)
        for row in range(len(tracks)):
            track = tracks[row]
            if track.link != NONE:
                ids[track.link] = track.id
                prediction.observe(box, track, predicted[row], seen[track.link], time)
            elif is_new and len(seen):  # a blank picture is no miss
                track.missed += 1
            if is_new:
                prediction.clear_votes(track)
        flow = prediction.remember_flow(tracks, flow)
        known = len(tracks)
        tracks = prediction.start_tracks(tracks, seen, ids, time, state.next_id)
        state.next_id += len(tracks) - known
        state.time, state.picture, state.vote = time, state.picture + 1, NO_VOTE
    return tracks, flow


@compiled
def _needs_velocities(tracks: np.ndarray) -> bool:
    """Whether any track of unknown velocity is large enough to show the flow."""
    limit = shifts.MIN_RADIUS_OF_PROPOSER * prediction.largest_radius(tracks)
    needed = False
    for row in range(len(tracks)):
        needed |= tracks[row].unknown and tracks[row].radius > limit
    return needed


@compiled
def _has_failed(state: Record, tracks: np.ndarray, seen: np.ndarray) -> bool:
    """Whether most droplets are not where they should be, or have other sizes than usual.

    Only the sizes give it away when a train of droplets has jumped by a whole spacing.
    """
    if _is_off_course(tracks, seen):
        return True
    mismatches = _mismatches(tracks, seen)
    if len(mismatches) < shifts.MIN_VOTES:
        return False
    mismatch = nth_smallest(mismatches, len(mismatches) // 2) + shifts.MIN_MISMATCH
    usual = mismatch if state.usual_mismatch == np.inf else state.usual_mismatch
    state.usual_mismatch = usual + MISMATCH_GAIN * (mismatch - usual)
    return mismatch > shifts.MAX_MISMATCH_RATIO * usual


@compiled
def _is_off_course(tracks: np.ndarray, seen: np.ndarray) -> bool:
    due_area = area_on_course = seen_area = 0.0
    for row in range(len(tracks)):
        track = tracks[row]
        if track.due:
            due_area += track.radius**2
            if track.link != NONE and track.miss < MAX_MISS_ON_COURSE:
                area_on_course += track.radius**2
    for index in range(len(seen)):
        if not seen[index].cut:
            seen_area += seen[index].radius ** 2
    return area_on_course < MIN_SHARE_ON_COURSE * min(due_area, seen_area)


@compiled
def _mismatches(tracks: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The changes in log radius along the links of large, whole droplets, or a sample of them."""

    def is_whole(track: Record) -> bool:
        return track.due and track.link != NONE and not seen[track.link].cut

    largest = 0.0
    for row in range(len(tracks)):
        if is_whole(tracks[row]):
            largest = max(largest, tracks[row].radius)
    changes = np.empty(len(tracks))
    count = 0
    for row in range(len(tracks)):
        track = tracks[row]
        if is_whole(track) and track.radius > largest / 2:
            changes[count] = abs(np.log(seen[track.link].radius / track.radius))
            count += 1
    stride = 1 + count // MAX_SAMPLE
    for index in range(count // stride):
        changes[index] = changes[index * stride]
    return changes[: count // stride]


def link(
    frames: np.ndarray,
    times: np.ndarray,
    sightings: Sightings,
    box: Box,
    direction: Direction = None,
) -> np.ndarray:
    """Return a track id per row. Rows are sorted by frame, and repeated frames share a time."""
    starts = np.flatnonzero(np.diff(frames, prepend=-1))

    def follow(way: Direction) -> tuple[np.ndarray, bool]:
        linker = Linker(box, way)
        ids = linker.follow(times[starts].astype(float), np.append(starts, len(frames)), sightings)
        return ids, linker.sees_spray

    ids, is_spray = follow(direction)
    if direction is not None:
        slowest, is_chance = follow(None)
        if not is_chance and runs_backward(slowest, sightings, direction):
            # The votes may have failed, slipped back into the slowest reading, or broken tracks.
            turned = turned_round(slowest, times, sightings, direction)
            has_failed = is_spray or runs_backward(ids, sightings, direction)
            if has_failed or turned.max() < ids.max():
                return turned
    return spray.cut_chance_links(ids, times, sightings, box) if is_spray else ids
