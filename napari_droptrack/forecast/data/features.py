"""The features and the time grid that a model was trained on, and the check that a case fits them.

A case is one simulation run, and its features are the time series that are forecast: the drop count
ND, the interfacial area IA, the Sauter diameter d32, the shares B0, B1, … of the drops in each size
bin, and any other column. Conditions are a run's fixed inputs, such as its stirring speed.

A case has a row for each time at which its solver wrote output. The model works in evenly spaced
steps, and its `clock` resamples the rows to those.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data import binning, gaps
from napari_droptrack.forecast.data.cases import DROP_VOLUME, Case
from napari_droptrack.forecast.data.clock import Clock
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.units import several

MAX_SHARE_SUM_ERROR = 0.02  # columns B0, B1, … are shares if they sum to one within this
TINY_SHARE = 1e-12  # added to each share, so that a step without drops is not 0 / 0
_NEVER_NEGATIVE = re.compile(r"ND|IA|d32|B\d+")
_STANDARD_ORDER = ("nd", "ia", "d32")
_LITRES_AS_CUBES = {"ml": "cm3", "ul": "mm3", "fl": "um3"}


def name_key(name: str) -> str:
    """Return a name without its letter case and spacing, which never matter in a match."""
    return re.sub(r"[\s_]+", "", name).casefold()


def _unit_key(unit: str) -> str:
    """Return one spelling of a unit, so that m², m2 and m^2 all match, as do µL and mm³."""
    key = unicodedata.normalize("NFKC", unit)  # turns ² into 2, and the micro sign into mu
    key = re.sub(r"\^|\*\*", "", key).replace("\N{GREEK SMALL LETTER MU}", "u")
    key = re.sub(r"sec(ond)?s?$", "s", key)
    key = re.sub(r"L$", "l", key)
    return _LITRES_AS_CUBES.get(key, key)


def standard_ranks(names: Sequence[str]) -> list[int]:
    """Return each name's position in the order ND, IA, d32, the size bins, the rest by alphabet.

    Networks draw their initial weights in this order, so that a file's column order has no effect.
    """

    def sort_key(name: str) -> tuple[int, int, str]:
        """Return the name's group, its number within the group, and text that breaks ties."""
        key = name_key(name)
        if key in _STANDARD_ORDER:
            return 0, _STANDARD_ORDER.index(key), name
        if re.fullmatch(r"b\d+", key):
            return 1, _bin_number(key), name
        return 2, 0, key

    ordered = sorted(names, key=sort_key)
    return [ordered.index(name) for name in names]


def _bin_edges(cases: Sequence[Case], settings: ForecastSettings) -> list[float] | None:
    """Return the edges in log10(volume): those of the settings, or else from the cases' drops."""
    if settings.bin_edges:  # these are in log10(volume / capillary_volume)
        return (np.array(settings.bin_edges) + np.log10(settings.capillary_volume)).tolist()
    if cases[0].class_edges:
        classes = [(case.class_edges, case.class_shares) for case in cases if case.class_edges]
        return binning.edges_of_classes(classes, settings.bins).tolist()
    if cases[0].volumes is None:
        return None
    volumes_by_row = [volumes for case in cases for volumes in case.sphere_volumes]
    return binning.derive_edges(volumes_by_row, settings.bins).tolist()


def _names_to_forecast(
    columns: Sequence[str], cases: Sequence[Case], ignore: str | None
) -> list[str]:
    """Return the first case's `columns`, except those in the comma-separated list `ignore`.

    Raises an InputError if another case has a column that is neither among them nor ignored.
    """
    ignored = {name_key(name) for name in (ignore or "").split(",")} - {""}
    by_key = {name_key(name): name for name in columns}
    present = {name_key(name) for case in cases for name in case.table}
    if unknown := ignored - present - set(by_key):
        raise InputError(f"there is no column {', '.join(sorted(unknown))} to ignore")
    names = [name for key, name in by_key.items() if key not in ignored]
    if not names:
        raise InputError(f"{cases[0].name} has no feature to forecast")
    expected = ignored | set(by_key)
    for case in cases:
        given = case.table.columns.drop(case.class_shares.columns)
        if extra := [name for name in given if name_key(name) not in expected]:
            raise InputError(f"{cases[0].name} lacks {', '.join(extra)}, which {case.name} has")
    return names


