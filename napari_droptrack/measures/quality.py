"""Faults of a picture that make its figures doubtful, and that nothing can repair afterwards."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage.measure import block_reduce

from napari_droptrack.measures.droplets import against_edge
from napari_droptrack.outlines import ellipses, geometry

SATURATED = "the picture is saturated at many droplets' edges, which shifts them and so the sizes"
SMEARED = "droplets are smeared in one direction, as by motion blur, so sizes and shapes are off"
INTERLACED = "the picture looks interlaced, which distorts moving droplets: deinterlace it first"
UNEXPLAINED = "the picture is full of rims that no outline explains, so droplets may be missed"

MOST_OUTLINES = 200  # that are looked at
SMEAR = 2.8  # the steepness of edges across a smear, over that along it
MOST_ASPECT = 2.0
BLOCK = 16  # px
WORKING_SIDE = 800  # px; rims are looked for at about this size


def faults(picture: np.ndarray, grey: np.ndarray, outlines: np.ndarray) -> Iterator[str]:
    """`outlines` are those that pass the default confidence."""
    grey = (grey - grey.min()) / (np.ptp(grey) or 1)
    whole = outlines[~against_edge(outlines, grey)["border"]]
    chosen = whole[np.argsort(-geometry.radius(whole))[:MOST_OUTLINES], ::5]
    if len(chosen) and _saturated(picture, chosen):
        yield SATURATED
    if len(chosen) and _smeared(grey, chosen):
        yield SMEARED
    if min(grey.shape) >= 2 * BLOCK:
        if _interlaced(grey):
            yield INTERLACED
        if _unexplained(grey, outlines):
            yield UNEXPLAINED


def _across(picture: np.ndarray, outlines: np.ndarray, steps: np.ndarray, order: int) -> np.ndarray:
    """(outline, point, step): the picture at these distances outward, given per outline."""
    outward = geometry.normals(outlines)[:, :, None] * steps[:, None, :, None]
    places = np.moveaxis(outlines[:, :, None] + outward, -1, 0)
    return ndimage.map_coordinates(picture, places, float, order, "nearest")


def _saturated(picture: np.ndarray, outlines: np.ndarray) -> bool:
    """Whether edges run into the camera's ceiling, which is all ones in binary."""
    if picture.dtype.kind not in "ui":
        return False
    channels = np.moveaxis(np.atleast_3d(picture), 2, 0)[:3]
    ceiling = int(channels.max())
    bits = f"{ceiling:b}".rstrip("0")  # 12 bits may be stored in the top of 16
    is_mask = ((channels == 0) | (channels == ceiling)).all()
    if len(bits) < 8 or "0" in bits or is_mask:
        return False
    beside = np.array([_across(own, outlines, np.array([[-1.5, 1.5]]), 0) for own in channels])
    # One full channel among others that still show the edge is a colour, not an overexposure.
    full = (beside == ceiling).sum(axis=0)
    lit = (beside > ceiling / 4).sum(axis=0)
    clipped = (2 * full > lit).any(axis=2).mean(axis=1) > 0.5
    return bool(np.average(clipped, weights=geometry.radius(outlines)) > 0.25)


def _smeared(grey: np.ndarray, outlines: np.ndarray) -> bool:
    """Whether the droplets' edges are far softer at both ends of one common direction."""
    fitted = ellipses.fit(outlines)
    compact = ellipses.stretch(fitted) < np.log(MOST_ASPECT) / 2  # a slug's caps are always faint
    if compact.mean() < 0.5:
        return False
    outlines = outlines[compact]
    radius = np.exp(fitted[compact, 2])
    profiles = _across(grey, outlines, np.maximum(0.5, radius / 30)[:, None] * np.arange(-6, 7), 1)
    profiles = ndimage.uniform_filter1d(profiles, 3, axis=1, mode="wrap")
    steepest = np.abs(np.diff(profiles)).max(axis=2)
    opposite = np.roll(steepest, steepest.shape[1] // 2, axis=1)
    sharpness = np.log(np.maximum(steepest, opposite) + 1e-9)
    sharpness -= sharpness.mean(axis=1, keepdims=True)
    # Doubling the angle makes the two ends of a direction add up.
    facing = geometry.to_complex(geometry.normals(outlines)) ** 2
    swing = np.average(2 * (sharpness * facing).mean(axis=1), weights=radius**2)
    return bool(np.exp(2 * abs(swing)) > SMEAR)


def _interlaced(grey: np.ndarray) -> bool:
    """Whether, in places, rows differ far more from the next row than from the one after it."""
    next_row = block_reduce((grey[1:-1] - grey[:-2]) ** 2, BLOCK, np.mean)
    row_after = block_reduce((grey[2:] - grey[:-2]) ** 2, BLOCK, np.mean)
    combed = (next_row > 2 * row_after) & (next_row > 0.05**2)
    return bool(combed.sum() >= 2)


def _unexplained(grey: np.ndarray, outlines: np.ndarray) -> bool:
    """Whether strong, curved edges fill much of the picture, mostly away from every outline."""
    step = max(grey.shape) // WORKING_SIDE + 1
    height, width = (side - side % step for side in grey.shape)
    small = block_reduce(grey[:height, :width], step, np.mean)
    if min(small.shape) < BLOCK:
        return False
    small = ndimage.gaussian_filter(small, 1.0)
    low, high = np.quantile(small, [0.001, 0.999])
    noise = np.median(np.abs(np.diff(grey[::8], 2))) / 1.65 / step
    covered = Image.new("1", small.shape[::-1])
    pen = ImageDraw.Draw(covered)
    for outline in outlines[:, ::10, ::-1] / step:
        pen.polygon(outline.ravel().tolist(), 1)
    slope_y, slope_x = np.gradient(small)
    least = max(0.02 * (high - low), 0.5 * noise) ** 2

    def rimmed(where: np.ndarray | float) -> float:
        """The share of blocks with edges in every direction. A wall has them in one."""
        yy, xx, yx = (
            block_reduce(where * product, BLOCK, np.mean)
            for product in (slope_y**2, slope_x**2, slope_y * slope_x)
        )
        return float(((yy + xx) / 2 - np.hypot((yy - xx) / 2, yx) > least).mean())

    missed = rimmed(~ndimage.maximum_filter(np.array(covered), 7))
    return missed > 0.25 and missed > rimmed(1.0) / 2
