"""A taught segmenter keeps the shipped networks beside its own, and so forgets nothing.

Each picture goes to the taught ones if the drops that they see there look like those of a lesson.
"""

import numpy as np
import torch

from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import Window, everywhere, find
from napari_droptrack.segmentation.pyramid import Pyramid, crops
from napari_droptrack.support.devices import in_parallel

SURE = 0.6  # the finder's score
SAMPLE = 96  # drops
LARGEST_WINDOW = 1024  # px of a level
LEAST_REACH = 0.14  # between looks, which are unit vectors
REACH = 0.75  # of the spread among a lesson's own drops


def expert_for(segmenter: Segmenter, pyramid: Pyramid) -> Segmenter:
    if (taught := segmenter.taught) is None:
        return segmenter
    found = find(taught.finder, [pyramid], map(_middle, everywhere(pyramid)))
    drops = found.ellipses[found.score > SURE]
    if len(drops) == 0:
        return taught
    look = look_of(segmenter, pyramid, drops)[:-1]
    apart = np.linalg.norm(segmenter.looks[:, :-1] - look, axis=1)
    return taught if (apart < segmenter.looks[:, -1]).any() else segmenter


def _middle(window: Window) -> Window:
    top, left = (max(side - LARGEST_WINDOW, 0) // 2 for side in (window.bottom, window.right))
    return window._replace(
        top=top, left=left, bottom=window.bottom - top, right=window.right - left
    )


def look_of(segmenter: Segmenter, pyramid: Pyramid, drops: np.ndarray) -> np.ndarray:
    """How these ellipses look to the shipped tracer, followed by how far off still looks alike."""
    order = np.argsort(drops[:, 2])
    sizes = np.exp(drops[order, 2]).cumsum()  # large drops show more of their kind
    chosen = order[np.searchsorted(sizes, (np.arange(SAMPLE) + 0.5) / SAMPLE * sizes[-1])]
    cut = torch.from_numpy(crops([pyramid], np.zeros(SAMPLE, int), drops[chosen]))
    tracer = segmenter.tracer
    device = tracer.depth.weight.device

    @torch.inference_mode()
    def textures(batch: torch.Tensor) -> np.ndarray:
        middle = tracer.middle(tracer.fine(tracer.prepared(batch.to(device))))
        return torch.cat([middle[..., 3:9, 3:9].mean((2, 3)), middle.mean((2, 3))], 1).cpu().numpy()

    each = np.concatenate(in_parallel(device, textures, cut.chunk(2)))
    each /= np.linalg.norm(each, axis=1, keepdims=True) + 1e-9
    look = each.mean(axis=0) / (np.linalg.norm(each.mean(axis=0)) + 1e-9)
    spread = np.sqrt(((each - look) ** 2).sum(axis=1).mean())
    return np.append(look, max(REACH * spread, LEAST_REACH)).astype(np.float32)
