"""Read the times in a solver's or a logger's table, and check that they belong to one run.

They may be numbers, dates, times of day or durations. A restarted solver goes back in time and
writes some steps again, which is allowed.
"""

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data import clock
from napari_droptrack.io.cases.roles import Roles, column_key
from napari_droptrack.io.cases.tables import Table, as_numbers
from napari_droptrack.support.errors import InputError

HOUR_S = 3600
DAY_S = 24 * HOUR_S
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?"  # 2024-12-31
_LOCAL_DATE = r"\d\d?([./-])\d\d?[./-]\d{2,4}"  # 31.12.2024 or 12/31/24
# Such as 10:05, 1:30:00.5 PM or "2 days, 3:00:00". Two fields may be h:mm or m:ss.
_CLOCK = (
    r"(?:(?P<days>\d+) days?,? )?(?P<first>\d+):(?P<second>\d\d)(?::(?P<third>\d\d))?"
    r"(?P<fraction>[.,]\d+)? ?(?P<am_pm>[AaPp][Mm])?"
)
_DATE_OR_CLOCK = rf"{_ISO_DATE}|{_LOCAL_DATE}\b|{_CLOCK}"
_RUN_COLUMNS = ("case", "casename", "run", "name", "file", "filename", "sample", "experiment")


def are_clock_times(table: Table, column: str) -> bool:
    """Return whether every cell of a column is a date or a time of day."""
    return bool(table.cells[column].str.match(_DATE_OR_CLOCK).all())


def read_times(table: Table, column: str) -> np.ndarray:
    """Return a column as numbers. Dates and times of day become seconds since the first row."""
    # Excel's days count from the end of 1899, so a duration past 24 hours comes as a date.
    cells = table.cells[column].str.replace(r"^1900-01-(\d\d) ", r"\1 days ", regex=True)
    if not are_clock_times(table, column):
        is_clock_time = cells.str.match(_DATE_OR_CLOCK)
        if 0.5 < is_clock_time.mean() < 1:  # most cells are times, so the others are broken
            line = is_clock_time.idxmin()
            raise InputError(f"line {line}, column {column}: {cells[line][:30]!r} is not a time")
        return table.numbers(column)
    if cells.str.match(_ISO_DATE).all():
        dates = pd.to_datetime(cells, format="ISO8601", utc=True)
        return (dates - dates.min()).dt.total_seconds().to_numpy()
    if cells.str.match(rf"{_LOCAL_DATE}\b").all():
        days, times_of_day = _split_date_and_time(cells)
        times_of_day = times_of_day.str.strip().replace("", "0:00")
        times = DAY_S * _parse_days(days) + _parse_seconds(times_of_day, "h")
    else:
        times = _parse_seconds(cells, table.unit(column).lower())
        date_columns = [
            name
            for name in table.cells
            if column_key(name) == "date" and are_clock_times(table, name)
        ]
        if date_columns and date_columns != [column]:
            days, _ = _split_date_and_time(table.cells[date_columns[0]])
            times += DAY_S * _parse_days(days)
        else:
            times = _unwrap(times, cells)
    return times - times[0]


