"""Predict where each track is next: it keeps its velocity, or borrows that of a neighbour.

A sighting is one droplet in one picture, and is cut if the picture's edge hides part of it. A shift
is a correction that the droplets' common motion adds to a prediction, as after a bump. Times are in
pictures, and lengths in pixels.

Tracks are records of `TRACK`, and are changed in place. The flow is the tracks that lend their
velocities, as they were when last measured.
"""

import numpy as np

from napari_droptrack.support.compiling import compiled
from napari_droptrack.tracking.neighbours import nearest
from napari_droptrack.tracking.space import (
    AXES,
    NONE,
    POSITION_NOISE_PX,
    SIGHTING,
    VECTOR,
    Record,
    Vector,
    displacement,
    dot,
    length,
    norm,
)

MAX_MISSED_PICTURES = 3  # a moving track ends after more misses, while other droplets are seen
MAX_UNSEEN_PICTURES = 100  # the limit for a droplet at rest, or while the view is blank
MAX_SPEED_AT_REST = 0.05  # radii per picture
MAX_DRIFT_OF_FIXTURE = 0.1  # a fixed object moves fewer radii than this in its whole track
VELOCITY_GAIN = 0.6  # the weight of the latest step in a track's velocity
MAX_RADIUS_RATIO_OF_FLOW = 2.0  # droplets that differ more than this need not move alike
MIN_COSINE_OF_STRAIGHT_PATH = 0.95  # between a track's net displacement and its velocity
MAX_CHANGE_OF_REPEATED_SHIFT = 0.5  # a shift repeats the last if it differs by less than this share
MIN_SHARE_OF_REPEATED_SHIFTS = 1 / 3  # if more of the shifts repeat, the flow has changed speed

TRACK = np.dtype(
    [
        ("id", int),
        # Its last sighting:
        ("position", VECTOR),
        ("radius", float),
        ("cut", bool),
        ("time", float),
        ("missed", int),  # how many pictures since then showed other droplets
        # How it moves:
        ("origin", VECTOR),  # its first position
        ("velocity", VECTOR),  # per picture
        ("measured", bool),  # whether the velocity was measured, and not borrowed
        ("unknown", bool),  # whether there was none to borrow either, so that it needs a vote
        ("voted", bool),  # whether it is cut by the edge, and a vote's velocity has served it
        ("lends", bool),  # whether its last step was steady enough to be lent to new tracks
        ("last_shift", VECTOR),
        # Its prediction for the picture at hand:
        ("shift", VECTOR),
        ("guessed", bool),  # whether the velocity or the shift rests on too few votes
        ("travel", VECTOR),  # the displacement since it was last seen, with the shift
        ("due", bool),  # whether it was whole in the last picture, and is not about to leave
        # Its link to that picture:
        ("link", int),  # the index of a sighting, or NONE
        ("miss", float),  # the distance from the prediction, as a share of the reach
        ("clear", bool),  # whether it is whole, alike in size, and far nearer than any rival
    ],
    align=True,
)


@compiled
def is_at_rest(track: Record) -> bool:
    is_slow = norm(track.velocity) < MAX_SPEED_AT_REST * track.radius
    return is_slow and track.measured and not track.cut


@compiled
def largest_radius(tracks: np.ndarray) -> float:
    largest = 0.0
    for row in range(len(tracks)):
        largest = max(largest, tracks[row].radius)
    return largest


@compiled
def drop_lost_tracks(box: Record, tracks: np.ndarray, time: float) -> np.ndarray:
    """Return the tracks that were neither missed too often nor seen too long ago."""
    kept = 0
    for row in range(len(tracks)):
        track = tracks[row]
        at_rest = is_at_rest(track)
        if track.missed > (MAX_UNSEEN_PICTURES if at_rest else MAX_MISSED_PICTURES):
            continue
        if time - track.time > 1 + MAX_UNSEEN_PICTURES:
            # After a pause in the recording, only what has never moved can be known again.
            drift = norm(displacement(box, track.origin, track.position))
            if not (at_rest and drift < MAX_DRIFT_OF_FIXTURE * track.radius):
                continue
            for axis in range(AXES):
                track.velocity[axis] = 0.0
        tracks[kept] = track
        kept += 1
    return tracks[:kept]


@compiled
def borrow_velocities(box: Record, tracks: np.ndarray, flow: np.ndarray) -> None:
    """Give each new track the velocity of the nearest track of similar size in the `flow`.

    It stays `unknown` if all of those are far smaller.
    """
    limit = MAX_RADIUS_RATIO_OF_FLOW * largest_radius(flow)
    new = np.empty(len(tracks), SIGHTING)
    new_rows = np.empty(len(tracks), np.int64)
    count = 0
    for row in range(len(tracks)):
        track = tracks[row]
        borrows = not (track.measured or track.voted)
        track.unknown = borrows and track.radius > limit
        if borrows:
            _place(new[count], track, track.position)
            new_rows[count] = row
            count += 1
    if count == 0 or len(flow) == 0:
        return
    new = new[:count]

    # A track that ran straight is listed twice: where it is now, and where it began, since new
    # droplets tend to enter there.
    lenders = np.empty(2 * len(flow), SIGHTING)
    for row in range(len(flow)):
        lender = flow[row]
        start = lender.origin if _ran_straight(box, lender) else lender.position
        _place(lenders[row], lender, lender.position)
        _place(lenders[len(flow) + row], lender, start)
    found = nearest(box, new, lenders, np.int64(1), size_weight=1.0)
    for index in range(count):
        track, lender = tracks[new_rows[index]], flow[found[index, 0] % len(flow)]
        for axis in range(AXES):
            track.velocity[axis] = lender.velocity[axis]


