"""Carry known droplets into later frames without the networks: locate each, snap it, check it.

A droplet is always compared with how it was when the networks last saw it, so no error builds up.
Taking one for its twin does no harm here, since the outline is right all the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.movies import templates
from napari_droptrack.segmentation.movies.change import (
    CELL,
    LEVEL,
    Change,
    cells_around,
    explain,
    threshold_at,
)
from napari_droptrack.segmentation.movies.templates import is_in_place, locate
from napari_droptrack.segmentation.networks.tracing import Traces
from napari_droptrack.segmentation.pyramid import Packed, Pyramid, bilinear
from napari_droptrack.segmentation.stills.refinement import RAYS, Refined, refine
from napari_droptrack.support.columns import Columns
from napari_droptrack.support.compiling import compiled

PAGES = 32  # batches, after which the networks see a droplet again
CONFIDENCES = (0.65, 0.9)  # from doubtful to sure,
MOST_ALTERED = (0.05, 0.55)  # and how much the look of such a droplet may alter
MOST_BENT = 0.5  # px that an outline may snap otherwise than it did, and
BENT_SHARE = 0.03  # this share of its radius
MOST_EMERGED = 0.25  # radii that a droplet may move after it was traced cut by the edge
CALM = -1.0  # how much a droplet has altered if none of its cells has changed


@dataclass
class _Looks(Columns):
    """What is kept of each droplet beside its trace. Moves are complex numbers, x + iy."""

    half_width: np.ndarray
    probed: np.ndarray
    snaps: np.ndarray
    cut: np.ndarray  # when it was traced
    traced: np.ndarray  # in which batch
    travel: np.ndarray  # since then
    page: np.ndarray  # of the memory, which shows what it holds
    drift: np.ndarray  # since that page
    step: np.ndarray  # its last move


@dataclass
class Followed(Columns):
    origin: np.ndarray  # the known droplet, or -1 for one that the networks have just found
    shift: np.ndarray

    @classmethod
    def just_found(cls, count: int) -> "Followed":
        return cls(np.full(count, -1), np.zeros(count, complex))


class Sighted(NamedTuple):
    """Columns for the same rows."""

    traces: Traces
    refined: Refined
    followed: Followed

    def take(self, rows: np.ndarray | slice) -> "Sighted":
        return Sighted(self.traces[rows], self.refined[rows], self.followed[rows])


class Memory:
    """The droplets of the last frame of the last batch."""

    def __init__(self, first: Pyramid) -> None:
        self._pages = np.zeros((PAGES, *first.levels[LEVEL].shape), np.float32)
        self._batch = 0
        self._traces = Traces.none()
        nothing = np.empty(0)
        probed = np.empty((0, templates.STAGES, templates.PROBES))
        ints, moves = nothing.astype(int), nothing.astype(complex)
        self._looks = _Looks(
            nothing, probed, np.empty((0, RAYS)), nothing > 0, ints, moves, ints, moves, moves
        )

    def follow(self, batch: Sequence[Pyramid], changes: Sequence[Change]) -> tuple[Sighted, Traces]:
        """The known droplets that pass their checks, and those that the networks must judge."""
        known, looks = self._traces, self._looks
        shifts = np.zeros((len(batch) + 1, len(known)), complex)
        altered = np.zeros(shifts.shape)
        drops = known.outlines, looks.half_width, looks.probed, looks.page, looks.drift, looks.step
        for row, (pyramid, change) in enumerate(zip(batch, changes, strict=True)):
            _locate_all(pyramid.packed, change, self._pages, *drops, shifts[row:], altered[row:])
        self._last_shifts = shifts[-1]
        shifts, altered = shifts[1:], altered[1:]

        radius = np.exp(known.ellipses[:, 2])
        allowed = np.interp(known.confidence, CONFIDENCES, MOST_ALTERED)
        emerged = looks.cut & (np.abs(looks.travel + shifts) > np.maximum(1, MOST_EMERGED * radius))
        alike = (altered <= allowed) & ~emerged
        alike[-1] &= looks.traced > self._batch - PAGES
        slot, origin = np.nonzero(alike)
        moved = _moved(known[origin], slot, shifts[slot, origin], batch[0].shape)
        refined = refine(moved, batch)
        bent = np.fmax.reduce(np.abs(refined.snaps - looks.snaps[origin]), axis=1, initial=0)
        sound = bent <= MOST_BENT + BENT_SHARE * radius[origin]
        sound &= np.isnan(refined.snaps).any(axis=1) | ~looks.cut[origin]
        sound |= altered[slot, origin] == CALM
        alike[slot[~sound], origin[~sound]] = False

        # One that has moved away leaves a change behind. One at rest may be part of the background.
        doubted = ~alike & (np.isfinite(altered) | (looks.step == 0))
        at, which = np.nonzero(doubted)
        suspects = _moved(known[which], at, shifts[at, which], batch[0].shape)
        return Sighted(moved, refined, Followed(origin, shifts[slot, origin])).take(sound), suspects

    def account(self, change: Change, traces: Traces, followed: Followed) -> np.ndarray:
        """Clear the change that one frame's droplets explain. Returns which hold something new."""
        known = followed.origin >= 0
        page = np.full(len(traces), -1)
        page[known] = self._looks.page[followed.origin[known]]
        drift = followed.shift.copy()
        drift[known] += self._looks.drift[followed.origin[known]]
        order = np.argsort(traces.ellipses[:, 2])
        return explain(change, traces.outlines, order, self._pages, page, drift)

    def keep(self, last: Sighted, renewed: np.ndarray, pyramid: Pyramid, change: Change) -> None:
        """What the last frame shows. The known droplets that are `renewed` were searched within."""
        traces, refined, followed = last
        page = self._batch % PAGES
        self._pages[page] = change.cells
        new = followed.origin < 0
        old = self._looks[followed.origin[~new]]
        old.travel += followed.shift[~new]
        old.drift += followed.shift[~new]
        again = np.isin(followed.origin[~new], renewed)
        old.page[again], old.drift[again] = page, 0
        parts = [old]
        if count := new.sum():
            fresh = traces[new]
            half_width = np.exp(fresh.ellipses[:, 2] - ellipses.stretch(fresh.ellipses))
            probed = templates.looks_of(pyramid.packed, fresh.outlines, half_width)
            snaps = refined.snaps[new]
            still = np.zeros(count, complex)
            when, pages = np.full(count, self._batch), np.full(count, page)
            cut = np.isnan(snaps).any(axis=1)
            steps = self._likely_steps(fresh.ellipses)
            parts.append(_Looks(half_width, probed, snaps, cut, when, still, pages, still, steps))
        self._traces = traces[np.argsort(new, kind="stable")]
        self._looks = _Looks.join(parts)
        self._batch += 1

    def _likely_steps(self, drops: np.ndarray) -> np.ndarray:
        """Those of the nearest known droplets of a similar size."""
        if len(self._traces) == 0:
            return np.zeros(len(drops), complex)
        known = self._traces.ellipses[:, :3].copy()
        known[:, :2] += geometry.to_points(self._last_shifts)
        weights = np.array([1, 1, 10 * np.exp(drops[:, 2]).max()])
        return self._looks.step[cKDTree(known * weights).query(drops[:, :3] * weights)[1]]


