"""The features and the clock that a model was trained on, and the check that a case fits them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data import binning
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.support.errors import InputError

_PHYSICAL = re.compile(r"ND|IA|d32|B\d+")


def name_key(name: str) -> str:
    """Names match whatever their letter case and spacing."""
    return re.sub(r"[\s_]+", "", name).casefold()


@dataclass(frozen=True)
class Features:
    names: Sequence[str]
    shares: Sequence[str]  # the size bins, which sum to one
    non_negative: Sequence[str]
    conditions: Sequence[str]
    start: float
    time_step: float
    edges: Sequence[float] | None = None  # log10(volume), for cases given as volumes
    open_ended: bool = True
    length_unit: str | None = None

    @classmethod
    def of(cls, cases: Sequence[Case], settings: ForecastSettings) -> "Features":
        first = cases[0]
        edges = None
        if settings.bin_edges and first.volumes is not None:
            edges = (np.array(settings.bin_edges) + np.log10(settings.capillary_volume)).tolist()
        elif first.volumes is not None:
            steps = [step for case in cases for step in case.volumes or []]
            edges = binning.derive_edges(steps, settings.bins).tolist()
        conditions = list(first.conditions)
        step = first.time_step or 1.0
        features = cls([], [], [], conditions, first.start, step, edges, not settings.bin_edges)
        features = replace(
            features, names=list(features._table(first)), length_unit=first.length_unit
        )
        for case in cases:
            known = {name_key(name) for name in features.names}
            if extra := [name for name in features._table(case) if name_key(name) not in known]:
                raise InputError(f"{first.name} lacks {', '.join(extra)}, which {case.name} has")
        table = pd.DataFrame(
            np.concatenate([features.values(c) for c in cases]), None, features.names
        )
        bins = sorted(table.filter(regex=r"^B\d+$"), key=lambda name: int(name[1:]))
        total = table[bins].sum(axis=1)
        shares = bins if len(bins) > 1 and ((total == 0) | (abs(total - 1) < 0.02)).all() else []
        if settings.bin_edges and edges and not total.any():
            raise InputError("no drop lies within bin_edges; check them and capillary_volume")
        positive = [n for n in table if _PHYSICAL.fullmatch(n) or table[n].min() >= 0]
        features = replace(features, shares=shares, non_negative=positive)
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

    def _table(self, case: Case) -> pd.DataFrame:
        table = case.table.reset_index(drop=True)
        if case.volumes is None or self.edges is None:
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
        """(steps, features), in the case's own units."""
        if (case.volumes is None) != (self.edges is None):
            kinds = ("drop volumes", "a table of features")
            has = kinds[case.volumes is None]
            needs = kinds[self.edges is None]
            raise InputError(f"{case.name} holds {has}, but the model's cases hold {needs}")
        if len({case.length_unit, self.length_unit} - {None}) > 1:
            raise InputError(
                f"{case.name} is in {case.length_unit}, but the model in {self.length_unit}"
            )
        step = case.time_step
        if step is not None and abs(step / self.time_step - 1) > 0.02:
            raise InputError(
                f"{case.name}: its time step is {step:g}, but the model's is {self.time_step:g}"
            )
        if abs(case.start - self.start) > 0.5 * self.time_step:
            raise InputError(
                f"{case.name} starts at time {case.start:g}, but the model's cases start at "
                f"{self.start:g}; give it from the same start, or shift its times"
            )
        table = self._table(case).rename(columns=name_key)
        if missing := [name for name in self.names if name_key(name) not in table]:
            raise InputError(f"{case.name} lacks {', '.join(missing)}, which the model needs")
        values = table[[name_key(name) for name in self.names]].to_numpy(float)
        if not np.isfinite(values).all():
            raise InputError(f"{case.name} has values that are not finite numbers")
        return values

    def condition_values(self, case: Case) -> np.ndarray:
        given = {name_key(name): value for name, value in case.conditions.items()}
        if missing := [name for name in self.conditions if name_key(name) not in given]:
            raise InputError(f"{case.name}: the model needs its conditions {', '.join(missing)}")
        return np.array([given[name_key(name)] for name in self.conditions], float)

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
