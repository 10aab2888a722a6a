"""The band holds, whatever the training cases are like."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import growth_cases
from pytest import approx
from scipy.stats import norm

import napari_droptrack as dt
from napari_droptrack.forecast.bands import calibrate
from napari_droptrack.forecast.data.training_set import usual_length
from napari_droptrack.forecast.fitting import prepare

CASES = growth_cases(6)
NEW = growth_cases(1, seed=9)[0]


def prepared(cases, validation=()):
    return prepare(cases, validation, dt.ForecastSettings())


def changed(case, change, name="odd"):
    return replace(case, name=name, table=change(case.table))


@pytest.mark.parametrize("count", [3, 6, 25])
def test_few_cases_are_allowed_for(count, rng):
    """Errors that last a whole run, so that each case is a single sample."""
    shape = np.ones((1, 10, 1))
    widths = [
        calibrate(rng.normal(size=(count, 1, 1)) * shape, np.array([False]), 0.95, False)[0]
        for _ in range(300)
    ]
    assert 0.94 < np.mean(np.abs(rng.normal(size=500)) < np.reshape(widths, (-1, 1))) < 0.985


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda table: 20 * table, "unlike the other cases$"),
        (lambda table: table / 20, "unlike the other cases$"),
        (lambda table: table + 1e5, "unlike the other cases$"),
        (lambda table: table.mul(1 + (table.index > 15) * 30, axis=0), "after a like start"),
        (lambda table: table.round(2), "repeats run0_0"),
        (lambda table: table.map("{:.3g}".format).astype(float), "repeats run0_0"),
        (lambda table: table[::3], "repeats run0_0"),
        (lambda table: table.drop([3.0, 7.5]), "repeats run0_0"),
        (lambda table: table[:33], "repeats run0_0"),
        (lambda table: 0.9 * table[:4], "has 4 steps, and training needs 5"),
    ],
)
def test_what_would_mislead_is_set_aside_and_named(change, reason):
    training_set, validation, _, (note,) = prepared(CASES, [changed(CASES[0], change)])
    assert (training_set.names, validation.any()) == ([case.name for case in CASES], False)
    assert training_set.scaler.span == approx(prepared(CASES).training_set.scaler.span)
    assert re.search(f"^odd is set aside: .*{reason}", note)


def test_an_unlike_case_has_no_say_in_the_bins(mixer_cases):
    odd = replace(
        mixer_cases[5], volumes=[step.repeat(40) / 1e6 for step in mixer_cases[5].volumes]
    )
    assert (
        prepared([*mixer_cases[:5], odd]).training_set.features
        == prepared(mixer_cases[:5]).training_set.features
    )


def test_a_wide_sweep_and_a_second_kind_stay():
    sweep = [changed(case, lambda t, k=k: t * 3**k, f"{k}") for k, case in enumerate(CASES)]
    kinds = [*CASES, *(changed(case, lambda t: 20 * t, f"{case.name}b") for case in CASES[:3])]
    assert prepared(sweep).notes == prepared(kinds).notes == []


def test_a_constant_of_the_run_sets_no_case_aside(mixer_cases):
    features = prepared(mixer_cases).training_set.features
    tables = [pd.DataFrame(features.values(case), columns=features.names) for case in mixer_cases]
    for kept in (features.shares, features.names):
        cases = [
            dt.Case(f"{i}", t[kept].assign(viscosity=1 + (i == 2))) for i, t in enumerate(tables)
        ]
        assert prepared(cases).notes == []


def test_a_case_with_an_unlike_start_has_no_say_in_the_band():
    bumped = changed(NEW, lambda table: table.mul(1 + 1.5 * (table.index < 4), axis=0))
    model = dt.train_forecaster([*growth_cases(5), bumped])
    assert (model.notes, model.forecast(growth_cases(1, seed=8)[0], 15).band.cases) == ([], 5)


def test_an_unlike_case_that_cannot_be_spared_is_named():
    (note,) = prepared([*CASES[:2], changed(CASES[2], lambda table: 20 * table)]).notes
    assert note.startswith("odd is unlike")


@pytest.mark.parametrize(
    ("lengths", "usual"),
    [
        ([60, 60, 57, 60], 60),
        ([132, 121, 118, 129, 128], 118),
        ([30, 35, 60, 61], 60),
        ([9, 9, 50], 9),
        ([50] * 5 + [80] * 3, 80),
        ([50] * 20 + [80] * 3, 50),
    ],
)
def test_a_short_run_cuts_no_horizon(lengths, usual):
    assert usual_length(np.array(lengths)) == usual


def test_runs_of_unlike_length_all_serve_as_far_as_they_go():
    model = dt.train_forecaster([*CASES[:3], CASES[3].head(9), CASES[4].head(30)])
    assert model.notes[0].endswith("as far as it goes: run0_3 to step 8, run0_4 to step 29")
    early, late = model.forecast(NEW, 5), model.forecast(NEW, 20)
    assert (early.band.cases, late.band.cases, late.steps[-1]) == (5, 4, 39)
    assert late.values[-1] == approx(late.truth[-1], rel=0.05)


@pytest.mark.parametrize("observed", [10, 40])
@pytest.mark.parametrize("whole", [False, True])
def test_a_steps_band_does_not_depend_on_the_horizon(observed, whole, growth_model):
    short, long = (growth_model.forecast(NEW, observed, n, 0.8, whole) for n in (observed + 2, 70))
    assert short.upper == approx(long.upper[:3])


def test_the_band_widens_for_a_case_beyond_the_training_cases(growth_model):
    usual, beyond = (
        growth_model.forecast(changed(NEW, lambda t, k=k: k * t), 15) for k in (1, 2.5)
    )
    assert (beyond.upper - beyond.lower > 4 * (usual.upper - usual.lower)).all()
    assert np.mean((beyond.lower < beyond.truth) & (beyond.truth < beyond.upper)) > 0.5


def test_a_papers_network_starts_where_the_run_is():
    model = dt.train_forecaster(CASES, model="lstm-fc", epochs=1, hidden_size=8)
    # Whatever its weights were, each network now predicts a line far above every run.
    block, slope = model.settings.block, 0.004
    line = 3 + slope * torch.arange(block)
    for network in model.predictor.networks:
        network.output.weight.data[:] = 0
        network.output.bias.data[:] = line.repeat_interleave(2)
    forecasts = [model.forecast(case, 25) for case in growth_cases(20, seed=9)]
    first_changes = np.array([f.values[0] - f.observed[-1] for f in forecasts])
    assert first_changes / model.training_set.scaler.span == approx(slope, abs=1e-5)
    assert np.mean([(f.lower[0] < f.truth[0]) & (f.truth[0] < f.upper[0]) for f in forecasts]) > 0.9


def test_a_training_case_is_recognised_by_its_values(mixer_model, mixer_cases):
    assert (
        "was in training" in mixer_model.forecast(replace(mixer_cases[0], name="b"), 20).cautions[0]
    )
    start = replace(mixer_cases[0], name="b").head(8)
    assert mixer_model.forecast(start).cautions == []


@pytest.mark.parametrize(("cases", "level"), [(5, 0.58), (7, 0.7), (9, 0.88)])
def test_a_whole_trajectory_band_holds_at_its_level_with_few_cases(cases, level, rng):
    """At these levels the conformal rank, ⌈level · (n + 1)⌉, is one above the plain quantile's."""
    half_widths = [
        calibrate(rng.normal(size=(cases, 1, 1)), np.array([False]), level, True).half_width
        for _ in range(300)
    ]
    held = 2 * norm.cdf(half_widths) - 1
    assert level < held.mean() < level + 0.15
