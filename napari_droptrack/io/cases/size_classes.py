"""Read a laser-diffraction table: a row per sample, and a column per size class.

The headings are the classes' diameters or ranges, and the cells their shares of the volume.
"""

import re

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.io.cases.headings import SIZE_CLASS, sizes_in_heading
from napari_droptrack.io.cases.roles import Roles
from napari_droptrack.io.cases.tables import Table
from napari_droptrack.io.cases.times import check_one_run, read_times
from napari_droptrack.support.errors import InputError

MAX_SUM_ERROR = 0.05  # of a row's shares, which may have been rounded
_SAUTER_DIAMETER = r"(?i)d *[(\[]? *3 *[,;.]? *2"  # such as d32 or D [3,2]
_LENGTH_UNIT = r"(?<![a-z])[µμunm]m\b"


def class_columns(table: Table) -> list[str]:
    """Return the columns that are size classes, from small to large."""
    columns = [name for name in table.cells if name.startswith(SIZE_CLASS)]
    return sorted(columns, key=sizes_in_heading)


def read_size_classes(
    name: str, table: Table, roles: Roles, time_unit: str, notes: list[str]
) -> Case:
    """Return the case with its Sauter diameter d32, its median dv50, and its classes' shares."""
    columns = class_columns(table)
    # An instrument lists one more edge than it has classes, and leaves that column empty.
    filled = [column for column in columns if (table.cells[column] != "").any()]
    filled = (
        columns[columns.index(filled[0]) : columns.index(filled[-1]) + 1] if filled else columns
    )
    values = np.column_stack([table.numbers(column, may_be_blank=True) for column in filled])
    is_cumulative = bool((np.diff(values) >= 0).all())
    if is_cumulative:
        values = np.diff(values, prepend=0)
    shares = _as_shares(np.nan_to_num(values), table.cells.index)

    stated = next((column for column in table.cells if re.match(_SAUTER_DIAMETER, column)), None)
    readings = _readings(columns, filled, is_cumulative)
    reading = next(iter(readings))
    if len(readings) > 1 and stated:
        sauter = table.numbers(stated, may_be_blank=True)
        misses = {
            key: np.nansum(np.abs(_sauter_diameter(edges, shares) - sauter))
            for key, edges in readings.items()
        }
        reading = min(misses, key=misses.__getitem__)
    if len(readings) > 1:
        reason = f", which agrees best with its column {stated}" if stated else ""
        notes.append(f"its headings are taken as the {reading} of the size classes{reason}")
    edges = readings[reading]
    features = pd.DataFrame(shares).add_prefix("B")
    features.insert(0, "d32", _sauter_diameter(edges, shares))
    features.insert(1, "dv50", _median_diameter(edges, shares))
    others = table.cells.columns.drop([*columns, roles.time])
    if others := [column for column in others if table.holds_numbers(column)]:
        notes.append(f"only its size classes are used, and not {', '.join(others)}")

    # Repeated measurements of a sample follow each other, and share its time.
    times = read_times(table, roles.time)
    is_first = np.diff(times, prepend=np.nan) != 0
    if not is_first.all():
        notes.append("its rows of one time are averaged")
    check_one_run(times[is_first], table.cells.index[is_first], table, roles)
    features = features.groupby(is_first.cumsum()).mean().set_axis(times[is_first])
    unit = _length_unit([columns[0], stated or "", table.unit(columns[0])])
    units = {"time": time_unit, "dv50": unit.replace("um", "µm")}
    return Case(
        name,
        features,
        length_unit=unit or None,
        units={key: unit for key, unit in units.items() if unit},
        notes=tuple(notes),
        class_edges=tuple(edges.tolist()),
    )


def _as_shares(values: np.ndarray, lines: pd.Index) -> np.ndarray:
    """Return rows that sum to one."""
    totals = values.sum(axis=1)
    # A density has another sum than 100, but the same one in every row.
    is_wrong = np.abs(totals - np.median(totals)) >= MAX_SUM_ERROR * np.median(totals)
    if (values < 0).any():
        raise InputError(f"line {lines[(values < 0).any(axis=1)][0]} has a negative share")
    if is_wrong.any():
        raise InputError(
            f"line {lines[is_wrong][0]}: its size classes sum to {totals[is_wrong][0]:.4g}, and "
            f"those of a typical row to {np.median(totals):.4g}; give each as a share of the volume"
        )
    return values / totals[:, None]


def _readings(columns: list[str], filled: list[str], is_cumulative: bool) -> dict[str, np.ndarray]:
    """Return the edges of the `filled` classes for each way to read them, the likeliest first."""
    ranges = [sizes_in_heading(column) for column in filled]
    if all(len(sizes) == 2 for sizes in ranges):
        edges = np.array([ranges[0][0], *(upper for _, upper in ranges)])
        edges[0] = edges[0] or edges[1] ** 2 / edges[2]  # A logarithmic scale has no 0.
        return {"ranges": edges}
    logs = np.log([sizes[-1] for sizes in ranges])
    extended = np.concatenate([[2 * logs[0] - logs[1]], logs, [2 * logs[-1] - logs[-2]]])
    lower, upper = np.exp(extended[1:]), np.exp(extended[:-1])
    empty_ends = filled[0] != columns[0], filled[-1] != columns[-1]
    if is_cumulative or empty_ends == (True, False):
        return {"upper edges": upper}
    if empty_ends == (False, True):
        return {"lower edges": lower}
    return {"middles": np.sqrt(lower * upper), "lower edges": lower, "upper edges": upper}


def _sauter_diameter(edges: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """It is the harmonic mean by volume. A class counts at the geometric mean of its edges."""
    return 1 / (shares @ (edges[:-1] * edges[1:]) ** -0.5)


def _median_diameter(edges: np.ndarray, shares: np.ndarray) -> np.ndarray:
    cumulative = np.insert(shares.cumsum(axis=1), 0, 0, axis=1)
    return np.exp([np.interp(0.5, row, np.log(edges)) for row in cumulative])


def _length_unit(texts: list[str]) -> str:
    stated = re.search(_LENGTH_UNIT, " ".join(texts))
    return re.sub("[µμ]", "u", stated[0]) if stated else ""
