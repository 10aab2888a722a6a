"""Decay times and periods of a drop's shape, and the tensions that they give."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.physics.deformation import fit_course
from napari_droptrack.simulate import targets

TIME = np.arange(80.0)
CALIBRATED = {"pixel_size": "2um", "fps": 1000}
RADIUS_M = 30 * 2e-6


def modes(course, angle=0.4, noise=0.002, seed=0):
    rng = np.random.default_rng(seed)
    return course * np.exp(2j * angle) + rng.normal(0, noise, (len(course), 2)) @ [1, 1j]


def film(course, **settings):
    drops = [(50, 55 + t, 30, (1 + d) / (1 - d), 0.3) for t, d in enumerate(course)]
    movie = [targets.draw((100, 200), [drop], seed=seed) for seed, drop in enumerate(drops)]
    return dt.analyze(np.stack(movie), **settings)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(4, 25), st.floats(0.1, 0.28), st.floats(0, 3), st.integers(0, 20))
def test_a_decay_is_timed_from_its_release(decay, start, angle, held):
    course = fit_course(TIME, modes(start * np.exp(-(TIME - held).clip(0) / decay), angle), 30)
    assert course.decay[0] == approx(decay, rel=0.1)
    assert np.isnan(course.period[0])


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(5, 25), st.floats(20, 60), st.floats(0, 7), st.floats(0, 3))
def test_a_swing_is_timed_at_any_phase_and_with_pictures_missing(period, decay, phase, angle):
    times = np.delete(TIME, [7, 30, 31, 55])
    swing = 0.15 * np.exp(-times / decay) * np.cos(2 * np.pi * times / period + phase)
    course = fit_course(times, modes(swing, angle), 30)
    assert course.period[0] == approx(period, rel=0.01)
    assert course.decay[0] == approx(decay, rel=0.1)


def test_an_undamped_swing_has_no_decay_time():
    course = fit_course(TIME, modes(0.1 * np.sin(TIME / 2)), 30)
    assert course.period[0] == approx(4 * np.pi, rel=0.005)
    assert np.isnan(course.decay[0])


def test_a_few_wrong_outlines_do_not_move_the_decay_time():
    course = 0.25 * np.exp(-TIME / 7) + 0.03 * np.isin(TIME, [11, 12, 13])
    assert fit_course(TIME, modes(course, noise=0.0005), 30).decay[0] == approx(7, rel=0.02)


@pytest.mark.parametrize(
    "course",
    [
        0 * TIME + 0.2,
        0.2 - TIME / 400,
        0.2 * (TIME < 30),
        0.2 * np.exp(0.3j * TIME),
        0.2 * np.exp(-TIME / 200),
        np.random.default_rng(3).normal(0, 0.03, 80),
        0.003 * np.sin(TIME),
        0.2 - 0.15 * np.exp(-TIME / 20) + 0.015 * np.sin(TIME / 4) + 0.06 * (TIME == 5),
    ],
    ids=["steady", "ramp", "step", "tumbling", "barely begun", "jitter", "pixel grid", "wandering"],
)
def test_a_shape_that_neither_decays_nor_swings_gets_no_number(course):
    assert fit_course(TIME, modes(course, noise=0.0005), 30) is None


def test_a_relaxing_drop_gives_its_tension_and_capillary_number():
    result = film(0.25 * np.exp(-TIME / 12), **CALIBRATED)
    assert result.tracks.decay_s.item() == approx(0.012, rel=0.03)
    assert "tension_mn_per_m" not in result.figures.index

    result = result.with_settings(drop_viscosity="100cP", outer_viscosity="50mPa s")
    tension = (7 * 54) / (40 * 3) * 0.05 * RADIUS_M / 0.012
    value, lower, upper, _, basis = result.figures.loc["tension_mn_per_m"]
    assert lower < 1e3 * tension < upper < 1.1 * value
    assert "Taylor" in basis
    assert result.figures.value.capillary_number == approx(0.05 * 2e-3 / tension, rel=0.04)
    assert result.with_settings(tension="2mN/m").tracks.capillary_number.item() == approx(
        0.05, rel=0.02
    )

    confined = result.with_settings(channel_depth="150um")
    assert "tension_mn_per_m" not in confined.figures.index
    assert any("outside the formulas' range" in note for note in confined.notes)


@pytest.mark.parametrize(
    ("start", "decay", "holds"), [(0.12, 70, True), (0.28, 70, False), (0.12, 15, False)]
)
def test_a_swinging_drop_gives_its_tension_only_within_the_range(start, decay, holds):
    course = start * np.exp(-TIME / decay) * np.cos(2 * np.pi * TIME / 16)
    result = film(course, **CALIBRATED, drop_density="1g/mL", outer_density="800kg/m^3")
    assert result.figures.value.period_s == approx(0.016, rel=0.01)
    tension = 1e3 * (2 * np.pi / 0.016) ** 2 * RADIUS_M**3 * 4600 / 24
    assert result.figures.value.get("tension_mn_per_m") == (
        approx(tension, rel=0.03) if holds else None
    )


def test_a_steady_drop_shows_none_of_it():
    result = film(0 * TIME[:30] + 0.1, **CALIBRATED)
    assert result.tracks[["decay_frames", "period_frames"]].isna().all(axis=None)
    assert "physics" not in result.summary
