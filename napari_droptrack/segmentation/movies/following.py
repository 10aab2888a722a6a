"""Carry known droplets into later frames without the networks: locate, refine and check each.

A droplet is always compared with how it was when the networks last traced it, so no error builds
up. Mistaking one for an identical neighbour does no harm, since the outline is right all the same.

A trace is the networks' outline of a droplet, and a batch is a run of consecutive frames. A cell
is a block of 4 × 4 px, as in `change`. A droplet's reference frame is the one in which its interior
was last searched. Displacements are complex numbers, x + iy, in px. A shift is the displacement
since the last frame of the batch before.

A droplet is located by matching templates of its rim. Its rim change says how badly they match,
and is infinite if it is lost. Refinement then moves each point of its outline by an offset, onto
the edge. An offset is NaN where the picture's edge cuts the outline.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.outlines.ellipses import CENTRE, LOG_RADIUS
from napari_droptrack.segmentation.movies import templates
from napari_droptrack.segmentation.movies.change import (
    CELL_LEVEL,
    CELL_PX,
    NO_REFERENCE,
    Change,
    cells_around,
    clear_explained,
    threshold_at,
)
from napari_droptrack.segmentation.movies.templates import is_in_place, locate
from napari_droptrack.segmentation.networks.tracing import Traces
from napari_droptrack.segmentation.pyramid import Packed, Pyramid, bilinear
from napari_droptrack.segmentation.stills.refinement import RAYS, Refined, refine
from napari_droptrack.support.columns import Columns
from napari_droptrack.support.compiling import compiled

# A droplet goes back to the networks when it passes any of these limits.
MAX_AGE_BATCHES = 32
# The allowed rim change (see `templates.locate`) is interpolated from {confidence: limit}.
MAX_RIM_CHANGE_BY_CONFIDENCE = {0.65: 0.05, 0.9: 0.55}
# Refinement's offsets may differ from those when it was traced by the sum of these two.
MAX_DEFORMATION_PX = 0.5
MAX_DEFORMATION_RADII = 0.03
MAX_TRAVEL_WHEN_CUT_RADII = 0.25  # this applies if the picture's edge cut it when it was traced

# A new droplet takes the velocity of the nearest known one. In that distance, a difference of 1 in
# log radius counts as this many radii of the largest new droplet.
SIZE_DIFFERENCE_RADII = 10

JUST_FOUND = -1  # the row, in `Origins`, of a droplet that is not among the known ones


@dataclass
class _History(Columns):
    """What is remembered of each known droplet, beside its trace."""

    half_width: np.ndarray  # its short semi-axis, in px
    templates: np.ndarray  # these are from `templates.sample`
    first_offsets: np.ndarray  # (n, RAYS): how refinement moved the outline when it was traced
    was_cut: np.ndarray  # whether the picture's edge cut it when it was traced
    traced_in_batch: np.ndarray
    travel: np.ndarray  # its displacement since it was traced
    reference_index: np.ndarray  # where its reference frame is stored
    drift: np.ndarray  # its displacement since that reference frame
    velocity: np.ndarray  # its last displacement from one frame to the next


@dataclass
class Origins(Columns):
    """Which known droplet each detection is, and how far that has moved since the last batch."""

    row: np.ndarray  # its row among the known droplets, or JUST_FOUND
    shift: np.ndarray

    @classmethod
    def just_found(cls, count: int) -> "Origins":
        return cls(np.full(count, JUST_FOUND), np.zeros(count, complex))


class Detections(NamedTuple):
    """Three tables with the same rows: one for each droplet in each frame."""

    traces: Traces
    refined: Refined
    origins: Origins

    def take(self, rows: np.ndarray | slice) -> "Detections":
        return Detections(self.traces[rows], self.refined[rows], self.origins[rows])


class _Matches(NamedTuple):
    """Where template matching finds the known droplets: in one frame, or (frames, droplets)."""

    shifts: np.ndarray
    rim_change: np.ndarray
    unchanged: np.ndarray  # whether the droplet is in its place, and no cell of it has changed


class KnownDroplets:
    """The droplets of the last frame of the last batch.

    For each batch, call `follow`, then `explain` for its frames, and at the end `update`.
    """

    def __init__(self, first: Pyramid) -> None:
        # This ring buffer holds the cells of each batch's last frame.
        cells_shape = first.levels[CELL_LEVEL].shape
        self._reference_frames = np.zeros((MAX_AGE_BATCHES, *cells_shape), np.float32)
        self._batch_number = 0
        self._traces = Traces.none()
        self._history = self._new_history(self._traces, np.empty((0, RAYS)), first, 0)
        self._last_shifts = np.empty(0, complex)

    def follow(
        self, batch: Sequence[Pyramid], changes: Sequence[Change]
    ) -> tuple[Detections, Traces]:
        """Locate every known droplet in every frame of the batch.

        Returns those that pass the checks, and the doubtful ones that the networks must judge.
        """
        known, history = self._traces, self._history
        shape = batch[0].shape
        shifts, rim_change, unchanged = self._locate(batch, changes)
        self._last_shifts = shifts[-1]
        passed = self._still_match(shifts, rim_change)  # (frames, droplets)

        frame, row = np.nonzero(passed)
        moved = _moved(known[row], frame, shifts[frame, row], shape)
        refined = refine(moved, batch)
        is_valid = self._keep_their_shape(row, refined.offsets) | unchanged[frame, row]
        passed[frame, row] = is_valid
        followed = Detections(moved, refined, Origins(row, shifts[frame, row])).take(is_valid)

        # A lost droplet that was moving will show as a change wherever it is. One that was at
        # rest may be part of the background, so its place is searched.
        was_located = np.isfinite(rim_change)
        doubtful = ~passed & (was_located | (history.velocity == 0))
        frame, row = np.nonzero(doubtful)
        return followed, _moved(known[row], frame, shifts[frame, row], shape)

    def _still_match(self, shifts: np.ndarray, rim_change: np.ndarray) -> np.ndarray:
        """Whether each droplet's trace may be used in each frame, as (frames, droplets)."""
        known, history = self._traces, self._history
        limits = MAX_RIM_CHANGE_BY_CONFIDENCE
        max_rim_change = np.interp(known.confidence, list(limits), list(limits.values()))
        radius = np.exp(known.ellipses[:, LOG_RADIUS])
        max_travel = np.maximum(1, MAX_TRAVEL_WHEN_CUT_RADII * radius)
        came_into_view = history.was_cut & (np.abs(history.travel + shifts) > max_travel)
        usable = (rim_change <= max_rim_change) & ~came_into_view
        is_recent = history.traced_in_batch > self._batch_number - MAX_AGE_BATCHES
        usable[-1] &= is_recent  # an old one is traced again, in the batch's last frame
        return usable

    def _keep_their_shape(self, rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Whether refinement's (n, RAYS) offsets of these droplets are as when they were traced."""
        radius = np.exp(self._traces.ellipses[:, LOG_RADIUS])[rows]
        offset_change = np.abs(offsets - self._history.first_offsets[rows])
        deformation = np.fmax.reduce(offset_change, axis=1, initial=0)  # fmax skips NaN
        same_shape = deformation <= MAX_DEFORMATION_PX + MAX_DEFORMATION_RADII * radius
        became_whole = self._history.was_cut[rows] & ~np.isnan(offsets).any(axis=1)
        return same_shape & ~became_whole

    def explain(self, change: Change, traces: Traces, origins: Origins) -> np.ndarray:
        """Clear from `change.unexplained`, in place, the cells that one frame's droplets explain.

        Returns whether each droplet holds something new, such as a particle.
        """
        known = origins.row != JUST_FOUND
        reference_index = np.full(len(traces), NO_REFERENCE)
        reference_index[known] = self._history.reference_index[origins.row[known]]
        drift = origins.shift.copy()
        drift[known] += self._history.drift[origins.row[known]]
        by_size = np.argsort(traces.ellipses[:, LOG_RADIUS])
        return clear_explained(
            change, traces.outlines, by_size, self._reference_frames, reference_index, drift
        )

    def update(
        self, last: Detections, searched_inside: np.ndarray, pyramid: Pyramid, change: Change
    ) -> None:
        """Remember the droplets of a batch's last frame, in place of those known so far.

        That frame becomes the reference frame of the new droplets, and of the known ones whose
        interior was just searched. `searched_inside` lists the rows of those.
        """
        traces, refined, origins = last
        reference_index = self._batch_number % MAX_AGE_BATCHES
        self._reference_frames[reference_index] = change.cells
        new = origins.row == JUST_FOUND
        followed = origins[~new]
        history = self._history[followed.row]
        history.travel += followed.shift
        history.drift += followed.shift
        renewed = np.isin(followed.row, searched_inside)
        history.reference_index[renewed] = reference_index
        history.drift[renewed] = 0
        if new.any():
            of_new = self._new_history(traces[new], refined.offsets[new], pyramid, reference_index)
            history = _History.join([history, of_new])
        self._traces = traces[np.argsort(new, kind="stable")]  # the new come last, as in `history`
        self._history = history
        self._batch_number += 1

    def _locate(self, batch: Sequence[Pyramid], changes: Sequence[Change]) -> _Matches:
        """Match each droplet in each frame in turn, and update the droplets' velocities."""
        history = self._history
        count = len(history)
        matches = _Matches(np.zeros(count, complex), np.zeros(count), np.zeros(count, bool))
        per_frame = []
        for pyramid, change in zip(batch, changes, strict=True):
            matches = _locate_all(
                pyramid.packed,
                change,
                self._reference_frames,
                self._traces.outlines,
                history.half_width,
                history.templates,
                history.reference_index,
                history.drift,
                history.velocity,
                matches,
            )
            per_frame.append(matches)
        shifts, rim_change, unchanged = zip(*per_frame, strict=True)
        return _Matches(np.array(shifts), np.array(rim_change), np.array(unchanged))

    def _new_history(
        self, traces: Traces, offsets: np.ndarray, pyramid: Pyramid, reference_index: int
    ) -> _History:
        """Start the history of droplets that have just been traced in this picture."""
        count = len(traces)
        half_width = np.exp(traces.ellipses[:, LOG_RADIUS] - ellipses.stretch(traces.ellipses))
        return _History(
            half_width=half_width,
            templates=templates.sample(pyramid.packed, traces.outlines, half_width),
            first_offsets=offsets,
            was_cut=np.isnan(offsets).any(axis=1),
            traced_in_batch=np.full(count, self._batch_number),
            travel=np.zeros(count, complex),
            reference_index=np.full(count, reference_index),
            drift=np.zeros(count, complex),
            velocity=self._nearest_velocity(traces.ellipses),
        )

    def _nearest_velocity(self, drops: np.ndarray) -> np.ndarray:
        """For each new ellipse, the velocity of the nearest known droplet of a similar size."""
        if len(self._traces) == 0:
            return np.zeros(len(drops), complex)
        known = self._traces.ellipses[:, : LOG_RADIUS + 1].copy()
        known[:, CENTRE] += geometry.to_points(self._last_shifts)
        largest_radius = np.exp(drops[:, LOG_RADIUS]).max()
        weights = np.array([1, 1, SIZE_DIFFERENCE_RADII * largest_radius])  # of y, x and log radius
        _, nearest = cKDTree(known * weights).query(drops[:, : LOG_RADIUS + 1] * weights)
        return self._history.velocity[nearest]


def _moved(
    traces: Traces, batch_index: np.ndarray, shifts: np.ndarray, shape: tuple[int, ...]
) -> Traces:
    """Copies of the traces, shifted and put into these frames of the batch."""
    outlines = traces.outlines + geometry.to_points(shifts)[:, None]
    fitted = ellipses.fit(geometry.clip(outlines[:, ::2], shape))
    return replace(traces, batch_index=batch_index, outlines=outlines, ellipses=fitted)


@compiled
def _locate_all(
    packed: Packed,
    change: Change,
    reference_frames: np.ndarray,
    outlines: np.ndarray,
    half_widths: np.ndarray,
    all_templates: np.ndarray,
    reference_index: np.ndarray,
    drift: np.ndarray,
    velocity: np.ndarray,
    frame_before: _Matches,
) -> _Matches:
    """Locate the droplets in one frame, and update their `velocity` in place."""
    shifts = np.zeros(len(outlines), np.complex128)
    rim_change = np.zeros(len(outlines))
    unchanged = np.zeros(len(outlines), np.bool_)
    for drop in range(len(outlines)):
        outline, half_width, its_templates = outlines[drop], half_widths[drop], all_templates[drop]
        last_shift = frame_before.shifts[drop]
        reference = reference_frames[reference_index[drop]]
        same_cells = _has_same_cells(change, outline, reference, drift[drop])
        # A faint droplet can leave without changing a cell, so its template must match too.
        if same_cells and is_in_place(packed, outline, half_width, its_templates):
            unchanged[drop] = True
        elif frame_before.rim_change[drop] == np.inf:  # a lost droplet stays lost
            shifts[drop], rim_change[drop] = last_shift, np.inf
        else:
            shifts[drop], rim_change[drop] = locate(
                packed, outline, half_width, its_templates, last_shift, velocity[drop]
            )
            step = shifts[drop] - last_shift
            if abs(step) > 1:  # a repeated picture must not reset the velocity
                velocity[drop] = step
    return _Matches(shifts, rim_change, unchanged)


@compiled
def _has_same_cells(
    change: Change, outline: np.ndarray, reference: np.ndarray, drift: complex
) -> bool:
    """Whether every cell around an outline is as in the droplet's reference frame."""
    top, bottom, left, right, _ = cells_around(outline, change.cells.shape)
    for y in range(top, bottom):
        for x in range(left, right):
            before = bilinear(reference, y - drift.imag / CELL_PX, x - drift.real / CELL_PX)
            if abs(change.cells[y, x] - before) > threshold_at(before, change.limits):
                return False
    return True
