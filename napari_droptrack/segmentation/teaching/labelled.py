"""Real pictures with their true outlines, and the scenes that are cut from them for training.

A scene is a square of up to `SIZE` px, with its outlines. Points are (y, x) in px.
"""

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

HELD_OUT_SHARE = 0.2  # this share of the outlines is kept out of training, to score the result
CROP_MARGIN_PX = 48  # the reviewed part keeps this margin, plus the largest drop's diameter
MAX_RADIUS_IN_SCENE_PX = 50  # a scene is zoomed out to make a larger drop about this size
LOG_ZOOM_SIGMA = 0.2  # the standard deviation of the logarithm of a scene's random zoom
SHARE_OF_SCENES_AT_DROPS = 0.7
MAX_OFF_CENTRE_SHARE = 0.2  # a scene's drop lies within this share of its side from its middle
MIN_SCENE_SIDE_PX = 4
MAJORITY_POLARITY = 0.7  # an edge counts as unlike most only if its polarity is stronger than this
MASK_MARGIN_RADII = 0.3  # the pixels this far beyond the drawn outlines count as seen too


@dataclass(frozen=True, eq=False)
class LabelledPicture:
    """A picture in which somebody has outlined every drop of the reviewed part."""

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
        # A polarity runs from 1, if it brightens outward all around, to -1 if it darkens.
        majority = np.sign(polarity.sum())
        return polarity + MAJORITY_POLARITY * majority > 0

    def scene(self, rng: Generator) -> Scene:
        """Cut a slightly zoomed training scene at a random drop, or a random reviewed pixel."""
        middle, zoom = self._choose_view(rng)
        return self._cut_scene(middle, zoom)

    def _choose_view(self, rng: Generator) -> tuple[np.ndarray, float]:
        """A scene's middle in the picture, and its zoom: the scene's px per px of the picture."""
        zoom = np.exp(rng.normal(0, LOG_ZOOM_SIGMA))
        has_drops = len(self.outlines) > 0
        if has_drops and (rng.random() < SHARE_OF_SCENES_AT_DROPS or not self.reviewed.any()):
            drop = rng.choice(self.outlines)
            zoom *= min(MAX_RADIUS_IN_SCENE_PX / geometry.radius(drop), 1)
            off_centre = rng.uniform(-MAX_OFF_CENTRE_SHARE, MAX_OFF_CENTRE_SHARE, 2)
            return geometry.centroid(drop) + off_centre * SIZE / zoom, zoom
        pixel = rng.choice(self._reviewed_pixels)
        return np.array(np.unravel_index(pixel, self.reviewed.shape)), zoom

    def _cut_scene(self, middle: np.ndarray, zoom: float) -> Scene:
        """The scene around a point, moved or made smaller where it would leave the picture."""
        shape = np.array(self.pyramid.shape)
        side = SIZE / zoom  # in the picture's px
        last_corner = np.maximum(shape - side, 0)
        corner = np.clip(middle - side / 2, 0, last_corner)
        extent = np.minimum(shape - corner, side)
        scene_shape = np.maximum((extent * zoom).astype(int), MIN_SCENE_SIDE_PX)
        height, width = scene_shape
        top, left = corner
        bottom, right = np.minimum(corner + scene_shape / zoom, shape)

        def cut(image: Image.Image) -> np.ndarray:
            box = (left, top, right, bottom)
            return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, box))

        grey = cut(self._grey_image)
        picture = np.round(255 * (grey - grey.min()) / (np.ptp(grey) or 1)).astype(np.uint8)
        # The box counts from the edges of pixels, but outlines count from their centres.
        outlines = (self.outlines + 0.5 - corner) * zoom - 0.5
        visible = geometry.in_view(outlines[:, ::10], picture.shape).any(axis=1)
        outlines = geometry.resample(outlines[visible], TRUTH_POINTS)
        clarity = np.ones(len(outlines))  # somebody outlined each drop, so each is fully visible
        unknown = cut(self._reviewed_image) < 128  # that image is 255 where reviewed, and else 0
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
    step = max(int(radius / 4), 1)  # px per cell of the coarse grid
    coarse_shape = tuple(math.ceil(side / step) for side in shape)
    coarse = mask_of(outlines[:, ::5] / step, coarse_shape)
    reach = max_gap_diameters * radius / step  # half of the widest gap, in cells
    pad = int(reach) + 2
    dilated = ndimage.distance_transform_edt(~np.pad(coarse, pad)) <= reach
    closed = ndimage.distance_transform_edt(dilated) > reach - MASK_MARGIN_RADII * radius / step
    fine = closed[pad:-pad, pad:-pad].repeat(step, axis=0).repeat(step, axis=1)
    return fine[: shape[0], : shape[1]]


def split(
    pictures: Sequence[LabelledPicture],
) -> tuple[list[LabelledPicture], list[LabelledPicture]]:
    """Split into a training set and a held-out set.

    A strip of each picture is held out, or whole pictures if they have only a few outlines each.
    """
    counts = np.array([len(picture.outlines) for picture in pictures])
    interval = round(1 / HELD_OUT_SHARE)  # one in this many outlines, or pictures, is held out
    with_outlines = np.flatnonzero(counts)
    if np.median(counts) < interval and len(with_outlines) > 1:
        chosen = with_outlines[::-interval].tolist()  # counting back from the last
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
    if len(picture.outlines) < 2:
        return strip
    centres = geometry.centroid(picture.outlines)
    long_axis = int(np.ptp(centres, axis=0).argmax())
    places = np.sort(centres[:, long_axis])
    count = max(round(HELD_OUT_SHARE * len(places)), 1)
    first = (len(places) - count) * 2 // 3
    # The strip ends half-way between two outlines. Outline i lies between bounds i and i + 1.
    midpoints = (places[1:] + places[:-1]) / 2
    bounds = np.concatenate([[0], midpoints, [strip.shape[long_axis]]])
    start, stop = round(bounds[first]), round(bounds[first + count])
    if long_axis == 0:
        strip[start:stop] = True
    else:
        strip[:, start:stop] = True
    return strip
