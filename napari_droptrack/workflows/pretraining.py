"""Train the shipped networks on rendered pictures, which need nothing but a seed."""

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
from napari_droptrack.io.models.segmenter import load_segmenter, on_best_device, save_segmenter
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.teaching.training import PEAK_LEARNING_RATE, train
from napari_droptrack.simulate.scenes import render_scene
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, T, Work

STEPS_PER_CHECKPOINT = 250


def segmenter_training_steps(
    out: Path,
    scenes: int,
    steps: int,
    seed: int,
    start: Path | None = None,
    rate: float = PEAK_LEARNING_RATE,
) -> Work[None]:
    """Train from random weights or from `start`, and save to `out` as it goes."""
    with SeededWeights(seed):
        segmenter = on_best_device(load_segmenter(start) if start else Segmenter())
    rendered = yield from _rendering_steps(render_scene, scenes, seed)
    for step, losses in enumerate(train(segmenter.train(), rendered, steps, seed, rate), start=1):
        if step % STEPS_PER_CHECKPOINT == 0 or step == steps:
            save_segmenter(segmenter, out, {"scenes": scenes, "steps": step, "seed": seed})
        yield Progress("Training", step, steps, float(np.sum(losses)))


def counter_training_steps(out: Path, droplets: int, steps: int, seed: int) -> Work[None]:
    """Train the contents counter from random weights, and save to `out` as it goes."""
    with SeededWeights(seed):
        counter = Counter()
    rendered = yield from _rendering_steps(counting.render_example, droplets, seed)
    crops, densities = map(np.array, zip(*rendered, strict=True))
    for step, loss in enumerate(counting.train(counter, crops, densities, steps, seed), start=1):
        if step % STEPS_PER_CHECKPOINT == 0 or step == steps:
            save_contents_model(ContentsModel(counter), out)
        yield Progress("Training", step, steps, loss)


def _rendering_steps(
    render: Callable[[tuple[int, int]], T], count: int, seed: int
) -> Work[list[T]]:
    """Call `render((seed, index))` for each index, in one single-threaded process per core."""
    pool = ProcessPoolExecutor(
        mp_context=get_context("spawn"), initializer=threadpool_limits, initargs=(1,)
    )
    rendered = []
    try:
        for example in pool.map(render, ((seed, index) for index in range(count)), chunksize=32):
            rendered.append(example)
            yield Progress("Rendering", len(rendered), count)
    finally:
        pool.shutdown(cancel_futures=True)
    return rendered
