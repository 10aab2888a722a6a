"""Move traced outlines to the steepest point on the outer side of the rim, at full resolution.

Where an edge is weak or misleading, as at a contact with a neighbour or a wall, the outline keeps
the tracer's shape and follows the shift of the rest.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.tracing import Traces

RAYS = 128
STEPS = np.arange(-10, 11, dtype=np.float32)  # samples along each ray
BATCH = 256


def refine(traces: Traces, pyramids: Sequence[Pyramid]) -> np.ndarray:
    """(n, POINTS, 2) outlines, cut at the picture's edge."""
    batches = np.array_split(np.arange(len(traces.picture)), len(traces.picture) // BATCH + 1)
    return np.concatenate([_refine(traces[rows], pyramids) for rows in batches])


def _refine(traces: Traces, pyramids: Sequence[Pyramid]) -> np.ndarray:
    shape = pyramids[0].shape
    outlines = geometry.low_pass(geometry.resample(traces.outlines, RAYS), 14)
    length = geometry.perimeter(outlines)[:, None]
    half_width = 2 * geometry.signed_area(outlines)[:, None] / length
    spacing = np.maximum(0.35, 0.1 + 0.013 * half_width)  # the tracer errs in proportion to size
    step = geometry.normals(outlines) * spacing[..., None]
    rays = step.astype(np.float32)[:, :, None] * STEPS[:, None] + outlines[:, :, None].astype("f")
    profiles = np.empty(rays.shape[:3], np.float32)
    for index in np.unique(traces.picture):
        own = traces.picture == index
        points = rays[own].reshape(-1, len(STEPS), 2)
        profiles[own] = pyramids[index].sample(points).numpy().reshape(-1, RAYS, len(STEPS))
    offset, strength = _steepest(profiles * np.where(traces.dark_edge, 1, -1)[:, None, None])
    strength *= (geometry.clip(outlines, shape) == outlines).all(axis=-1)
    shift = _robust_trend(offset, strength, width=np.maximum(0.018, 2.2 / length))
    return geometry.resample(geometry.clip(outlines + step * shift[..., None], shape))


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


def _robust_trend(offset: np.ndarray, strength: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Offsets smoothed around each outline over `width` of its length, ignoring outliers."""
    typical = np.quantile(strength, 0.7, axis=1, keepdims=True) + 1e-9
    trust = np.minimum(strength / typical, 1) ** 2
    kernel = np.exp(-2 * (np.pi * width * np.arange(RAYS // 2 + 1)) ** 2)

    def smooth(values: np.ndarray) -> np.ndarray:
        return np.fft.irfft(np.fft.rfft(values) * kernel)

    trend = np.zeros_like(offset)
    for tolerance in (4, 2, 1.5):
        weight = trust / (1 + ((offset - trend) / tolerance) ** 2) ** 2
        overall = (weight * offset).sum(axis=1, keepdims=True)
        overall /= weight.sum(axis=1, keepdims=True) + 0.5
        trend = (smooth(weight * offset) + 0.08 * overall) / (smooth(weight) + 0.08)
    return trend
