"""A picture that cannot give true figures says so, and a sound one says nothing."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import napari_droptrack as dt
from napari_droptrack.measures import quality
from napari_droptrack.results import wording
from napari_droptrack.simulate import movies
from napari_droptrack.simulate.targets import draw

DROPS = [(45 + 70 * row, 45 + 75 * column, 20) for row in range(2) for column in range(3)]


def clean(appearance="dark"):
    return draw((160, 240), DROPS, appearance)


def saturated(ceiling=255, dtype=np.uint8):
    return (ceiling * (ndimage.gaussian_filter(clean(), 1.2) / 110).clip(0, 1)).astype(dtype)


def interlaced():
    picture = clean()
    picture[::2] = np.roll(picture[::2], 6, axis=1)
    return picture


def maze():
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(200, 200)), 4)
    return 100 + 60 * np.cos(2.5 * grain / grain.std())


FAULTY = {
    "saturated in 8 bits": (saturated, quality.SATURATED),
    "saturated in 12 bits": (lambda: saturated(4095, np.uint16), quality.SATURATED),
    "saturated in the top 12 of 16": (lambda: saturated(65520, np.uint16), quality.SATURATED),
    "smeared": (lambda: ndimage.uniform_filter1d(clean(), 12, axis=1), quality.SMEARED),
    "smeared rims": (lambda: ndimage.uniform_filter1d(clean("rimmed"), 9, axis=0), quality.SMEARED),
    "interlaced": (interlaced, quality.INTERLACED),
    "full of rims": (maze, quality.UNEXPLAINED),
}


@pytest.mark.parametrize("name", FAULTY)
def test_each_fault_is_named(name):
    make, caution = FAULTY[name]
    result = dt.analyze(make())
    assert caution in result.summary["notes"]
    assert result.summary["verdict"] != "reliable"
    assert caution in wording.as_text(result)


@pytest.mark.parametrize("appearance", ["rimmed", "dark", "bright"])
@pytest.mark.parametrize("noise", [0, 12])
def test_sound_pictures_get_no_note(appearance, noise):
    ellipses = [(*drop, 1.8, 0.3) for drop in DROPS]
    picture = draw((160, 240), ellipses, appearance, noise).clip(0, 255).astype(np.uint8)
    assert dt.analyze(picture).summary["notes"] == []


@pytest.mark.parametrize("method", ["network", "threshold"])
def test_a_mask_is_not_saturated(method):
    assert dt.analyze((clean() < 125) * np.uint8(255), method=method).summary["notes"] == []


def test_a_movie_is_cautioned_once_and_a_project_remembers(tmp_path):
    movie = movies.film(movies.train(12))
    movie[:, ::2] = np.roll(movie[:, ::2], 5, axis=2)
    dt.save_project(dt.analyze(movie), tmp_path / "a.droptrack")
    assert dt.load_project(tmp_path / "a.droptrack").summary["notes"].count(quality.INTERLACED) == 1


def test_a_folder_names_the_faulty_still(tmp_path):
    Image.fromarray(clean().astype(np.uint8)).save(tmp_path / "good.png")
    Image.fromarray(saturated()).save(tmp_path / "bad.png")
    assert f"in bad.png, {quality.SATURATED}" in dt.analyze(tmp_path).summary["notes"]
