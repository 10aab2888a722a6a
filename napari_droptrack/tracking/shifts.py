"""Estimate the droplets' common motion when their own tracks cannot predict it.

That happens at the start of a movie, after a bump or a dropped frame, and when the flow changes
speed or reverses. The method is sequential RANSAC: a few droplets propose shifts, all vote on them,
and those that disagree with the winner vote again. Each group that moves alike is called a lane.

A droplet's travel is its predicted displacement to the next picture, and a shift is added to that.
A periodic train fits several shifts, a spacing apart. The shortest wins, unless it runs against the
direction that was given, or the small differences in size between droplets clearly favour another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from napari_droptrack.tracking import neighbours
from napari_droptrack.tracking.space import POSITION_NOISE_PX, Box, Direction, Sightings, length

CANDIDATES = 7  # a voter is sought among this many droplets of similar size in the next picture
PROPOSERS = 6  # at most this many voters propose shifts
MIN_RADIUS_OF_PROPOSER = 0.7  # as a share of the largest radius
SHIFT_COST = 0.5  # the cost of a pixel of shift, where a pixel of motion costs 1
MIN_RADIUS_RATIO = 0.5  # a smaller droplet, such as a speck, need not move as a larger one does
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
MIN_VOTES_FOR_GROWTH = 8  # fewer cannot show what change of size they have in common
MIN_SUPPORT = 0.25
MIN_SUPPORT_RATIO = 0.35  # a shift's support over that of the most popular one
MIN_SUPPORT_OF_FEW_VOTES = 0.5  # the first lane may have under MIN_VOTES with this much support
MAX_SHIFT_OF_FEW_VOTES = 2.3  # times the longest predicted travel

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
    growth: np.ndarray  # (n, CANDIDATES): the log of each one's radius over the voter's
    mismatch: np.ndarray  # (n, CANDIDATES): its size, or infinite if the candidate is ruled out

    @classmethod
    def from_drops(
        cls, box: Box, drops: Sightings, travel: np.ndarray, seen: Sightings
    ) -> "Voters":
        whole = seen[~seen.cut]
        candidates = _nearest_of_like_size(box, drops, whole, CANDIDATES)
        # If there are too few droplets, they are repeated to fill each row.
        candidates = candidates[:, np.arange(CANDIDATES) % candidates.shape[1]]
        offsets = box.displacement(drops.position[:, None], whole.position[candidates])
        growth = np.log(whole.radius[candidates] / drops.radius[:, None])
        mismatch = np.where(np.abs(growth) > MAX_MISMATCH, np.inf, np.abs(growth))
        seen_as = drops.position, drops.radius, drops.cut
        return cls(*seen_as, travel, candidates, offsets, growth, mismatch)

    def ruling_out(self, is_ruled_out: np.ndarray) -> "Voters":
        """Return a copy that cannot choose the candidates in this (n, CANDIDATES) mask."""
        return replace(self, mismatch=np.where(is_ruled_out, np.inf, self.mismatch))


class _Lane(NamedTuple):
    """Voters that moved alike: by their travel plus `shift`, or by the reverse of their travel."""

    voters: Voters
    is_reversed: bool
    shift: np.ndarray  # (ndim,), zero in a reversal


class _Winner(NamedTuple):
    proposal: int  # its index
    agrees: np.ndarray  # (voters,): whether each agrees with it
    taken: np.ndarray  # the candidates that those voters chose


def first_velocities(
    box: Box, drops: Sightings, pictures: Sequence[Picture], direction: Direction
) -> tuple[np.ndarray, np.ndarray]:
    """Each droplet's velocity by a vote over these pictures, and whether it is only a guess."""
    smallest = MIN_RADIUS_RATIO * drops.radius.min()
    moves = []
    for (then, before), (now, after) in pairwise(pictures):
        voting = ~before.cut & (before.radius > smallest)
        if now > then and voting.any() and not after.cut.all():
            moves.append((now - then, before[voting], after))
    if not moves:
        return np.zeros(drops.position.shape), np.zeros(len(drops), bool)
    interval = min(elapsed for elapsed, _, _ in moves)
    # Pairs of pictures that are about equally far apart in time show the same shift.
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
        voters = voters.ruling_out(backward)
    lanes = list(islice(_find_lanes(voters, has_prediction=travel is not None), MAX_LANES))
    shifts = np.zeros(drops.position.shape)
    guessed = np.zeros(len(drops), bool)
    if not lanes:
        return shifts, guessed
    # Each droplet follows the lane of the nearest voter, unless it is far smaller than that voter.
    members = Voters.join([lane.voters for lane in lanes])
    lane_of_member = np.repeat(np.arange(len(lanes)), [len(lane.voters) for lane in lanes])
    nearest = _nearest_of_like_size(box, drops, members, 1)[:, 0]
    follows = drops.cut | (drops.radius > MIN_RADIUS_RATIO * members.radius[nearest])
    for number, lane in enumerate(lanes):
        rows = follows & (lane_of_member[nearest] == number)
        if len(lane.voters) < MIN_VOTES and (lane.is_reversed or lane.shift.any()):
            guessed |= rows
        shifts[rows] = lane.shift
        if lane.is_reversed and travel is not None:
            shifts[rows] += _reversing_shift(travel[rows])
    return shifts, guessed


