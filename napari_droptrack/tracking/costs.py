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

import numpy as np

from napari_droptrack.support.compiling import compiled
from napari_droptrack.tracking.assignment import assign
from napari_droptrack.tracking.neighbours import nearest
from napari_droptrack.tracking.space import (
    NONE,
    POSITION_NOISE_PX,
    Record,
    displacement,
    dot,
    norm,
    plus,
)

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


@compiled
def match(box: Record, tracks: np.ndarray, predicted: np.ndarray, seen: np.ndarray) -> None:
    """Set each track's `link`, `miss` and `clear`, by the links that have the least total cost."""
    # numba would compile `nearest` again for each plain integer constant.
    candidates = nearest(box, predicted, seen, np.int64(CANDIDATES), size_weight=0.0)
    # These have a row per track, and a column per candidate.
    misses = np.empty(candidates.shape)
    growths = np.empty(candidates.shape)
    costs = np.empty(candidates.shape)
    for row in range(len(tracks)):
        for column in range(candidates.shape[1]):
            track, sighting = tracks[row], seen[candidates[row, column]]
            miss = misses[row, column] = _miss(box, track, predicted[row], sighting)
            growth = growths[row, column] = _growth(track, sighting)
            costs[row, column] = _cost(track, sighting, miss, growth)
    chosen = assign(costs, candidates, len(seen))

    for row in range(len(tracks)):
        track, column = tracks[row], chosen[row]
        if column == NONE:
            track.link = NONE
            continue
        track.link, track.miss = candidates[row, column], misses[row, column]
        # Lowe's ratio test, which a link between unrelated pictures seldom passes.
        limit = 1.0
        for rival in range(candidates.shape[1]):
            if rival != column and growths[row, rival] < MAX_GROWTH_OF_RIVAL:
                limit = min(limit, MAX_MISS_RATIO_OF_CLEAR_LINK * misses[row, rival])
        is_alike = growths[row, column] < MAX_GROWTH_OF_CLEAR_LINK
        track.clear = track.miss < limit and is_alike and not seen[track.link].cut


@compiled
def _cost(track: Record, sighting: Record, miss: float, growth: float) -> float:
    absent = sighting.cut or not track.due
    unknown = not (track.measured or absent)
    usual_miss = USUAL_MISS * (UNKNOWN_VELOCITY_SPREAD if unknown else 1.0)
    usual_growth = USUAL_GROWTH + RADIUS_NOISE_PX / max(track.radius, sighting.radius)
    return (
        np.log(1 + (miss / usual_miss) ** 2)
        + np.log(1 + (growth / usual_growth) ** 2)
        + ABSENCE_COST * absent
        + UNKNOWN_VELOCITY_COST * unknown
        - NO_LINK_COST
    )


@compiled
def _miss(box: Record, track: Record, predicted: Record, sighting: Record) -> float:
    """The distance from the prediction, over a reach that grows with size and speed."""
    offset = displacement(box, predicted.position, sighting.position)
    distance = norm(track.travel)
    if track.cut or sighting.cut:
        # The edge shifts the centre of an entering or leaving droplet along its path. Allow for it.
        along = dot(offset, track.travel) / (distance**2 + 1e-9)
        excused = min(max(along, -MAX_SLIP_AT_EDGE), MAX_SLIP_AT_EDGE)
        offset = plus(offset, -excused, track.travel)
    radius = max(track.radius, sighting.radius)
    return norm(offset) / (radius + POSITION_NOISE_PX + REACH_PER_TRAVEL * distance)


@compiled
def _growth(track: Record, sighting: Record) -> float:
    """The absolute change in the log of the radius, or 0 if the edge cuts the smaller one."""
    change = np.log(sighting.radius / track.radius)
    smaller_is_cut = track.cut if change > 0 else sighting.cut
    return 0.0 if smaller_is_cut else abs(change)
