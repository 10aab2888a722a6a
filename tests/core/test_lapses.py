"""Droplets that are watched at rest: their identities, their rises and their laws."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from helpers import circle
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial import KDTree
from scipy.special import expit

import napari_droptrack as dt
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.measures.assay.kinetics import rises
from napari_droptrack.outlines import geometry
from napari_droptrack.physics import ageing
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.simulate import lapses, targets
from napari_droptrack.support.progress import finish
from napari_droptrack.workflows.analysis import drawn_outline_steps

TIMES = np.arange(16)
START = lapses.lattice(4, 5, 40, 2)
ONSETS = np.where(np.arange(20) % 3 == 0, np.linspace(4, 11, 20), np.inf)
RADII = np.sqrt(np.linspace(14, 17, 20) ** 2 - 6 * TIMES[:, None])  # K is 24 px² a frame


@pytest.fixture(scope="module")
def lapse(tmp_path_factory):
    """The stage drifts by more than a diameter, and an exposure is taken every ten minutes."""
    places = START + np.outer(TIMES, [1.5, 2.4])[:, None]
    movie = lapses.time_lapse(
        places, RADII, lapses.logistic_levels(16, ONSETS, 0.8)[:, None], (215, 300)
    )
    metadata = {"axes": "TCYX", "TimeIncrement": 600, "PhysicalSizeX": 2}
    path = tmp_path_factory.mktemp("lapse") / "a.ome.tif"
    tifffile.imwrite(path, movie, metadata=metadata)
    return dt.analyze(path)


def test_a_droplet_is_positive_if_it_becomes_so_and_has_its_onset(lapse):
    first = lapse.table.query("frame == 0")
    tracks = lapse.tracks.set_index("track").loc[first.track]
    onsets = ONSETS[KDTree(START).query(first[["y_px", "x_px"]])[1]]
    assert tracks.positive.tolist() == np.isfinite(onsets).tolist()
    rising = tracks[tracks.positive]
    assert rising.onset_s.to_numpy() / 600 == approx(onsets[np.isfinite(onsets)], abs=0.2)
    height = 0.75 * rising.plateau  # the level rises fourfold
    assert (rising.rise_signal_per_frame / height).tolist() == approx([0.5 / 1.76] * 7, rel=0.1)
    assert tracks.onset_frame[~tracks.positive].isna().all()


def test_drift_is_no_flow_and_the_concentration_is_by_the_volume_as_loaded(lapse):
    figures = lapse.figures.value
    assert (figures["count"], figures["crossed"], "frequency_hz" in figures) == (20, 0, False)
    loaded_ul = np.mean(4 / 3 * np.pi * (2e-3 * RADII[0]) ** 3)
    assert figures["copies_per_ul"] == approx(figures["assay_lambda"] / loaded_ul, rel=0.04)
    assert figures["evaporation_um2_per_s"] == approx(24 * 4 / 600, rel=0.02)


def test_the_curves_are_exported(lapse, tmp_path):
    dt.export(lapse, tmp_path)
    assert (tmp_path / "curves.png").exists()
    signals = pd.read_csv(tmp_path / "droplets.csv").query("positive").groupby("frame").signal
    assert signals.median()[15] / signals.median()[0] == approx(4, rel=0.15)


@pytest.mark.parametrize("rises_by", [4, 1])
def test_where_all_droplets_rise_all_are_positive_unless_they_only_shrink(rises_by):
    radii = RADII[::3]
    levels = lapses.logistic_levels(6, np.full(20, 2.5), 0.5, rises_by) * (RADII[0] / radii) ** 3
    movie = lapses.time_lapse(np.array([START] * 6), radii, levels[:, None], (190, 270))
    assay = dt.analyze(movie, axes="TCYX").summary.get("assay", {})
    assert assay.get("positive") == (20 if rises_by > 1 else None)


@pytest.mark.parametrize("seed", range(3))
def test_identities_are_kept_through_jolts_while_droplets_dissolve(seed):
    rng = np.random.default_rng(seed)
    start = lapses.lattice(8, 9, 44, 1.5, seed) + 30
    places = start + rng.normal(0, 9, (30, 1, 2))
    squares = rng.uniform(12, 19, len(start)) ** 2 - np.linspace(0, 240, 30)[:, None]
    drawn = [
        [circle(*at, np.sqrt(square)) for at, square in zip(*now, strict=True) if square > 16]
        for now in zip(places, squares, strict=True)
    ]
    frames = Frames.blank("stage", 30, (450, 530))
    found = [Segmentation.certain(geometry.checked(outlines)) for outlines in drawn]
    result = finish(drawn_outline_steps(found, frames, dt.AnalysisSettings()))
    true = np.nonzero(squares > 16)[1]
    assert len(set(zip(true, result.table.track, strict=True))) == len(result.tracks) == len(start)
    assert result.summary["coalescences"] == 0


@given(st.floats(8, 30), st.floats(0.3, 2), st.floats(0.01, 1e4), st.integers(0, 9))
def test_the_onset_holds_in_any_unit_and_at_uneven_times(onset, width, unit, seed):
    rng = np.random.default_rng(seed)
    times = np.delete(np.arange(45.0), [3, 4, 38])
    signal = unit * (1 + 3 * expit((times - onset) / width) + rng.normal(0, 0.02, len(times)))
    signal[1] *= 9  # a speck passes
    (rise,) = rises([(times, signal)])
    assert (rise.onset, rise.plateau / unit) == (approx(onset, abs=0.3), approx(4, rel=0.03))


def test_a_rise_that_is_cut_off_has_no_plateau_and_is_timed_by_the_others():
    curves = [(TIMES, expit((TIMES - onset) / 1.2)) for onset in (6, 7, 14, 17)]
    *_, late, later = rises(curves)
    assert late.onset == approx(14, abs=0.15)
    assert np.isnan([late.plateau, later.onset]).all()


def sizes(diameters):
    """The table of a (times, droplets) array, without the droplets that have gone."""
    clock, track = np.nonzero(diameters > 4)
    return pd.DataFrame({"track": track, "clock": clock, "diameter_px": diameters[clock, track]})


def test_only_the_law_that_fits_is_given(rng):
    first, times = rng.uniform(20, 60, 300), np.arange(40)[:, None]
    noise = rng.normal(0, 0.05, (40, 300))
    evaporating = sizes(np.sqrt((first**2 - 20 * times).clip(0)) + noise)
    law = ageing.evaporation(evaporating)
    assert law.interval[0] < 20 < law.interval[1] < 20.4
    assert ageing.ripening(evaporating) is None
    for other in (first - 0.3 * times, first + 0 * times, first * np.exp(-times / 20)):
        assert ageing.evaporation(sizes(other + noise)) is None


def test_ripening_has_the_rate_of_lifshitz_and_slyozov(rng):
    """Where dr/dt = (1 / r̄ − 1 / r) D / r, the cube of the mean radius grows by 4 D / 9."""
    grid = np.linspace(0.01, 1.49, 200)  # their steady distribution of r / r̄
    density = (
        grid**2 * (3 + grid) ** (-7 / 3) * (1.5 - grid) ** (-11 / 3) * np.exp(-1.5 / (1.5 - grid))
    )
    radii, course = 10 * np.interp(rng.random(3000), density.cumsum() / density.sum(), grid), []
    for step in range(8000):
        left = radii > 0
        course += [2 * radii] if step % 200 == 0 else []
        cubes = radii[left] ** 3 + 3 * 0.5 * (radii[left] / radii[left].mean() - 1)
        radii[left] = np.cbrt(cubes.clip(0))
    table = sizes(np.array(course))
    assert ageing.ripening(table).rate == approx(4 / 9 * 0.5 * 200, rel=0.15)
    assert ageing.evaporation(table) is None


def test_a_culture_that_grows_late_counts():
    grows = np.arange(12) % 3 == 0
    movie = [targets.cultures(grows & (time > 9), seed=time)[0] for time in range(12)]
    summary = dt.analyze(np.array(movie)).summary
    assert summary["contents"]["droplets"] == {"0": 8, "1": 0, "2": 0, "more": 4}


def test_a_black_picture_and_a_late_shutter_spoil_no_rise():
    levels = lapses.logistic_levels(16, ONSETS, 0.8)[:, None]
    movie = lapses.time_lapse(np.array([START] * 16), RADII[[0] * 16], levels, (190, 270))
    movie[0, 1] = movie[13] = 100
    result = dt.analyze(movie, axes="TCYX")
    assert result.summary["repeated_frames"] == 0
    assert np.sort(result.tracks.onset_frame.dropna()) == approx(np.sort(ONSETS)[:7], abs=0.25)


def test_droplets_that_drift_out_of_view_early_are_not_taken_for_negative():
    places = START - np.outer(TIMES, [0, 5])[:, None]
    onsets = np.where(np.arange(20) % 5 % 2 == 0, 12, np.inf)  # in three of the five columns
    levels = lapses.logistic_levels(16, onsets, 0.5)[:, None]
    result = dt.analyze(lapses.time_lapse(places, RADII[[0] * 16], levels, (190, 270)), axes="TCYX")
    found = result.summary["assay"]
    assert (found["positive"], found["negative"], result.summary["count"]) == (8, 8, 20)
