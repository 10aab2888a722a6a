"""Separate streams get their own figures, and a direction that is a guess is named."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import circle, tracked
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.results import wording
from napari_droptrack.simulate import movies
from napari_droptrack.tracking import counting, lines

SHAPE = (300, 480)


def route(*corners, speed=8.0, period=9.0, radius=10.0, scatter=0.0, frames=90, seed=0):
    """Sightings of drops that follow (x + iy) corners, one every `period` frames."""
    rng = np.random.default_rng(seed)
    arc = np.cumsum([0, *np.abs(np.diff(corners))])
    starts = np.arange(-arc[-1] / speed + rng.uniform(0, period), frames, period)
    frame, track = np.indices((frames, len(starts))).reshape(2, -1)
    along = (frame - starts[track]) * speed
    across = 1j * np.sign(complex(corners[1] - corners[0]))
    offsets = across * rng.uniform(-scatter, scatter, len(starts))
    place = np.interp(along, arc, np.array(corners, complex)) + offsets[track]
    place += rng.normal(0, 0.1, (len(place), 2)) @ [1, 1j]
    sizes = dict.fromkeys(["diameter_px", "width_px", "length_px"], 2 * radius)
    rows = {"frame": frame, "track": track, "y_px": place.imag, "x_px": place.real} | sizes
    return pd.DataFrame(rows)[(along >= 0) & (along <= arc[-1])]


def together(*routes):
    """One table, in which the tracks of the k-th route have ids from 1000 k."""
    table = pd.concat(rows.assign(track=rows.track + 1000 * k) for k, rows in enumerate(routes))
    table = table.sort_values("frame", kind="stable", ignore_index=True)
    return table.assign(exposure=table.frame, clock=table.frame)


def streams_in(*routes):
    return lines.find_streams(together(*routes), SHAPE, np.ones(2))


def analysed(*routes, **settings):
    table = together(*routes)
    rows = [
        (row.frame, row.track, circle(row.y_px, row.x_px, row.diameter_px / 2, 40))
        for row in table.itertuples()
    ]
    return tracked(movies.Motion.of(SHAPE, table.frame.max() + 1, rows), **settings)[0]


def reversing(seed):
    rows = route(60j, 480 + 60j, frames=45, seed=seed)
    back = rows.assign(frame=89 - rows.frame, track=rows.track + 500)
    return [pd.concat([rows, back])]


def circling(seed):
    turns = np.exp(2j * np.pi * np.linspace(0, 1, 40))
    return [route(*(240 + 150j + radius * turns), seed=seed + radius) for radius in (50, 90, 130)]


def flying(seed, angles, origin):
    """Single drops that each go straight, at their own angle."""
    rng = np.random.default_rng(seed)
    starts = origin + rng.uniform(-60, 60, (16, 2)) @ [1, 1j]
    ends = starts + 150 * np.exp(1j * rng.uniform(-angles, angles, 16))
    return [route(*pair, period=99, seed=seed) for pair in zip(starts, ends, strict=True)]


ONE = {
    "wide": lambda s: [route(150j, 480 + 150j, scatter=130, period=5, seed=s)],
    "wide and sparse": lambda s: [
        route(150j, 480 + 150j, scatter=130, period=20, radius=5, seed=s)
    ],
    "touching lanes": lambda s: [route(y * 1j, 480 + y * 1j, seed=s + y) for y in (50, 71, 92)],
    "bend": lambda s: [route(50j, 400 + 50j, 400 + 300j, seed=s)],
    "serpentine": lambda s: [
        route(50j, 400 + 50j, 400 + 90j, 50 + 90j, 50 + 130j, 480 + 130j, seed=s)
    ],
    "splits": lambda s: [route(240, 240 + 150j, x + 150j, seed=s + x) for x in (0, 480)],
    "joins": lambda s: [route(x + 150j, 240 + 150j, 240, seed=s + x) for x in (0, 480)],
    "breaks up": lambda s: [
        route(240, 240 + 140j, seed=s),
        route(225 + 150j, 150j, radius=8, seed=s),
        route(255 + 150j, 480 + 150j, radius=8, seed=s),
    ],
    "hidden in part": lambda s: [route(x + 90j, x + 170 + 90j, seed=s) for x in (0, 310)],
    "reverses": reversing,
    "circles": circling,
    "spray": lambda s: flying(s, 0.8, 80 + 150j),
    "swarm": lambda s: flying(s, np.pi, 240 + 150j),
}
SEVERAL = {
    "opposed": lambda s: [route(60j, 480 + 60j, seed=s), route(480 + 82j, 82j, seed=s)],
    "parallel": lambda s: [route(x, x + 300j, seed=s + x) for x in range(40, 440, 50)],
    "unequal": lambda s: [
        route(60j, 480 + 60j, radius=28, period=25, speed=5, seed=s),
        route(110j, 480 + 110j, radius=6, period=4, seed=s),
    ],
    "at right angles": lambda s: [
        route(60j, 480 + 60j, seed=s),
        route(300 + 110j, 300 + 300j, seed=s),
    ],
    "one over the other": lambda s: [route(90j, 480 + 90j, seed=s), route(300, 300 + 300j, seed=s)],
    "slanted": lambda s: [route(x, x + 300 + 300j, seed=s + x) for x in (0, 60)],
    "wide and opposed": lambda s: [
        route(70j, 480 + 70j, scatter=50, seed=s),
        route(480 + 220j, 220j, scatter=50, seed=s + 1),
    ],
    "bent": lambda s: [
        route(50j, 200 + 50j, 200 + 300j, seed=s),
        route(480 + 50j, 280 + 50j, 280 + 300j, seed=s),
    ],
}


@pytest.mark.parametrize("name", ONE)
def test_one_flow_is_not_divided(name):
    assert [len(streams_in(*ONE[name](seed))) for seed in range(2)] == [1, 1]


@pytest.mark.parametrize("name", SEVERAL)
def test_each_channel_is_a_stream_whose_line_its_drops_cross(name):
    routes = SEVERAL[name](0)
    table, streams = together(*routes), streams_in(*routes)
    numbers = lines.stream_numbers(table, streams)
    for number, (line, _) in enumerate(streams, start=1):
        members = table[table.track.map(numbers) == number]
        times = counting.crossing_times(members, line)
        assert (times.index // 1000).nunique() == 1
        assert np.ptp(np.diff(np.sort(times))) < 0.5  # none is missed
    assert len(streams) == len(routes)


@pytest.mark.parametrize(
    "corners",
    [
        [(50j, 400 + 50j, 400 + 100j, 100j)],  # a hairpin
        [(240, 240 + 50j, 440 + 50j, 440 + 150j, 40 + 150j, 40 + 250j, 240 + 250j, 240 + 300j)],
        [(240, 240 + 100j, 100j), (240, 240 + 100j, 480 + 100j)],  # a T that sorts
        [(150j, 240 + 150j, 240), (480 + 150j, 240 + 150j, 240)],  # and one that joins
    ],
)
def test_a_flow_that_winds_or_branches_is_counted_once(corners):
    routes = [route(*way, frames=450, seed=seed) for seed, way in enumerate(corners)]
    ((line, path),) = streams_in(*routes)
    times = counting.crossing_times(path, line)
    assert len(times) == approx(50 * len(routes), abs=1)
    assert np.ptp(np.diff(np.sort(times[times.index < 1000]))) < 0.5


def test_room_for_a_wall_is_judged_in_square_pixels():
    table = together(route(60j, 480 + 60j), route(75j, 480 + 75j, seed=1))
    factors = np.array([2, 0.5])
    assert [len(lines.find_streams(table, SHAPE, f)) for f in (factors, 1 / factors)] == [2, 1]


def test_a_slow_stream_beside_busy_ones_is_not_lost():
    slow = route(150j, 480 + 150j).query("track in (7, 12)")
    assert len(streams_in(route(50j, 480 + 50j), route(100j, 480 + 100j), slow)) == 3


def test_a_wrong_link_does_not_join_two_channels():
    table = together(route(60j, 480 + 60j), route(480 + 110j, 110j))
    leaving = table.track[(table.frame == 30) & (table.track < 1000)].min()
    last_frame = table.frame[table.track == leaving].max()
    starts = table[table.track >= 1000].groupby("track").frame.min()
    table.loc[table.track == starts[starts > last_frame].idxmin(), "track"] = leaving
    assert len(lines.find_streams(table, SHAPE, np.ones(2))) == 2


@pytest.fixture(scope="module")
def three():
    """Two channels that run down and one that runs up."""
    return analysed(
        route(100, 100 + 300j, speed=8, period=9, radius=12, frames=60),
        route(140, 140 + 300j, speed=6, period=15, radius=14, frames=60),
        route(330 + 300j, 330, speed=10, period=6, radius=11, frames=60),
        pixel_size="2um",
        fps=90,
    )


def test_each_stream_has_its_own_figures(three):
    figures = three.figures
    for name, true in {
        "frequency_hz": [10, 6, 15],
        "velocity_um_per_s": [1440, 1080, 1800],
        "spacing_um": [144, 180, 120],
        "d10_um": [48, 56, 44],
    }.items():
        rows = figures.loc[[f"stream_{number}_{name}" for number in (1, 2, 3)]]
        assert rows.value.tolist() == approx(true, rel=0.01)
        assert ((rows.lower <= rows.value) & (rows.value <= rows.upper)).all()
    total = figures.loc["frequency_hz"]
    assert [total.lower, total.value, total.upper] == approx([31] * 3, rel=0.01)
    assert "sum over 3 streams" in total.basis
    crossed = three.tracks.groupby("stream").crossing_frame.count()
    assert figures.value.filter(like="_crossed").tolist() == crossed.tolist()
    assert figures.value["crossed"] == crossed.sum()
    assert three.drift.groupby("stream").frequency_hz.median().tolist() == approx([10, 6, 15], 0.01)


def test_streams_reach_the_headline_the_export_and_a_comparison(three, tmp_path):
    assert re.search(r"3 streams: 10.0 Hz, [56].\d\d Hz and 15.0 Hz$", wording.answer(three))
    assert "1, 2 from top to bottom; 3 from bottom to top" in wording.as_text(three)
    dt.export(three, tmp_path)
    streams = json.loads((tmp_path / "summary.json").read_text())["flow"]["streams"]
    assert [stream["direction"] for stream in streams.values()] == ["down", "down", "up"]
    assert np.mean(streams["3"]["counting_line"], axis=0) == approx([150, 330], abs=1)
    study = dt.compare({"a": three, "b": three.with_settings(fps=180)})
    assert study.table.stream_2_frequency_hz.tolist() == approx([6, 12], rel=0.01)
    assert study.readable()["stream 3 frequency"][1].startswith("30.0 Hz")


def test_a_region_or_a_line_of_the_user_chooses_streams(three):
    one = three.with_settings(region=[(0, 300), (0, 400), (100, 400), (100, 300)])
    assert one.summary["flow"]["frequency_hz"] == approx(15, rel=0.01)
    assert "streams" not in one.summary["flow"]
    line = [[80, 0], [80, 200]]
    flow = three.with_settings(counting_line=line).summary["flow"]
    assert (list(flow["streams"]), flow["counting_line"].tolist()) == (["1", "2"], line)
    assert flow["frequency_hz"] == approx(16, rel=0.01)
    assert three.with_settings(min_diameter_px=99).summary["flow"]["crossed"] == 0


def test_a_stream_of_far_smaller_drops_is_pointed_out():
    large = route(60j, 480 + 60j, radius=28, period=14, speed=6, frames=40)
    result = analysed(large, route(130j, 480 + 130j, radius=6, period=7, frames=40))
    assert any("set count_satellites" in note for note in result.notes)
    figures = result.with_settings(count_satellites=True).figures
    assert figures.value["stream_2_frequency_per_frame"] == approx(1 / 7, rel=0.01)


def test_the_direction_of_equal_drops_is_named_and_can_be_turned():
    result = tracked(movies.train(40, speed=70, variation=0))[0]
    assert "right to left, which is a guess" in result.figures.basis["frequency_per_frame"]
    turned = result.with_settings(flow_direction=result.directions[1].opposite)
    assert turned.figures.value["frequency_per_frame"] == approx(70 / 80)
    assert "left to right, as flow_direction says" in turned.figures.basis["frequency_per_frame"]


def test_one_stream_among_several_can_be_turned(tmp_path):
    """All three run down, but the second is so fast that it seems to run up."""
    rows = [
        (frame, 100 * lane + drop, circle(y, 60 + 70 * lane, 11, 40))
        for frame in range(40)
        for lane, speed in enumerate((9, 38, 14))
        for drop in range(-32, 6)
        if 0 < (y := 50 * drop + speed * frame + 7) < SHAPE[0]
    ]
    result = tracked(movies.Motion.of(SHAPE, 40, rows))[0]
    assert [way.name for way in result.directions.values()] == ["down", "up", "down"]
    assert "list it in turned_streams" in result.figures.basis["frequency_per_frame"]
    dt.save_project(result.with_settings(turned_streams=[2]), tmp_path / "a.droptrack")
    turned = dt.load_project(tmp_path / "a.droptrack")
    frequencies = turned.figures.value.filter(regex=r"stream_\d_frequency")
    assert frequencies.tolist() == approx([9 / 50, 38 / 50, 14 / 50])
    basis = turned.figures.basis["stream_2_frequency_per_frame"]
    assert "top to bottom, as turned_streams says" in basis
    assert turned.with_settings(turned_streams=None).table.equals(result.table)
    assert "there is no stream 4 to turn round" in result.with_settings(turned_streams=[4]).notes


@pytest.mark.parametrize("differing", [{"variation": 0.03}, {"variation": 0, "spacing": 500}])
def test_drops_that_differ_or_come_singly_need_no_guess(differing):
    result = tracked(movies.train(50, speed=24, **differing))[0]
    assert "guess" not in result.figures.basis["frequency_per_frame"]
