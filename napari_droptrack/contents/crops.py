"""Crop droplets for the network that counts their contents, warping each to a standard disc.

The warp has two steps. A linear map takes the droplet's fitted ellipse to the unit circle, and each
ray from the centre is then scaled so that the outline itself falls on that circle.
Outlines are (droplets, points, 2), as (y, x) in px.
"""

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.pyramid import Pyramid, bilinear, bilinear_at, box_of_level
from napari_droptrack.support.compiling import compiled, contiguous, nth_smallest

SIDE_PX = 40
HALF_SIDE_RADII = 1.12  # half a crop's side, in radii of the disc
MIN_RADIUS_PX = 6.0  # in a smaller droplet, nothing inside can be told from the rim
MAX_ASPECT = 2.5  # in a longer droplet, the warp would squeeze a cell to a line
# These are shares of the light around a droplet. Most of a silhouette is black, and little is lit.
MAX_LIGHT_OF_BLACK, MIN_LIGHT_OF_LIT = 0.33, 0.7
_OPACITY_RINGS = np.array([0.28, 0.5, 0.64, 0.75, 0.85, 1.15])  # of equal area, and then the ground
_SECTORS = 24  # the warp measures the outline's radius in this many directions
_LEVEL_ROUNDING = 0.35  # added to a fractional pyramid level before it is rounded down

_STEPS = ((np.arange(SIDE_PX) + 0.5) / SIDE_PX * 2 - 1) * HALF_SIDE_RADII  # the pixels' centres
GRID = _STEPS + 1j * _STEPS[:, None]  # each pixel of a crop, as x + iy in radii from the centre
_U, _V = GRID.real.ravel().astype(np.float32), GRID.imag.ravel().astype(np.float32)
_ANGLES = np.angle(GRID.ravel()) / (2 * np.pi) * _SECTORS % _SECTORS  # in sectors
_SECTOR, _PAST_SECTOR = _ANGLES.astype(np.uint32), (_ANGLES % 1).astype(np.float32)
_RING_RADII = np.linspace(0, HALF_SIDE_RADII, 24)  # a radial profile is sampled on these rings
_RING_OFFSETS = _RING_RADII[:, None] * np.exp(2j * np.pi * np.arange(25) / 25)
_RING_POINTS = (_RING_OFFSETS / HALF_SIDE_RADII * SIDE_PX + (SIDE_PX - 1) * (1 + 1j)) / 2  # in px
_RING_Y, _RING_X = (
    contiguous(z, np.float32).ravel() for z in (_RING_POINTS.imag, _RING_POINTS.real)
)
_RINGS = np.interp(np.abs(GRID).ravel(), _RING_RADII, np.arange(len(_RING_RADII)))


def can_be_read(outlines: np.ndarray) -> np.ndarray:
    """Whether each droplet is large and round enough for its contents to be counted."""
    return are_readable(ellipses.fit(outlines))


@compiled
def are_readable(fitted: np.ndarray) -> np.ndarray:
    """`can_be_read`, for the droplets' ellipses."""
    log_aspect = 2 * np.hypot(fitted[:, ellipses.E1], fitted[:, ellipses.E2])
    is_large = fitted[:, ellipses.LOG_RADIUS] > np.log(MIN_RADIUS_PX)
    return is_large & (log_aspect < np.log(MAX_ASPECT))


