"""Carry known droplets into later frames without the networks: locate, refine and check each.

A droplet is always compared with how it was when the networks last traced it, so no error builds
up. Mistaking one for an identical neighbour does no harm, since the outline is right all the same.

A trace is the networks' outline of a droplet, and a batch is a run of consecutive frames. A cell
is a block of 4 × 4 px, as in `change`. Displacements are complex numbers, x + iy, in px.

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

UNCHANGED = -1.0  # the rim change of a droplet in which no cell has changed


@dataclass
class _History(Columns):
    """What is remembered of each known droplet, beside its trace."""

    half_width: np.ndarray
    templates: np.ndarray
    first_offsets: np.ndarray  # how refinement moved the outline when it was traced
    was_cut: np.ndarray  # whether the picture's edge cut it when it was traced
    traced_in_batch: np.ndarray
    travel: np.ndarray  # its displacement since it was traced
    reference: np.ndarray  # the index of the stored frame against which its interior is compared
    drift: np.ndarray  # its displacement since that reference frame
    velocity: np.ndarray  # its last displacement from one frame to the next


@dataclass
class Origins(Columns):
    """Which known droplet each detection is, and how far that has moved since the last batch."""

    row: np.ndarray  # this is -1 for a droplet that the networks have just found
    shift: np.ndarray

    @classmethod
    def just_found(cls, count: int) -> "Origins":
        return cls(np.full(count, -1), np.zeros(count, complex))


class Detections(NamedTuple):
    """Three tables with the same rows: one for each droplet in each frame."""

    traces: Traces
    refined: Refined
    origins: Origins

    def take(self, rows: np.ndarray | slice) -> "Detections":
        return Detections(self.traces[rows], self.refined[rows], self.origins[rows])


class KnownDroplets:
    """The droplets of the last frame of the last batch."""

    def __init__(self, first: Pyramid) -> None:
        # This ring buffer holds the cells of each batch's last frame.
        cells_shape = first.levels[CELL_LEVEL].shape
        self._references = np.zeros((MAX_AGE_BATCHES, *cells_shape), np.float32)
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
        shifts, rim_change = self._locate(batch, changes)
        self._last_shifts = shifts[-1]

        radius = np.exp(known.ellipses[:, LOG_RADIUS])
        limits = MAX_RIM_CHANGE_BY_CONFIDENCE
        max_rim_change = np.interp(known.confidence, list(limits), list(limits.values()))
        max_travel = np.maximum(1, MAX_TRAVEL_WHEN_CUT_RADII * radius)
        came_into_view = history.was_cut & (np.abs(history.travel + shifts) > max_travel)
        passed = (rim_change <= max_rim_change) & ~came_into_view
        is_recent = history.traced_in_batch > self._batch_number - MAX_AGE_BATCHES
        passed[-1] &= is_recent  # an old one is traced again, in the batch's last frame

        frame, row = np.nonzero(passed)
        moved = _moved(known[row], frame, shifts[frame, row], shape)
        refined = refine(moved, batch)
        offset_change = np.abs(refined.offsets - history.first_offsets[row])
        deformation = np.fmax.reduce(offset_change, axis=1, initial=0)  # fmax skips NaN
        same_shape = deformation <= MAX_DEFORMATION_PX + MAX_DEFORMATION_RADII * radius[row]
        became_whole = history.was_cut[row] & ~np.isnan(refined.offsets).any(axis=1)
        is_valid = (same_shape & ~became_whole) | (rim_change[frame, row] == UNCHANGED)
        passed[frame[~is_valid], row[~is_valid]] = False
        followed = Detections(moved, refined, Origins(row, shifts[frame, row])).take(is_valid)

        # A lost droplet that was moving will show as a change wherever it is. One that was at
        # rest may be part of the background, so its place is searched.
        doubtful = ~passed & (np.isfinite(rim_change) | (history.velocity == 0))
        frame, row = np.nonzero(doubtful)
        return followed, _moved(known[row], frame, shifts[frame, row], shape)

    def explain(self, change: Change, traces: Traces, origins: Origins) -> np.ndarray:
        """Clear the cells that one frame's droplets explain. Returns which hold something new."""
        known = origins.row >= 0
        reference = np.full(len(traces), -1)
        reference[known] = self._history.reference[origins.row[known]]
        drift = origins.shift.copy()
        drift[known] += self._history.drift[origins.row[known]]
        by_size = np.argsort(traces.ellipses[:, LOG_RADIUS])
        return clear_explained(change, traces.outlines, by_size, self._references, reference, drift)

    def update(
        self, last: Detections, searched_inside: np.ndarray, pyramid: Pyramid, change: Change
    ) -> None:
        """Remember the droplets of a batch's last frame, in place of those known so far.

        That frame becomes the reference frame of the new droplets, and of the known ones whose
        interior was just searched. `searched_inside` lists the rows of those.
        """
        traces, refined, origins = last
        reference = self._batch_number % MAX_AGE_BATCHES
        self._references[reference] = change.cells
        new = origins.row < 0
        history = self._history[origins.row[~new]]
        history.travel += origins.shift[~new]
        history.drift += origins.shift[~new]
        renewed = np.isin(origins.row[~new], searched_inside)
        history.reference[renewed] = reference
        history.drift[renewed] = 0
        if new.any():
            of_new = self._new_history(traces[new], refined.offsets[new], pyramid, reference)
            history = _History.join([history, of_new])
        self._traces = traces[np.argsort(new, kind="stable")]  # the new come last, as in `history`
        self._history = history
        self._batch_number += 1

    def _locate(
        self, batch: Sequence[Pyramid], changes: Sequence[Change]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each droplet's shift and rim change in each frame, as (frames, droplets) arrays."""
        history = self._history
        shifts = np.zeros((len(batch) + 1, len(history)), complex)  # row 0 is the frame before
        rim_change = np.zeros(shifts.shape)
        for frame, (pyramid, change) in enumerate(zip(batch, changes, strict=True)):
            _locate_all(
                pyramid.packed,
                change,
                self._references,
                self._traces.outlines,
                history.half_width,
                history.templates,
                history.reference,
                history.drift,
                history.velocity,
                shifts[frame:],
                rim_change[frame:],
            )
        return shifts[1:], rim_change[1:]

    def _new_history(
        self, traces: Traces, offsets: np.ndarray, pyramid: Pyramid, reference: int
    ) -> _History:
        count = len(traces)
        half_width = np.exp(traces.ellipses[:, LOG_RADIUS] - ellipses.stretch(traces.ellipses))
        return _History(
            half_width=half_width,
            templates=templates.sample(pyramid.packed, traces.outlines, half_width),
            first_offsets=offsets,
            was_cut=np.isnan(offsets).any(axis=1),
            traced_in_batch=np.full(count, self._batch_number),
            travel=np.zeros(count, complex),
            reference=np.full(count, reference),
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
        weights = np.array([1, 1, 10 * largest_radius])  # of y, x and log radius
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
    references: np.ndarray,
    outlines: np.ndarray,
    half_widths: np.ndarray,
    all_templates: np.ndarray,
    reference: np.ndarray,
    drift: np.ndarray,
    velocity: np.ndarray,
    shifts: np.ndarray,
    rim_change: np.ndarray,
) -> None:
    """Locate the droplets in one frame, and update their `velocity`.

    Row 0 of `shifts` and `rim_change` is read as the frame before, and row 1 is filled in.
    """
    for drop in range(len(outlines)):
        outline, half_width, its_templates = outlines[drop], half_widths[drop], all_templates[drop]
        last = shifts[0, drop]
        unchanged = _is_unchanged(change, outline, references[reference[drop]], drift[drop])
        # A faint droplet can leave without changing a cell, so its template must match too.
        if unchanged and is_in_place(packed, outline, half_width, its_templates):
            shifts[1, drop], rim_change[1, drop] = 0, UNCHANGED
        elif rim_change[0, drop] == np.inf:  # a lost droplet stays lost
            shifts[1, drop], rim_change[1, drop] = last, np.inf
        else:
            shifts[1, drop], rim_change[1, drop] = locate(
                packed, outline, half_width, its_templates, last, velocity[drop]
            )
            if abs(shifts[1, drop] - last) > 1:  # a repeated picture must not reset the velocity
                velocity[drop] = shifts[1, drop] - last


@compiled
def _is_unchanged(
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