@compiled
def _place(sighting: Record, track: Record, position: Vector) -> None:
    """Fill in a sighting of this track at this position."""
    sighting.radius, sighting.cut = track.radius, track.cut
    for axis in range(AXES):
        sighting.position[axis] = position[axis]


@compiled
def _ran_straight(box: Record, track: Record) -> bool:
    """Whether its velocity points the way that it has come."""
    path = displacement(box, track.origin, track.position)
    limit = MIN_COSINE_OF_STRAIGHT_PATH * norm(path) * norm(track.velocity)
    return dot(path, track.velocity) > limit


@compiled
def predict(box: Record, tracks: np.ndarray, time: float) -> np.ndarray:
    """Return the sighting that each track expects at this time, and set its `travel` and `due`."""
    predicted = np.empty(len(tracks), SIGHTING)
    for row in range(len(tracks)):
        track = tracks[row]
        _place(predicted[row], track, track.position)
        leaves = False
        for axis in range(AXES):
            track.travel[axis] = track.velocity[axis] * (time - track.time) + track.shift[axis]
            before = track.position[axis]
            after = predicted[row].position[axis] = before + track.travel[axis]
            # A droplet is leaving if it comes within a radius of a side, and nearer than it was.
            # One that runs along a side stays, however near to it.
            margin = min(min(before, box.size[axis] - before) - POSITION_NOISE_PX, track.radius)
            leaves |= min(after, box.size[axis] - after) < margin and not box.periodic[axis]
        track.due = track.missed == 0 and not track.cut and not (leaves and track.measured)
    return predicted


def keep_repeated_shifts(tracks: np.ndarray, time: float) -> None:
    """Make the shifts part of the velocities if the last prediction needed much the same ones.

    One shift alone, such as a bump or a frame that was dropped, is no change of speed.
    """
    shift = tracks["shift"]
    shifted = shift.any(axis=1) & (tracks["missed"] == 0)
    change = length(shift - tracks["last_shift"])
    repeated = shifted & (change < MAX_CHANGE_OF_REPEATED_SHIFT * length(shift))
    if repeated.sum() > MIN_SHARE_OF_REPEATED_SHIFTS * shifted.sum():
        tracks["velocity"] += shift / (time - tracks["time"])[:, None]
        tracks["shift"] = 0


@compiled
def clear_votes(track: Record) -> None:
    """A shift, and whether it was a guess, hold for one picture only."""
    track.guessed = False
    for axis in range(AXES):
        track.last_shift[axis], track.shift[axis] = track.shift[axis], 0.0


@compiled
def observe(box: Record, track: Record, predicted: Record, found: Record, time: float) -> None:
    """Correct a track's velocity by the sighting that it was linked to, and move it there."""
    elapsed = time - track.time
    # If the picture's edge cuts a droplet, its centre does not move as the droplet does.
    if elapsed > 0 and not (track.cut or found.cut):
        error = displacement(box, predicted.position, found.position)
        gain = VELOCITY_GAIN if track.measured else 1.0  # a borrowed velocity is replaced
        for axis in range(AXES):
            track.velocity[axis] += gain * error[axis] / elapsed
        track.measured = True
        track.lends = track.miss < 1  # a link that strayed beyond its reach may be wrong
    # What lies at the edge for long would else call for a vote in every picture.
    track.voted = (track.unknown or track.voted) and found.cut and track.miss < 1
    _move(track, found, time)


@compiled
def _move(track: Record, found: Record, time: float) -> None:
    # Once seen whole, a droplet keeps its size while the edge hides part of it.
    if not (found.cut and track.measured):
        track.radius = found.radius
    track.cut, track.time, track.missed = found.cut, time, 0
    for axis in range(AXES):
        track.position[axis] = found.position[axis]


@compiled
def start_tracks(
    tracks: np.ndarray, seen: np.ndarray, ids: np.ndarray, time: float, next_id: int
) -> np.ndarray:
    """Give an id to each sighting that has none, and return the tracks with theirs added."""
    count = len(tracks)
    joined = np.zeros(count + len(seen), TRACK)
    for row in range(count):
        joined[row] = tracks[row]
    for index in range(len(seen)):
        if ids[index] == NONE:
            track = joined[count]
            track.id = ids[index] = next_id + count - len(tracks)
            _move(track, seen[index], time)
            for axis in range(AXES):
                track.origin[axis] = track.position[axis]
            count += 1
    return joined[:count]


@compiled
def remember_flow(tracks: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """The tracks that lend velocities now, and the earlier lenders of sizes unlike all of those.

    Specks at rest must not make us forget how the last droplet moved.
    """
    flow = np.empty(len(tracks) + len(earlier), TRACK)
    count = 0
    for row in range(len(tracks)):
        if tracks[row].lends:
            flow[count] = tracks[row]
            tracks[row].lends = False
            count += 1
    recent = count
    for row in range(len(earlier)):
        for other in range(recent):
            ratio = flow[other].radius / earlier[row].radius
            if 1 / MAX_RADIUS_RATIO_OF_FLOW <= ratio < MAX_RADIUS_RATIO_OF_FLOW:
                break
        else:
            flow[count] = earlier[row]
            count += 1
    return flow[:count]
