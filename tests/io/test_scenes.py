"""Numbered pictures are a movie only if they show one scene."""

import numpy as np
import pytest
from helpers import SHARED, real_data
from PIL import Image
from scipy.special import ndtr

import napari_droptrack as dt
from napari_droptrack.io.pictures.scenes import show_one_scene
from napari_droptrack.io.pictures.sources import open_frames, reopen_pictures

SHAPE = (160, 230)
Y, X = np.indices(SHAPE)
VIGNETTE = np.exp(-((np.hypot(Y - 80, X - 115) / 130) ** 2))
STOP = ndtr(95 - np.hypot(Y - 80, X - 115))
WALLS = 1 - 0.6 * ndtr(2 - abs(abs(Y - 80) - 22))
LATTICE = np.array([(y, x) for y in range(-10, 180, 20) for x in range(-10, 250, 20)])


def discs(places, radius=7.0):
    """The share of the light that passes dark discs."""
    nearest = np.min([np.hypot(Y - y, X - x) for y, x in places], axis=0)
    return 1 - 0.6 * ndtr(radius - nearest)


def anywhere(seed, count=30):
    return np.random.default_rng(seed).uniform(0, SHAPE, (count, 2))


def wells(seed, offset):
    is_full = np.random.default_rng(seed).random(len(LATTICE)) < 0.3
    return discs(LATTICE + offset) * discs(LATTICE[is_full] + offset)


def photographed(scene, count=6):
    noise = np.random.default_rng(0).normal(0, 3, (count, *SHAPE))
    return [(20 + 180 * scene(t) + noise[t]).astype(np.uint8) for t in range(count)]


DUST = discs(anywhere(99, 12), 2)
MOVIES = {
    "other drops in a fixed channel": lambda t: WALLS * discs(anywhere(t, 4) * [0, 1] + [80, 0]),
    "a packed flow": lambda t: discs(LATTICE + np.array([0, 7 * t % 20]), 9),
    "a drifting stage": lambda t: DUST * VIGNETTE * discs(anywhere(0) + t * np.array([5, -13])),
    "drops that move every way": lambda t: discs(
        anywhere(0) + t * (anywhere(1) / SHAPE - 0.5) * 12
    ),
    "one drop that oscillates": lambda t: (
        1 - 0.6 * ndtr(2 - abs(np.hypot((Y - 80) * 1.3 ** (-1) ** t, X - 115) - 40))
    ),
    "noise alone": lambda _: VIGNETTE,
}
TILES = {
    "other drops": lambda t: discs(anywhere(t)),
    "the same vignette and dust": lambda t: DUST * VIGNETTE * discs(anywhere(t)),
    "the same stop": lambda t: STOP * discs(anywhere(t)),
    "wells in the same places": lambda t: wells(t, 0),
    "wells in other places": lambda t: wells(t, 3 * t % 10),
    "overlapping rims": lambda t: discs(anywhere(0, 150) * [1, 5] - [0, 185 * t]),
}


@pytest.mark.parametrize("name", [*MOVIES, *TILES])
def test_one_scene_is_told_from_many(name):
    pictures = photographed((MOVIES | TILES)[name])
    assert show_one_scene(pictures.__getitem__, len(pictures)) == (name in MOVIES)


def test_few_pictures_of_a_long_folder_are_read():
    pictures = photographed(TILES["other drops"], 7)
    asked = []

    def read(index):
        asked.append(index)
        return pictures[index % 7]

    assert not show_one_scene(read, 10_000)
    assert len(asked) <= 7


def test_tiles_are_stills_unless_told_and_a_project_keeps_its_reading(tmp_path):
    folder = tmp_path / "chip"
    folder.mkdir()
    for number, picture in enumerate(photographed(TILES["other drops"], 2), 1):
        Image.fromarray(picture).save(folder / f"tile_{number}.png")
    stills = dt.analyze(folder)
    assert stills.source.stills == ("tile_1.png", "tile_2.png")
    assert "set folder_as to movie" in stills.summary["notes"][0]
    # Released versions took these for a movie under "auto", and saved it so.
    movie = dt.analyze(folder, folder_as="movie")
    with reopen_pictures(movie.source, stills.settings, folder) as frames:
        assert frames.is_movie
        assert frames.opened_with.folder_as == "auto"


@real_data
@pytest.mark.parametrize(
    "pattern", ["channel_flowfocus_cells/*.jpg", "channel_slugs_taltech/1_*.jpg"]
)
def test_real_numbered_movies_stay_movies(pattern, tmp_path):
    for path in (SHARED / "images").glob(pattern):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    assert open_frames(tmp_path).is_movie
