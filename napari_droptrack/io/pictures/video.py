"""Random access to the frames of a video file, through PyAV.

A packet is one compressed frame. Decoding can start only at a key frame, and B-frames are stored
out of order. Time stamps tell how the frames are spaced, but the rate is only that of playback.
"""

import threading
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, count, dropwhile, islice, takewhile
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures import damage, timing
from napari_droptrack.io.pictures.frames import Frames, check_size
from napari_droptrack.io.pictures.planes import Planes
from napari_droptrack.io.pictures.views import View, pixel_format
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError

# Whatever its name, a file must not be a playlist that opens other files or addresses.
_INDEXED_FORMATS = ("mov", "avi", "matroska", "asf", "flv", "mxf", "nut", "dv", "yuv4mpegpipe")
_UNSTAMPED_FORMATS = ("mpeg", "mpegvideo", "h264", "hevc", "mjpeg")  # FFmpeg guesses their times
# These are decoded from their start: they have no index, or draw each frame over the one before.
_SEQUENTIAL_FORMATS = ("gif", "apng", "mpegts", "ogg", *_UNSTAMPED_FORMATS)
_ONLY_VIDEOS = {
    "format_whitelist": ",".join([*_INDEXED_FORMATS, *_SEQUENTIAL_FORMATS]),
    "protocol_whitelist": "file",
}
PROBED_FRAMES = 24  # this many are decoded on opening, to check the order of B-frames


class _Packet(NamedTuple):
    time: int  # in units of the stream's time base
    position: int  # its offset in the file, which tells packets apart where their times repeat
    is_key: bool


