"""Frames that may be closed at any time, since the next read opens their file again."""

import threading
import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from napari_droptrack.io.pictures.frames import Frames


def reopening(open_file: Callable[[], Frames]) -> Frames:
    """Open frames for a viewer, whose layer may be removed during a read and put back later."""
    lock = threading.Lock()
    first = open_file()
    current: Frames | None = first

    def read(index: int, version: str | None = None) -> np.ndarray:
        nonlocal current
        with lock:
            if current is None:
                current = open_file()
            return current.version(version, index)

    def close() -> None:
        nonlocal current
        with lock:
            closing, current = current, None
            if closing is not None:
                closing.close()

    weakref.finalize(read, close)  # for a layer that outlives whoever would close it
    versions = {name: partial(read, version=name) for name in first.versions}
    return replace(first, read=read, versions=versions, close=close)
