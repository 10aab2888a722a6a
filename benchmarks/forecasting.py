"""Forecast accuracy, bands and speed: python benchmarks/forecasting.py [PART ...]"""

from dataclasses import replace

import numpy as np
import pandas as pd
from common import MIXERS, run, seconds, show

import napari_droptrack as dt
from napari_droptrack.forecast.bands import interval_score
from napari_droptrack.forecast.model import Forecaster, prepare
from napari_droptrack.forecast.settings import PAPER_MODELS
from napari_droptrack.simulate.mixers import simulate_campaign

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


def paper_networks():
    """test RMSE of the paper's networks with default settings, median of 3 seeds"""

    def without_calibration(train, validation, settings):  # which does not change a forecast
        model = Forecaster(prepare(train + validation, settings))
        list(model.predictor.epochs(np.arange(len(train + validation)) >= len(train)))
        return model

    on_test_cases(PAPER_MODELS, without_calibration)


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


def all_cases():
    """every published case, unseen by its model and its calibration; band on ND and IA"""
    rows = []
    for mixer, observed in (("static", 40), ("stirred", 50)):
        cases = [case for role in published(mixer) for case in role]
        made = [forecast for _, forecast in each_left_out(cases, observed)]
        flagged = sum(bool(f.cautions) for f in made)
        error = rmse([f.values - f.truth for f in made])
        rows.append(
            {
                "mixer": mixer,
                "cases": len(made),
                "rmse": error,
                **band(made, [0, 1]),
                "flagged": flagged,
            }
        )
    show(rows)


def raw():
    """raw 3-drop cases, each left out in turn, from 40 steps, in drops"""
    cases = dt.read_cases(MIXERS / "raw")
    (coarse,) = (case for case in cases if case.name == "Coarse_PM")
    models, made = zip(*each_left_out([c for c in cases if c is not coarse], 40), strict=True)
    truth = np.array([f.truth[:, 0] for f in made])
    mean_case = (truth.sum(axis=0) - truth) / (len(truth) - 1)
    error = rmse([f.values[:, 0] for f in made] - truth)
    row = {"nd_rmse": error, "mean_case_rmse": rmse(mean_case - truth), "mean_count": truth.mean()}
    show([row | band(made, 0) | {"flagged": sum(bool(f.cautions) for f in made)}])
    print("Coarse_PM:", models[0].forecast(coarse, 40).cautions)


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
            rows.append(row)
    show(rows)


def speed():
    """seconds for a stirred forecast of 385 steps, and the band's width as evidence grows"""
    train, validation, test = published("stirred")
    rows = []
    for name in ("default", "lstm-fc"):
        model = dt.train_forecaster(train, validation, model=name)
        row = {"model": name, "training": model.record["training_seconds"]}
        row["with_band"] = seconds(lambda m=model: m.forecast(test[0], 50), 9)
        row["with_200_members"] = seconds(lambda m=model: m.forecast(test[0], 50, spread=True), 9)
        widths = {
            n: band([model.forecast(c, n) for c in test], [0, 1])["width"]
            for n in (20, 50, 150, 300)
        }
        rows.append(row | pd.Series(widths).add_prefix("width_from_").to_dict())
    show(rows)


if __name__ == "__main__":
    run(default, paper_networks, all_cases, raw, conditions, speed)
