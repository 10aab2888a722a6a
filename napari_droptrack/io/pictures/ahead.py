"""Read and prepare frames on another thread, while the networks work on earlier ones."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
MAX_PIXELS_AHEAD = 10_000_000
MAX_FRAMES_AHEAD = 24


def reading_ahead(prepare: Callable[[int], T], count: int, pixels: int) -> Generator[T, None, None]:
    """Yield `prepare(0)`, `prepare(1)` and so on. With more `pixels` a frame, fewer are queued."""
    depth = min(max(MAX_PIXELS_AHEAD // pixels, 1), MAX_FRAMES_AHEAD)
    with ThreadPoolExecutor(1) as reader:
        queue = deque(reader.submit(prepare, index) for index in range(min(depth, count)))
        for index in range(depth, count + depth):
            if index < count:
                queue.append(reader.submit(prepare, index))
            yield queue.popleft().result()
