"""Plots of one case's forecast."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.plots.figures import BLUE, GREEN, GREY, ORANGE, PINK, legend, text
from napari_droptrack.support.errors import InputError

SPREAD = "perturbation spread (paper)"


def feature_label(features: Features, name: str) -> str:
    unit = features.length_unit
    labels = {
        "ND": "drop count" if features.edges else "ND",
        "IA": f"interfacial area ({unit}²)" if unit else "IA",
        "d32": f"d32 ({unit})" if unit else "d32",
    }
    return text(labels.get(name, f"share of drops in {name}" if name in features.shares else name))


def _frame(axes: Axes, forecast: Forecast, feature: str) -> pd.DataFrame:
    """Draw what was observed, the truth and any caution. Returns the feature's rows."""
    table = forecast.table
    rows = table[table.feature == feature]
    observed = forecast.observed[:, forecast.features.names.index(feature)]
    axes.plot(observed, color=GREEN, label="observed")
    if len(forecast.truth):
        axes.plot(rows.step, rows.truth, "--", color=GREY, label="truth", zorder=3)
    axes.set(xlabel="step", ylabel=feature_label(forecast.features, feature))
    axes.set_title(text(forecast.case), loc="left", fontsize="medium")
    if forecast.cautions:
        width = int(15 * axes.figure.bbox_inches.width)  # type: ignore[union-attr]
        lines = "\n".join(textwrap.fill(f"⚠ {caution}", width) for caution in forecast.cautions)
        axes.figure.suptitle(text(lines), color=PINK, fontsize="small")
    seen = pd.DataFrame(
        {"case": forecast.case, "step": range(len(observed)), "feature": feature, "truth": observed}
    )
    return pd.concat([seen, rows], ignore_index=True)


def _spread(axes: Axes, rows: pd.DataFrame) -> None:
    if "spread_lower" in rows:
        axes.fill_between(
            rows.step,
            rows.spread_lower,
            rows.spread_upper,
            color=ORANGE,
            alpha=0.35,
            linewidth=0,
            label=SPREAD,
        )


def rollout(axes: Axes, forecast: Forecast, feature: str) -> pd.DataFrame:
    rows = _frame(axes, forecast, feature)
    covered = forecast.coverage[forecast.features.names.index(feature)]
    band = forecast.band_name
    band += f"\n(covered {covered:.0%} on {forecast.calibration_cases} left-out cases)"
    axes.plot(rows.step, rows.forecast, color=BLUE, label="forecast", zorder=4)
    axes.fill_between(
        rows.step, rows.lower, rows.upper, color=BLUE, alpha=0.25, linewidth=0, label=band
    )
    _spread(axes, rows)
    legend(axes)
    return rows


def ensemble(axes: Axes, forecast: Forecast, feature: str) -> pd.DataFrame:
    """The paper's 200 rollouts from noisy copies of the observed steps."""
    if forecast.members is None:
        raise InputError("this forecast was made without its perturbed ensemble")
    rows = _frame(axes, forecast, feature)
    members = forecast.members[..., forecast.features.names.index(feature)]
    axes.plot(forecast.steps, members.T, color=ORANGE, alpha=0.06, linewidth=0.6)
    _spread(axes, rows)
    axes.plot(rows.step, rows.forecast, color=BLUE, label="forecast")
    legend(axes)
    named = pd.DataFrame(members.T, forecast.steps).add_prefix("member_")
    return rows.join(named, on="step")


def size_histogram(axes: Axes, forecast: Forecast, step: int) -> pd.DataFrame:
    shares = list(forecast.features.shares)
    table = forecast.table
    if not shares:
        raise InputError("these cases have no size distribution")
    step = int(np.clip(step, forecast.steps[0], forecast.steps[-1]))
    rows = table[table.step == step].set_index("feature").loc[shares].reset_index()
    band = [rows.forecast - rows.lower, rows.upper - rows.forecast]
    axes.bar(
        rows.index - 0.2, rows.forecast, 0.4, yerr=band, color=BLUE, ecolor=GREY, label="forecast"
    )
    if rows.truth.notna().any():
        axes.bar(rows.index + 0.2, rows.truth, 0.4, color=GREY, label="truth")
    axes.set_xticks(rows.index, shares)
    axes.set(xlabel="size bin, small to large", ylabel="share of drops")
    axes.set_title(f"{text(forecast.case)}, step {step}", loc="left", fontsize="medium")
    legend(axes)
    return rows
