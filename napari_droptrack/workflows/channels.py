"""Choose the channel in which to outline the droplets."""

import numpy as np

from napari_droptrack.io.models.segmenter import ready_segmenter
from napari_droptrack.io.pictures.frames import MAX_MEASURED_CHANNELS, Frames
from napari_droptrack.measures import brightness
from napari_droptrack.measures.pictures import Pictures
from napari_droptrack.outlines import geometry
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE
from napari_droptrack.segmentation.methods import METHODS
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.stills import pipeline
from napari_droptrack.support.errors import UnclearAxes
from napari_droptrack.support.names import listed
from napari_droptrack.support.progress import Progress, Work

TRIAL_SIDES_PX = (640, None)  # the middle of the picture, and all of it if that shows too few
MIN_DROPLETS_IN_TRIAL = 5
# A glow shows only the droplets that have its dye, and hides what they hold. So where both show
# about as much, transmitted light is chosen.
WEIGHT_OF_GLOW = 0.8
MIN_CONTRAST_OF_GLOW = 0.1  # between a droplet's core and its surroundings


def choosing_steps(frames: Frames, settings: AnalysisSettings) -> Work[Frames]:
    """Return the frames with a channel chosen: that in which droplets cover the most."""
    names = list(frames.channels)
    if frames.channel is not None or not names:
        return frames
    if not METHODS[settings.method].photographic or len(names) > MAX_MEASURED_CHANNELS:
        raise UnclearAxes(
            f"{frames.name} has {len(names)} channels; set channel to one of {listed(names)}"
        )
    segmenter = ready_segmenter(settings.segmenter)
    frame = min(settings.first_frame, len(frames) - 1)
    for side in TRIAL_SIDES_PX:
        areas: list[np.ndarray] = []
        for name in names:
            yield Progress("Choosing a channel", len(areas), len(names))
            picture = frames.version(name, frame)
            areas.append(_droplet_areas(_middle(picture, side), segmenter))
        best = int(np.argmax([found.sum() for found in areas]))
        if len(areas[best]) >= MIN_DROPLETS_IN_TRIAL or max(picture.shape[:2]) <= (side or 0):
            break
    return frames.choosing(best)


def _middle(picture: np.ndarray, side: int | None) -> np.ndarray:
    if side is None:
        return picture
    top, left = (max(length - side, 0) // 2 for length in picture.shape[:2])
    return picture[top : top + side, left : left + side]


def _droplet_areas(picture: np.ndarray, segmenter: Segmenter) -> np.ndarray:
    """The area of each droplet, weighted by its confidence and less for one that glows."""
    found = pipeline.segment(segmenter, Pyramid.of(picture))
    found = found.only(found.confidence >= DEFAULT_MIN_CONFIDENCE)
    measured = brightness.measure(found.outlines, Pictures.of(picture, found.outlines))
    contrast = np.mean([measured[name] for name in brightness.CONTRASTS], axis=0)
    weights = np.where(contrast > MIN_CONTRAST_OF_GLOW, WEIGHT_OF_GLOW, 1)
    return weights * found.confidence * np.abs(geometry.signed_area(found.outlines))
