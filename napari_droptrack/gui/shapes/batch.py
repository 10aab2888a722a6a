"""Analyse several inputs, one after another."""

from contextlib import closing
from functools import partial
from typing import Any

from napari_droptrack.gui.common.runner import explain
from napari_droptrack.gui.shapes.inputs import analysis_of
from napari_droptrack.gui.shapes.workspace import Workspace
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.support.progress import Running, Work


class Batch:
    def __init__(
        self, space: Workspace, waiting: list[tuple[Any, AnalysisSettings]], wait: bool
    ) -> None:
        self._space = space
        self._waiting = waiting
        self._count = len(waiting)
        self._wait = wait
        self._failures: list[str] = []

    def go_on(self) -> None:
        runner = self._space.runner
        while self._waiting:
            layer, settings = self._waiting.pop(0)
            try:
                work = self._named(analysis_of(layer, settings), layer.name)
            except Exception as error:
                self._fail(layer.name, error)
            else:
                runner.start(work, partial(self._done, layer=layer), self._wait)
                return
        done = f"{self._count - len(self._failures)} of {self._count} inputs are done."
        runner.say(" ".join([done, *self._failures]), failed=bool(self._failures))

    def _named(self, work: Work[Any], name: str) -> Work[Any]:
        number = f"{name} ({self._count - len(self._waiting)} of {self._count})"
        try:
            with closing(work):
                for step in (running := Running(work)):
                    yield step._replace(stage=f"{number}: {step.stage.lower()}")
        except Exception as error:  # one input must not end the others' turn
            self._fail(name, error)
            return None
        return running.result

    def _fail(self, name: str, error: Exception) -> None:
        self._failures.append(f"{name} failed: {explain(error).rstrip('.')}.")

    def _done(self, result: Any, layer: Any) -> None:
        if result is not None:
            self._space.adopt(result, layer)
        self.go_on()
