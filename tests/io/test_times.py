import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pytest import approx
from recordings import STACK, cine, imagej, number_of, numbered, seq, train, video

import napari_droptrack as dt
from napari_droptrack.io.pictures.sources import open_frames
from napari_droptrack.io.pictures.timing import from_stamps

KEPT = np.flatnonzero(np.arange(39) % 4 < 3)


def ome(path, frames, times, **more):
    planes = {"DeltaT": [1000 * time for time in times], "DeltaTUnit": ["ms"] * len(times)}
    tifffile.imwrite(path, frames, ome=True, metadata={"axes": "TYX", "Plane": planes} | more)
    return path


def folder(path, frames, numbers):
    path.mkdir()
    for number, frame in zip(numbers, frames, strict=True):
        Image.fromarray(frame).save(path / f"frame_{number}.png")
    return path


@pytest.mark.parametrize(
    ("name", "write", "settings"),
    [
        ("a.avi", lambda path, frames: video(path, frames, slots=KEPT), {"fps": 25}),
        ("b.avi", lambda path, frames: video(path, frames, "libx264", 30, KEPT), {"fps": 25}),
        ("a.mp4", lambda path, frames: video(path, frames, "libx264", 30, KEPT), {"fps": 25}),
        ("a.mkv", lambda path, frames: video(path, frames, "libx264", 30, KEPT), {"fps": 25}),
        ("a.seq", lambda path, frames: seq(path, frames, KEPT / 25, 25), {}),
        ("a.cine", lambda path, frames: cine(path, frames, KEPT / 25, 25), {}),
        ("a.ome.tif", lambda path, frames: ome(path, frames, KEPT / 25), {}),
        ("a", lambda path, frames: folder(path, frames, KEPT), {"fps": 25, "folder_as": "movie"}),
    ],
)
def test_every_fourth_frame_was_dropped(name, write, settings, tmp_path):
    result = dt.analyze(write(tmp_path / name, train()[KEPT]), pixel_size="1um", **settings)
    dt.save_project(result, tmp_path / "a.droptrack")
    for timed in (result, dt.load_project(tmp_path / "a.droptrack")):
        flow = timed.summary["flow"]
        assert (flow["velocity_um_per_s"], flow["frequency_hz"]) == approx((100, 1.25), rel=0.01)
        assert timed.summary["fps"] == approx(25)
        assert "9 missing in 9 gaps" in " ".join(timed.summary["notes"])
        assert timed.table.time_s.unique() == approx(KEPT / 25)
        assert dt.to_case(timed).times == approx(KEPT / 25)
    moving = result.table[result.table.counted].velocity_um_per_s.dropna()
    assert moving.to_numpy() == approx(100, rel=0.05)
    for _, track in result.tracks.dropna(subset="crossing_frame").iterrows():
        rows = result.table[result.table.track == track.track]
        assert np.interp(track.crossing_frame, rows.frame, rows.x_px) == approx(96, abs=0.5)


@pytest.mark.parametrize("pause", [0.026, 0.11, 5.002])
@pytest.mark.parametrize("version", [4, 5])
def test_a_pause_changes_neither_the_rate_nor_the_frequency(pause, version, tmp_path):
    missing = round(pause * 500)
    slots = np.r_[:50, 50 + missing : 100 + missing]
    frames = train()[slots % 20]
    frames = frames + np.random.default_rng(0).integers(0, 2, frames.shape, np.uint8)
    summary = dt.analyze(seq(tmp_path / "a.seq", frames, slots / 500, 500, version=version)).summary
    assert summary["fps"] == approx(500)
    flow = summary["flow"]
    assert (flow["frequency_hz"], flow["velocity_px_per_frame"]) == approx((25, 4), rel=0.01)
    assert f"a gap of {pause + 0.002:.4g} s after frame 49" in " ".join(summary["notes"])


def test_drops_at_rest_are_the_same_after_a_pause(tmp_path, rng):
    frames = train()[0] + rng.integers(0, 3, (10, 96, 192), np.uint8)
    result = dt.analyze(seq(tmp_path / "a.seq", frames, np.r_[:5, 5000:5005] / 100))
    assert set(result.tracks.pictures[result.tracks.counted]) == {10}


def test_the_achieved_rate_outranks_the_requested(tmp_path):
    path = ome(tmp_path / "a.ome.tif", STACK, np.arange(6) / 50, TimeIncrement=0.001)
    with open_frames(path) as frames:
        assert (frames.calibration.fps, frames.ticks) == (approx(50), None)
        assert "1000" in frames.notes[0]


@pytest.mark.parametrize("unit", ["\\u00B5s", "\\u03BCs", "us", "microsecond", "usec"])
def test_microseconds_in_imagej(unit, tmp_path):
    with open_frames(
        imagej(tmp_path / "a.tif", STACK, axes="TYX", finterval=500, tunit=unit)
    ) as frames:
        assert frames.calibration.fps == approx(2000)


@given(
    st.floats(5, 20_000),
    st.sampled_from([1e-3, 1e-6, 1 / 600]),
    st.floats(0, 1),
    st.integers(2, 300),
)
def test_rounded_stamps_are_no_gaps(rate, resolution, phase, count):
    stamps = np.floor(np.arange(count) / rate / resolution + phase) * resolution
    assert from_stamps(stamps, rate, resolution) == (approx(rate), None, ())


