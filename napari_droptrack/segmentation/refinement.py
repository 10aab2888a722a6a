"""Move traced outlines to the steepest point on the outer side of the rim, at full resolution.

Where an edge is weak its steepest point misleads: at a contact, the neighbour's rim pushes it
inward. There the outline keeps the tracer's shape, without its ripples, and follows the shift of
the clear stretches.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.tracing import Traces

RAYS = 96
BATCH = 256
STEPS = np.arange(-10, 11, dtype=np.float32)  # samples along each ray
FINEST = 0.38  # px between those samples
COARSE = 0.6  # px; wider steps blur a thin rim outward, so a finer pass follows them
ROUND = 0.05  # how much the radius may vary
SMOOTH = 0.03  # of the outline's length
WEAKNESS = 5  # on a round drop, trust in an edge falls with this further power of its slope
STIFFNESS = 0.1  # the trust below which an edge counts for less than the rest of the outline


def refine(traces: Traces, pyramids: Sequence[Pyramid]) -> np.ndarray:
    """(n, POINTS, 2) outlines, cut at the picture's edge."""
    refined = np.empty((len(traces), geometry.POINTS, 2), np.float32)
    for rows in (slice(start, start + BATCH) for start in range(0, len(traces), BATCH)):
        batch = traces[rows]
        outlines = _without_ripples(geometry.resample(batch.outlines, RAYS))
        half_width = 2 * geometry.signed_area(outlines) / geometry.perimeter(outlines)
        spacing = np.maximum(FINEST, 0.1 + 0.013 * half_width)  # the tracer errs in proportion
        outlines = _snap(outlines, spacing, batch, pyramids)
        while (coarse := spacing > COARSE).any():
            spacing[coarse] = np.maximum(FINEST, spacing[coarse] / 3)
            outlines[coarse] = _snap(outlines[coarse], spacing[coarse], batch[coarse], pyramids)
        smooth = geometry.low_pass(outlines, RAYS // 4, geometry.POINTS)
        refined[rows] = geometry.resample(geometry.clip(smooth, pyramids[0].shape))
    return refined


def _roundness(outlines: np.ndarray) -> np.ndarray:
    """1 for a nearly round drop, falling to 0 as its radius varies by `ROUND`."""
    distance = np.abs(geometry.to_complex(outlines - outlines.mean(axis=1, keepdims=True)))
    return np.clip(2 - 2 * distance.std(axis=1) / distance.mean(axis=1) / ROUND, 0, 1)


def _without_ripples(outlines: np.ndarray) -> np.ndarray:
    """On a nearly round drop, fine detail is the tracer's error. On a slug it is the shape."""
    plain = geometry.low_pass(outlines, 3)
    detailed = geometry.low_pass(outlines, 14)
    return detailed + (plain - detailed) * _roundness(outlines)[:, None, None]


def _snap(
    outlines: np.ndarray, spacing: np.ndarray, traces: Traces, pyramids: Sequence[Pyramid]
) -> np.ndarray:
    step = (geometry.normals(outlines) * spacing[:, None, None]).astype(np.float32)
    y, x = (
        step[..., axis, None] * STEPS + outlines[..., axis, None].astype("f") for axis in (0, 1)
    )
    profiles = np.empty(y.shape, np.float32)
    for index in np.unique(traces.slot):
        own = traces.slot == index
        rays = (place[own].reshape(-1, RAYS * len(STEPS)) for place in (y, x))
        profiles[own] = pyramids[index].sample(*rays).reshape(-1, RAYS, len(STEPS))
    profiles[~traces.dark_edge] *= -1
    offset, strength = _steepest(profiles)
    strength *= (geometry.clip(outlines, pyramids[0].shape) == outlines).all(axis=-1)
    width = np.maximum(SMOOTH, 2.2 / geometry.perimeter(outlines))[:, None]
    typical = np.quantile(strength, 0.75, axis=1, keepdims=True) + 1e-9
    # A slug's caps are fainter than its sides against a wall, yet they are its truest edges.
    trust = np.minimum(strength / typical, 1) ** (1 + WEAKNESS * _roundness(outlines)[:, None])
    return outlines + step * _robust_trend(offset, trust, width)[..., None]


def _steepest(profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each profile rises fastest, in steps from its middle, and how fast."""
    slope = ndimage.correlate1d(profiles, [-1, -2, 0, 2, 1], axis=2, mode="nearest")
    slope = ndimage.correlate1d(slope, [1, 2, 3, 2, 1], axis=1, mode="wrap")
    middle = slope[..., 1:-1]
    is_peak = (middle >= slope[..., :-2]) & (middle > slope[..., 2:]) & (np.abs(STEPS[1:-1]) < 8)
    appeal = is_peak * middle * np.exp(-0.5 * (STEPS[1:-1] / 4.5) ** 2)
    best = appeal.argmax(axis=2)[..., None] + 1
    before, peak, after = (np.take_along_axis(slope, best + k, axis=2)[..., 0] for k in (-1, 0, 1))
    vertex = (after - before) / (2 * np.maximum(2 * peak - before - after, 1e-9))
    return STEPS[best[..., 0]] + np.clip(vertex, -0.5, 0.5), peak * (appeal.max(axis=2) > 0)


def _robust_trend(offset: np.ndarray, trust: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Offsets smoothed around each outline over `width` of its length, ignoring outliers."""
    kernel = np.exp(-2 * (np.pi * width * np.arange(RAYS // 2 + 1)) ** 2)

    def smooth(values: np.ndarray) -> np.ndarray:
        return np.fft.irfft(np.fft.rfft(values) * kernel)

    trend = np.zeros_like(offset)
    for tolerance in (4, 2, 1.5):
        weight = trust / (1 + ((offset - trend) / tolerance) ** 2) ** 2
        overall = (weight * offset).sum(axis=1, keepdims=True)
        overall /= weight.sum(axis=1, keepdims=True) + 0.1
        trend = (smooth(weight * offset) + STIFFNESS * overall) / (smooth(weight) + STIFFNESS)
    return trend
