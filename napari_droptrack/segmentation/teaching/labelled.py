"""Real pictures with their true outlines, and the scenes that are cut from them for training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage
from skimage.draw import polygon

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.colour import to_grey
from napari_droptrack.segmentation.networks.tracing import edge_polarity
from napari_droptrack.segmentation.pyramid import Pyramid, values_at
from napari_droptrack.simulate.scenes import SIZE, TRUTH_POINTS, Scene
from napari_droptrack.support.errors import InputError

HELD_OUT_SHARE = 0.2
CROP_MARGIN_PX = 48
MAX_RADIUS_IN_SCENE_PX = 50
LOG_ZOOM_SIGMA = 0.2
SHARE_OF_SCENES_AT_DROPS = 0.7


@dataclass(frozen=True, eq=False)
class LabelledPicture:
    pyramid: Pyramid
    outlines: np.ndarray  # (n, POINTS, 2)
    reviewed: np.ndarray  # a mask, within which whatever has no outline is known to be background

    @classmethod
    def cropped(
        cls, picture: np.ndarray, outlines: np.ndarray, reviewed: np.ndarray
    ) -> "LabelledPicture":
        """The reviewed part of a picture with a margin, and the outlines that are centred there."""
        if not reviewed.any():
            raise InputError("an example has no outline, or no reviewed part within its picture")
        outlines = outlines[values_at(reviewed, geometry.centroid(outlines))]
        margin = CROP_MARGIN_PX + 2 * geometry.radius(outlines).max(initial=0)
        rows = np.flatnonzero(reviewed.any(axis=1))
        columns = np.flatnonzero(reviewed.any(axis=0))
        top, bottom = int(max(rows[0] - margin, 0)), int(rows[-1] + margin)
        left, right = int(max(columns[0] - margin, 0)), int(columns[-1] + margin)
        box = np.s_[top:bottom, left:right]
        return cls(Pyramid(to_grey(picture)[box]), outlines - np.array([top, left]), reviewed[box])

    def is_reviewed(self, points: np.ndarray) -> np.ndarray:
        return values_at(self.reviewed, points)

    def within(self, mask: np.ndarray) -> "LabelledPicture":
        """The same picture, with nothing known about it outside this mask."""
        inside = values_at(mask, geometry.centroid(self.outlines))
        return LabelledPicture(self.pyramid, self.outlines[inside], self.reviewed & mask)

    @cached_property
    def dark_edge(self) -> np.ndarray:
        """Whether the picture brightens outward across each outline. The majority breaks ties."""
        reach_px = np.clip(0.08 * geometry.radius(self.outlines), 1, 4)[:, None, None]
        polarity = edge_polarity(self.outlines, self.pyramid, reach_px)
        majority = np.sign(polarity.sum())
        return polarity + 0.7 * majority > 0

    def scene(self, rng: Generator) -> Scene:
        """Cut a slightly zoomed training scene at a random drop, or a random reviewed pixel."""
        zoom = np.exp(rng.normal(0, LOG_ZOOM_SIGMA))
        has_drops = len(self.outlines) > 0
        if has_drops and (rng.random() < SHARE_OF_SCENES_AT_DROPS or not self.reviewed.any()):
            drop = rng.choice(self.outlines)
            zoom *= min(MAX_RADIUS_IN_SCENE_PX / geometry.radius(drop), 1)
            middle = geometry.centroid(drop) + rng.uniform(-0.2, 0.2, 2) * SIZE / zoom
        else:
            middle = np.unravel_index(rng.choice(self._reviewed_pixels), self.reviewed.shape)
        shape = np.array(self.pyramid.shape)
        side = SIZE / zoom
        corner = np.clip(np.subtract(middle, side / 2), 0, np.maximum(shape - side, 0))
        scene_shape = (np.minimum(shape - corner, side) * zoom).astype(int).clip(4)
        height, width = scene_shape
        top, left = corner
        bottom, right = np.minimum(corner + scene_shape / zoom, shape)

        def cut(image: Image.Image) -> np.ndarray:
            box = (left, top, right, bottom)
            return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, box))

        grey = cut(self._grey_image)
        picture = np.round(255 * (grey - grey.min()) / (np.ptp(grey) or 1)).astype(np.uint8)
        outlines = (self.outlines + 0.5 - corner) * zoom - 0.5
        visible = geometry.in_view(outlines[:, ::10], picture.shape).any(axis=1)
        outlines = geometry.resample(outlines[visible], TRUTH_POINTS)
        clarity = np.ones(len(outlines))
        unknown = cut(self._reviewed_image) < 128
        return Scene(picture, outlines, clarity, self.dark_edge[visible], unknown=unknown)

    @cached_property
    def _grey_image(self) -> Image.Image:
        return Image.fromarray(self.pyramid.levels[0])

    @cached_property
    def _reviewed_image(self) -> Image.Image:
        return Image.fromarray(self.reviewed * np.uint8(255))

    @cached_property
    def _reviewed_pixels(self) -> np.ndarray:
        return np.flatnonzero(self.reviewed)


def mask_of(outlines: Sequence[np.ndarray] | np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels inside any of the outlines."""
    mask = np.zeros(shape, bool)
    for outline in outlines:
        mask[polygon(outline[:, 0], outline[:, 1], shape)] = True
    return mask


