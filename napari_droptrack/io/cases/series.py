"""Read cases: feature tables, lists of drop volumes, and tables with one row per drop."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.features import name_key
from napari_droptrack.io.cases.tables import Table, read_table
from napari_droptrack.io.files import reading, write_csv
from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.support.errors import InputError

MOST_STEPS = 20_000
MOST_FEATURES = 200
MOST_DROPS = 1_000_000
_TIMES = ("time", "t", "times", "timestamp", "datetime", "date")
_STEPS = ("step", "timestep", "frame", "iteration")
_DROP_NUMBERS = ("regionid", "id", "index", "drop", "label")
_VOLUMES = ("volume", "volumes", "vol", "dropvolume")
_STANDARD = {"nd": "ND", "ndrops": "ND", "ia": "IA", "d32": "d32"}
_BASILISK = {"time": "2", "volume": "4"}

ColumnRoles = Mapping[str, str]  # time, volume, count or area: the file's name or number for it


def read_case(path: PathLike, columns: ColumnRoles | None = None) -> Case:
    path = Path(path)
    with reading(path, "a table"):
        table = read_table(path)
        table, time, volume = _mapped(table, columns or {})
        if volume is None:
            return Case(path.stem, _features(table, time, _even(table, time)))
        if table.cells[volume].str.startswith("[").any():
            volumes = [_volume_list(line, cell) for line, cell in table.cells[volume].items()]
            features = _features(table, time, _even(table, time), only=("ND", "IA"))
        else:
            volumes, features = _drops_by_step(table, time, volume)
        name = re.sub(r"_G?Vol$", "", path.stem)
        unit = re.search(r"[(\[](\w+?)\^?[3³][)\]]$", volume)
        case = Case(
            name, features, volumes, length_unit=unit[1].replace("µ", "u") if unit else None
        )
        return _with_companions(case, path)


def _bare(name: str) -> str:
    """Without a unit in brackets. A capital T stays one: it is usually a temperature."""
    if re.fullmatch(r"T *([(\[] *[°o]? *[KCF] *[)\]])?", name):
        return "T"
    return name_key(re.sub(r"[(\[].*[)\]]$", "", name))


def _mapped(table: Table, columns: ColumnRoles) -> tuple[Table, str, str | None]:
    """The table with ND and IA so named, and its time and volume columns."""
    names = list(table.cells)
    if not table.has_header and not columns:
        if len(names) not in (6, 7) or not _counts_drops(table):
            raise InputError("has no header; name its columns by number, as in time=2,volume=4")
        columns = _BASILISK
    found = {}
    for role, wanted in columns.items():
        numbered = {str(number): name for number, name in enumerate(names, start=1)}
        if (name := (numbered | {name_key(n): n for n in names}).get(name_key(wanted))) is None:
            raise InputError(f"has no column {wanted!r} for {role}; it has {', '.join(names)}")
        found[role] = name

    def first(known: Sequence[str]) -> str | None:
        return next((name for key in known for name in names if _bare(name) == key), None)

    if (time := found.get("time") or first([*_TIMES, *_STEPS, "T"])) is None:
        raise InputError(
            f"has no time or step column among {', '.join(names)}; name it, as in time=1"
        )
    renamed = {
        found[role]: name for role, name in (("count", "ND"), ("area", "IA")) if role in found
    }
    table = replace(table, cells=table.cells.rename(columns=renamed))
    volume = found.get("volume") or first(_VOLUMES)
    if volume and "volume" not in found:
        # Once per time, a bare number is a feature such as a total volume, not one drop.
        lists = table.cells[volume].str.startswith("[").any()
        volume = volume if lists or table.cells[time].duplicated().mean() > 0.2 else None
    return table, time, volume


def _counts_drops(table: Table) -> bool:
    """Basilisk's third column numbers the drops of each iteration."""
    index = pd.Series(table.numbers("3"))
    return bool(
        (index.groupby(table.numbers("1")).diff().dropna() == 1).all() and (index % 1 == 0).all()
    )


def _times(table: Table, column: str) -> np.ndarray:
    if table.cells[column].str.match(r"\d{4}-\d\d-\d\d").all():
        dates = pd.to_datetime(table.cells[column], format="ISO8601", utc=True)
        return (dates - dates.min()).dt.total_seconds().to_numpy()
    return table.numbers(column)


def _even(table: Table, column: str) -> np.ndarray:
    return _check_even(_times(table, column), table.cells.index)


def _check_even(times: np.ndarray, lines: Sequence[int] | pd.Index) -> np.ndarray:
    if len(times) > MOST_STEPS:
        raise InputError(f"has {len(times):,} steps; the limit is {MOST_STEPS:,}")
    gaps = np.diff(times)
    usual = np.quantile(gaps[gaps > 0], 0.5, method="lower") if (gaps > 0).any() else 1
    for row in np.flatnonzero(np.abs(gaps - usual) > 0.2 * usual)[:1]:  # printing rounds times
        before, after = times[row : row + 2]
        if after <= before:
            cause = "repeats" if after == before else "runs backward"
        else:
            cause = (
                f"{'has a gap' if after - before > usual else 'is uneven'} for a step of {usual:g}"
            )
        raise InputError(f"line {lines[row + 1]}: time {cause}, going from {before:g} to {after:g}")
    return times


