"""The linker on hard footage, from true outlines."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from helpers import assert_one_track_each, circle, tracked
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import linear_sum_assignment

from napari_droptrack.results.fields.links import link_drops
from napari_droptrack.simulate import movies
from napari_droptrack.tracking import linking
from napari_droptrack.tracking.assignment import assign
from napari_droptrack.tracking.linking import Linker, link
from napari_droptrack.tracking.neighbours import RADII_PER_LOG_SIZE, nearest
from napari_droptrack.tracking.space import Box, Sightings, length
from napari_droptrack.volumes.geometry import Geometry, isometry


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
    stays = result.table.groupby(identity).frame.transform(
        lambda frames: np.ptp(frames) < len(frames)
    )
    assert (
        result.table.groupby("track").apply(lambda rows: len(set(identity[rows.index]))) == 1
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
    linker = Linker(Box((64, 900)))
    start = np.array([(32, 60.0 * k) for k in range(1, 6)])
    equal = np.full(5, 14.0), np.zeros(5, bool)
    for time in (0, 1, 2, 5, 6, 6.5, 12, 13):
        seen = Sightings(start + np.array([0, 20 * time]), *equal)
        assert linker.step(time, seen).tolist() == [0, 1, 2, 3, 4]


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
    [((34, 150), (8, 82), (34, 100), (9.0, 14.0)), ((36, 190), (52, 102), (36, 122), (15.0, 12.5))],
)
def test_a_cut_outline_beside_the_flow_is_not_the_drop_that_appears_next(
    leader, side_channel, formed, radii
):
    linker = Linker(Box((70, 330)))
    for time in range(5):
        places = [np.add(leader, (0, 18 * time)), *{3: [side_channel], 4: [formed]}.get(time, [])]
        cut = np.array([False, time == 3])[: len(places)]
        ids = linker.step(time, Sightings(np.array(places, float), np.where(cut, *radii), cut))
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


def same_tracks(first, second):
    return np.array_equal(pd.factorize(np.asarray(first))[0], pd.factorize(np.asarray(second))[0])


@pytest.mark.parametrize("decimals", [0, 9], ids=["ties", "no ties"])
@pytest.mark.parametrize(("tracks", "drops"), [(6, 9), (9, 4), (400, 403), (400, 150)])
def test_the_assignment_costs_least_in_all(tracks, drops, decimals, rng):
    candidates = np.array([rng.choice(drops, 4, replace=False) for _ in range(tracks)])
    costs = (1 - rng.exponential(2, candidates.shape)).round(decimals)
    chosen = assign(costs, candidates, drops)
    links = np.flatnonzero(chosen >= 0), chosen[chosen >= 0]
    matrix = np.zeros((tracks, drops))
    np.put_along_axis(matrix, candidates, np.minimum(costs, 0), axis=1)
    assert len(set(candidates[links])) == len(candidates[links])
    assert costs[links].sum() == approx(matrix[linear_sum_assignment(matrix)].sum())


@pytest.mark.parametrize("count", [0, 3, 31, 700])
@pytest.mark.parametrize("size_weight", [0.0, 1.0])
@pytest.mark.parametrize("box", [Box((40, 900)), Box((50, 130, 80), (True, False, True))])
def test_the_nearest_neighbours_are_those_of_a_full_search(box, size_weight, count, rng):
    """The droplets crowd in a corner, and are sought from all over the box and beyond it."""
    places = rng.random((count, len(box.size))) ** 3 * box.size
    among = Sightings(places, rng.uniform(1, 5, count), np.zeros(count, bool))
    points = rng.uniform(-1, 2, (60, len(box.size))) * box.size
    drops = Sightings(points, rng.uniform(1, 5, 60), np.zeros(60, bool))
    typical = np.average(among.radius, weights=among.radius**2) if count else 0
    unlike = RADII_PER_LOG_SIZE * typical * np.log(among.radius / drops.radius[:, None])
    distances = np.hypot(length(box.displacement(points[:, None], places)), size_weight * unlike)
    found = nearest(box.record, drops.records(), among.records(), 4, size_weight)
    assert found.tolist() == distances.argsort(axis=1)[:, :4].tolist()


def test_a_large_thing_that_stays_at_the_edge_is_not_voted_on_in_every_picture(monkeypatch):
    votes = Mock(wraps=linking.first_velocities)
    monkeypatch.setattr(linking, "first_velocities", votes)
    frames = np.arange(50).repeat(2)
    places = np.array([[(90.0, 100), (20, 20 + 7 * frame)] for frame in range(50)]).reshape(-1, 2)
    seen = Sightings(places, np.tile([30.0, 6], 50), np.tile([True, False], 50))
    assert link(frames, frames, seen, Box((100, 400))).tolist() == [0, 1] * 50
    assert votes.call_count <= 2


def test_the_cheapest_link_gives_way_if_it_would_leave_a_droplet_out():
    linker = Linker(Box((100, 300)))
    equal = np.full(5, 8.0), np.zeros(5, bool)
    for time, pair in enumerate([(100, 118)] * 3 + [(112, 130)]):
        places = np.array([(50.0, x) for x in (*pair, 20, 200, 260)])
        assert linker.step(time, Sightings(places, *equal)).tolist() == [0, 1, 2, 3, 4]


def test_a_large_thing_at_rest_does_not_hide_how_small_drops_move():
    """Each drop is missed in its second picture, and is then alone with the large thing."""
    rows = [(frame, -1, circle(130, 200, 60)) for frame in range(40)]
    for drop in range(5):
        shown = [step for step in range(7) if drop == 0 or step != 1]
        rows += [(8 * drop + step, drop, circle(30, 20 + 30 * step, 12)) for step in shown]
    motion = movies.Motion.of((200, 400), 40, sorted(rows, key=lambda row: row[0]))
    assert_one_track_each(*tracked(motion))


def crowd(seed, size, drift, count=40, frames=12):
    """Drops with a drift and courses of their own. Returns frames, positions and radii."""
    rng = np.random.default_rng(seed)
    steps = drift + rng.normal(0, 0.8, (count, len(size)))
    places = rng.uniform(0, size, steps.shape) + np.arange(frames)[:, None, None] * steps
    radii = np.tile(rng.uniform(2, 4, count), frames)
    return np.arange(frames).repeat(count), places.reshape(-1, len(size)), radii


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("size", "drift"), [((90, 150), (2, 7)), ((30, 44, 70), (6, -1, 2))])
def test_tracks_do_not_change_under_mirroring_or_a_swap_of_axes(size, drift, seed, rng):
    """Noise, missed drops and a bump make mistakes likely, which must stay the same too."""
    frames, places, radii = crowd(seed, size, drift)
    places += rng.normal(0, 1, places.shape) + 9 * (frames > 6)[:, None]
    clearance = np.minimum(places, size - places).min(axis=1)
    shown = (clearance > 0) & (rng.random(len(frames)) > 0.1)
    frames, places, radii, cut = frames[shown], places[shown], radii[shown], clearance[shown] < 3

    def tracks(places, size):
        return link(frames, frames, Sightings(places, radii, cut), Box(tuple(size)))

    plain = tracks(places, size)
    assert len(set(plain)) < len(plain) / 2
    for axis in range(len(size)):
        mirrored = np.where(np.arange(len(size)) == axis, size - places, places)
        assert same_tracks(tracks(mirrored, size), plain)
        assert same_tracks(tracks(np.roll(places, axis, 1), np.roll(size, axis)), plain)


def field_table(frames, places, radii):
    table = pd.DataFrame(places, columns=["z", "y", "x"])
    sizes = {"diameter": 2 * radii, "length": 2 * radii, "volume": 4 / 3 * np.pi * radii**3}
    return table.assign(frame=frames, droplet=10 + 2 * table.index, border=False, copies=1, **sizes)


def periodic(axis, bounds):
    return Geometry(cyclic=(isometry(np.eye(3), np.ptp(bounds, axis=0) * np.eye(3)[axis]),))


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize(("metres", "seconds"), [(1, 1), (2e-6, 1e-4), (300, 3600)])
def test_drops_go_round_a_periodic_box_along_any_axis_in_any_units(axis, metres, seconds):
    size = np.array([60, 90, 50])
    frames, places, radii = crowd(1, size, (13, 0, 0))
    places[:, 0] %= size[0]
    room = np.array([0, 40, 40])  # so that no drop reaches the other sides
    size, places = size + 2 * room, places + room
    corner = np.array([-700, 5, 1000])
    table = field_table(frames, metres * (np.roll(places, axis, 1) + corner), metres * radii)
    bounds = metres * np.array([corner, corner + np.roll(size, axis)])
    track, events = link_drops(
        table, seconds * (5 + np.arange(12)), bounds, metres, periodic(axis, bounds)
    )
    assert track.index.tolist() == table.droplet.tolist()
    assert track.tolist() == list(range(40)) * 12
    assert events.empty


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize(("way", "event"), [(1, "breakup"), (-1, "coalescence")])
def test_an_event_across_a_periodic_side(axis, way, event):
    pictures = [[(39, 5.0)], [(39.5, 5.0)], [(36, 4.0), (4, 61 ** (1 / 3))]][::way]
    frames, along, radii = np.array(
        [(frame, *drop) for frame, drops in enumerate(pictures) for drop in drops]
    ).T
    places = np.roll([(x, 20, 30) for x in along], axis, 1)
    table = field_table(frames.astype(int), places, radii)
    bounds = np.array([(0, 0, 0), np.roll((40, 50, 60), axis)])
    track, events = link_drops(table, np.arange(3.0), bounds, 1, periodic(axis, bounds))
    (found,) = events.itertuples()
    drops = table.set_index("droplet")
    assert (found.event, found.volume_ratio) == (event, approx(1))
    assert [found.z, found.y, found.x] == np.roll((39.5, 20, 30), axis).tolist()
    assert drops.volume[[found.part_1, found.part_2]].sum() == approx(drops.volume[found.whole])
    assert track.unique().tolist() == [0, 1, 2]
