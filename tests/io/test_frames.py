import weakref
from itertools import islice

import dask.array
import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import write_video
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.io.pictures.clips import MAX_FRAMES_PER_CLIP
from napari_droptrack.io.pictures.frames import AxisChoice, Frames, array_frames
from napari_droptrack.io.pictures.sources import open_frames
from napari_droptrack.workflows.analysis import analysis_steps

STACK = np.random.default_rng(0).integers(0, 255, (5, 16, 24), np.uint8)


@pytest.mark.parametrize(
    ("shape", "count", "picture"),
    [
        ((64, 64, 3), 1, (64, 64, 3)),
        ((3, 64, 64), 3, (64, 64)),
        ((5, 64, 64, 3), 5, (64, 64, 3)),
        ((1, 5, 64, 64), 5, (64, 64)),
        ((5, 64, 64, 1), 5, (64, 64)),
    ],
)
def test_array_shapes(shape, count, picture):
    frames = array_frames(dask.array.zeros(shape), AxisChoice())
    assert (len(frames), frames.read(count - 1).shape) == (count, picture)


def test_unclear_axes_are_asked_about():
    array = np.stack([STACK, STACK // 2], axis=1)
    for choice, question in ((AxisChoice(), "which axis"), (AxisChoice("TZYX"), "2 planes")):
        with pytest.raises(dt.InputError, match=question):
            array_frames(array, choice)
    assert np.array_equal(list(array_frames(array, AxisChoice("TCYX", channel=1))), STACK // 2)


@given(st.permutations("TYX"))
def test_axes_in_any_order(order):
    array = STACK.transpose(["TYX".index(axis) for axis in order])
    assert np.array_equal(list(array_frames(array, AxisChoice("".join(order)))), STACK)


def page_by_page(path):
    for page in STACK:
        tifffile.imwrite(path, page, append=True)


@pytest.mark.parametrize(
    "write",
    [
        page_by_page,
        lambda path: tifffile.imwrite(path, STACK.astype(">u2"), byteorder=">"),
        lambda path: tifffile.imwrite(path, STACK, compression="lzw", metadata=None),
        lambda path: tifffile.imwrite(
            path, STACK, imagej=True, metadata={"axes": "ZYX"}, truncate=True
        ),
        lambda path: tifffile.imwrite(path, STACK, ome=True, metadata={"axes": "TYX"}),
    ],
)
def test_tiff_stacks(write, tmp_path):
    write(path := tmp_path / "stack.tif")
    with open_frames(path) as frames:
        assert np.array_equal(list(frames), STACK)
        assert frames.calibration.pixel_um is None


def test_tiff_calibration(tmp_path):
    imagej = {"axes": "TYX", "unit": "micron", "finterval": 0.002}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, resolution=(10, 10), metadata=imagej)
    ome = {
        "axes": "TCYX",
        "PhysicalSizeX": 100,
        "PhysicalSizeXUnit": "nm",
        "PhysicalSizeY": 0.1,
        "TimeIncrement": 2,
        "TimeIncrementUnit": "ms",
    }
    tifffile.imwrite(
        tmp_path / "b.tif", np.stack([0 * STACK, STACK], axis=1), ome=True, metadata=ome
    )
    for name in ("a.tif", "b.tif"):
        with open_frames(tmp_path / name, AxisChoice(channel=1)) as frames:
            assert (frames.calibration.pixel_um, frames.calibration.fps) == approx((0.1, 500))
            assert np.array_equal(list(frames), STACK)


def test_single_pictures_keep_their_values(tmp_path):
    deep = np.dstack([STACK[0]] * 3).astype(np.uint16) * 4
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(deep))
    assert np.array_equal(open_frames(tmp_path / "deep.png").read(0), deep)
    for name, mode in (("a.BMP", "L"), ("b.png", "P"), ("c.png", "LA")):
        Image.fromarray(STACK[0]).convert(mode).save(tmp_path / name)
        assert np.array_equal(np.atleast_3d(open_frames(tmp_path / name).read(0))[..., 0], STACK[0])
    np.save(tmp_path / "field.npy", STACK / 7)
    assert np.array_equal(list(open_frames(tmp_path / "field.npy")), STACK / 7)


@pytest.mark.parametrize(("numbers", "is_movie"), [((8, 9, 10), True), ((2, 10, 11), False)])
def test_folders_are_read_in_numeric_order(numbers, is_movie, tmp_path):
    for number, picture in zip(numbers, STACK, strict=False):
        Image.fromarray(picture).save(tmp_path / f"frame_{number}.png")
    for stray in ("Thumbs.db", "._frame_9.png"):
        (tmp_path / stray).write_text("stray")
    frames = open_frames(tmp_path)
    assert np.array_equal(list(frames), STACK[:3])
    assert frames.is_movie == is_movie
    assert open_frames(tmp_path, folder_as="stills" if is_movie else "movie").is_movie != is_movie


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mov", "libx264", "yuv420p"),
        ("a.avi", "libx264", "yuv420p"),
        ("b.avi", "mjpeg", "yuvj420p"),
        ("c.avi", "mpeg4", "yuv420p"),
        ("a.gif", "gif", "gray"),
    ],
)
def test_video_frames_in_shuffled_order(name, codec, pixels, tmp_path, rng):
    pictures = np.zeros((40, 32, 160), np.uint8)
    for index, picture in enumerate(pictures):
        picture[:, 4 * index : 4 * index + 4] = 255
    with open_frames(write_video(tmp_path / name, pictures, codec, pixels, g="8")) as frames:
        assert (len(frames), frames.calibration.fps) == (40, None)
        for index in rng.permutation(40):
            assert np.atleast_3d(frames.read(index)).sum(axis=(0, 2)).argmax() // 4 == index


def test_a_playlist_named_like_a_video_opens_nothing(tmp_path):
    write_video(tmp_path / "private.mp4", STACK)
    (tmp_path / "list.avi").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(dt.InputError, match=r"list\.avi"):
        open_frames(tmp_path / "list.avi")


@pytest.mark.parametrize(
    "suffix",
    [".png", ".jpg", ".tif", ".mp4", ".avi", ".gif", ".npy", ".cine", ".seq", ".cihx", ".doc"],
)
@pytest.mark.parametrize("content", [b"", b"not a picture" * 99])
def test_a_damaged_file_is_named(suffix, content, tmp_path):
    (path := tmp_path / f"broken{suffix}").write_bytes(content)
    with pytest.raises(dt.InputError, match="broken"):
        dt.analyze(path)


def test_a_huge_picture_is_refused_before_it_is_read():
    with pytest.raises(dt.InputError, match="limit of 150 megapixels"):
        dt.analyze(np.broadcast_to(np.uint8(0), (20_000, 20_000)))


def test_memory_for_frames_stays_flat_and_cancel_stops_the_reading():
    pictures = []

    def read(_index):
        pictures.append(weakref.ref(picture := np.zeros((100, 100), np.uint8)))
        return picture

    work = analysis_steps(Frames("long", 10_000, read), dt.AnalysisSettings())
    held = [sum(picture() is not None for picture in pictures) for _ in islice(work, 25)]
    work.close()
    assert max(held) < 4 * MAX_FRAMES_PER_CLIP < len(pictures) < 3000
