"""Train a shape model, the autoencoder that describes an outline by a code of two numbers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_droptrack.io import projects
from napari_droptrack.results.census import object_ids
from napari_droptrack.results.pictures.result import PictureResult, of_pictures
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.shape import training
from napari_droptrack.simulate.shapes import random_shapes, random_straining, slug
from napari_droptrack.support.progress import Work, finish
from napari_droptrack.workflows.analysis import analysis_steps


def outline_training_steps(
    results: Sequence[PictureResult], seed: int = 0
) -> Work[training.TrainedShapes]:
    """Train on the counted droplets. A track is either trained on or held out, as a whole."""
    rng = np.random.default_rng(seed)
    quota = training.MAX_SHAPES // max(len(results), 1)
    contours = []
    groups = []
    first_group = 0  # each result's groups are numbered after those of the one before
    for result in map(of_pictures, results):
        table = result.table
        rows = rng.permutation(np.flatnonzero(table.counted))[:quota]
        contours.append(result.calibration.physical(result.outlines(rows)))
        ids = object_ids(table).to_numpy()[rows]
        groups.append(first_group + ids)
        first_group = groups[-1].max(initial=first_group) + 1
    return training.shape_training_steps(np.concatenate(contours), np.concatenate(groups), seed)


def file_training_steps(
    paths: Sequence[Path], settings: AnalysisSettings, seed: int
) -> Work[training.TrainedShapes]:
    """Train on saved projects, and on pictures or movies, which are analysed first."""
    results = []
    for path in paths:
        if path.suffix == projects.SUFFIX:
            result = of_pictures(projects.load_project(path))
        else:
            result = yield from analysis_steps(path, settings)
        results.append(result)
    return (yield from outline_training_steps(results, seed))


def family_training_steps(seed: int) -> Work[training.TrainedShapes]:
    """Train the shipped model, on simulated families of shapes."""
    # Two numbers cannot describe every shape, so the rare dumbbells get a small share.
    shares = (0.1, 0.25, 0.28, 0.27, 0.1)  # circle, ellipse, bullet, slug, dumbbell
    # Slow slugs, the commonest kind, have a round nose, a blunter tail and no taper.
    rng = np.random.default_rng(seed)
    sizes = rng.uniform(low=[0, 0.9, 0.65], high=[2.3, 1.15, 0.95], size=(4000, 3))
    slugs = [
        slug(root_length**2, nose, nose * tail_ratio) for root_length, nose, tail_ratio in sizes
    ]
    outlines = np.concatenate([random_shapes(16_000, seed, shares), slugs])
    return training.shape_training_steps(outlines, seed=seed, steps=10_000)


def straining_training_steps(seed: int) -> Work[training.TrainedShapes]:
    """Train the second shipped model, on simulated drops that strain and break."""
    return training.shape_training_steps(random_straining(16_000, seed), seed=seed, steps=10_000)


def train_shape_model(*results: PictureResult, seed: int = 0) -> training.TrainedShapes:
    """Train a shape model on the counted droplets of one or more results.

    Returns:
        The `model`, and its `errors` on the fifth of the tracks that was held out, beside
        `pca_errors`. Its codes cannot be compared with those of any other model.

    Raises:
        InputError: With fewer than 20 droplets, or a single track.
    """
    return finish(outline_training_steps(results, seed))
