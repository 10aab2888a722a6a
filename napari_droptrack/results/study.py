"""A study compares several results, and fits their figures against their conditions.

A figure is a reported number, such as d32. A condition is a parameter of a run, such as flow ratio.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.measures.trends import PowerLaw, fit_power_law, means_by_level
from napari_droptrack.results.figures import DRIFT, Figure, Figures
from napari_droptrack.results.result import Result
from napari_droptrack.results.verdict import RELIABLE, Verdict
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.units import is_calibrated, split_unit

REPLICATE = "replicate"  # the condition that groups several movies of one run
# The figures that are fitted by default, as {label: figure name}.
MAIN_FIGURES = {
    "d10": "d10",
    "CV": "cv",
    "d32": "d32",
    "length": "length",
    "CV of length": "length_cv",
    "frequency": "frequency",
    "velocity": "velocity",
    "flow rate": "flow_rate",
    "spacing": "spacing",
    "volume": "volume",
    "deformation": "taylor",
    "sphericity": "sphericity",
    "interfacial area": "total_area",
    "copies per µL": "copies",
}
# These columns of comparison.csv are there even if no result has them.
_FIRST_COLUMNS = ("frames", "count", "cut_by_edge", "satellites", "pixel_size_um", "fps")
_PLOTTED_COLUMNS = r"^(diameter|length|weight$|z[12]$)"


class Entry(NamedTuple):
    """All that a comparison keeps of one result."""

    name: str
    figures: Figures
    population: pd.DataFrame  # the counted droplets
    model: Any = None  # the shape model
    slugs: bool = False  # whether they fill their channel, and so are measured by length
    source: str = ""  # the name of its input
    verdict: Verdict | None = None  # how far the figures can be trusted
    error: str | None = None  # why the analysis failed, if it did

    @classmethod
    def of(cls, name: str, result: Result) -> "Entry":
        population = result.population.filter(regex=_PLOTTED_COLUMNS)
        figures = result.figures_by_name
        model, verdict = result.model, result.verdict
        return cls(name, figures, population, model, result.are_slugs, result.name, verdict)

    @classmethod
    def failed(cls, name: str, error: str) -> "Entry":
        return cls(name, Figures(), pd.DataFrame(), error=error)


def with_unique_names(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Yield the entries, adding " (2)", " (3)" and so on to repeated names."""
    taken = set()
    for entry in entries:
        name, number = entry.name, 1
        while name in taken:
            number += 1
            name = f"{entry.name} ({number})"
        taken.add(name)
        yield entry._replace(name=name)


