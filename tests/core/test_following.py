"""The default forecast follows the run itself, on synthetic campaigns with known ends."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import napari_droptrack as dt

STEPS = np.arange(50)


def run(name, level, rate, rng, factor=1.0, steps=50):
    """A count that saturates, with the area and the diameter of drops of one total volume."""
    time = np.arange(steps)
    count = (20 + level * (1 - np.exp(-time / rate))) * factor
    area = count ** (1 / 3) * rng.lognormal(0, 0.005, steps)
    table = {
        "drops": count * rng.lognormal(0, 0.01, steps),
        "surface": 1e-5 * area,
        "size": 3 / area,
    }
    return dt.Case(name, pd.DataFrame(table, time * 0.02), conditions={"speed": np.log(level)})


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    levels = np.geomspace(300, 2000, 9)
    return dt.train_forecaster([run(f"r{n}", levels[n], rng.uniform(9, 16), rng) for n in range(9)])


def test_a_run_beyond_all_the_others_is_not_drawn_back_to_them(model):
    forecast = model.forecast(run("new", 2600, 12, np.random.default_rng(1)), observed=25)
    assert forecast.values[-1] == approx(forecast.truth[-1], rel=0.03)
    assert forecast.summary["weights"]["the run's own course"] > 0.5


def test_the_band_narrows_and_the_run_may_stop_long_before_its_end(model):
    case = run("new", 900, 11, np.random.default_rng(2))
    outlooks = [model.outlook(model.forecast(case, observed)) for observed in (5, 15, 30)]
    margins = [outlook.table.margin[0] for outlook in outlooks]
    assert (margins == sorted(margins, reverse=True), outlooks[-1].may_stop) == (True, True)
    assert margins[-1] < 0.06


def test_a_run_that_leaves_its_band_gets_a_caution_and_a_wider_one(model):
    factors = 1, 1 + 0.03 * (STEPS - 30).clip(0)
    steady, turned = (
        model.forecast(run("new", 900, 11, np.random.default_rng(2), factor), observed=38)
        for factor in factors
    )
    assert (steady.cautions, "left the band" in turned.cautions[-1]) == ([], True)
    assert (turned.upper - turned.lower)[-1, 0] > 3 * (steady.upper - steady.lower)[-1, 0]
    assert not model.outlook(turned).may_stop


def test_what_the_cases_conserve_is_conserved_whatever_its_columns_are_called(model):
    (unrun,) = model.what_if({"slow": {"speed": np.log(350)}}).forecasts
    started = model.forecast(run("new", 500, 10, np.random.default_rng(3)), observed=4)
    for forecast in (unrun, started):
        _, surface, size = forecast.values.T
        assert surface * size == approx(3e-5, rel=1e-3)


def sized_run(speed):
    """Drops of one total volume, in classes of doubling volume, whose distribution slides down."""
    centres = 9 - 6 * speed * (1 - np.exp(-STEPS / 12))
    shares = np.exp(-((np.arange(12) - centres[:, None]) ** 2) / 3)
    shares /= shares.sum(axis=1, keepdims=True)
    table = pd.DataFrame(shares).add_prefix("B").assign(drops=1e5 / (shares @ 2.0 ** np.arange(12)))
    return dt.Case(f"{speed}", table, conditions={"speed": speed})


def test_the_size_shares_hold_the_volume_that_the_count_leaves_them():
    model = dt.train_forecaster([sized_run(speed) for speed in (0.3, 0.35, 0.6, 0.7, 1.1, 1.15)])
    (unrun,) = model.what_if({"between": {"speed": 0.9}}).forecasts
    for forecast in (unrun, model.forecast(sized_run(0.9), 3)):
        volumes = forecast.values[:, :12] @ 2.0 ** np.arange(12) * forecast.values[:, 12]
        assert volumes == approx(1e5, rel=0.01)


def test_a_turn_that_the_others_took_a_little_earlier_may_still_come():
    """Every case changes its speed between the steps 22 and 30. The new run has not yet."""
    rng = np.random.default_rng(0)
    factors = [1 + (22 + n < STEPS) * 0.1 * (n - 3.5) for n in range(8)]
    model = dt.train_forecaster([run(f"{n}", 900, 6, rng, factors[n]) for n in range(8)])
    soon, late = (model.forecast(run("new", 900, 6, rng), observed) for observed in (34, 44))
    assert (soon.upper - soon.lower)[4, 0] > 1.7 * (late.upper - late.lower)[4, 0]


def test_the_parts_weights_sum_to_one(model):
    weights = model.forecast(run("new", 900, 11, np.random.default_rng(2)), 10).weights
    assert (sum(weights.values()), weights["recurrent networks"] > 0) == (approx(1), True)


def test_a_saved_model_still_follows(model, tmp_path):
    case = run("new", 2600, 12, np.random.default_rng(1))
    dt.save_forecaster(model, tmp_path / "m")
    again = dt.load_forecaster(tmp_path / "m").forecast(case, 25)
    assert again.upper == approx(model.forecast(case, 25).upper, rel=1e-6)


def test_a_run_longer_than_all_the_others_is_forecast_with_a_caution(model):
    forecast = model.forecast(run("long", 900, 11, np.random.default_rng(4), steps=58))
    assert (forecast.steps[0], forecast.values[-1, 0]) == (58, approx(920, rel=0.04))
    assert any("past the training cases" in caution for caution in forecast.cautions)


def test_samples_that_are_taken_ever_less_often_keep_their_times(tmp_path):
    times = np.array([0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 60, 90, 120, 180])

    def sampled(size, rows=slice(None)):
        sizes = size * (1 + 3 * np.exp(-times / (size / 6)))
        return dt.Case(f"{size}", pd.DataFrame({"d32": sizes[rows]}, times[rows]))

    cases = [*map(sampled, (80, 95, 120, 140)), sampled(105, np.arange(15) != 6)]
    dt.save_forecaster(dt.train_forecaster(cases), tmp_path / "m")
    table = dt.load_forecaster(tmp_path / "m").forecast(sampled(110, slice(11))).table
    assert table.time.tolist() == approx([60, 90, 120, 180])
    assert table.forecast.iloc[-1] == approx(110, rel=0.03)


def test_blanks_are_no_drop_or_one_missed_value_and_never_see_the_future(model, tmp_path):
    (path := tmp_path / "a.csv").write_text("time,ND,d32\n0,0,nan\n1,0,\n2,1,6\n3,2,N/A\n4,4,2\n")
    (case,) = dt.read_cases(path)
    features = type(model.features).of([case], dt.ForecastSettings())
    assert features.values(case)[:, 1].tolist() == [0, 0, 6, 4, 2]
    assert features.values(features.keep_first_steps(case, 4))[:, 1].tolist() == [0, 0, 6, 6]
    path.write_text("time,ND,d32\n0,1,7\n1,1,\n2,1,\n3,2,4\n")
    with pytest.raises(dt.InputError, match="line 4, column d32: the value is missing"):
        dt.read_cases(path)


@pytest.mark.parametrize(
    ("header", "size", "area"),
    [("Diameter (µm),Area (µm2)", 6, None), ("Volume (µm3),Area (µm2)", 36 * np.pi, 84)],
)
def test_a_row_per_drop_may_give_diameters_or_areas(header, size, area, tmp_path):
    rows = "".join(f"{time},{size},28\n" for time in range(3) for _ in range(time + 1))
    (path := tmp_path / "a.csv").write_text(f"Time,{header}\n{rows}", encoding="utf-8")
    (case,) = dt.read_cases(path)
    assert (case.volumes[-1].tolist(), case.length_unit) == (approx([36 * np.pi] * 3), "um")
    assert (case.table.IA.iloc[-1] if "IA" in case.table else None) == area
