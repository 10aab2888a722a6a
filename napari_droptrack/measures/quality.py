"""Detect faults of a picture that make its figures doubtful and cannot be repaired afterwards.

`picture` is as it was read, and `grey` is its grey version. Outlines are (outlines, points, y and
x). A slice such as `::5` only thins out points or rows, for speed.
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
BLOCK_PX = 16  # Interlacing and rims are looked for in square blocks of this side.

# Saturation.
MIN_CAMERA_BITS = 8
LIT_CHANNEL_LEVEL = 0.25  # A colour channel is lit above this share of the highest value.
MIN_SATURATED_SHARE = 0.25  # This share of the outlines, weighted by radius, is mostly clipped.

# Smear.
MIN_SMEAR_RATIO = 2.8  # In a smeared picture, edges are this much steeper in one direction.
MAX_COMPACT_ASPECT = 2.0  # Only droplets with a lower aspect ratio are tested for smear.
PROFILE_STEPS = 6  # An edge's profile has this many steps inward, and as many outward.
STEPS_PER_RADIUS = 30
MIN_STEP_PX = 0.5

# Interlacing. A block is combed if its even and odd rows show different moments.
MIN_COMB_CONTRAST = 0.05  # Adjacent rows differ by this share of the picture's range.
MIN_COMB_RATIO = 2  # Their squared difference is this many times that of rows two apart.
MIN_COMBED_BLOCKS = 2

# Unexplained rims. A rim is a strong, curved edge.
WORKING_SIDE_PX = 800  # A larger picture is shrunk to about this size to look for rims.
MIN_RIM_CONTRAST = 0.02  # A rim's slope per pixel is at least this share of the picture's range.
MIN_RIM_NOISE_SIGMAS = 0.5  # A rim's slope per pixel is at least this many times the noise.
EXPLAINED_REACH_PX = 3  # An outline explains the rims this near it, in the shrunken picture.
MIN_UNEXPLAINED_SHARE = 0.25  # Unexplained rims lie in at least this share of the blocks.


def find_faults(picture: np.ndarray, grey: np.ndarray, outlines: np.ndarray) -> Iterator[str]:
    """Yield a caution for each fault. `outlines` are those that pass the default confidence."""
    grey = (grey - grey.min()) / (np.ptp(grey) or 1)
    whole = outlines[~measure_edge_cuts(outlines, grey.shape)["border"]]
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


def _is_camera_maximum(value: int) -> bool:
    """Tell whether a value is the highest of some bit depth, as 255 and 4095 are."""
    bits = f"{value:b}".rstrip("0")  # 12 bits may be stored in the top of 16.
    return len(bits) >= MIN_CAMERA_BITS and "0" not in bits


def _is_saturated(picture: np.ndarray, outlines: np.ndarray) -> bool:
    """Tell whether many edges reach the camera's highest value."""
    if picture.dtype.kind not in "ui":
        return False
    channels = np.moveaxis(np.atleast_3d(picture), 2, 0)[:3]
    ceiling = int(channels.max())
    is_mask = ((channels == 0) | (channels == ceiling)).all()
    if is_mask or not _is_camera_maximum(ceiling):
        return False
    steps = np.array([[-1.5, 1.5]])  # just inside and just outside
    # `beside` is (channel, outline, point, step).
    beside = np.array([_edge_profiles(channel, outlines, steps, order=0) for channel in channels])
    # One full channel among others that still show the edge is a colour, not an overexposure.
    full_channels = (beside == ceiling).sum(axis=0)
    lit_channels = (beside > LIT_CHANNEL_LEVEL * ceiling).sum(axis=0)
    is_point_clipped = (full_channels > lit_channels / 2).any(axis=2)
    is_outline_clipped = is_point_clipped.mean(axis=1) > 0.5
    clipped_share = np.average(is_outline_clipped, weights=geometry.radius(outlines))
    return bool(clipped_share > MIN_SATURATED_SHARE)


