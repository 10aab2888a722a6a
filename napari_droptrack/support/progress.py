"""Long work is a generator, named `..._steps`: it yields `Progress` and returns its result.

One piece of work runs another with `result = yield from other_steps()`. Closing it cancels it.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Progress(NamedTuple):
    stage: str  # what is being done, such as "Finding droplets"
    done: int
    total: int  # 0 if the stage's length is unknown
    loss: float | None = None  # only while a network is trained
    validation_loss: float | None = None
    log_line: str | None = None  # A line to log about a part of the work that has just ended.


Work = Generator[Progress, None, T]  # `Work[int]` is work whose result is an int.
# A function like `map`, which keeps the order of its jobs.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class Running(Generic[T]):
    """Wraps work so that a loop can read its progress, and then find its value in `result`."""

    result: T

    def __init__(self, work: Work[T]) -> None:
        self._work = work

    def __iter__(self) -> Generator[Progress, None, None]:
        self.result = yield from self._work


def finish(work: Work[T]) -> T:
    """Run work to its end, ignoring its progress, and return its result."""
    running = Running(work)
    for _ in running:
        pass
    return running.result
