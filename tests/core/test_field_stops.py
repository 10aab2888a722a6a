"""A field stop or a dark frame cuts drops as the picture's edge does, and a wall does not."""

import time

import numpy as np
import pytest
from helpers import circle
from pytest import approx
from scipy.special import ndtr

import napari_droptrack as dt
from napari_droptrack.measures.field_of_view import lit_field
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.outlines.turns import TURNS
from napari_droptrack.simulate.targets import draw
from napari_droptrack.workflows.monitoring import Monitor

SHAPE = (220, 300)
Y, X = np.indices(SHAPE)
RADIUS = 14
DROPS = [(y, x + y / 9, RADIUS) for y in range(26, 200, 41) for x in range(18, 270, 41)]
DROPS.pop()  # which touches the picture's edge
SIDES = 0.2 + np.arange(8) * np.pi / 4
# Each is the distance from the edge of a field, which is positive inside.
ROUND = 98 - np.hypot(Y - 108, X - 160)
OFF_CENTRE = 150 - np.hypot(Y - 70, X - 200)
OCTAGON = 96 - np.max([(Y - 110) * np.sin(a) + (X - 150) * np.cos(a) for a in SIDES], axis=0)
BARS = np.minimum(Y - 29.5, 186.5 - Y)
FRAME = np.minimum(BARS, np.minimum(X - 27, 272 - X))


def through(field, picture, blur=0.8):
    noise = np.random.default_rng(1).normal(0, 1.5, SHAPE)
    return (8 + picture * ndtr(field / blur) + noise).round().astype(np.uint8)


def has_stop(result):
    return any("dark surround" in note for note in result.summary["notes"])


