"""A figure is a number that a result reports, such as d32, with its unit and 95% interval.

The widget, the command, the report, comparisons and summary.json all read these. To add one, yield
one more `Figure` in `pictures/figures/main.py` or `fields/figures.py`.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.measures.population import (
    DIAMETERS,
    Changes,
    bootstrap,
    doubt_margins,
    size_statistics,
    widened,
)
from napari_droptrack.support.units import best_known, shown, split_unit


class Section(NamedTuple):
    """A group of figures, and its place in summary.json."""

    path: tuple[str, ...] = ()
    prefix: str = ""  # it starts each figure's name, and is left out of the keys in summary.json
    has_intervals: bool = True


TOP = Section(has_intervals=False)
SIZES = Section(("sizes",))
FORM = Section(("form",))
DRIFT = Section(("drift",), has_intervals=False)
LAWS = Section(("laws",))
PER_DEPTH = "per unit depth"  # the basis of a planar field's volumes and areas
EVAPORATION, RIPENING = "evaporation_px2_per_frame", "ripening_px3_per_frame"

SIZE_LABELS = {
    "d10": "Mean diameter (d10)",
    "cv": "CV",
    "d32": "Sauter diameter (d32)",
    "d43": "Mean by volume (d43)",
    "dv10": "Dv10",
    "dv50": "Median by volume (Dv50)",
    "dv90": "Dv90",
    "span": "Span",
}
_STREAM_PREFIX = re.compile(r"stream_\d+_")


@dataclass(frozen=True)
class Figure:
    name: str  # it ends in the unit, as `d32_um` does
    value: float
    label: str = ""  # for people; a figure without one is only written to files
    section: Section = TOP
    interval: np.ndarray | None = None  # the two ends of its 95% interval
    basis: str = ""  # what was assumed, in words
    unit: str = ""  # set only if the name does not end in a unit
    notable: bool = True  # if not, it is shown only where its section is asked for

    def converted(self, name: str, factor: float) -> "Figure":
        """The same figure in the unit that `name` ends in."""
        interval = None if self.interval is None else self.interval * factor
        return replace(self, name=name, value=self.value * factor, interval=interval, unit="")

    def widened(self, margin: np.ndarray | None, at_most: float = np.inf) -> "Figure":
        """The same figure, with an interval that also covers this (down, up) margin of doubt."""
        if margin is None or not margin.any() or not np.isfinite(self.value):
            return self
        return replace(self, interval=widened(self.value, self.interval, margin).clip(0, at_most))

    def text(self) -> str:
        """Return the rounded value with its unit, or "" if it is not finite."""
        if isinstance(self.value, int):
            return str(self.value)
        return shown(self.name, self.value).text(self.value) if np.isfinite(self.value) else ""

    def quoted(self) -> tuple[str, str]:
        """Return the value and its 95% interval as text."""
        if self.interval is None or not np.isfinite(self.value):
            return self.text(), ""
        if isinstance(self.value, int):
            low, high = self.interval
            return self.text(), f"{low:.0f} to {high:.0f}" if high > low else ""
        return shown(self.name, self.value).with_interval(self.value, *self.interval)


class Figures(dict[str, Figure]):
    """Figures by name. With a calibration, one in pixels and frames also appears in µm and s."""

    def best(self, name: str) -> Figure | None:
        """Return a figure such as "d10", calibrated if possible, or None if there is none."""
        return self.get(best_known(name, self))

    def text(self, name: str) -> str:
        """Return a figure's value as text in its best unit, or "" if there is no such figure."""
        figure = self.best(name)
        return figure.text() if figure else ""

    def count(self, name: str) -> int:
        """Return a figure that is a count, or 0 if there is no such figure."""
        return int(self[name].value) if name in self else 0

    def of_streams(self, name: str) -> list[str]:
        """Name a figure of each stream, as in "stream_1_frequency", if the flow has several."""
        prefixes = (figure.section.prefix for figure in self.values())
        return [prefix + name for prefix in dict.fromkeys(filter(_STREAM_PREFIX.match, prefixes))]

    def has_section(self, section: Section) -> bool:
        return any(figure.section == section for figure in self.values())

    def table(self) -> pd.DataFrame:
        """Return the table of figures.csv."""
        rows = []
        for name, figure in self.items():
            lower, upper = (np.nan, np.nan) if figure.interval is None else figure.interval
            unit = figure.unit or split_unit(name)[1]
            rows.append((float(figure.value), lower, upper, unit, figure.basis))
        columns = ["value", "lower", "upper", "unit", "basis"]
        return pd.DataFrame(rows, pd.Index(list(self), name="figure"), columns)

    def flat(self) -> dict[str, float]:
        """Return a row of comparison.csv, with interval ends in `_lower` and `_upper` columns."""
        row = {name: figure.value for name, figure in self.items()}
        for name, figure in self.items():
            if figure.interval is not None:
                row[f"{name}_lower"], row[f"{name}_upper"] = figure.interval
        return row

    def nested(self) -> dict[str, Any]:
        """Return the figures for summary.json: a dictionary per section, with `intervals_95`."""
        by_section: dict[Section, dict[str, Figure]] = {TOP: {}}
        for name, figure in self.items():
            key = name.removeprefix(figure.section.prefix)
            by_section.setdefault(figure.section, {})[key] = figure
        summary: dict[str, Any] = {}
        for section, figures in by_section.items():
            entries = summary
            for step in section.path:
                entries = entries.setdefault(step, {})
            entries |= {key: figure.value for key, figure in figures.items()}
            if section.has_intervals or section is TOP:
                entries["intervals_95"] = {
                    key: figure.interval.tolist()
                    for key, figure in figures.items()
                    if figure.interval is not None
                }
        return summary


