"""Smooth outlines of the regions of a label image."""

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.threshold import contours_above
from napari_droptrack.support.errors import InputError

SMOOTHING = 2.0  # px along the outline: enough to remove the pixel staircase
_DENSE = 1024
_JOINS_CORNERS = 0.499  # a contour at one half exactly may part pixels that meet at a corner


def pieces(labels: np.ndarray) -> np.ndarray:
    """Number every connected region of equal value, so that a binary mask works too.

    A thin line holds together where it steps diagonally, but bodies that meet at a corner are two.
    """
    if labels.dtype.kind == "f" and not np.array_equal(labels, np.round(labels)):
        raise InputError("a label image holds whole numbers, but this one has fractions or gaps")
    by_sides, count = label(labels.astype(np.int64), connectivity=1, return_num=True)
    by_corners, groups = label(labels.astype(np.int64), return_num=True)
    if groups == count:
        return by_sides
    group = np.zeros(count + 1, int)
    group[by_sides] = by_corners
    thick = ndimage.minimum_filter(by_sides, 2) == ndimage.maximum_filter(by_sides, 2)
    bodies = np.bincount(group[np.unique(by_sides[thick])], minlength=groups + 1)
    joined = np.where(bodies[group] > 1, groups + np.arange(count + 1), group)
    return np.unique(joined, return_inverse=True)[1][by_sides]


def _from_colours(picture: np.ndarray) -> np.ndarray:
    """A label per colour. The background is black, or failing that the commonest colour."""
    colours, labels, counts = np.unique(
        picture[..., :3].reshape(-1, 3), axis=0, return_inverse=True, return_counts=True
    )
    if len(colours) > max(256, labels.size / 20):
        raise InputError("has too many colours to be a label image")
    background = counts.argmax() if colours[0].any() else 0
    return np.where(labels == background, 0, labels + (labels < background)).reshape(
        picture.shape[:2]
    )


def segment(labels: np.ndarray) -> Segmentation:
    labels = _from_colours(labels) if labels.ndim == 3 else labels
    numbered = pieces(labels)
    outlines = []
    areas = []
    values = []
    for number, box in enumerate(ndimage.find_objects(numbered), start=1):
        mask = numbered[box] == number
        corner = [box[0].start - 1, box[1].start - 1]
        outlines.append(max(contours_above(np.pad(mask, 1), _JOINS_CORNERS), key=len) + corner)
        areas.append(ndimage.binary_fill_holes(mask).sum())
        values.append(labels[box][mask][0])
    dense = geometry.resample(outlines, _DENSE)
    width = np.minimum(SMOOTHING / geometry.perimeter(dense), 0.2)[:, None]
    kernel = np.exp(-2 * (np.pi * width * np.fft.fftfreq(_DENSE, 1 / _DENSE)) ** 2)
    smooth = geometry.to_points(np.fft.ifft(np.fft.fft(geometry.to_complex(dense)) * kernel))
    centre = geometry.centroid(smooth)[:, None]
    growth = np.sqrt(np.array(areas) / geometry.signed_area(smooth))[:, None, None]
    sized = geometry.clip(centre + growth * (smooth - centre), labels.shape)
    return Segmentation.certain(geometry.resample(sized), np.array(values, np.int64))
