"""Zeiss's .czi files, through the czifile package.

A file is a heap of subblocks. Each is a tile of one plane, and says where it lies along every
axis. Zeiss calls a position of the stage a scene, S.
"""

from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import imagecodecs
import numpy as np

from napari_droptrack.io.microscopes.acquisition import (
    Acquisition,
    Channel,
    MicroscopeFile,
    makers_reader,
    stopped_early,
)
from napari_droptrack.support.errors import InputError

UM_PER_M = 1e6
_ZSTD, _ZSTD_WITH_HEADER = 5, 6  # the numbers of two compressions that czifile lacks
_DIMENSIONS = "Metadata/Information/Image/Dimensions"


def open_czi(path: Path) -> MicroscopeFile:
    with ExitStack() as on_failure:
        file = on_failure.enter_context(makers_reader("czifile").CziFile(path))
        metadata = ElementTree.fromstring(file.metadata() or "<ImageDocument/>")
        by_series = defaultdict(list)
        for tile in file.filtered_subblock_directory:
            if tile.stored_shape == tile.shape:  # the others are a pyramid's smaller copies
                starts = _starts(tile).items()
                by_series[tuple(at for at in starts if at[0] not in "TZCYX0")].append(tile)
        on_failure.pop_all()
    keys = sorted(by_series)
    scenes = {
        int(scene.get("Index", -1)): scene.get("Name")
        for scene in metadata.iterfind(f"{_DIMENSIONS}/S/Scenes/Scene")
    }
    return MicroscopeFile(
        [scenes.get(dict(key).get("S", 0)) for key in keys],
        lambda number: _acquisition(file, by_series[keys[number]], metadata),
        file.close,
    )


def _starts(tile: Any) -> dict[str, int]:
    return dict(zip(tile.axes, tile.start, strict=True))


def _acquisition(file: Any, tiles: list[Any], metadata: ElementTree.Element) -> Acquisition:
    starts = np.array([[_starts(tile).get(axis, 0) for axis in "TZCYX"] for tile in tiles])
    corners = starts[:, 3:] - starts[:, 3:].min(axis=0)
    height, width = (corners + [tile.shape[-3:-1] for tile in tiles]).max(axis=0).tolist()
    planned, depths, channels = (np.unique(along) for along in starts.T[:3])
    # A channel may have fewer depths than the others, as bright field often has. It has all times.
    times = planned[[len(set(starts[starts[:, 0] == t, 2])) == len(channels) for t in planned]]
    if len(times) == 0:
        raise InputError("has no time at which all its channels were recorded")
    samples = max(tile.shape[-1] for tile in tiles)

    def plane(time: int, depth: int, channel: int) -> np.ndarray:
        rows = np.flatnonzero((starts[:, 0] == times[time]) & (starts[:, 2] == channels[channel]))
        apart = np.abs(starts[rows, 1] - depths[depth])
        rows = rows[apart == apart.min()]
        picture = np.zeros((height, width, samples), np.dtype(tiles[rows[0]].dtype).base)
        for row in rows:
            (top, left), pixels = corners[row], _pixels(tiles[row])
            picture[top : top + len(pixels), left : left + pixels.shape[1]] = pixels
        return picture if samples > 1 else picture[..., 0]

    sizes = {"T": len(times), "Z": len(depths), "C": len(channels), "Y": height, "X": width}
    steps = {
        str(distance.get("Id")): float(distance.findtext("Value") or 0) * UM_PER_M
        for distance in metadata.iterfind("Metadata/Scaling/Items/Distance")
    }
    return Acquisition(
        sizes | ({"S": samples} if samples > 1 else {}),
        plane,
        {axis: step for axis, step in steps.items() if step > 0},
        _channels(metadata),
        _stamps(file, times),
        float(metadata.findtext(f"{_DIMENSIONS}/T/Positions/Interval/Increment") or 0) or None,
        stopped_early(len(times), len(planned)),
    )


def _pixels(tile: Any) -> np.ndarray:
    """A tile, as (rows, columns, samples)."""
    segment = tile.data_segment()
    if tile.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return segment.data().reshape(tile.shape[-3:])
    stored = segment.data(raw=True)
    # The header's first byte is its length. Its third says if all low bytes precede all high ones.
    header = stored[: stored[0]] if tile.compression == _ZSTD_WITH_HEADER else b""
    decoded = np.frombuffer(imagecodecs.zstd_decode(stored[len(header) :]), np.uint8)
    if len(header) > 2 and header[2] & 1:
        decoded = decoded.reshape(2, -1).T.ravel()
    pixels = decoded.view(np.dtype(tile.dtype).base).reshape(tile.shape[-3:])
    return pixels[..., [2, 1, 0]] if pixels.shape[-1] > 1 else pixels  # colour is stored as BGR


def _channels(metadata: ElementTree.Element) -> list[Channel]:
    described = metadata.findall(f"{_DIMENSIONS}/Channels/Channel")
    shown = metadata.findall("Metadata/DisplaySetting/Channels/Channel")
    channels = []
    for index, channel in enumerate(described):
        colour = (shown[index] if index < len(shown) else channel).findtext("Color")  # "#AARRGGBB"
        channels.append(Channel(channel.get("Name"), colour and f"#{colour[-6:]}"))
    return channels


def _stamps(file: Any, times: np.ndarray) -> np.ndarray | None:
    for attachment in file.attachments() if file.header.attachment_directory_position else ():
        if attachment.attachment_entry.name == "TimeStamps":
            stamps = attachment.data()
            return stamps[times] if times.max() < len(stamps) else None
    return None
