"""Each droplet as a disc of one size, whatever its own size and shape."""

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.pyramid import Packed, Pyramid, bilinear, level_of
from napari_droptrack.support.compiling import compiled, plain

SIDE = 40  # px
REACH = 1.12  # half the side, in radii
SMALLEST = 6.0  # px of radius, below which nothing inside can be told from the rim
LONGEST = 2.5  # the aspect, past which a cell would be squeezed to a line
_SECTORS = 24

_STEPS = ((np.arange(SIDE) + 0.5) / SIDE * 2 - 1) * REACH
GRID = _STEPS + 1j * _STEPS[:, None]  # x + iy
_PLACES = GRID.ravel()
_BEARINGS = np.angle(_PLACES) / (2 * np.pi) * _SECTORS % _SECTORS


def can_be_read(outlines: np.ndarray) -> np.ndarray:
    fitted = ellipses.fit(outlines[:, ::4])
    return (fitted[:, 2] > np.log(SMALLEST)) & (2 * ellipses.stretch(fitted) < np.log(LONGEST))


def cut(pyramid: Pyramid, outlines: np.ndarray) -> np.ndarray:
    """(n, SIDE, SIDE), with a mean of 0 and a spread of 1."""
    fitted = ellipses.fit(outlines)
    spacing = fitted[:, 2] / np.log(2) + np.log2(2 * REACH / SIDE)
    levels = np.floor(spacing + 0.35).clip(0, len(pyramid.levels) - 1).astype(int)
    unit = plain(ellipses.to_unit(fitted, outlines))
    crops = _sampled(pyramid.packed, levels, plain(fitted[:, :2]), ellipses.matrices(fitted), unit)
    crops -= crops.mean(axis=1, keepdims=True)
    crops /= crops.std(axis=1, keepdims=True) + 1e-4 * pyramid.span
    return crops.reshape(-1, SIDE, SIDE)


@compiled
def _sampled(
    packed: Packed, levels: np.ndarray, centres: np.ndarray, matrices: np.ndarray, unit: np.ndarray
) -> np.ndarray:
    crops = np.empty((len(levels), len(_PLACES)), np.float32)
    for row in range(len(levels)):
        radii = _radii(unit[row])
        image = level_of(packed, levels[row])
        scale = 0.5 ** levels[row]
        (yy, yx), (xy, xx) = matrices[row]
        for cell in range(len(_PLACES)):
            sector = int(_BEARINGS[cell])
            share = _BEARINGS[cell] - sector
            radius = radii[sector] * (1 - share) + radii[(sector + 1) % _SECTORS] * share
            place = _PLACES[cell] * radius
            y = centres[row, 0] + 0.5 + yy * place.imag + yx * place.real
            x = centres[row, 1] + 0.5 + xy * place.imag + xx * place.real
            crops[row, cell] = bilinear(image, y * scale - 0.5, x * scale - 0.5)
    return crops


@compiled
def _radii(outline: np.ndarray) -> np.ndarray:
    """The outline's distance from the origin, by sector."""
    sums = np.full(_SECTORS, 1e-6)
    counts = np.full(_SECTORS, 1e-6)
    for y, x in outline:
        sector = round(np.arctan2(y, x) / (2 * np.pi) * _SECTORS) % _SECTORS
        sums[sector] += np.hypot(y, x)
        counts[sector] += 1
    return sums / counts
