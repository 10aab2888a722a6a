from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pytest import approx
from recordings import STACK, cine, mosaic, packed, photron, pictures_in, seq, train, video

import napari_droptrack as dt
from napari_droptrack.io.pictures.sources import list_inputs, open_frames
from napari_droptrack.io.pictures.views import View
from napari_droptrack.results.pictures.settings import AxisChoice

GREY = STACK[0]
ROWS, COLUMNS = np.indices((16, 24))
SMOOTH = np.dstack([200 + ROWS, 100 + COLUMNS, 20 + ROWS]).astype(np.uint8)
COLOURS = np.stack([SMOOTH, SMOOTH + 9, SMOOTH + 20])


def paletted(path, picture, palette, **more):
    colormap = np.broadcast_to(palette.T, (3, 256)).astype(np.uint16) * 257
    tifffile.imwrite(path, picture, photometric="palette", colormap=colormap, **more)
    return path


@pytest.mark.parametrize("samples", [(), (3,)])
def test_a_palette_is_applied(samples, tmp_path, rng):
    palette = rng.integers(0, 256, (256, *samples))
    assert np.array_equal(pictures_in(paletted(tmp_path / "a.tif", STACK, palette)), palette[STACK])


def test_imagejs_false_colours_leave_the_measured_values(tmp_path):
    green = np.outer(np.arange(256), [0, 1, 0])
    assert np.array_equal(
        pictures_in(paletted(tmp_path / "a.tif", GREY, green, imagej=True))[0], GREY
    )


def test_labels_keep_their_numbers_under_a_palette(tmp_path):
    labels = np.full((30, 30), 0, np.uint8)
    labels[5:15, 5:15] = 7
    labels[15:25, 5:15] = 9
    palette = np.full((256, 3), [200, 0, 0])
    paletted(tmp_path / "a.tif", labels, palette)
    for path in (tmp_path / "a.tif", tmp_path):
        assert dt.analyze(path, method="labels").table.label.tolist() == [7, 9]


@pytest.mark.parametrize(
    ("stored", "bits"), [(255 - GREY, 8), (65535 - GREY.astype(np.uint16), 16), (GREY < 99, 1)]
)
def test_inverted_grey(stored, bits, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    assert np.array_equal(pictures_in(tmp_path / "a.tif")[0], GREY if bits > 1 else GREY >= 99)


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize(
    ("mode", "compression"), [("CMYK", None), ("YCbCr", None), ("YCbCr", "jpeg"), ("RGB", "jpeg")]
)
def test_other_colour_spaces(mode, compression, orientation, tmp_path):
    image = Image.fromarray(SMOOTH).convert(mode)
    image.save(tmp_path / "a.tif", compression=compression, tiffinfo={274: orientation})
    shown = View.of_exif(orientation)(SMOOTH)
    assert pictures_in(tmp_path / "a.tif")[0].astype(int) == approx(shown, abs=5)


def test_black_ink(tmp_path):
    inks = np.dstack([0 * GREY, 0 * GREY, 0 * GREY, 255 - GREY])
    tifffile.imwrite(tmp_path / "a.tif", inks, photometric="separated")
    assert np.array_equal(pictures_in(tmp_path / "a.tif")[0], np.dstack([GREY] * 3))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(orientation, suffix, tmp_path):
    image = Image.fromarray(SMOOTH[..., 0] - 5 * COLUMNS.astype(np.uint8))
    image.getexif()[274] = orientation
    options = {"tiffinfo": {274: orientation}} if suffix == "tif" else {"exif": image.getexif()}
    image.save(path := tmp_path / f"a.{suffix}", **options)
    shown = np.asarray(ImageOps.exif_transpose(image))
    assert pictures_in(path)[0].astype(int) == approx(shown, abs=3)
    assert open_frames(tmp_path).sizes == [shown.shape]


@given(st.integers(1, 8), st.integers(-4, 4))
def test_turns_compose(orientation, quarters):
    view = View.of_exif(orientation)
    assert np.array_equal(view.turned(quarters)(GREY), np.rot90(view(GREY), quarters))


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), lambda picture: np.rot90(picture, -1)),  # a phone held upright
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda picture: np.rot90(picture, 2)),
        ((-1, 0, 0, 1), np.fliplr),
        ((0, 1, 1, 0), np.transpose),
    ],
)
def test_a_videos_display_matrix(matrix, shown, tmp_path):
    path = video(tmp_path / "a.mp4", train()[:3], "libx264")
    stored = pictures_in(path)[..., 0]
    data = bytearray(path.read_bytes())
    at = data.index(b"tkhd") + 44
    a, b, c, d = np.array(matrix) << 16
    data[at : at + 20] = np.array([a, b, 0, c, d], ">i4").tobytes()
    path.write_bytes(data)
    assert np.array_equal(pictures_in(path)[..., 0], [shown(frame) for frame in stored])


