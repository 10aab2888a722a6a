"""Make the segmenter's weights from nothing but a seed."""

from pathlib import Path

import numpy as np

from napari_droptrack.devices import best_device, seeded
from napari_droptrack.io.models import load_segmenter, save_segmenter
from napari_droptrack.progress import Progress, Work
from napari_droptrack.segmentation.networks import Segmenter
from napari_droptrack.segmentation.training import train
from napari_droptrack.simulate.scenes import render_scene

CHECKPOINT = 250  # steps


def training(
    out: Path, scenes: int, steps: int, seed: int, start: Path | None = None
) -> Work[None]:
    with seeded(seed):
        segmenter = (load_segmenter(start) if start else Segmenter()).to(best_device())
    rendered = []
    for index in range(scenes):
        rendered.append(render_scene((seed, index)))
        yield Progress("Rendering scenes", index + 1, scenes)
    for step, losses in enumerate(train(segmenter, rendered, steps, seed), start=1):
        if step % CHECKPOINT == 0 or step == steps:
            save_segmenter(segmenter, out, {"scenes": scenes, "steps": step, "seed": seed})
        yield Progress("Training", step, steps, float(np.sum(losses)))
