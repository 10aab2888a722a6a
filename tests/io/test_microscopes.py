"""Microscopes' files and the less usual videos, each against what wrote it or its own reader."""

import struct
from itertools import product

import numpy as np
import pytest
import tifffile
from helpers import SHARED, real_data
from pylibCZIrw import czi
from pytest import approx
from recordings import cut, number_of, numbered, video

import napari_droptrack as dt
from napari_droptrack.io.fields.sources import open_series
from napari_droptrack.io.pictures.sources import list_inputs, open_frames
from napari_droptrack.results.pictures.settings import AxisChoice

# Two positions, three times, two channels.
PIXELS = np.random.default_rng(0).integers(4000, size=(2, 3, 2, 12, 20), dtype=np.uint16)
CAMERAS = SHARED / "cameras"


def everything_in(path, **choice):
    """The pixels as (T, C, Y, X), and the frames, which are closed."""
    with open_frames(path, AxisChoice(**choice)) as frames:
        reads = list(frames.channels.values()) or [frames.read]
        return np.array([[read(t) for read in reads] for t in range(len(frames))]), frames


def write_czi(path, compression="uncompressed:", axis="T"):
    with czi.create_czi(str(path), compression_options=compression) as file:
        for scene, t, c in np.ndindex(PIXELS.shape[:3]):
            for left in (0, 10):  # two tiles
                tile = PIXELS[scene, t, c, :, left : left + 10].copy()
                file.write(tile, (100 * scene + left, -7), {axis: t, "C": c}, scene=scene)
        sides = {"scale_x": 0.5e-6, "scale_y": 0.25e-6, "scale_z": 2e-6}
        file.write_metadata(channel_names={0: "TL", 1: "EGFP"}, **sides)
    return path


@pytest.mark.parametrize(
    "compression", ["uncompressed:", "zstd0:", "zstd1:PreProcess=HiLoByteUnpack"]
)
def test_czi(compression, tmp_path):
    path = write_czi(tmp_path / "a.czi", compression)
    pixels, frames = everything_in(path, series=1)
    assert np.array_equal(pixels, PIXELS[1])
    assert (dt.series_in(path), list(frames.channels)) == (["0", "1"], ["TL", "EGFP"])
    assert (frames.calibration.pixel_um**2, frames.calibration.aspect) == approx((0.125, 0.5))


@pytest.mark.parametrize("compression", ["uncompressed:", "zstd1:"])
def test_a_czi_in_colour(compression, tmp_path, rng):
    rgb = rng.integers(255, size=(12, 20, 3), dtype=np.uint8)
    with czi.create_czi(str(tmp_path / "a.czi"), compression_options=compression) as file:
        file.write(rgb[..., ::-1].copy())
    assert np.array_equal(everything_in(tmp_path / "a.czi")[0][0, 0], rgb)


def test_a_czi_stack_is_a_field(tmp_path):
    path = write_czi(tmp_path / "a.czi", axis="Z")
    grid = open_series(path, dt.VolumeSettings(field="egfp", series=1)).read(0)
    assert np.array_equal(grid.values, PIXELS[1, :, 1])
    assert grid.spacing == approx((2, 0.25, 0.5))
    with pytest.raises(dt.InputError, match="3 planes"):
        open_frames(path)


@pytest.mark.parametrize("suffix", [".nd2", ".czi", ".lif", ".lsm", ".ome"])
def test_a_broken_file_is_refused_by_name(suffix, tmp_path):
    path = cut(write_czi(tmp_path / "a.czi"), 0.3).rename(tmp_path / f"broken{suffix}")
    with pytest.raises(dt.InputError, match="broken"):
        dt.analyze(path)


@real_data
def test_a_real_nd2():
    import nd2

    pixels, frames = everything_in(CAMERAS / "cluster.nd2", plane=3)
    with nd2.ND2File(CAMERAS / "cluster.nd2") as file:
        assert np.array_equal(pixels, file.asarray()[:, 3])
        seconds = [event["Time [s]"] for event in file.events()[::10]]
    assert list(frames.channels) == ["5-FAM/pH 9.0", "FM 4-64/2% CHAPS"]
    assert frames.calibration.pixel_um == approx(0.1678, abs=1e-4)
    assert 2 / frames.calibration.fps == approx(seconds[2] - seconds[0])


@real_data
def test_a_real_lif():
    import liffile

    assert dt.series_in(CAMERAS / "xz.lif") == ["xzt", "xzy", "xz"]
    pixels, frames = everything_in(CAMERAS / "xz.lif", series="xzt")
    assert np.array_equal(pixels, liffile.imread(CAMERAS / "xz.lif", image=0))
    assert (list(frames.channels), frames.calibration.fps) == (["FITC", "TRITC"], approx(1 / 0.53))


