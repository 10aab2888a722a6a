import numpy as np
import pytest
import tifffile
from pytest import approx
from recordings import STACK, imagej, ome_parts, pictures_in, train

import napari_droptrack as dt
from napari_droptrack.io.pictures.sources import open_frames


def stated(path):
    with open_frames(path) as frames:
        return frames.calibration, " ".join(frames.notes)


@pytest.mark.parametrize(
    ("unit", "um"),
    [
        *[(unit, 0.5) for unit in ("\\u00B5m", "\\u03bcm", "microns", "UM", "micrometer")],
        ("\\u00C5", 5e-5),
        ("mm", 500),
        ("Mm", 500),
        ("inch", 12_700),
    ],
)
def test_imagejs_units(unit, um, tmp_path):
    calibration, notes = stated(imagej(tmp_path / "a.tif", STACK[0], (2, 2), unit=unit))
    assert (calibration.pixel_um, calibration.aspect, notes) == (approx(um), 1, "")


@pytest.mark.parametrize("unit", ["px", "pixel", "Pixels", "pt", "au", "a.u.", "units", "s", "10x"])
def test_no_pixel_size_is_invented(unit, tmp_path):
    calibration, notes = stated(imagej(tmp_path / "a.tif", STACK[0], (2, 2), unit=unit))
    assert calibration.pixel_um is None
    assert (unit in notes) == (unit.lower() not in ("px", "pixel", "pixels"))


def test_a_screens_resolution_is_no_calibration(tmp_path):
    calibration, notes = stated(imagej(tmp_path / "a.tif", STACK[0], (96, 96), unit="inch"))
    assert (calibration.pixel_um, "96" in notes) == (None, True)


def test_px_is_no_pixel_size():
    with pytest.raises(dt.InputError, match="as a length"):
        dt.analyze(STACK[0], pixel_size="1px")


def test_a_unit_per_axis(tmp_path):
    calibration, _ = stated(imagej(tmp_path / "a.tif", STACK[0], (2, 0.002), unit="um", yunit="nm"))
    assert (calibration.pixel_um, calibration.aspect) == approx((0.5, 1))


@pytest.mark.parametrize(("orientation", "aspect"), [(1, 2), (6, 0.5)])
def test_the_shape_of_a_pixel_needs_no_unit_and_turns_with_it(orientation, aspect, tmp_path):
    tags = [(274, "H", 1, orientation)]
    tifffile.imwrite(tmp_path / "a.tif", STACK[0], resolution=(200, 100), extratags=tags)
    calibration, _ = stated(tmp_path / "a.tif")
    assert (calibration.pixel_um, calibration.aspect) == (None, aspect)


@pytest.mark.parametrize(("more", "fps"), [({"finterval": 0.001}, 1000), ({}, None)])
def test_set_scale_leaves_a_movie_a_movie(more, fps, tmp_path):
    path = imagej(tmp_path / "a.tif", STACK, (2, 2), axes="ZYX", unit="um", spacing=0.5, **more)
    calibration, _ = stated(path)
    assert (calibration.pixel_um, calibration.fps) == (0.5, fps)
    assert np.array_equal(pictures_in(path), STACK)
    assert np.array_equal(pictures_in(path, plane=2), STACK[2:3])


@pytest.mark.parametrize(("axes", "question"), [("ZYX", "12 planes"), ("CYX", "12 channels")])
def test_depths_and_many_channels_are_asked_about(axes, question, tmp_path):
    pages = np.vstack([STACK, STACK])
    with pytest.raises(dt.InputError, match=question):
        open_frames(imagej(tmp_path / "a.tif", pages, (2, 2), axes=axes, unit="um", spacing=3))


def test_an_ome_recording_in_several_files_is_one(droptrack, tmp_path):
    parts = {"run_0.ome.tif": train()[:3], "run_1.ome.tif": train()[3:6]}
    folder = ome_parts(tmp_path / "run", parts)
    for path in (folder, *folder.iterdir()):
        assert np.array_equal(pictures_in(path), train()[:6])
    for number, inputs in enumerate([[folder], sorted(folder.iterdir())]):
        assert droptrack("analyze", *inputs, "--out", out := tmp_path / str(number))[0] == 0
        assert dt.load_project(out / "analysis.droptrack").source.frames == 6


def test_each_stage_position_is_its_own_files(tmp_path):
    parts = {"pos0.ome.tif": STACK[:3], "pos1.ome.tif": STACK[3:]}
    ome_parts(tmp_path, parts, [[name] for name in parts])
    for um, (name, frames) in enumerate(parts.items(), start=1):
        assert np.array_equal(pictures_in(tmp_path / name), frames)
        assert (stated(tmp_path / name)[0].pixel_um, stated(tmp_path / name)[1]) == (um, "")


def test_a_case_takes_a_tiffs_calibration(droptrack, tmp_path):
    labels = np.zeros((3, 8, 16, 16), np.uint8)
    labels[:, 2:6, 4:12, 4:12] = 1
    sizes = {"unit": "um", "spacing": 2, "finterval": 0.1}
    path = imagej(tmp_path / "a.tif", labels, (2, 2), axes="TZYX", **sizes)
    assert droptrack("case", path, "--out", tmp_path / "a.csv")[0] == 0
    (case,) = dt.read_cases(tmp_path / "a.csv")
    assert (np.concatenate(case.volumes).tolist(), case.length_unit) == ([128] * 3, "um")
    assert case.times == approx([0, 0.1, 0.2])
    droptrack("case", path, "--out", tmp_path / "b.csv", "--voxel-size", 1, 1, 1, "--time-step", 2)
    (case,) = dt.read_cases(tmp_path / "b.csv")
    assert (case.volumes[0][0], case.length_unit, case.time_step) == (256, None, 2)
