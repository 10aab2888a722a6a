"""The features and the clock that a model was trained on, and the check that a case fits them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data import binning
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.clock import Clock
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.support.errors import InputError

_PHYSICAL = re.compile(r"ND|IA|d32|B\d+")


def name_key(name: str) -> str:
    """Names match whatever their letter case and spacing."""
    return re.sub(r"[\s_]+", "", name).casefold()


def _unit_key(unit: str) -> str:
    """m², m2 and m^2 are one unit."""
    key = (
        unicodedata.normalize("NFKC", unit)
        .replace("^", "")
        .replace("\N{GREEK SMALL LETTER MU}", "u")
    )
    return re.sub(r"sec(ond)?s?$", "s", key)


@dataclass(frozen=True)
class Features:
    names: Sequence[str]
    shares: Sequence[str]  # the size bins, which sum to one
    non_negative: Sequence[str]
    conditions: Sequence[str]
    clock: Clock
    edges: Sequence[float] | None = None  # of the size bins, in log10(volume), where known
    from_volumes: bool = False
    open_ended: bool = True
    length_unit: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)  # of `time` and the features

    @classmethod
    def of(cls, cases: Sequence[Case], settings: ForecastSettings) -> "Features":
        first = cases[0]
        edges = None
        if settings.bin_edges:
            edges = (np.array(settings.bin_edges) + np.log10(settings.capillary_volume)).tolist()
        elif first.volumes is not None:
            steps = [step for case in cases for step in case.volumes or []]
            edges = binning.derive_edges(steps, settings.bins).tolist()
        units = {"time": settings.time_unit} if settings.time_unit else {}
        features = cls(
            names=[],
            shares=[],
            non_negative=[],
            conditions=list(first.conditions),
            clock=Clock.of([case.times for case in cases]),
            edges=edges,
            from_volumes=first.volumes is not None,
            open_ended=not settings.bin_edges,
            length_unit=next(filter(None, (c.length_unit for c in cases)), settings.length_unit),
            units=units | {name: unit for case in cases for name, unit in case.units.items()},
        )
        ignored = {name_key(name) for name in (settings.ignore or "").split(",")} - {""}
        columns = {name_key(name): name for name in features._table(first)}
        if unknown := ignored - {
            name_key(name) for case in cases for name in [*case.table, *columns]
        }:
            raise InputError(f"there is no column {', '.join(sorted(unknown))} to ignore")
        if not (names := [name for key, name in columns.items() if key not in ignored]):
            raise InputError(f"{first.name} has no feature to forecast")
        features = replace(features, names=names)
        known = ignored | set(columns)
        for case in cases:
            if extra := [name for name in case.table if name_key(name) not in known]:
                raise InputError(f"{first.name} lacks {', '.join(extra)}, which {case.name} has")
        outputs = np.concatenate([features._outputs(case) for case in cases])
        table = pd.DataFrame(outputs, None, features.names)
        bins = sorted(table.filter(regex=r"^B\d+$"), key=lambda name: int(name[1:]))
        total = table[bins].sum(axis=1)
        shares = bins if len(bins) > 1 and ((total == 0) | (abs(total - 1) < 0.02)).all() else []
        if settings.bin_edges and features.from_volumes and not total.any():
            raise InputError("no drop lies within bin_edges; check them and capillary_volume")
        if not features.from_volumes and shares != [f"B{i}" for i in range(len(edges or []) - 1)]:
            edges = None
        positive = [n for n in table if _PHYSICAL.fullmatch(n) or table[n].min() >= 0]
        features = replace(features, shares=shares, non_negative=positive, edges=edges)
        return features._trimmed(table) if settings.trim_bins and shares else features

    def _trimmed(self, table: pd.DataFrame) -> "Features":
        used = np.flatnonzero(table[list(self.shares)].any())
        if len(used) == 0:
            return self
        kept = self.shares[used[0] : used[-1] + 1]
        names = [name for name in self.names if name in kept or name not in self.shares]
        return replace(self, names=names, shares=kept)

    def mask(self, names: Sequence[str]) -> np.ndarray:
        return np.isin(self.names, list(names))

    def are_like(self, other: "Features") -> bool:
        """Whether errors in these and in the other mean the same."""
        a, b = ((list(own.names), own.from_volumes and own.edges) for own in (self, other))
        return a == b and self.clock.keeps(other.clock.time([0, 1]))

    @property
    def quantities(self) -> list[str]:
        """What an engineer reads first: all but the size shares, unless there is nothing else."""
        return [name for name in self.names if name not in self.shares] or list(self.names)

    @property
    def diameters(self) -> np.ndarray | None:
        """The edges of the size shares."""
        if not (self.edges and self.shares):
            return None
        first = int(self.shares[0][1:])
        return np.cbrt(6 / np.pi * 10 ** np.array(self.edges[first : first + len(self.shares) + 1]))

    def unit(self, name: str) -> str:
        """Of a feature or of `time`. It is empty unless the files or the settings state it."""
        if self.length_unit and name not in self.units:
            length = self.length_unit.replace("um", "µm")
            return {"d32": length, "IA": f"{length}²"}.get(name, "")
        return self.units.get(name, "")

    def _table(self, case: Case) -> pd.DataFrame:
        table = case.table.reset_index(drop=True)
        if case.volumes is None:
            return table
        derived = binning.summarise(case.volumes, np.array(self.edges), self.open_ended)
        return pd.concat(
            [
                derived.iloc[:, :1],
                table.drop(columns=derived.columns, errors="ignore"),
                derived.iloc[:, 1:],
            ],
            axis=1,
        )

    def values(self, case: Case) -> np.ndarray:
        """(steps, features), in the case's own units and at the clock's steps."""
        outputs = self._outputs(case)
        try:
            self.clock.check(case.times)
        except InputError as error:
            raise InputError(f"{case.name} {error}") from None
        return self.clock.resample(case.times, outputs)

    def written(self, case: Case) -> np.ndarray:
        """What is `known`, without any values that would be interpolated."""
        case = case.head(self.clock.rows_bridged(case.times))
        return self.clock.pick(case.times, self._outputs(case))

    def notes(self, case: Case) -> list[str]:
        """How its `values` differ from its file."""
        times = case.times
        return [*case.notes, *([] if self.clock.keeps(times) else [self.clock.describe(times)])]

    def observed(self, case: Case, steps: int | None) -> Case:
        """Its outputs within the first steps. Default: all."""
        if steps is None:
            return case
        if not 1 <= steps <= (most := self.clock.steps_in(case.times)):
            self.values(case)  # which names a deeper cause, if there is one
            raise InputError(f"{case.name}: cannot observe {steps} steps of the {most} it has")
        if not (rows := self.clock.rows_within(case.times, steps)):
            self.values(case)
            raise InputError(f"{case.name} has no output within its first {steps} steps")
        return case.head(rows)

    def known(self, case: Case) -> np.ndarray:
        """Its `values`, up to any gap that is too long to bridge."""
        return self.values(case.head(self.clock.rows_bridged(case.times)))

    def _outputs(self, case: Case) -> np.ndarray:
        if (case.volumes is not None) != self.from_volumes:
            kinds = ("a table of features", "drop volumes")
            has, needs = kinds[case.volumes is not None], kinds[self.from_volumes]
            raise InputError(f"{case.name} holds {has}, but the model's cases hold {needs}")
        stated = [(unit, self.units.get(name)) for name, unit in case.units.items()]
        for own, ours in [(case.length_unit, self.length_unit), *stated]:
            if own and ours and _unit_key(own) != _unit_key(ours):
                raise InputError(f"{case.name} is in {own}, but the model's cases are in {ours}")
        table = self._table(case).rename(columns=name_key)
        if missing := [name for name in self.names if name_key(name) not in table]:
            raise InputError(f"{case.name} lacks {', '.join(missing)}, which the model needs")
        chosen = table[[name_key(name) for name in self.names]]
        values = chosen.apply(pd.to_numeric, errors="coerce").to_numpy(float)
        if not np.isfinite(values).all():
            raise InputError(f"{case.name} has values that are not finite numbers")
        return values

    def condition_values(self, case: Case) -> np.ndarray:
        given = {name_key(name): value for name, value in case.conditions.items()}
        if missing := [name for name in self.conditions if name_key(name) not in given]:
            raise InputError(f"{case.name}: the model needs its conditions {', '.join(missing)}")
        values = pd.to_numeric([given[name_key(name)] for name in self.conditions], "coerce")
        if not np.isfinite(values).all():
            raise InputError(f"{case.name} has conditions that are not finite numbers")
        return np.array(values, float)

    def physical(self, values: np.ndarray, observed: np.ndarray, bound: bool = False) -> np.ndarray:
        """Clip what cannot be negative and, unless `values` is a bound, make shares sum to one."""
        known = np.array([bool(_PHYSICAL.fullmatch(name)) for name in self.names])
        floored = self.mask(self.non_negative) & (
            known | (observed >= 0).all(axis=-2, keepdims=True)
        )
        values = np.where(floored, np.maximum(values, 0), values)
        shares = self.mask(self.shares)
        if bound:
            return np.where(shares, np.minimum(values, 1), values)
        values[..., shares] += 1e-12
        values[..., shares] /= values[..., shares].sum(axis=-1, keepdims=True)
        return values
