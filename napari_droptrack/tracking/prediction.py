"""Predict where each track is next: it keeps its velocity, or borrows that of a neighbour.

A sighting is one droplet in one picture, and is cut if the picture's edge hides part of it. A shift
is a correction that the droplets' common motion adds to a prediction, as after a bump. Times are in
pictures, and lengths in pixels.
"""

from dataclasses import dataclass

import numpy as np

from napari_droptrack.tracking.costs import Pairs, Predictions
from napari_droptrack.tracking.space import POSITION_NOISE_PX, Box, Sightings, dot, length

MAX_MISSED_PICTURES = 3  # a moving track ends after more misses, while other droplets are seen
MAX_UNSEEN_PICTURES = 100  # the limit for a droplet at rest, or while the view is blank
MAX_SPEED_AT_REST = 0.05  # radii per picture
MAX_DRIFT_OF_FIXTURE = 0.1  # a fixed object moves fewer radii than this in its whole track
VELOCITY_GAIN = 0.6  # the weight of the latest step in a track's velocity
MAX_RADIUS_RATIO_OF_FLOW = 2.0  # droplets that differ more than this need not move alike
MIN_COSINE_OF_STRAIGHT_PATH = 0.95  # between a track's net displacement and its velocity
MAX_CHANGE_OF_REPEATED_SHIFT = 0.5  # a shift repeats the last if it differs by less than this share
MIN_SHARE_OF_REPEATED_SHIFTS = 1 / 3  # if more of the shifts repeat, the flow has changed speed


@dataclass
class Tracks(Sightings):
    """Each track's last sighting, and how it moves."""

    id: np.ndarray
    time: np.ndarray
    origin: np.ndarray  # its first position
    velocity: np.ndarray  # (n, ndim), per picture
    measured: np.ndarray  # whether the velocity was measured, and not borrowed
    shift: np.ndarray  # how the common motion corrected its last prediction
    missed: np.ndarray  # how many pictures since its last sighting showed other droplets
    streak: np.ndarray  # how many of its latest links in a row had no close rival

    @classmethod
    def start(cls, ids: np.ndarray, time: float, seen: Sightings) -> "Tracks":
        return cls(
            position=seen.position,
            radius=seen.radius,
            cut=seen.cut,
            id=ids,
            time=np.full(len(ids), float(time)),
            origin=seen.position,
            velocity=np.zeros(seen.position.shape),
            measured=np.zeros(len(ids), bool),
            shift=np.zeros(seen.position.shape),
            missed=np.zeros(len(ids), int),
            streak=np.zeros(len(ids), int),
        )

    @property
    def at_rest(self) -> np.ndarray:
        is_slow = length(self.velocity) < MAX_SPEED_AT_REST * self.radius
        return is_slow & self.measured & ~self.cut


