"""Frames that were lost without a stamp, and motion that only looks like it."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_one_track_each, circle, tracked
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.results.pictures.movies.lost_frames import with_lost_frames
from napari_droptrack.simulate import movies
from napari_droptrack.tracking.lost_pictures import count_lost
from napari_droptrack.tracking.space import Box, Sightings

TIME = np.arange(90)


def lost_in(travel, spacing=70, ways=(1,), aside=0, seed=0):
    """What is found in trains down a tall view, which have gone this far by each picture."""
    rng = np.random.default_rng(seed)
    picture, lane, drop = np.indices((len(travel), len(ways), 160)).reshape(3, -1)
    y = 30 + np.take(ways, lane) * travel[picture] + spacing * (drop - 80)
    x = 25 + 45 * lane + np.broadcast_to(aside, len(travel))[picture]
    radius = rng.normal(13, 0.4, (len(ways), 160))[lane, drop]
    position = np.column_stack([y, x]) + rng.normal(0, 0.05, (len(y), 2))
    shown = (y > 0) & (y < 500)
    seen = Sightings(position, radius, (y < 13) | (y > 487))[shown]
    return count_lost(picture[shown], np.arange(len(travel), dtype=float), seen, Box((500, 120)))


@pytest.mark.parametrize("speed", [5, 11, 29])
@pytest.mark.parametrize("ways", [(1,), (1, -1)])
@pytest.mark.parametrize(
    "gone", [TIME[7:-5:6], [20, 21, 45, 46, 47, 70], [15, 30, 32, 50, 64]], ids=str
)
def test_the_steps_show_how_many_pictures_were_lost(gone, ways, speed):
    kept = np.delete(TIME, gone)
    lost = lost_in(speed * kept, ways=ways).confirmed
    assert lost.cumsum().tolist() == (kept - TIME[: len(kept)]).tolist()


def test_one_drop_that_speeds_up_shows_a_loss():
    kept = np.delete(TIME, [20, 33, 60, 61])
    lost = lost_in(3.5 * kept + 0.015 * kept**2, spacing=900).confirmed
    assert dict(zip(np.flatnonzero(lost), lost[lost > 0], strict=True)) == {20: 1, 32: 1, 58: 2}


STEPS = {
    "a fast pulse": 9 + 8 * np.sin(np.pi / 2 * TIME),
    "a slow pulse": 9 + 8 * np.sin(TIME / 2),
    "a stroke with shoulders": 7 + 7 * np.exp(-((TIME % 12 - 6) ** 2)),
    "spikes of any height": 7 + 7 * (TIME % 10 == 5) * np.linspace(0.45, 1.75, len(TIME)),
    "a sudden doubling": np.where(TIME < 40, 7, 14),
    "a stall that is made up for": 8 - 8 * (TIME % 15 == 7) + 8 * (TIME % 15 == 8),
    "whole pixels": np.diff(np.round(1.2 * TIME), prepend=0),
    "a bump along the flow": 8 + 11 * (TIME == 40),
    "a cut to other drops in step": 8 + (20 * 70 + 8) * (TIME == 40),
    "a jolt of just one step": 8 + 8 * (TIME == 40),
}


@pytest.mark.parametrize("name", STEPS)
def test_an_uneven_flow_loses_nothing(name):
    assert not lost_in(np.cumsum(STEPS[name])).confirmed.any()


def test_a_bump_across_the_flow_loses_nothing():
    assert not lost_in(8 * (TIME + (TIME > 40)), aside=5 * (TIME > 40)).confirmed.any()


def train(travel, **settings):
    """Equal drops, 65 px apart, which have gone this far by each frame."""
    rows = [
        (frame, drop, circle(32, distance - 65 * drop, 14, 40))
        for frame, distance in enumerate(travel)
        for drop in range(-7, 22)
    ]
    return tracked(movies.Motion.of((64, 400), len(travel), rows), **settings)


@pytest.fixture(scope="module")
def lossy():
    """So fast that a double step looks like a step back. Every ninth frame is lost."""
    kept = TIME[:50][TIME[:50] % 9 != 8]
    return kept, *train(26 * kept, fps=100)


@pytest.mark.parametrize("unevenness", [0.14, 0.18])
def test_losses_that_uneven_steps_leave_open_are_within_the_interval(unevenness):
    steps = 11 * np.random.default_rng(3).lognormal(0, unevenness, len(TIME))
    result, _ = train(np.cumsum(steps)[TIME % 8 != 5])
    frequency = result.figures.loc["frequency_per_frame"]
    assert frequency.lower < steps.mean() / 65 < 0.97 * frequency.value
    assert "lower if unexplained jumps are lost frames" in frequency.basis
    assert any("may have been lost" in note for note in result.notes)


def test_the_figures_allow_for_lost_frames_and_a_project_keeps_them(lossy, tmp_path):
    kept, result, identity = lossy
    assert_one_track_each(result, identity)
    dt.save_project(result, tmp_path / "a.droptrack")
    for run in (result, dt.load_project(tmp_path / "a.droptrack")):
        assert run.table.time_s.unique() == approx(kept / 100)
        assert run.summary["flow"]["frequency_hz"] == approx(100 * 26 / 65)
        assert run.summary["flow"]["velocity_px_per_frame"] == approx(26)
        assert sum("frames were lost" in note for note in run.summary["notes"]) == 1
        assert "takes 5 frames as lost" in run.figures.basis["frequency_hz"]
        assert "11.4% higher" in run.figures.basis["velocity_px_per_frame"]


def test_a_stated_gap_is_not_counted_again(lossy):
    _, result, _ = lossy
    again = with_lost_frames(result.source, result.findings.table)
    assert (again.lost_pictures, again.maybe_lost_pictures) == (0, 0)


def test_a_lost_picture_of_a_video_that_repeats_each_one(lossy):
    kept, result, _ = lossy
    table = result.findings.table
    table = table.loc[table.index.repeat(3)].reset_index(drop=True)
    table = table.assign(frame=3 * table.frame + table.index % 3).sort_values("frame")
    source = replace(result.source, exposures=np.arange(len(kept)).repeat(3), ticks=None)
    assert with_lost_frames(source, table).picture_times == approx(kept.repeat(3))
