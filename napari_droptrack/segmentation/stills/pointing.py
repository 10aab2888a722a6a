"""Outline the droplet under a click, which the networks passed over when nobody pointed at it."""

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import Proposals, Window, find
from napari_droptrack.segmentation.networks.tracing import Traces, trace
from napari_droptrack.segmentation.pyramid import Pyramid, to_level
from napari_droptrack.segmentation.stills.pipeline import SAME_DROP
from napari_droptrack.segmentation.stills.refinement import refine
from napari_droptrack.support.errors import InputError

FAINT = 0.01  # the finder's least score
POSSIBLE = 0.03  # the tracer's least verdict
MIDDLE = 0.2  # of a known droplet's radius
WELL_WITHIN = 0.6
LEEWAY = 4.0  # in log odds
MOST_LARGER = 1.4  # in the log of the radius
EDGE = 1.6  # how much more the picture varies across an outline than along it
PLAIN = (0.03, 0.07)  # of the range of brightness: less is never an edge, and more always
STRAYED = 0.07  # mismatch of ellipses
CONTEXT = 40  # px of each level around the click
MOST_PROPOSED = 14
KIN = 5  # known droplets that look most like an outline
RADII = 3 * 1.3 ** np.arange(-2, 22)  # px, of discs that are tried around the click itself
_SQUARE = np.indices((13, 13)).reshape(2, -1).T * 0.225 - 1.35
_DISC = _SQUARE[np.hypot(*_SQUARE.T) < 1.4]  # in radii
_NUDGES = (np.indices((3, 3)).reshape(2, -1).T - 1) * 0.12


def outline_at(
    segmenter: Segmenter, pyramid: Pyramid, point: np.ndarray, known: np.ndarray
) -> np.ndarray | None:
    """The likeliest outline that holds the (y, x) point, and is none of the `known` outlines."""
    others = ellipses.fit(known[:, ::4]) if len(known) else np.empty((0, 5))
    if ((off_centre := _off_centre(others, point)) < MIDDLE).any():
        raise InputError("that droplet has an outline; to mend it, delete it first")
    traces = trace(segmenter.tracer, [pyramid], _proposals(segmenter, pyramid, point))
    is_new = ellipses.mismatch(others, traces.ellipses[:, None]).min(axis=1, initial=1) > SAME_DROP
    is_under = geometry.contains(traces.outlines, point[None])[:, 0]
    traces = traces[is_new & is_under & (traces.verdict > POSSIBLE)]
    if len(traces) == 0:
        return None
    # Told where to look, the tracer sees a disc even in bare ground, where only noise varies.
    across, along = _variations(traces.outlines, pyramid)
    is_there = across > np.clip(EDGE * along, *PLAIN)
    is_there &= traces.ellipses[:, 2] < others[off_centre < 1, 2].min(initial=np.inf) + MOST_LARGER
    seen = others[geometry.in_view(others[:, :2], pyramid.shape)]
    merits = _merits(traces, point) + _likeness(traces.ellipses, seen, pyramid)
    # On a known droplet the click may be a slip, so the new one must rival it.
    if (off_centre < WELL_WITHIN).any():
        is_there &= merits > _likeness(others[[off_centre.argmin()]], seen, pyramid) - LEEWAY
    if not is_there.any():
        return None
    best = traces[np.argsort(np.where(is_there, -merits, np.inf))[:1]]
    snapped = refine(best, [pyramid]).outlines[0]
    # What the networks missed has a poor edge, and a snap that goes far has found another.
    moved = ellipses.mismatch(ellipses.fit(snapped), ellipses.fit(best.outlines[0]))
    return snapped if moved < STRAYED else best.outlines[0]


def _proposals(segmenter: Segmenter, pyramid: Pyramid, point: np.ndarray) -> Proposals:
    windows = []
    for level, image in enumerate(pyramid.levels):
        top, left = np.maximum(to_level(point, level) - CONTEXT, 0).astype(int).tolist()
        bottom, right = np.minimum([top + 2 * CONTEXT, left + 2 * CONTEXT], image.shape).tolist()
        windows.append(Window(0, level, top, left, bottom, right))
    found = find(segmenter.finder, [pyramid], windows, FAINT)
    found = found[_off_centre(found.ellipses, point) < 1]
    radii = RADII[max(pyramid.shape) / 2 > RADII]
    discs = np.zeros((len(radii), 5))
    discs[:, :2] = point
    discs[:, 2] = np.log(radii)
    around = Proposals(np.zeros(len(discs), int), discs, np.full(len(discs), FAINT))
    return Proposals.join([found[np.argsort(-found.score)[:MOST_PROPOSED]], around])


def _variations(outlines: np.ndarray, pyramid: Pyramid) -> tuple[np.ndarray, np.ndarray]:
    """Of the brightness across each outline, and along it."""
    points = outlines[:, ::4]
    reach = np.maximum(0.15 * geometry.radius(outlines), 2)[:, None, None]
    outward = reach * geometry.normals(points)

    def variation(way: np.ndarray) -> np.ndarray:
        levels = [pyramid.at(points + share * way) for share in np.linspace(-1, 1, 9)]
        return np.median(np.ptp(levels, axis=0), axis=1)

    return variation(outward), variation(outward[..., ::-1] * [1, -1])


def _likeness(drops: np.ndarray, others: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """Log odds, from correlation with the usual look of known drops of its size, and its kin's."""

    def looks(fitted: np.ndarray, nudge: np.ndarray | float = 0.0) -> np.ndarray:
        levels = pyramid.at(fitted[:, None, :2] + np.exp(fitted[:, None, 2:3]) * (_DISC + nudge))
        return unit(levels - levels.mean(axis=1, keepdims=True))

    def unit(rows: np.ndarray) -> np.ndarray:
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)

    known = looks(others)
    usual = unit((np.exp(-2 * (drops[:, 2:3] - others[:, 2]) ** 2) + 1e-6) @ known)
    like_usual = np.max([np.vecdot(looks(drops, nudge), usual) for nudge in _NUDGES], axis=0)
    like_kin = np.sort(looks(drops) @ known.T)[:, -KIN:].sum(axis=1) / KIN
    return 6 * (like_usual + like_kin)


def _off_centre(drops: np.ndarray, point: np.ndarray) -> np.ndarray:
    return np.linalg.norm(ellipses.to_unit(drops, point[None])[:, 0], axis=1)


def _merits(traces: Traces, point: np.ndarray) -> np.ndarray:
    """Log odds. A real drop is traced from many starts, and people click near its middle."""
    agreement = np.exp(-((ellipses.mismatch(traces.ellipses, traces.ellipses[:, None]) / 0.3) ** 2))
    nearness = -4 * _off_centre(traces.ellipses, point) ** 2
    smallness = -traces.ellipses[:, 2] / 2  # a large outline holds any click by chance
    return np.log(agreement @ traces.verdict) + nearness + smallness
