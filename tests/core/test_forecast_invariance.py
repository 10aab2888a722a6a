"""Forecasts, bands and outlooks do not depend on units, the order of columns or the file's form."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import napari_droptrack as dt

pytestmark = pytest.mark.usefixtures("brief_training")

STEPS, OBSERVED = 20, 8
MODELS = {
    "default": {},
    "gru-fc": {"model": "gru-fc", "epochs": 2, "hidden_size": 6},
    "lstm-ed": {"model": "lstm-ed", "epochs": 2, "hidden_size": 6, "block": 3},
}
CHEAP = MODELS["gru-fc"]


def table_cases():
    """Five runs to train on and one to forecast, with features of unlike kinds and sizes in SI."""
    rng = np.random.default_rng(0)
    times = 0.002 * np.arange(3, 3 + STEPS)
    cases = []
    for index, speed in enumerate([0.5, 2.9, 1.1, 3.6, 1.8, 2.2]):
        progress = 1 - np.exp(-speed * np.arange(STEPS) / 12) + rng.normal(0, 0.01, STEPS)
        small = 0.1 + 0.6 * progress
        columns = {
            "ND": np.round(20 + 90 * speed**2 * progress**2),
            "d32": 8e-4 * (1 - 0.5 * progress),
            "B0": small,
            "B1": 0.7 * (1 - small),
            "B2": 0.3 * (1 - small),
            "offset": 3e-5 * (0.4 - progress),
            "gap": np.full(STEPS, 2e-3),
        }
        conditions = {"speed": speed, "nozzle": rng.uniform(1e-4, 3e-4)}
        cases.append(dt.Case(f"run{index}", pd.DataFrame(columns, times), conditions=conditions))
    return cases


def drop_cases():
    """Runs in which a few nanolitres break into ever more drops. The volumes are in m³."""
    rng = np.random.default_rng(1)
    cases = []
    for index, rate in enumerate([0.4, 1.0, 0.6, 1.2, 0.7, 0.9]):
        sizes = [rng.lognormal(0, 0.6, 3 + int(rate * step)) for step in range(STEPS)]
        volumes = [4e-12 * step / step.sum() for step in sizes]
        areas = [np.sum(np.cbrt(36 * np.pi * step**2)) for step in volumes]
        table = pd.DataFrame({"IA": areas}, 0.002 * np.arange(STEPS))
        cases.append(dt.Case(f"run{index}", table, volumes))
    return cases


def outcome(cases, **settings):
    """Train on all but the last case, and return what a user reads of that one."""
    model = dt.train_forecaster(cases[:-1], **settings)
    forecast = model.forecast(cases[-1], OBSERVED)
    outlook = model.outlook(forecast, tolerance=0.2)
    return model, forecast, outlook


@pytest.fixture(scope="module")
def reference():
    """The outcome for the unchanged cases, trained once for each kind of case and of model."""
    known = {}

    def get(make_cases, model):
        if (make_cases, model) not in known:
            known[make_cases, model] = outcome(make_cases(), **MODELS[model])
        return known[make_cases, model]

    return get


def assert_same_table(table, expected, factors=None, time_factor=1):
    """Compare rows of forecast.csv or outlook.csv, each feature to 0.1% of its largest value."""
    table, expected = (
        rows.sort_values(["case", "feature", "step"], ignore_index=True)
        for rows in (table, expected)
    )
    assert table[["feature", "step"]].equals(expected[["feature", "step"]])
    assert table.time.to_numpy() == approx(time_factor * expected.time.to_numpy())
    factor = table.feature.map(factors or {}).fillna(1)
    size = expected.upper.abs().groupby(expected.feature).transform("max") + 1e-30
    for column in ("forecast", "lower", "upper"):
        assert ((table[column] / factor - expected[column]).abs() / size).max() < 1e-3, column


def assert_same_outcome(got, expected, factors=None, time_factor=1):
    (model, forecast, outlook), (first_model, first_forecast, first_outlook) = got, expected
    assert_same_table(forecast.table, first_forecast.table, factors, time_factor)
    assert_same_table(outlook.table, first_outlook.table, factors, time_factor)
    decisions = ["within_tolerance", "within_from_step"]
    pd.testing.assert_frame_equal(
        outlook.table.set_index("feature")[decisions].sort_index(),
        first_outlook.table.set_index("feature")[decisions].sort_index(),
    )
    assert outlook.may_stop == first_outlook.may_stop
    assert (forecast.cautions, model.notes) == (first_forecast.cautions, first_model.notes)


def in_micrometres_and_milliseconds(case):
    table = case.table.set_axis(1e3 * case.table.index)
    if case.volumes is not None:
        return replace(case, table=1e12 * table, volumes=[1e18 * step for step in case.volumes])
    table[["d32", "offset", "gap"]] *= 1e6
    conditions = {"speed": 60 * case.conditions["speed"], "nozzle": 1e6 * case.conditions["nozzle"]}
    return replace(case, table=table, conditions=conditions)


@pytest.mark.parametrize("model", ["default", "gru-fc"])
def test_a_change_of_units_only_scales_forecasts_and_scores(model, reference):
    cases = [in_micrometres_and_milliseconds(case) for case in table_cases()]
    got, expected = outcome(cases, **MODELS[model]), reference(table_cases, model)
    factors = dict.fromkeys(["d32", "offset", "gap"], 1e6)
    assert_same_outcome(got, expected, factors, time_factor=1e3)
    assert_same_table(
        got[0].what_if({"new": {"speed": 90, "nozzle": 200}}).forecasts[0].table,
        expected[0].what_if({"new": {"speed": 1.5, "nozzle": 2e-4}}).forecasts[0].table,
        factors,
        time_factor=1e3,
    )
    scores = dt.evaluate(got[0], cases[-1:]).overall[["relative_rmse", "r2"]]
    first_scores = dt.evaluate(expected[0], table_cases()[-1:]).overall[["relative_rmse", "r2"]]
    pd.testing.assert_frame_equal(scores, first_scores, rtol=0.01)


def test_a_change_of_units_only_scales_the_size_distribution(reference):
    got = outcome([in_micrometres_and_milliseconds(case) for case in drop_cases()], **CHEAP)
    expected = reference(drop_cases, "gru-fc")
    assert_same_outcome(got, expected, {"d32": 1e6, "IA": 1e12}, time_factor=1e3)
    edges = 1e6 * expected[1].sizes().diameter_to.to_numpy()
    assert got[1].sizes().diameter_to.to_numpy() == approx(edges)


@pytest.mark.parametrize("model", MODELS)
def test_the_order_of_columns_and_conditions_changes_nothing(model, reference):
    order = ["B2", "offset", "ND", "gap", "B0", "d32", "B1"]
    cases = [
        replace(case, table=case.table[order], conditions=dict(reversed(case.conditions.items())))
        for case in table_cases()
    ]
    got, expected = outcome(cases, **MODELS[model]), reference(table_cases, model)
    assert_same_outcome(got, expected)
    assert got[1].sizes().feature.tolist() == ["B0", "B1", "B2"]
    scores = dt.compare_forecasters([got[0], expected[0]], cases[-1:]).overall.relative_rmse
    first, second = scores.filter(like=model)
    assert first == approx(second, rel=1e-3)


def feature_table(case):
    return case.table.rename_axis("time").reset_index()


def volume_lists(case):
    lists = [str(step.tolist()) for step in case.volumes]
    return feature_table(case).assign(Volume=lists)


def row_per_drop(case, with_ids=False):
    rows = feature_table(case).assign(Volume=case.volumes).explode("Volume")
    rows = rows.astype(float)
    return rows.assign(RegionId=rows.groupby("time").cumcount()) if with_ids else rows


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "reversed.csv": lambda table, path: table.iloc[:, ::-1].to_csv(path, index=False),
    "fixed.csv": lambda table, path: table.to_csv(path, index=False, float_format="%.26f"),
    "german.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
}
LAYOUTS = {
    "features": feature_table,
    "lists": volume_lists,
    "rows": row_per_drop,
    "numbered rows": partial(row_per_drop, with_ids=True),
}


def through_files(cases, layout, form, folder):
    """Write each case to a file and read it back, keeping its name and conditions."""
    again = []
    for case in cases:
        path = folder / f"{case.name}.{form}"
        WRITERS[form](LAYOUTS[layout](case), path)
        (read,) = dt.read_cases(path)
        again.append(replace(read, name=case.name, conditions=case.conditions))
    return again


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_run_is_forecast_alike_from_any_file(layout, form, reference, tmp_path):
    make_cases = table_cases if layout == "features" else drop_cases
    model, _, _ = expected = reference(make_cases, "gru-fc")
    (case,) = through_files(make_cases()[-1:], layout, form, tmp_path)
    forecast = model.forecast(case, OBSERVED)
    assert_same_outcome((model, forecast, model.outlook(forecast, 0.2)), expected)
    assert forecast.notes == expected[1].notes
    assert forecast.truth == approx(expected[1].truth, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("layout", "form"), [("features", "xlsx"), ("lists", "tsv"), ("rows", "reversed.csv")]
)
def test_a_model_trains_alike_from_any_files(layout, form, reference, tmp_path):
    make_cases = table_cases if layout == "features" else drop_cases
    cases = through_files(make_cases(), layout, form, tmp_path)
    assert_same_outcome(outcome(cases, **CHEAP), reference(make_cases, "gru-fc"))


def with_header(cases, layout, header, folder):
    """Write the cases to files under this header, and read them back."""
    folder.mkdir()
    for case in cases:
        rows = LAYOUTS[layout](case).to_csv(index=False, header=False)
        (folder / f"{case.name}.csv").write_text(f"{header}\n{rows}")
    return dt.read_cases(folder)


NAMES = "time,ND,d32,B0,B1,B2,offset,gap"


@pytest.mark.parametrize(
    ("layout", "trained", "settings", "same_unit", "other_unit"),
    [
        (
            "features",
            NAMES,
            {"length_unit": "m"},
            NAMES.replace("d32", "d32 (m)"),
            NAMES.replace("d32", "d32 (µm)"),
        ),
        (
            "features",
            f"{NAMES}\ns,-,m,-,-,-,m,m",
            {},
            f"{NAMES.upper()}\ns,-,m,-,-,-,m,m",
            f"{NAMES.upper()}\ns,-,m,-,-,-,mm,m",
        ),
        ("lists", "time,IA,Volume (m3)", {}, "time,IA (m^2),Volume", "time,IA (mm2),Volume"),
        ("lists", "time,IA (mm2),Volume (m3)", {}, "time,IA,Volume (m³)", "time,IA,Volume (nL)"),
        ("rows", "time,IA,Volume (nL)", {}, "time,IA,Volume [nl]", "time,IA,Volume (pL)"),
        ("rows", "time,IA,Volume (µL)", {}, "time,IA,Volume (mm3)", "time,IA,Volume (m3)"),
        ("rows", "time,IA,Volume (nL)", {}, "time,IA,Volume", "time,IA,Volume (m3)"),
        ("rows", "time (s),IA,Volume", {}, "time (sec),IA,Volume", "time (ms),IA,Volume"),
    ],
    ids=["setting", "letter case", "area", "litres", "picolitres", "microlitres", "cubes", "time"],
)
def test_a_run_in_another_stated_unit_is_refused(
    layout, trained, settings, same_unit, other_unit, tmp_path
):
    cases = table_cases() if layout == "features" else drop_cases()
    training = with_header(cases[:3], layout, trained, tmp_path / "train")
    model = dt.train_forecaster(training, **CHEAP | {"epochs": 1} | settings)
    (same,) = with_header(cases[-1:], layout, same_unit, tmp_path / "same")
    (other,) = with_header(cases[-1:], layout, other_unit, tmp_path / "other")
    assert len(model.forecast(same, OBSERVED).values) == STEPS - OBSERVED
    with pytest.raises(dt.InputError, match="but the model's cases are in"):
        model.forecast(other, OBSERVED)
