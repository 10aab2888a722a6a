"""Plots of one case's forecast."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from napari_droptrack.forecast import wording
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.plots import figures, series
from napari_droptrack.plots.figures import BLUE, GREEN, GREY, ORANGE, PINK, text
from napari_droptrack.support.errors import InputError

SPREAD = "perturbation spread (paper)"
MOST_PANELS = 6


def _times(forecast: Forecast) -> np.ndarray:
    """Of the observed steps."""
    return forecast.features.clock.time(np.arange(len(forecast.observed)))


def _rows(forecast: Forecast, feature: str) -> pd.DataFrame:
    return forecast.table[forecast.table.feature == feature]


def _head(axes: Axes, forecast: Forecast) -> None:
    """The case's name over the whole figure, and any caution."""
    width = int(14 * axes.figure.bbox_inches.width)  # type: ignore[union-attr]
    lines = [forecast.case, *(textwrap.fill(f"⚠ {own}", width) for own in forecast.cautions)]
    title = axes.figure.suptitle(text("\n".join(lines)), fontsize="medium")
    if forecast.cautions:
        title.set(color=PINK, fontsize="small")


def _course(axes: Axes, forecast: Forecast, feature: str) -> pd.DataFrame:
    """What was observed, the truth, the forecast and its spread. Returns the feature's rows."""
    rows = _rows(forecast, feature)
    observed = forecast.observed[:, forecast.features.names.index(feature)]
    if len(observed):
        axes.plot(_times(forecast), observed, color=GREEN, label="observed", zorder=4)
    if len(forecast.truth):
        axes.plot(rows.time, rows.truth, "--", color=GREY, label="truth", zorder=3)
    axes.plot(rows.time, rows.forecast, color=BLUE, label="forecast", zorder=4)
    if "spread_lower" in rows:
        spread = rows.time, rows.spread_lower, rows.spread_upper
        axes.fill_between(*spread, color=ORANGE, alpha=0.35, linewidth=0, label=SPREAD, zorder=2)
    series.label_time(axes, forecast.features)
    seen = {"step": range(len(observed)), "feature": feature, "truth": observed}
    seen_rows = pd.DataFrame({"case": forecast.case, **seen, "time": _times(forecast)})
    return pd.concat([seen_rows, rows], ignore_index=True)


def _banded(axes: Axes, forecast: Forecast, feature: str, label: str) -> pd.DataFrame:
    rows = _course(axes, forecast, feature)
    axes.fill_between(
        rows.time, rows.lower, rows.upper, color=BLUE, alpha=0.25, linewidth=0, label=label
    )
    series.label_feature(axes, forecast.features, feature)
    return rows


def rollout(axes: Axes, forecast: Forecast, feature: str) -> pd.DataFrame:
    covered = forecast.coverage[forecast.features.names.index(feature)]
    measured = f"(covered {covered:.0%} on {forecast.band.cases} left-out cases)"
    rows = _banded(axes, forecast, feature, f"{forecast.band_name}\n{measured}")
    _head(axes, forecast)
    figures.legend_below(axes)
    return rows


def overview(axes: Axes, forecast: Forecast) -> pd.DataFrame:
    """The first few quantities, and the sizes at the last step."""
    has_sizes = bool(forecast.features.shares)
    names = forecast.features.quantities[: MOST_PANELS - has_sizes]
    panels = figures.panels(axes, len(names) + has_sizes)
    tables = [
        _banded(panel, forecast, name, forecast.band_name)
        for panel, name in zip(panels, names, strict=False)
    ]
    if has_sizes:
        tables.append(size_bars(panels[-1], forecast, None))
    _head(panels[0], forecast)
    figures.legend_below(panels[0])
    return pd.concat(tables, ignore_index=True)


def ensemble(axes: Axes, forecast: Forecast, feature: str) -> pd.DataFrame:
    """The paper's figure 16: a cloud of noisy copies of the observed steps, and their rollouts."""
    if forecast.ensemble is None:
        raise InputError("this forecast has no perturbed ensemble yet")
    inputs, members = (
        own[..., forecast.features.names.index(feature)] for own in forecast.ensemble
    )
    cloud = np.tile(_times(forecast), len(inputs)), inputs.ravel()
    axes.plot(*cloud, ".", color=ORANGE, alpha=0.1, markersize=2, rasterized=True)
    axes.plot([], [], ".", color=ORANGE, label="perturbed inputs")
    times = forecast.features.clock.time(forecast.steps)
    axes.plot(times, members.T, color=ORANGE, alpha=0.06, linewidth=0.6)
    rows = _course(axes, forecast, feature)
    series.label_feature(axes, forecast.features, feature)
    _head(axes, forecast)
    figures.legend_below(axes)
    return rows.join(pd.DataFrame(np.hstack([inputs, members]).T).add_prefix("member_"))


def spread_and_residual(axes: Axes, forecast: Forecast, feature: str) -> pd.DataFrame:
    """The paper's figure 17: whether the ensemble widens when the forecast errs."""
    if forecast.deviation is None:
        raise InputError("this forecast has no perturbed ensemble yet")
    rows = _rows(forecast, feature)
    rows = rows[["case", "step", "time"]].assign(
        spread=forecast.deviation[:, forecast.features.names.index(feature)],
        residual=(rows.forecast - rows.truth).abs(),
    )
    axes.plot(rows.time, rows.spread, color=ORANGE, label="standard deviation of the ensemble")
    if len(forecast.truth):
        axes.plot(rows.time, rows.residual, color=BLUE, label="absolute error")
    series.label_time(axes, forecast.features)
    series.label_feature(axes, forecast.features, feature, "error in ")
    _head(axes, forecast)
    figures.legend_below(axes)
    return rows


def size_bars(axes: Axes, forecast: Forecast, step: int | None) -> pd.DataFrame:
    if not forecast.features.shares:
        raise InputError("these cases have no size distribution")
    rows = forecast.sizes(step)
    edges = series.size_edges(forecast.features)
    label = forecast.band_name
    axes.stairs(
        rows.upper, edges, baseline=rows.lower, fill=True, color=BLUE, alpha=0.25, label=label
    )
    axes.stairs(rows.forecast, edges, color=BLUE, linewidth=1.5, label="forecast")
    if rows.truth.notna().any():
        axes.stairs(rows.truth, edges, color=GREY, linestyle="--", linewidth=1.5, label="truth")
    axes.set_ylim(bottom=0)
    series.label_sizes(axes, forecast.features)
    axes.set_title(text(wording.moment(forecast.features, rows.step[0])), fontsize="medium")
    return rows


def sizes(axes: Axes, forecast: Forecast, step: int | None = None) -> pd.DataFrame:
    """The distribution over diameter. Default: at the last step."""
    rows = size_bars(axes, forecast, step)
    _head(axes, forecast)
    figures.legend_below(axes)
    return rows
