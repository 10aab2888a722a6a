"""Long work is a generator: it yields progress, returns its result, and stops when closed."""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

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


def finish(work: Work[T]) -> T:
    while True:
        try:
            next(work)
        except StopIteration as end:
            return end.value
