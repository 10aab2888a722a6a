import re

import av
import numpy as np
import pytest
import tifffile
from PIL import Image
from pytest import approx
from recordings import cine, cut, imagej, number_of, numbered, ome_parts, photron, seq, video

import napari_droptrack as dt
from napari_droptrack.io.pictures.sources import open_frames

# Noise, so that the frames and not the headers fill a compressed file.
FRAMES = numbered() // 2 + np.random.default_rng(0).integers(0, 40, (40, 32, 160), np.uint8)


def page_by_page(path, **options):
    with tifffile.TiffWriter(path) as file:
        for frame in FRAMES:
            file.write(frame, **options)


def mraw(path):
    photron(path.with_suffix(".cihx"), FRAMES.shape)
    path.write_bytes(FRAMES.tobytes())


MOVIES = [  # the name, how it is written, and whether its header lists the frames
    ("a.avi", lambda path: video(path, FRAMES), True),
    ("b.avi", lambda path: video(path, FRAMES, "mpeg4", qmax="2"), True),
    ("a.mkv", lambda path: video(path, FRAMES, "libx264"), True),
    ("a.webm", lambda path: video(path, FRAMES, "libvpx"), True),
    ("a.mp4", lambda path: video(path, FRAMES, "libx264", muxing={"movflags": "faststart"}), True),
    ("a.gif", lambda path: video(path, FRAMES, "gif"), False),
    ("a.apng", lambda path: video(path, FRAMES, "apng"), False),
    ("a.tif", lambda path: imagej(path, FRAMES, axes="TYX"), True),
    ("b.tif", lambda path: tifffile.imwrite(path, FRAMES), True),
    ("c.tif", lambda path: tifffile.imwrite(path, FRAMES, compression="zlib"), True),
    ("d.tif", page_by_page, False),
    ("e.tif", lambda path: page_by_page(path, metadata=None), False),
    ("f.tif", lambda path: tifffile.imwrite(path, FRAMES, metadata=None), False),
    ("a.ome.tif", lambda path: tifffile.imwrite(path, FRAMES, metadata={"axes": "TYX"}), False),
    ("a.seq", lambda path: seq(path, FRAMES), True),
    ("a.cine", lambda path: cine(path, FRAMES, np.arange(40) / 1000), True),
    ("a.mraw", mraw, True),
]


@pytest.mark.parametrize(("name", "write", "is_listed"), MOVIES)
@pytest.mark.parametrize("share", [0.03, 0.43, 0.71])
def test_a_movie_cut_short_says_so(name, write, is_listed, share, tmp_path):
    write(path := tmp_path / name)
    with open_frames(path) as frames:
        assert (len(frames), frames.notes) == (40, [])
    try:
        frames = open_frames(cut(path, share))
    except dt.InputError as error:
        assert "cut short" in str(error) and name in str(error)
        assert share < 0.1 or not is_listed
        return
    with frames:
        assert 2 <= len(frames) < 40
        slots = np.arange(len(frames)) if frames.ticks is None else frames.ticks
        assert [number_of(frame) for frame in frames] == approx(slots)
        missing = re.search(r"cut short: (\d+) of its 40", frames.notes[0])
        assert int(missing[1]) == 40 - len(frames) if is_listed else "cut short" in frames.notes[0]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif", "a.npy", "a.mp4"])
def test_what_has_no_whole_part_is_refused(name, tmp_path):
    path = tmp_path / name
    if name == "a.npy":
        np.save(path, FRAMES)
    elif name == "a.mp4":
        video(path, FRAMES, "libx264")
    else:
        Image.fromarray(FRAMES[0]).save(path)
    with pytest.raises(dt.InputError, match=f"{name}: is cut short"):
        dt.analyze(cut(path))


def test_a_missing_file_of_a_recording_leaves_a_gap(tmp_path):
    ome_parts(tmp_path, {f"{n}.ome.tif": FRAMES[3 * n : 3 * n + 3] for n in range(3)})
    (tmp_path / "1.ome.tif").unlink()
    with open_frames(tmp_path) as frames:
        assert list(map(number_of, frames)) == frames.ticks.tolist() == [0, 1, 2, 6, 7, 8]
        assert "3 of its 9 frames are missing" in frames.notes[0]


