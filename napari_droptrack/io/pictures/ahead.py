"""Read and prepare frames on another thread, while earlier ones are being segmented."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
# These bound the memory that waiting frames take.
MAX_PIXELS_AHEAD = 10_000_000
MAX_FRAMES_AHEAD = 24


def read_ahead(
    prepare: Callable[[int], T], frame_count: int, pixels_per_frame: int
) -> Generator[T, None, None]:
    """Yield `prepare(0)`, `prepare(1)` and so on. Of larger frames, fewer are queued."""
    depth = min(max(MAX_PIXELS_AHEAD // pixels_per_frame, 1), MAX_FRAMES_AHEAD)
    with ThreadPoolExecutor(1) as reader:
        queue: deque[Future[T]] = deque()
        for index in range(frame_count):
            queue.append(reader.submit(prepare, index))
            if len(queue) > depth:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
