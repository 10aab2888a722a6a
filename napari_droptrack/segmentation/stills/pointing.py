"""Outline the droplet under a click, which the networks missed when they searched the picture.

Many candidates are traced around the click, with low thresholds. The best one is reached from many
starting ellipses, is centred near the click, and resembles the picture's known droplets. Ellipses
are rows of (y, x, log radius, e1, e2), and brightness runs from about 0 to 1.

The finder network proposes ellipses, and the tracer network turns each into a scored outline,
called a trace. `ellipses.mismatch` is 0 for equal ellipses, and about 0.5 at an IoU of 0.5.
"""

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.outlines.ellipses import CENTRE, LOG_RADIUS
from napari_droptrack.segmentation.details.stage import with_details
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import Proposals, Window, find
from napari_droptrack.segmentation.networks.tracing import Traces, trace
from napari_droptrack.segmentation.pyramid import Pyramid, to_level
from napari_droptrack.segmentation.stills.pipeline import SAME_DROP_MISMATCH
from napari_droptrack.segmentation.stills.refinement import refine
from napari_droptrack.support.errors import InputError

MIN_FINDER_SCORE = 0.01
MIN_TRACER_SCORE = 0.08
SEARCH_REACH_PX = 40  # the finder searches this far around the click, in each level's pixels
MAX_FINDER_PROPOSALS = 14
DISC_RADII_PX = 3 * 1.3 ** np.arange(-2, 22)  # discs of these sizes around the click are traced too

CENTRE_RADII = 0.2  # a click this near to a known droplet's centre means that droplet
WELL_INSIDE_RADII = 0.6  # a click this near to a known droplet's centre may be accidental
MAX_LOG_ODDS_DEFICIT = 4.0  # then a candidate's log odds may be this far below that droplet's
MAX_LOG_RADIUS_EXCESS = 1.4  # a candidate's log radius may exceed a clicked droplet's by this

MIN_EDGE_RATIO = 1.6  # the brightness must vary this much more across an outline than along it
NEVER_AN_EDGE = 0.03  # a smaller change of brightness is no edge, whatever that ratio
ALWAYS_AN_EDGE = 0.07  # a larger change of brightness is an edge, whatever that ratio
MAX_REFINEMENT_MISMATCH = 0.07  # a refinement that moves the outline further is not used
NEAREST_NEIGHBOURS = 5  # a candidate is compared with this many of the most similar droplets

# These weigh the evidence for a candidate.
LOG_ODDS_PER_CORRELATION = 6  # it gains by its correlation with the known droplets
LOG_ODDS_PER_SQUARED_RADII = 4  # it loses by the click's squared distance from its centre
LOG_ODDS_PER_LOG_RADIUS = 0.5  # it loses by its size, as a large outline holds any click by chance
AGREEMENT_MISMATCH = 0.3  # another trace supports it less and less beyond this mismatch

# A droplet's patch is the brightness at these points: a disc cut from a square grid, in radii from
# its centre. A candidate may be a little off centre, so it is also tried at 3 × 3 small shifts.
_SQUARE = np.indices((13, 13)).reshape(2, -1).T * 0.225 - 1.35  # y and x from -1.35 to 1.35
_PATCH_POINTS = _SQUARE[np.hypot(*_SQUARE.T) < 1.4]
_PATCH_SHIFTS = np.array([(y, x) for y in (-0.12, 0, 0.12) for x in (-0.12, 0, 0.12)])


def outline_at(
    segmenter: Segmenter, pyramid: Pyramid, point: np.ndarray, known_outlines: np.ndarray
) -> np.ndarray | None:
    """The likeliest new outline that holds the (y, x) point, or None if there is none."""
    known = ellipses.fit(known_outlines[:, ::4]) if len(known_outlines) else np.empty((0, 5))
    distance = _distance_in_radii(known, point)
    if (distance < CENTRE_RADII).any():
        raise InputError("that droplet has an outline; to mend it, delete it first")
    traces = _new_traces_at(segmenter, pyramid, point, known)
    if len(traces) == 0:
        return None

    # Given a crop, the tracer sees a disc even in bare background, so ask for a real edge.
    plausible = _has_an_edge(traces.outlines, pyramid)
    # A click within a known droplet does not mean something far larger than that.
    holds_click = distance < 1
    if holds_click.any():
        max_log_radius = known[holds_click, LOG_RADIUS].min() + MAX_LOG_RADIUS_EXCESS
        plausible &= traces.ellipses[:, LOG_RADIUS] < max_log_radius
    visible = known[geometry.in_view(known[:, CENTRE], pyramid.shape)]
    log_odds = _log_odds_of_click(traces, point) + _resemblance(traces.ellipses, visible, pyramid)
    # A click well inside a known droplet may be a slip, so a candidate must rival that droplet.
    if (distance < WELL_INSIDE_RADII).any():
        clicked = known[[distance.argmin()]]
        plausible &= log_odds > _resemblance(clicked, visible, pyramid) - MAX_LOG_ODDS_DEFICIT
    if not plausible.any():
        return None

    traces, log_odds = traces[plausible], log_odds[plausible]
    best = traces[log_odds.argmax(keepdims=True)]
    refined = refine(best, pyramid)[0]
    # A missed droplet has a weak edge, so a refinement that moves far has found a different edge.
    moved = ellipses.mismatch(ellipses.fit(refined), ellipses.fit(best.outlines[0]))
    if not moved < MAX_REFINEMENT_MISMATCH:
        return best.outlines[0]
    outlines, _ = with_details(refined[None], np.ones(1), best, pyramid.levels[0][None])
    return outlines[0]


