"""Which input a typed pixel size, rate or channel size belongs to."""

import json

import pytest
from helpers import FIVE
from PIL import Image

from napari_droptrack.simulate.targets import draw

PICTURE = draw((150, 200), FIVE)
RIG = {"pixel_size": "2um", "fps": 500, "channel_depth": "50um", "channel_width": "90um"}
NO_RIG = dict.fromkeys(RIG)


def rig_in(settings):
    return {name: getattr(settings, name) for name in RIG}


@pytest.mark.parametrize("first_input", ["untouched", "analysed", "removed"])
def test_a_calibration_stays_with_the_input_that_it_was_typed_for(viewer, shapes, first_input):
    viewer.add_image(PICTURE, name="first")
    shapes.form.set(**RIG)
    if first_input != "untouched":
        shapes.run(wait=True)
    if first_input == "removed":
        viewer.layers.remove("first")
    viewer.add_image(PICTURE, name="second")
    assert rig_in(shapes.form.settings) == NO_RIG
    shapes.run(wait=True)
    assert "diameter_um" not in shapes.result.table
    assert "pixel size 2um" in shapes.runner.message


def test_a_projects_calibration_stays_with_it(viewer, shapes, tmp_path):
    Image.fromarray(PICTURE.astype("u1")).save(tmp_path / "a.png")
    shapes.open(tmp_path / "a.png", wait=True)
    shapes.form.set(pixel_size="2um")
    shapes.run(wait=True)
    shapes.files.save_project(tmp_path / "a.droptrack")
    shapes.open(tmp_path / "a.droptrack", wait=True)
    assert shapes.form.settings.pixel_size == "2um"
    shapes.open(tmp_path / "a.png", wait=True)
    assert shapes.form.settings.pixel_size is None
    assert shapes.runner.message.startswith("Opened a.png. Not carried over")


def test_a_calibration_typed_first_goes_to_what_is_opened_until_the_run(viewer, shapes):
    shapes.form.set(**RIG)
    viewer.add_image(PICTURE, name="first")
    viewer.add_image(PICTURE, name="second")
    assert "pixel size 2um" in shapes.runner.message
    shapes.run(wait=True)
    assert rig_in(shapes.result.settings) == RIG
    viewer.add_image(PICTURE, name="later")
    assert rig_in(shapes.form.settings) == NO_RIG
    shapes.input.setCurrentText("first")
    assert rig_in(shapes.form.settings) == RIG


def test_a_loaded_calibration_goes_to_each_new_input_that_states_none(viewer, shapes, tmp_path):
    (tmp_path / "rig.json").write_text(json.dumps(RIG))
    viewer.add_image(PICTURE)
    shapes.files.load_settings(tmp_path / "rig.json")
    shapes.run(wait=True)
    viewer.add_image(PICTURE)
    assert rig_in(shapes.form.settings) == RIG
    assert "rig.json" in shapes.runner.message
    viewer.add_image(PICTURE, scale=(3, 3), units="um")
    assert rig_in(shapes.form.settings) == RIG | {"pixel_size": None}
    shapes.form.set(pixel_size="7um", channel_depth="60um")
    viewer.add_image(PICTURE)
    assert rig_in(shapes.form.settings) == NO_RIG | {"fps": 500}


def test_to_all_reaches_inputs_that_have_no_result_yet(viewer, shapes, qtbot):
    viewer.add_image(PICTURE, name="first")
    viewer.add_image(PICTURE, name="second")
    shapes.form.set(pixel_size="2um")
    shapes.space.calibrate_all()
    qtbot.waitUntil(lambda: not shapes.runner.busy)
    shapes.input.setCurrentText("first")
    assert shapes.form.settings.pixel_size == "2um"
