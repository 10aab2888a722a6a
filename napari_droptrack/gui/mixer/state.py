"""Mixer Forecast's state, which its list of cases and its tabs display.

A case is one simulation run, and its role is "train", "validation" or "test". The state is frozen:
each method that changes something returns a new one.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from napari_droptrack.forecast.data.cases import MIN_TRAINING_CASES, ROLES, Case, Split
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.io.cases.case_sets import CaseSource, ListedCase
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.names import unused_name

if TYPE_CHECKING:
    from napari_droptrack.forecast.comparison import Comparison
    from napari_droptrack.forecast.model import Forecaster
    from napari_droptrack.forecast.what_if import WhatIf

RereadCases = dict[Case, tuple[Case, CaseSource]]  # an old case: its new version and file record


class Entry(NamedTuple):
    """One row of the list of cases."""

    case: Case
    role: str
    origin: Hashable = None  # where a case that has no file came from, such as a layer
    file: CaseSource | None = None


@dataclass(frozen=True)
class ActiveModel:
    """The model that makes the forecasts, and what tells whether it is out of date."""

    model: "Forecaster | None" = None
    settings: ForecastSettings | None = None  # as the form showed them when the model was made
    trained_on: Split | None = None  # None if it was loaded, or kept for other cases
    demo: Path | None = None  # the samples' forecaster, which loads on first use


@dataclass(frozen=True, eq=False)
class State:
    settings: ForecastSettings
    entries: tuple[Entry, ...] = ()
    row: int = 0  # of the selected case
    active: ActiveModel = ActiveModel()
    earlier_models: tuple["Forecaster", ...] = ()  # scored beside the active one
    comparison: "Comparison | None" = None
    what_if: "WhatIf | None" = None

    @property
    def cases(self) -> list[Case]:
        return [entry.case for entry in self.entries]

    @property
    def selected_case(self) -> Case:
        if not self.entries:
            raise InputError("Open some cases first.")
        return self.entries[self.row].case

    @property
    def split(self) -> Split:
        by_role: dict[str, list[Case]] = {role: [] for role in ROLES}
        for entry in self.entries:
            by_role[entry.role].append(entry.case)
        return Split(**by_role)

    @property
    def needs_training(self) -> bool:
        """Whether there is no model, or the settings or training cases have changed since."""
        active = self.active
        if active.model is None and active.demo is None:
            return True
        if self.settings != active.settings:
            return True
        if active.trained_on is None:
            return False
        trained_on, split = active.trained_on, self.split
        return trained_on.train != split.train or trained_on.validation != split.validation

    @property
    def models(self) -> list["Forecaster"]:
        """The earlier models that trained on no present test case, and then the active model."""
        tested = {case.name for case in self.split.test}
        fair = [
            model for model in self.earlier_models if tested.isdisjoint(model.training_set.names)
        ]
        return fair if self.active.model is None else [*fair, self.active.model]

    def activate_model(self, active: ActiveModel) -> "State":
        """Make a model the active one, and keep the earlier ones that can be compared with it."""
        new = active.model
        earlier_models = [
            model
            for model in self.models
            if new
            and model.features.are_comparable(new.features)
            and not _were_trained_alike(model, new)
        ]
        return replace(
            self,
            active=active,
            earlier_models=tuple(earlier_models),
            comparison=self.comparison if earlier_models else None,
            what_if=None,
        )

    def replace_cases(self, cases: Iterable[ListedCase]) -> "State":
        """Replace the cases, and select the first test case, or else the last case.

        Files that are open already keep their roles and conditions.
        """
        before = {entry.file.path.resolve(): entry for entry in self.entries if entry.file}

        def make_entry(case: Case, role: str | None, file: CaseSource) -> Entry:
            if old := before.get(file.path.resolve()):
                return Entry(replace(case, conditions=old.case.conditions), old.role, file=file)
            return Entry(case, role or "train", file=file)

        entries = tuple(make_entry(*listed) for listed in cases)
        if not entries:
            raise InputError("No cases were given.")
        tests = [row for row, entry in enumerate(entries) if entry.role == "test"]
        return self._replace_entries(entries, tests[0] if tests else len(entries) - 1)

    def add_case(self, case: Case, origin: Hashable, file: CaseSource | None = None) -> "State":
        """Add a case, in place of any from the same origin and of the sample cases."""
        others = [entry for entry in self.entries if entry.origin != origin]
        if self.active.demo:
            others = []
        taken = {entry.case.name for entry in others}
        named = replace(case, name=unused_name(case.name, taken))
        return self._replace_entries((*others, Entry(named, "train", origin, file)), len(others))

    def _replace_entries(self, entries: tuple[Entry, ...], row: int) -> "State":
        """Return a state with these entries. If too few can train a model, keep the present one."""
        # Even an unchanged model is copied, since a new object makes the widget clear its forecast.
        active = ActiveModel() if self.active.demo else replace(self.active)
        state = State(self.settings, entries, row, active)
        if active.model is None:
            return state
        trainable = [case for case in state.split.train if not _is_in_progress(active.model, case)]
        if len(trainable) < MIN_TRAINING_CASES:
            return replace(state, active=replace(active, trained_on=None))
        return state

    def assign_roles(self, roles: dict[Case, str]) -> "State":
        entries = (entry._replace(role=roles.get(entry.case, entry.role)) for entry in self.entries)
        return replace(self, entries=tuple(entries))

    def apply_reread(self, reread: RereadCases) -> "State":
        """Put in the new versions of the cases whose files were read again."""
        entries = list(self.entries)
        for row, entry in enumerate(entries):
            if entry.case in reread:
                case, file = reread[entry.case]
                entries[row] = entry._replace(case=case, file=file)
        return replace(self, entries=tuple(entries))

    def update_cases(self, cases: Iterable[Case]) -> "State":
        """Replace each case by a newer version of itself, such as one with conditions."""
        pairs = zip(self.entries, cases, strict=True)
        return replace(self, entries=tuple(entry._replace(case=case) for entry, case in pairs))


def _is_in_progress(model: "Forecaster", case: Case) -> bool:
    """Return whether the case fits the model, and has steps left to forecast."""
    try:
        return len(model.features.values(case)) <= model.last_step
    except InputError:
        return False


def _were_trained_alike(first: "Forecaster", second: "Forecaster") -> bool:
    return (
        first.settings == second.settings
        and first.training_set.names == second.training_set.names
        and first.features.conditions == second.features.conditions
    )
