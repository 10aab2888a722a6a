"""Crop droplets for the network that counts their contents, warping each to a standard disc."""

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.pyramid import Packed, Pyramid, bilinear, level_of
from napari_droptrack.support.compiling import compiled, contiguous

SIDE_PX = 40
HALF_SIDE_RADII = 1.12  # half a crop's side, in radii of the disc
MIN_RADIUS_PX = 6.0  # in a smaller droplet, nothing inside can be told from the rim
MAX_ASPECT = 2.5  # in a longer droplet, the warp would squeeze a cell to a line
_SECTORS = 24  # the warp measures the outline's radius in this many directions

_STEPS = ((np.arange(SIDE_PX) + 0.5) / SIDE_PX * 2 - 1) * HALF_SIDE_RADII
GRID = _STEPS + 1j * _STEPS[:, None]  # each pixel of a crop, as x + iy in radii from the centre
_POSITIONS = GRID.ravel()
_ANGLES = np.angle(_POSITIONS) / (2 * np.pi) * _SECTORS % _SECTORS  # in sectors


def can_be_read(outlines: np.ndarray) -> np.ndarray:
    """Whether each droplet is large and round enough for its contents to be counted."""
    fitted = ellipses.fit(outlines[:, ::4])
    log_radius = fitted[:, ellipses.LOG_RADIUS]
    log_aspect = 2 * ellipses.stretch(fitted)
    return (log_radius > np.log(MIN_RADIUS_PX)) & (log_aspect < np.log(MAX_ASPECT))


def cut(pyramid: Pyramid, outlines: np.ndarray) -> np.ndarray:
    """A square crop of each droplet, scaled to a mean of 0 and a standard deviation of 1."""
    fitted = ellipses.fit(outlines)
    # Sample the pyramid level whose pixels are about as large as the crop's, to avoid aliasing.
    log2_radius = fitted[:, ellipses.LOG_RADIUS] / np.log(2)
    log2_spacing = log2_radius + np.log2(2 * HALF_SIDE_RADII / SIDE_PX)
    levels = np.floor(log2_spacing + 0.35).clip(0, len(pyramid.levels) - 1).astype(int)
    centres = contiguous(fitted[:, ellipses.CENTRE])
    rounded = contiguous(ellipses.to_unit(fitted, outlines))
    crops = _sample_crops(pyramid.packed, levels, centres, ellipses.matrices(fitted), rounded)
    crops -= crops.mean(axis=1, keepdims=True)
    crops /= crops.std(axis=1, keepdims=True) + 1e-4 * pyramid.span
    return crops.reshape(-1, SIDE_PX, SIDE_PX)


@compiled
def _sample_crops(
    packed: Packed, levels: np.ndarray, centres: np.ndarray, maps: np.ndarray, rounded: np.ndarray
) -> np.ndarray:
    """Sample along rays, each stretched so that the outline falls on the unit circle.

    `maps` take the unit disc to each ellipse, and `rounded` are the outlines with that map undone.
    """
    crops = np.empty((len(levels), len(_POSITIONS)), np.float32)
    for row in range(len(levels)):
        radii = _sector_radii(rounded[row])
        image = level_of(packed, levels[row])
        scale = 0.5 ** levels[row]
        (yy, yx), (xy, xx) = maps[row]
        for pixel in range(len(_POSITIONS)):
            sector = int(_ANGLES[pixel])
            share = _ANGLES[pixel] - sector
            radius = radii[sector] * (1 - share) + radii[(sector + 1) % _SECTORS] * share
            position = _POSITIONS[pixel] * radius
            y = centres[row, 0] + 0.5 + yy * position.imag + yx * position.real
            x = centres[row, 1] + 0.5 + xy * position.imag + xx * position.real
            crops[row, pixel] = bilinear(image, y * scale - 0.5, x * scale - 0.5)
    return crops


@compiled
def _sector_radii(outline: np.ndarray) -> np.ndarray:
    """The outline's mean distance from the origin, in each angular sector."""
    sums = np.full(_SECTORS, 1e-6)
    counts = np.full(_SECTORS, 1e-6)
    for y, x in outline:
        sector = round(np.arctan2(y, x) / (2 * np.pi) * _SECTORS) % _SECTORS
        sums[sector] += np.hypot(y, x)
        counts[sector] += 1
    return sums / counts
