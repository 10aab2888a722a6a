from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import growth_cases
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.forecast.bands import calibrate, interval_score
from napari_droptrack.forecast.data import binning
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.preprocessing import Scaler, smooth
from napari_droptrack.forecast.fitting import prepare
from napari_droptrack.forecast.models import training
from napari_droptrack.forecast.models.baselines import forecast_baselines
from napari_droptrack.forecast.models.networks import BlockNetwork
from napari_droptrack.forecast.settings import PAPER_MODELS
from napari_droptrack.plots import evaluations
from napari_droptrack.simulate.mixers import simulate_mixer

QUICK = {"model": "gru-fc", "epochs": 3, "hidden_size": 8}


@pytest.mark.parametrize("smoothing", [None, "moving-average", "savitzky-golay", "lowess"])
def test_nothing_after_the_observed_steps_reaches_a_forecast(smoothing, mixer_model, mixer_cases):
    model = (
        dt.train_forecaster(mixer_cases[:4], smoothing=smoothing, **QUICK)
        if smoothing
        else mixer_model
    )
    case = mixer_cases[-1]
    table = case.table.copy()
    table.iloc[20:] *= 1000
    changed = replace(
        case, table=table, volumes=[*case.volumes[:20], *[np.array([1.0, 1e-20])] * 30]
    )
    a, b, c = (
        model.forecast(version, 20, spread=True) for version in (case, changed, case.head(20))
    )
    for part in ("values", "lower", "upper", "members"):
        assert (
            getattr(a, part).tobytes() == getattr(b, part).tobytes() == getattr(c, part).tobytes()
        )


def test_forecasts_are_physical(mixer_model, mixer_cases):
    forecast = mixer_model.forecast(mixer_cases[-1], 5, until=80, spread=True)
    assert forecast.features.names[:3] == ["ND", "IA", "d32"]
    assert (forecast.table[["lower", "spread_lower"]] >= 0).all(axis=None)
    assert (forecast.lower <= forecast.values).all()
    assert (forecast.values <= forecast.upper).all()
    assert forecast.values[:, 3:].sum(axis=1) == approx(1)
    assert forecast.cautions == [
        "the horizon is past the training cases: beyond step 49 it is a guess"
    ]


def test_the_band_holds_on_new_cases_of_any_series(growth_model):
    scores = dt.evaluate(growth_model, growth_cases(30, seed=1))
    assert 0.9 < scores.overall.coverage["model"] < 0.99
    assert scores.overall.rmse["model"] < 0.3 * scores.overall.rmse["mean case"]
    assert scores.forecasts[0].values[-1, 1] < 0
    assert "No baseline" in scores.verdict


def test_plotting_the_spread_without_an_ensemble_says_so(growth_model):
    forecast = growth_model.forecast(growth_cases(1, seed=2)[0], 20)
    with pytest.raises(dt.InputError, match="no perturbed ensemble"):
        evaluations.spread(Figure().add_subplot(), [forecast], "yield")


def test_more_evidence_narrows_the_band(growth_model):
    case = growth_cases(1, seed=2)[0]
    last = [
        (f.upper - f.lower)[-1, 0] for f in (growth_model.forecast(case, n) for n in (1, 4, 20))
    ]
    assert last == sorted(last, reverse=True)


def test_a_whole_trajectory_band_holds_whole_trajectories(growth_model):
    forecasts = [
        growth_model.forecast(c, 15, level=0.8, whole_trajectory=True)
        for c in growth_cases(60, seed=3)
    ]
    assert (
        0.65
        < np.mean([((f.lower <= f.truth) & (f.truth <= f.upper)).all(axis=0) for f in forecasts])
        < 0.98
    )


def test_too_few_cases_for_a_whole_trajectory_band(mixer_model, mixer_cases):
    with pytest.raises(dt.InputError, match=r"9 cases the highest level .* is 0\.9 "):
        mixer_model.forecast(mixer_cases[-1], 20, whole_trajectory=True)
    assert mixer_model.forecast(mixer_cases[-1], 20, level=0.9, whole_trajectory=True).level == 0.9


