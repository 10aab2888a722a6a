"""The paper's views of several finished cases."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import wasserstein_distance

from napari_droptrack.forecast.results import Forecast
from napari_droptrack.plots.figures import GREY, legend, text
from napari_droptrack.plots.forecasts import feature_label
from napari_droptrack.support.errors import InputError


def _rows(forecasts: Sequence[Forecast], feature: str | None = None) -> pd.DataFrame:
    table = pd.concat([forecast.table for forecast in forecasts], ignore_index=True)
    return table if feature is None else table[table.feature == feature]


def rollouts(axes: Axes, forecasts: Sequence[Forecast], feature: str) -> pd.DataFrame:
    """Lines are the truth and dots the forecast."""
    for forecast in forecasts:
        column = forecast.features.names.index(feature)
        known = np.vstack([forecast.observed, forecast.truth])[:, column]
        (line,) = axes.plot(known, linewidth=1, label=text(forecast.case))
        every = len(forecast.steps) // 40 + 1
        axes.plot(
            forecast.steps[::every], forecast.values[::every, column], ".", color=line.get_color()
        )
    axes.set(
        xlabel="step (lines: truth, dots: forecast)",
        ylabel=feature_label(forecasts[0].features, feature),
    )
    legend(axes, ncols=1 + len(forecasts) // 7)
    return _rows(forecasts, feature)


def parity(axes: Axes, forecasts: Sequence[Forecast]) -> pd.DataFrame:
    """All features together, each divided by its largest true value unless it is a share."""
    rows = _rows(forecasts).dropna(subset="truth")[["case", "step", "feature", "truth", "forecast"]]
    largest = rows.truth.abs().groupby(rows.feature).transform("max").replace(0, 1)
    rows["scale"] = largest.where(~rows.feature.isin(forecasts[0].features.shares), 1)
    ends = np.array([min((rows.truth / rows.scale).min(), 0), 0, 1])
    axes.fill_between(
        ends, 0.8 * ends, 1.2 * ends, color=GREY, alpha=0.25, linewidth=0, label="±20%"
    )
    axes.plot(ends, ends, color=GREY, linewidth=1)
    for case, own in rows.groupby("case", sort=False):
        axes.plot(
            own.truth / own.scale,
            own.forecast / own.scale,
            ".",
            markersize=2,
            label=text(str(case)),
            rasterized=True,
        )
    axes.set(xlabel="truth (relative)", ylabel="forecast (relative)")
    legend(axes, ncols=1 + len(forecasts) // 7, markerscale=4)
    return rows


def wasserstein(axes: Axes, forecasts: Sequence[Forecast]) -> pd.DataFrame:
    """Between the forecast and true size distributions, at steps that have drops."""
    features = forecasts[0].features
    if not features.shares:
        raise InputError("these cases have no size distribution")
    columns = [features.names.index(n) for n in features.shares]
    bins = range(len(features.shares))
    tables = []
    for forecast in forecasts:
        pairs = zip(forecast.values[:, columns], forecast.truth[:, columns].clip(0), strict=False)
        distances = [
            wasserstein_distance(bins, bins, a, b) if b.any() else np.nan for a, b in pairs
        ]
        steps = forecast.steps[: len(distances)]
        axes.plot(steps, distances, linewidth=1, label=text(forecast.case))
        tables.append(
            pd.DataFrame({"case": forecast.case, "step": steps, "wasserstein_bins": distances})
        )
    axes.set(xlabel="step", ylabel="Wasserstein distance (bins)")
    legend(axes, ncols=1 + len(forecasts) // 7)
    return pd.concat(tables)


def spread(axes: Axes, forecasts: Sequence[Forecast], feature: str) -> pd.DataFrame:
    """Does the perturbed ensemble widen where the forecast errs?"""
    rows = _rows(forecasts, feature)
    column = forecasts[0].features.names.index(feature)
    widths = [
        f.members[..., column].std(axis=0, ddof=1) for f in forecasts if f.members is not None
    ]
    rows = (
        rows[["case", "step"]]
        .assign(spread=np.concatenate(widths), residual=(rows.forecast - rows.truth).abs())
        .dropna()
    )
    for case, own in rows.groupby("case", sort=False):
        axes.plot(own.spread, own.residual, ".", markersize=3, label=text(str(case)))
    varies = rows.spread.std() > 0 and rows.residual.std() > 0
    pearson = rows.spread.corr(rows.residual) if varies else np.nan
    axes.set(xlabel="ensemble standard deviation", ylabel=f"absolute error in {text(feature)}")
    axes.set_title(f"Pearson's r = {pearson:.2f}", loc="left", fontsize="medium")
    legend(axes, ncols=1 + len(forecasts) // 7, markerscale=3)
    return rows.assign(pearson=pearson)


def errors(axes: Axes, metrics: pd.DataFrame) -> pd.DataFrame:
    """The model beside the baselines, feature by feature."""
    names = list(dict.fromkeys(metrics.feature))
    for index, (method, own) in enumerate(metrics.groupby("method", sort=False)):
        axes.bar(
            np.arange(len(own)) + 0.17 * (index - 2), own.relative_rmse, 0.17, label=str(method)
        )
    axes.set_xticks(range(len(names)), map(text, names), rotation=60)
    axes.set(ylabel="RMSE / range in training")
    legend(axes)
    return metrics
