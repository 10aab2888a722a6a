import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import napari_droptrack as dt
from napari_droptrack import samples
from napari_droptrack.io.cases.series import write_case
from napari_droptrack.workflows import watching


@pytest.fixture
def files(mixer_cases, mixer_model, tmp_path):
    for index, case in enumerate(mixer_cases):
        write_case(
            case, tmp_path / "cases" / ("train" if index < 9 else "test") / f"{case.name}.csv"
        )
    write_case(mixer_cases[-1].head(15), tmp_path / "=running.csv")
    dt.save_forecaster(mixer_model, tmp_path / "model")
    return tmp_path


def test_train_and_predict_give_the_numbers_of_the_python_calls(droptrack, files):
    options = ["--model", "gru-fc", "--epochs", 3, "--observed", 15, "--block", 10, "--seed", 4]
    assert (
        droptrack("forecast", "train", files / "cases", "--out", files / "trained", *options)[0]
        == 0
    )
    assert (
        droptrack(
            "forecast", "predict", files / "trained", files / "=running.csv", "--out", files / "out"
        )[0]
        == 0
    )
    model = dt.train_forecaster(
        dt.read_cases(files / "cases/train"),
        model="gru-fc",
        epochs=3,
        observed=15,
        block=10,
        seed=4,
    )
    expected, table = (
        model.forecast(dt.read_cases(files / "=running.csv")[0]).table,
        pd.read_csv(files / "out/forecast.csv"),
    )
    assert list(table)[:6] == ["case", "step", "feature", "forecast", "lower", "upper"]
    assert (table.step.min(), table.step.max(), table.case[0]) == (15, 49, "'=running")
    assert table.upper.to_numpy() == approx(expected.upper.to_numpy())
    assert (
        "--overwrite"
        in droptrack("forecast", "train", files / "cases", "--out", files / "trained")[2]
    )


def test_a_caution_reaches_standard_error_and_the_summary(droptrack, files):
    status, _, error = droptrack(
        "forecast",
        "predict",
        files / "model",
        files / "=running.csv",
        "--out",
        files / "out",
        "--until",
        70,
        "--plot-format",
        "svg",
    )
    assert (status, "past the training cases" in error) == (0, True)
    assert json.loads((files / "out/summary.json").read_text())["cases"]["=running"]["cautions"]
    assert "past the training cases" in next((files / "out").glob("*ND.svg")).read_text()


def test_evaluation_stands_beside_baselines_with_the_papers_views(droptrack, files):
    status, printed, _ = droptrack(
        "forecast", "evaluate", files / "model", files / "cases", "--out", out := files / "out"
    )
    assert (status, "damped trend" in printed) == (0, True)
    table, metrics = (
        pd.read_csv(out / "forecast.csv").query("feature == 'ND'"),
        pd.read_csv(out / "metrics.csv", index_col=[0, 1]),
    )
    assert table.case.nunique() == 2
    assert metrics.rmse["model", "ND"] == approx(
        ((table.forecast - table.truth) ** 2).mean() ** 0.5
    )
    spread = pd.read_csv(out / "plot_spread_ND.csv")
    assert spread.pearson[0] == approx(spread.spread.corr(spread.residual))
    sizes = pd.read_csv(out / "plot_sizes.csv")
    distance = (sizes.forecast - sizes.truth).cumsum().abs().sum()
    assert pd.read_csv(out / "plot_wasserstein.csv").query("step == 49").wasserstein_bins.iloc[
        0
    ] == approx(distance, abs=1e-6)


def test_the_demo_model_serves_only_the_samples(droptrack, files):
    demo = samples.MIXERS["static"] / samples.FORECASTER
    status, _, error = droptrack(
        "forecast", "predict", demo, files / "=running.csv", "--out", files / "out"
    )
    assert (status, "synthetic samples only" in error, (files / "out").exists()) == (1, True, False)


def test_overwriting_touches_only_earlier_results_of_the_same_kind(droptrack, files):
    predict = [
        "forecast",
        "predict",
        files / "model",
        files / "=running.csv",
        "--overwrite",
        "--out",
    ]
    assert droptrack(*predict, files / "out", "--plot-format", "svg")[0] == 0
    (files / "out/plot_mine.png").touch()
    assert droptrack(*predict, files / "out")[0] == 0
    assert ((files / "out/plot_mine.png").exists(), list(files.glob("out/*.svg"))) == (True, [])
    (files / "droplets.csv").touch()
    assert "results of an analysis" in droptrack(*predict, files)[2]
    train = ["forecast", "train", files / "cases", "--overwrite", "--out", files / "=running.csv"]
    assert "is not a model" in droptrack(*train)[2]