def test_calibration_recovers_a_known_spread(rng):
    spread = np.linspace(1, 3, 30)[:, None]
    band = calibrate(spread * rng.normal(size=(300, 30, 1)), np.array([False]), 0.95, False)
    assert band.half_width == approx(1.96 * spread, rel=0.12)
    assert band.coverage == approx(0.95, abs=0.01)


@pytest.mark.parametrize("options", [{}, QUICK])
def test_a_left_out_forecast_never_sees_its_own_future(options):
    cases = growth_cases(6)
    cases[1] = cases[1].head(30)  # whose rest is made up from the others
    table = cases[3].table.copy()
    table.iloc[20:-1] = table.iloc[20:-1].to_numpy()[::-1]  # which keeps every feature's range
    usual, altered = (
        dt.train_forecaster(training_cases, **options).predictor.left_out(15)
        for training_cases in (cases, [*cases[:3], replace(cases[3], table=table), *cases[4:]])
    )
    assert np.array_equal(usual[3], altered[3])
    assert not np.array_equal(usual[2], altered[2])


def test_unlike_cases_and_training_cases_are_flagged(mixer_model, mixer_cases):
    crowded = replace(simulate_mixer("stirred", 1, 0.4, steps=50, drops=90), conditions={})
    assert "unlike the training cases" in mixer_model.forecast(crowded, 20).cautions[0]
    assert "was in training" in mixer_model.forecast(mixer_cases[0], 20).cautions[0]
    assert mixer_model.forecast(mixer_cases[-1], 20).cautions == []


def test_columns_match_by_name_and_misfits_are_refused(growth_model, mixer_cases):
    case = growth_cases(1, seed=4)[0]
    swapped = replace(case, table=case.table[["drift", "yield"]].rename(columns=str.upper))
    assert np.array_equal(
        growth_model.forecast(swapped, 10).values, growth_model.forecast(case, 10).values
    )
    misfits = {
        "no output between the times 0.5 and 4.5": replace(
            case, table=case.table.drop(case.times[2:9])
        ),
        "same unit": replace(case, table=case.table.set_axis(case.times / 1000)),
        "lacks drift": replace(case, table=case.table[["yield"]]),
        "starts at time 4,": replace(case, table=case.table.iloc[8:]),
        "holds drop volumes": mixer_cases[0],
    }
    for cause, misfit in misfits.items():
        with pytest.raises(dt.InputError, match=cause):
            growth_model.forecast(misfit, 10)
    with pytest.raises(dt.InputError, match="nothing to forecast"):
        growth_model.forecast(case)


def test_constant_features_empty_steps_and_unequal_lengths(mixer_cases):
    cases = [
        replace(c, table=c.table.assign(IA=7.0), volumes=[np.empty(0)] * 3 + c.volumes[3:]).head(
            35 + 3 * i
        )
        for i, c in enumerate(mixer_cases[:5])
    ]
    model = dt.train_forecaster(cases[:4])
    for observed in (2, 20, 40, 47):
        forecast = model.forecast(cases[4], observed, until=60)
        assert np.isfinite([forecast.values, forecast.lower, forecast.upper]).all()
        assert forecast.values[:, 1] == approx(7, abs=0.01)


def test_conditions_tell_apart_cases_that_start_alike():
    def case(speed):
        table = pd.DataFrame({"ND": speed * np.maximum(np.arange(30.0) - 12, 0) + 100})
        return dt.Case(f"at {speed}", table, conditions={"speed": speed})

    model = dt.train_forecaster([case(speed) for speed in range(2, 10)])
    assert model.forecast(case(8.5), 10).values[-1, 0] == approx(100 + 8.5 * 17, rel=0.05)
    assert "speed lies well outside" in model.forecast(case(30), 10).cautions[-1]
    with pytest.raises(dt.InputError, match="needs its conditions speed"):
        model.forecast(replace(case(5.5), conditions={}), 10)


