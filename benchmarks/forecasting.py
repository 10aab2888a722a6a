"""Forecast accuracy, bands and speed: python benchmarks/forecasting.py [PART ...]

A case is one simulation run, and a band is a prediction interval. "The paper" is the mixer paper
that docs/methods.md cites. Its data come as "published" tables of features, and as "raw" drop
volumes. Each part is a function, whose docstring is the heading of its table.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import MIXERS, SHARED, run, seconds, show

import napari_droptrack as dt
from napari_droptrack.forecast.bands import interval_score
from napari_droptrack.forecast.data.cases import ROLES
from napari_droptrack.forecast.fitting import prepare
from napari_droptrack.forecast.model import Forecaster
from napari_droptrack.forecast.settings import PAPER_MODELS
from napari_droptrack.io.cases.series import write_case
from napari_droptrack.simulate.mixers import simulate_campaign
from napari_droptrack.support.devices import limited_cores

sys.path.insert(0, str(SHARED / "tools"))
import hard_cases

# β and log10(Bi) as the raw cases' names give them. Where they do not, 0.7 and -1 are assumed.
RAW_CONDITIONS = {
    "3_drop": (0, -1),
    "b03": (0.3, -1),
    "b09": (0.9, -1),
    "bi001": (0.7, -2),
    "bi01": (0.7, -1),
    "bi1": (0.7, 0),
    "da01": (0.7, -1),
}
ND, IA, D32 = range(3)  # the columns of the drop count, interfacial area and Sauter diameter


def published_cases(mixer):
    return [dt.read_cases(MIXERS / "published" / mixer / role) for role in ROLES]


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def count_rmse(forecasts):
    return rmse([(forecast.values - forecast.truth)[:, ND] for forecast in forecasts])


def count_flagged(forecasts):
    return sum(bool(forecast.cautions) for forecast in forecasts)


def score_on_test_cases(models, fit):
    rows = []
    for mixer in ("static", "stirred"):
        train, validation, test = published_cases(mixer)
        for name in models:
            errors = []
            for seed in range(3):
                model = fit(train, validation, dt.ForecastSettings(model=name, seed=seed))
                forecasts = [model.forecast(case, model.settings.observed) for case in test]
                errors.append(rmse([forecast.values - forecast.truth for forecast in forecasts]))
            seeds = " ".join(f"{error:.4f}" for error in errors)
            rows.append({"mixer": mixer, "model": name, "rmse": np.median(errors), "seeds": seeds})
        print(mixer, dt.evaluate(model, test).overall.rmse.drop("model").round(4).to_dict())
    show(rows)


def default():
    """test RMSE of the default model, median of 3 seeds, and of the baselines"""
    score_on_test_cases(["default"], dt.train_forecaster)


def train_without_band(train, validation, settings):
    """Train only the network that forecasts, which gives the same forecasts in less time."""
    prepared = prepare(train, validation, settings)
    model = Forecaster(prepared.training_set)
    with limited_cores(1):
        list(model.predictor.train_network(prepared.is_validation))
    return model


def paper_networks():
    """test RMSE of the paper's networks with default settings, median of 3 seeds"""
    score_on_test_cases(PAPER_MODELS, train_without_band)


def presets():
    """test RMSE and Table 4's R² of the paper's networks with its Table 2, from one seed"""
    rows = []
    for mixer in ("static", "stirred"):
        train, validation, test = published_cases(mixer)
        for name in PAPER_MODELS:
            model = train_without_band(train, validation, dt.preset(mixer, name))
            metrics = dt.evaluate(model, test).metrics.query("method == 'model'")
            table_4_features = ["overall", "ND", "IA", "B3", "B5", "B6", "B8"]
            r2 = metrics.set_index("paper_name").paper_r2[table_4_features]
            rows.append({"mixer": mixer, "model": name, "rmse": metrics.rmse.iloc[0], **r2})
            show(rows[-1:])


