"""Frames that may be closed at any time, since the next read opens their file again."""

import threading
import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from napari_droptrack.io.pictures.frames import Frames


def reopening(open_them: Callable[[], Frames]) -> Frames:
    """For a viewer, where a layer can be removed while it is read, and put back later."""
    lock = threading.Lock()
    first = open_them()
    held = [first]

    def read(index: int, version: str | None = None) -> np.ndarray:
        with lock:
            if not held:
                held.append(open_them())
            return held[0].version(version, index)

    def close() -> None:
        with lock:
            if held:
                held.pop().close()

    weakref.finalize(read, close)  # for a layer that outlives whoever would close it
    versions = {name: partial(read, version=name) for name in first.versions}
    return replace(first, read=read, versions=versions, close=close)
