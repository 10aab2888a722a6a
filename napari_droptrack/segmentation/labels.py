"""Smooth outlines of the regions of a label image."""

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.condensing import smoothed
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.threshold import contours_above
from napari_droptrack.support.errors import InputError

MASK_LEVEL = 0.499  # a contour at exactly one half may separate pixels that meet at a corner


def segment(labels: np.ndarray) -> Segmentation:
    """An outline for each connected region, which encloses the same area as its pixels."""
    if labels.ndim == 3:
        labels = _label_by_colour(labels)
    numbered = connected_components(labels)
    outlines = []
    values = []
    for number, box in enumerate(ndimage.find_objects(numbered), start=1):
        mask = numbered[box] == number
        contour = max(contours_above(np.pad(mask, 1), MASK_LEVEL), key=len)
        smooth = smoothed(contour + [span.start - 1 for span in box])  # the padded mask's corner
        # Smoothing shrinks an outline, so scale it back to its region's area.
        centre = geometry.centroid(smooth)
        growth = np.sqrt(ndimage.binary_fill_holes(mask).sum() / geometry.signed_area(smooth))
        outlines.append(geometry.clip(centre + growth * (smooth - centre), labels.shape))
        values.append(labels[box][mask][0])
    return Segmentation.certain(outlines, np.array(values, np.int64))


def connected_components(labels: np.ndarray) -> np.ndarray:
    """Number the connected components of equal value, so that a binary mask works too.

    A thin line holds together where it steps diagonally, but bodies that meet at a corner are two.
    """
    if labels.dtype.kind == "f" and not np.array_equal(labels, np.round(labels)):
        raise InputError("a label image holds whole numbers, but this one has fractions or gaps")
    # A part is connected through the sides of its pixels, and a group also through their corners.
    parts, part_count = label(labels.astype(np.int64), connectivity=1, return_num=True)
    groups, group_count = label(labels.astype(np.int64), return_num=True)
    if group_count == part_count:
        return parts
    group_of_part = np.zeros(part_count + 1, int)
    group_of_part[parts] = groups
    # A body is a part that is two pixels thick somewhere. A group of several bodies is split.
    least = ndimage.minimum_filter(parts, 2, mode="constant")
    thick = least == ndimage.maximum_filter(parts, 2, mode="constant")
    bodies = np.bincount(group_of_part[np.unique(parts[thick])], minlength=group_count + 1)
    unused_numbers = group_count + np.arange(part_count + 1)
    piece_of_part = np.where(bodies[group_of_part] > 1, unused_numbers, group_of_part)
    _, renumbered = np.unique(piece_of_part, return_inverse=True)
    return renumbered[parts]


def _label_by_colour(picture: np.ndarray) -> np.ndarray:
    """A label per colour. The background is black, or failing that the commonest colour."""
    colours, labels, counts = np.unique(
        picture[..., :3].reshape(-1, 3), axis=0, return_inverse=True, return_counts=True
    )
    if len(colours) > max(256, labels.size / 20):
        raise InputError("has too many colours to be a label image")
    has_black = not colours[0].any()  # they are sorted, so black would be first
    background = 0 if has_black else counts.argmax()
    shifted = np.where(labels < background, labels + 1, labels)  # frees 0 for the background
    return np.where(labels == background, 0, shifted).reshape(picture.shape[:2])
