"""Read and prepare frames on another thread, while the networks work on earlier ones."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
MAX_PIXELS_AHEAD = 10_000_000
MAX_FRAMES_AHEAD = 24


def read_ahead(prepare: Callable[[int], T], count: int, pixels: int) -> Generator[T, None, None]:
    """Yield `prepare(0)`, `prepare(1)` and so on. With more `pixels` a frame, fewer are queued."""
    depth = min(max(MAX_PIXELS_AHEAD // pixels, 1), MAX_FRAMES_AHEAD)
    with ThreadPoolExecutor(1) as reader:
        queue: deque[Future[T]] = deque()
        for index in range(count):
            queue.append(reader.submit(prepare, index))
            if len(queue) > depth:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