class _Video:
    """An open video with an index of its frames. Any thread may read from it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._converter = VideoReformatter()
        self._is_cut = damage.ends_early(path)
        self._open()
        try:
            self._build_index()
            self._decoded: Iterator[av.VideoFrame] = iter(())
            self._next_frame = len(self.packets)  # the next of `_decoded`, or past the end
            self.view = self._stated_view()
        except BaseException:
            self._container.close()
            raise

    def _open(self) -> None:
        try:
            self._container = av.open(self._path.absolute(), container_options=_ONLY_VIDEOS)
        except av.FFmpegError:
            if self._is_cut:
                raise InputError("is cut short, and no frame can be found in it") from None
            raise
        if not self._container.streams.video:
            self._container.close()
            raise InputError("holds no video")
        self._stream = self._container.streams.video[0]

    def _build_index(self) -> None:
        """List the frames in the order in which they are shown, and the key frames to seek to."""
        stream = self._stream
        check_size(stream.cctx.height, stream.cctx.width)
        self._format = self._container.format.name.partition(",")[0]
        # An AVI stamps a frame with its decoding time (DTS), not its presentation time (PTS).
        self._has_decoding_times = self._format == "avi"
        self.packets = sorted(self._shown_packets(), key=lambda packet: packet.time)
        total = len(self.packets)
        self.notes = [damage.cut_short(total, self._listed_frames())] if self._is_cut else []
        if not self.packets:
            raise InputError("has no frames")
        # This stays empty if frames can be told apart only by counting them from the start.
        self._frame_at_position = (
            self._number_by_position() if self._packets_identify_frames() else {}
        )
        if stream.codec_context.has_b_frames:
            self._correct_index()
        later_frames = (frame for frame in self._frame_at_position.values() if frame > 0)
        self._key_frames = [0, *(frame for frame in later_frames if self.packets[frame].is_key)]

    def _shown_packets(self) -> list[_Packet]:
        """The packets that hold a frame to show, in the order in which they are stored."""
        shown = []
        start = None
        for packet in self._packets_from_first_key():
            lacks_pts = self._format == "avi" or packet.pts is None
            time = (packet.dts if lacks_pts else packet.pts) or 0
            if start is None:
                start = time
            # A clip from a longer video may begin with frames that need earlier ones.
            if not packet.is_discard and _holds_picture(packet) and time >= start:
                shown.append(_Packet(time, packet.pos or 0, packet.is_keyframe))
        if self._is_cut and self._format == "gif":  # FFmpeg does not mark its broken last frame
            return shown[:-1]
        return shown

    def _number_by_position(self) -> dict[int, int]:
        return {packet.position: frame for frame, packet in enumerate(self.packets)}

    def _packets_identify_frames(self) -> bool:
        """Whether a packet's position in the file tells which frame it decodes to."""
        share_positions = len(self._number_by_position()) < len(self.packets)
        if self._format in _SEQUENTIAL_FORMATS or share_positions:
            return False
        if not self._stream.codec_context.has_b_frames:
            return True
        # B-frames are stored out of order, so only distinct presentation times can place them.
        times = {packet.time for packet in self.packets}
        return self._format != "avi" and len(times) == len(self.packets)

    def _correct_index(self) -> None:
        """Decode the first frames, and correct the index by what comes out.

        A stream that was copied from another file may keep an AVI's decoding times, or begin with
        frames that are never shown.
        """
        probed = set(sorted(packet.position for packet in self.packets)[:PROBED_FRAMES])
        last = max(probed)
        packets: Iterator[av.Packet] = takewhile(
            lambda packet: (packet.pos or 0) <= last, self._rewind()
        )
        probes = len(probed)
        if probes < min(len(self.packets), PROBED_FRAMES):  # several share a position
            probes = min(len(self.packets), PROBED_FRAMES)
            packets = islice(self._rewind(), probes)
        decoded = [frame.pts or 0 for frame in self._decode(packets)]
        if decoded != sorted(set(decoded)):
            self._frame_at_position = {}
            self._has_decoding_times = True
        never_shown = max(probes - len(decoded), 0)
        del self.packets[:never_shown]
        if self._frame_at_position:
            self._frame_at_position = self._number_by_position()

    def _rewind(self) -> Iterator[av.Packet]:
        """Open the file again, and return its packets."""
        self._container.close()
        self._open()
        return self._packets_from_first_key()

    def _packets_from_first_key(self) -> Iterator[av.Packet]:
        return dropwhile(lambda packet: not packet.is_keyframe, self._whole_packets())

    def _whole_packets(self) -> Iterator[av.Packet]:
        """Yield the packets from the current position on, until the file ends or breaks off."""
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

    def _listed_frames(self) -> int | None:
        """How many frames the header promises, if it says."""
        stream = self._stream
        if self._format == "matroska":  # it states the length of its longest stream
            seconds = (self._container.duration or 0) / av.time_base
            is_alone = len(self._container.streams) == 1
            return round(seconds * (stream.average_rate or 0)) if is_alone else None
        if self._format == "avi" and self.packets:  # its count includes dropped frames
            listed = stream.frames * len(self.packets) / (self.packets[-1].time + 1)
            is_stream = stream.frames >= 2**30  # a placeholder, written before the count is known
            return None if is_stream else round(listed)
        return stream.frames or None

    def frame_times(self) -> np.ndarray | None:
        """Each frame's time in frame intervals, or None if the frames are evenly spaced."""
        if self._format in _UNSTAMPED_FORMATS:
            return None
        stream = self._stream
        times = np.array([packet.time for packet in self.packets])
        if self._has_decoding_times:
            has_sound = bool(self._container.streams.audio)
            times = _presentation_times(times, stream.codec_context.reorder_depth, has_sound)
        unit = float(stream.time_base or 1)
        if self._format == "matroska":
            return timing.from_stamps(times * unit, float(stream.average_rate or 0), unit).ticks
        # A clock that advances by one unit per frame is a frame counter, which has no rounding.
        # The customary clocks of 100, 600 and 1000 Hz are true clocks whatever their steps.
        is_customary = self._format != "avi" and round(1 / unit) in (100, 600, 1000)
        is_rounded = is_customary or (np.diff(times) > 1).all()
        rate = float(stream.base_rate or 0)
        if is_rounded and rate * unit > 0.9:  # FFmpeg has taken the clock's rate for the video's
            rate = 0
        return timing.from_stamps(times * unit, rate, unit if is_rounded else 0).ticks

    def _stated_view(self) -> View:
        """The layout that the pixels' aspect ratio and the display matrix ask for."""
        stretch = float(self._stream.sample_aspect_ratio or 1)
        view = View(stretch if abs(stretch - 1) > 0.01 else 1)
        check_size(*view.size((self._stream.cctx.height, self._stream.cctx.width)))
        matrix = self._decode_frame(0).side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return view
        (xx, xy, _), (yx, yy, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
        if abs(xy) > abs(xx):
            return view._replace(flip_y=yx < 0, flip_x=xy < 0, transposed=True)
        return view._replace(flip_y=yy < 0, flip_x=xx < 0)

    def _decode(self, packets: Iterator[av.Packet]) -> Iterator[av.VideoFrame]:
        """Decode packets into frames whose `pts` is their index in the video."""
        counter = count()
        for packet in chain(packets, [None]):  # None flushes the decoder
            if packet is not None:
                packet.pts = self._frame_at_position.get(packet.pos or 0, -1)
            for frame in self._stream.decode(packet):
                frame.pts = frame.pts if self._frame_at_position else next(counter)
                yield frame

    def _seek(self, key: int) -> bool:
        """Restart the decoder at a key frame, and return whether that gave a whole picture.

        That fails in a video with intra refresh, where a key frame renews only part of the picture.
        """
        self._next_frame = key
        if key == 0:
            self._decoded = self._decode(self._rewind())
            return True
        wanted = self.packets[key]
        shares_its_time = self.packets[key - 1].time == wanted.time
        time = wanted.time - 1 if shares_its_time else wanted.time
        self._container.seek(time, stream=self._stream)
        packets = dropwhile(lambda packet: packet.pos != wanted.position, self._whole_packets())
        frames = (frame for frame in self._decode(packets) if (frame.pts or 0) >= key)
        first = next(frames, None)
        if first is None or first.pts != key or first.pict_type == PictureType.P:
            return False
        self._decoded = chain([first], frames)
        return True

    def _decode_frame(self, index: int) -> av.VideoFrame:
        """Decode a frame: onward from the last one if that is nearer, or else from a key frame."""
        while True:
            key = self._key_frames[bisect_right(self._key_frames, index) - 1]
            if key <= self._next_frame <= index:
                break
            if not self._seek(key):
                self._key_frames.remove(key)
                self._next_frame = len(self.packets)
        self._next_frame = len(self.packets)  # so that the next read seeks, if this one fails
        frame = next((frame for frame in self._decoded if (frame.pts or 0) >= index), None)
        if frame is None or frame.pts != index:
            raise InputError(f"is damaged: frame {index} of {len(self.packets)} cannot be decoded")
        self._next_frame = index + 1
        return frame

    def read(self, index: int) -> np.ndarray:
        with self._lock, reading(self._path, f"a video, at frame {index}"):
            frame = self._decode_frame(index)
            colour = not frame.format.name.startswith(("gray", "ya", "mono"))
            sample_bytes = 2 if frame.format.components[0].bits > 8 else 1
            wanted = pixel_format(sample_bytes, colour)
            return self._converter.reformat(frame, format=wanted, threads=1).to_ndarray()

    def read_planes(self, frames: range) -> Planes | None:
        def decode(index: int) -> av.VideoFrame:
            with self._lock, reading(self._path, f"a video, at frame {index}"):
                return self._decode_frame(index)

        return Planes.of(decode, frames)

    def close(self) -> None:
        with self._lock:
            self._container.close()
            self._next_frame = len(self.packets)


def _presentation_times(decoding_times: np.ndarray, delay: int, has_sound: bool) -> np.ndarray:
    """When frames are shown, given when they enter a decoder that holds back `delay` of them."""
    steps = np.diff(decoding_times)[delay:]
    if len(steps) == 0:
        return decoding_times
    usual = steps.min()
    if has_sound and (steps[1:] == usual).all():  # the first step waits for the sound
        steps[0] = usual
    return np.cumsum([0, *steps, *np.full(delay, usual)])


def _holds_picture(packet: av.Packet) -> bool:
    """Whether a packet decodes to a frame that is shown.

    VP8 has hidden reference frames, and MPEG-4 marks a dropped frame with a bare header.
    """
    assert packet.stream is not None
    codec = packet.stream.codec_context
    if codec.name == "vp8":
        return bool(memoryview(packet)[0] & 0x10)  # the show_frame bit
    return not (codec.name == "mpeg4" and packet.size < 8 and not codec.has_b_frames)


def open_video(path: Path, _: AxisChoice) -> Frames:
    video = _Video(path)
    return Frames(
        path.name,
        len(video.packets),
        video.read,
        read_planes=video.read_planes,
        notes=video.notes,
        ticks=video.frame_times(),
        view=video.view,
        close=video.close,
    )