def _nearest_of_like_size(box: Box, drops: Sightings, among: Sightings, count: int) -> np.ndarray:
    return neighbours.nearest(box.record, drops.records(), among.records(), count, size_weight=1.0)


def _reversing_shift(travel: np.ndarray) -> np.ndarray:
    """Return what must be added to `travel` to turn it into `-travel`."""
    return -2 * travel


def _find_lanes(voters: Voters, has_prediction: bool) -> Iterator[_Lane]:
    """Yield the motion that wins among all voters, then among the rest, and so on."""
    speed_limit = None  # set by the first lane that moves
    is_first_lane = True
    while len(voters):
        is_reversed, shifts = _propose(voters, speed_limit)
        corrections = np.where(
            is_reversed[:, None, None], _reversing_shift(voters.travel), shifts[:, None]
        )
        # Only the first lane may rest on a vote or two, and only if its shift is modest.
        few_votes_suffice = np.full(len(shifts), is_first_lane)
        if has_prediction:
            longest_travel = length(voters.travel).max()
            few_votes_suffice &= length(shifts) <= MAX_SHIFT_OF_FEW_VOTES * longest_travel
        winner = _elect(voters, corrections, few_votes_suffice)
        if winner is None:
            return
        lane = _Lane(voters[winner.agrees], is_reversed[winner.proposal], shifts[winner.proposal])
        yield lane
        speed = length(lane.voters.travel + lane.shift).max()  # a reversal keeps the speed
        if speed_limit is None and speed > POSITION_NOISE_PX:
            speed_limit = MAX_LANE_SPEED_RATIO * speed
        is_first_lane = False
        # The rest vote again, without the candidates that this lane has taken.
        rest = voters[~winner.agrees]
        voters = rest.ruling_out(np.isin(rest.candidates, winner.taken))


def _choose_proposers(voters: Voters) -> Voters:
    """Return a few large voters, taken evenly from the centre of their group outwards."""
    large = np.flatnonzero(voters.radius > MIN_RADIUS_OF_PROPOSER * voters.radius.max())
    off_centre = length(voters.position[large] - voters.position[large].mean(axis=0))
    off_centre = off_centre.round(6)  # so that rounding errors do not break ties
    centre_first = large[off_centre.argsort(kind="stable")]
    stride = 1 + len(large) // PROPOSERS
    return voters[centre_first[::stride]]


