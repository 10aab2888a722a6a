"""Frames that may be closed at any time, since the next read opens their file again."""

import threading
import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.io.pictures.planes import Planes


def reopening(open_file: Callable[[], Frames]) -> Frames:
    """Open frames for a viewer, whose layer may be removed during a read and put back later."""
    lock = threading.Lock()
    first = open_file()
    current: Frames | None = first

    def reopened() -> Frames:
        nonlocal current
        if current is None:
            current = open_file()
        return current

    def read(index: int, version: str | None = None) -> np.ndarray:
        with lock:
            return reopened().version(version, index)

    def read_planes(frames: range) -> Planes | None:
        with lock:
            read = reopened().read_planes
            return read(frames) if read else None

    def close() -> None:
        nonlocal current
        with lock:
            closing, current = current, None
            if closing is not None:
                closing.close()

    weakref.finalize(read, close)  # for a layer that outlives whoever would close it
    versions = {name: partial(read, version=name) for name in first.versions}
    return replace(first, read=read, read_planes=read_planes, versions=versions, close=close)
