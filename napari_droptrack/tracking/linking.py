"""Link droplets a picture at a time, with no search radius to set.

Each step predicts where the tracks should be, and assigns the sightings to them at the least cost.
If that goes badly, the droplets' common motion corrects the prediction, and it is tried again.
A sighting is one droplet in one picture, and is cut if the picture's edge hides part of it. A
link's miss is its distance from the prediction, and a link is clear if it has no close rival.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from napari_droptrack.tracking import shifts
from napari_droptrack.tracking.costs import Pairs, Predictions, match
from napari_droptrack.tracking.prediction import Predictor, Tracks
from napari_droptrack.tracking.shifts import Picture, Voters, common_shifts, first_velocities
from napari_droptrack.tracking.space import Box, Direction, Sightings, length
from napari_droptrack.tracking.spray import SprayTest, cut_chance_links

LOOK_AHEAD_FRAMES = 32
MAX_MISS_ON_COURSE = 0.5  # in about the droplet's radius; `costs.py` has the exact unit
MIN_SHARE_ON_COURSE = 0.45  # of the expected droplets' area; with less, the prediction has failed
MISMATCH_GAIN = 0.2  # the weight of the latest picture in the usual mismatch of sizes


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
        self.next_id = first_id
        self.streaks = np.empty(0, int)  # how many clear links in a row led to each last sighting
        self.speeds = np.empty(0)  # of the last picture's sightings, or 0 where a track is new
        self._direction = direction
        self._predictor = Predictor(box)
        self._spray = SprayTest(fading)
        self._last = Picture(-np.inf, Sightings.empty(box))
        self._usual_mismatch = np.inf

    @property
    def sees_spray(self) -> bool:
        """Whether the links are no better than chance, as in a spray that shows each drop once."""
        return self._spray.is_spray

    def step(self, time: float, seen: Sightings, ahead: Sequence[Picture] = ()) -> np.ndarray:
        """A track id for each sighting. Any pictures `ahead` help to find the first velocities."""
        predictor = self._predictor
        predictor.drop_lost_tracks(time)
        if time > self._last.time > -np.inf:
            predicted, pairs = self._match_new_picture(time, seen, ahead)
            self._spray.add(seen, pairs, predictor.tracks.at_rest[pairs.tracks])
            if len(seen):  # a blank picture is no miss
                predictor.tracks.missed += 1
        else:  # this is the first picture, or it repeats the last one
            predicted = predictor.predict(time)
            pairs = match(self.box, predicted, seen)
        predictor.observe(time, predicted, seen, pairs)
        self._last = Picture(time, seen)

        tracks = predictor.tracks
        self.streaks = np.zeros(len(seen), int)
        self.streaks[pairs.sightings] = tracks.streak[pairs.tracks]
        self.speeds = np.zeros(len(seen))
        self.speeds[pairs.sightings] = length(tracks.velocity[pairs.tracks])
        ids = np.full(len(seen), -1)
        ids[pairs.sightings] = tracks.id[pairs.tracks]
        if len(pairs.sightings) < len(seen):
            new = ids < 0
            ids[new] = self.new_ids(len(seen) - len(pairs.sightings))
            predictor.tracks = Tracks.join([tracks, Tracks.start(ids[new], time, seen[new])])
        return ids

    def new_ids(self, count: int) -> np.ndarray:
        self.next_id += count
        return np.arange(self.next_id - count, self.next_id)

    def _match_new_picture(
        self, time: float, seen: Sightings, ahead: Sequence[Picture]
    ) -> tuple[Predictions, Pairs]:
        """Return the predictions and the links for a picture that does not repeat the last one."""
        predictor = self._predictor
        tracks = predictor.tracks
        guessed = np.zeros(len(tracks), bool)
        unknown = predictor.borrow_velocities()
        if len(unknown) and _any_is_large(tracks, unknown):
            pictures = [self._last, Picture(time, seen), *ahead]
            tracks.velocity[unknown], guessed[unknown] = first_velocities(
                self.box, tracks[unknown], pictures, self._direction
            )
        predicted = predictor.predict(time)
        pairs = match(self.box, predicted, seen)
        if self._has_failed(predicted, seen, pairs):
            voting = ~tracks.cut & (tracks.missed == 0)
            voters = Voters.from_drops(self.box, predicted[voting], predicted.travel[voting], seen)
            shift, guessed_again = common_shifts(
                self.box, predicted, predicted.travel, voters, self._direction
            )
            guessed |= guessed_again
            if shift.any():
                predicted = predictor.predict(time, shift)
                pairs = match(self.box, predicted, seen)
            predictor.record_shift(time, shift)
        else:
            tracks.shift.fill(0)
        # Some shift will always pair a droplet or two, even in a spray.
        pairs.clear[guessed[pairs.tracks]] = False
        return predicted, pairs

    def _has_failed(self, predicted: Predictions, seen: Sightings, pairs: Pairs) -> bool:
        """Whether most droplets are not where they should be, or have other sizes than usual.

        Only the sizes give it away when a train of droplets has jumped by a whole spacing.
        """
        due_area = np.where(predicted.due, predicted.radius**2, 0)
        area_on_course = due_area[pairs.tracks] @ (pairs.miss < MAX_MISS_ON_COURSE)
        seen_area = seen.radius**2 @ ~seen.cut
        if area_on_course < MIN_SHARE_ON_COURSE * min(due_area.sum(), seen_area):
            return True
        whole = predicted.due[pairs.tracks] & ~seen.cut[pairs.sightings]
        before = predicted.radius[pairs.tracks[whole]]
        after = seen.radius[pairs.sightings[whole]]
        large = before > before.max(initial=0) / 2
        mismatches = np.sort(np.abs(np.log(after / before))[large])
        if len(mismatches) < shifts.MIN_VOTES:
            return False
        median = mismatches[len(mismatches) // 2]
        mismatch = median + shifts.MIN_MISMATCH
        usual = mismatch if np.isinf(self._usual_mismatch) else self._usual_mismatch
        self._usual_mismatch = usual + MISMATCH_GAIN * (mismatch - usual)
        return mismatch > shifts.MAX_MISMATCH_RATIO * usual


def _any_is_large(tracks: Tracks, rows: np.ndarray) -> bool:
    """Whether any of these tracks is large enough to show the flow."""
    return tracks.radius[rows].max() > shifts.MIN_RADIUS_OF_PROPOSER * tracks.radius.max()


def link(
    frames: np.ndarray,
    times: np.ndarray,
    sightings: Sightings,
    box: Box,
    direction: Direction = None,
) -> np.ndarray:
    """Return a track id per row. Rows are sorted by frame, and repeated frames share a time."""
    starts = np.flatnonzero(np.diff(frames, prepend=-1)).tolist()
    spans = [slice(start, stop) for start, stop in pairwise([*starts, len(frames)])]
    pictures = [Picture(float(times[span.start]), sightings[span]) for span in spans]
    linker = Linker(box, direction)
    ids = np.empty(len(frames), int)
    for index, (time, seen) in enumerate(pictures):
        ahead = pictures[index + 1 : index + 1 + LOOK_AHEAD_FRAMES]
        ids[spans[index]] = linker.step(time, seen, ahead)
    return cut_chance_links(ids, times, sightings, box) if linker.sees_spray else ids
