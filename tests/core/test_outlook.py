"""A run's uneven outputs, its outlook, and what its conditions tell."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import growth_cases
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.forecast import wording
from napari_droptrack.forecast.data.clock import Clock


def smooth_run(times, level=80):
    columns = {"yield": level * (1 - np.exp(-times / 6)), "drift": -level * times / 100}
    return dt.Case("new", pd.DataFrame(columns, times))


EVEN = 0.5 * np.arange(40)
UNEVEN = {
    "jittered": EVEN + np.random.default_rng(0).uniform(-0.1, 0.1, 40),
    "missed": np.delete(EVEN, [3, 7, 8, 19]),
    "coarser": EVEN[::3],
    "finer": np.arange(0, 20, 0.1),
    "adaptive": np.linspace(0, 20**0.5, 60) ** 2,
    "late": EVEN[2:],
}


@pytest.mark.parametrize("kind", UNEVEN)
def test_uneven_outputs_forecast_as_even_ones_and_never_see_ahead(kind, growth_model):
    case = smooth_run(UNEVEN[kind])
    forecast = growth_model.forecast(case, 20)
    assert forecast.values[-1] == approx(
        growth_model.forecast(smooth_run(EVEN), 20).values[-1], rel=0.02
    )
    assert "interpolated" in forecast.notes[0]
    spoiled = replace(case, table=case.table.mul(1 + 9 * (case.times > 9.63), axis=0))
    assert np.array_equal(growth_model.forecast(spoiled, 20).upper, forecast.upper)


def test_a_long_gap_in_the_future_only_ends_the_truth(growth_model):
    forecast = growth_model.forecast(smooth_run(np.append(EVEN[:25], 1e12)), 20)
    assert (len(forecast.truth), forecast.notes) == (5, [])


def test_training_cases_share_a_clock():
    cases = [replace(smooth_run(t, 50 + 8 * k), name=n) for k, (n, t) in enumerate(UNEVEN.items())]
    model = dt.train_forecaster(cases)
    assert (model.features.clock.step, len(model.notes)) == (approx(0.5, rel=0.01), 6)
    assert model.forecast(smooth_run(EVEN, 70), 15).values[-1, 0] == approx(67.2, rel=0.02)


@given(st.lists(st.floats(0.05, 3), min_size=6, max_size=30), st.floats(-5, 5))
def test_a_straight_line_survives_any_outputs(gaps, slope):
    times = np.cumsum([0, *gaps])
    values = Clock(0, 1, 4).resample(times, slope * times[:, None])[:, 0]
    assert values == approx(slope * np.arange(len(values)), abs=0.25 * abs(slope) + 1e-9)


def test_runs_called_within_tolerance_end_within_it(growth_model):
    forecasts = [growth_model.forecast(c, n) for c in growth_cases(25, seed=7) for n in (2, 6, 20)]
    tables = [growth_model.outlook(f, 0.06).table.assign(truth=f.truth[-1]) for f in forecasts]
    called = pd.concat(tables).query("within_tolerance")
    assert 30 < len(called) < 120
    assert 0.09 < ((called.upper - called.lower) / called.forecast.abs()).max() <= 0.12
    assert ((called.truth / called.forecast - 1).abs() < 0.06).mean() > 0.93


def test_the_step_from_which_a_run_may_typically_stop(growth_model):
    def outlook(case, observed):
        return growth_model.outlook(growth_model.forecast(case, observed))

    cases = growth_cases(15, seed=8)
    promised = [outlook(case, 2).table.within_from_step.max() for case in cases]
    found = [next(n - 1 for n in range(2, 40) if outlook(c, n).may_stop) for c in cases]
    assert np.median(promised) == approx(np.median(found), abs=2)
    step, time = re.search(r"from step (\d+) \(time (.*)\)", outlook(cases[0], 2).verdict).groups()
    assert (int(step), float(time)) == (approx(promised[0], abs=1), int(step) / 2)


def test_no_run_may_stop_on_a_band_that_is_in_doubt(growth_model):
    outlook = growth_model.outlook(growth_model.forecast(growth_cases(1, seed=8)[0], 39, 41), 0.5)
    assert (outlook.table.within_tolerance.all(), outlook.may_stop) == (True, False)


@pytest.mark.parametrize(
    ("numbers", "texts"),
    [
        ((412.3, 380.2, 1444.9, ""), "412 380 1,445 "),
        ((5.04e-4, 4.5e-4, 5.5e-4, "m"), "504 450 550 µm"),
        ((1.2e-3, 1.1e-3, 1.3e-3, "m2"), "1,200 1,100 1,300 mm²"),
        ((5.04e-4, 4.5e-4, 5.5e-4, ""), "504 450 550 \N{MULTIPLICATION SIGN}10⁻⁶"),
        ((300.12, 300.08, 300.16, "K"), "300.12 300.08 300.16 K"),
    ],
)
def test_numbers_read_as_people_write_them(numbers, texts):
    assert " ".join(wording.estimate(*numbers)) == texts


def sweep(count, seed):
    """Speed decides the level, but for a tenth that only a run shows. Colour decides nothing."""
    rng = np.random.default_rng(seed)
    cases = []
    for index, (speed, colour) in enumerate(rng.uniform(1, 2, (count, 2))):
        level = 50 * speed + rng.normal(0, 3)
        table = pd.DataFrame({"ND": level * np.arange(30) / 29 + rng.normal(0, 0.3, 30) + 5})
        cases.append(
            dt.Case(f"{seed}_{index}", table, conditions={"speed": speed, "colour": colour})
        )
    return cases


@pytest.fixture(scope="module")
def swept():
    return dt.train_forecaster(sweep(14, 0))


def test_conditions_count_only_as_far_as_they_help(swept, tmp_path):
    case = sweep(1, 1)[0]
    early, late = (swept.forecast(case, observed) for observed in (1, 25))
    assert early.conditions_gain > 0.6 > 0.1 > late.conditions_gain
    assert f"by {early.conditions_gain:.0%}" in early.notes[0]
    dt.save_forecaster(swept, tmp_path / "model")
    assert np.array_equal(
        dt.load_forecaster(tmp_path / "model").forecast(case, 1).upper, early.upper
    )


def test_conditions_that_say_nothing_change_nothing():
    cases = [
        replace(case, conditions={"colour": case.conditions["colour"]}) for case in sweep(9, 0)
    ]
    blind = [replace(case, conditions={}) for case in cases]
    with_them, without = (
        dt.train_forecaster(given_cases[:8]).forecast(given_cases[8], 15)
        for given_cases in (cases, blind)
    )
    assert with_them.upper == approx(without.upper)
    assert "not used" in with_them.notes[0]


def test_what_if_holds_on_runs_that_were_never_started(swept):
    cases = {case.name: case for case in sweep(60, 2)}
    what_if = swept.what_if({name: case.conditions for name, case in cases.items()})
    truth, lower, values, upper = np.transpose(
        [
            (cases[f.case].table.ND[29], f.lower[-1, 0], f.values[-1, 0], f.upper[-1, 0])
            for f in what_if.forecasts
        ]
    )
    assert np.mean((lower < truth) & (truth < upper)) >= 0.9
    assert np.std(values - truth) < 4.5
    assert np.mean(upper - lower) < 22


def test_a_repeat_of_a_chosen_run_gives_little_information(swept):
    runs = {"known": sweep(1, 0)[0].conditions}
    runs |= {name: {"speed": 2.1, "colour": 2.1} for name in ("fast", "twin")}
    ranking = swept.what_if(runs).ranking.set_index("case").information_bits
    assert (ranking.index[0], ranking["twin"] < min(0.5, ranking["fast"])) == ("fast", True)


def test_a_run_far_outside_the_training_range_is_marked_and_comes_last(swept):
    runs = {"typo": {"speed": 15, "colour": 1.5}, "meant": {"speed": 1.5, "colour": 1.5}}
    what_if = swept.what_if(runs)
    assert what_if.ranking[["case", "outside_range"]].values.tolist() == [
        ["meant", ""],
        ["typo", "speed"],
    ]
    assert what_if.readable.Teaches[1] == "⚠ speed out of range"
    assert "would teach" not in swept.what_if({"typo": runs["typo"]}).heading


def test_what_if_shows_the_mean_that_was_asked_for(swept):
    what_if = swept.what_if({"run": {"speed": 1.5, "colour": 1.5}}, average=30)
    assert float(what_if.readable["drop count"][0].split()[0]) == approx(75 / 2 + 5, abs=2)


def test_what_if_says_which_conditions_it_cannot_know():
    cases = [replace(case, conditions={**case.conditions, "T": 293}) for case in sweep(3, 0)]
    model = dt.train_forecaster(cases, model="gru-fc", epochs=1)
    what_if = model.what_if({"hot": {**cases[0].conditions, "T": 300, "viscosity": 2}})
    assert "T lies well outside" in what_if.forecasts[0].cautions[-1]
    assert what_if.notes[-1].startswith("viscosity has no effect")
    with pytest.raises(dt.InputError, match="not finite"):
        model.what_if({"unsaid": {**cases[0].conditions, "T": np.nan}})


def test_a_column_can_be_ignored():
    cases = [replace(c, table=c.table.assign(residual=np.nan)) for c in growth_cases(3)]
    model = dt.train_forecaster(cases, ignore="Residual, drift", model="gru-fc", epochs=1)
    assert model.forecast(cases[0], 5).features.names == ["yield"]


def test_a_model_that_trained_on_the_test_cases_is_not_called_best(growth_model):
    cases = growth_cases(5, seed=3)
    compared = dt.compare_forecasters([dt.train_forecaster(cases), growth_model], cases[:2])
    assert compared.verdict.endswith(": default trained on test cases.")


def with_final_band(model, values, lower, upper):
    """A real forecast of "yield" and "drift", with these numbers at its last step."""
    forecast = model.forecast(growth_cases(1, seed=8)[0], 20)
    arrays = {"values": values, "lower": lower, "upper": upper}
    steps = len(forecast.values)
    return replace(forecast, **{name: np.tile(row, (steps, 1)) for name, row in arrays.items()})


def test_a_lopsided_band_is_judged_by_its_further_edge(growth_model):
    forecast = with_final_band(growth_model, [80.0, -20], lower=[78.0, -25], upper=[92.0, -19.5])
    outlook = growth_model.outlook(forecast, tolerance=0.1)
    assert outlook.table.margin.tolist() == approx([12 / 80, 5 / 20])
    assert (outlook.table.within_tolerance.any(), outlook.may_stop) == (False, False)


def test_a_run_may_stop_only_once_every_quantity_is_known(growth_model):
    forecast = with_final_band(growth_model, [80.0, -20], lower=[76.0, -23], upper=[84.0, -17])
    outlook = growth_model.outlook(forecast, tolerance=0.1)
    assert (outlook.table.within_tolerance.tolist(), outlook.may_stop) == ([True, False], False)
    assert growth_model.outlook(forecast, tolerance=0.2).may_stop


def test_one_more_repeat_of_a_run_gives_the_bits_of_one_more_sample(swept):
    """After n equal samples of an unknown value, the next gives log2((n + 1) / n) / 2 bits."""
    runs = {f"repeat {number}": {"speed": 9, "colour": 1.5} for number in range(4)}
    bits = swept.what_if(runs).ranking.information_bits.to_numpy()
    assert bits[1:] == approx(np.log2([2 / 1, 3 / 2, 4 / 3]) / 2, rel=0.1)


def test_a_comparison_puts_the_most_accurate_model_first(growth_model):
    untrained = dt.train_forecaster(growth_cases(3), model="gru-fc", epochs=1, hidden_size=2)
    compared = dt.compare_forecasters([untrained, growth_model], growth_cases(3, seed=5))
    assert compared.overall.relative_rmse.is_monotonic_increasing
    assert compared.verdict.startswith("default is the most accurate")
