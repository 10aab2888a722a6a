"""Detect faults of a picture that make its figures doubtful and cannot be repaired afterwards.

`picture` is as it was read, and `grey` is its grey version. Outlines are (outlines, points, y and
x). A slice such as `::5` only thins their points, for speed.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage.measure import block_reduce

from napari_droptrack.measures.droplets import measure_edge_cuts
from napari_droptrack.outlines import ellipses, geometry

SATURATED = "the picture is saturated at many droplets' edges, which shifts them and so the sizes"
SMEARED = "droplets are smeared in one direction, as by motion blur, so sizes and shapes are off"
INTERLACED = "the picture looks interlaced, which distorts moving droplets: deinterlace it first"
UNEXPLAINED = "the picture is full of rims that no outline explains, so droplets may be missed"

MAX_OUTLINES_EXAMINED = 200
MIN_SMEAR_RATIO = 2.8  # In a smeared picture, edges are this much steeper in one direction.
MAX_COMPACT_ASPECT = 2.0  # Only droplets with a lower aspect ratio are tested for smear.
BLOCK_PX = 16  # Interlacing and rims are looked for in square blocks of this side.
WORKING_SIDE_PX = 800  # A larger picture is shrunk to about this size to look for rims.


def find_faults(picture: np.ndarray, grey: np.ndarray, outlines: np.ndarray) -> Iterator[str]:
    """Yield a caution for each fault. `outlines` are those that pass the default confidence."""
    grey = (grey - grey.min()) / (np.ptp(grey) or 1)
    whole = outlines[~measure_edge_cuts(outlines, grey)["border"]]
    by_size = np.argsort(-geometry.radius(whole))
    largest = whole[by_size[:MAX_OUTLINES_EXAMINED], ::5]
    if len(largest) and _is_saturated(picture, largest):
        yield SATURATED
    if len(largest) and _is_smeared(grey, largest):
        yield SMEARED
    if min(grey.shape) >= 2 * BLOCK_PX:
        if _is_interlaced(grey):
            yield INTERLACED
        if _has_unexplained_rims(grey, outlines):
            yield UNEXPLAINED


def _edge_profiles(
    picture: np.ndarray, outlines: np.ndarray, steps: np.ndarray, order: int
) -> np.ndarray:
    """Sample the picture along the outlines' normals, as (outline, point, step).

    `steps` has a row of outward distances in px for each outline, or one row for all.
    """
    outward = geometry.normals(outlines)[:, :, None] * steps[:, None, :, None]
    points = np.moveaxis(outlines[:, :, None] + outward, -1, 0)
    return ndimage.map_coordinates(picture, points, output=float, order=order, mode="nearest")


def _is_saturated(picture: np.ndarray, outlines: np.ndarray) -> bool:
    """Tell whether many edges reach the camera's highest value, which is all ones in binary."""
    if picture.dtype.kind not in "ui":
        return False
    channels = np.moveaxis(np.atleast_3d(picture), 2, 0)[:3]
    ceiling = int(channels.max())
    bits = f"{ceiling:b}".rstrip("0")  # 12 bits may be stored in the top of 16.
    is_mask = ((channels == 0) | (channels == ceiling)).all()
    is_camera_maximum = len(bits) >= 8 and "0" not in bits
    if is_mask or not is_camera_maximum:
        return False
    steps = np.array([[-1.5, 1.5]])  # just inside and just outside
    beside = np.array([_edge_profiles(channel, outlines, steps, order=0) for channel in channels])
    # One full channel among others that still show the edge is a colour, not an overexposure.
    full_channels = (beside == ceiling).sum(axis=0)
    lit_channels = (beside > ceiling / 4).sum(axis=0)
    is_point_clipped = (full_channels > lit_channels / 2).any(axis=2)
    is_outline_clipped = is_point_clipped.mean(axis=1) > 0.5
    return bool(np.average(is_outline_clipped, weights=geometry.radius(outlines)) > 0.25)


