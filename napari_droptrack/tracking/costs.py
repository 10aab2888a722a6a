"""The cost of linking a track to a sighting (one droplet in one picture), a term per assumption:

    cost = log(1 + (miss / usual miss)²)        it is where it was predicted
         + log(1 + (growth / usual growth)²)    it keeps its size
         + ABSENCE_COST                         unless it is whole in this picture and the last
         + UNKNOWN_VELOCITY_COST                if the track is new; its usual miss is also larger
         - NO_LINK_COST

A link is possible if that is negative. The first two are negative log likelihoods of Cauchy
distributions, whose heavy tails let a close match in one make up for a poor match in the other.
So a bubble may swell in its place, and a droplet that keeps its size may stray.

The miss is the distance from the prediction, in units of the reach: the radius, plus the position
noise, plus a share of the predicted travel. A droplet is whole if the picture's edge does not cut
it. A rival is another candidate of similar size, and a link with no close rival is clear.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_droptrack.tracking.assignment import assign
from napari_droptrack.tracking.space import POSITION_NOISE_PX, Box, Sightings, dot, length

CANDIDATES = 4  # the nearest sightings, among which a track's next one is sought
NO_LINK_COST = 5.9  # of ending a track and starting another
ABSENCE_COST = 1.6  # if the track was missed, or either side is at the edge of the view
UNKNOWN_VELOCITY_COST = 0.7  # if the track's velocity is borrowed from a neighbour
UNKNOWN_VELOCITY_SPREAD = 2.0  # how many times larger the misses of such a track are
REACH_PER_TRAVEL = 0.2  # the share of the predicted travel that is added to the reach
USUAL_MISS = 0.15  # as a share of the reach
MAX_SLIP_AT_EDGE = 0.6  # at the edge, a miss of this share of the predicted travel is excused
USUAL_GROWTH = 0.06  # between two pictures, in the log of the radius
RADIUS_NOISE_PX = 0.35
MAX_GROWTH_OF_RIVAL = 0.35  # in the log of the radius
MAX_GROWTH_OF_CLEAR_LINK = 0.15  # in the log of the radius
MAX_MISS_RATIO_OF_CLEAR_LINK = 0.2  # its miss over that of the nearest rival


@dataclass
class Predictions(Sightings):
    """Where tracks should be in the next picture."""

    travel: np.ndarray  # the predicted displacement since each was last seen
    due: np.ndarray  # whether it was whole in the last picture, and is not about to leave the view
    measured: np.ndarray  # whether its velocity was measured, and not borrowed


class Pairs(NamedTuple):
    """The links between two pictures."""

    tracks: np.ndarray  # indices of predictions
    sightings: np.ndarray
    miss: np.ndarray  # the distance from the prediction, as a share of the reach
    clear: np.ndarray  # whether it is whole, alike in size, and far nearer than any rival


def match(box: Box, tracks: Predictions, seen: Sightings) -> Pairs:
    """Return the links between tracks and sightings that have the least total cost."""
    candidates = box.nearest(tracks.position, seen.position, CANDIDATES)
    # These arrays have a row per track, and a column per candidate.
    before = tracks[np.arange(len(tracks))[:, None]]
    after = seen[candidates]
    radius = np.maximum(before.radius, after.radius)
    miss = _miss(box, before, after, radius)
    growth = _growth(before, after)
    absent = ~before.due | after.cut
    unknown = ~before.measured & ~absent
    costs = (
        _cauchy_cost(miss, USUAL_MISS * np.where(unknown, UNKNOWN_VELOCITY_SPREAD, 1))
        + _cauchy_cost(growth, USUAL_GROWTH + RADIUS_NOISE_PX / radius)
        + ABSENCE_COST * absent
        + UNKNOWN_VELOCITY_COST * unknown
        - NO_LINK_COST
    )
    rows, columns = assign(costs, candidates, len(seen))
    links = rows, columns

    # Lowe's ratio test, which a link between unrelated pictures seldom passes.
    rivals = np.where(growth < MAX_GROWTH_OF_RIVAL, miss, np.inf)
    rivals[links] = np.inf
    limit = np.minimum(MAX_MISS_RATIO_OF_CLEAR_LINK * rivals.min(axis=1, initial=np.inf), 1)
    clear = (miss < limit[:, None]) & (growth < MAX_GROWTH_OF_CLEAR_LINK) & ~after.cut
    return Pairs(rows, candidates[links], miss[links], clear[links])


def _cauchy_cost(value: np.ndarray, usual: np.ndarray) -> np.ndarray:
    return np.log1p((value / usual) ** 2)


def _miss(box: Box, before: Predictions, after: Sightings, radius: np.ndarray) -> np.ndarray:
    """The distance from the prediction, over a reach that grows with size and speed."""
    offset = box.displacement(before.position, after.position)
    distance = length(before.travel)
    cut = before.cut | after.cut
    if cut.any():
        # The edge shifts the centre of an entering or leaving droplet along its path. Allow for it.
        along = dot(offset, before.travel) / (distance**2 + 1e-9)
        excused = np.where(cut, along.clip(-MAX_SLIP_AT_EDGE, MAX_SLIP_AT_EDGE), 0)
        offset -= excused[..., None] * before.travel
    return length(offset) / (radius + POSITION_NOISE_PX + REACH_PER_TRAVEL * distance)


def _growth(before: Sightings, after: Sightings) -> np.ndarray:
    """The absolute change in the log of the radius, or 0 if the edge cuts the smaller one."""
    change = np.log(after.radius / before.radius)
    smaller_is_cut = np.where(change > 0, before.cut, after.cut)
    return np.where(smaller_is_cut, 0, np.abs(change))