@dataclass(frozen=True, eq=False)
class Study:
    """What `compare` returns. Results in unlike units are never plotted or fitted together."""

    entries: Sequence[Entry]
    conditions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by entry's name

    @cached_property
    def table(self) -> pd.DataFrame:
        """comparison.csv: a row per result. Intervals are in `_lower` and `_upper`."""
        rows = []
        for entry in self.entries:
            row: dict[str, Any] = {"input": entry.name}
            row["verdict"] = entry.verdict.level if entry.verdict else None
            row |= dict.fromkeys(_FIRST_COLUMNS) | entry.figures.flat()
            if size := entry.figures.get("d10"):  # only a 3-D run's sizes have no unit suffix
                row["length_unit"] = size.unit
            row["shape_model"] = entry.model.identity if entry.model else None
            row["error"] = entry.error
            for condition, value in self.conditions.get(entry.name, {}).items():
                row[f"{condition}_condition" if condition in row else condition] = value
            rows.append(row)
        return pd.DataFrame(rows)

    @property
    def measured(self) -> list[Entry]:
        """The entries that have droplets."""
        return [entry for entry in self.entries if len(entry.population)]

    @property
    def size(self) -> str:
        """The figure that gives the size: "length" if all results are of slugs, else "d10"."""
        are_slugs = self.measured and all(entry.slugs for entry in self.measured)
        return "length" if are_slugs else "d10"

    @property
    def varied(self) -> list[str]:
        """The conditions that differ between the results."""
        table = pd.DataFrame(list(self.conditions.values()))
        return [name for name in table if table[name].nunique() > 1 and name.lower() != REPLICATE]

    @property
    def notes(self) -> list[str]:
        notes = [
            f"{entry.name} needs a look ({entry.verdict.level}): {entry.verdict.reason}"
            for entry in self.entries
            if entry.verdict and entry.verdict.level != RELIABLE
        ]
        drifting = (entry for entry in self.entries if entry.figures.has_section(DRIFT))
        if names := ", ".join(entry.name for entry in drifting):
            notes.append(f"{names}: the size or the frequency drifts, and its mean is compared")
        if names := ", ".join(self._left_uncalibrated("d10")):
            notes.append(f"{names}: no pixel size or unit, so shown apart from the others")
        sizes = self._figure_by_entry("d10")
        unitless = [name for name, size in sizes.items() if size.name == "d10"]  # not "d10_um"
        if len(unitless) > 1:
            names = ", ".join(unitless)
            notes.append(f"{names}: no unit of length is stated, so all are taken to have the same")
        if names := ", ".join(self._left_uncalibrated("frequency")):
            notes.append(f"{names}: times are still in frames, so rates are not fitted")
        empty = (entry for entry in self.entries if not entry.error and entry.population.empty)
        if names := ", ".join(entry.name for entry in empty):
            notes.append(f"{names}: no droplet, so in no plot")
        if len({entry.model.identity for entry in self.measured}) > 1:
            notes.append("the codes are of different shape models, so each has a map of its own")
        if any(self.conditions.values()) and not self.varied:
            notes.append("no condition differs between these results")
        if len(self.varied) > 1:
            notes.append("several conditions vary, and each fit allows for only one")
        return notes

    def has(self, figure: str) -> bool:
        """Whether one of `MAIN_FIGURES` is known, and in one unit."""
        name = MAIN_FIGURES[figure]
        return bool(self._figure_by_entry(name)) and not self._left_uncalibrated(name)

    def _figure_by_entry(self, name: str) -> dict[str, Figure]:
        """A figure in its best unit, by the name of each entry that has it."""
        figures = {entry.name: entry.figures.best(name) for entry in self.entries}
        return {entry: figure for entry, figure in figures.items() if figure is not None}

    def _left_uncalibrated(self, name: str) -> list[str]:
        """Return the uncalibrated entries' names, if this figure comes in mixed units."""
        figures = self._figure_by_entry(name)
        if len({figure.name for figure in figures.values()}) < 2:
            return []
        return [entry for entry, figure in figures.items() if not is_calibrated(figure.name)]

    def readable(self) -> pd.DataFrame:
        """The main figures, each in its own result's best unit and with its 95% interval."""
        labels = ["d10", "CV", "frequency", "velocity", "interfacial area"]
        if self.size == "length":
            labels = ["length", "CV of length", *labels]
        rows = []
        for entry in self.entries:
            row = {"Input": entry.name, "Verdict": "", "n": "failed"}
            if entry.verdict:
                row |= {"Verdict": entry.verdict.level, "n": _with_interval(entry.figures["count"])}
            for label in labels:
                row[label] = _with_interval(entry.figures.best(MAIN_FIGURES[label]))
            pixel = entry.figures.get("pixel_size_um")
            rows.append(row | {"pixel": f"{pixel.value:.4g} µm" if pixel else ""})
        table = pd.DataFrame(rows)
        return table.loc[:, (table != "").any()]  # without the empty columns

    def points(self, figure: str, condition: str) -> tuple[str, pd.DataFrame]:
        """The figure's column in `table`, and each replicate's condition `x` and value `y`."""
        name = MAIN_FIGURES.get(figure, figure.lower())
        figures = self._figure_by_entry(name)
        if not figures:
            known = {split_unit(name)[0]: None for entry in self.entries for name in entry.figures}
            raise InputError(f"no result has the figure {figure!r}; they have {', '.join(known)}")
        if lacking := self._left_uncalibrated(name):
            raise InputError(f"{figure} is in unlike units: calibrate {', '.join(lacking)}")
        given = pd.DataFrame([self.conditions.get(entry, {}) for entry in figures])
        if condition not in given:
            raise InputError(f"there is no condition {condition!r}; choose from {', '.join(given)}")
        values = [float(figure.value) for figure in figures.values()]
        points = _average_replicates(pd.DataFrame({"x": given[condition], "y": values}), given)
        column = next(iter(figures.values())).name
        return column, points[points.x.notna() & np.isfinite(points.y)].reset_index(drop=True)

    def fit(self, figure: str, condition: str) -> PowerLaw:
        """Fit a figure, such as "d10", as a power of a condition. A replicate is one point."""
        points = self.points(figure, condition)[1]
        return fit_power_law(points.x.to_numpy(), points.y.to_numpy())[0]

    def laws(self, figure: str) -> list[str]:
        """For each condition that varies, the power law in words, or why there is none."""
        lines = []
        for condition in self.varied:
            try:
                law = str(self.fit(figure, condition))
            except InputError as reason:
                law = str(reason)
            lines.append(f"{figure} against {condition}: {law}")
        return lines

    def trends(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return each main figure's means by level of each varied condition, and its power laws."""
        levels, fits = [], []
        for condition in self.varied:
            for figure in MAIN_FIGURES:
                with suppress(InputError):
                    column, points = self.points(figure, condition)
                    names = {"figure": column, "condition": condition}
                    means = means_by_level(points.x.to_numpy(), points.y.to_numpy())
                    levels += [names | row for row in means.to_dict("records")]
                    fits.append(names | self.fit(figure, condition)._asdict())
        return pd.DataFrame(levels), pd.DataFrame(fits)


def _with_interval(figure: Figure | None) -> str:
    value, interval = figure.quoted() if figure else ("", "")
    return f"{value} ({interval})" if interval else value


def _average_replicates(points: pd.DataFrame, conditions: pd.DataFrame) -> pd.DataFrame:
    """Average the results that share all their conditions, `replicate` among them."""
    conditions = conditions.rename(columns=str.lower)
    if REPLICATE not in conditions:
        return points
    # A result that names no replicate counts as a separate one, under a negative number.
    unique = -1 - conditions.index.to_series()
    conditions[REPLICATE] = conditions[REPLICATE].astype(object).fillna(unique)
    groups = points.groupby([conditions[name] for name in conditions], dropna=False, sort=False)
    return groups.agg({"x": "first", "y": "mean"})
