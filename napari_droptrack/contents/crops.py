"""Crop droplets for the network that counts their contents, warping each to a standard disc.

The warp has two steps. A linear map takes the droplet's fitted ellipse to the unit circle, and each
ray from the centre is then scaled so that the outline itself falls on that circle.
Outlines are (droplets, points, 2), as (y, x) in px.
"""

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.pyramid import Packed, Pyramid, bilinear, level_of
from napari_droptrack.support.compiling import compiled, contiguous

SIDE_PX = 40
HALF_SIDE_RADII = 1.12  # half a crop's side, in radii of the disc
MIN_RADIUS_PX = 6.0  # in a smaller droplet, nothing inside can be told from the rim
MAX_ASPECT = 2.5  # in a longer droplet, the warp would squeeze a cell to a line
_SECTORS = 24  # the warp measures the outline's radius in this many directions
_LEVEL_ROUNDING = 0.35  # added to a fractional pyramid level before it is rounded down

_STEPS = ((np.arange(SIDE_PX) + 0.5) / SIDE_PX * 2 - 1) * HALF_SIDE_RADII  # the pixels' centres
GRID = _STEPS + 1j * _STEPS[:, None]  # each pixel of a crop, as x + iy in radii from the centre
_POSITIONS = GRID.ravel()
_ANGLES = np.angle(_POSITIONS) / (2 * np.pi) * _SECTORS % _SECTORS  # in sectors


def can_be_read(outlines: np.ndarray) -> np.ndarray:
    """Whether each droplet is large and round enough for its contents to be counted."""
    fitted = ellipses.fit(outlines[:, ::4])  # a quarter of the points is enough for this
    log_radius = fitted[:, ellipses.LOG_RADIUS]
    log_aspect = 2 * ellipses.stretch(fitted)
    return (log_radius > np.log(MIN_RADIUS_PX)) & (log_aspect < np.log(MAX_ASPECT))


def cut(pyramid: Pyramid, outlines: np.ndarray) -> np.ndarray:
    """Return (droplets, SIDE_PX, SIDE_PX) crops, each with mean 0 and standard deviation 1."""
    fitted = ellipses.fit(outlines)
    # Sample the pyramid level whose pixels are about as large as the crop's, to avoid aliasing.
    log2_radius = fitted[:, ellipses.LOG_RADIUS] / np.log(2)
    log2_crop_pixel = log2_radius + np.log2(2 * HALF_SIDE_RADII / SIDE_PX)  # in the picture's px
    coarsest_level = len(pyramid.levels) - 1
    levels = np.floor(log2_crop_pixel + _LEVEL_ROUNDING).clip(0, coarsest_level).astype(int)
    centres = contiguous(fitted[:, ellipses.CENTRE])
    unit_outlines = contiguous(ellipses.to_unit(fitted, outlines))
    crops = _sample_crops(pyramid.packed, levels, centres, ellipses.matrices(fitted), unit_outlines)
    crops -= crops.mean(axis=1, keepdims=True)
    crops /= crops.std(axis=1, keepdims=True) + 1e-4 * pyramid.span  # a blank crop stays at 0
    return crops.reshape(-1, SIDE_PX, SIDE_PX)


@compiled
def _sample_crops(
    packed: Packed,
    levels: np.ndarray,
    centres: np.ndarray,
    maps: np.ndarray,
    unit_outlines: np.ndarray,
) -> np.ndarray:
    """Return each droplet's warped crop as a flat row, sampled from its level of the pyramid.

    `maps` are 2 × 2 matrices that take the unit disc to each ellipse, and `unit_outlines` are the
    outlines with that map undone.
    """
    crops = np.empty((len(levels), len(_POSITIONS)), np.float32)
    for drop in range(len(levels)):
        radii = _sector_radii(unit_outlines[drop])
        image = level_of(packed, levels[drop])
        scale = 0.5 ** levels[drop]
        (y_per_v, y_per_u), (x_per_v, x_per_u) = maps[drop]
        for pixel in range(len(_POSITIONS)):
            # Interpolate the outline's radius between the two nearest directions.
            sector = int(_ANGLES[pixel])
            share = _ANGLES[pixel] - sector
            radius = radii[sector] * (1 - share) + radii[(sector + 1) % _SECTORS] * share
            position = _POSITIONS[pixel] * radius
            u, v = position.real, position.imag
            # Levels scale about the picture's corner, 0.5 px from the first pixel's centre.
            y = centres[drop, 0] + 0.5 + y_per_v * v + y_per_u * u
            x = centres[drop, 1] + 0.5 + x_per_v * v + x_per_u * u
            crops[drop, pixel] = bilinear(image, y * scale - 0.5, x * scale - 0.5)
    return crops


@compiled
def _sector_radii(outline: np.ndarray) -> np.ndarray:
    """The outline's mean distance from the origin, in each angular sector."""
    # Both start at the same tiny value, so that a sector with no point gets a radius of 1.
    sums = np.full(_SECTORS, 1e-6)
    counts = np.full(_SECTORS, 1e-6)
    for y, x in outline:
        sector = round(np.arctan2(y, x) / (2 * np.pi) * _SECTORS) % _SECTORS
        sums[sector] += np.hypot(y, x)
        counts[sector] += 1
    return sums / counts