def test_lsm(tmp_path):
    """Each picture is followed by its thumbnail, and the first has Zeiss's record."""
    stored = PIXELS[:, :, [0, 1, 0]]  # Zeiss lays two channels out against the standard
    info = np.zeros(1, tifffile.TIFF.CZ_LSMINFO)
    sizes = dict(zip(("P", "Time", "Channels", "Y", "X"), stored.shape, strict=True)) | {"Z": 1}
    values = {f"Dimension{axis}": size for axis, size in sizes.items()}
    values |= {"MagicNumber": 67127628, "StructureSize": info.nbytes, "TimeIntervall": 30}
    for name, value in (values | {"VoxelSizeX": 4e-7, "VoxelSizeY": 4e-7, "ScanType": 3}).items():
        info[name] = value
    layout = {"photometric": "minisblack", "planarconfig": "separate", "metadata": None}
    with tifffile.TiffWriter(path := tmp_path / "a.lsm") as file:
        for index in np.ndindex(PIXELS.shape[:2]):
            tags = [] if any(index) else [(34412, "B", info.nbytes, info.tobytes(), False)]
            file.write(stored[index], extratags=tags, **layout)
            file.write(stored[index][:, ::2, ::2], subfiletype=1, **layout)
    pixels, frames = everything_in(path, series=1)
    assert (np.array_equal(pixels, stored[1]), dt.series_in(path)) == (True, ["0", "1"])
    assert (frames.calibration.pixel_um, frames.calibration.fps) == approx((0.4, 1 / 30))


def test_stk(tmp_path):
    """MetaMorph lists one page, and the others follow its pixels."""
    movie = PIXELS[0, :, 0]
    planes = [(0, 1, 2460000, 5000 + 2500 * time, 2460000, 0) for time in range(3)]
    values = np.array(planes, "<u4").tobytes() + struct.pack("<3I4s", 13, 20, 3, b"um")
    at = 8 + movie.nbytes
    entries = struct.pack("<8I", 3, 1, 4, at + 72, 5, at + 72, 6, at + 80)
    tags = [(256, 4, 1, 20), (257, 4, 1, 12), (258, 3, 1, 16), (262, 3, 1, 1), (273, 4, 1, 8)]
    tags += [(278, 4, 1, 12), (279, 4, 1, 480), (33628, 4, 4, at + len(values)), (33629, 5, 3, at)]
    directory = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *t) for t in tags)
    start = struct.pack("<2sHI", b"II", 42, at + len(values) + len(entries))
    (tmp_path / "a.stk").write_bytes(
        start + movie.tobytes() + values + entries + directory + bytes(4)
    )
    pixels, frames = everything_in(tmp_path / "a.stk")
    assert np.array_equal(pixels[:, 0], movie)
    assert (frames.calibration.pixel_um, frames.calibration.fps) == approx((0.65, 0.4))


def test_a_bigtiff_with_imagejs_names_and_colours(tmp_path):
    tifffile.imwrite(tmp_path / "a.btf", PIXELS[0], bigtiff=True, metadata={"axes": "TCYX"})
    assert np.array_equal(everything_in(tmp_path / "a.btf")[0], PIXELS[0])
    ramp = np.arange(256, dtype=np.uint8)
    tables = [np.array([ramp] * 3), np.array([ramp, 0 * ramp, ramp])]
    metadata = {"axes": "TCYX", "Labels": ["BF", "Cy5"] * 3, "LUTs": tables}
    tifffile.imwrite(tmp_path / "a.tif", PIXELS[0], imagej=True, metadata=metadata)
    assert everything_in(tmp_path / "a.tif")[1].colours == {"BF": "#ffffff", "Cy5": "#ff00ff"}


def test_an_ome_set_with_a_companion_file(tmp_path):
    start = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{}">'
    images = ""
    for position in range(2):
        data = ""
        for time, channel in product(range(3), range(2)):
            name = f"p{position}_t{time}_c{channel}.ome.tif"
            pointer = start.format(name) + '<BinaryOnly MetadataFile="a.companion.ome"/></OME>'
            picture = PIXELS[position, time, channel]
            tifffile.imwrite(tmp_path / name, picture, description=pointer, metadata=None)
            data += (
                f'<TiffData FirstT="{time}" FirstC="{channel}" IFD="0" PlaneCount="1">'
                f'<UUID FileName="{name}">urn:uuid:{name}</UUID></TiffData>'
            )
        images += (
            f'<Image Name="well {position}"><Pixels DimensionOrder="XYCZT" Type="uint16" '
            f'SizeX="20" SizeY="12" SizeC="2" SizeZ="1" SizeT="3" PhysicalSizeX="{1 + position}">'
            f'<Channel Name="BF"/><Channel Name="GFP" Color="16711935"/>{data}</Pixels></Image>'
        )
    (companion := tmp_path / "a.companion.ome").write_text(start.format("a") + images + "</OME>")
    assert list_inputs([tmp_path], AxisChoice()) == [companion]
    for path, choice in ((companion, {"series": "well 1"}), (tmp_path / name, {})):
        pixels, frames = everything_in(path, **choice)
        assert np.array_equal(pixels, PIXELS[1])
        assert (frames.calibration.pixel_um, frames.colours) == (2, {"GFP": "#00ff00"})


@pytest.mark.parametrize(
    "name",
    [
        *("wmv2.wmv", "mpeg2video.mpg", "mpeg2video.m2v", "libx264.ts", "libx264.mts", "flv.flv"),
        *("libx264.h264", "mjpeg.mjpeg", "mpeg2video.mxf", "ffv1.nut", "mpeg4.3gp", "libvpx.ogv"),
    ],
)
def test_other_videos_give_the_frame_that_is_asked_for(name, tmp_path, rng):
    codec = name.partition(".")[0]
    b_frames = {"bf": "2"} if codec in ("mpeg2video", "libx264") else {}
    path = video(tmp_path / name, numbered(), codec, b="2M", **b_frames)
    order = rng.permutation(40)
    with open_frames(path) as frames:
        assert (len(frames), frames.ticks) == (40, None)
        assert [number_of(frames.read(index)) for index in order] == order.tolist()