def counted(name: str, count: Any, label: str = "", section: Section = TOP) -> Figure:
    """Return a figure that is a count. A count of 0 is left out of the main table for people."""
    return Figure(name, int(count), label, section, notable=count > 0)


def of_stream(figure: Figure, number: int) -> Figure:
    """Return the figure as that of one stream among several."""
    section = Section(("flow", "streams", str(number)), f"stream_{number}_")
    label = f"{figure.label}, stream {number}"
    return replace(figure, name=section.prefix + figure.name, label=label, section=section)


def without_stream(name: str) -> str:
    """Return a figure's name without the stream that it may be of."""
    return _STREAM_PREFIX.sub("", name)


def event_figures(events: pd.DataFrame) -> Iterator[Figure]:
    yield counted("breakups", (events.event == "breakup").sum(), "Breakups")
    yield counted("coalescences", (events.event == "coalescence").sum(), "Coalescences")


def size_figures(
    diameters: np.ndarray,
    weights: np.ndarray,
    suffix: str,
    basis: str = "",
    section: Section = SIZES,
    labels: Mapping[str, str] = SIZE_LABELS,
    tracks: np.ndarray | None = None,
    doubt: Changes | None = None,
) -> Iterator[Figure]:
    """The mean diameters, the percentiles, the span and the CV, with bootstrap intervals.

    `suffix` is the diameters' unit, such as "_px". Give `tracks` if a droplet has several rows.
    """
    if len(diameters) == 0:
        return
    values = size_statistics(diameters, weights)
    intervals = _size_intervals(values, diameters, weights, tracks) if section.has_intervals else {}
    margins = doubt_margins(size_statistics, diameters, weights, doubt)
    for name, value in values.items():
        full_name = section.prefix + name + (suffix if name in DIAMETERS else "")
        label = labels.get(name, "")
        figure = Figure(full_name, float(value), label, section, intervals.get(name), basis)
        yield figure.widened(margins.get(name))


def _size_intervals(
    values: dict[str, float], diameters: np.ndarray, weights: np.ndarray, tracks: np.ndarray | None
) -> dict[str, np.ndarray]:
    if tracks is None:
        order = np.argsort(diameters)  # so that the order of the rows does not matter
        return bootstrap(size_statistics, diameters[order], weights[order])
    # Rows of one track are not independent, so resample tracks, and re-centre on `values`.
    diameters = pd.Series(diameters).groupby(tracks).median().to_numpy()
    weights = pd.Series(weights).groupby(tracks).sum().to_numpy()
    centres = size_statistics(diameters, weights)
    intervals = _size_intervals(centres, diameters, weights, None)
    return {name: ends + values[name] - centres[name] for name, ends in intervals.items()}


def mean_figure(
    drops: pd.DataFrame,
    column: str,
    label: str,
    section: Section,
    basis: str = "",
    doubt: Changes | None = None,
) -> Iterator[Figure]:
    """Yield a column's mean by `weight`, with a bootstrap interval, unless it has no values."""
    if column not in drops or drops[column].isna().all():
        return
    known = drops[[column, "weight"]].dropna().sort_values(column)
    sample = known[column].to_numpy(float), known.weight.to_numpy()
    value = float(weighted_mean(*sample)["mean"])
    interval = bootstrap(weighted_mean, *sample).get("mean")
    margin = doubt_margins(weighted_mean, *sample, doubt).get("mean")
    yield Figure(column, value, label, section, interval, basis).widened(margin)


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    return {"mean": np.vecdot(values, weights) / weights.sum(axis=-1)}
