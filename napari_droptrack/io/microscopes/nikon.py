"""Nikon's .nd2 files, through the nd2 package.

A file stores a sequence of frames. Each has all the channels of one time, depth and position.
"""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_droptrack.io.microscopes.acquisition import (
    Acquisition,
    Channel,
    MicroscopeFile,
    makers_reader,
    places,
    stopped_early,
)
from napari_droptrack.support.errors import InputError


def open_nd2(path: Path) -> MicroscopeFile:
    with ExitStack() as on_failure:
        file = on_failure.enter_context(makers_reader("nd2").ND2File(path))
        positions = list(places(file.sizes, "TZCYXS"))
        names = [_name_of(file, position) for position in positions]
        on_failure.pop_all()
    return MicroscopeFile(names, lambda number: _acquisition(file, positions[number]), file.close)


def _name_of(file: Any, position: dict[str, int]) -> str | None:
    points = [loop.parameters.points for loop in file.experiment if loop.type == "XYPosLoop"]
    return points[0][position["P"]].name if "P" in position else None


def _acquisition(file: Any, position: dict[str, int]) -> Acquisition:
    sizes = {"T": 1, "Z": 1, "C": 1} | {
        axis: size for axis, size in file.sizes.items() if axis not in position
    }
    frames = np.full((sizes["T"], sizes["Z"]), -1)  # the place of each in the sequence
    for number, indices in enumerate(file.loop_indices[: file.attributes.sequenceCount]):
        if position.items() <= indices.items():
            frames[indices.get("T", 0), indices.get("Z", 0)] = number
    frames = frames[(frames >= 0).all(axis=1)]
    if len(frames) == 0:
        raise InputError("was stopped before this position had been recorded in full")

    def plane(time: int, depth: int, channel: int) -> np.ndarray:
        frame = file.read_frame(frames[time, depth])
        return np.array(frame[channel] if sizes["C"] > 1 else frame)  # a copy, of a memory map

    described = file.metadata.channels or []
    is_calibrated = described[0].volume.axesCalibrated if described else [False] * 3
    steps = zip("XYZ", file.voxel_size(), is_calibrated, strict=True)
    periods = [loop.parameters.periodMs for loop in file.experiment if loop.type == "TimeLoop"]
    return Acquisition(
        sizes | {"T": len(frames)},
        plane,
        {axis: step for axis, step, is_known in steps if is_known},
        [Channel(entry.channel.name, entry.channel.color.as_hex()) for entry in described],
        None if file.is_legacy else np.array(list(map(partial(_seconds, file), frames[:, 0]))),
        periods[0] / 1000 if periods else None,
        stopped_early(len(frames), sizes["T"]),
    )


def _seconds(file: Any, frame: int) -> float:
    return file.frame_metadata(int(frame)).channels[0].time.relativeTimeMs / 1000