def hard_forecasts():
    """small synthetic campaigns with known answers"""
    names = list(hard_cases.CASES)
    rows = []
    for name in names[names.index("few_cases") :]:
        holds, figure = hard_cases.CASES[name]()
        rows.append({"case": name, "holds": holds, "figure": figure})
    show(rows)


def coverage():
    """what the 95% band holds of 30 new synthetic cases, over ten draws of both sets"""
    kinds = {
        "saturating walks": lambda count, seed: hard_cases.cases(hard_cases.runs(count, seed)),
        "stirred mixers": lambda count, seed: [
            replace(case, conditions={})
            for case in simulate_campaign("stirred", count, 60, seed=100 * seed)
        ],
    }
    rows = []
    for kind, draw in kinds.items():
        row = {"cases": kind}
        for count in (3, 6, 12, 25):
            forecasts = []
            for seed in range(10):
                model = dt.train_forecaster(draw(count, seed))
                forecasts += [model.forecast(case, 20) for case in draw(30, 200 + seed)]
            row[f"from_{count}"] = band_scores(forecasts, slice(None))["coverage"]
        rows.append(row)
    show(rows)


def train_without_each(cases, observed, **settings):
    """Yield, for each case, a model trained on the others and its forecast of that case."""
    for case in cases:
        model = dt.train_forecaster([other for other in cases if other is not case], **settings)
        yield model, model.forecast(case, observed, until=min(map(len, cases)) - 1)


def band_scores(forecasts, columns):
    lower, upper, truth = (
        np.array([getattr(forecast, part)[:, columns] for forecast in forecasts])
        for part in ("lower", "upper", "truth")
    )
    return {
        "coverage": np.mean((lower <= truth) & (truth <= upper)),
        "width": np.mean(upper - lower),
        "interval_score": interval_score(lower, upper, truth, 0.95).mean(),
    }


def stopping_scores(models, cases, starts):
    """Count the quantities called within 10% and the runs that may stop, and how many end so."""
    tables = []
    for model, case in zip(models, cases, strict=True):
        for observed in starts:
            forecast = model.forecast(case, observed, min(model.last_step, len(case) - 1))
            outlook = model.outlook(forecast)
            within = np.abs(forecast.truth[-1] / forecast.values[-1] - 1) <= 0.1
            rows = outlook.table.assign(right=within).loc[outlook.quantities.index]
            tables.append(
                rows.assign(stop=outlook.may_stop, all_right=rows.right.all(), run=len(tables))
            )
    table = pd.concat(tables)
    called, stopped = table.query("within_tolerance"), table.query("stop").drop_duplicates("run")
    return {
        "called": len(called),
        "called_right": called.right.mean(),
        "stopped": len(stopped),
        "stopped_right": stopped.all_right.mean(),
    }


def all_cases():
    """every published case, unseen by its model and its calibration; band on ND and IA"""
    rows = []
    for mixer, observed in (("static", 40), ("stirred", 50)):
        cases = [case for role in published_cases(mixer) for case in role]
        models, forecasts = zip(*train_without_each(cases, observed), strict=True)
        row = {
            "mixer": mixer,
            "cases": len(forecasts),
            "rmse": rmse([forecast.values - forecast.truth for forecast in forecasts]),
        }
        row |= band_scores(forecasts, [ND, IA])
        row["flagged"] = count_flagged(forecasts)
        starts = np.linspace(observed, len(cases[0]) - 5, 8).astype(int).tolist()
        rows.append(row | stopping_scores(models, cases, starts))
    show(rows)


def raw_cases():
    """Return the raw cases that start from three drops, and the one that is unlike them."""
    cases = dt.read_cases(MIXERS / "raw")
    (coarse,) = (case for case in cases if case.name == "Coarse_PM")
    return [case for case in cases if case is not coarse], coarse


