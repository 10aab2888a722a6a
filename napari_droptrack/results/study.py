"""Several results side by side, and their figures against their conditions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.measures.trends import PowerLaw, by_level, power_law
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.results.wording import quoted
from napari_droptrack.shape.model import ShapeModel
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.units import best_known, split_unit, unit_of

REPLICATE = "replicate"  # the condition that groups several movies of one run
# Those that are quoted, by their names in pixels and frames.
FIGURES = {
    "d10": "d10_px",
    "CV": "cv",
    "d32": "d32_px",
    "length": "length_px",
    "CV of length": "length_cv",
    "frequency": "frequency_per_frame",
    "velocity": "velocity_px_per_frame",
    "flow rate": "flow_rate_px3_per_frame",
    "spacing": "spacing_px",
    "volume": "volume_px3",
    "deformation": "taylor",
}
_COUNTS = ("frames", "count", "cut_by_edge", "satellites", "pixel_size_um", "fps")
_KEPT = r"^(diameter_|length_|weight$|z[12]$)"


class Entry(NamedTuple):
    """All that a comparison keeps of one result."""

    name: str
    figures: dict[str, Any]  # flat, with their `intervals_95`
    population: pd.DataFrame
    model: ShapeModel | None = None
    slugs: bool = False
    source: str = ""  # the name of its input
    error: str | None = None

    @classmethod
    def of(cls, name: str, result: PictureResult) -> "Entry":
        summary = result.summary
        groups = [summary.get(key, {}) for key in ("sizes", "flow", "form", "cores")]
        for key in ("contents", "assay"):
            own = summary.get(key, {})
            ends = own.get("lambda_95", own.get("intervals_95", {}).get("lambda"))
            known = {f"{key}_lambda": own["lambda"]} if "lambda" in own else {}
            groups.append(known | {"intervals_95": dict.fromkeys(known, ends)})
        groups.append({k: v for k, v in summary.get("assay", {}).items() if k == "copies_per_ul"})
        numbers = {k: v for own in groups for k, v in own.items() if isinstance(v, int | float)}
        intervals = {k: v for own in groups for k, v in own.get("intervals_95", {}).items()}
        counts = {key: summary[key] for key in _COUNTS}
        figures = counts | numbers | counts | {"intervals_95": intervals}
        population = result.population.filter(regex=_KEPT)
        return cls(
            name, figures, population, result.model, summary.get("slugs", False), result.source.name
        )

    @classmethod
    def failed(cls, name: str, error: str) -> "Entry":
        return cls(name, dict.fromkeys(_COUNTS), pd.DataFrame(), error=error)


def named_apart(entries: Iterable[Entry]) -> Iterator[Entry]:
    seen: Counter[str] = Counter()
    for entry in entries:
        seen[entry.name] += 1
        yield entry._replace(name=f"{entry.name} ({n})") if (n := seen[entry.name]) > 1 else entry


@dataclass(frozen=True, eq=False)
class Study:
    """What `compare` returns. Results in unlike units are never plotted or fitted together."""

    entries: Sequence[Entry]
    conditions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by entry

    @cached_property
    def table(self) -> pd.DataFrame:
        """comparison.csv: a row per result. Intervals are in `_lower` and `_upper`."""
        rows = []
        for entry in self.entries:
            figures = dict(entry.figures)
            intervals = figures.pop("intervals_95", {})
            for key, ends in intervals.items():
                figures |= zip((f"{key}_lower", f"{key}_upper"), ends, strict=True)
            model = entry.model and entry.model.identity
            row = {"input": entry.name} | figures | {"shape_model": model, "error": entry.error}
            given = self.conditions.get(entry.name, {})
            rows.append(row | {f"{k}_condition" if k in row else k: v for k, v in given.items()})
        return pd.DataFrame(rows)

    @property
    def measured(self) -> list[Entry]:
        return [entry for entry in self.entries if len(entry.population)]

    @property
    def size(self) -> str:
        """The figure that these droplets are known by."""
        return "length" if self.measured and all(own.slugs for own in self.measured) else "d10"

    @property
    def varied(self) -> list[str]:
        """The conditions that differ between the results."""
        table = pd.DataFrame(list(self.conditions.values()))
        return [name for name in table if table[name].nunique() > 1 and name.lower() != REPLICATE]

    @property
    def notes(self) -> list[str]:
        notes = []
        if lacking := self._uncalibrated("d10_px"):
            notes.append(f"{', '.join(lacking)}: no pixel size, so shown apart from the others")
        if lacking := self._uncalibrated("frequency_per_frame"):
            notes.append(
                f"{', '.join(lacking)}: times are still in frames, so rates are not fitted"
            )
        if empty := [own.name for own in self.entries if not own.error and own.population.empty]:
            notes.append(f"{', '.join(empty)}: no droplet, so in no plot")
        if len({entry.model.identity for entry in self.measured if entry.model}) > 1:
            notes.append("the codes are of different shape models, so each has a map of its own")
        if any(self.conditions.values()) and not self.varied:
            notes.append("no condition differs between these results")
        if len(self.varied) > 1:
            notes.append("several conditions vary, and each fit allows for only one")
        return notes

    def has(self, figure: str) -> bool:
        """Whether one of `FIGURES` is known, and in one unit."""
        name = FIGURES[figure]
        return any(name in own.figures for own in self.measured) and not self._uncalibrated(name)

    def _uncalibrated(self, name: str) -> list[str]:
        """Those that have this figure only in pixels or frames, while others have it calibrated."""
        having = [entry for entry in self.measured if name in entry.figures]
        lacking = [entry.name for entry in having if best_known(name, entry.figures) == name]
        return lacking if unit_of(name) and len(lacking) < len(having) else []

    def readable(self) -> pd.DataFrame:
        """The main figures, each in its own result's best unit and with its 95% interval."""
        rows = []
        for entry in self.entries:
            row = {
                "Input": entry.name,
                "n": "failed" if entry.error else f"{entry.figures['count']}",
            }
            lengths = ["length", "CV of length"] * (self.size == "length")
            for label in [*lengths, "d10", "CV", "frequency", "velocity"]:
                value, interval = quoted(entry.figures, FIGURES[label])
                row[label] = f"{value} ({interval})" if interval else value
            size = entry.figures["pixel_size_um"]
            rows.append(row | {"pixel": f"{size:.4g} µm" if size else ""})
        table = pd.DataFrame(rows)
        return table.loc[:, (table != "").any()]

    def points(self, figure: str, condition: str) -> tuple[str, pd.DataFrame]:
        """The figure's column in `table`, and each replicate's value `y` and condition `x`."""
        name = self._named(figure)
        if lacking := self._uncalibrated(name):
            raise InputError(f"{figure} is in unlike units: calibrate {', '.join(lacking)}")
        having = [entry for entry in self.entries if entry.figures.get(name) is not None]
        given = pd.DataFrame([self.conditions.get(entry.name, {}) for entry in having])
        if condition not in given:
            raise InputError(f"there is no condition {condition!r}; choose from {', '.join(given)}")
        key = best_known(name, having[0].figures)
        points = pd.DataFrame({"x": given[condition], "y": [own.figures[key] for own in having]})
        given = given.rename(columns=str.lower)
        if REPLICATE in given:
            given[REPLICATE] = given[REPLICATE].astype(object).fillna(-1 - given.index.to_series())
            points = points.groupby([given[own] for own in given], dropna=False, sort=False).agg(
                {"x": "first", "y": "mean"}
            )
        return key, points[points.x.notna() & np.isfinite(points.y)].reset_index(drop=True)

    def _named(self, figure: str) -> str:
        known = dict.fromkeys(
            k for own in self.measured for k in own.figures if k != "intervals_95"
        )
        plain = {
            split_unit(key)[0]: key
            for key in reversed(known)
            if unit_of(key) or not split_unit(key)[1]
        }
        name = FIGURES.get(figure) or plain.get(split_unit(figure.lower())[0])
        if name not in known:
            raise InputError(f"no result has the figure {figure!r}; they have {', '.join(plain)}")
        return str(name)

    def fit(self, figure: str, condition: str) -> PowerLaw:
        """The power law of a figure, such as "d10", in a condition. A replicate is one point."""
        points = self.points(figure, condition)[1]
        return power_law(points.x.to_numpy(), points.y.to_numpy(float))[0]

    def laws(self, figure: str) -> list[str]:
        """For each condition that varies, the power law in words, or why there is none."""
        lines = []
        for condition in self.varied:
            try:
                lines.append(f"{figure} against {condition}: {self.fit(figure, condition)}")
            except InputError as reason:
                lines.append(f"{figure} against {condition}: {reason}")
        return lines

    def trends(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The means by level, and the power laws, of each quoted figure in each condition."""
        levels, fits = [], []
        for condition in self.varied:
            for figure in FIGURES:
                with suppress(InputError):
                    key, points = self.points(figure, condition)
                    names = {"figure": key, "condition": condition}
                    means = by_level(points.x.to_numpy(), points.y.to_numpy())
                    levels += [names | row for row in means.to_dict("records")]
                    fits.append(names | self.fit(figure, condition)._asdict())
        return pd.DataFrame(levels), pd.DataFrame(fits)