@pytest.mark.parametrize("name", PAPER_MODELS)
def test_the_papers_networks_learn_and_survive_saving(name, tmp_path):
    options = {
        "observed": 10,
        "block": 6,
        "hidden_size": 24,
        "epochs": 25,
        "learning_rate": 0.01,
        "stride": 2,
    }
    model = dt.train_forecaster(growth_cases(8), growth_cases(2, seed=1), model=name, **options)
    unseen = growth_cases(6, seed=5)
    errors = dt.evaluate(model, unseen).overall.rmse
    assert errors["model"] < 0.75 * errors["last value"]
    dt.save_forecaster(model, tmp_path / "model")
    again = dt.load_forecaster(tmp_path / "model").forecast(unseen[0], 10)
    assert np.array_equal(again.upper, model.forecast(unseen[0], 10).upper)


def test_a_model_that_loses_to_a_baseline_is_told():
    model = dt.train_forecaster(growth_cases(4), **QUICK | {"epochs": 1})
    assert "loses to a baseline" in dt.evaluate(model, growth_cases(3, seed=1)).verdict


def test_the_papers_protocol_scales_each_case_by_itself():
    model = dt.train_forecaster(growth_cases(4), **QUICK)
    scores = dt.evaluate(model, growth_cases(2, seed=1), paper_protocol=True)
    assert [f.truth[:, 0].max() for f in scores.forecasts] == approx([1, 1])
    assert "paper's protocol" in scores.summary["protocol"]


def test_teacher_forcing_modes():
    def draws(epoch=0, **settings):
        random, chosen = (
            torch.Generator().manual_seed(0),
            dt.ForecastSettings(teacher_ratio=0.4, **settings),
        )
        return np.array(
            [training.teacher_forced_steps(chosen, epoch, 30, random) for _ in range(200)]
        )

    assert not draws(teaching="recursive").any()
    assert set(draws(teaching="teacher-forced").mean(axis=1)) == {0, 1}
    assert draws(teaching="mixed").mean(axis=1).max() < 1
    assert draws().mean() == approx(0.4, abs=0.03) == draws(50, dynamic_teaching=False).mean()
    assert draws(50).mean() < 0.05


def test_the_loss_adds_its_penalties():
    settings = dt.ForecastSettings(model="gru-fc", observed=2, block=1, penalty=10, l1=0.1, l2=0.01)
    network = BlockNetwork(settings, ["ND", "IA"], [])
    weights = torch.cat([p.detach().flatten() for p in network.parameters()])
    total = training.loss(network, torch.tensor([-1.0, 1]), torch.tensor([0.0, 1]), settings)
    assert total.item() == approx(
        0.5 + 5 + 0.1 * weights.abs().sum() + 0.01 * weights.square().sum()
    )


def test_windows_are_as_many_as_in_the_paper():
    case, none = np.arange(98.0)[:, None], np.empty((1, 0))
    assert len(training.cut_windows([case], none, 40, 30, 1).past) == 29
    past, _, future = training.cut_windows([case], none, 40, 30, 5)
    assert (past[1, 0, 0], past[1, -1, 0], future[1, 0, 0], future[1, -1, 0]) == (5, 44, 45, 74)


@pytest.mark.parametrize("method", ["moving-average", "savitzky-golay", "lowess"])
def test_smoothing_calms_noise_and_keeps_a_line(method, rng):
    line = np.arange(200.0)[:, None]
    assert (smooth(line + rng.normal(size=line.shape), method, 15) - line)[8:-8].std() < 0.5


@given(st.lists(st.lists(st.floats(1e-18, 1e3), max_size=9), min_size=1, max_size=5))
def test_derived_bins_keep_every_drop(steps):
    steps = [np.array(step) for step in steps]
    table = binning.summarise(steps, binning.derive_edges(steps[:1], 6), open_ended=True)
    assert table.ND.tolist() == [len(step) for step in steps]
    assert table.filter(like="B").sum(axis=1).tolist() == approx(
        [float(len(step) > 0) for step in steps]
    )


