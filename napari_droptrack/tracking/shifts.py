"""Estimate the droplets' common motion when their own tracks cannot predict it.

That happens at the start of a movie, after a bump or a dropped frame, and when the flow changes
speed or reverses. The method is sequential RANSAC: a few droplets propose shifts, all vote on them,
and those that disagree with the winner vote again. Each group that moves alike is called a lane.

A periodic train fits several shifts, a spacing apart. The shortest wins, unless it runs against the
direction that was given, or the small differences in size between droplets clearly favour another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from napari_droptrack.tracking.space import POSITION_NOISE_PX, Box, Direction, Sightings, length

CANDIDATES = 7  # a voter is sought among this many droplets of similar size in the next picture
PROPOSERS = 6  # at most this many voters propose shifts
MIN_RADIUS_OF_PROPOSER = 0.7  # as a share of the largest radius
MAX_LANES = 4
MAX_LANE_SPEED_RATIO = 2.0  # a lane's speed over that of the first lane that moves
MAX_MISS_RADII = 0.4  # a droplet agrees with a shift that misses it by less, plus the noise

# A mismatch is the difference in log radius between a voter and a candidate.
MAX_MISMATCH = 0.3
MIN_MISMATCH = 0.002  # finer differences are noise
CHANCE_MISMATCH = 0.005  # how well the sizes of a single pair may agree by chance
MAX_MISMATCH_RATIO = 2.5  # a shift's mismatch over the least under any shift

# A shift's support is the share of the voters' area that agrees with it.
MIN_VOTES = 3
MIN_SUPPORT = 0.25
MIN_SUPPORT_RATIO = 0.35  # a shift's support over that of the most popular one
MIN_SUPPORT_OF_FEW_VOTES = 0.5
MAX_SHIFT_OF_FEW_VOTES = 2.3  # times the predicted travel

# The first velocities are found by one vote over several pairs of successive pictures.
MAX_VOTING_PAIRS = 8
ENOUGH_VOTERS = 600  # no more pairs are added beyond this many droplets
MAX_INTERVAL_RATIO = 1.2  # the time between a pair over the shortest such time


class Picture(NamedTuple):
    time: float
    sightings: Sightings


@dataclass
class Voters(Sightings):
    """Uncut droplets at their predicted positions, with their candidates in the next picture."""

    travel: np.ndarray  # (n, ndim): the predicted displacement
    candidates: np.ndarray  # (n, CANDIDATES): the index of each candidate
    offsets: np.ndarray  # (n, CANDIDATES, ndim): from the prediction to each
    mismatch: np.ndarray  # (n, CANDIDATES): infinite if the candidate is ruled out

    @classmethod
    def from_drops(
        cls, box: Box, drops: Sightings, travel: np.ndarray, seen: Sightings
    ) -> "Voters":
        whole = seen[~seen.cut]
        candidates = box.nearest_of_similar_size(drops, whole, CANDIDATES)
        # If there are too few droplets, they are repeated to fill each row.
        candidates = candidates[:, np.arange(CANDIDATES) % candidates.shape[1]]
        offsets = box.displacement(drops.position[:, None], whole.position[candidates])
        mismatch = np.abs(np.log(whole.radius[candidates] / drops.radius[:, None]))
        mismatch[mismatch > MAX_MISMATCH] = np.inf
        return cls(drops.position, drops.radius, drops.cut, travel, candidates, offsets, mismatch)


class _Lane(NamedTuple):
    """Voters that have moved by their predicted travel times `sign` (1 or -1), plus `shift`."""

    voters: Voters
    sign: float
    shift: np.ndarray


def first_velocities(
    box: Box, drops: Sightings, pictures: Sequence[Picture], direction: Direction
) -> tuple[np.ndarray, np.ndarray]:
    """Each droplet's velocity by a vote over these pictures, and whether it is only a guess."""
    smallest = drops.radius.min() / 2
    moves = []
    for (then, before), (now, after) in pairwise(pictures):
        voting = ~before.cut & (before.radius > smallest)
        if now > then and voting.any() and not after.cut.all():
            moves.append((now - then, before[voting], after))
    if not moves:
        return np.zeros(drops.position.shape), np.zeros(len(drops), bool)
    interval = min(elapsed for elapsed, _, _ in moves)
    groups: list[Voters] = []
    candidate_count = 0
    for elapsed, before, after in moves:
        if elapsed < MAX_INTERVAL_RATIO * interval:
            group = Voters.from_drops(box, before, np.zeros(before.position.shape), after)
            group.candidates += candidate_count  # so that no two pictures share an index
            candidate_count += len(after)
            groups.append(group)
        if len(groups) == MAX_VOTING_PAIRS or candidate_count > ENOUGH_VOTERS:
            break
    shifts, guessed = common_shifts(box, drops, None, Voters.join(groups), direction)
    return shifts / interval, guessed


