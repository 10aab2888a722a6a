"""The ways to get outlines. To add one, list it here and among the choices of the setting."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from napari_droptrack.segmentation import labels, threshold
from napari_droptrack.segmentation.movies import scheduler
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.stills import pipeline


class Frame(NamedTuple):
    picture: np.ndarray  # as it was read
    pyramid: Pyramid  # of its grey version


class Request(NamedTuple):
    """What a method may want to know."""

    is_movie: bool
    load_segmenter: Callable[[], Segmenter]
    level: float | None
    droplets: str


class Segmenting(Protocol):
    def __call__(self, frames: Iterator[Frame], request: Request, /) -> Iterator[Segmentation]:
        """A segmentation for each frame, in order. It may read ahead."""


class Method(NamedTuple):
    segment: Segmenting
    photographic: bool = True  # if so its pictures are checked for faults
    takes_level: bool = False  # if so a level that is given is in the file's own values


def _by_network(frames: Iterator[Frame], request: Request) -> Iterator[Segmentation]:
    segmenter = request.load_segmenter()
    if request.is_movie:
        return scheduler.segment(segmenter, (frame.pyramid for frame in frames))
    return (pipeline.segment(segmenter, frame.pyramid) for frame in frames)


def _by_threshold(frames: Iterator[Frame], request: Request) -> Iterator[Segmentation]:
    greys = (frame.pyramid.levels[0] for frame in frames)
    return (threshold.segment(grey, request.level, request.droplets) for grey in greys)


def _from_labels(frames: Iterator[Frame], _: Request) -> Iterator[Segmentation]:
    return (labels.segment(frame.picture) for frame in frames)


METHODS = {
    "network": Method(_by_network),
    "threshold": Method(_by_threshold, photographic=False, takes_level=True),
    "labels": Method(_from_labels, photographic=False),
}
