"""How all the droplets have moved together, where their own tracks cannot tell.

A periodic train fits several shifts, a spacing apart. The shortest wins unless it runs against the
direction that was given, or the small differences in size between droplets clearly favour another.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_droptrack.outlines.geometry import to_points
from napari_droptrack.tracking.matching import Pairs, Sightings, match, nearest, unused

LARGE = 0.7  # of the largest radius: such droplets show the flow
LEADERS = 2  # droplets, from each of which
SHIFTS_PER_LEADER = 7  # shifts to the nearest others are tried
WELL_SUPPORTED = 0.6  # of the area that the best shift pairs up
CLEARLY_UNLIKE = 2.5  # times the difference in size under the best shift
LEAST_DIFFERENCE = 0.002  # in the log of the radius
CHANCE_AGREEMENT = 0.02  # likewise, of a single pair
SPEED_CHANGES = (-1.3, 3.3)  # the most that is believed on the evidence of a droplet or two
MOST_LANES = 4  # that differ in their first shifts
IN_LANE = 0.1  # of the shift, that a lane's droplets may differ by
OFF_COURSE = 0.25  # of the travel
FEWEST_FOR_ANY = 3  # pairs, that make any shift believable


def first_shifts(steps: Sequence[tuple[Sightings, Sightings]], direction: complex) -> np.ndarray:
    """For each droplet of the first picture. Lanes may go their own ways, as in a serpentine."""
    start = steps[0][0]
    shift = main = _common_shift(steps, direction)
    shifts = np.full(len(start.cut), np.nan, complex)
    rest = np.arange(len(start.cut))
    for number in range(MOST_LANES):
        lane = [(a.take(_carried(a, shift, b)[0]), b) for a, b in steps]
        if len(lane[0][0].cut) < FEWEST_FOR_ANY or (number and abs(shift) > 2 * abs(main)):
            break
        if len(lane[0][0].cut) < len(rest):  # others had a say in this shift
            shift = _common_shift(lane, direction)
        carried = [_carried(before, shift, after) for before, after in steps]
        shifts[rest[carried[0][0]]] = shift
        rest = np.delete(rest, carried[0][0])
        if len(rest) < FEWEST_FOR_ANY:
            break
        steps = [
            (before.take(unused(a, len(before.cut))), after.take(unused(b, len(after.cut))))
            for (before, after), (a, b) in zip(steps, carried, strict=True)
        ]
        shift = _common_shift(steps, direction)
    if (known := np.flatnonzero(~np.isnan(shifts))).size == 0:
        return np.full(len(shifts), main)
    places = to_points(start.position)
    return shifts[known[nearest(places, places[known], 1)[:, 0]]]


def _carried(before: Sightings, shift: complex, after: Sightings) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that a shift fits closely."""
    a, b, _ = match(before, np.full(len(before.cut), shift), after)
    close = np.abs(before.position[a] + shift - after.position[b]) < 2 + IN_LANE * abs(shift)
    return a[close], b[close]


def _common_shift(steps: Sequence[tuple[Sightings, Sightings]], direction: complex) -> complex:
    """The shift that best carries whole droplets from one picture to the next."""
    steps = [(a.take(~a.cut), b.take(~b.cut)) for a, b in steps if not (a.cut.all() or b.cut.all())]
    shifts = [shift for step in steps[:2] for _, shift in _leaders_shifts(*step, direction)]
    fits = []
    for shift in shifts:
        matched = [(a, b, match(a, np.full(len(a.cut), shift), b)) for a, b in steps]
        fits.append(_fit(matched))
    return complex(shifts[_best(fits, np.abs(shifts))]) if shifts else 0j


def jolted_travel(
    before: Sightings, usual: np.ndarray, after: Sightings, direction: complex
) -> np.ndarray:
    """How far each droplet went, if the flow changed its pace or the camera was bumped.

    Returns `usual` itself unless something else fits clearly better.
    """
    options = [usual]
    costs = [-1.0]
    fits = [_fit([(before, after, match(before, usual, after))])]
    for leader, shift in _leaders_shifts(before, after.take(~after.cut), direction):
        bumped = (usual + shift - usual[leader], FEWEST_FOR_ANY)
        pace = (shift / usual[leader]).real if abs(usual[leader]) > 1 else 1
        paced = (pace * usual, 1 if SPEED_CHANGES[0] < pace < SPEED_CHANGES[1] else FEWEST_FOR_ANY)
        for travel, fewest in (paced, bumped):
            pairs = match(before, travel, after)
            if pairs.plain.sum() >= fewest:
                options.append(travel)
                costs.append(abs(travel[leader]) + abs(travel[leader] - usual[leader]) / 2)
                fits.append(_fit([(before, after, pairs)]))
    return options[_best(fits, np.array(costs))]


def has_reversed(before: Sightings, usual: np.ndarray, after: Sightings, pairs: Pairs) -> bool:
    """Whether these pairs are only a train's next drops, as the opposite travel fits better."""

    def miss(travel: np.ndarray, own: Pairs) -> float:
        off = np.abs(before.position[own.before] + travel[own.before] - after.position[own.after])
        weights = before.radius[own.before] ** 2 * ~(before.cut[own.before] | after.cut[own.after])
        return off @ weights / weights.sum() if weights.any() else np.nan

    forward = miss(usual, pairs)
    if not forward > 1 + OFF_COURSE * np.abs(usual[pairs.before]).max(initial=0):
        return False
    back = match(before, -usual, after)
    return len(back.before) >= max(len(pairs.before) - 1, 2) and miss(-usual, back) < forward / 3


def _leaders_shifts(
    before: Sightings, after: Sightings, direction: complex
) -> Iterator[tuple[int, complex]]:
    """From a few large, central droplets to each that may be their next sighting."""
    radius = before.radius * ~before.cut
    if not radius.any():
        return
    large = np.flatnonzero(radius > LARGE * radius.max())
    central = np.argsort(np.abs(before.position[large] - before.position[large].mean()))
    for leader in large[central[:LEADERS]]:
        shifts = after.position[after.radius > LARGE * radius[leader]] - before.position[leader]
        for shift in shifts[np.argsort(np.abs(shifts))[:SHIFTS_PER_LEADER]]:
            if (shift * np.conj(direction)).real > -1:
                yield leader, shift


def size_differences(before: Sightings, after: Sightings, pairs: Pairs) -> np.ndarray:
    """In the log of the radius, between the larger droplets that are whole both times."""
    was, now = before.radius[pairs.before], after.radius[pairs.after]
    whole = ~(before.cut[pairs.before] | after.cut[pairs.after])
    return np.abs(np.log(was / now))[whole & (was > was[whole].max(initial=0) / 2)]


def _fit(matched: Sequence[tuple[Sightings, Sightings, Pairs]]) -> tuple[float, float]:
    """The area of droplets that is paired up, and how much their sizes differ."""
    support = sum((before.radius[pairs.before] ** 2).sum() for before, _, pairs in matched)
    differences = np.concatenate([size_differences(*step) for step in matched])
    if len(differences) == 0:
        return support, np.inf
    by_chance = CHANCE_AGREEMENT / len(differences) ** 2  # a few sizes can agree by chance
    return support, np.median(differences) + LEAST_DIFFERENCE + by_chance


def _best(fits: Sequence[tuple[float, float]], costs: np.ndarray) -> int:
    support, unlike = np.array(fits).T
    likely = np.flatnonzero(support >= WELL_SUPPORTED * support.max())
    likely = likely[unlike[likely] <= CLEARLY_UNLIKE * unlike[likely].min()]
    return int(likely[costs[likely].argmin()])
