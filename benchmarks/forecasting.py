"""Forecast accuracy, bands and speed: python benchmarks/forecasting.py [PART ...]"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import MIXERS, SHARED, run, seconds, show

import napari_droptrack as dt
from napari_droptrack.forecast.bands import interval_score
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
ROLES = ("train", "validation", "test")


def published(mixer):
    return [dt.read_cases(MIXERS / "published" / mixer / role) for role in ROLES]


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def on_test_cases(models, fit):
    rows = []
    for mixer in ("static", "stirred"):
        train, validation, test = published(mixer)
        for name in models:
            errors = []
            for seed in range(3):
                model = fit(train, validation, dt.ForecastSettings(model=name, seed=seed))
                made = [model.forecast(case, model.settings.observed) for case in test]
                errors.append(rmse([f.values - f.truth for f in made]))
            seeds = " ".join(f"{error:.4f}" for error in errors)
            rows.append({"mixer": mixer, "model": name, "rmse": np.median(errors), "seeds": seeds})
        print(mixer, dt.evaluate(model, test).overall.rmse.drop("model").round(4).to_dict())
    show(rows)


def default():
    """test RMSE of the default model, median of 3 seeds, and of the baselines"""
    on_test_cases(["default"], dt.train_forecaster)


def uncalibrated(train, validation, settings):
    """Only the network that forecasts is trained, which does not change a forecast."""
    library, held_out, *_ = prepare(train, validation, settings)
    model = Forecaster(library)
    with limited_cores(1):
        list(model.predictor.epochs(held_out))
    return model


def paper_networks():
    """test RMSE of the paper's networks with default settings, median of 3 seeds"""
    on_test_cases(PAPER_MODELS, uncalibrated)


def presets():
    """test RMSE and Table 4's R² of the paper's networks with its Table 2, from one seed"""
    rows = []
    for mixer in ("static", "stirred"):
        train, validation, test = published(mixer)
        for name in PAPER_MODELS:
            model = uncalibrated(train, validation, dt.preset(mixer, name))
            metrics = dt.evaluate(model, test).metrics.query("method == 'model'")
            r2 = metrics.set_index("paper_name").paper_r2[
                ["overall", "ND", "IA", "B3", "B5", "B6", "B8"]
            ]
            rows.append({"mixer": mixer, "model": name, "rmse": metrics.rmse.iloc[0], **r2})
            show(rows[-1:])


def hard_forecasts():
    """small synthetic campaigns with known answers"""
    names = list(hard_cases.CASES)
    show(
        dict(zip(("case", "holds", "figure"), (name, *hard_cases.CASES[name]()), strict=True))
        for name in names[names.index("few_cases") :]
    )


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
            models = (dt.train_forecaster(draw(count, seed)) for seed in range(10))
            made = [
                m.forecast(case, 20) for n, m in enumerate(models) for case in draw(30, 200 + n)
            ]
            row[f"from_{count}"] = band(made, slice(None))["coverage"]
        rows.append(row)
    show(rows)


def each_left_out(cases, observed, **settings):
    for case in cases:
        model = dt.train_forecaster([other for other in cases if other is not case], **settings)
        yield model, model.forecast(case, observed, until=min(map(len, cases)) - 1)


def band(made, columns):
    lower, upper, truth = (
        np.array([getattr(f, part)[:, columns] for f in made])
        for part in ("lower", "upper", "truth")
    )
    return {
        "coverage": np.mean((lower <= truth) & (truth <= upper)),
        "width": np.mean(upper - lower),
        "interval_score": interval_score(lower, upper, truth, 0.95).mean(),
    }