def mask_around(
    outlines: np.ndarray, shape: tuple[int, ...], max_gap_diameters: float = 3.0
) -> np.ndarray:
    """The pixels that whoever drew these outlines must have seen: on them, and in small gaps.

    This is a morphological closing with a small margin, by distance transforms on a coarse grid.
    """
    if len(outlines) == 0:
        return np.zeros(shape, bool)
    radius = float(np.median(geometry.radius(outlines)))
    step = max(int(radius / 4), 1)
    coarse = mask_of(outlines[:, ::5] / step, tuple(math.ceil(side / step) for side in shape))
    reach = max_gap_diameters * radius / step
    pad = int(reach) + 2
    dilated = ndimage.distance_transform_edt(~np.pad(coarse, pad)) <= reach
    closed = ndimage.distance_transform_edt(dilated) > reach - 0.3 * radius / step
    fine = closed[pad:-pad, pad:-pad].repeat(step, axis=0).repeat(step, axis=1)
    return fine[: shape[0], : shape[1]]


def split(
    pictures: Sequence[LabelledPicture],
) -> tuple[list[LabelledPicture], list[LabelledPicture]]:
    """Split into a training set and a held-out set.

    A strip of each picture is held out, or whole pictures if they have only a few outlines each.
    """
    counts = np.array([len(picture.outlines) for picture in pictures])
    one_in = round(1 / HELD_OUT_SHARE)
    if np.median(counts) < one_in and np.count_nonzero(counts) > 1:
        chosen = np.flatnonzero(counts)[::-one_in].tolist()
        training = [picture for index, picture in enumerate(pictures) if index not in chosen]
        return training, [pictures[index] for index in chosen]
    training, held_out = [], []
    for picture in pictures:
        strip = _held_out_strip(picture)
        training.append(picture.within(~strip))
        if strip.any():
            held_out.append(picture.within(strip))
    return training, held_out


def _held_out_strip(picture: LabelledPicture) -> np.ndarray:
    """The mask of a strip that holds a fifth of the outlines, about two thirds of the way along."""
    strip = np.zeros(picture.reviewed.shape, bool)
    if len(picture.outlines) > 1:
        centres = geometry.centroid(picture.outlines)
        long_axis = int(np.ptp(centres, axis=0).argmax())
        places = np.sort(centres[:, long_axis])
        count = max(round(HELD_OUT_SHARE * len(places)), 1)
        first = (len(places) - count) * 2 // 3
        midpoints = (places[1:] + places[:-1]) / 2
        bounds = np.concatenate([[0], midpoints, [strip.shape[long_axis]]])
        start, stop = round(bounds[first]), round(bounds[first + count])
        strip.swapaxes(0, long_axis)[start:stop] = True
    return strip
