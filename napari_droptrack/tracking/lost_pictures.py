"""Find pictures that a recording lost without saying so: every droplet takes a double step there.

A step is a droplet's displacement from one picture to the next. Its miss is how much it differs
from what the steps before and after it predict, in units of a single step.

The droplets first vote on how many steps they took. Then the movie is linked again with those
losses allowed for, and they are confirmed if the droplets now move smoothly through them. A pulse,
a bump or a cut seldom comes to a whole number of steps, and hardly ever again and again. So only
losses that recur are taken as real. The others are reported as suspected.

Losses in quick succession mislead that vote, since a droplet's last steps were double too. So once
a recording is known to lose pictures, every step is compared with the usual one at its place.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_droptrack.tracking.linking import link
from napari_droptrack.tracking.shifts import MIN_MISMATCH
from napari_droptrack.tracking.space import NONE, Box, Sightings, length

MAX_LOST_IN_A_ROW = 3
MIN_STEP_PX = 1.5  # slower motion, if it is rounded to whole pixels, takes steps of 1, 1, 2, 1 …
MAX_CHANGE_OF_STEP = 0.4  # a step that differs by more from the median of three is an outlier
MAX_MISS_OF_VOTE = 0.35
MIN_SUPPORT = 1 / 3  # the share of the moving droplets that must vote for a loss
PICTURE_SPACING_PX = 1e6  # along an added axis, so that one k-d tree holds every picture

USUAL_PICTURES = 41  # what is usual is the median over this many pictures
MIN_USUAL_PICTURES = 6
MAX_USUAL_MISS = 0.12  # in a less steady flow, a double step proves nothing
MAX_RATIO_TO_USUAL = 6.0  # of the miss at a loss, and of the change in size
MIN_TOLERANCE, MAX_TOLERANCE = 0.06, 0.25  # the limits of the miss that this ratio allows
MIN_LEAD_OF_JUMP = 0.5  # a step that is too long by more than this is a jump
MIN_RECURRING_LOSSES = 3
MAX_SHARE_OF_CHANCE_VOTES = 0.03  # of the pictures; an uneven flow that lost none has up to so many

STEPS_AT_PLACE = 15  # the usual step at a place is the median of this many nearby ones
PICTURE_AS_PX = 1.0  # in that search, steps a picture apart are this far apart
MAX_MISS_RATIO = 2.0  # the fewest losses win, unless their miss is this many times the least
MISS_OF_NOISE = 0.02


class Losses(NamedTuple):
    """For each picture, how many were lost just before it."""

    confirmed: np.ndarray
    suspected: np.ndarray  # as well


def count_lost(pictures: np.ndarray, times: np.ndarray, seen: Sightings, box: Box) -> Losses:
    """The pictures that the steps of these sightings show to be lost.

    Args:
        pictures: The index of each sighting's picture, in rising order.
        times: Of each picture, counted in pictures.
        seen: The sightings.
        box: The view.
    """

    def steps_with(lost: np.ndarray) -> _Steps:
        return _Steps.of(pictures, times + lost.cumsum(), seen, box)

    as_stated = _Steps.of(pictures, times, seen, box)
    proposed = _vote(as_stated)
    if np.count_nonzero(proposed) >= MIN_RECURRING_LOSSES:
        steps = steps_with(proposed)
        misfits = _misfits(steps)
        if _recur(proposed, misfits):
            recounted = _count_by_usual_steps(steps, as_stated.intervals)
            if (recounted != proposed).any():
                its_misfits = _misfits(steps_with(recounted))
                if its_misfits.miss.mean() < misfits.miss.mean():
                    proposed, misfits = recounted, its_misfits
            confirmed = proposed * (_usual(misfits).miss < MAX_USUAL_MISS).to_numpy()
            is_jump = (misfits.lead > MIN_LEAD_OF_JUMP).to_numpy()  # which may be a loss too
            return Losses(confirmed, proposed - confirmed + is_jump)
    is_beyond_chance = proposed.mean() > MAX_SHARE_OF_CHANCE_VOTES
    return Losses(np.zeros_like(proposed), proposed * is_beyond_chance)


@dataclass
class _Steps:
    """The steps of whole droplets, with a row per sighting. What is unknown is NaN or NONE."""

    intervals: np.ndarray  # with a row per picture: the time since the one before
    picture: np.ndarray
    seen: Sightings
    previous: np.ndarray  # the row of its track in the picture before
    following: np.ndarray  # and in the picture after
    arriving: np.ndarray  # its velocity from the picture before
    leaving: np.ndarray  # and to the picture after

    @classmethod
    def of(cls, pictures: np.ndarray, times: np.ndarray, seen: Sightings, box: Box) -> "_Steps":
        tracks = link(pictures, times[pictures], seen, box)
        by_track = np.argsort(tracks, kind="stable")
        start, end = by_track[:-1], by_track[1:]
        is_step = (tracks[start] == tracks[end]) & (pictures[start] + 1 == pictures[end])
        is_step &= ~seen.cut[start] & ~seen.cut[end]
        start, end = start[is_step], end[is_step]
        previous, following = np.full((2, len(seen)), NONE)
        previous[end], following[start] = start, end
        intervals = np.diff(times, prepend=np.nan)
        arriving = (seen.position - _at(seen.position, previous)) / intervals[pictures, None]
        leaving = _at(arriving, following)
        return cls(intervals, pictures, seen, previous, following, arriving, leaving)


def _vote(steps: _Steps) -> np.ndarray:
    """For each picture, the number of lost ones that takes most droplets to a sighting in it.

    It does not go by the links into that picture, since a loss may have broken or misled them.
    """
    count, position = len(steps.intervals), steps.seen.position
    before = _without_outliers(steps.arriving, steps.previous)
    after = _without_outliers(steps.leaving, steps.following)
    moving = np.flatnonzero((length(before) > MIN_STEP_PX) & (steps.picture < count - 1))
    target = steps.picture[moving] + 1
    electorate = np.bincount(target, minlength=count)
    # Most pictures need no vote, since most droplets came into them as they should.
    on_course = length(steps.leaving - before) < MAX_MISS_OF_VOTE * length(before)
    is_open = np.bincount(target, on_course[moving], count) < electorate / 2
    voters, target = moving[is_open[target]], target[is_open[target]]
    candidates = np.flatnonzero(is_open[steps.picture])
    if len(candidates) == 0:
        return np.zeros(count, int)

    tree = KDTree(np.column_stack([position, PICTURE_SPACING_PX * steps.picture])[candidates])
    start, before = position[voters], before[voters]
    votes = np.zeros((MAX_LOST_IN_A_ROW + 1, count))
    for lost in range(len(votes)):
        elapsed = steps.intervals[target, None] + lost
        expected = np.column_stack([start + elapsed * before, PICTURE_SPACING_PX * target])
        found = candidates[tree.query(expected)[1]]
        velocity = np.where(np.isnan(after[found]), before, (before + after[found]) / 2)
        miss = length(position[found] - start - elapsed * velocity)
        agrees = (miss < MAX_MISS_OF_VOTE * length(velocity)) & (steps.picture[found] == target)
        votes[lost] = np.bincount(target, agrees, count)
    most = votes.max(axis=0)
    wins = (most >= MIN_SUPPORT * electorate) & (most > 2 * votes[0])
    return np.where(wins, votes.argmax(axis=0), 0)


def _count_by_usual_steps(steps: _Steps, intervals: np.ndarray) -> np.ndarray:
    """For each picture, the number of lost ones with which the usual steps best lead into it."""
    velocity = np.where(np.isnan(steps.arriving), steps.leaving, steps.arriving)
    velocity = np.where(np.isnan(steps.leaving), velocity, (velocity + steps.leaving) / 2)
    moving = np.flatnonzero(length(velocity) > MIN_STEP_PX)
    position, picture = steps.seen.position, steps.picture
    places = np.column_stack([position, PICTURE_AS_PX * picture])
    _, nearby = KDTree(places[moving]).query(places, min(STEPS_AT_PLACE, len(moving)))
    usual = np.median(velocity[moving][nearby], axis=1)

    tree = KDTree(np.column_stack([position, PICTURE_SPACING_PX * picture]))
    voters = moving[(picture[moving] < len(intervals) - 1) & (length(usual[moving]) > MIN_STEP_PX)]
    start, before, target = position[voters], usual[voters], picture[voters] + 1
    misses = {}
    for lost in range(MAX_LOST_IN_A_ROW + 1):
        elapsed = intervals[target, None] + lost
        expected = np.column_stack([start + elapsed * before, PICTURE_SPACING_PX * target])
        found = tree.query(expected)[1]
        miss = length(position[found] - start - elapsed * (before + usual[found]) / 2)
        misses[lost] = np.where(picture[found] == target, miss / length(before), np.inf)
    # Some droplets have left the view, so a share of them is enough.
    by_picture = pd.DataFrame(misses).clip(upper=1).groupby(target).quantile(MIN_SUPPORT)
    miss = by_picture.reindex(range(len(intervals)), fill_value=1).to_numpy()
    least = miss.min(axis=1, keepdims=True)
    fits = (miss <= MAX_MISS_RATIO * least + MISS_OF_NOISE) & (miss < MAX_MISS_OF_VOTE)
    return fits.argmax(axis=1)


def _misfits(steps: _Steps) -> pd.DataFrame:
    """For each picture, the medians over the steps of moving droplets into it.

    They are the `lead` by which a step is too long, and the `growth` in log radius. The `miss` is
    the size of the median lead, in which the noise of many droplets cancels.
    """
    expected = (_at(steps.arriving, steps.previous) + steps.leaving) / 2
    speed, radius = length(expected), steps.seen.radius
    moves = speed > MIN_STEP_PX
    to_steps = steps.intervals[steps.picture] / np.where(moves, speed, np.nan)
    misfits = {
        "lead": (length(steps.arriving) - speed) * to_steps,
        "growth": np.abs(np.log(radius / radius[steps.previous])),
    }
    medians = pd.DataFrame(misfits)[moves].groupby(steps.picture[moves]).median()
    return medians.assign(miss=medians.lead.abs()).reindex(range(len(steps.intervals)))


def _usual(misfits: pd.DataFrame) -> pd.DataFrame:
    return misfits.rolling(USUAL_PICTURES, MIN_USUAL_PICTURES, center=True).median()


def _recur(lost: np.ndarray, misfits: pd.DataFrame) -> bool:
    """Whether the recording loses pictures, given the misfits that remain with these losses."""
    is_proposed = lost > 0
    misfits = misfits.div(np.sqrt(np.maximum(lost, 1)), axis=0)  # errors add up over a long gap
    usual = _usual(misfits)
    is_steady = usual.miss < MAX_USUAL_MISS
    tolerance = (MAX_RATIO_TO_USUAL * usual.miss).clip(MIN_TOLERANCE, MAX_TOLERANCE)
    keeps_size = misfits.growth < MAX_RATIO_TO_USUAL * usual.growth + MIN_MISMATCH
    is_jump = is_steady & misfits.miss.notna() & (is_proposed | (misfits.lead > MIN_LEAD_OF_JUMP))
    is_whole = is_jump & is_proposed & keeps_size & (misfits.miss < tolerance)
    is_smooth = is_whole & (misfits.miss.rolling(3, 1, center=True).max() < tolerance)
    # A flow that jumps by any amount will now and then jump by a whole step.
    return is_smooth.sum() >= MIN_RECURRING_LOSSES and is_whole.sum() > is_jump.sum() / 2


def _without_outliers(velocity: np.ndarray, neighbour: np.ndarray) -> np.ndarray:
    """A Hampel filter: an outlier gives way to the median of itself and its next two neighbours."""
    second = _at(velocity, neighbour)
    third = _at(second, neighbour)
    median = np.clip(velocity, np.minimum(second, third), np.maximum(second, third))
    is_outlier = length(velocity - median) > MAX_CHANGE_OF_STEP * length(median)
    return np.where(is_outlier[:, None], median, velocity)


def _at(vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.where(rows[:, None] == NONE, np.nan, vectors[rows])