class Predictor:
    """Holds the tracks that may go on, and smooths their velocities exponentially."""

    def __init__(self, box: Box) -> None:
        self._box = box
        self.tracks = Tracks.start(np.empty(0, int), 0, Sightings.empty(box))
        # The latest measured tracks, which lend velocities to new ones even after they have ended.
        self._flow = self.tracks

    def drop_lost_tracks(self, time: float) -> None:
        """End the tracks that were missed too often (overdue) or seen too long ago (stale)."""
        tracks = self.tracks
        overdue = tracks.missed > MAX_MISSED_PICTURES
        stale = time - tracks.time > 1 + MAX_UNSEEN_PICTURES
        if not (overdue | stale).any():
            return
        at_rest = tracks.at_rest
        lost = (overdue & ~at_rest) | (tracks.missed > MAX_UNSEEN_PICTURES)
        if stale.any():
            # After a pause in the recording, only what has never moved can be known again.
            drift = length(self._box.displacement(tracks.origin, tracks.position))
            is_fixture = at_rest & (drift < MAX_DRIFT_OF_FIXTURE * tracks.radius)
            tracks.velocity[stale & is_fixture] = 0
            lost |= stale & ~is_fixture
        if lost.any():
            self.tracks = tracks[~lost]

    def borrow_velocities(self) -> np.ndarray:
        """Give each new track a neighbour's velocity, and return the rows that lack a good one.

        The neighbour is the nearest track of similar size. It is no good if it is far smaller.
        """
        tracks, flow = self.tracks, self._flow
        new = np.flatnonzero(~tracks.measured)
        if len(new) == 0 or len(flow) == 0:
            return new
        # A track that ran straight is listed twice: where it is now, and where it began, since new
        # droplets tend to enter there.
        straight = np.flatnonzero(self._ran_straight(flow))
        flow_rows = np.concatenate([np.arange(len(flow)), straight])
        positions = np.concatenate([flow.position, flow.origin[straight]])
        neighbours = Sightings(positions, flow.radius[flow_rows], flow.cut[flow_rows])
        new_drops = Sightings(tracks.position[new], tracks.radius[new], tracks.cut[new])
        nearest = self._box.nearest_of_similar_size(new_drops, neighbours, 1)[:, 0]
        tracks.velocity[new] = flow.velocity[flow_rows[nearest]]
        is_larger_than_all = new_drops.radius > MAX_RADIUS_RATIO_OF_FLOW * flow.radius.max()
        return new[is_larger_than_all]

    def _ran_straight(self, tracks: Tracks) -> np.ndarray:
        """Mark the tracks whose velocity points the way that they have come."""
        path = self._box.displacement(tracks.origin, tracks.position)
        limit = MIN_COSINE_OF_STRAIGHT_PATH * length(path) * length(tracks.velocity)
        return dot(path, tracks.velocity) > limit

    def predict(self, time: float, shift: np.ndarray | float = 0.0) -> Predictions:
        """Return where each track should be at this time, and whether it is due to be seen."""
        tracks = self.tracks
        travel = tracks.velocity * (time - tracks.time)[:, None] + shift
        position = tracks.position + travel
        # A droplet is leaving if it comes within a radius of a side, and nearer than it was. One
        # that runs along a side stays, however near to it. The margin is (tracks, ndim).
        margin = self._box.clearance(tracks.position) - POSITION_NOISE_PX
        margin = np.minimum(margin, tracks.radius[:, None])
        stays = (self._box.clearance(position) >= margin).all(axis=1)
        due = (stays | ~tracks.measured) & (tracks.missed == 0) & ~tracks.cut
        return Predictions(position, tracks.radius, tracks.cut, travel, due, tracks.measured)

    def record_shift(self, time: float, shift: np.ndarray) -> None:
        """Change the velocities if the last prediction needed much the same correction.

        One shift alone, such as a bump or a frame that was dropped, is no change of speed.
        """
        tracks = self.tracks
        shifted = shift.any(axis=1) & (tracks.missed == 0)
        change = length(shift - tracks.shift)
        repeated = shifted & (change < MAX_CHANGE_OF_REPEATED_SHIFT * length(shift))
        if repeated.sum() > MIN_SHARE_OF_REPEATED_SHIFTS * shifted.sum():
            tracks.velocity += shift / (time - tracks.time)[:, None]
            shift = np.zeros(shift.shape)  # it is now part of the velocity
        tracks.shift = shift

    def observe(self, time: float, predicted: Predictions, seen: Sightings, pairs: Pairs) -> None:
        """Move the linked tracks to their sightings, and correct their velocities."""
        tracks = self.tracks
        rows = pairs.tracks
        found = seen[pairs.sightings]
        elapsed = time - tracks.time[rows]
        # If the picture's edge cuts a droplet, its centre does not move as the droplet does.
        usable = (elapsed > 0) & ~(tracks.cut[rows] | found.cut)
        moved = rows[usable]
        errors = self._box.displacement(predicted.position[moved], found.position[usable])
        gain = np.where(tracks.measured[moved], VELOCITY_GAIN, 1)  # a borrowed one is replaced
        tracks.velocity[moved] += errors * (gain / elapsed[usable])[:, None]
        tracks.measured[moved] = True
        # Once seen whole, a droplet keeps its size while the edge hides part of it.
        keeps_size = found.cut & tracks.measured[rows]
        tracks.radius[rows] = np.where(keeps_size, tracks.radius[rows], found.radius)
        tracks.position[rows] = found.position
        tracks.cut[rows] = found.cut
        tracks.time[rows] = time
        tracks.missed[rows] = 0
        tracks.streak[rows] = np.where(pairs.clear, tracks.streak[rows] + 1, 0)
        # A link that strayed far may be wrong, and its velocity must not spread to new tracks.
        within_reach = pairs.miss[usable] < 1  # `miss` is the error over the distance allowed
        steady = moved[within_reach]
        if len(steady):
            self._remember_flow(tracks[steady])

    def _remember_flow(self, moved: Tracks) -> None:
        """Remember these tracks, and earlier ones of sizes that are not among them.

        Specks at rest must not make us forget how the last droplet moved.
        """
        radii = np.sort(moved.radius)
        first = np.searchsorted(radii, self._flow.radius / MAX_RADIUS_RATIO_OF_FLOW)
        last = np.searchsorted(radii, self._flow.radius * MAX_RADIUS_RATIO_OF_FLOW)
        unlike = first == last  # no radius lies between the two limits
        self._flow = Tracks.join([moved, self._flow[unlike]]) if unlike.any() else moved
