"""All that Mixer Forecast knows. The list of cases and the views show this."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from napari_droptrack.forecast.data.cases import FEWEST_CASES, Case, Split
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.io.cases.case_sets import CaseFile, Listed
from napari_droptrack.support.errors import InputError

if TYPE_CHECKING:
    from napari_droptrack.forecast.comparison import Comparison
    from napari_droptrack.forecast.model import Forecaster
    from napari_droptrack.forecast.what_if import WhatIf

Grown = dict[Case, tuple[Case, CaseFile]]  # cases as they were, and as their files are now


class Entry(NamedTuple):
    case: Case
    role: str
    origin: Hashable = None  # of a case that was added by itself, such as a movie's layer
    file: CaseFile | None = None


@dataclass(frozen=True)
class HeldModel:
    model: "Forecaster | None" = None
    settings: ForecastSettings | None = None  # the form's, when the model was made or loaded
    trained_on: Split | None = None  # None once it serves other cases than its own
    demo: Path | None = None  # the samples' forecaster, which loads on first use


@dataclass(frozen=True, eq=False)
class State:
    settings: ForecastSettings
    entries: tuple[Entry, ...] = ()
    row: int = 0  # of the selected case
    held: HeldModel = HeldModel()
    rivals: tuple["Forecaster", ...] = ()  # earlier models, which are scored beside the held one
    comparison: "Comparison | None" = None
    what_if: "WhatIf | None" = None

    @property
    def cases(self) -> list[Case]:
        return [entry.case for entry in self.entries]

    @property
    def current(self) -> Case:
        if not self.entries:
            raise InputError("Open some cases first.")
        return self.entries[self.row].case

    @property
    def split(self) -> Split:
        return Split(*([e.case for e in self.entries if e.role == role] for role in Split._fields))

    @property
    def needs_training(self) -> bool:
        held = self.held
        if held.model is None and held.demo is None:
            return True
        other_cases = held.trained_on is not None and held.trained_on[:2] != self.split[:2]
        return self.settings != held.settings or other_cases

    @property
    def models(self) -> list["Forecaster"]:
        """The held one comes last. An earlier one must not have trained on what is now tested."""
        tested = {case.name for case in self.split.test}
        fair = [model for model in self.rivals if tested.isdisjoint(model.library.names)]
        return [*fair, *filter(None, [self.held.model])]

    def holding(self, held: HeldModel) -> "State":
        """Earlier models and their scores stay, as far as they can be compared with this one."""
        new = held.model
        rivals = [
            model
            for model in self.models
            if new and model.features.are_like(new.features) and not _is_twin(model, new)
        ]
        comparison = self.comparison if rivals else None
        return replace(self, held=held, rivals=tuple(rivals), comparison=comparison, what_if=None)

    def with_cases(self, cases: Iterable[Listed]) -> "State":
        """Open files keep their roles and conditions. Selects the first test case, or the last."""
        before = {entry.file.path.resolve(): entry for entry in self.entries if entry.file}

        def entry_for(case: Case, role: str | None, file: CaseFile) -> Entry:
            if old := before.get(file.path.resolve()):
                return Entry(replace(case, conditions=old.case.conditions), old.role, file=file)
            return Entry(case, role or "train", file=file)

        entries = tuple(entry_for(*listed) for listed in cases)
        if not entries:
            raise InputError("No cases were given.")
        tests = [row for row, entry in enumerate(entries) if entry.role == "test"]
        return self._listing(entries, tests[0] if tests else len(entries) - 1)

    def with_added(self, case: Case, origin: Hashable) -> "State":
        """With this case in place of the last one from the same origin. The samples make way."""
        others = [] if self.held.demo else [e for e in self.entries if e.origin != origin]
        taken = {entry.case.name for entry in others}
        names = (f"{case.name} ({number})" if number > 1 else case.name for number in count(1))
        named = replace(case, name=next(name for name in names if name not in taken))
        return self._listing((*others, Entry(named, "train", origin)), len(others))

    def _listing(self, entries: tuple[Entry, ...], row: int) -> "State":
        """The model goes on to serve these cases, unless they are a campaign of their own."""
        held = HeldModel() if self.held.demo else replace(self.held)
        state = State(self.settings, entries, row, held)
        if (
            held.model
            and sum(_could_train(held.model, c) for c in state.split.train) < FEWEST_CASES
        ):
            return replace(state, held=replace(held, trained_on=None))
        return state

    def with_roles(self, roles: dict[Case, str]) -> "State":
        entries = (entry._replace(role=roles.get(entry.case, entry.role)) for entry in self.entries)
        return replace(self, entries=tuple(entries))

    def with_grown(self, grown: Grown) -> "State":
        entries = (
            entry._replace(case=grown[entry.case][0], file=grown[entry.case][1])
            if entry.case in grown
            else entry
            for entry in self.entries
        )
        return replace(self, entries=tuple(entries))

    def with_same_cases(self, cases: Iterable[Case]) -> "State":
        """The same cases, of which more is known, in their roles."""
        pairs = zip(self.entries, cases, strict=True)
        return replace(self, entries=tuple(entry._replace(case=case) for entry, case in pairs))


def _could_train(model: "Forecaster", case: Case) -> bool:
    """In place of this model's cases: it is no run in progress that the model could forecast."""
    try:
        return len(model.features.values(case)) > model.last_step
    except InputError:
        return True


def _is_twin(one: "Forecaster", other: "Forecaster") -> bool:
    """Made in the same way, so that it would score the same."""
    a, b = ((own.settings, own.library.names, own.features.conditions) for own in (one, other))
    return a == b
