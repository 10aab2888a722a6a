import json
import zipfile

import numpy as np
import pytest
import tifffile
from helpers import ROOT
from PIL import Image
from pytest import approx
from recordings import cine, imagej, train

import napari_droptrack as dt
from napari_droptrack.gui.common.viewer.fields import series_of
from napari_droptrack.gui.shapes.drawing.overlays import NAMES


def opened_by_napari(viewer, shapes, path, **settings):
    viewer.open(path, plugin="napari")
    shapes.form.set(**settings)
    shapes.run(wait=True)
    return shapes.result


def test_napari_opened_two_channels(viewer, shapes, tmp_path):
    channels = np.stack([0 * train()[0], train()[0]])
    path = imagej(tmp_path / "a.tif", channels, (2, 2), axes="CYX", unit="um")
    summary = opened_by_napari(viewer, shapes, path).summary
    assert summary["outlined_channel"] == "1"
    assert (summary["frames"], summary["sizes"]["d10_um"]) == (1, approx(20, abs=0.2))


def test_napari_opened_a_movie_with_gaps(viewer, shapes, tmp_path):
    slots = [0, 1, 2, 4, 5, 6]
    metadata = {"axes": "TYX", "PhysicalSizeX": 2, "Plane": {"DeltaT": [n / 10 for n in slots]}}
    tifffile.imwrite(path := tmp_path / "a.ome.tif", train()[slots], metadata=metadata)
    flow = opened_by_napari(viewer, shapes, path).summary["flow"]
    assert flow["velocity_um_per_s"] == approx(80, rel=0.01)


def test_napari_opened_a_palette(viewer, shapes, tmp_path, rng):
    palette = rng.permutation(256)
    codes = np.argsort(palette)[train()[0]].astype(np.uint8)
    tifffile.imwrite(
        tmp_path / "a.tif", codes, colormap=np.tile(palette * 257, (3, 1)).astype("u2")
    )
    assert opened_by_napari(viewer, shapes, tmp_path / "a.tif").table.equals(
        dt.analyze(train()[0]).table
    )


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_project_lies_on_a_picture_that_napari_did_not_turn(
    orientation, viewer, shapes, tmp_path
):
    image = Image.fromarray(train()[0])
    image.getexif()[274] = orientation
    image.save(tmp_path / "a.png", exif=image.getexif())
    opened_by_napari(viewer, shapes, tmp_path / "a.png")
    shown = viewer.layers["a"].data
    shapes.files.save_project(tmp_path / "a.droptrack")
    viewer.layers.clear()
    shapes.open(tmp_path / "a.droptrack", wait=True)
    assert np.array_equal(shapes.space.state.input.data, shown)


def test_a_project_of_format_1_lies_on_its_unturned_pictures(viewer, shapes, tmp_path):
    old = dt.load_project(stored := ROOT / "tests" / "stored" / "project-1.droptrack")
    pictures = np.zeros((old.source.frames, *old.source.shape), np.uint8)
    pictures[:, :9, :9] = 255
    cine(tmp_path / "a.cine", pictures, flips=(1, 0), turn=90)
    with zipfile.ZipFile(stored) as source, zipfile.ZipFile(tmp_path / "a.droptrack", "w") as copy:
        header = json.loads(source.read("project.json"))
        header["source"]["path"] = str(tmp_path / "a.cine")
        for name in source.namelist():
            copy.writestr(name, json.dumps(header) if name == "project.json" else source.read(name))
    dt.export(dt.load_project(tmp_path / "a.droptrack"), tmp_path / "out")
    assert (tmp_path / "out" / "overlay.png").exists()
    shapes.open(tmp_path / "out" / "analysis.droptrack", wait=True)
    assert np.array_equal(shapes.space.state.input.data, pictures)
    assert viewer.layers[NAMES["outline"]].nshapes == (old.table.frame == 0).sum()


@pytest.mark.parametrize(
    ("placed", "pixel_um"),
    [
        ({"units": ("px", "px")}, None),
        ({"units": ("px", "px"), "scale": (3, 3)}, None),
        ({"units": ("um", "um"), "affine": np.diag([0.5, 0.5, 1])}, 0.5),
        ({"units": ("um", "um"), "affine": np.diag([2, -2, 1]), "scale": (2, 2), "rotate": 30}, 4),
        ({"units": ("nm", "um"), "scale": (500, 0.5)}, 0.5),
    ],
)
def test_a_layers_place_in_the_world_calibrates_it(placed, pixel_um, viewer, shapes):
    viewer.add_image(train()[0], **placed)
    shapes.run(wait=True)
    calibration = shapes.result.calibration
    assert (calibration.pixel_um, calibration.aspect) == (pixel_um and approx(pixel_um), approx(1))


def test_a_sheared_layer_is_refused(viewer, shapes):
    viewer.add_image(train()[0], affine=[[1, 0.3, 0], [0, 1, 0], [0, 0, 1]])
    shapes.run(wait=True)
    assert (shapes.result, "sheared" in shapes.runner.message) == (None, True)


def test_labels_that_napari_opened_keep_their_voxels(viewer, shapes, tmp_path):
    sizes = {"unit": "um", "spacing": 2, "finterval": 0.1}
    path = imagej(tmp_path / "a.tif", np.ones((2, 5, 8, 8), np.uint8), (2, 2), axes="TZYX", **sizes)
    (layer,) = viewer.open(path, plugin="napari", layer_type="labels")
    volumes = series_of(layer)
    assert (volumes.read(0).spacing, volumes.length_unit, volumes.times[1]) == (
        (2, 0.5, 0.5),
        "um",
        0.1,
    )