def test_empty_edge_bins_can_be_trimmed():
    case = dt.Case("a", pd.DataFrame(index=[0.0, 1]), [np.array([20.0, 2000])] * 2)
    features = Features.of([case], dt.ForecastSettings(bin_edges=range(6), trim_bins=True))
    assert features.shares == ["B1", "B2", "B3"]
    assert features.values(case)[0, 2:].tolist() == [0.5, 0, 0.5]


@given(st.floats(1e-12, 1e9), st.floats(1, 100))
def test_scaling_is_undone(unit, ratio):
    cases = [unit * np.arange(9.0)[:, None] * factor for factor in (1, ratio)]
    scaler = Scaler.fit(cases)
    assert scaler.scale(cases[1])[[0, -1], 0] == approx([0, 1])
    assert scaler.unscale(scaler.scale(cases[0])) / unit == approx(cases[0] / unit)


def test_training_refuses_what_cannot_calibrate():
    cases = growth_cases(3)
    with pytest.raises(dt.InputError, match="at least 3 cases"):
        prepare(cases[:2], [], dt.ForecastSettings())
    with pytest.raises(dt.InputError, match="got 2; copy is set aside: it repeats run0_0"):
        prepare(cases[:2], [replace(cases[0], name="copy")], dt.ForecastSettings())
    with pytest.raises(dt.InputError, match="has 40 steps"):
        prepare(cases, [], dt.preset("static"))


def test_a_split_shares_out_whole_cases():
    parts = dt.split_cases(cases := growth_cases(20))
    assert [len(part) for part in parts] == [12, 3, 5]
    assert {case for part in parts for case in part} == set(cases)


def test_a_search_resumes_to_the_same_end(tmp_path):
    cases, settings = growth_cases(4, steps=16), dt.ForecastSettings(model="gru-fc", epochs=12)
    for name, stops in (("whole", [7]), ("resumed", [2, 5, 7])):
        for trials in stops:
            best = dt.search(cases[:3], cases[3:], settings, tmp_path / name, trials=trials)
    whole, resumed = (pd.read_csv(tmp_path / name / "trials.csv") for name in ("whole", "resumed"))
    pd.testing.assert_frame_equal(whole, resumed)
    assert "PRUNED" in set(whole.state)
    assert (
        best.batch_size
        == whole.params_batch_size[whole.query("state == 'COMPLETE'").value.idxmin()]
    )
    with pytest.raises(dt.InputError, match="other cases or settings"):
        dt.search(cases[1:], cases[:1], settings, tmp_path / "whole", trials=8)
    dt.search(cases[:3], cases[3:], settings, tmp_path / "budget", seconds=0)
    assert len(pd.read_csv(tmp_path / "budget" / "trials.csv")) == 1


def test_the_interval_score_is_the_width_plus_a_penalty_for_a_miss():
    assert interval_score(np.ones(3), np.full(3, 4), np.array([2, 0, 6]), 0.9) == approx(
        [3, 23, 43]
    )


def test_the_scores_are_those_of_the_forecasts(growth_model):
    scores = dt.evaluate(growth_model, growth_cases(5, seed=1), level=0.6)
    rows = pd.concat(forecast.table for forecast in scores.forecasts).query("feature == 'yield'")
    error = rows.forecast - rows.truth
    miss = (rows.truth.clip(rows.lower, rows.upper) - rows.truth).abs()
    width = rows.upper - rows.lower
    runs = pd.concat(case.table["yield"] for case in growth_cases(5, seed=1))
    expected = {
        "rmse": (error**2).mean() ** 0.5,
        "r2": 1 - (error**2).sum() / ((rows.truth - rows.truth.mean()) ** 2).sum(),
        "paper_r2": 1 - (error**2).sum() / ((runs - runs.mean()) ** 2).sum(),
        "coverage": (miss == 0).mean(),
        "width": width.mean(),
        "interval_score": (width + 5 * miss).mean(),
    }
    got = scores.metrics.set_index(["method", "feature"]).loc["model", "yield"]
    assert got[list(expected)].to_dict() == approx(expected)


def test_the_headline_r2_gives_no_credit_for_telling_features_apart(growth_model):
    scores = dt.evaluate(growth_model, growth_cases(5, seed=1)).overall
    assert scores.r2["last value"] < 0 < 0.8 < scores.paper_r2["last value"]