@given(st.lists(st.sampled_from([1, 1, 1, 2, 3, 400]), min_size=5, max_size=60), st.floats(5, 300))
def test_gaps_never_change_the_rate(steps, rate):
    slots = np.cumsum([0, *steps, *[1] * len(steps), 2, 1])
    for set_rate in (rate, None):
        timing = from_stamps((slots / rate).round(6), set_rate, 1e-6)
        assert (timing.fps, timing.ticks) == (approx(rate, rel=1e-3), approx(slots, rel=1e-3))


def test_a_wrong_guess_at_the_rate_makes_no_gaps():
    stamps = (np.arange(60) * 2.5 + 0.1).round() / 600  # a phone's 240 frames/s
    timing = from_stamps(stamps, 480, 1 / 600)
    assert (timing.fps, timing.ticks) == (approx(240, rel=0.01), None)


@pytest.mark.parametrize(("rate", "set_rate"), [(30, None), (30, 30), (50, 50), (25, 1000)])
def test_the_ticks_of_windows_clock_are_no_gaps(rate, set_rate):
    stamps = (np.floor(np.arange(100) / rate * 64) / 64).round(3)
    timing = from_stamps(stamps, set_rate, 1e-3)
    assert (timing.fps, timing.ticks) == (approx(rate, rel=0.01), None)


@pytest.mark.parametrize("slots", [np.r_[:5, 6:76:2], np.r_[0, 2:41]])
@pytest.mark.parametrize("name", ["a.avi", "a.mp4", "a.mkv"])
def test_a_recorder_that_falls_behind(name, slots, tmp_path):
    with open_frames(video(tmp_path / name, numbered(), slots=slots)) as frames:
        assert frames.ticks == approx(slots)


def test_ome_planes_a_millisecond_apart(tmp_path):
    with open_frames(ome(tmp_path / "a.ome.tif", numbered(30), KEPT / 1000)) as frames:
        assert (frames.calibration.fps, frames.ticks) == (approx(1000), approx(KEPT))


def test_a_clock_in_the_names_skips_no_frame(tmp_path):
    names = [120057, 120058, 120059, 120100, 120101, 120102]
    assert open_frames(folder(tmp_path / "a", STACK, names), folder_as="movie").ticks is None


def test_a_clock_that_was_set_back_is_no_loop(tmp_path):
    with open_frames(seq(tmp_path / "a.seq", STACK, [9, 9.01, 9.02, 4, 4.01, 4.02])) as frames:
        assert np.array_equal(list(frames), STACK)
        assert (frames.calibration.fps, frames.ticks) == (100, None)


def test_an_unsteady_camera_keeps_its_own_times(rng):
    stamps = np.cumsum([0, *rng.uniform(0.008, 0.012, 50)])
    timing = from_stamps(stamps, 10)
    assert timing.ticks / timing.fps == approx(stamps)
    assert timing.fps == approx(100, rel=0.05)


def test_stamps_that_run_backward_are_not_used():
    timing = from_stamps(np.array([0, 2, 1, 3.0]), 10)
    assert (timing.fps, timing.ticks, "backward" in timing.notes[0]) == (10, None, True)


def test_a_loop_recording_starts_at_its_oldest_frame(tmp_path):
    order = np.roll(np.arange(6), 2)
    with open_frames(seq(tmp_path / "a.seq", STACK[order], order / 100)) as frames:
        assert np.array_equal(list(frames), STACK)
        assert (frames.calibration.fps, frames.ticks) == (approx(100), None)


@pytest.mark.parametrize("count", [2, 3])
def test_the_step_of_a_short_movies_case(count):
    assert dt.to_case(dt.analyze(train()[:count], fps=10)).times == approx(np.arange(count) / 10)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "options"),
    [
        ("a.webm", "libvpx-vp9", 5000, {"g": "8"}),
        ("a.webm", "libvpx", 750, {"g": "8"}),
        ("a.mkv", "libx264", 5000, {"g": "8"}),
        ("a.mkv", "libx264", 5000, {"g": "8", "bf": "0"}),
        ("a.mkv", "mjpeg", 3000, {}),
        ("a.mp4", "libx264", 25, {"x264-params": "intra-refresh=1:keyint=8:bframes=0:scenecut=0"}),
        ("a.mp4", "libx264", 25, {"x264-params": "open-gop=1:keyint=8:b-adapt=0:scenecut=0"}),
        ("a.mp4", "libx265", 25, {"x265-params": "keyint=8:log-level=none"}),
        ("a.avi", "mpeg4", 25, {"g": "8", "bf": "2"}),
        ("a.png", "apng", 25, {}),
        ("a.gif", "gif", 30, {}),
        ("a.gif", "gif", 60, {}),
        ("a.mov", "libx264", 400, {"muxing": {"video_track_timescale": "600"}}),
        ("a.mp4", "libx264", 700, {"muxing": {"video_track_timescale": "1000"}}),
    ],
)
def test_each_frame_is_the_one_asked_for(name, codec, rate, options, tmp_path, rng):
    written = video(tmp_path / name.replace("png", "apng"), numbered(), codec, rate, **options)
    with open_frames(written.rename(tmp_path / name)) as frames:
        assert (len(frames), frames.ticks, frames.notes) == (40, None, [])
        in_order = list(frames)
        assert list(map(number_of, in_order)) == list(range(40))
        for index in rng.permutation(40):
            assert np.array_equal(frames.read(index), in_order[index])