def _features(table: Table, time: str, times: np.ndarray, only: Sequence[str] = ()) -> pd.DataFrame:
    features = {}
    for column in table.cells:
        key = _bare(column)
        name = (
            key.upper()
            if re.fullmatch(r"b\d+", key)
            else _STANDARD.get(key, " ".join(column.split()))
        )
        is_clock = column == time or key in (*_TIMES, *_STEPS, "", "index", "unnamed:0")
        is_text = not table.holds_numbers(column) and not re.fullmatch(r"ND|IA|B\d+", name)
        if not (is_clock or is_text) and (name in only or not only):
            if name in features:
                raise InputError(f"has two columns for {name}")
            features[name] = table.numbers(column)
    if not (only or 0 < len(features) <= MOST_FEATURES):
        raise InputError(f"has {len(features)} features; it needs from 1 to {MOST_FEATURES}")
    return pd.DataFrame(features, index=times)


def _volume_list(line: object, cell: str) -> np.ndarray:
    if "..." in cell or "…" in cell:
        raise InputError(f"line {line}: drops are missing, as the list was printed with '...'")
    if not cell or cell.startswith("[") != cell.endswith("]"):
        raise InputError(f"line {line}: the list of volumes is missing or cut short")
    words = re.sub(r",\s", " ", cell.strip("[]")).split()  # a lone drop is printed without brackets
    if len(words) > MOST_DROPS:
        raise InputError(
            f"line {line}: {len(words):,} drops in a step; the limit is {MOST_DROPS:,}"
        )
    try:
        return _positive(np.array(words, float), [line] * len(words))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"line {line}: {error}") from None


def _positive(volumes: np.ndarray, lines: Sequence[object] | pd.Index) -> np.ndarray:
    for row in np.flatnonzero(~(np.isfinite(volumes) & (volumes > 0)))[:1]:
        raise InputError(
            f"line {lines[row]}: a drop's volume must be positive, not {volumes[row]:g}"
        )
    return volumes


def _drops_by_step(table: Table, time: str, volume: str) -> tuple[list[np.ndarray], pd.DataFrame]:
    times = _times(table, time)
    lines = table.cells.index
    starts = np.flatnonzero(np.diff(times, prepend=np.nan) != 0)
    features = pd.DataFrame(index=_check_even(times[starts], lines[starts]))
    steps = np.split(_positive(table.numbers(volume), lines), starts[1:])
    if (most := max(map(len, steps))) > MOST_DROPS:
        raise InputError(f"has {most:,} drops in a step; the limit is {MOST_DROPS:,}")
    numbered = [name for name in table.cells if _bare(name) in _DROP_NUMBERS][:1]
    twice = table.cells.duplicated([time, *numbered]).to_numpy() & bool(numbered)
    for start, own in zip(starts, steps, strict=True):
        half = len(own) // 2
        twice[start + half] |= np.array_equal(own[:half], own[half:]) and np.ptp(own) > 0
    if twice.any():
        raise InputError(f"line {lines[twice.argmax()]}: this step's drops are listed again")
    for column in (name for name in table.cells if _bare(name) == "ia"):
        # A total stands on each of a step's rows, while the areas of single drops differ.
        areas = pd.Series(table.numbers(column)).groupby(times)
        features["IA"] = areas.first() if areas.nunique().max() == 1 else areas.sum()
    return steps, features


def _with_companions(case: Case, path: Path) -> Case:
    """Join the paper's separate area file, and check the volumes against any count."""
    assert case.volumes is not None
    table = case.table
    counts = np.array([len(step) for step in case.volumes])
    for area_file in (path.parent / folder / f"{case.name}_IA.csv" for folder in ("IA", "../IA")):
        if area_file.is_file() and "IA" not in table:
            area = read_case(area_file).table
            if "IA" not in area:
                raise InputError(f"its area file {area_file} has no IA column")
            tolerance = 0.2 * (case.time_step or 1)
            joined = area.IA.reindex(table.index, method="nearest", tolerance=tolerance)
            if joined.isna().any():
                raise InputError(
                    f"{area_file} has no IA at time {joined.index[joined.isna()][0]:g}"
                )
            table = table.assign(IA=joined)
    listed = table["ND"].to_numpy() if "ND" in table else counts
    for count_file in (path.parent / "Nd").glob("*_dnum*.csv"):
        if count_file.stem.rpartition("_dnum")[0] == case.name:
            with reading(count_file, "a table"):
                own = read_table(count_file)
                listed = own.numbers(own.cells.columns[-1])
    for step in np.flatnonzero(listed[: len(counts)] != counts[: len(listed)])[:1]:
        raise InputError(
            f"step {step} lists {counts[step]} volumes, but its count is {listed[step]:g}"
        )
    return replace(case, table=table.drop(columns="ND", errors="ignore"))


def parse_columns(text: str | None) -> ColumnRoles:
    """Read "time=2,volume=Volume"."""
    pairs = [part.partition("=") for part in (text or "").split(",") if part.strip()]
    columns = {role.strip().lower(): name.strip() for role, _, name in pairs}
    if not all(columns.values()) or set(columns) - {"time", "volume", "count", "area"}:
        raise InputError(
            f"cannot read {text!r}: give time=, volume=, count= or area= a column each"
        )
    return columns


def write_case(case: Case, path: Path) -> None:
    table = case.table.rename_axis("time").reset_index()
    if case.volumes is not None:
        column = f"Volume ({case.length_unit}3)" if case.length_unit else "Volume"
        table[column] = [f"[{' '.join(f'{v:.6g}' for v in step)}]" for step in case.volumes]
    with replacing(path) as scratch:
        write_csv(table, scratch)