def test_bins_have_the_papers_names_too(mixer_model, mixer_cases):
    metrics = dt.evaluate(mixer_model, mixer_cases[-1:]).metrics.drop_duplicates("feature")
    assert metrics.set_index("feature").paper_name[["ND", "B2", "B4"]].tolist() == [
        "ND",
        "B3",
        "B5",
    ]


def test_the_sauter_diameter_of_listed_volumes():
    table = binning.summarise([np.pi / 6 * np.array([1.0, 2, 3]) ** 3], np.arange(3), True)
    assert table.d32[0] == approx(36 / 14)


def test_the_papers_spread_holds_95_percent_of_its_members(growth_model):
    forecast = growth_model.forecast(growth_cases(1, seed=2)[0], 10, spread=True)
    rows = forecast.table.query("feature == 'yield'")
    deviation = (forecast.members - forecast.members.mean(axis=0))[..., 0]
    held = np.abs(deviation) < (rows.spread_upper - rows.forecast).to_numpy()
    assert held.mean() == approx(0.95, abs=0.02)


def test_past_the_known_errors_the_band_grows_as_a_random_walks(rng):
    band = calibrate(rng.normal(size=(20, 10, 1)), np.array([False]), 0.9, False).until(40)
    assert band.half_width[39] == approx(2 * band.half_width[9])


def test_trimmed_bins_keep_their_diameters():
    case = dt.Case("a", pd.DataFrame(index=[0.0, 1]), [np.array([200.0, 2000])] * 2)
    features = Features.of([case], dt.ForecastSettings(bin_edges=range(6), trim_bins=True))
    assert np.pi / 6 * features.diameters**3 == approx([100, 1000, 10_000])


def test_the_baselines_on_straight_lines():
    def line(slope):
        return dt.Case(f"slope {slope}", pd.DataFrame({"ND": 5 + slope * np.arange(11.0)}))

    training_set = prepare(
        [line(slope) for slope in (1, 2, 4, 5, 7)], [], dt.ForecastSettings()
    ).training_set
    forecasts = forecast_baselines(training_set, line(2.5).table.to_numpy()[:5], horizon=6)
    finals = {name: values[-1, 0] for name, values in forecasts.items()}
    assert 25 < finals.pop("damped trend") <= 30.1
    assert finals == approx(
        {"last value": 15, "mean case": 5 + 10 * 19 / 5, "nearest cases": 5 + 10 * 7 / 3}
    )


def test_a_preset_gives_a_unit_to_its_bins_and_none_to_a_tables_columns(mixer_cases):
    bare = [replace(case, length_unit=None, units={}) for case in mixer_cases]
    of_drops = Features.of(bare, dt.preset("static"))
    tables = [pd.DataFrame(of_drops.values(case), columns=of_drops.names) for case in bare]
    of_tables = Features.of([dt.Case("scaled", table) for table in tables], dt.preset("static"))
    assert [of_tables.unit(name) for name in ("IA", "d32", "time")] == ["", "", ""]
    assert (of_tables.diameter_unit, of_drops.unit("d32"), of_drops.unit("IA")) == ("m", "m", "")


@pytest.mark.parametrize("feature", ["d32", "B0"])
def test_a_verdict_names_every_group_of_bars_that_a_baseline_wins(feature, mixer_cases):
    model = dt.train_forecaster(mixer_cases[:5])
    compared = dt.compare_forecasters([model, model], mixer_cases[5:6])
    for scores in (compared, *compared.evaluations.values()):
        metrics = scores.metrics
        is_baseline = metrics.method == "last value"
        metrics["relative_rmse"] = np.where(metrics.method.str.match("model|default"), 0.1, 0.101)
        assert "no baseline beats" in scores.verdict.lower()
        metrics.loc[is_baseline & (metrics.feature == feature), "relative_rmse"] = 0
        group = {"d32": "Sauter diameter", "B0": "size shares"}[feature]
        assert scores.verdict.endswith(f"loses to a baseline: last value ({group}).")
