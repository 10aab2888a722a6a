"""Contents are read a few times a track, in either direction of time, and are no reflections."""

import numpy as np
import pandas as pd
import pytest
from helpers import rows_at
from hypothesis import given
from hypothesis import strategies as st

import napari_droptrack as dt
from napari_droptrack.contents import reading, specks
from napari_droptrack.io.models.contents import load_contents_model
from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.batch import Batch
from napari_droptrack.simulate.targets import draw
from napari_droptrack.support.progress import finish

COUNTS = [0, 1, 0, 2, 0, 0, 1, 0]
RADIUS, PITCH, STEP = 20, 54, 7
CENTRES = np.column_stack([np.full(len(COUNTS), 31), 26 + PITCH * np.arange(len(COUNTS))])
SPOT = -7 + 5j  # in px from a drop's centre, as y + ix
GLINT, SHADOW, TINY_SHADOW = (1.25, 3.5), (0.7, 3.5), (0.65, 1.6)  # brightness and radius


def train(cells, spot=None, frames=8, cell_radius=3.0):
    """Drops in a row. `cells(drop, frame)` gives the places of one's cells, as `SPOT` is given."""
    rng = np.random.default_rng(0)
    shape = (60, PITCH * len(COUNTS) + STEP * frames)
    y, x = np.indices(shape)
    pictures = []
    for frame in range(frames):
        centres = CENTRES + np.array([0, STEP * frame])
        picture = draw(shape, [(*centre, RADIUS) for centre in centres], noise=0)
        for drop, centre in enumerate(centres):
            discs = [(place, 0.75, cell_radius) for place in cells(drop, frame)]
            for place, brightness, radius in discs + ([(SPOT, *spot)] if spot else []):
                distance = np.abs(y + 1j * x - complex(*centre) - place)
                picture *= 1 + (brightness - 1) * np.clip(radius + 0.5 - distance, 0, 1)
        pictures.append(picture + rng.normal(0, 2, shape))
    return np.stack(pictures)


def circling(counts):
    def cells(drop, frame):
        angles = np.linspace(0, 2 * np.pi, counts[drop], endpoint=False)
        return 9 * np.exp(1j * (angles + 2.4 * drop + 0.3 * frame))

    return cells


def held(result):
    table = result.table.query("counted")
    return rows_at(table[table.frame == table.frame.min()], CENTRES).inner_count.tolist()


@pytest.mark.parametrize("spot", [GLINT, SHADOW, TINY_SHADOW])
def test_a_spot_that_every_drop_shows_in_one_place_is_no_content(spot):
    assert held(dt.analyze(train(circling(COUNTS), spot))) == COUNTS


def test_nor_is_it_in_a_still():
    picture = train(lambda drop, _: [9, -9j][: COUNTS[drop]], GLINT, frames=1)[0]
    assert held(dt.analyze(picture)) == COUNTS


@pytest.mark.parametrize("cell_radius", [1.6, 3.0])
@pytest.mark.parametrize("cells", [circling([1] * 8), lambda *_: [0]], ids=["anywhere", "centred"])
def test_a_cell_in_every_drop_is_no_reflection(cells, cell_radius):
    assert held(dt.analyze(train(cells, cell_radius=cell_radius))) == [1] * 8


def test_cells_that_settle_in_one_place_count_if_some_drops_are_empty():
    counts = [1, 1, 0, 1, 1, 0, 1, 0]
    assert held(dt.analyze(train(lambda drop, _: [9] * counts[drop]))) == counts


def test_a_clear_track_is_read_twice_and_any_part_of_it_keeps_its_count(monkeypatch):
    crops_read = []
    predict = reading.ContentsModel.predict
    monkeypatch.setattr(
        reading.ContentsModel,
        "predict",
        lambda model, crops: crops_read.extend(crops) or predict(model, crops),
    )
    result = dt.analyze(train(circling(COUNTS), frames=12), last_frame=0)
    assert len(crops_read) == 2 * len(COUNTS)
    assert held(result) == COUNTS


@pytest.mark.parametrize("frames", [9, 10])
def test_the_readings_are_the_same_backward(frames):
    movie = train(circling(COUNTS), GLINT, frames, cell_radius=1.6)
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    circle = RADIUS * np.column_stack([np.sin(angles), np.cos(angles)])
    ids = np.arange(frames * len(COUNTS)).reshape(frames, -1)

    def readings(order):
        reader = reading.Reader(load_contents_model(), is_movie=True)
        for frame in order:
            outlines = CENTRES[:, None] + circle + [0, STEP * frame]
            batch = Batch(movie[frame][None].astype(np.float32))
            reader.take(ids[frame], outlines, batch, np.zeros(len(outlines), int))
        exposures, tracks = np.indices(ids.shape).reshape(2, -1)
        sightings = pd.DataFrame({"track": tracks, "exposure": exposures}, ids[order].ravel())
        return finish(reader.reading_steps(sightings)).sort_index()

    forward = readings(np.arange(frames))
    assert forward.holding_specks.max() == 2
    pd.testing.assert_frame_equal(forward, readings(np.arange(frames)[::-1]), atol=1e-3)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=4), st.sampled_from([2, 6, 18]))
def test_the_rows_to_read_mirror_each_other_and_include_those_read_before(lengths, count):
    tracks = np.repeat(np.arange(len(lengths)), lengths)
    rows = reading.spread_evenly(tracks, count)
    backward = reading.spread_evenly(tracks.max() - tracks[::-1], count)
    assert rows.tolist() == sorted(len(tracks) - 1 - backward)
    assert set(rows) <= set(reading.spread_evenly(tracks, 3 * count))
    assert set(tracks[rows]) == set(tracks)


def test_a_tilted_ellipse_covers_the_pixels_within_it():
    fitted = np.array([[20.3, 31.6, np.log(14), 0.2, -0.3]])
    places = np.indices((45, 60)).reshape(2, -1).T.copy()
    radii = np.linalg.norm(ellipses.to_unit(fitted[0], places), axis=1)
    covers = specks._times_covered(places, fitted)
    assert covers[radii < 1].all()
    assert not covers[radii > 1.06].any()
