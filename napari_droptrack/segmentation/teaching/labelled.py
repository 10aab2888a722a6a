"""Real pictures with their true outlines, and scenes cut from them to train on."""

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
from napari_droptrack.segmentation.networks.tracing import brightening
from napari_droptrack.segmentation.pyramid import Pyramid, values_at
from napari_droptrack.simulate.scenes import SIZE, TRUTH_POINTS, Scene
from napari_droptrack.support.errors import InputError

HELD_OUT = 0.2  # of the outlines
CONTEXT = 48  # px around what was reviewed
LARGEST = 50  # px of radius in a scene
ZOOM = 0.2  # the spread of its logarithm


@dataclass(frozen=True, eq=False)
class Lesson:
    pyramid: Pyramid
    outlines: np.ndarray  # (n, POINTS, 2)
    reviewed: np.ndarray  # the pixels where all that has no outline is background

    @classmethod
    def cropped(cls, picture: np.ndarray, outlines: np.ndarray, reviewed: np.ndarray) -> "Lesson":
        """Of the part that was reviewed, and the outlines that are centred there."""
        centres = geometry.centroid(outlines)
        outlines = outlines[values_at(reviewed, centres)]
        margin = CONTEXT + 2 * geometry.radius(outlines).max(initial=0)
        if not reviewed.any():
            raise InputError("an example has no outline, or no reviewed part within its picture")
        ends = np.array([np.flatnonzero(reviewed.any(axis=axis))[[0, -1]] for axis in (1, 0)])
        (top, bottom), (left, right) = (ends + margin * np.array([-1, 1])).clip(0).astype(int)
        box = np.s_[top:bottom, left:right]
        return cls(Pyramid(to_grey(picture)[box]), outlines - np.array([top, left]), reviewed[box])

    def reviews(self, points: np.ndarray) -> np.ndarray:
        return values_at(self.reviewed, points)

    def within(self, part: np.ndarray) -> "Lesson":
        """With nothing known outside this mask."""
        inside = values_at(part, geometry.centroid(self.outlines))
        return Lesson(self.pyramid, self.outlines[inside], self.reviewed & part)

    @cached_property
    def dark_edge(self) -> np.ndarray:
        """Whether the picture brightens outward across each. Doubtful ones follow the rest."""
        reach = np.clip(0.08 * geometry.radius(self.outlines), 1, 4)[:, None, None]
        own = brightening(self.outlines, self.pyramid, reach)
        return own + 0.7 * np.sign(own.sum()) > 0

    def scene(self, rng: Generator) -> Scene:
        """Around one of its drops or anywhere that was reviewed, at about its own scale."""
        zoom = np.exp(rng.normal(0, ZOOM))
        if len(self.outlines) and (rng.random() < 0.7 or not self.reviewed.any()):
            aim = rng.choice(self.outlines)
            zoom *= min(LARGEST / geometry.radius(aim), 1)
            middle = geometry.centroid(aim) + rng.uniform(-0.2, 0.2, 2) * SIZE / zoom
        else:
            middle = np.unravel_index(rng.choice(self._reviewed_pixels), self.reviewed.shape)
        shape = np.array(self.pyramid.shape)
        side = SIZE / zoom
        corner = np.clip(np.subtract(middle, side / 2), 0, np.maximum(shape - side, 0))
        sides = (np.minimum(shape - corner, side) * zoom).astype(int).clip(4)
        box = (*corner[::-1], *np.minimum(corner + sides / zoom, shape)[::-1])

        def cut(image: Image.Image) -> np.ndarray:
            return np.asarray(image.resize(tuple(sides[::-1]), Image.Resampling.BILINEAR, box))

        grey, reviewed = map(cut, self._images)
        picture = np.round(255 * (grey - grey.min()) / (np.ptp(grey) or 1)).astype(np.uint8)
        outlines = (self.outlines + 0.5 - corner) * zoom - 0.5
        near = geometry.in_view(outlines[:, ::10], picture.shape).any(axis=1)
        outlines = geometry.resample(outlines[near], TRUTH_POINTS)
        clarity = np.ones(len(outlines))
        return Scene(picture, outlines, clarity, self.dark_edge[near], unknown=reviewed < 128)

    @cached_property
    def _images(self) -> tuple[Image.Image, Image.Image]:
        return Image.fromarray(self.pyramid.levels[0]), Image.fromarray(
            self.reviewed * np.uint8(255)
        )

    @cached_property
    def _reviewed_pixels(self) -> np.ndarray:
        return np.flatnonzero(self.reviewed)


def mask_of(outlines: Sequence[np.ndarray] | np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape, bool)
    for outline in outlines:
        mask[polygon(outline[:, 0], outline[:, 1], shape)] = True
    return mask


def around(outlines: np.ndarray, shape: tuple[int, ...], reach: float = 3.0) -> np.ndarray:
    """Where whoever drew these has looked: on them, and in gaps of up to `reach` diameters."""
    if len(outlines) == 0:
        return np.zeros(shape, bool)
    radius = float(np.median(geometry.radius(outlines)))
    step = max(int(radius / 4), 1)
    coarse = mask_of(outlines[:, ::5] / step, tuple(-(-side // step) for side in shape))
    gap = reach * radius / step
    apart = ndimage.distance_transform_edt(~np.pad(coarse, pad := int(gap) + 2))
    closed = ndimage.distance_transform_edt(apart <= gap) > gap - 0.3 * radius / step
    fine = closed[pad:-pad, pad:-pad].repeat(step, axis=0).repeat(step, axis=1)
    return fine[: shape[0], : shape[1]]


def split(lessons: Sequence[Lesson]) -> tuple[list[Lesson], list[Lesson]]:
    """Those to learn from, and those to be judged on: a strip of each, or whole pictures."""
    counts = np.array([len(lesson.outlines) for lesson in lessons])
    if np.median(counts) < 1 / HELD_OUT and np.count_nonzero(counts) > 1:
        held = np.flatnonzero(counts)[:: -round(1 / HELD_OUT)].tolist()
        return [own for n, own in enumerate(lessons) if n not in held], [lessons[n] for n in held]
    taught, judged = [], []
    for lesson in lessons:
        strip = _strip(lesson)
        taught.append(lesson.within(~strip))
        judged += [lesson.within(strip)] * bool(strip.any())
    return taught, judged


def _strip(lesson: Lesson) -> np.ndarray:
    """Across the longer side, and off the middle, where the drops are typical."""
    strip = np.zeros(lesson.reviewed.shape, bool)
    if len(lesson.outlines) > 1:
        centres = geometry.centroid(lesson.outlines)
        axis = int(np.ptp(centres, axis=0).argmax())
        places = np.sort(centres[:, axis])
        count = max(round(HELD_OUT * len(places)), 1)
        first = (len(places) - count) * 2 // 3
        edges = np.concatenate([[0], (places[1:] + places[:-1]) / 2, [strip.shape[axis]]])
        strip.swapaxes(0, axis)[round(edges[first]) : round(edges[first + count])] = True
    return strip
