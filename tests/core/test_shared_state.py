"""Work leaves alone what the rest of the process can see, even while it is under way."""

from concurrent.futures import ThreadPoolExecutor
from threading import get_ident

import numpy as np
import pytest
import torch
from helpers import growth_cases
from threadpoolctl import threadpool_info

import napari_droptrack as dt
from napari_droptrack.forecast.fitting import prepare
from napari_droptrack.forecast.model import Forecaster
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.shape.networks import Paper, PoseFree
from napari_droptrack.simulate import movies
from napari_droptrack.support.devices import (
    SeededWeights,
    in_parallel,
    limited_cores,
    on_device,
    sharing_cores,
)
from napari_droptrack.support.progress import finish
from napari_droptrack.workflows.analysis import analysis_steps


def predictor(model):
    return Forecaster(
        prepare(growth_cases(3), [], dt.ForecastSettings(model=model)).training_set
    ).predictor


@pytest.mark.parametrize(
    "build",
    [Segmenter, PoseFree, Paper, lambda: predictor("default"), lambda: predictor("lstm-ed")],
)
def test_weights_depend_on_the_seed_alone_and_leave_torchs_generator_be(build):
    def weights():
        with SeededWeights(3):
            torch.rand(1)  # as another thread might
            before = torch.get_rng_state()
            made = torch.cat([weight.flatten() for weight in build().parameters()])
            assert torch.equal(torch.get_rng_state(), before)
        return made

    assert torch.equal(weights(), weights())


def threads():
    with ThreadPoolExecutor(1) as new_thread:
        elsewhere = new_thread.submit(torch.get_num_threads).result()
    return elsewhere, torch.get_num_threads(), [pool["num_threads"] for pool in threadpool_info()]


def test_overlapping_analyses_change_no_thread_count(train_movie, train_result):
    before = threads()
    first, second = (analysis_steps(train_movie[:8], dt.AnalysisSettings()) for _ in range(2))
    next(first), next(second)
    assert threads() == before
    finish(first), finish(second)
    assert threads() == before


def test_only_one_thread_ever_uses_a_gpu():
    gpu = torch.device("meta")

    def use(_):
        with sharing_cores(gpu, 2) as pool:
            training = pool.submit(get_ident).result()
        searching = in_parallel(gpu, lambda _: get_ident(), range(8))
        return {training, on_device(gpu, get_ident), *searching}

    with ThreadPoolExecutor(3) as users:
        assert len(set.union(*users.map(use, range(6)))) == 1


def test_a_movie_gives_the_same_outlines_on_any_number_of_cores():
    movie = movies.film(movies.packed_flow(frames=6, drops=300))

    def outlines(cores):
        with limited_cores(cores):
            return dt.analyze(movie).contours

    assert np.array_equal(outlines(1), outlines(3))


def test_workers_divide_the_cores():
    with limited_cores(4), sharing_cores(torch.device("cpu"), 2) as pool:
        assert (pool.submit(torch.get_num_threads).result(), torch.get_num_threads()) == (2, 4)