def _split_date_and_time(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    parts = cells.str.partition(" ").set_axis(["date", "space", "time"], axis=1)
    return parts["date"], parts["time"]


def _unwrap(times: np.ndarray, cells: pd.Series) -> np.ndarray:
    """Unwrap times of day, in seconds, so that they keep rising where the clock starts over.

    A clock does so at midnight, after twelve if it lacks AM and PM, or hourly if it lacks hours.
    """
    period: float = DAY_S
    if times.min() >= HOUR_S and times.max() < 13 * HOUR_S:  # from 1:00 to 12:59
        period = DAY_S / 2
    if times.max() < HOUR_S and (cells.str.count(":") == 1).all():
        period = HOUR_S
    starts_over = np.diff(times, prepend=times[0]) < -period / 2
    return times + period * np.cumsum(starts_over)


def _parse_seconds(cells: pd.Series, unit: str) -> np.ndarray:
    """Convert times of day and durations to seconds. The column's `unit` may say what 10:05 is."""
    parts = cells.str.extract(f"^{_CLOCK}$")
    unreadable = parts["first"].isna()
    if unreadable.any():
        line = unreadable.idxmax()
        raise InputError(f"line {line}: {cells[line][:30]!r} is not a time of day")
    days, first, second, third, fraction = (
        np.nan_to_num(as_numbers(parts[name].fillna("")))
        for name in ("days", "first", "second", "third", "fraction")
    )
    has_two_fields = parts.third.isna()
    starts_with_minutes = has_two_fields & (parts.fraction.notna() | unit.startswith("m"))
    starts_with_hours = ~has_two_fields | parts.am_pm.notna() | unit.startswith("h")
    ambiguous = ~starts_with_minutes & ~starts_with_hours
    if ambiguous.any():
        line = ambiguous.idxmax()
        raise InputError(
            f"line {line}: {cells[line]} could be hours and minutes, or minutes and seconds; "
            "save the times as h:mm:ss"
        )
    is_pm = parts.am_pm.str.lower() == "pm"
    first = np.where(parts.am_pm.notna(), first % 12 + 12 * is_pm, first)
    seconds = np.where(
        starts_with_minutes, 60 * first + second, HOUR_S * first + 60 * second + third
    )
    return DAY_S * days + seconds + fraction


def _parse_days(cells: pd.Series) -> np.ndarray:
    """Count the days since the first date. Raise InputError if day and month are ambiguous."""
    if cells.str.match(_ISO_DATE).all():
        layouts = ["ISO8601"]
    else:
        separator = cells.str.extract(_LOCAL_DATE, expand=False).iloc[0]
        year = "%Y" if cells.iloc[0][-4:].isdecimal() else "%y"
        layouts = [separator.join(["%d", "%m", year])]
        if separator != ".":  # dates with dots always start with the day
            layouts.append(separator.join(["%m", "%d", year]))
    readings = []
    for layout in layouts:
        dates = pd.to_datetime(cells, format=layout, errors="coerce")
        if dates.notna().all():
            readings.append((dates - dates.iloc[0]).dt.days.to_numpy())
    if not readings or (readings[0] != readings[-1]).any():
        raise InputError(
            f"cannot tell the day from the month in {cells.iloc[-1]}; save the dates as 2024-12-31"
        )
    return readings[0]


def check_one_run(times: np.ndarray, lines: pd.Index, table: Table, roles: Roles) -> None:
    """Raise an InputError unless the steps that begin on these lines are those of one run."""
    backward = np.flatnonzero(np.diff(times) <= 0) + 1  # the steps at which time does not advance
    for column in table.cells:
        if len(backward) and column_key(column) in _RUN_COLUMNS:
            names = table.cells[column][lines].to_numpy()
            if (names[backward] != names[backward - 1]).all():
                raise InputError(
                    f"holds several runs, told apart by its column {column}; save a file for each"
                )
    if roles.drop_id and not roles.volume and len(backward):
        raise InputError(
            f"has a row per drop, numbered by {roles.drop_id}, but no column of volumes; name it, "
            "as in volume=3"
        )
    row = clock.first_row_out_of_order(times)
    if row is not None:
        raise InputError(f"line {lines[row]}: {_describe_disorder(times[row - 1], times[row])}")
    steps = np.count_nonzero(clock.rows_kept_after_restarts(times))
    if steps > clock.MAX_STEPS:
        raise InputError(f"has {steps:,} steps; the limit is {clock.MAX_STEPS:,}")


def _describe_disorder(before: float, after: float) -> str:
    if after < before:
        return (
            f"time runs backward, going from {before:g} to {after:g}, and too often for restarts "
            "to explain it"
        )
    return (
        f"time repeats at {after:g}, too often for restarts. If the rows are drops, give them a "
        "column Diameter, or name their volumes, as in volume=3. If the times were rounded, write "
        "them with more digits"
    )
