"""Choose between the shipped networks and fine-tuned ones, for each picture.

A fine-tuned segmenter holds both, so that fine-tuning cannot spoil other kinds of picture. It also
holds a signature of each picture that it was tuned on: the mean of the shipped tracer's features
over that picture's drops, followed by a radius. A new picture gets the fine-tuned networks if its
own mean features lie within the radius of any signature.
"""

import numpy as np
import torch

from napari_droptrack.outlines.ellipses import LOG_RADIUS
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.crops import crops
from napari_droptrack.segmentation.networks.finding import Window, find, full_windows
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.support.devices import in_parallel

MIN_FINDER_SCORE = 0.6
SAMPLED_DROPS = 96
MAX_WINDOW_PX = 1024  # of a larger level, only the middle is searched for sample drops
RADIUS_PER_SPREAD = 0.75  # a signature's radius is this share of its drops' RMS distance from it
MIN_SIGNATURE_RADIUS = 0.14  # for scale, the features are unit vectors


def model_for(segmenter: Segmenter, pyramid: Pyramid) -> Segmenter:
    """Return `segmenter.taught` if that suits the picture, or else the shipped `segmenter`."""
    fine_tuned = segmenter.taught
    if fine_tuned is None:
        return segmenter
    found = find(fine_tuned.finder, [pyramid], map(_middle, full_windows(pyramid)))
    drops = found.ellipses[found.score > MIN_FINDER_SCORE]
    if len(drops) == 0:
        return fine_tuned
    features = signature(segmenter, pyramid, drops)[:-1]
    taught_features, radii = segmenter.signatures[:, :-1], segmenter.signatures[:, -1]
    distance = np.linalg.norm(taught_features - features, axis=1)
    return fine_tuned if (distance < radii).any() else segmenter


def signature(segmenter: Segmenter, pyramid: Pyramid, drops: np.ndarray) -> np.ndarray:
    """The mean features of the drops in these ellipses, followed by the signature's radius."""
    # Systematic sampling in proportion to radius, since a large drop shows more of its texture.
    order = np.argsort(drops[:, LOG_RADIUS])
    cumulative_radius = np.exp(drops[order, LOG_RADIUS]).cumsum()
    shares = (np.arange(SAMPLED_DROPS) + 0.5) / SAMPLED_DROPS
    sampled = order[np.searchsorted(cumulative_radius, shares * cumulative_radius[-1])]
    inputs = torch.from_numpy(crops([pyramid], np.zeros(SAMPLED_DROPS, int), drops[sampled]))
    tracer = segmenter.tracer
    device = tracer.depth.weight.device

    @torch.inference_mode()
    def pooled_features(batch: torch.Tensor) -> np.ndarray:
        maps = tracer.middle(tracer.fine(tracer.normalised(batch.to(device))))
        over_drop = maps[..., 3:9, 3:9].mean((2, 3))  # the middle of the 12 × 12 cells
        over_crop = maps.mean((2, 3))
        return torch.cat([over_drop, over_crop], 1).cpu().numpy()

    features = np.concatenate(in_parallel(device, pooled_features, inputs.chunk(2)))
    features /= np.linalg.norm(features, axis=1, keepdims=True) + 1e-9
    mean = features.mean(axis=0)
    mean = mean / (np.linalg.norm(mean) + 1e-9)
    spread = np.sqrt(((features - mean) ** 2).sum(axis=1).mean())
    radius = max(RADIUS_PER_SPREAD * spread, MIN_SIGNATURE_RADIUS)
    return np.append(mean, radius).astype(np.float32)


def _middle(window: Window) -> Window:
    """The middle of a window that covers a whole level."""
    top = max(window.bottom - MAX_WINDOW_PX, 0) // 2
    left = max(window.right - MAX_WINDOW_PX, 0) // 2
    bottom, right = window.bottom - top, window.right - left
    return window._replace(top=top, left=left, bottom=bottom, right=right)
