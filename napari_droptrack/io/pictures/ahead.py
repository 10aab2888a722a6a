"""Read and prepare frames on another thread, while the networks work on earlier ones."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
AHEAD_PIXELS = 10_000_000
MOST_AHEAD = 24  # frames


def reading_ahead(prepare: Callable[[int], T], count: int, pixels: int) -> Generator[T, None, None]:
    """`prepare` of each index in turn, for frames of about this many pixels."""
    depth = min(max(AHEAD_PIXELS // pixels, 1), MOST_AHEAD)
    with ThreadPoolExecutor(1) as reader:
        queue = deque(reader.submit(prepare, index) for index in range(min(depth, count)))
        for index in range(depth, count + depth):
            if index < count:
                queue.append(reader.submit(prepare, index))
            yield queue.popleft().result()
