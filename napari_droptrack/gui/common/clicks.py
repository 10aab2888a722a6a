"""Tell a click on the canvas from a drag."""

from collections.abc import Generator
from typing import Any

import numpy as np

STILL = 4  # px on the screen, within which a press and a release are a click


def is_click(event: Any) -> Generator[None, None, bool]:
    """For `yield from` in a drag callback. It waits for the release."""
    start = np.array(event.pos)
    yield
    while event.type == "mouse_move":
        yield
    return bool(np.hypot(*(event.pos - start)) < STILL)