def _propose(voters: Voters, speed_limit: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each proposal is a reversal, and its shift, as (proposals, ndim).

    The order matters, since the first proposal that fits well wins. "No change" comes first. Then
    come a reversal and the offsets from the proposers to their candidates, the cheapest first. The
    cost is the speed that a proposal implies, in pixels per picture, plus a share of its shift.
    """
    proposers = _choose_proposers(voters)
    speeds = length(proposers.travel[:, None] + proposers.offsets)  # (proposers, CANDIDATES)
    possible = np.isfinite(proposers.mismatch)
    if speed_limit is not None:
        possible &= speeds < speed_limit
    offsets = proposers.offsets[possible]
    offset_costs = speeds[possible] + SHIFT_COST * length(offsets)
    reversal_cost = length(proposers.travel[0])  # the most central proposer's speed, and no shift

    no_shift = np.zeros((1, offsets.shape[1]))
    shifts = np.concatenate([no_shift, offsets])  # row 0 is the reversal
    order = np.argsort(np.append(reversal_cost, offset_costs), kind="stable")
    is_reversed = order == 0
    # Put "no change" in front.
    return np.append(False, is_reversed), np.concatenate([no_shift, shifts[order]])


def _elect(
    voters: Voters, corrections: np.ndarray, few_votes_suffice: np.ndarray
) -> _Winner | None:
    """Return the first proposal that has enough support and pairs droplets of like size, if any.

    `corrections` is (proposals, voters, ndim): what each proposal adds to each voter's travel.
    """
    # A voter agrees with a proposal that takes it to a candidate, and chooses the closest in size.
    tolerance = POSITION_NOISE_PX + MAX_MISS_RADII * voters.radius
    misses = length(voters.offsets - corrections[:, :, None]) / tolerance[:, None]
    by_candidate = np.where(misses < 1, voters.mismatch, np.inf)  # (proposals, voters, CANDIDATES)
    mismatch = by_candidate.min(axis=2)  # (proposals, voters)
    agrees = np.isfinite(mismatch)

    area = voters.radius**2
    votes = agrees.sum(axis=1)
    support = agrees @ area / area.sum()
    credible = (votes >= MIN_VOTES) & (support > MIN_SUPPORT)
    credible |= few_votes_suffice & (support > MIN_SUPPORT_OF_FEW_VOTES)
    if not credible.any():
        return None
    no_change = 0  # the first proposal, which needs only one vote to compete
    credible[no_change] = votes[no_change] > 0
    popular = np.flatnonzero(credible & (support >= MIN_SUPPORT_RATIO * support[credible].max()))

    if votes[no_change] >= MIN_VOTES_FOR_GROWTH:  # all may shrink where they are, as they dry
        staying = agrees[no_change]
        growth = voters.growth[staying, by_candidate[no_change, staying].argmin(axis=1)]
        mismatch[no_change, staying] = np.abs(growth - np.median(growth))

    # A few voters may match in size by chance, so a proposal with few votes is penalised.
    penalty = CHANCE_MISMATCH / votes[popular]
    penalised_mismatch = _mean_mismatch(mismatch[popular], area) + penalty
    fitting = popular[penalised_mismatch <= MAX_MISMATCH_RATIO * penalised_mismatch.min()]
    best = fitting[0]
    if best != no_change:
        # Several droplets propose nearly the same motion. Take the version that most agree with.
        is_same = (length(corrections[fitting] - corrections[best]) < tolerance).all(axis=1)
        versions = fitting[is_same]
        best = versions[support[versions].argmax()]
    choices = by_candidate[best, agrees[best]].argmin(axis=1)
    return _Winner(best, agrees[best], taken=voters.candidates[agrees[best], choices])


def _mean_mismatch(mismatch: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Return each proposal's geometric mean mismatch, weighted by the agreeing voters' areas.

    `mismatch` is (proposals, voters), and is infinite where a voter disagrees.
    """
    agrees = np.isfinite(mismatch)
    logs = np.where(agrees, np.log(mismatch + MIN_MISMATCH), 0)
    return np.exp((logs @ area) / (agrees @ area))