def _is_smeared(grey: np.ndarray, outlines: np.ndarray) -> bool:
    """Tell whether the droplets' edges are far softer at both ends of one common direction."""
    fitted = ellipses.fit(outlines)
    # A slug's caps are always fainter than its sides, which would look like smear.
    compact = ellipses.stretch(fitted) < np.log(MAX_COMPACT_ASPECT) / 2
    if compact.mean() < 0.5:
        return False
    outlines = outlines[compact]
    radius = np.exp(fitted[compact, ellipses.LOG_RADIUS])
    sharpness = _log_sharpness(grey, outlines, radius)
    # Smear makes the sharpness vary as amplitude · cos 2(θ − θ₀) with the normal's angle θ. The
    # squared complex normal is exp(2iθ), so it picks out that Fourier coefficient.
    doubled_normals = geometry.to_complex(geometry.normals(outlines)) ** 2
    coefficients = 2 * (sharpness * doubled_normals).mean(axis=1)
    amplitude = abs(np.average(coefficients, weights=radius**2))
    sharpest_over_softest = np.exp(2 * amplitude)
    return bool(sharpest_over_softest > MIN_SMEAR_RATIO)


def _log_sharpness(grey: np.ndarray, outlines: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Return the log of the edge's slope, less its mean over the outline, as (outline, point).

    Each point takes the steeper of itself and the opposite point, since smear softens both.
    """
    step_px = np.maximum(MIN_STEP_PX, radius / STEPS_PER_RADIUS)
    steps = step_px[:, None] * np.arange(-PROFILE_STEPS, PROFILE_STEPS + 1)
    profiles = _edge_profiles(grey, outlines, steps, order=1)
    profiles = ndimage.uniform_filter1d(profiles, 3, axis=1, mode="wrap")  # along the outline
    steepest = np.abs(np.diff(profiles)).max(axis=2)
    opposite = np.roll(steepest, steepest.shape[1] // 2, axis=1)
    sharpness = np.log(np.maximum(steepest, opposite) + 1e-9)
    return sharpness - sharpness.mean(axis=1, keepdims=True)


def _is_interlaced(grey: np.ndarray) -> bool:
    """Tell whether, in places, rows differ far more from the next row than from the one after."""
    next_row = block_reduce((grey[1:-1] - grey[:-2]) ** 2, BLOCK_PX, np.mean)
    row_after = block_reduce((grey[2:] - grey[:-2]) ** 2, BLOCK_PX, np.mean)
    is_combed = (next_row > MIN_COMB_CONTRAST**2) & (next_row > MIN_COMB_RATIO * row_after)
    return bool(is_combed.sum() >= MIN_COMBED_BLOCKS)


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
    min_slope = max(MIN_RIM_CONTRAST * (high - low), MIN_RIM_NOISE_SIGMAS * noise)
    slope_y, slope_x = np.gradient(small)
    is_far = ~_in_or_near_outlines(outlines[:, ::10] / step, small.shape)
    unexplained = _share_with_rims(slope_y * is_far, slope_x * is_far, min_slope)
    if unexplained <= MIN_UNEXPLAINED_SHARE:
        return False
    return unexplained > _share_with_rims(slope_y, slope_x, min_slope) / 2


def _in_or_near_outlines(outlines: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a mask of this shape, of the pixels whose rims these outlines explain."""
    filled = Image.new("1", (shape[1], shape[0]))
    pen = ImageDraw.Draw(filled)
    for outline in outlines[..., ::-1]:  # Pillow takes x before y.
        pen.polygon(outline.ravel().tolist(), fill=1)
    return ndimage.maximum_filter(np.array(filled), 2 * EXPLAINED_REACH_PX + 1)


def _share_with_rims(slope_y: np.ndarray, slope_x: np.ndarray, min_slope: float) -> float:
    """Return the share of blocks with edges in every direction, by the structure tensor.

    A straight wall has edges in only one direction, so it does not count.
    """
    yy = block_reduce(slope_y**2, BLOCK_PX, np.mean)
    xx = block_reduce(slope_x**2, BLOCK_PX, np.mean)
    yx = block_reduce(slope_y * slope_x, BLOCK_PX, np.mean)
    smaller_eigenvalue = (yy + xx) / 2 - np.hypot((yy - xx) / 2, yx)
    return float((smaller_eigenvalue > min_slope**2).mean())
