"""Move traced outlines to the steepest point on the outer side of the rim, at full resolution.

This is called snapping. Where an edge is weak its steepest point misleads: at a contact, the
neighbour's rim pushes it inward. There the outline keeps the smoothed shape that the tracer network
gave it, and moves as far as the clear stretches do. The edge is sought along normals, called rays.

A ray is sampled in equal steps, and its offset is how far outward the edge lies along it. Points
are (y, x) in px. A slug is a long drop that fills a channel.
"""

from dataclasses import dataclass

import numpy as np

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.geometry import length_of, normal_at
from napari_droptrack.segmentation.networks.tracing import Traces
from napari_droptrack.segmentation.pyramid import Pyramid, bilinear_at
from napari_droptrack.support.columns import Columns
from napari_droptrack.support.compiling import compiled, nth_smallest
from napari_droptrack.support.devices import chunks, in_threads

TRACES_PER_JOB = 128
RAYS = 96
SLUG_HARMONICS = 14  # a trace is first smoothed to this many Fourier orders
ROUND_HARMONICS = 3  # a round drop keeps only this many, since its finer detail is tracing error
REACH_STEPS = 10  # a ray is sampled this many steps to either side of the outline
SAMPLES = 2 * REACH_STEPS + 1
STRENGTH_OF_UNIT_SLOPE = 72  # the smoothing along a ray and over five rays multiplies by this
NEARNESS_SIGMA_STEPS = 4.5  # a Gaussian of this width favours the edges near the trace
# The tracer's error grows with the drop, so the first pass's step is the sum of these two.
FIRST_STEP_PX = 0.1
FIRST_STEP_RADII = 0.013
MIN_STEP_PX = 0.38
MAX_FINAL_STEP_PX = 0.6  # wider steps blur a thin rim outward, so a finer pass follows them
STEP_RATIO = 3  # each pass's steps are this many times shorter than those of the pass before
ROUND_VARIATION = 0.05  # a drop is not round once its radius has this coefficient of variation
SMOOTHING_HALF_WIDTHS = 0.19  # the offsets are smoothed over this length along the outline
MIN_SMOOTHING_PX = 2.2
ROUND_WEIGHT_POWER = 5  # on a round drop, a ray's weight falls with this extra power of its slope
PRIOR_WEIGHT = 0.1  # a stretch with less weight mostly follows the whole outline's offset
OUTLIER_STEPS = (4.0, 2.0, 1.5)  # in each round, an offset this far off keeps 1/4 of its weight


@dataclass
class Snaps(Columns):
    """Outlines of RAYS points on the edges that they were moved to."""

    outlines: np.ndarray
    offsets: np.ndarray  # (n, RAYS): how many px outward each point moved, or NaN out of view
    slopes: np.ndarray  # (n, RAYS): the edge's slope per px, or 0 where none was found


def refine(traces: Traces, pyramid: Pyramid) -> np.ndarray:
    """The final outline for each trace of one picture."""
    starts = smoothed(traces.outlines)
    snaps = snap(pyramid.levels[0][None], np.zeros(len(traces), int), starts, traces.dark_edge)
    outlines = np.where(traces.snaps_to_edge[:, None, None], snaps.outlines, starts)
    return finished(outlines, pyramid.shape)


def smoothed(traced: np.ndarray) -> np.ndarray:
    """The tracer's outlines as snapping starts from them: with RAYS points, and no wiggles."""
    traced = geometry.resample(traced, RAYS)
    detailed = geometry.low_pass(traced, SLUG_HARMONICS)
    rounded = geometry.low_pass(traced, ROUND_HARMONICS)
    return detailed + (rounded - detailed) * _roundness_of_each(traced)[:, None, None]


def snap(
    grey: np.ndarray, batch_index: np.ndarray, starts: np.ndarray, dark_edge: np.ndarray
) -> Snaps:
    """Move `smoothed` outlines to their edges, each in its own of the (n, h, w) grey pictures."""
    count = len(starts)
    snaps = Snaps(starts.copy(), np.zeros((count, RAYS)), np.zeros((count, RAYS)))
    step_px = np.maximum(MIN_STEP_PX, FIRST_STEP_PX + FIRST_STEP_RADII * geometry.radius(starts))
    smoothing_px = np.fmax(MIN_SMOOTHING_PX, SMOOTHING_HALF_WIDTHS * geometry.half_width(starts))

    def snap_some(rows: slice) -> None:
        of_rows = (batch_index[rows], step_px[rows], smoothing_px[rows], dark_edge[rows])
        _snap_all(grey, *of_rows, snaps.outlines[rows], snaps.offsets[rows], snaps.slopes[rows])

    in_threads(snap_some, chunks(count, TRACES_PER_JOB))
    snaps.offsets[~geometry.in_view(snaps.outlines, grey.shape[1:])] = np.nan
    return snaps