def raw():
    """raw 3-drop cases, each left out in turn, from 40 steps, in drops"""
    cases, coarse = raw_cases()
    rows = []
    for extra in ([], [coarse]):
        models = [
            dt.train_forecaster([*(other for other in cases if other is not case), *extra])
            for case in cases
        ]
        forecasts = [
            model.forecast(case, 40, min(map(len, cases)) - 1)
            for model, case in zip(models, cases, strict=True)
        ]
        truth = np.array([forecast.truth[:, ND] for forecast in forecasts])
        mean_case = (truth.sum(axis=0) - truth) / (len(truth) - 1)
        row = {"with_Coarse_PM": bool(extra), "nd_rmse": count_rmse(forecasts)}
        row |= {"mean_case_rmse": rmse(mean_case - truth), "mean_count": truth.mean()}
        row |= band_scores(forecasts, ND)
        row["flagged"] = count_flagged(forecasts)
        rows.append(row | stopping_scores(models, cases, range(40, 118, 4)))
    show(rows)
    print(models[0].notes, models[0].forecast(coarse, 40).cautions)


def each_raw_case():
    """the share of each left-out raw case's ND and d32 that the band holds; * has a caution"""
    cases, _ = raw_cases()
    rows = []
    for case, (model, _) in zip(cases, train_without_each(cases, 40), strict=True):
        row = {"case": case.name}
        columns = model.features.mask(["ND", "d32"])
        for observed in range(20, 111, 10):
            forecast = model.forecast(case, observed, min(map(len, cases)) - 1)
            held = band_scores([forecast], columns)["coverage"]
            row[f"from_{observed}"] = f"{held:.0%}{'*' * bool(forecast.cautions)}"
        rows.append(row)
    show(rows)


def spoil_as_a_solver_would(case, rng):
    """Add a restart to a case, shift its times by up to 0.2 steps, and drop a tenth of its rows."""
    rows = np.sort(rng.choice(np.arange(1, len(case)), round(0.9 * len(case)) - 1, replace=False))
    restart = rng.integers(20, 40)
    rows = np.concatenate([[0], rows[: restart + 6], rows[restart:]])  # six rows come twice
    jitter = rng.uniform(-0.2, 0.2, len(case)) * case.time_step
    times = np.where(case.times > 0, case.times + jitter, case.times)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.csv")
        write_case(replace(case, table=case.table.set_axis(times)), path)
        header, *lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join([header, *(lines[row] for row in rows)]))
        return replace(dt.read_cases(path)[0], name=case.name)


def messy():
    """the change in % of a raw case's final forecast, when files are as a solver leaves them"""
    cases, _ = raw_cases()
    rng = np.random.default_rng(0)
    messy_cases = [spoil_as_a_solver_would(case, rng) for case in cases]
    rows = []
    for index, case in enumerate(cases):
        clean_model = dt.train_forecaster(cases[:index] + cases[index + 1 :])
        messy_model = dt.train_forecaster(messy_cases[:index] + messy_cases[index + 1 :])
        for observed in (40, 70, 100):
            clean_end = clean_model.forecast(case, observed, until=110).values[-1, [ND, IA]]
            for spoiled, model in (("the run", clean_model), ("all files", messy_model)):
                forecast = model.forecast(messy_cases[index], observed, until=110)
                change = 100 * np.abs(forecast.values[-1, [ND, IA]] / clean_end - 1).max()
                rows.append({"spoiled": spoiled, "observed": observed, "change": change})
    changes = pd.DataFrame(rows).groupby(["spoiled", "observed"]).change
    show(changes.agg(["median", "max"]).reset_index())


