"""Run all: analyse the inputs that have no result, one after another."""

from contextlib import closing
from functools import partial
from typing import Any

from napari_droptrack.gui.common.runner import explain
from napari_droptrack.gui.common.workspace import starting_settings
from napari_droptrack.gui.common.workspace.workspace import Workspace
from napari_droptrack.results.verdict import CHECK, UNRELIABLE
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Running, Work

MAX_NAMED_INPUTS = 4  # The list of inputs has an icon for each of the others.


class Batch:
    """A failure stops no other input, and cancelling keeps the results that are done."""

    def __init__(self, space: Workspace[Any], wait: bool) -> None:
        self._space = space
        self._wait = wait
        self._waiting: list[tuple[Any, Any]] = []  # each input with its settings
        self._failures: list[str] = []
        self._taken_from_form: dict[str, Any] = {}  # the calibration that other inputs took
        state = space.state
        in_form = starting_settings.calibration_in(state.settings)
        for source in space.inputs.inputs:
            key = source.unique_id
            if key in state.experiments or not space.runs_with_all(source):
                continue
            stated = space.calibration_stated_by(source)
            settings = starting_settings.in_a_batch(key, state, stated)
            self._waiting.append((source, settings))
            if key not in state.typed and key != state.showing:
                taken = {name: value for name, value in in_form.items() if name not in stated}
                self._taken_from_form.update(taken)
        if not self._waiting:
            raise InputError("Every input has a result. Open some more.")
        self._count = len(self._waiting)

    def run_next(self) -> None:
        while self._waiting:
            source, settings = self._waiting.pop(0)
            try:
                work = self._named(self._space.analysis_of(source, settings), source.name)
            except Exception as error:
                self._fail(source.name, error)
            else:
                self._space.runner.start(work, partial(self._done, source=source), self._wait)
                return
        self._report()

    def _named(self, work: Work[Any], name: str) -> Work[Any]:
        """Put the input's name in the work's progress. After a failure the result is None."""
        label = f"{name} ({self._count - len(self._waiting)} of {self._count})"
        running = Running(work)
        try:
            with closing(work):
                for progress in running:
                    yield progress._replace(stage=f"{label}: {progress.stage.lower()}")
        except Exception as error:
            self._fail(name, error)
            return None
        return running.result

    def _fail(self, name: str, error: Exception) -> None:
        self._failures.append(f"{name} failed: {explain(error).rstrip('.')}.")

    def _done(self, result: Any, source: Any) -> None:
        if result is not None:
            self._space.adopt(result, source)
        self.run_next()

    def _needing_a_look(self) -> list[str]:
        """Name the inputs whose verdict is doubtful, the gravest first."""
        experiments = self._space.state.experiments.values()
        sentences = []
        for level, heading in ((UNRELIABLE, "Unreliable"), (CHECK, "To check")):
            names = [
                experiment.input.name
                for experiment in experiments
                if experiment.result.verdict.level == level
            ]
            if len(names) > MAX_NAMED_INPUTS:
                names[MAX_NAMED_INPUTS:] = [f"and {len(names) - MAX_NAMED_INPUTS} more"]
            if names:
                sentences.append(f"{heading}: {', '.join(names)}.")
        return sentences

    def _report(self) -> None:
        sentences = [f"{self._count - len(self._failures)} of {self._count} inputs are done."]
        sentences += self._needing_a_look()
        if self._taken_from_form:
            calibration = starting_settings.in_words(self._taken_from_form)
            sentences.append(f"Those with none of their own took the form's {calibration}.")
        self._space.runner.say(" ".join(sentences + self._failures), failed=bool(self._failures))
