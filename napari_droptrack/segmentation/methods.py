"""The ways to find outlines in pictures: by the networks, by a threshold, or from label images.

To add one, list it in `METHODS` and among the choices of `AnalysisSettings.method`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_droptrack.segmentation import labels, threshold
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.stills import pipeline


class Frame(NamedTuple):
    picture: np.ndarray  # as it was read
    pyramid: Pyramid  # its grey version at several scales, of which `levels[0]` is the full size


class Request(NamedTuple):
    """The settings that a method may need."""

    load_segmenter: Callable[[], Segmenter]
    threshold: float | None  # in the file's values, if the user set one
    droplets: str  # "bright", "dark" or "auto"


class Method(NamedTuple):
    segment: Callable[[Frame, Request], Segmentation]
    photographic: bool = True  # whether to look for contents, a field stop and faults of the camera
    uses_threshold: bool = False
    has_shortcut: bool = False  # whether `movies` can stand in for it


def _by_network(frame: Frame, request: Request) -> Segmentation:
    return pipeline.segment(request.load_segmenter(), frame.pyramid)


def _by_threshold(frame: Frame, request: Request) -> Segmentation:
    grey = np.asarray(frame.pyramid.levels[0], np.float32)
    return threshold.segment(grey, request.threshold, request.droplets)


def _from_labels(frame: Frame, _: Request) -> Segmentation:
    return labels.segment(frame.picture)


METHODS = {
    "network": Method(_by_network, has_shortcut=True),
    "threshold": Method(_by_threshold, photographic=False, uses_threshold=True),
    "labels": Method(_from_labels, photographic=False),
}
