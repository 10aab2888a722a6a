"""Make the segmenter's weights from nothing but a seed."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from napari_droptrack.io.models.segmenter import load_segmenter, placed, save_segmenter
from napari_droptrack.segmentation.networks import Segmenter
from napari_droptrack.segmentation.training import RATE, train
from napari_droptrack.simulate.scenes import Scene, render_scene
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, Work

CHECKPOINT = 250  # steps


def training_segmenter(
    out: Path, scenes: int, steps: int, seed: int, start: Path | None = None, rate: float = RATE
) -> Work[None]:
    with SeededWeights(seed):
        segmenter = placed(load_segmenter(start) if start else Segmenter())
    rendered = yield from _rendering(scenes, seed)
    for step, losses in enumerate(train(segmenter.train(), rendered, steps, seed, rate), start=1):
        if step % CHECKPOINT == 0 or step == steps:
            save_segmenter(segmenter, out, {"scenes": scenes, "steps": step, "seed": seed})
        yield Progress("Training", step, steps, float(np.sum(losses)))


def _rendering(count: int, seed: int) -> Work[list[Scene]]:
    pool = ProcessPoolExecutor(None, get_context("spawn"), threadpool_limits, (1,))
    scenes = []
    try:
        for scene in pool.map(render_scene, ((seed, index) for index in range(count)), chunksize=8):
            scenes.append(scene)
            yield Progress("Rendering scenes", len(scenes), count)
    finally:
        pool.shutdown(cancel_futures=True)
    return scenes