def stops(models, cases, starts):
    """Of the quantities called within 10%, and of the runs that may stop: how many end so."""
    tables = []
    for model, case in zip(models, cases, strict=True):
        for observed in starts:
            outlook = model.outlook(
                made := model.forecast(case, observed, min(model.last_step, len(case) - 1))
            )
            within = np.abs(made.truth[-1] / made.values[-1] - 1) <= 0.1
            own = outlook.table.assign(right=within).loc[outlook.quantities.index]
            tables.append(
                own.assign(stop=outlook.may_stop, all_right=own.right.all(), run=len(tables))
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
        cases = [case for role in published(mixer) for case in role]
        models, made = zip(*each_left_out(cases, observed), strict=True)
        row = {"mixer": mixer, "cases": len(made), "rmse": rmse([f.values - f.truth for f in made])}
        row |= band(made, [0, 1]) | {"flagged": sum(bool(f.cautions) for f in made)}
        starts = np.linspace(observed, len(cases[0]) - 5, 8).astype(int).tolist()
        rows.append(row | stops(models, cases, starts))
    show(rows)


def raw_cases():
    cases = dt.read_cases(MIXERS / "raw")
    (coarse,) = (case for case in cases if case.name == "Coarse_PM")
    return [case for case in cases if case is not coarse], coarse


def raw():
    """raw 3-drop cases, each left out in turn, from 40 steps, in drops"""
    cases, coarse = raw_cases()
    rows = []
    for extra in ([], [coarse]):
        models = [
            dt.train_forecaster([*(c for c in cases if c is not own), *extra]) for own in cases
        ]
        made = [
            m.forecast(c, 40, min(map(len, cases)) - 1) for m, c in zip(models, cases, strict=True)
        ]
        truth = np.array([f.truth[:, 0] for f in made])
        mean_case = (truth.sum(axis=0) - truth) / (len(truth) - 1)
        row = {
            "with_Coarse_PM": bool(extra),
            "nd_rmse": rmse([f.values[:, 0] for f in made] - truth),
        }
        row |= {"mean_case_rmse": rmse(mean_case - truth), "mean_count": truth.mean()}
        row |= band(made, 0) | {"flagged": sum(bool(f.cautions) for f in made)}
        rows.append(row | stops(models, cases, range(40, 118, 4)))
    show(rows)
    print(models[0].notes, models[0].forecast(coarse, 40).cautions)


def as_a_solver_leaves_it(case, rng):
    """With a restart, times off by up to 0.2 steps, and a tenth of the outputs missing."""
    rows = np.sort(rng.choice(np.arange(1, len(case)), round(0.9 * len(case)) - 1, replace=False))
    restart = rng.integers(20, 40)
    rows = np.concatenate([[0], rows[: restart + 6], rows[restart:]])
    times = case.times + rng.uniform(-0.2, 0.2, len(case)) * case.time_step * (case.times > 0)
    with tempfile.TemporaryDirectory() as folder:
        write_case(replace(case, table=case.table.set_axis(times)), path := Path(folder, "run.csv"))
        header, *lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join([header, *(lines[row] for row in rows)]))
        return replace(dt.read_cases(path)[0], name=case.name)


def messy():
    """the change in % of a raw case's final forecast, when files are as a solver leaves them"""
    cases, _ = raw_cases()
    rng = np.random.default_rng(0)
    spoiled = [as_a_solver_leaves_it(case, rng) for case in cases]
    rows = []
    for index, case in enumerate(cases):
        clean, other = (
            dt.train_forecaster(own[:index] + own[index + 1 :]) for own in (cases, spoiled)
        )
        for observed in (40, 70, 100):
            final = clean.forecast(case, observed, 110).values[-1, :2]
            for which, model in (("the run", clean), ("all files", other)):
                change = model.forecast(spoiled[index], observed, 110).values[-1, :2] / final - 1
                rows.append(
                    {"spoiled": which, "observed": observed, "change": 100 * np.abs(change).max()}
                )
    show(
        pd.DataFrame(rows)
        .groupby(["spoiled", "observed"])
        .change.agg(["median", "max"])
        .reset_index()
    )


