"""Long work is a generator: it yields progress, returns its result, and stops when closed."""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Progress(NamedTuple):
    stage: str
    done: int
    total: int
    loss: float | None = None
    validation_loss: float | None = None
    finished: str | None = None  # a line on a part of the work that is worth logging


Work = Generator[Progress, None, T]
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # keeps order, like `map`


class Running(Generic[T]):
    """Loop over it for the progress of some work. Afterwards it has the `result`."""

    result: T

    def __init__(self, work: Work[T]) -> None:
        self._work = work

    def __iter__(self) -> Generator[Progress, None, None]:
        self.result = yield from self._work


def finish(work: Work[T]) -> T:
    for _ in (running := Running(work)):
        pass
    return running.result