def test_oblong_pixels_in_a_video(tmp_path):
    narrow = [np.asarray(Image.fromarray(frame).resize((144, 96))) for frame in train()[:6]]

    def oblong(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    table = dt.analyze(video(tmp_path / "a.mp4", narrow, "libx264", prepare=oblong, crf="10")).table
    table = table[table.counted]
    assert table.diameter_px.to_numpy() == approx(40, abs=0.6)
    assert table.taylor.max() < 0.015
    assert table.velocity_px_per_frame.median() == approx(4, rel=0.02)


def test_an_animated_png_is_a_movie(tmp_path):
    first, *others = map(Image.fromarray, STACK)
    first.save(tmp_path / "a.png", save_all=True, append_images=others, duration=40)
    assert np.array_equal(pictures_in(tmp_path / "a.png"), STACK)


def test_a_tag_that_is_not_utf8(tmp_path):
    path = video(
        tmp_path / "a.avi", STACK, prepare=lambda s: s.container.metadata.update(title="5 um")
    )
    path.write_bytes(path.read_bytes().replace(b"5 um", b"5 \xb5m"))
    assert len(pictures_in(path)) == 6


@pytest.mark.parametrize("frames", [STACK, STACK.astype(np.uint16) * 257, COLOURS])
@pytest.mark.parametrize("flip", [0, 1])
def test_phantom_pixels_are_those_that_ffmpeg_shows(frames, flip, tmp_path):
    path = cine(tmp_path / "a.cine", frames, flips=(flip, 0))
    with av.open(str(path)) as file:
        layout = "rgb24" if frames.ndim == 4 else None
        assert np.array_equal(
            pictures_in(path), [frame.to_ndarray(format=layout) for frame in file.decode()]
        )
    assert np.array_equal(pictures_in(path), frames[:, ::-1] if flip else frames)


def test_phantom_mirrors_and_then_turns(tmp_path):
    path = cine(tmp_path / "a.cine", STACK, flips=(0, 1), turn=90)
    assert np.array_equal(pictures_in(path), np.rot90(STACK[..., ::-1], axes=(1, 2)))


def test_phantom_packed_pixels(tmp_path):
    values = STACK.astype(np.uint16) * 16
    assert np.array_equal(pictures_in(cine(tmp_path / "a.cine", values, bits=12)), values)
    codes = np.zeros((2, 4, 8), np.uint16)
    codes[:, 0, :7] = 16, 64, 96, 512, 800, 1014, 1023
    # Entries of the maker's look-up table.
    expected = [19, 64, 94, 998, 2468, 4064, 4095]
    read = pictures_in(cine(tmp_path / "a.cine", codes, bits=10))
    assert read[1, 0, :7].tolist() == approx(expected, abs=3)


def raw_photron(path, frames):
    path.with_suffix(".mraw").write_bytes(frames.tobytes())
    return photron(path, frames.shape, 8 * frames.itemsize, colour="RawBayer")


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.cine", lambda path, rgb: cine(path, mosaic(rgb, "gbrg"), colour_filter=3)),
        ("a.cine", lambda path, rgb: cine(path, mosaic(rgb, "rggb"), colour_filter=4)),
        ("a.cine", cine),
        ("a.seq", lambda path, rgb: seq(path, mosaic(rgb, "grbg"), kind=101, pattern=2)),
        ("a.seq", lambda path, rgb: seq(path, mosaic(rgb, "gbrg"), kind=101)),
        ("a.seq", lambda path, rgb: seq(path, mosaic(rgb, "rggb"), kind=101)),
        ("a.seq", lambda path, rgb: seq(path, rgb[..., ::-1], kind=200)),
        ("a.seq", lambda path, rgb: seq(path, rgb[..., [2, 1, 0, 0]], kind=500)),
        ("a.seq", lambda path, rgb: seq(path, rgb, kind=400)),
        ("a.cihx", lambda path, rgb: raw_photron(path, mosaic(rgb, "rggb"))),
    ],
)
def test_colour_cameras(name, write, dtype, tmp_path):
    colours = COLOURS.astype(dtype) * (1 if dtype == np.uint8 else 16)
    read = pictures_in(write(tmp_path / name, colours))
    assert (read.shape, read.dtype) == (colours.shape, dtype)
    assert read.astype(int) == approx(colours, abs=1 if dtype == np.uint8 else 16)


