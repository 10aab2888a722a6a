"""The ways to find outlines in pictures: by the networks, by a threshold, or from label images.

To add one, list it in `METHODS` and among the choices of `AnalysisSettings.method`.
"""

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
    pyramid: Pyramid  # its grey version at several scales, of which `levels[0]` is the full size


class Request(NamedTuple):
    """The settings that a method may need."""

    is_movie: bool
    load_segmenter: Callable[[], Segmenter]
    threshold: float | None  # in the file's values, if the user set one
    droplets: str  # "bright", "dark" or "auto"


class Segmenting(Protocol):
    def __call__(self, frames: Iterator[Frame], request: Request, /) -> Iterator[Segmentation]:
        """Yield a segmentation for each frame, in order. A method may read frames ahead."""


class Method(NamedTuple):
    segment: Segmenting
    photographic: bool = True  # whether to look for contents, a field stop and faults of the camera
    uses_threshold: bool = False


def _by_network(frames: Iterator[Frame], request: Request) -> Iterator[Segmentation]:
    segmenter = request.load_segmenter()
    if request.is_movie:
        return scheduler.segment(segmenter, (frame.pyramid for frame in frames))
    return (pipeline.segment(segmenter, frame.pyramid) for frame in frames)


def _by_threshold(frames: Iterator[Frame], request: Request) -> Iterator[Segmentation]:
    greys = (frame.pyramid.levels[0] for frame in frames)
    return (threshold.segment(grey, request.threshold, request.droplets) for grey in greys)


def _from_labels(frames: Iterator[Frame], _: Request) -> Iterator[Segmentation]:
    return (labels.segment(frame.picture) for frame in frames)


METHODS = {
    "network": Method(_by_network),
    "threshold": Method(_by_threshold, photographic=False, uses_threshold=True),
    "labels": Method(_from_labels, photographic=False),
}