def _moved(traces: Traces, slot: np.ndarray, shifts: np.ndarray, shape: tuple[int, ...]) -> Traces:
    outlines = traces.outlines + geometry.to_points(shifts)[:, None]
    fitted = ellipses.fit(geometry.clip(outlines[:, ::2], shape))
    return replace(traces, slot=slot, outlines=outlines, ellipses=fitted)


@compiled
def _locate_all(
    packed: Packed,
    change: Change,
    pages: np.ndarray,
    outlines: np.ndarray,
    half_widths: np.ndarray,
    probed: np.ndarray,
    page: np.ndarray,
    drift: np.ndarray,
    steps: np.ndarray,
    shifts: np.ndarray,
    altered: np.ndarray,
) -> None:
    """Fills the second row of `shifts` and `altered` from the first, and updates the `steps`."""
    for drop in range(len(outlines)):
        last = shifts[0, drop]
        calm = _is_calm(change, outlines[drop], pages[page[drop]], drift[drop])
        # A faint droplet can leave without changing a cell.
        if calm and is_in_place(packed, outlines[drop], half_widths[drop], probed[drop]):
            shifts[1, drop], altered[1, drop] = 0, CALM
        elif altered[0, drop] == np.inf:
            shifts[1, drop], altered[1, drop] = last, np.inf
        else:
            shifts[1, drop], altered[1, drop] = locate(
                packed, outlines[drop], half_widths[drop], probed[drop], last, steps[drop]
            )
            if abs(shifts[1, drop] - last) > 1:  # so it outlasts a repeated picture
                steps[drop] = shifts[1, drop] - last


@compiled
def _is_calm(change: Change, outline: np.ndarray, remembered: np.ndarray, drift: complex) -> bool:
    top, bottom, left, right, _ = cells_around(outline, change.cells.shape)
    for y in range(top, bottom):
        for x in range(left, right):
            was = bilinear(remembered, y - drift.imag / CELL, x - drift.real / CELL)
            if abs(change.cells[y, x] - was) > threshold_at(was, change.limits):
                return False
    return True