def conditions():
    """what operating conditions gain on synthetic mixers: 16 training and 20 test cases"""
    rows = []
    for kind in ("stirred", "static"):
        cases = simulate_campaign(kind, 36, seed=100)
        for has_conditions in (False, True):
            given = [case if has_conditions else replace(case, conditions={}) for case in cases]
            model = dt.train_forecaster(given[:16])
            row = {"mixer": kind, "conditions": has_conditions}
            for observed in (10, 30):
                forecasts = [model.forecast(case, observed) for case in given[16:]]
                row[f"nd_rmse_from_{observed}"] = count_rmse(forecasts)
            if has_conditions:
                what_if = model.what_if({case.name: case.conditions for case in given[16:]})
                truths = {case.name: model.features.values(case) for case in given[16:]}
                forecasts = [
                    replace(forecast, truth=truths[forecast.case]) for forecast in what_if.forecasts
                ]
                row["what_if_rmse"] = count_rmse(forecasts)
                row["what_if_coverage"] = band_scores(forecasts, [ND, IA, D32])["coverage"]
            rows.append(row)
    show(rows)


def raw_conditions():
    """ND RMSE on the raw cases, each left out, without and with conditions"""
    cases, _ = raw_cases()
    names = ("beta", "log_Bi")
    with_conditions = [
        replace(case, conditions=dict(zip(names, RAW_CONDITIONS[case.name], strict=True)))
        for case in cases
    ]
    rows = []
    for given in (cases, with_conditions):
        models = [model for model, _ in train_without_each(given, 40)]
        row = {"conditions": given is with_conditions}
        for observed in (1, 40, 70):
            forecasts = [
                model.forecast(case, observed, until=117)
                for model, case in zip(models, given, strict=True)
            ]
            row[f"from_{observed}"] = count_rmse(forecasts)
        rows.append(row)
    show(rows)


def outlook_from_step_50(model, case):
    return model.outlook(model.forecast(case, 50))


def training():
    """seconds to train: beside a busy process, and on four long synthetic cases"""
    train, validation, _ = published_cases("stirred")
    rows = []
    for name in ("default", "lstm-fc"):
        fit = partial(dt.train_forecaster, train, validation, model=name)
        idle = seconds(fit, 3)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                beside = seconds(fit, 3)
            finally:
                busy.kill()
        rows.append({"model": name, "idle": idle, "busy": beside, "ratio": beside / idle})
    show(rows)
    rows = []
    for steps in (2000, 20_000):
        walks = np.random.default_rng(0).normal(size=(5, steps, 200)).cumsum(axis=1)
        *cases, new = (
            dt.Case(f"{index}", pd.DataFrame(walk).add_prefix("f"))
            for index, walk in enumerate(walks)
        )
        model = dt.train_forecaster(cases)
        row = {
            "steps": steps,
            "features": 200,
            "training": seconds(partial(dt.train_forecaster, cases)),
        }
        rows.append(row | {"outlook": seconds(partial(outlook_from_step_50, model, new))})
    show(rows)


def speed():
    """seconds for a stirred forecast of 385 steps, and the band's width as evidence grows"""
    train, validation, test = published_cases("stirred")
    rows = []
    for name in ("default", "lstm-fc"):
        model = dt.train_forecaster(train, validation, model=name)
        row = {"model": name, "training": model.record["training_seconds"]}
        starts = iter(range(41, 50))  # each is calibrated anew
        row["with_band"] = seconds(
            lambda model=model, starts=starts: model.forecast(test[0], next(starts)), 9
        )
        row["outlook"] = seconds(partial(outlook_from_step_50, model, test[0]))
        row["with_200_members"] = seconds(partial(model.forecast, test[0], 50, spread=True), 9)
        for observed in (20, 50, 150, 300):
            forecasts = [model.forecast(case, observed) for case in test]
            row[f"width_from_{observed}"] = band_scores(forecasts, [ND, IA])["width"]
        rows.append(row)
    show(rows)


if __name__ == "__main__":
    run(
        default,
        paper_networks,
        presets,
        all_cases,
        raw,
        each_raw_case,
        messy,
        hard_forecasts,
        coverage,
        conditions,
        raw_conditions,
        training,
        speed,
    )
