"""A live camera's figures against time: a log on disk, a bounded trend in memory, and alarms.

A figure is a reported number, such as the mean diameter.
"""

import math
import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import platformdirs

from napari_droptrack.io.files import safe_name
from napari_droptrack.support.names import unused_name
from napari_droptrack.support.units import Shown, best_known, shown

if TYPE_CHECKING:
    from napari_droptrack.results.result import Result

# The figures that can have an alarm, by their names without a unit.
WATCHED = {
    "d10": "Mean diameter",
    "cv": "CV",
    "frequency": "Frequency",
    "z1": "Shape code z1",
    "z2": "Shape code z2",
}
_FIGURES = (
    *("count", "d10_um", "d10_px", "cv", "frequency_hz", "frequency_per_frame"),
    *("velocity_um_per_s", "velocity_px_per_frame"),
)
MAX_TREND_ROWS = 2000
NO_NEW_FRAME = "The camera has given no new picture"

Row = dict[str, float]


class Range(NamedTuple):
    """The values that raise no alarm, in a figure's `usual_unit`."""

    lowest: float = -math.inf
    highest: float = math.inf


def usual_unit(column: str) -> Shown:
    """Return µm, % or Hz. A unit that changed with the value would change a typed range."""
    return shown(column, 1)


def figures_of(result: "Result") -> Row:
    """Return the figures that are logged, with NaN for those that this result lacks."""
    figures, drops = result.figures_by_name, result.population
    row = {name: figures[name].value if name in figures else np.nan for name in _FIGURES}
    return row | {name: drops[name].median() if len(drops) else np.nan for name in ("z1", "z2")}


def column_of(figure: str, row: Mapping[str, float]) -> str:
    """Return a watched figure's column: the calibrated one, unless only the other has a value."""
    known = [name for name, value in row.items() if np.isfinite(value)]
    column = best_known(figure, known)
    return column if column in known else best_known(figure, row)


def alarms(row: Row, ranges: Mapping[str, Range]) -> Iterator[str]:
    """Yield a sentence for each figure that is outside its range, or can no longer be measured."""
    for figure, (lowest, highest) in ranges.items():
        column = column_of(figure, row)
        unit, value = usual_unit(column), row[column]
        if np.isnan(value):
            yield f"{WATCHED[figure]} cannot be measured"
        elif not lowest <= value * unit.factor <= highest:
            is_low = value * unit.factor < lowest
            side = f"below {lowest:g}" if is_low else f"above {highest:g}"
            yield f"{WATCHED[figure]} is {unit.text(value)}, {side}"


def default_log_folder() -> Path:
    return platformdirs.user_data_path("napari-droptrack", appauthor=False) / "live"


class Trend:
    """Each row goes to the log at once. In memory, older rows are averaged, so they stay few."""

    def __init__(self, name: str, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        stem = safe_name(f"{name} {datetime.now():%Y-%m-%d %H.%M.%S}")
        self.path = folder / f"{unused_name(stem, {path.stem for path in folder.iterdir()})}.csv"
        self.path.touch(exist_ok=False)
        self.table = pd.DataFrame()  # It is replaced and never changed, so any thread may read it.

    def add(self, time_s: float, row: Row, alarm: str) -> None:
        new = pd.DataFrame([{"time_s": round(time_s, 3)} | row])
        line = new.assign(alarm=alarm)
        line.insert(0, "time", datetime.now().astimezone().isoformat(timespec="seconds"))
        text = line.to_csv(index=False, header=self.table.empty, float_format="%.9g")
        # The file is closed after each row, and forced to the disk, so a crash loses none.
        with self.path.open("ab") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        table = pd.concat([self.table, new.assign(alarm=bool(alarm))], ignore_index=True)
        self.table = _thinned(table) if len(table) > MAX_TREND_ROWS else table


def _thinned(table: pd.DataFrame) -> pd.DataFrame:
    """Average the older half of the rows over equal spans of time. An alarm stays one."""
    older, recent = table.iloc[: len(table) // 2], table.iloc[len(table) // 2 :]
    spans = older.groupby(pd.cut(older.time_s, MAX_TREND_ROWS // 4, labels=False))
    return pd.concat([spans.mean().assign(alarm=spans.alarm.any()), recent], ignore_index=True)