@pytest.mark.parametrize("name", ["a.cihx", "a.cih", "A.CIH"])
@pytest.mark.parametrize(
    ("frames", "bits"), [(STACK, 8), (STACK * np.uint16(9), 12), (COLOURS, 24)]
)
def test_photron(name, frames, bits, tmp_path):
    header = photron(tmp_path / name, frames.shape, bits, skip=4)
    pixels = header.with_suffix(".MRAW" if name.isupper() else ".mraw")
    pixels.write_bytes(packed(frames, 12) if bits == 12 else frames.tobytes())
    for path in (header, pixels):
        assert np.array_equal(pictures_in(path), frames)
        assert open_frames(path).calibration.fps == 250
    assert list_inputs([tmp_path], AxisChoice()) == [header]


@pytest.mark.parametrize("suffix", [".cihx", ".cih"])
def test_a_photron_header_beside_its_export(suffix, tmp_path):
    movie = video(tmp_path / "a.avi", STACK)
    header = photron(movie.with_suffix(suffix), STACK.shape)
    (folder := tmp_path / "b").mkdir()
    for number, picture in enumerate(STACK, start=1):
        Image.fromarray(picture).save(folder / f"b{number:06}.bmp")
    for path in (movie, header, folder, photron(folder / f"b{suffix}", STACK.shape)):
        with open_frames(path) as frames:
            assert (len(frames), frames.calibration.fps) == (6, 1000)
    assert (list_inputs([tmp_path], AxisChoice()), list_inputs([folder], AxisChoice())) == (
        [movie],
        [folder],
    )
    photron(header, (60, 16, 24))
    with open_frames(movie) as frames:
        assert (frames.calibration.fps, "lists 60 frames" in frames.notes[0]) == (None, True)


@given(st.sampled_from([".cihx", ".cih"]), st.integers(0, 300), st.binary(max_size=4))
def test_a_mangled_photron_header_is_read_or_refused(tmp_path_factory, suffix, place, junk):
    path = photron(tmp_path_factory.mktemp("photron") / f"a{suffix}", (2, 4, 4))
    path.with_suffix(".mraw").write_bytes(bytes(range(32)))
    path.write_bytes(path.read_bytes()[:place] + junk + path.read_bytes()[place + 2 :])
    try:
        assert open_frames(path).read(0).ravel().tolist() == list(range(16))
    except dt.InputError as error:
        assert path.name in str(error) or "a.mraw" in str(error)
