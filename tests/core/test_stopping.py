"""The stop rule, on synthetic campaigns with known ends."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import growth_cases
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.forecast.stopping import read_tolerances, risk


@pytest.mark.parametrize(
    ("tolerance", "shares"),
    [
        (0.05, [0.05, 0.05]),
        ("0,05", [0.05, 0.05]),
        ("5 %", [0.05, 0.05]),
        ("Drift=0.2", [0.1, 0.2]),
        ("3%, yield=any", [np.inf, 0.03]),
        ("yield=0,2,drift=2,5%", [0.2, 0.025]),
        ("0,2;drift=1%", [0.2, 0.01]),
        ({"yield": 0.3, "drift": None}, [0.3, np.inf]),
    ],
)
def test_tolerances_as_people_type_them(tolerance, shares, growth_model):
    assert read_tolerances(tolerance, growth_model.features) == approx(shares)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"tolerance": 10}, "such as 0.1 for 10%, not 10"),
        ({"tolerance": "ND=5%"}, "no quantity 'ND' .* yield, drift"),
        ({"tolerance": "any"}, "at least one"),
        ({"average": 41}, "1 to 40 of the last steps"),
        ({"average": "steady"}, "'settled'"),
    ],
)
def test_a_rule_that_cannot_be_meant_is_refused(rule, cause, growth_model):
    with pytest.raises(dt.InputError, match=cause):
        growth_model.stopping(**rule)


def with_margins(model, margins):
    forecast = model.forecast(growth_cases(1, seed=8)[0], 20)
    reach = np.abs(forecast.values) * margins
    return replace(forecast, lower=forecast.values - reach, upper=forecast.values + reach)


def test_each_quantity_has_its_own_tolerance(growth_model):
    forecast = with_margins(growth_model, [0.02, 0.3])
    rules = 0.1, {"drift": 0.5}, {"drift": None}, {"drift": 0.5, "yield": 0.01}
    outlooks = [growth_model.outlook(forecast, rule) for rule in rules]
    assert [outlook.may_stop for outlook in outlooks] == [False, True, True, False]
    assert outlooks[2].readable.Tolerance.tolist() == ["10%", "any"]


def test_two_quantities_that_are_each_barely_known_are_not_known_together(growth_model):
    one, both = (
        growth_model.outlook(with_margins(growth_model, [m, 0.099])) for m in (0.01, 0.099)
    )
    assert (one.may_stop, both.may_stop, both.table.within_tolerance.all()) == (True, False, True)
    assert (one.risk, both.risk) == approx((0.05, 1 - 0.95**2), abs=0.01)
    assert "together" in both.verdict


@given(st.floats(0.5, 0.99), st.integers(3, 50), st.floats(0.01, 0.9))
def test_a_band_that_just_fits_has_the_risk_that_its_level_leaves(level, cases, share):
    assert risk(np.array([share, 7]), np.array([share, np.inf]), level, cases) == approx(1 - level)


def test_a_quantity_that_only_mirrors_another_adds_no_risk():
    mirrored = np.array([[1, -1], [-1, 1]])
    assert risk(np.full(2, 0.1), np.full(2, 0.1), 0.95, 10, mirrored) == approx(0.05)


def tanks(count, seed):
    """Each rises for some 15 steps, and then fluctuates by 15% for ever."""
    rng = np.random.default_rng(seed)
    rise = 1 - np.exp(-np.arange(1, 101) / 6)
    runs = rng.uniform(70, 130, (count, 1)) * rise * rng.normal(1, 0.15, (count, 100))
    return [dt.Case(f"{seed}_{n}", pd.DataFrame({"size": run})) for n, run in enumerate(runs)]


def test_a_tank_that_fluctuates_has_a_mean_but_no_last_value():
    model = dt.train_forecaster(tanks(8, 0))
    forecasts = [model.forecast(case, 50) for case in tanks(20, 1)]
    means = [model.outlook(forecast, average="settled") for forecast in forecasts]
    first = means[0].window.start
    assert (8 <= first <= 25, "settled" in means[0].heading) == (True, False)
    truth = np.array([case.table["size"][first:].mean() for case in tanks(20, 1)])
    table = pd.concat(outlook.table for outlook in means)
    assert table.forecast.to_numpy() == approx(truth, rel=0.07)
    assert np.mean((table.lower < truth) & (truth < table.upper)) >= 0.9
    assert np.mean([outlook.may_stop for outlook in means]) > 0.5
    assert not any(model.outlook(forecast).may_stop for forecast in forecasts)
    assert (model.stopping().saved, model.stopping(average="settled").saved > 0.4) == (0, True)
    assert "none could have been stopped" in str(model.stopping())


def test_a_forecast_that_ends_before_the_cases_settle_has_no_settled_mean(growth_model):
    with pytest.raises(dt.InputError, match="no settled mean until step 20"):
        growth_model.outlook(growth_model.forecast(growth_cases(1)[0], 5, 20), average="settled")


@pytest.mark.parametrize("steps", [5, 6])
def test_the_shortest_runs_can_be_rehearsed(steps):
    model = dt.train_forecaster(growth_cases(4, steps))
    assert model.stopping(0.9).table.case.tolist() == model.training_set.names


def test_the_observed_steps_of_a_mean_are_known_exactly(growth_model):
    case = growth_cases(1, seed=8)[0]
    forecast = growth_model.forecast(case, 39)
    ends = growth_model.outlook(forecast, average=10).ends
    assert "have not settled" in growth_model.outlook(forecast, average="settled").heading
    known = case.table[30:39].sum().to_numpy()
    assert ends.values == approx((known + forecast.values[0]) / 10)
    assert ends.upper - ends.lower == approx((forecast.upper - forecast.lower)[0] / 10)


def test_no_run_stops_before_the_step_at_which_a_training_case_went_wrong():
    """One case of ten jumps by 14% at step 35, which is too little to widen the band enough."""
    rng = np.random.default_rng(0)
    runs = np.linspace(80, 120, 11)[:, None] * rng.normal(1, 0.003, (11, 40))
    runs[3, 35:] *= 1.14
    cases = [dt.Case(f"{n}", pd.DataFrame({"size": run})) for n, run in enumerate(runs)]
    new = cases.pop(5)
    model = dt.train_forecaster(cases)
    early, late = (model.outlook(model.forecast(new, observed)) for observed in (12, 39))
    assert (early.table.within_tolerance.all(), early.may_stop, late.may_stop) == (
        True,
        False,
        True,
    )
    assert "too often wrong" in early.verdict
    assert model.stopping().table.query("wrong").case.tolist() == ["3"]


def test_training_foretells_what_stopping_saves(growth_model):
    cases = growth_cases(12, seed=9)

    def saved(case):
        outlooks = (
            growth_model.outlook(growth_model.forecast(case, n), 0.04) for n in range(2, 40, 2)
        )
        return next((len(o.forecast.values) / 40 for o in outlooks if o.may_stop), 0)

    found = np.mean([saved(case) for case in cases])
    assert 0.2 < found < 0.8
    assert growth_model.stopping(0.04).saved == approx(found, abs=0.15)
