"""Make the shipped networks' weights from nothing but a seed."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from napari_droptrack.contents import training as counting
from napari_droptrack.contents.network import Counter
from napari_droptrack.contents.reading import ContentsModel
from napari_droptrack.io.models.contents import save_contents_model
from napari_droptrack.io.models.segmenter import load_segmenter, placed, save_segmenter
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.teaching.training import RATE, train
from napari_droptrack.simulate.scenes import render_scene
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, T, Work

CHECKPOINT = 250  # steps


def training_segmenter(
    out: Path, scenes: int, steps: int, seed: int, start: Path | None = None, rate: float = RATE
) -> Work[None]:
    with SeededWeights(seed):
        segmenter = placed(load_segmenter(start) if start else Segmenter())
    rendered = yield from _rendering(render_scene, scenes, seed)
    for step, losses in enumerate(train(segmenter.train(), rendered, steps, seed, rate), start=1):
        if step % CHECKPOINT == 0 or step == steps:
            save_segmenter(segmenter, out, {"scenes": scenes, "steps": step, "seed": seed})
        yield Progress("Training", step, steps, float(np.sum(losses)))


def training_counter(out: Path, droplets: int, steps: int, seed: int) -> Work[None]:
    with SeededWeights(seed):
        counter = Counter()
    rendered = yield from _rendering(counting.example, droplets, seed)
    cut, densities = map(np.array, zip(*rendered, strict=True))
    for step, loss in enumerate(counting.train(counter, cut, densities, steps, seed), start=1):
        if step % CHECKPOINT == 0 or step == steps:
            save_contents_model(ContentsModel(counter), out)
        yield Progress("Training", step, steps, loss)


def _rendering(render: Callable[[tuple[int, int]], T], count: int, seed: int) -> Work[list[T]]:
    pool = ProcessPoolExecutor(None, get_context("spawn"), threadpool_limits, (1,))
    rendered = []
    try:
        for one in pool.map(render, ((seed, index) for index in range(count)), chunksize=32):
            rendered.append(one)
            yield Progress("Rendering", len(rendered), count)
    finally:
        pool.shutdown(cancel_futures=True)
    return rendered