@pytest.mark.parametrize(
    ("field", "style", "blur", "stored"),
    [
        (ROUND, "dark", 0.8, lambda grey: grey),
        (ROUND, "rimmed", 2.5, lambda grey: grey.astype(np.uint16) * 16 + 900),
        (OFF_CENTRE, "rimmed", 0.8, lambda grey: np.dstack([grey, grey // 2, grey // 5])),
        (OCTAGON, "rimmed", 0.8, lambda grey: grey),
        (BARS, "rimmed", 0.01, lambda grey: grey),
        (FRAME, "dark", 0.8, lambda grey: grey / 255),
    ],
    ids=["round", "soft, 16 bits", "off centre, colour", "octagon", "bars", "frame"],
)
def test_only_drops_within_the_field_count(field, style, blur, stored):
    result = dt.analyze(stored(through(field, draw(SHAPE, DROPS, style), blur)))
    gaps = np.array([field[y, round(x)] - RADIUS for y, x, _ in DROPS])
    counted = result.table[result.table.counted]
    assert (gaps > 2 + 2 * blur).sum() <= len(counted) <= (gaps > 0).sum()
    assert counted.diameter_px.to_numpy() == approx(2 * RADIUS, abs=1)
    assert result.table.inside.isna().all()
    assert has_stop(result)


def test_a_stop_that_cuts_nothing_is_no_drop_with_contents():
    drops = [(108 + y, 160 + x, 12) for y in (-45, 0, 45) for x in (-45, 0, 45)]
    assert dt.analyze(through(ROUND, draw(SHAPE, drops))).summary["count"] == 9


@pytest.mark.parametrize(
    ("field", "chance"),
    [(ROUND, (1 - 20 / 98) ** 2), (BARS, (1 - 40 / 157) * (1 - 40 / 300))],
    ids=["round", "bars"],
)
def test_the_chance_to_fit_follows_the_field(field, chance):
    found = lit_field(through(field, 180))
    assert found.fit_chance(circle(90, 170, 20)[None]) == approx([chance], abs=0.015)


@pytest.mark.parametrize("turn", TURNS)
def test_the_field_is_the_same_from_any_side(turn):
    picture = through(OCTAGON, draw(SHAPE, DROPS), blur=2)
    turned = turn.of(picture)
    colour = np.dstack([turned] * 3)
    assert np.array_equal(lit_field(colour).mask(2), turn.of(lit_field(picture).mask(2)))


def slugs_between_dark_walls():
    along = np.maximum(abs(X % 150 - 75) - 25, 0)
    depth = 31 - np.hypot(along, Y - 110)
    slugs = 180 - 120 * (ndtr(depth / 0.8) - ndtr((depth - 4) / 0.8))
    return through(30 - abs(Y - 110), slugs), 2


def drops_along_dark_walls():
    drops = [(y, x, RADIUS) for y in (43, 108, 173) for x in (50, 120, 230)]
    return through(BARS, draw(SHAPE, drops)), 9


def one_large_drop_with_cells():
    return through(ROUND, draw(SHAPE, [(80, 140, 9), (130, 190, 10), (108, 247, 10)], "dark")), 1


def glowing_drops():
    return draw(SHAPE, DROPS, "bright"), len(DROPS)


def a_vignette():
    shading = np.exp(-((np.hypot(Y - 110, X - 150) / 130) ** 2))
    return draw(SHAPE, DROPS) * shading, len(DROPS)


@pytest.mark.parametrize(
    "scene",
    [
        slugs_between_dark_walls,
        drops_along_dark_walls,
        one_large_drop_with_cells,
        glowing_drops,
        a_vignette,
    ],
)
def test_other_darkness_is_no_stop(scene):
    picture, count = scene()
    result = dt.analyze(picture)
    assert result.summary["count"] == count
    assert not has_stop(result)


def test_drops_that_cross_a_stop_in_a_movie_are_measured_only_while_whole():
    trains = [[(90, x + 9 * t, RADIUS) for x in range(-170, 300, 70)] for t in range(20)]
    movie = np.stack([through(ROUND, draw(SHAPE, drops, seed=t)) for t, drops in enumerate(trains)])
    movie[0] = 8  # a black first frame
    result = dt.analyze(movie)
    counted = result.table[result.table.counted]
    assert counted.diameter_px.to_numpy() == approx(2 * RADIUS, abs=1)
    assert np.hypot(counted.y_px - 108, counted.x_px - 160).max() < 98 - RADIUS
    assert result.summary["count"] == 4
    assert result.events.empty


def test_each_still_has_its_own_field_and_drawn_outlines_follow_it(tmp_path):
    pictures = [through(field, draw(SHAPE, DROPS)) for field in (ROUND, ROUND + 999)]
    for name, picture in zip("ab", pictures, strict=True):
        np.save(tmp_path / f"{name}.npy", picture)
    result = dt.analyze(tmp_path)
    assert any(note.startswith("in 1 of 2 pictures") for note in result.summary["notes"])
    for frame, x, is_cut in [(0, 255, True), (0, 175, False), (1, 255, False)]:
        table = result.adding(frame, circle(128, x, 6), pictures[frame]).table
        assert table.border[table.added].tolist() == [is_cut]


def test_the_live_sensor_does_not_rely_on_drops_that_a_stop_cuts():
    reading = dt.ShapeSensor().read(through(ROUND, draw(SHAPE, DROPS)))
    reach = np.linalg.norm(reading.contours - [108, 160], axis=2).max(axis=1)
    assert reach.max() > 98
    assert reach[reading.reliable].max() < 98
    assert reading.reliable[reach < 94].all()


def test_a_live_camera_counts_as_a_still_does_behind_a_stop():
    picture = through(ROUND, draw(SHAPE, DROPS))
    monitor = Monitor("camera", Calibration(), dt.AnalysisSettings())
    monitor.offer(picture)
    deadline = time.monotonic() + 60
    while monitor.result is None and time.monotonic() < deadline:
        time.sleep(0.01)
    monitor.close()
    assert monitor.result.summary["count"] == dt.analyze(picture).summary["count"]
