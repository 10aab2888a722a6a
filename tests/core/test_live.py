import time

import numpy as np
import pandas as pd
import pytest
from helpers import FIVE
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.simulate.targets import draw
from napari_droptrack.workflows import monitoring, trends
from napari_droptrack.workflows.monitoring import Monitor


def circles(reading):
    found = np.column_stack(
        [geometry.centroid(reading.contours), geometry.radius(reading.contours)]
    )
    return found[np.argsort(found[:, 2])]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.mark.parametrize("frames", [range(24), [0, 1, 2, 3, 4, 9, 10, 14, 15, 20]])
def test_a_droplet_keeps_its_id_also_when_frames_are_skipped(frames, train_movie):
    sensor = dt.ShapeSensor()
    starts = {}
    for frame, elapsed in zip(frames, np.diff(frames, prepend=-1), strict=True):
        reading = sensor.read(train_movie[frame], elapsed)
        whole = reading.reliable
        assert geometry.radius(reading.contours[whole]) == approx(20, abs=0.3)
        places = geometry.centroid(reading.contours[whole])[:, 1] - 12 * frame
        for track, start in zip(reading.tracks[whole], places, strict=True):
            assert starts.setdefault(track, start) == approx(start, abs=0.5)
    assert np.diff(sorted(starts.values())) == approx(80, abs=0.5)


def test_a_frame_may_have_nothing_to_do_with_the_last():
    sensor = dt.ShapeSensor()
    others = [(y + 11, 200 - x, radius / 2) for y, x, radius in FIVE]
    share = ((draw((150, 200), others, "bright") - 30) / 170)[..., None]
    for picture, drops in [
        (draw((150, 200), FIVE), FIVE),
        (draw((150, 200), others, "bright"), others),
        (draw((150, 200), FIVE, "dark") * 0.03 + 100, FIVE),
        (np.zeros((150, 200)), []),
        (draw((150, 200), FIVE).astype(np.uint16) * 200, FIVE),
        (np.dstack([draw((150, 200), FIVE)] * 3), FIVE),
        (share * [200, 0, 100] + (1 - share) * [0, 200, 100], others),
        (draw((90, 90), FIVE[:1]), FIVE[:1]),
    ]:
        true = np.reshape(sorted(drops, key=lambda drop: drop[2]), (-1, 3))
        assert circles(sensor.read(picture)) == approx(true, abs=0.3)


def test_an_id_is_not_used_again_after_the_picture_changes_size():
    sensor = dt.ShapeSensor()
    before, after = (sensor.read(draw(shape, FIVE)).tracks for shape in [(150, 200), (150, 220)])
    assert len({*before, *after}) == 10


def test_a_camera_may_write_into_the_same_buffer():
    sensor = dt.ShapeSensor()
    buffer = draw((150, 200), FIVE).astype(np.float32)
    sensor.read(buffer)
    buffer[:] = draw((150, 200), FIVE[:2])
    assert len(sensor.read(buffer).codes) == 2


@pytest.mark.parametrize("elapsed", [0, -1, np.nan])
def test_time_must_pass(elapsed):
    with pytest.raises(dt.InputError, match="elapsed"):
        dt.ShapeSensor().read(np.eye(32), elapsed)


def test_a_monitor_skips_what_it_cannot_keep_up_with_and_its_figures_hold(train_movie):
    monitor = Monitor("camera", Calibration(), dt.AnalysisSettings(fps=100))
    for number, frame in enumerate(train_movie):
        monitor.offer(frame)
        if number < 4 or number % 3 == 2:
            wait_until(lambda: monitor.latest and monitor.latest.number == monitor.offered - 1)
    wait_until(lambda: monitor.result and monitor.result.source.frames == 24)
    monitor.close()
    summary = monitor.result.summary
    assert monitor.skipped == 24 - monitor.result.table.frame.nunique() > 0
    assert (summary["count"], summary["flow"]["frequency_hz"]) == (8, approx(15, rel=0.01))
    assert summary["sizes"]["d10_px"] == approx(40, abs=0.4)


def film(monitor, frames):
    for frame in frames:
        monitor.offer(frame)
        wait_until(lambda: monitor.latest and monitor.latest.number == monitor.offered - 1)


def test_a_long_recording_keeps_its_last_pictures_and_says_so(train_movie, monkeypatch):
    monkeypatch.setattr(monitoring, "MAX_RECORDED_PICTURES", 15)
    monitor = Monitor("camera", Calibration(), dt.AnalysisSettings(fps=100))
    film(monitor, train_movie)
    result = monitor.recording("run")
    assert (result.name, result.source.frames) == ("run", 15)
    assert "these are the last 15 of its 24 frames" in result.notes


def test_a_camera_that_stalls_raises_an_alarm_and_keeps_its_rate(
    train_movie, tmp_path, monkeypatch
):
    monkeypatch.setattr(monitoring, "MIN_STALL_S", 0.5)
    monitor = Monitor("camera", Calibration(), dt.AnalysisSettings(), tmp_path)
    monitor.ranges = {"d10": trends.Range(30, 50)}
    film(monitor, train_movie[:6])
    wait_until(lambda: monitor.alarm == trends.NO_NEW_FRAME)
    monitor.close()
    assert pd.read_csv(monitor.trend.path).d10_px.isna().tolist()[-2:] == [False, True]

    arrivals = np.arange(20) / 50 + 30 * (np.arange(20) > 9)
    pictures = [monitor.latest._replace(number=n, arrival_s=at) for n, at in enumerate(arrivals)]
    ticks, rate = monitoring._ticks_and_rate(pictures)
    assert (rate, ticks) == (approx(50), approx(50 * arrivals))


def test_the_figures_of_the_moment_forget_an_earlier_size(monkeypatch):
    monkeypatch.setattr(monitoring, "MIN_RECENT_S", 0)
    monkeypatch.setattr(monitoring, "MIN_RECENT_DROPLETS", 0)
    monitor = Monitor("camera", Calibration(), dt.AnalysisSettings())
    for radius in (12, 20):
        film(monitor, [draw((64, 96), [(32, 40 + n, radius)], seed=n) for n in range(5)])
        wait_until(lambda r=radius: monitor.figures.get("d10_px") == approx(2 * r, abs=0.5))
    monitor.close()
    assert monitor.result.source.frames == 3


def test_a_trend_stays_small_and_whole_while_its_log_has_every_row(tmp_path, monkeypatch):
    monkeypatch.setattr(trends, "MAX_TREND_ROWS", 40)
    trend = trends.Trend("a/b", tmp_path)
    for second in range(300):
        trend.add(second, {"cv": second / 1000}, "too high" * (second == 7))
    table = trend.table
    assert (len(table) <= 40, table.time_s.min() < 30, table.time_s.max()) == (True, True, 299)
    assert (table.cv.to_numpy(), table.alarm.sum()) == (approx(table.time_s / 1000), 1)
    assert pd.read_csv(trend.path).time_s.tolist() == list(range(300))
    assert trends.Trend("a/b", tmp_path).path != trend.path


def test_a_train_that_follows_a_spray_gets_lasting_ids(train_movie, rng):
    sensor = dt.ShapeSensor()
    for seed in range(20):
        drops = [(rng.uniform(12, 84), x + rng.uniform(0, 40), 7) for x in range(15, 340, 60)]
        spray = sensor.read(draw((96, 384), drops, seed=seed)).tracks
    assert spray.tolist() == list(range(spray[0], spray[0] + 6))
    ids = [sensor.read(frame).tracks for frame in train_movie]
    assert len(set(np.concatenate(ids[6:]))) < 10