def _is_smeared(grey: np.ndarray, outlines: np.ndarray) -> bool:
    """Tell whether the droplets' edges are far softer at both ends of one common direction."""
    fitted = ellipses.fit(outlines)
    # A slug's caps are always fainter than its sides, which would look like smear.
    compact = ellipses.stretch(fitted) < np.log(MAX_COMPACT_ASPECT) / 2
    if compact.mean() < 0.5:
        return False
    outlines = outlines[compact]
    radius = np.exp(fitted[compact, ellipses.LOG_RADIUS])
    steps = np.maximum(0.5, radius / 30)[:, None] * np.arange(-6, 7)
    profiles = _edge_profiles(grey, outlines, steps, order=1)
    profiles = ndimage.uniform_filter1d(profiles, 3, axis=1, mode="wrap")
    steepest = np.abs(np.diff(profiles)).max(axis=2)
    opposite = np.roll(steepest, steepest.shape[1] // 2, axis=1)
    sharpness = np.log(np.maximum(steepest, opposite) + 1e-9)
    sharpness -= sharpness.mean(axis=1, keepdims=True)
    # Take the second Fourier coefficient of the sharpness over the normal's angle. Squaring a
    # complex normal doubles its angle, so the two ends of a direction add up.
    facing = geometry.to_complex(geometry.normals(outlines)) ** 2
    anisotropy = np.average(2 * (sharpness * facing).mean(axis=1), weights=radius**2)
    return bool(np.exp(2 * abs(anisotropy)) > MIN_SMEAR_RATIO)


def _is_interlaced(grey: np.ndarray) -> bool:
    """Tell whether, in places, rows differ far more from the next row than from the one after."""
    next_row = block_reduce((grey[1:-1] - grey[:-2]) ** 2, BLOCK_PX, np.mean)
    row_after = block_reduce((grey[2:] - grey[:-2]) ** 2, BLOCK_PX, np.mean)
    is_visible = next_row > 0.05**2  # The rows differ by 5% of the picture's range.
    combed = is_visible & (next_row > 2 * row_after)
    return bool(combed.sum() >= 2)


def _has_unexplained_rims(grey: np.ndarray, outlines: np.ndarray) -> bool:
    """Tell whether strong, curved edges fill much of the picture, mostly away from any outline."""
    step = max(grey.shape) // WORKING_SIDE_PX + 1
    height, width = (side - side % step for side in grey.shape)
    small = block_reduce(grey[:height, :width], step, np.mean)
    if min(small.shape) < BLOCK_PX:
        return False
    small = ndimage.gaussian_filter(small, 1.0)
    low, high = np.quantile(small, [0.001, 0.999])
    # For Gaussian noise, the median absolute second difference is 1.65 standard deviations.
    noise = np.median(np.abs(np.diff(grey[::8], 2))) / 1.65 / step
    covered = Image.new("1", small.shape[::-1])
    pen = ImageDraw.Draw(covered)
    for outline in outlines[:, ::10, ::-1] / step:
        pen.polygon(outline.ravel().tolist(), 1)
    slope_y, slope_x = np.gradient(small)
    min_eigenvalue = max(0.02 * (high - low), 0.5 * noise) ** 2

    def share_with_rims(where: np.ndarray | float) -> float:
        """Return the share of blocks with edges in every direction, by the structure tensor.

        A straight wall has edges in only one direction, so it does not count.
        """
        yy, xx, yx = (
            block_reduce(where * product, BLOCK_PX, np.mean)
            for product in (slope_y**2, slope_x**2, slope_y * slope_x)
        )
        smaller_eigenvalue = (yy + xx) / 2 - np.hypot((yy - xx) / 2, yx)
        return float((smaller_eigenvalue > min_eigenvalue).mean())

    missed = share_with_rims(~ndimage.maximum_filter(np.array(covered), 7))
    return missed > 0.25 and missed > share_with_rims(1.0) / 2