def finished(outlines: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Outlines of RAYS points as they are stored: evenly spaced, and cut at the picture's edge."""

    def finish_some(rows: slice) -> None:
        smooth = geometry.low_pass(outlines[rows], RAYS // 4, geometry.POINTS)
        stored[rows] = geometry.resample(geometry.clip(smooth, shape))

    stored = np.empty((len(outlines), geometry.POINTS, 2), np.float32)
    in_threads(finish_some, chunks(len(outlines), TRACES_PER_JOB))
    return stored


@compiled
def _roundness_of_each(outlines: np.ndarray) -> np.ndarray:
    roundness = np.empty(len(outlines))
    for index, outline in enumerate(outlines):
        roundness[index] = _roundness(outline)
    return roundness


@compiled
def _roundness(outline: np.ndarray) -> float:
    """1 if the radius varies by up to half of `ROUND_VARIATION`, falling to 0 at all of it."""
    centre_y = centre_x = mean_radius = mean_square = 0.0
    for ray in range(RAYS):
        centre_y += outline[ray, 0] / RAYS
        centre_x += outline[ray, 1] / RAYS
    for ray in range(RAYS):
        squared = (outline[ray, 0] - centre_y) ** 2 + (outline[ray, 1] - centre_x) ** 2
        mean_radius += np.sqrt(squared) / RAYS
        mean_square += squared / RAYS
    variation = np.sqrt(max(mean_square - mean_radius**2, 0)) / mean_radius
    return min(max(2 - 2 * variation / ROUND_VARIATION, 0), 1)


@compiled
def _snap_all(
    grey: np.ndarray,
    batch_index: np.ndarray,
    first_step_px: np.ndarray,
    smoothing_px: np.ndarray,
    dark_edge: np.ndarray,
    outlines: np.ndarray,
    offsets: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Fill in the last three arguments, as in `Snaps`, in passes from coarse to fine."""
    steps = np.empty((2, RAYS), np.float32)  # one step outward along each ray, as y and x
    for row in range(len(outlines)):
        image, outline = grey[batch_index[row]], outlines[row]
        step_px = first_step_px[row]
        while True:
            for ray in range(RAYS):
                out_y, out_x = normal_at(outline, ray)
                steps[0, ray], steps[1, ray] = step_px * out_y, step_px * out_x
            offset, strength = _steepest_points(image, outline, steps, dark_edge[row])
            weights = _ray_weights(strength, _roundness(outline))
            trend = _robust_trend(offset, weights, smoothing_px[row] / length_of(outline))
            for ray in range(RAYS):
                outline[ray, 0] += trend[ray] * steps[0, ray]
                outline[ray, 1] += trend[ray] * steps[1, ray]
                offsets[row, ray] += trend[ray] * step_px
                slopes[row, ray] = strength[ray] / (STRENGTH_OF_UNIT_SLOPE * step_px)
            if not step_px > MAX_FINAL_STEP_PX:
                break
            step_px = max(MIN_STEP_PX, step_px / STEP_RATIO)


_STEPS = np.arange(-REACH_STEPS, REACH_STEPS + 1, dtype=np.float32)
_NEARNESS = np.exp(-0.5 * (_STEPS / NEARNESS_SIGMA_STEPS) ** 2)


@compiled
def _steepest_points(
    image: np.ndarray, outline: np.ndarray, steps: np.ndarray, dark_edge: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each ray's offset in steps, and its edge's strength. Both are 0 if it finds no edge.

    The peak of the slope is located to a fraction of a step by parabolic interpolation.
    """
    slopes = _slopes_along_rays(image, outline, steps, dark_edge)
    best, best_score = np.zeros(RAYS, np.int32), np.zeros(RAYS, np.float32)
    for at in range(3, SAMPLES - 3):
        for ray in range(RAYS):
            slope = slopes[at, ray]
            score = slope * _NEARNESS[at]
            is_peak = (slopes[at - 1, ray] <= slope) & (slope > slopes[at + 1, ray])
            is_better = is_peak & (score > best_score[ray])
            best[ray] = at if is_better else best[ray]
            best_score[ray] = score if is_better else best_score[ray]

    offset, strength = np.zeros(RAYS, np.float32), np.zeros(RAYS, np.float32)
    height, width = image.shape
    for ray in range(RAYS):
        at, y, x = best[ray], outline[ray, 0], outline[ray, 1]
        if at > 0 and -0.5 <= y <= height - 0.5 and -0.5 <= x <= width - 0.5:
            before, peak, after = slopes[at - 1, ray], slopes[at, ray], slopes[at + 1, ray]
            vertex = (after - before) / (2 * (2 * peak - before - after))
            offset[ray] = at - REACH_STEPS + (vertex if abs(vertex) <= 0.5 else 0)
            strength[ray] = peak
    return offset, strength


@compiled
def _slopes_along_rays(
    image: np.ndarray, outline: np.ndarray, steps: np.ndarray, dark_edge: bool
) -> np.ndarray:
    """How fast the picture brightens outward at a `dark_edge`, or else darkens, as (SAMPLES, RAYS).

    The slope is a central difference, smoothed along the ray and over five neighbouring rays. It
    is not filled in for the two samples at either end of a ray.
    """
    points = np.empty((2, SAMPLES, RAYS), np.float32)
    for axis in range(2):
        starts = outline[:, axis].astype(np.float32)
        for at in range(SAMPLES):
            for ray in range(RAYS):
                points[axis, at, ray] = starts[ray] + _STEPS[at] * steps[axis, ray]
    profiles = bilinear_at(image, points[0].ravel(), points[1].ravel()).reshape(SAMPLES, RAYS)

    sign, two, three = np.float32(1 if dark_edge else -1), np.float32(2), np.float32(3)
    slopes = np.empty((SAMPLES, RAYS), np.float32)
    rises = np.empty(RAYS + 4, np.float32)  # with two more at either end, so that it wraps around
    for at in range(2, SAMPLES - 2):
        for ray in range(RAYS):
            near = profiles[at + 1, ray] - profiles[at - 1, ray]
            rises[ray + 2] = sign * (two * near + profiles[at + 2, ray] - profiles[at - 2, ray])
        for ray in range(2):
            rises[ray], rises[RAYS + 2 + ray] = rises[RAYS + ray], rises[2 + ray]
        for ray in range(RAYS):
            beside, further = rises[ray + 1] + rises[ray + 3], rises[ray] + rises[ray + 4]
            slopes[at, ray] = three * rises[ray + 2] + two * beside + further
    return slopes


@compiled
def _ray_weights(strength: np.ndarray, roundness: float) -> np.ndarray:
    """Weight each ray from 0 to 1, by its edge's strength relative to the rays' upper quartile.

    Weak edges count for much less only on round drops. A slug's caps are fainter than its sides
    against a wall, yet they are its truest edges.
    """
    upper_quartile = nth_smallest(strength, 3 * RAYS // 4 - 1) + 1e-30
    power = 1 + ROUND_WEIGHT_POWER * roundness
    weights = np.empty(RAYS, np.float32)
    for ray in range(RAYS):
        share = np.float32(min(strength[ray] / upper_quartile, 1))
        weights[ray] = share if power == 1 else share ** np.float32(power)
    return weights


@compiled
def _robust_trend(offset: np.ndarray, weights: np.ndarray, width: float) -> np.ndarray:
    """Smooth the offsets around the outline, by robust Gaussian kernel regression.

    The kernel's sigma is `width`, as a share of the outline's length. Three rounds of reweighting
    with Geman-McClure weights take out the outliers.
    """
    reach = int(min(3.5 * width, 0.5) * RAYS)  # 3.5 sigmas, or at most half-way around
    kernel = np.empty(reach + 1, np.float32)  # its centre and one side
    for apart in range(reach + 1):
        kernel[apart] = np.exp(-0.5 * (apart / (width * RAYS)) ** 2)
    normalisation = 1 / (2 * kernel.sum() - 1)
    trend = np.zeros(RAYS)
    # These two run three times around the outline, so that the kernel can wrap.
    robust_weights = np.empty(3 * RAYS, np.float32)
    weighted_offsets = np.empty_like(robust_weights)
    for tolerance in OUTLIER_STEPS:
        for ray in range(RAYS):
            weight = weights[ray] / (1 + ((offset[ray] - trend[ray]) / tolerance) ** 2) ** 2
            for lap in range(3):
                at = np.uint64(ray + lap * RAYS)  # unsigned indices vectorise
                robust_weights[at], weighted_offsets[at] = weight, weight * offset[ray]
        # This is the whole outline's mean offset. It shrinks to 0 if hardly any ray has weight.
        overall = weighted_offsets[:RAYS].sum() / (robust_weights[:RAYS].sum() + 0.1)
        weight_sums, offset_sums = np.zeros(RAYS, np.float32), np.zeros(RAYS, np.float32)
        for apart in range(-reach, reach + 1):
            share = np.float32(kernel[abs(apart)] * normalisation)
            for ray in range(RAYS):
                other = np.uint64(RAYS + apart + ray)
                weight_sums[ray] += share * robust_weights[other]
                offset_sums[ray] += share * weighted_offsets[other]
        for ray in range(RAYS):
            prior = PRIOR_WEIGHT * overall
            trend[ray] = (offset_sums[ray] + prior) / (weight_sums[ray] + PRIOR_WEIGHT)
    return trend
