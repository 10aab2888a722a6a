"""Video files, through PyAV. A container's rate is its playback rate, so it is never used."""

import threading
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures.frames import Frames, check_size
from napari_droptrack.results.settings import AxisChoice
from napari_droptrack.support.errors import InputError

# Whatever its name, a file must not be a playlist that opens other files or addresses.
_ONLY_VIDEOS = {"format_whitelist": "mov,avi,matroska,gif", "protocol_whitelist": "file"}


class _Video:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._converter = VideoReformatter()
        self._open()
        stream = self._stream
        check_size(stream.height, stream.width)
        packets = [
            (packet.pts, packet.is_keyframe)
            for packet in self._container.demux(stream)
            if packet.size and not packet.is_discard
        ]
        self.count = len(packets)
        if self.count == 0:
            raise InputError("has no frames")
        # An AVI has no presentation times of its own, so reordered frames cannot be sought by them.
        timed = all(pts is not None for pts, _ in packets) and self._container.format.name != "gif"
        timed &= not (self._container.format.name == "avi" and stream.codec_context.has_b_frames)
        ordered = sorted((pts or 0, key) for pts, key in packets) if timed else []
        self._times = [pts for pts, _ in ordered]
        self._keys = [0, *(index for index, (_, key) in enumerate(ordered) if key and index)]
        self._decoded: Iterator[av.VideoFrame] = iter(())
        self._next = self.count

    def _open(self) -> None:
        self._container = av.open(str(self._path.absolute()), container_options=_ONLY_VIDEOS)
        if not self._container.streams.video:
            raise InputError("holds no video")
        self._stream = self._container.streams.video[0]

    def _restart(self, key: int) -> None:
        if key:
            self._container.seek(self._times[key], stream=self._stream)
            frames = self._container.decode(self._stream)
            self._decoded = (f for f in frames if (f.pts or 0) >= self._times[key])
        else:
            self._container.close()
            self._open()
            self._decoded = self._container.decode(self._stream)
        self._next = key

    def read(self, index: int) -> np.ndarray:
        with self._lock, reading(self._path, f"a video, at frame {index}"):
            key = self._keys[bisect_right(self._keys, index) - 1]
            if not key <= self._next <= index:
                self._restart(key)
            for frame in self._decoded:
                self._next += 1
                if self._next > index:
                    layout = _pixel_layout(frame.format)
                    return self._converter.reformat(frame, format=layout, threads=1).to_ndarray()
            self._next = self.count
            raise InputError(f"is damaged: frame {index} of {self.count} cannot be decoded")

    def close(self) -> None:
        with self._lock:
            self._container.close()
            self._next = self.count


def _pixel_layout(source: av.VideoFormat) -> str:
    deep = source.components[0].bits > 8
    grey = source.name.startswith("gray")
    return ("gray16le" if deep else "gray") if grey else ("rgb48le" if deep else "rgb24")


def open_video(path: Path, _: AxisChoice) -> Frames:
    video = _Video(path)
    return Frames(path.name, video.count, video.read, close=video.close)