@compiled
def are_opaque(grey: np.ndarray, index: np.ndarray, outlines: np.ndarray) -> np.ndarray:
    """Whether each droplet is a silhouette. What shows in one is the lamp, and not its contents."""
    is_opaque = np.empty(len(outlines), np.bool_)
    for drop in range(len(outlines)):
        y, x = outlines[drop, ::8, 0], outlines[drop, ::8, 1]
        centre_y, centre_x = y.mean(), x.mean()
        light = np.empty((len(_OPACITY_RINGS), len(y)))
        for ring, radius in enumerate(_OPACITY_RINGS):
            for at in range(len(y)):
                down, across = radius * (y[at] - centre_y), radius * (x[at] - centre_x)
                light[ring, at] = bilinear(grey[index[drop]], centre_y + down, centre_x + across)
        ground, inside = np.sort(light[-1])[3 * len(y) // 4], light[:-1]  # clear of neighbours
        is_black, is_lit = inside < MAX_LIGHT_OF_BLACK * ground, inside > MIN_LIGHT_OF_LIT * ground
        is_opaque[drop] = ground > 0 and is_black.mean() > 0.5 and is_lit.mean() < 0.25
    return is_opaque


def cut(pyramid: Pyramid, outlines: np.ndarray) -> np.ndarray:
    """Return (droplets, SIDE_PX, SIDE_PX) crops, each with mean 0 and standard deviation 1."""
    grey, index = pyramid.levels[0][None], np.zeros(len(outlines), int)
    return standardised(warp(grey, index, contiguous(outlines), ellipses.fit(outlines)))


def standardised(warped: np.ndarray) -> np.ndarray:
    """Give each crop of bytes a mean of 0 and a standard deviation of 1. A blank one becomes 0."""
    crops = warped.astype(np.float32)
    crops -= crops.mean(axis=(1, 2), keepdims=True)
    crops /= np.sqrt(np.square(crops).mean(axis=(1, 2), keepdims=True)) + 1e-2
    return crops


@compiled
def residuals(crops: np.ndarray) -> np.ndarray:
    """Each crop less its median radial profile. An empty drop looks the same all round."""
    left = crops.copy().reshape(-1, len(_RINGS))
    profile = np.zeros(len(_RING_RADII) + 1, np.float32)
    for drop in range(len(crops)):
        rings = bilinear_at(crops[drop], _RING_Y, _RING_X).reshape(len(_RING_RADII), -1)
        for ring, values in enumerate(rings):
            profile[ring] = nth_smallest(values, len(values) // 2)
        for pixel in range(len(_RINGS)):
            ring = int(_RINGS[pixel])
            inner, outer = profile[np.uint64(ring)], profile[np.uint64(ring + 1)]
            left[drop, pixel] -= inner + (_RINGS[pixel] - ring) * (outer - inner)
    return left.reshape(crops.shape)


@compiled
def warp(
    grey: np.ndarray, index: np.ndarray, outlines: np.ndarray, fitted: np.ndarray
) -> np.ndarray:
    """Return each droplet's crop as bytes that span its own range. `fitted` are their ellipses."""
    crops = np.empty((len(outlines), len(_U)), np.uint8)
    maps = ellipses.matrices_of_rows(fitted)
    inverse_maps = ellipses.matrices_of_rows(-fitted)
    for drop in range(len(outlines)):
        # Sample the level whose pixels are about as large as the crop's, to avoid aliasing.
        crop_pixel_px = np.exp(fitted[drop, ellipses.LOG_RADIUS]) * 2 * HALF_SIDE_RADII / SIDE_PX
        level = max(int(np.log2(crop_pixel_px) + _LEVEL_ROUNDING), 0)
        scale = 0.5**level
        centre = fitted[drop, :2]
        radii = _sector_radii(outlines[drop], centre, inverse_maps[drop])
        # Levels scale about the picture's corner, 0.5 px from the first pixel's centre.
        middle, from_unit = (centre + 0.5) * scale - 0.5, maps[drop] * scale
        reach = HALF_SIDE_RADII * radii.max() * np.abs(from_unit).sum(axis=1)
        box, top, left = box_of_level(grey[index[drop]], level, middle - reach, middle + reach)
        y, x = _sample_points(middle - np.array([top, left]), from_unit, radii)
        _to_bytes(bilinear_at(box, y, x), crops[drop])
    return crops.reshape(-1, SIDE_PX, SIDE_PX)


@compiled
def _sector_radii(outline: np.ndarray, centre: np.ndarray, to_unit: np.ndarray) -> np.ndarray:
    """The outline's mean distance from the centre in each angular sector, in its ellipse's radii.

    The first sector is repeated at the end.
    """
    # Both start at the same tiny value, so that a sector with no point gets a radius of 1.
    sums = np.full(_SECTORS + 1, 1e-6)
    counts = np.full(_SECTORS + 1, 1e-6)
    for point in range(len(outline)):
        y, x = outline[point, 0] - centre[0], outline[point, 1] - centre[1]
        v, u = to_unit[0, 0] * y + to_unit[0, 1] * x, to_unit[1, 0] * y + to_unit[1, 1] * x
        sector = round(np.arctan2(v, u) / (2 * np.pi) * _SECTORS) % _SECTORS
        sums[sector] += np.sqrt(v * v + u * u)
        counts[sector] += 1
    sums[-1], counts[-1] = sums[0], counts[0]
    return (sums / counts).astype(np.float32)


@compiled
def _sample_points(
    centre: np.ndarray, from_unit: np.ndarray, radii: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The y and the x in the picture of each pixel of a crop."""
    y, x = np.empty_like(_V), np.empty_like(_U)
    centre_y, centre_x = centre.astype(np.float32)
    y_per_v, y_per_u, x_per_v, x_per_u = from_unit.astype(np.float32).ravel()
    for pixel in range(len(y)):  # the outline's radius, between the two nearest directions
        before, after = radii[_SECTOR[pixel]], radii[_SECTOR[pixel] + np.uint32(1)]
        y[pixel] = before + _PAST_SECTOR[pixel] * (after - before)
    for pixel in range(len(y)):
        v, u = _V[pixel] * y[pixel], _U[pixel] * y[pixel]
        y[pixel] = centre_y + y_per_v * v + y_per_u * u
        x[pixel] = centre_x + x_per_v * v + x_per_u * u
    return y, x


@compiled
def _to_bytes(values: np.ndarray, out: np.ndarray) -> None:
    low = high = values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
    gain = np.float32(255 / (high - low) if high > low else 0)
    for pixel in range(len(values)):
        out[pixel] = np.int32((values[pixel] - low) * gain + np.float32(0.5))
