"""The outlines that the networks have traced so far, kept as starting points for later frames.

A droplet in a channel is unlike itself a few frames before, but very like the earlier droplets at
the same place. So every kept outline is compared with every frame where it lay. The droplets of the
last frame are also followed as they move, which pays in a foam. Shifts are x + iy.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.outlines.ellipses import CENTRE, LOG_RADIUS
from napari_droptrack.segmentation.batch import CELL_PX
from napari_droptrack.segmentation.movies import templates
from napari_droptrack.segmentation.movies.change import PATCH_CELLS, Change
from napari_droptrack.segmentation.movies.sightings import Sightings
from napari_droptrack.support.columns import Columns

MAX_SPARE_OUTLINES = 2048  # about this many are kept beside those in use
FREE = -1
SAME_DROP_MISMATCH = 0.25  # matches with a smaller `ellipses.mismatch` compete for one droplet
# Within this mismatch of a better match, one needs a small misfit to stay.
OVERLAP_MISMATCH = 1.3
MAX_MISFIT_BESIDE_BETTER = 0.08


@dataclass
class Matches(Columns):
    """Where kept outlines seem to fit, with a row for each droplet of each frame."""

    batch_index: np.ndarray
    row: np.ndarray  # in the library
    shift: np.ndarray  # in px
    misfit: np.ndarray


@dataclass
class _Notes(Columns):
    """What is kept of each outline beside its sighting."""

    templates: np.ndarray
    patches: np.ndarray  # the cells around it, from `Change.patches`
    corners: np.ndarray  # where the patch begins when the outline is in its place, in cells
    last_used: np.ndarray  # the number of the run, or FREE
    velocity: np.ndarray  # in cells per frame, while it is followed
    shift: np.ndarray  # in cells, to where the last frame showed it

    @classmethod
    def of(cls, templates: np.ndarray, patches: np.ndarray, corners: np.ndarray) -> "_Notes":
        velocity, shift = np.zeros((2, len(templates)), complex)
        return cls(templates, patches, corners, np.zeros(len(templates), int), velocity, shift)


class Library:
    """For each run of frames, call `match` and then `update`."""

    def __init__(self) -> None:
        self.kept = Sightings.none()
        self._notes = _Notes.of(
            np.empty((0, *templates.SHAPE), np.float32),
            np.empty((0, PATCH_CELLS, PATCH_CELLS), np.float32),
            np.empty((0, 2)),
        )
        self._followed = np.empty(0, int)  # the rows that the last frame showed
        self._runs = 0

    def patches(self, drops: Sightings) -> tuple[np.ndarray, np.ndarray]:
        """The patches of all rows, and the cell at which each sighting's patch now begins."""
        corners = geometry.to_points(drops.shift) / CELL_PX
        is_reused = drops.row != Sightings.NEW
        corners[is_reused] += self._notes.corners[drops.row[is_reused]]
        return self._notes.patches, corners

    def renew_patches(self, drops: Sightings, change: Change) -> None:
        """Take the patches of these sightings, whose interiors have just been searched."""
        if len(drops) == 0:
            return
        patches, corners = change.patches(drops.batch_index, drops.ellipses[:, CENTRE])
        self._notes.patches[drops.row] = patches
        self._notes.corners[drops.row] = corners - geometry.to_points(drops.shift) / CELL_PX

    def match(self, cells: np.ndarray) -> Matches:
        """The kept outline that fits each droplet best, in order of frame."""
        notes, rows = self._notes, self._followed
        radii = np.exp(self.kept.ellipses[rows, LOG_RADIUS]) / CELL_PX
        velocity = notes.velocity[rows]
        paths = templates.follow(cells, notes.templates[rows], radii, notes.shift[rows], velocity)
        notes.velocity[rows] = velocity
        in_place = templates.match_in_place(cells, notes.templates)
        matches = Matches.join([_passing(*paths, rows), _passing(*in_place, np.arange(len(notes)))])

        matches = matches[self._best(matches, SAME_DROP_MISMATCH)]
        matches = matches[np.argsort(matches.batch_index, kind="stable")]
        matches.misfit = templates.descend_all(
            cells, notes.templates, matches.batch_index, matches.row, matches.shift
        )
        # A poor match beside a better one is usually the same droplet, as a slug of another length.
        is_poor = matches.misfit > MAX_MISFIT_BESIDE_BETTER
        is_poor[self._best(matches, OVERLAP_MISMATCH)] = False
        matches.shift *= CELL_PX
        return matches[~is_poor & (matches.misfit < templates.MAX_MISFIT)]

    def _best(self, matches: Matches, tolerance: float) -> np.ndarray:
        """Which matches have no better one within this mismatch. Their shifts are in cells."""
        places = self.kept.ellipses[matches.row]
        places[:, CENTRE] += CELL_PX * geometry.to_points(matches.shift)
        return ellipses.distinct(places, -matches.misfit, tolerance, matches.batch_index)

    def update(self, sightings: Sightings, refuted: np.ndarray, change: Change) -> None:
        """Keep a run's new sightings, and forget the `refuted` rows."""
        self._runs += 1
        is_new = sightings.row == Sightings.NEW
        in_last_frame = sightings.batch_index == len(change.cells) - 1
        velocity = self._velocity_near(sightings.ellipses[in_last_frame, CENTRE])
        rows = sightings.row.copy()
        self._notes.last_used[rows[~is_new]] = self._runs
        self._forget(np.setdiff1d(refuted, rows[in_last_frame]))
        if is_new.any():
            rows[is_new] = self._add(sightings[is_new], change)
        self._followed = rows[in_last_frame]
        self._notes.shift[self._followed] = sightings.shift[in_last_frame] / CELL_PX
        self._notes.velocity[self._followed] = velocity

    def _forget(self, rows: np.ndarray) -> None:
        self._notes.last_used[rows] = FREE
        self._notes.templates[rows, :, templates.ENERGY] = -1  # nothing matches that

    def _add(self, new: Sightings, change: Change) -> np.ndarray:
        """Put sightings into the rows that have gone longest without use, and return those."""
        probes = templates.sample(
            change.cells, new.batch_index, new.snapped, change.background, change.limits[:, 0]
        )
        notes = _Notes.of(probes, *change.patches(new.batch_index, new.ellipses[:, CENTRE]))
        notes.last_used[:] = self._runs
        # Rows are added, some at a time, until there are enough beside those in use.
        in_use = np.count_nonzero(self._notes.last_used == self._runs)
        size = len(self.kept)
        is_short = np.count_nonzero(self._notes.last_used == FREE) < len(new)
        if is_short and size < in_use + len(new) + MAX_SPARE_OUTLINES:
            fillers = np.zeros(max(len(new), size // 4), int)
            self.kept = Sightings.join([self.kept, new[fillers]])
            self._notes = _Notes.join([self._notes, notes[fillers]])
            self._forget(np.arange(size, len(self.kept)))
        rows = np.argsort(self._notes.last_used, kind="stable")[: len(new)]
        self.kept[rows], self._notes[rows] = new, notes
        return rows

    def _velocity_near(self, centres: np.ndarray) -> np.ndarray:
        """For each place, the velocity of the droplet that was nearest to it before this batch."""
        rows = self._followed
        if len(rows) == 0:
            return np.zeros(len(centres), complex)
        shifts = CELL_PX * geometry.to_points(self._notes.shift[rows])
        _, nearest = cKDTree(self.kept.ellipses[rows, CENTRE] + shifts).query(centres)
        return self._notes.velocity[rows[nearest]]


def _passing(misfits: np.ndarray, shifts: np.ndarray, rows: np.ndarray) -> Matches:
    """The matches among (frames, rows) comparisons. Their shifts stay in cells."""
    frame, column = np.nonzero(misfits < templates.MAX_MISFIT)
    return Matches(frame, rows[column], shifts[frame, column], misfits[frame, column])
