"""Video files, through PyAV. Their stamps space the frames, but give only a playback rate."""

import threading
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, count, dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures import damage, timing
from napari_droptrack.io.pictures.frames import Frames, check_size
from napari_droptrack.io.pictures.views import View, layout
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError

# Whatever its name, a file must not be a playlist that opens other files or addresses.
_ONLY_VIDEOS = {"format_whitelist": "mov,avi,matroska,gif,apng", "protocol_whitelist": "file"}
_DRAWN_ON_TOP = ("gif", "apng")  # each frame changes the last, so there is nowhere to seek to
PROBE = 24  # frames


class _Packet(NamedTuple):
    time: int
    position: int  # in the file, which tells packets apart where their times repeat
    is_key: bool


class _Video:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._converter = VideoReformatter()
        self._is_cut = damage.ends_early(path)
        self._open()
        try:
            self._index()
        except BaseException:
            self._container.close()
            raise
        self._decoded: Iterator[av.VideoFrame] = iter(())
        self._next = len(self.packets)

    def _open(self) -> None:
        try:
            self._container = av.open(
                str(self._path.absolute()),
                container_options=_ONLY_VIDEOS,
                metadata_errors="replace",
            )
        except av.FFmpegError:
            if self._is_cut:
                raise InputError("is cut short, and no frame can be found in it") from None
            raise
        if not self._container.streams.video:
            self._container.close()
            raise InputError("holds no video")
        self._stream = self._container.streams.video[0]

    def _index(self) -> None:
        """List the frames in the order in which they are shown."""
        stream = self._stream
        check_size(stream.height, stream.width)
        self._format = self._container.format.name.partition(",")[0]
        self._in_stored_order = self._format == "avi"  # whether its times are
        stored = []
        shown = []
        for packet in self._from_first_key():
            time = packet.dts if self._format == "avi" or packet.pts is None else packet.pts
            stored.append(_Packet(time or 0, packet.pos or 0, packet.is_keyframe))
            # A clip from a longer video may begin with frames that need earlier ones.
            if (
                not packet.is_discard
                and _holds_picture(packet)
                and stored[-1].time >= stored[0].time
            ):
                shown.append(stored[-1])
        if self._is_cut and self._format == "gif":  # FFmpeg does not mark its broken last frame
            del shown[-1:]
        self.packets = sorted(shown, key=lambda packet: packet.time)
        self.notes = [damage.cut_short(len(shown), self._listed())] if self._is_cut else []
        if not shown:
            raise InputError("has no frames")
        # Where frames are stored out of order, only distinct presentation times say which is which.
        distinct = self._format != "avi" and len({own.time for own in shown}) == len(shown)
        known = self._format not in _DRAWN_ON_TOP
        known &= distinct or not stream.codec_context.has_b_frames
        self._numbers = {own.position: n for n, own in enumerate(self.packets)} if known else {}
        if len(self._numbers) < len(shown):
            self._numbers = {}
        if stream.codec_context.has_b_frames:
            self._check_start()
        self._keys = [0, *(n for n in self._numbers.values() if n and self.packets[n].is_key)]

    def _check_start(self) -> None:
        """A copied stream may keep an AVI's times, or begin with frames that never show."""
        first = {own.position for own in sorted(self.packets, key=lambda own: own.position)[:PROBE]}
        self._container.close()
        self._open()
        packets = takewhile(lambda own: (own.pos or 0) <= max(first), self._from_first_key())
        numbers = [frame.pts or 0 for frame in self._decoding(packets)]
        if numbers != sorted(set(numbers)):
            self._numbers = {}
            self._in_stored_order = True
        del self.packets[: max(len(first) - len(numbers), 0)]
        if self._numbers:
            self._numbers = {own.position: n for n, own in enumerate(self.packets)}

    def _from_first_key(self) -> Iterator[av.Packet]:
        return dropwhile(lambda packet: not packet.is_keyframe, self._whole_packets())

    def _whole_packets(self) -> Iterator[av.Packet]:
        try:
            for packet in self._container.demux(self._stream):
                if packet.is_corrupt:
                    self._is_cut = True
                    return
                if packet.size:
                    yield packet
        except av.FFmpegError:
            if not self._is_cut:
                raise

    def _listed(self) -> int | None:
        """How many frames the header promises."""
        stream = self._stream
        if self._format == "matroska":  # it states the length of its longest stream
            seconds = (self._container.duration or 0) / av.time_base
            is_alone = len(self._container.streams) == 1
            return round(seconds * (stream.average_rate or 0)) if is_alone else None
        if self._format == "avi" and self.packets:  # it counts empty places too
            listed = stream.frames * len(self.packets) / (self.packets[-1].time + 1)
            return round(listed) if stream.frames < 2**30 else None  # which stands for a stream
        return stream.frames or None

    def ticks(self) -> np.ndarray | None:
        stream = self._stream
        times = np.array([packet.time for packet in self.packets])
        if self._in_stored_order:
            has_sound = bool(self._container.streams.audio)
            times = _shown_in_avi(times, stream.codec_context.reorder_depth, has_sound)
        unit = float(stream.time_base or 1)
        if self._format == "matroska":
            return timing.from_stamps(times * unit, float(stream.average_rate or 0), unit).ticks
        # Unless the clock is one of the customary ones, steps of one unit count frames.
        is_customary = self._format != "avi" and round(1 / unit) in (100, 600, 1000)
        is_rounded = is_customary or (np.diff(times) > 1).all()
        rate = float(stream.base_rate or 0)
        rate = 0 if is_rounded and rate * unit > 0.9 else rate  # FFmpeg's guess is then the clock's
        return timing.from_stamps(times * unit, rate, unit * is_rounded).ticks

    def view(self) -> View:
        stretch = float(self._stream.sample_aspect_ratio or 1)
        view = View(stretch if abs(stretch - 1) > 0.01 else 1)
        check_size(*view.size((self._stream.height, self._stream.width)))
        if (matrix := self._frame(0).side_data.get("DISPLAYMATRIX")) is None:
            return view
        (xx, xy, _), (yx, yy, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
        if abs(xy) > abs(xx):
            return view._replace(flip_y=yx < 0, flip_x=xy < 0, transposed=True)
        return view._replace(flip_y=yy < 0, flip_x=xx < 0)

    def _decoding(self, packets: Iterator[av.Packet]) -> Iterator[av.VideoFrame]:
        """Frames whose `pts` is their number."""
        counter = count()
        for packet in chain(packets, [None]):  # None brings out the last frames
            if packet is not None:
                packet.pts = self._numbers.get(packet.pos or 0, -1)
            for frame in self._stream.decode(packet):
                frame.pts = frame.pts if self._numbers else next(counter)
                yield frame

    def _restart(self, key: int) -> bool:
        """Whether decoding can start here. With intra refresh, a key frame is not whole."""
        self._next = key
        if key == 0:
            self._container.close()
            self._open()
            self._decoded = self._decoding(self._from_first_key())
            return True
        wanted = self.packets[key]
        repeated = self.packets[key - 1].time == wanted.time
        self._container.seek(wanted.time - repeated, stream=self._stream)
        packets = dropwhile(lambda packet: packet.pos != wanted.position, self._whole_packets())
        frames = (own for own in self._decoding(packets) if (own.pts or 0) >= key)
        first = next(frames, None)
        if first is None or first.pts != key or first.pict_type == PictureType.P:
            return False
        self._decoded = chain([first], frames)
        return True

    def _frame(self, index: int) -> av.VideoFrame:
        while not (key := self._keys[bisect_right(self._keys, index) - 1]) <= self._next <= index:
            if not self._restart(key):
                self._keys.remove(key)
                self._next = len(self.packets)
        self._next = len(self.packets)  # should decoding fail
        frame = next((own for own in self._decoded if (own.pts or 0) >= index), None)
        if frame is None or frame.pts != index:
            raise InputError(f"is damaged: frame {index} of {len(self.packets)} cannot be decoded")
        self._next = index + 1
        return frame

    def read(self, index: int) -> np.ndarray:
        with self._lock, reading(self._path, f"a video, at frame {index}"):
            frame = self._frame(index)
            colour = not frame.format.name.startswith(("gray", "ya", "mono"))
            wanted = layout(colour, 1 + (frame.format.components[0].bits > 8))
            return self._converter.reformat(frame, format=wanted, threads=1).to_ndarray()

    def close(self) -> None:
        with self._lock:
            self._container.close()
            self._next = len(self.packets)


def _shown_in_avi(stored: np.ndarray, delay: int, has_sound: bool) -> np.ndarray:
    """An AVI has only the times at which frames go into the decoder, which holds back some."""
    steps = np.diff(stored)[delay:]
    if len(steps) == 0:
        return stored
    usual = steps.min()
    if has_sound and (steps[1:] == usual).all():  # the wait for the sound to start
        steps[0] = usual
    return np.cumsum([0, *steps, *[usual] * delay])


def _holds_picture(packet: av.Packet) -> bool:
    """VP8 has frames that are never shown, and MPEG-4 marks a dropped one with a bare header."""
    codec = packet.stream.codec_context
    if codec.name == "vp8":
        return bool(memoryview(packet)[0] & 0x10)
    return not (codec.name == "mpeg4" and packet.size < 8 and not codec.has_b_frames)


def open_video(path: Path, _: AxisChoice) -> Frames:
    video = _Video(path)
    try:
        view = video.view()
    except BaseException:
        video.close()
        raise
    count = len(video.packets)
    return Frames(
        path.name,
        count,
        video.read,
        notes=video.notes,
        ticks=video.ticks(),
        view=view,
        close=video.close,
    )