def _new_traces_at(
    segmenter: Segmenter, pyramid: Pyramid, point: np.ndarray, known: np.ndarray
) -> Traces:
    """Trace the candidates that hold the point, other than the `known` ellipses."""
    traces = trace(segmenter.tracer, [pyramid], _proposals(segmenter, pyramid, point))
    mismatch = ellipses.mismatch(known, traces.ellipses[:, None])  # (traces, known)
    is_new = (mismatch > SAME_DROP_MISMATCH).all(axis=1)
    holds_point = geometry.contains(traces.outlines, point[None])[:, 0]
    return traces[is_new & holds_point & (traces.tracer_score > MIN_TRACER_SCORE)]


def _proposals(segmenter: Segmenter, pyramid: Pyramid, point: np.ndarray) -> Proposals:
    """The finder's best proposals that hold the point, and discs of every size centred on it."""
    side = 2 * SEARCH_REACH_PX
    windows = []
    for level, image in enumerate(pyramid.levels):
        top, left = np.maximum(to_level(point, level) - SEARCH_REACH_PX, 0).astype(int).tolist()
        bottom, right = np.minimum([top + side, left + side], image.shape).tolist()
        windows.append(Window(0, level, top, left, bottom, right))
    found = find(segmenter.finder, [pyramid], windows, MIN_FINDER_SCORE)
    found = found[_distance_in_radii(found.ellipses, point) < 1]
    found = found[np.argsort(-found.score)[:MAX_FINDER_PROPOSALS]]

    radii = DISC_RADII_PX[max(pyramid.shape) / 2 > DISC_RADII_PX]
    discs = np.zeros((len(radii), 5))
    discs[:, CENTRE] = point
    discs[:, LOG_RADIUS] = np.log(radii)
    scores = np.full(len(discs), MIN_FINDER_SCORE)
    return Proposals.join([found, Proposals(np.zeros(len(discs), int), discs, scores)])


def _has_an_edge(outlines: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """Whether the brightness varies clearly more across each outline than along it."""
    points = outlines[:, ::4]
    reach_px = np.maximum(0.15 * geometry.radius(outlines), 2)[:, None, None]
    normal = reach_px * geometry.normals(points)
    tangent = normal[..., ::-1] * [1, -1]  # the normal, turned by 90°

    def variation(direction: np.ndarray) -> np.ndarray:
        """The range of brightness along a line through each point, as a median per outline."""
        profiles = [pyramid.at(points + share * direction) for share in np.linspace(-1, 1, 9)]
        return np.median(np.ptp(profiles, axis=0), axis=1)

    needed = np.clip(MIN_EDGE_RATIO * variation(tangent), NEVER_AN_EDGE, ALWAYS_AN_EDGE)
    return variation(normal) > needed


def _resemblance(candidates: np.ndarray, known: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """Log odds that ellipses are droplets, by normalised cross-correlation with the known ones.

    Each is compared with the mean patch of droplets of about its size, and with the patches that
    are most like it.
    """
    known_patches = _patches(known, pyramid)
    size_difference = candidates[:, LOG_RADIUS, None] - known[:, LOG_RADIUS]  # (candidates, known)
    size_weights = np.exp(-2 * size_difference**2) + 1e-6
    mean_patches = _unit_length(size_weights @ known_patches)
    per_shift = [
        np.vecdot(_patches(candidates, pyramid, shift), mean_patches) for shift in _PATCH_SHIFTS
    ]
    with_mean = np.max(per_shift, axis=0)

    with_each = np.sort(_patches(candidates, pyramid) @ known_patches.T)
    with_nearest = with_each[:, -NEAREST_NEIGHBOURS:].sum(axis=1) / NEAREST_NEIGHBOURS
    return LOG_ODDS_PER_CORRELATION * (with_mean + with_nearest)


def _patches(drops: np.ndarray, pyramid: Pyramid, shift: np.ndarray | float = 0.0) -> np.ndarray:
    """Each ellipse's patch as a row, scaled so that the dot product of two is their correlation."""
    radius = np.exp(drops[:, LOG_RADIUS, None, None])
    brightness = pyramid.at(drops[:, None, CENTRE] + radius * (_PATCH_POINTS + shift))
    return _unit_length(brightness - brightness.mean(axis=1, keepdims=True))


def _unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def _distance_in_radii(drops: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The point's distance from each ellipse's centre, which is 1 on that ellipse."""
    return np.linalg.norm(ellipses.to_unit(drops, point[None])[:, 0], axis=1)


def _log_odds_of_click(traces: Traces, point: np.ndarray) -> np.ndarray:
    """Log odds that the click means each trace.

    A real drop is traced from many starts, and people click near its middle.
    """
    mismatch = ellipses.mismatch(traces.ellipses, traces.ellipses[:, None])
    agreement = np.exp(-((mismatch / AGREEMENT_MISMATCH) ** 2))  # (traces, traces)
    support = agreement @ traces.tracer_score
    distance_cost = LOG_ODDS_PER_SQUARED_RADII * _distance_in_radii(traces.ellipses, point) ** 2
    size_cost = LOG_ODDS_PER_LOG_RADIUS * traces.ellipses[:, LOG_RADIUS]
    return np.log(support) - distance_cost - size_cost