def common_shifts(
    box: Box, drops: Sightings, travel: np.ndarray | None, voters: Voters, direction: Direction
) -> tuple[np.ndarray, np.ndarray]:
    """What to add to each droplet's predicted travel, and whether that rests on too few votes.

    `travel` is None if nothing is known yet of how the droplets move.
    """
    if direction is not None:
        # Rule out the candidates that would mean motion against the flow.
        backward = (voters.travel[:, None] + voters.offsets) @ direction < -POSITION_NOISE_PX
        voters.mismatch[backward] = np.inf
    lanes = list(islice(_find_lanes(voters, has_prediction=travel is not None), MAX_LANES))
    shifts = np.zeros(drops.position.shape)
    guessed = np.zeros(len(drops), bool)
    if not lanes:
        return shifts, guessed
    members = Voters.join([lane.voters for lane in lanes])
    lane_of_member = np.repeat(np.arange(len(lanes)), [len(lane.voters) for lane in lanes])
    nearest = box.nearest_of_similar_size(drops, members, 1)[:, 0]
    # A lane says nothing of things far smaller than its members, such as specks at rest.
    follows = drops.cut | (drops.radius > members.radius[nearest] / 2)
    for number, lane in enumerate(lanes):
        rows = follows & (lane_of_member[nearest] == number)
        if len(lane.voters) < MIN_VOTES and (lane.sign != 1 or lane.shift.any()):
            guessed |= rows
        shifts[rows] = lane.shift
        if travel is not None:
            shifts[rows] += (lane.sign - 1) * travel[rows]
    return shifts, guessed


def _find_lanes(voters: Voters, has_prediction: bool) -> Iterator[_Lane]:
    """The motion that wins among all voters, then that which wins among the rest, and so on."""
    speed_limit = np.inf
    # Only the first lane may rest on a vote or two, and only if its shift is modest.
    modest_shift = np.inf
    if has_prediction:
        modest_shift = MAX_SHIFT_OF_FEW_VOTES * length(voters.travel).max()
    while len(voters):
        signs, shifts = _propose(voters, speed_limit)
        corrections = (signs[:, None, None] - 1) * voters.travel + shifts[:, None]
        winner = _elect(voters, corrections, is_modest=length(shifts) <= modest_shift)
        if winner is None:
            return
        best, choices = winner
        agrees = choices >= 0
        lane = _Lane(voters[agrees], signs[best], shifts[best])
        yield lane
        speed = length(lane.voters.travel * lane.sign + lane.shift).max()
        if np.isinf(speed_limit) and speed > POSITION_NOISE_PX:
            speed_limit = MAX_LANE_SPEED_RATIO * speed
        modest_shift = -np.inf
        # The rest vote again, without the candidates that this lane has taken.
        taken = voters.candidates[agrees, choices[agrees]]
        voters = voters[~agrees]
        voters.mismatch[np.isin(voters.candidates, taken)] = np.inf


def _propose(voters: Voters, speed_limit: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the signs and shifts to vote on, with "no change" first.

    The others are a reversal, and the offsets from a few large voters to their candidates. Those
    that imply a lower speed and a smaller correction come earlier.
    """
    large = np.flatnonzero(voters.radius > MIN_RADIUS_OF_PROPOSER * voters.radius.max())
    off_centre = length(voters.position[large] - voters.position[large].mean(axis=0))
    centre_first = large[off_centre.round(6).argsort(kind="stable")]
    stride = 1 + len(large) // PROPOSERS
    proposers = voters[centre_first[::stride]]
    speeds = length(proposers.travel[:, None] + proposers.offsets)
    possible = np.isfinite(proposers.mismatch) & (speeds < speed_limit)
    offsets = proposers.offsets[possible]
    # Each of these three starts with the entries for "no change" and for a reversal.
    signs = np.concatenate([[1, -1], np.ones(len(offsets))])
    shifts = np.concatenate([np.zeros((2, offsets.shape[1])), offsets])
    costs = np.concatenate(
        [[-1, length(proposers.travel[0])], speeds[possible] + length(offsets) / 2]
    )
    order = np.argsort(costs, kind="stable")
    return signs[order], shifts[order]


def _elect(
    voters: Voters, corrections: np.ndarray, is_modest: np.ndarray
) -> tuple[int, np.ndarray] | None:
    """Return the first proposal that fits well, and each voter's candidate (-1 if it disagrees).

    `corrections` is (proposals, voters, ndim): what each would add to the predictions.
    """
    tolerance = POSITION_NOISE_PX + MAX_MISS_RADII * voters.radius
    misses = length(voters.offsets - corrections[:, :, None]) / tolerance[:, None]
    by_candidate = np.where(misses < 1, voters.mismatch, np.inf)  # (proposals, voters, CANDIDATES)
    mismatch = by_candidate.min(axis=2)
    agrees = np.isfinite(mismatch)

    area = voters.radius**2
    votes = agrees.sum(axis=1)
    support = agrees @ area / area.sum()
    credible = (votes >= MIN_VOTES) & (support > MIN_SUPPORT)
    credible |= is_modest & (support > MIN_SUPPORT_OF_FEW_VOTES)
    if not credible.any():
        return None
    credible[0] = votes[0] > 0  # proposal 0 is "no change", which needs only one vote
    rows = np.flatnonzero(credible & (support >= MIN_SUPPORT_RATIO * support[credible].max()))

    # The geometric mean of the mismatches, weighted by area. A few may be small by chance.
    logs = np.log(np.where(agrees[rows], mismatch[rows] + MIN_MISMATCH, 1))
    typical = np.exp((logs @ area) / (agrees[rows] @ area)) + CHANCE_MISMATCH / votes[rows]
    rows = rows[typical <= MAX_MISMATCH_RATIO * typical.min()]
    best = rows[0]
    if best > 0:
        # Several droplets propose nearly the same motion. Take the version that most agree with.
        is_same = (length(corrections[rows] - corrections[best]) < tolerance).all(axis=1)
        versions = rows[is_same]
        best = versions[support[versions].argmax()]
    return best, np.where(agrees[best], by_candidate[best].argmin(axis=1), -1)