def test_predict_leads_with_the_outlook_and_exports_the_sizes(
    droptrack, files, mixer_model, mixer_cases
):
    command = "forecast", "predict", files / "model", files / "=running.csv", "--out", files / "out"
    printed = droptrack(*command, "--tolerance", 0.2)[1]
    forecast = mixer_model.forecast(dt.read_cases(files / "=running.csv")[0])
    assert printed.startswith(str(mixer_model.outlook(forecast, 0.2)))
    outlook, sizes = (pd.read_csv(files / f"out/{name}.csv") for name in ("outlook", "sizes"))
    assert list(outlook)[:6] == [
        "case",
        "feature",
        "forecast",
        "lower",
        "upper",
        "within_tolerance",
    ]
    assert outlook.upper.to_numpy() == approx(forecast.upper[-1])
    assert (sizes.forecast.sum(), set(sizes.step)) == (approx(1), {49})
    diameters = np.cbrt(6 / np.pi * mixer_cases[-1].volumes[20])
    edges = [0, *sizes.diameter_to[:-1], np.inf]
    shares = mixer_model.features.values(mixer_cases[-1])[20, 3:]
    assert np.histogram(diameters, edges)[0] / len(diameters) == approx(shares)
    assert "a share" in droptrack(*command, "--tolerance", 10, "--overwrite")[2]


@pytest.mark.parametrize(("option", "updates"), [([], 3), (["--stop", "--tolerance", 0.9], 2)])
def test_watch_follows_a_file_to_its_end(
    option, updates, droptrack, files, mixer_cases, monkeypatch
):
    write_case(mixer_cases[-1], run := files / "run.csv")
    lines = run.read_text().splitlines(keepends=True)
    texts = ["".join(lines[:n]) for n in (1, 4, 45, 48, 51)]
    texts[2] += lines[45][:60]
    run.write_text(texts.pop(0))
    monkeypatch.setattr(watching.time, "sleep", lambda _: run.write_text(texts.pop(0)))
    status, printed, error = droptrack(
        "forecast", "watch", files / "model", run, "--out", files / "out", *option
    )
    assert (status, printed.count("Ends at"), "half-written" in error) == (0, updates, True)
    assert ("has reached step 49" in printed) == (not option)
    assert pd.read_csv(files / "out/forecast.csv").step.min() == (44 if option else 49)


def test_what_if_needs_a_model_with_conditions(droptrack, files):
    (files / "try.csv").write_text("case,speed,surfactant\nknown,1,0.4\nfar,1.6,0.4\n")
    options = "--conditions", files / "try.csv", "--out", files / "out"
    assert "without operating" in droptrack("forecast", "what-if", files / "model", *options)[2]
    folder = samples.MIXERS["stirred"]
    droptrack(
        "forecast",
        "train",
        folder,
        "--conditions",
        folder / "conditions.csv",
        "--out",
        files / "trained",
    )
    status, _, error = droptrack("forecast", "what-if", files / "trained", *options)
    assert (status, "conditions cut the error" in error) == (0, True)
    assert pd.read_csv(files / "out/ranking.csv").case.tolist() == ["known", "far"]
    assert pd.read_csv(files / "out/forecast.csv").step.min() == 0


def test_compare_scores_models_on_cases_that_none_has_seen(droptrack, files):
    status, _, error = droptrack(
        *("forecast", "compare", files / "cases/train", "--out", files / "out"),
        *("--models", "default,gru-fc", "--epochs", 2),
    )
    scores = pd.read_csv(files / "out/comparison.csv", index_col="method")
    assert (status, len(scores), "was in training" in error) == (0, 6, False)
    rows = pd.read_csv(files / "out/forecast.csv").query("model == 'gru-fc'")
    assert rows.case.nunique() == 2
    assert scores.rmse["gru-fc"] == approx(((rows.forecast - rows.truth) ** 2).mean() ** 0.5)
