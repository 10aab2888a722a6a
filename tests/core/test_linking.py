"""The linker on hard footage, from true outlines."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_one_track_each, circle, tracked
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from napari_droptrack.simulate import movies
from napari_droptrack.tracking.linking import Linker
from napari_droptrack.tracking.matching import Sightings


def train_at(places, variation=0.0, spacing=60, seed=0):
    radii = 14 * (1 + variation * np.random.default_rng(seed).normal(size=200))
    rows = [
        (frame, k, circle(32, place + spacing * (k - 100), radius, 40))
        for frame, place in enumerate(places)
        for k, radius in enumerate(radii)
        if -20 < place + spacing * (k - 100) < 420
    ]
    return movies.Motion.of((64, 400), len(places), rows)


def spray(rng, radii, frames=30, count=10):
    rows = []
    for frame in range(frames):
        centres = []
        while len(centres) < count:
            centre = rng.uniform(12, [228, 348])
            if all(np.hypot(*centre - other) > 21 for other in centres):
                centres.append(centre)
                rows.append((frame, len(rows), circle(*centre, rng.uniform(*radii), 40)))
    return rows


@given(st.floats(3, 25))
def test_a_flow_that_reverses(speed):
    result, identity = tracked(train_at(np.cumsum([speed] * 8 + [-speed] * 8)))
    stays = result.table.groupby(identity).frame.transform(lambda own: np.ptp(own) < len(own))
    assert (
        result.table.groupby("track").apply(lambda own: len(set(identity[own.index]))) == 1
    ).all()
    assert (result.table[stays].groupby(identity[stays]).track.nunique() == 1).all()
    assert result.tracks.velocity_px_per_frame.median() == approx(speed, rel=0.01)


@given(st.floats(5, 26), st.integers(1, 6))
def test_equal_drops_keep_their_speed_after_frames_were_dropped_unsaid(speed, dropped):
    steps = [speed] * 8 + [speed * (1 + dropped)] + [speed] * 10
    table = tracked(train_at(np.cumsum(steps)))[0].table
    assert table.velocity_px_per_frame[table.frame > 10].dropna().to_numpy() == approx(speed)


@pytest.mark.parametrize("dropped", [1, 2, 3, 4])
def test_unequal_drops_keep_their_tracks_after_frames_were_dropped_unsaid(dropped):
    steps = [20] * 8 + [20 * (1 + dropped)] + [20] * 8
    assert_one_track_each(*tracked(train_at(np.cumsum(steps), 0.03)))


def test_a_fast_train_that_stops_is_at_rest():
    motion = train_at(np.cumsum([36] * 8 + [0] * 8))
    assert_one_track_each(*tracked(motion, flow_direction="right"))


def test_a_long_blank_loses_no_track():
    assert_one_track_each(*tracked(train_at(5 * np.arange(40)), blank=range(10, 25)))


def test_each_picture_has_its_own_time():
    linker = Linker(900 + 64j)
    start = 32j + 60.0 * np.arange(1, 6)
    equal = np.full(5, 14.0), np.zeros(5, bool)
    for time in (0, 1, 2, 5, 6, 6.5, 12, 13):
        assert linker.step(time, Sightings(start + 20 * time, *equal)).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("flow", [0, 3])
@pytest.mark.parametrize("bump", [(15, 30), (-30, 8)])
def test_a_bump_of_the_camera(bump, flow, rng):
    centres = 60 + 44 * np.indices((4, 4)).reshape(2, -1).T
    drops = list(enumerate(zip(centres, rng.uniform(10, 15, 16), strict=True)))
    rows = [
        (frame, k, circle(*centre + np.multiply(bump, frame > 6) + [0, flow * frame], radius))
        for frame in range(14)
        for k, (centre, radius) in drops
    ]
    assert_one_track_each(*tracked(movies.Motion.of((300, 300), 14, rows)))


def test_a_bubble_that_grows_and_collapses_is_one():
    radii = [5, 14, 24, 30, 32, 29, 20, 8]
    rows = [(frame + 2, 0, circle(40, 100, radius)) for frame, radius in enumerate(radii)]
    assert tracked(movies.Motion.of((80, 200), 12, rows))[0].summary["count"] == 1


@pytest.mark.parametrize("radii", [(5, 10), (7, 7)])
@pytest.mark.parametrize("count", [2, 10, 30])
def test_a_spray_counts_the_drops_of_each_picture(radii, count, rng):
    rows = spray(rng, radii, count=count)
    rows += [(frame, -1, circle(250, 30, 1.5, 40)) for frame in range(30)]
    motion = movies.Motion.of((260, 360), 30, sorted(rows, key=lambda row: row[0]))
    summary = tracked(motion)[0].summary
    assert (summary["count"], summary["debris"]) == (30 * count, 1)
    assert any("spray" in note for note in summary["notes"])


def test_drops_that_wander_are_no_spray(rng):
    paths = 40 + 60 * np.indices((4, 4)).reshape(2, -1).T + rng.normal(0, 2, (20, 16, 2)).cumsum(0)
    rows = [(f, k, circle(*paths[f, k], 5)) for f in range(20) for k in range(16)]
    result, identity = tracked(movies.Motion.of((300, 300), 20, rows))
    assert_one_track_each(result, identity)
    assert result.summary["notes"] == []


@pytest.mark.parametrize(
    ("leader", "side_channel", "formed", "radii"),
    [(150 + 34j, 82 + 8j, 100 + 34j, (9.0, 14.0)), (190 + 36j, 102 + 52j, 122 + 36j, (15.0, 12.5))],
)
def test_a_cut_outline_beside_the_flow_is_not_the_drop_that_appears_next(
    leader, side_channel, formed, radii
):
    linker = Linker(330 + 70j)
    for time in range(5):
        places = [leader + 18 * time, *{3: [side_channel], 4: [formed]}.get(time, [])]
        cut = np.array([False, time == 3])[: len(places)]
        ids = linker.step(time, Sightings(np.array(places), np.where(cut, *radii), cut))
    assert ids.tolist() == [0, 2]


def test_speed_is_measured_along_the_path_even_where_nothing_crosses_a_line():
    angles = 2 * np.pi * (np.arange(41)[:, None] / 40 + np.arange(4) / 4)
    rows = [
        (frame, k, circle(100 + 70 * np.sin(angle), 100 + 70 * np.cos(angle), 10))
        for (frame, k), angle in np.ndenumerate(angles)
    ]
    result = tracked(movies.Motion.of((200, 200), 41, rows))[0]
    assert result.tracks.path_px.to_numpy() == approx(2 * np.pi * 70, rel=0.01)
    assert result.tracks.travel_px.to_numpy() == approx(0, abs=0.01)
    assert result.summary["flow"]["crossed"] == 0
    assert result.summary["flow"]["velocity_px_per_frame"] == approx(11, rel=0.01)


@pytest.mark.parametrize("speed", [0, 0.2])
def test_jitter_adds_nothing_to_a_speed(speed, rng):
    rows = [(f, 0, circle(*rng.normal([30, 30 + speed * f], 0.3), 10)) for f in range(300)]
    track = tracked(movies.Motion.of((60, 140), 300, rows))[0].tracks.iloc[0]
    assert track.velocity_px_per_frame == approx(speed, abs=0.01)


def test_no_filter_moves_the_counting_line():
    rows = [(f, 0, circle(30, 20 + 8 * f, 12)) for f in range(12)]
    rows += [(f, 1, circle(70, 150 + 20 * f, 15)) for f in range(12)]
    result = tracked(movies.Motion.of((100, 400), 12, sorted(rows, key=lambda row: row[0])))[0]
    upper = [(0, 0), (0, 400), (50, 400), (50, 0)]
    lines = [
        pd.DataFrame(result.with_settings(**change).summary["flow"]["counting_line"])
        for change in ({}, {"max_diameter_px": 26}, {"min_diameter_px": 26}, {"region": upper})
    ]
    assert all(line.equals(lines[0]) for line in lines)
    aside = result.with_settings(region=[(0, 0), (0, 130), (100, 130), (100, 0)])
    assert aside.summary["flow"]["crossed"] == 1


@pytest.mark.parametrize("shake", [4, 6, 10])
def test_a_vibrating_camera_is_no_spray(shake, rng):
    centres = 60 + 55 * np.indices((3, 4)).reshape(2, -1).T + rng.uniform(-8, 8, (12, 2))
    drops = list(enumerate(zip(centres, rng.uniform(6, 10, 12), strict=True)))
    rows = [
        (frame, k, circle(*centre + offset, radius))
        for frame, offset in enumerate(rng.normal(0, shake, (40, 2)))
        for k, (centre, radius) in drops
    ]
    assert_one_track_each(*tracked(movies.Motion.of((240, 300), 40, rows)))


@pytest.mark.parametrize("speed", [10, 25, 31])
@pytest.mark.parametrize("variation", [0, 0.02])
def test_the_lanes_of_a_serpentine_run_both_ways(speed, variation, rng):
    radii = 14 * (1 + variation * rng.normal(size=(2, 60)))
    rows = [
        (f, 100 * lane + k, circle(25 + 40 * lane, 70 * (k - 25) + way * speed * f + 9, radius, 40))
        for f in range(20)
        for lane, way in enumerate((1, -1))
        for k, radius in enumerate(radii[lane])
    ]
    assert_one_track_each(*tracked(movies.Motion.of((90, 420), 20, rows)))