def copied(source, path, first=0, shift=0, change=lambda packet: packet):
    """Without encoding again, as a trimming tool does."""
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in [packet for packet in old.demux() if packet.size][first:]:
            packet = change(packet)
            packet.pts -= int(shift / 25 / packet.time_base)
            packet.dts -= int(shift / 25 / packet.time_base)
            packet.stream = stream
            new.mux(packet)
    return path


@pytest.mark.parametrize(
    ("name", "first", "shift", "start"),
    [("b.mp4", 0, 3, 3), ("b.mkv", 8, 0, 8), ("b.avi", 0, 0, 0)],
)
def test_a_trimmed_or_copied_video_is_sound(name, first, shift, start, tmp_path):
    codec = "mpeg4" if name == "b.avi" else "libx264"
    whole = video(
        tmp_path / "a.mp4", FRAMES, codec, g="8", sc_threshold="0" if first else "1000000000"
    )
    with open_frames(copied(whole, tmp_path / name, first, shift)) as frames:
        assert (frames.notes, frames.ticks) == ([], None)
        assert [number_of(frames.read(n)) for n in range(len(frames))[::-1]][::-1] == [
            *range(start, 40)
        ]


def test_frames_that_mpeg4_left_uncoded_are_gaps(tmp_path):
    def uncoded(packet):
        if packet.pts % 10 != 9:
            return packet
        empty = av.Packet(
            bytes.fromhex("000001b6") + (0b0101_0000_0100_1111 | packet.pts % 25 << 7).to_bytes(2)
        )
        empty.pts, empty.dts, empty.time_base = packet.pts, packet.dts, packet.time_base
        return empty

    whole = video(tmp_path / "a.avi", FRAMES, "mpeg4", g="10", sc_threshold="1000000000")
    with open_frames(copied(whole, tmp_path / "b.avi", change=uncoded)) as frames:
        assert (
            list(map(number_of, frames))
            == frames.ticks.tolist()
            == [n for n in range(40) if n % 10 != 9]
        )


@pytest.mark.parametrize(("name", "write", "_"), MOVIES)
def test_bytes_after_the_end_are_no_damage(name, write, _, tmp_path):
    write(path := tmp_path / name)
    path.write_bytes(path.read_bytes() + b"junk" * 150)
    with open_frames(path) as frames:
        assert (len(frames), frames.notes) == (40, [])


@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_reordered_frames_copied_from_an_avi_are_sound(codec, tmp_path):
    def in_stored_order(packet):
        packet.pts = packet.dts
        return packet

    whole = video(tmp_path / "a.mp4", FRAMES, codec, bf="2")
    with open_frames(copied(whole, tmp_path / "b.mkv", shift=-2, change=in_stored_order)) as frames:
        assert (list(map(number_of, frames)), frames.notes) == (list(range(40)), [])


@pytest.mark.parametrize(
    "write",
    [
        lambda path: tifffile.imwrite(path, FRAMES[:5, :8, :8], metadata=None),
        lambda path: tifffile.imwrite(path, FRAMES[:5, :8, :8], metadata=None, bigtiff=True),
        lambda path: tifffile.imwrite(path, FRAMES[:5, :8, :8], metadata=None, compression="lzw"),
    ],
)
def test_a_tiff_never_loses_frames_in_silence(write, tmp_path):
    write(path := tmp_path / "a.tif")
    data = path.read_bytes()
    for length in range(8, len(data), 7):
        path.write_bytes(data[:length])
        try:
            with open_frames(path) as frames:
                assert np.array_equal(list(frames), FRAMES[: len(frames), :8, :8])
                assert len(frames) == 5 or "cut short" in frames.notes[0]
        except dt.InputError as error:
            assert "cut short" in str(error)


@pytest.mark.parametrize("exif", [b"Exif\0\0garbage-garbage", b"Exif\0\0II*\0"])
def test_broken_exif_is_no_damage(exif, tmp_path):
    Image.fromarray(FRAMES[0]).save(tmp_path / "a.jpg", exif=exif)
    assert open_frames(tmp_path / "a.jpg").read(0).shape == FRAMES[0].shape