def _kind_of_case(has_volumes: bool, has_classes: bool) -> str:
    if has_classes:
        return "size classes"
    return "drop volumes" if has_volumes else "a table of features"


def _bin_number(name: str) -> int:
    """Return the number in a size bin's name, such as 3 for B3."""
    return int(name[1:])


@dataclass(frozen=True)
class Features:
    """What a model takes from a case. Model files store these fields under these names."""

    names: Sequence[str]
    shares: Sequence[str]  # the names of the size bins, whose values sum to one
    non_negative: Sequence[str]  # the names of the features whose forecasts are clipped at zero
    conditions: Sequence[str]
    clock: Clock
    edges: Sequence[float] | None = None  # of the size bins, in log10(volume), where known
    from_volumes: bool = False  # whether ND, d32 and the bins are derived from drop volumes
    open_ended: bool = True  # whether drops beyond the edges count in the outer bins
    length_unit: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)  # of `time` and the features
    is_planar: bool = False  # whether the cases are, so that their areas are per unit depth
    from_classes: bool = (
        False  # whether the bins are shares of volume, from a table of size classes
    )
    bin_unit: str | None = None  # of the edges as diameters, if the settings gave them with one

    @classmethod
    def of(cls, cases: Sequence[Case], settings: ForecastSettings) -> "Features":
        """Derive the features, size bins, units and time grid from the training cases."""
        first = cases[0]
        units = {"time": settings.time_unit} if settings.time_unit else {}
        for case in cases:
            units.update(case.units)
        length_units = [case.length_unit for case in cases if case.length_unit]
        # The names are filled in below, since reading the columns needs the bins and the units.
        features = cls(
            names=[],
            shares=[],
            non_negative=[],
            conditions=list(first.conditions),
            clock=Clock.fit([case.times for case in cases]),
            edges=_bin_edges(cases, settings),
            from_volumes=first.volumes is not None,
            open_ended=not settings.bin_edges,
            length_unit=length_units[0] if length_units else settings.length_unit,
            units=units,
            is_planar=first.is_planar,
            from_classes=bool(first.class_edges),
            bin_unit=settings.bin_unit if settings.bin_edges else None,
        )
        names = _names_to_forecast(list(features._feature_table(first)), cases, settings.ignore)
        features = replace(features, names=names)
        rows = np.concatenate([features._values_as_written(case) for case in cases])
        return features._classify_columns(pd.DataFrame(rows, columns=names), settings)

    def _classify_columns(self, table: pd.DataFrame, settings: ForecastSettings) -> "Features":
        """Return a copy with `shares` and `non_negative`, given all the training cases' rows."""
        bins = sorted(table.filter(regex=r"^B\d+$"), key=_bin_number)
        total = table[bins].sum(axis=1)
        has_no_drops = total == 0
        sum_to_one = (has_no_drops | (abs(total - 1) < MAX_SHARE_SUM_ERROR)).all()
        shares = bins if len(bins) > 1 and sum_to_one else []
        if settings.bin_edges and self.derives_bins and not total.any():
            raise InputError("no drop lies within bin_edges; check them and capillary_volume")
        # For bins that a file gives, the edges hold only if there is one column for each bin.
        expected_bins = [f"B{index}" for index in range(len(self.edges or []) - 1)]
        edges = self.edges if self.from_volumes or shares == expected_bins else None
        non_negative = [
            name for name in self.names if _NEVER_NEGATIVE.fullmatch(name) or table[name].min() >= 0
        ]
        features = replace(self, shares=shares, non_negative=non_negative, edges=edges)
        if settings.trim_bins and shares:
            return features._drop_empty_outer_bins(table)
        return features

    def _drop_empty_outer_bins(self, table: pd.DataFrame) -> "Features":
        used = np.flatnonzero(table[list(self.shares)].any())
        if len(used) == 0:
            return self
        kept = self.shares[used[0] : used[-1] + 1]
        names = [name for name in self.names if name in kept or name not in self.shares]
        return replace(self, names=names, shares=kept)

    def mask(self, names: Sequence[str]) -> np.ndarray:
        """Mark the features that have these names."""
        return np.isin(self.names, list(names))

    def are_comparable(self, other: "Features") -> bool:
        """Return whether errors in these features and in the others mean the same."""
        if set(self.names) != set(other.names) or self._kind != other._kind:
            return False
        if self.derives_bins and self.edges != other.edges:
            return False
        steps = max(len(self.clock.times), len(other.clock.times), 2)
        return self.clock.matches(other.clock.time(range(steps)))

    @property
    def quantities(self) -> list[str]:
        """The features other than the size shares, or all if there are only shares."""
        return [name for name in self.names if name not in self.shares] or list(self.names)

    @property
    def derives_bins(self) -> bool:
        return self.from_volumes or self.from_classes

    @property
    def shares_of(self) -> str:
        """What the size bins hold shares of."""
        return "volume" if self.from_classes else "drops"

    @property
    def _kind(self) -> str:
        return _kind_of_case(self.from_volumes, self.from_classes)

    @property
    def diameter_unit(self) -> str:
        """The unit of `diameters`."""
        return self.bin_unit or self.unit("d32")

    @property
    def diameters(self) -> np.ndarray | None:
        """The edges of the size bins as diameters, if they are known."""
        if not (self.edges and self.shares):
            return None
        first = _bin_number(self.shares[0])  # not 0 if empty outer bins were dropped
        log_volumes = np.array(self.edges[first : first + len(self.shares) + 1])
        return np.cbrt(6 / np.pi * 10**log_volumes)

    @cached_property
    def _units_by_key(self) -> dict[str, str]:
        """The stated units, and those that follow from the unit of length, by `name_key`."""
        # Sizes that fall into bins of a stated unit are in that unit too.
        implied = {"d32": self.bin_unit} if self.bin_unit and self.derives_bins else {}
        if self.length_unit:
            length = self.length_unit.replace("um", "µm")
            implied = {"d32": length, "IA": f"{length}²", DROP_VOLUME: f"{length}³"}
            if self.is_planar:
                implied["IA"] += f" per {length} of depth"
        return {name_key(name): unit for name, unit in {**implied, **self.units}.items()}

    def unit(self, name: str) -> str:
        """Return the unit of a feature or of `time`, or "" if no file or setting states it."""
        return self._units_by_key.get(name_key(name), "")

    def _feature_table(self, case: Case) -> pd.DataFrame:
        """Return the case's columns, with those that are derived from any drop volumes."""
        table = case.table.reset_index(drop=True)
        if case.class_edges:
            edges = np.array(self.edges)
            shares = binning.rebin(case.class_edges, case.class_shares, edges, self.open_ended)
            return table.drop(columns=case.class_shares.columns).join(shares)
        if case.volumes is None:
            return table
        derived = binning.summarise(case.sphere_volumes, np.array(self.edges), self.open_ended)
        given = table.drop(columns=derived.columns, errors="ignore")
        # The drop count comes first, then the file's columns, then d32 and the size bins.
        return pd.concat([derived[["ND"]], given, derived.drop(columns="ND")], axis=1)

    def values(self, case: Case) -> np.ndarray:
        """Return the case as (steps, features), in its own units and on the clock's steps."""
        rows = self._values_as_written(case)
        try:
            self.clock.check(case.times)
        except InputError as error:
            raise InputError(f"{case.name} {error}") from None
        return self.clock.resample(case.times, rows)

    def values_before_gap(self, case: Case) -> np.ndarray:
        """Return the case's `values`, up to any gap that is too long to interpolate."""
        return self.values(case.head(self.clock.count_rows_before_gap(case.times)))

    def values_without_interpolation(self, case: Case) -> np.ndarray:
        """Do as `values_before_gap`, but with NaN at the steps for which there is no output."""
        case = case.head(self.clock.count_rows_before_gap(case.times))
        return self.clock.nearest_outputs(case.times, self._values_as_written(case))

    def notes(self, case: Case) -> list[str]:
        """Tell the user how the case's `values` differ from its file."""
        notes = list(case.notes)
        if blanks := case.table.isna().to_numpy().sum():
            notes.append(
                f"it has {several(blanks, 'blank')}, taken as 0 where there is no drop and "
                "interpolated elsewhere"
            )
        if not self.clock.matches(case.times):
            notes.append(self.clock.resampling_note(case.times))
        return notes

    def keep_first_steps(self, case: Case, steps: int | None) -> Case:
        """Return the case with only the rows within its first steps. None keeps them all."""
        if steps is None:
            return case
        available = self.clock.count_steps(case.times)
        has_enough_steps = 1 <= steps <= available
        row_count = self.clock.count_rows_within(case.times, steps)
        if has_enough_steps and row_count > 0:
            return case.head(row_count)
        self.values(case)  # raises a more telling error if the case does not fit the model
        if not has_enough_steps:
            raise InputError(f"{case.name}: cannot observe {steps} steps of the {available} it has")
        raise InputError(f"{case.name} has no output within its first {steps} steps")

    def _check_units(self, case: Case) -> None:
        """Refuse a case that states another unit than the model's, for its time or any value."""
        stated = dict(case.units)
        if case.length_unit:
            stated[DROP_VOLUME] = f"{case.length_unit}³"
        for name, given in stated.items():
            trained = self.unit(name)
            if given and trained and _unit_key(given) != _unit_key(trained):
                raise InputError(
                    f"{case.name} is in {given}, but the model's cases are in {trained}"
                )

    def _values_as_written(self, case: Case) -> np.ndarray:
        """Return the case as (rows, features), before any resampling."""
        kind = _kind_of_case(case.volumes is not None, bool(case.class_edges))
        if kind != self._kind:
            raise InputError(f"{case.name} holds {kind}, but the model's cases hold {self._kind}")
        if case.is_planar != self.is_planar:
            has, needs = ("planar", "in 3-D") if case.is_planar else ("in 3-D", "planar")
            raise InputError(f"{case.name} is {has}, but the model's cases are {needs}")
        self._check_units(case)
        table = self._feature_table(case).rename(columns=name_key)
        if missing := [name for name in self.names if name_key(name) not in table]:
            raise InputError(f"{case.name} lacks {', '.join(missing)}, which the model needs")
        chosen = table[[name_key(name) for name in self.names]]
        numbers = chosen.apply(pd.to_numeric, errors="coerce").astype(float)
        is_text = (numbers.isna() & chosen.notna()).any(axis=None)
        if (
            is_text
            or np.isinf(numbers).any(axis=None)
            or gaps.unexplained(numbers, is_whole=False).any()
        ):
            raise InputError(f"{case.name} has values that are not finite numbers")
        return gaps.filled(numbers, case.times)

    def condition_values(self, run_name: str, conditions: Mapping[str, float]) -> np.ndarray:
        """Return a run's operating conditions as an array, in the model's order."""
        given = {name_key(name): value for name, value in conditions.items()}
        if missing := [name for name in self.conditions if name_key(name) not in given]:
            raise InputError(f"{run_name}: the model needs its conditions {', '.join(missing)}")
        values = pd.to_numeric([given[name_key(name)] for name in self.conditions], errors="coerce")
        if not np.isfinite(values).all():
            raise InputError(f"{run_name} has conditions that are not finite numbers")
        return np.array(values, float)

    def clip_to_valid(
        self, values: np.ndarray, history: np.ndarray, is_band_edge: bool = False
    ) -> np.ndarray:
        """Clip a forecast at zero where it cannot be negative, and make its shares sum to one.

        `values` and the observed `history` are (..., steps, features). A feature other than ND, IA,
        d32 or a bin is not clipped if its history has negative values. On the edge of a prediction
        interval, the shares are clipped to 0..1 and not normalised.
        """
        never_negative = np.array([bool(_NEVER_NEGATIVE.fullmatch(name)) for name in self.names])
        not_negative_so_far = (history >= 0).all(axis=-2, keepdims=True)
        is_clipped = self.mask(self.non_negative) & (never_negative | not_negative_so_far)
        values = np.where(is_clipped, np.maximum(values, 0), values)
        is_size_bin = self.mask(self.shares)
        if is_band_edge:
            return np.where(is_size_bin, np.minimum(values, 1), values)
        values[..., is_size_bin] += TINY_SHARE
        values[..., is_size_bin] /= values[..., is_size_bin].sum(axis=-1, keepdims=True)
        return values
