"""Train the shipped networks on rendered pictures, which need nothing but a seed."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import islice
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
from napari_droptrack.segmentation.teaching.training import Schedule, train
from napari_droptrack.simulate.scenes import Scene, render_scene
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, T, Work

STEPS_PER_CHECKPOINT = 250
PEAK_LEARNING_RATE = 2.2e-3
TILES_PER_STEP = 32
WARM_UP_STEPS = 150
SCENES_IN_USE = 2000  # each tile is cut from one of the latest scenes
RENDERED_AHEAD = 256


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
    schedule = Schedule(steps, TILES_PER_STEP, rate, WARM_UP_STEPS)
    with closing(_rendered(render_scene, scenes, seed)) as fresh:
        drawn = _replayed(fresh, scenes, steps * TILES_PER_STEP, seed)
        for step, losses in enumerate(train(segmenter.train(), drawn, schedule, seed), start=1):
            if step % STEPS_PER_CHECKPOINT == 0 or step == steps:
                save_segmenter(segmenter, out, {"scenes": scenes, "steps": step, "seed": seed})
            yield Progress("Training", step, steps, float(np.sum(losses)))


def _replayed(fresh: Iterator[Scene], count: int, draws: int, seed: int) -> Iterator[Scene]:
    """Draw from a replay buffer, which takes in `count` fresh scenes at an even pace."""
    rng = np.random.default_rng(seed)
    taken = min(count, RENDERED_AHEAD)
    buffer = deque(islice(fresh, taken), SCENES_IN_USE)
    for due in np.linspace(taken, count, draws).astype(int):
        buffer.extend(islice(fresh, due - taken))
        taken = due
        yield buffer[rng.integers(len(buffer))]


def counter_training_steps(out: Path, droplets: int, steps: int, seed: int) -> Work[None]:
    """Train the contents counter from random weights, and save to `out` as it goes."""
    with SeededWeights(seed):
        counter = Counter()
    rendered = []
    with closing(_rendered(counting.render_example, droplets, seed)) as fresh:
        for example in fresh:
            rendered.append(example)
            yield Progress("Rendering", len(rendered), droplets)
    crops, densities = map(np.array, zip(*rendered, strict=True))
    for step, loss in enumerate(counting.train(counter, crops, densities, steps, seed), start=1):
        if step % STEPS_PER_CHECKPOINT == 0 or step == steps:
            save_contents_model(ContentsModel(counting.calibrated(counter), is_taught=False), out)
        yield Progress("Training", step, steps, loss)


def _rendered(
    render: Callable[[tuple[int, int]], T], count: int, seed: int
) -> Generator[T, None, None]:
    """Yield `render((seed, index))` for each index, from one single-threaded process per core."""
    pool = ProcessPoolExecutor(
        mp_context=get_context("spawn"), initializer=threadpool_limits, initargs=(1,)
    )
    jobs = (pool.submit(render, (seed, index)) for index in range(count))
    try:
        coming = deque(islice(jobs, RENDERED_AHEAD))
        while coming:
            coming.extend(islice(jobs, 1))
            yield coming.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