def conditions():
    """what operating conditions gain on synthetic mixers: 16 training and 20 test cases"""
    rows = []
    for kind in ("stirred", "static"):
        cases = simulate_campaign(kind, 36, seed=100)
        for known in (False, True):
            given = [case if known else replace(case, conditions={}) for case in cases]
            model = dt.train_forecaster(given[:16])
            row = {"mixer": kind, "conditions": known}
            for observed in (10, 30):
                made = [model.forecast(case, observed) for case in given[16:]]
                row[f"nd_rmse_from_{observed}"] = rmse([(f.values - f.truth)[:, 0] for f in made])
            if known:
                tried = model.what_if({case.name: case.conditions for case in given[16:]})
                truths = {case.name: model.features.values(case) for case in given[16:]}
                made = [replace(f, truth=truths[f.case]) for f in tried.forecasts]
                row["what_if_rmse"] = rmse([(f.values - f.truth)[:, 0] for f in made])
                row["what_if_coverage"] = band(made, [0, 1, 2])["coverage"]
            rows.append(row)
    show(rows)


def raw_conditions():
    """ND RMSE on the raw cases, each left out, without and with conditions"""
    cases, _ = raw_cases()
    names = ("beta", "log_Bi")
    told = [
        replace(c, conditions=dict(zip(names, RAW_CONDITIONS[c.name], strict=True))) for c in cases
    ]
    rows = []
    for given in (cases, told):
        models = [model for model, _ in each_left_out(given, 40)]
        row = {"conditions": given is told}
        for observed in (1, 40, 70):
            made = [m.forecast(c, observed, 117) for m, c in zip(models, given, strict=True)]
            row[f"from_{observed}"] = rmse([(f.values - f.truth)[:, 0] for f in made])
        rows.append(row)
    show(rows)


def training():
    """seconds to train: beside a busy process, and on four long synthetic cases"""
    train, validation, _ = published("stirred")
    rows = []
    for name in ("default", "lstm-fc"):
        idle = seconds(lambda n=name: dt.train_forecaster(train, validation, model=n), 3)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                beside = seconds(lambda n=name: dt.train_forecaster(train, validation, model=n), 3)
            finally:
                busy.kill()
        rows.append({"model": name, "idle": idle, "busy": beside, "ratio": beside / idle})
    show(rows)
    rows = []
    for steps in (2000, 20_000):
        walks = np.random.default_rng(0).normal(size=(5, steps, 200)).cumsum(axis=1)
        *cases, new = (
            dt.Case(f"{i}", pd.DataFrame(w).add_prefix("f")) for i, w in enumerate(walks)
        )
        model = dt.train_forecaster(cases)
        row = {
            "steps": steps,
            "features": 200,
            "training": seconds(lambda c=cases: dt.train_forecaster(c)),
        }
        rows.append(row | {"outlook": seconds(lambda m=model, n=new: m.outlook(m.forecast(n, 50)))})
    show(rows)


def speed():
    """seconds for a stirred forecast of 385 steps, and the band's width as evidence grows"""
    train, validation, test = published("stirred")
    rows = []
    for name in ("default", "lstm-fc"):
        model = dt.train_forecaster(train, validation, model=name)
        row = {"model": name, "training": model.record["training_seconds"]}
        starts = iter(range(41, 50))  # each is calibrated anew
        row["with_band"] = seconds(lambda m=model, s=starts: m.forecast(test[0], next(s)), 9)
        row["outlook"] = seconds(lambda m=model: m.outlook(m.forecast(test[0], 50)))
        row["with_200_members"] = seconds(lambda m=model: m.forecast(test[0], 50, spread=True), 9)
        widths = {
            n: band([model.forecast(c, n) for c in test], [0, 1])["width"]
            for n in (20, 50, 150, 300)
        }
        rows.append(row | pd.Series(widths).add_prefix("width_from_").to_dict())
    show(rows)


if __name__ == "__main__":
    run(
        default,
        paper_networks,
        presets,
        all_cases,
        raw,
        messy,
        hard_forecasts,
        coverage,
        conditions,
        raw_conditions,
        training,
        speed,
    )
