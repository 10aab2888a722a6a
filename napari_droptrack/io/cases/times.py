"""A table's times, whether numbers, dates or a clock's, and why they may be out of order."""

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data import clock
from napari_droptrack.io.cases.roles import Roles, bare
from napari_droptrack.io.cases.tables import Table, as_numbers
from napari_droptrack.support.errors import InputError

HOUR = 3600  # s
DAY = 24 * HOUR
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?"
_LOCAL_DATE = r"\d\d?([./-])\d\d?[./-]\d{2,4}"
_CLOCK = (
    r"(?:(?P<days>\d+) days?,? )?(?P<first>\d+):(?P<second>\d\d)(?::(?P<third>\d\d))?"
    r"(?P<fraction>[.,]\d+)? ?(?P<half>[AaPp][Mm])?"
)
_ANY = rf"{_ISO_DATE}|{_LOCAL_DATE}\b|{_CLOCK}"
_RUNS = ("case", "casename", "run", "name", "file", "filename", "sample", "experiment")


def are_clock_times(table: Table, column: str) -> bool:
    return bool(table.cells[column].str.match(_ANY).all())


def read_times(table: Table, column: str) -> np.ndarray:
    """Dates and clock times become seconds since the first row."""
    # Excel's days count from the end of 1899, so a duration past 24 hours comes as a date.
    cells = table.cells[column].str.replace(r"^1900-01-(\d\d) ", r"\1 days ", regex=True)
    if not are_clock_times(table, column):
        fits = cells.str.match(_ANY)
        for line in cells.index[~fits & (fits.mean() > 0.5)][:1]:
            raise InputError(f"line {line}, column {column}: {cells[line][:30]!r} is not a time")
        return table.numbers(column)
    if cells.str.match(_ISO_DATE).all():
        dates = pd.to_datetime(cells, format="ISO8601", utc=True)
        return (dates - dates.min()).dt.total_seconds().to_numpy()
    if cells.str.match(rf"{_LOCAL_DATE}\b").all():
        days, _, cells = (part for _, part in cells.str.partition(" ").items())
        times = DAY * _days(days) + _seconds(cells.str.strip().replace("", "0:00"), "h")
    else:
        times = _seconds(cells, table.unit(column).lower())
        dates = [own for own in table.cells if bare(own) == "date" and are_clock_times(table, own)]
        if dates and dates != [column]:
            times += DAY * _days(table.cells[dates[0]].str.partition(" ")[0])
        else:
            times = _unwound(times, cells)
    return times - times[0]


def _unwound(times: np.ndarray, cells: pd.Series) -> np.ndarray:
    """A clock starts over at midnight, after twelve if it lacks AM and PM, or on the hour."""
    turn = DAY / 2 if times.min() >= HOUR and times.max() < 13 * HOUR else DAY
    if times.max() < HOUR and (cells.str.count(":") == 1).all():
        turn = HOUR
    return times + turn * np.cumsum(np.diff(times, prepend=times[0]) < -turn / 2)


def _seconds(cells: pd.Series, unit: str) -> np.ndarray:
    parts = cells.str.extract(f"^{_CLOCK}$")
    for line in parts.index[parts["first"].isna()][:1]:
        raise InputError(f"line {line}: {cells[line][:30]!r} is not a time of day")
    days, first, second, third, fraction = (
        np.nan_to_num(as_numbers(parts[name].fillna("")))
        for name in ("days", "first", "second", "third", "fraction")
    )
    short = parts.third.isna()
    in_minutes = short & (parts.fraction.notna() | unit.startswith("m"))
    for line in parts.index[short & ~in_minutes & parts.half.isna() & (unit[:1] != "h")][:1]:
        raise InputError(
            f"line {line}: {cells[line]} could be hours and minutes, or minutes and seconds; "
            "save the times as h:mm:ss"
        )
    first = np.where(parts.half.notna(), first % 12 + 12 * (parts.half.str.lower() == "pm"), first)
    whole = np.where(in_minutes, 60 * first + second, HOUR * first + 60 * second + third)
    return DAY * days + whole + fraction


def _days(cells: pd.Series) -> np.ndarray:
    """Since the first. Whether the day or the month leads must be plain, or make no difference."""
    if cells.str.match(_ISO_DATE).all():
        layouts = ["ISO8601"]
    else:
        mark = cells.str.extract(_LOCAL_DATE)[0].iloc[0]
        year = "%Y" if cells.iloc[0][-4:].isdecimal() else "%y"
        orders = [["%d", "%m", year], ["%m", "%d", year]]
        layouts = [mark.join(order) for order in orders[: 1 if mark == "." else 2]]
    dates = (pd.to_datetime(cells, format=layout, errors="coerce") for layout in layouts)
    readings = [(own - own.iloc[0]).dt.days.to_numpy() for own in dates if own.notna().all()]
    if not readings or (readings[0] != readings[-1]).any():
        raise InputError(
            f"cannot tell the day from the month in {cells.iloc[-1]}; save the dates as 2024-12-31"
        )
    return readings[0]


def checked(times: np.ndarray, lines: pd.Index, table: Table, roles: Roles) -> np.ndarray:
    """The times of the steps that begin on these lines, if they are those of one run."""
    back = np.flatnonzero(np.diff(times) <= 0) + 1
    for column in (own for own in table.cells if bare(own) in _RUNS and len(back)):
        names = table.cells[column][lines].to_numpy()
        if (names[back] != names[back - 1]).all():
            raise InputError(
                f"holds several runs, told apart by its column {column}; save a file for each"
            )
    if roles.number and not roles.volume and len(back):
        raise InputError(
            f"has a row per drop, numbered by {roles.number}, but no column of volumes; name it, "
            "as in volume=3"
        )
    if (row := clock.first_disorder(times)) is not None:
        raise InputError(f"line {lines[row]}: {_disorder(times, row)}")
    if (steps := np.count_nonzero(clock.standing(times))) > clock.MOST_STEPS:
        raise InputError(f"has {steps:,} steps; the limit is {clock.MOST_STEPS:,}")
    return times


def _disorder(times: np.ndarray, row: int) -> str:
    before, after = times[row - 1 : row + 1]
    if after < before:
        return (
            f"time runs backward, going from {before:g} to {after:g}, and too often for restarts "
            "to explain it"
        )
    return (
        f"time repeats at {after:g}, too often for restarts. If the rows are drops, name their "
        "volumes, as in volume=3. If the times were rounded, write them with more digits"
    )
