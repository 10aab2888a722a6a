import numpy as np
import pandas as pd
import pytest
from helpers import assert_one_track_each, circle, tracked
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.simulate import movies, shapes
from napari_droptrack.tracking import counting
from napari_droptrack.tracking.repeats import exposure_numbers


@given(st.floats(0.02, 0.45), st.sampled_from([44, 80, 170]), st.integers(0, 99))
def test_trains_of_equal_drops_need_no_hint(spacings, spacing, seed):
    motion = movies.train(16, spacings * spacing, spacing, variation=0, seed=seed)
    assert_one_track_each(*tracked(motion))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("variation", "direction"), [(0.03, "auto"), (0, "right")])
def test_a_train_at_over_half_a_spacing_with_two_blank_frames(variation, direction, seed):
    motion = movies.train(40, 48, variation=variation, shape=(96, 600), seed=seed)
    result, identity = tracked(motion, blank=[17, 18], flow_direction=direction)
    assert_one_track_each(result, identity)
    assert result.summary["count"] == len(set(identity))
    assert result.summary["flow"]["velocity_px_per_frame"] == approx(48, rel=1e-3)
    assert result.summary["flow"]["frequency_per_frame"] == approx(0.6, rel=1e-3)


def test_a_flow_that_speeds_up_and_then_halves():
    travel = np.cumsum([*np.linspace(5, 70, 30), *[35] * 10])
    rows = [
        (f, k, circle(48, x - 100 * k, 15)) for f, x in enumerate(travel) for k in range(-4, 20)
    ]
    assert_one_track_each(*tracked(movies.Motion.of((96, 500), 40, rows)))


def test_a_packed_emulsion_in_shear():
    assert_one_track_each(*tracked(movies.packed_flow(frames=8, drops=150)))


def test_drops_that_go_their_own_ways(rng):
    starts, steps = 100 + 150 * np.indices((3, 3)).reshape(2, -1).T, rng.uniform(-12, 12, (9, 2))
    rows = [(f, k, circle(*(starts[k] + f * steps[k]), 5)) for f in range(6) for k in range(9)]
    assert_one_track_each(*tracked(movies.Motion.of((500, 500), 6, rows)))


def test_restless_cells_do_not_mislead_the_drops_that_carry_them(rng):
    motion = movies.train(14, speed=18, spacing=38, radius=15, shape=(60, 290))
    rows = [*zip(motion.frame, motion.identity, motion.outlines, strict=True)]
    for frame, _, host in rows.copy():
        rows += [
            (frame, -1, circle(*host.mean(axis=0) + rng.uniform(-7, 7, 2), 3, 200))
            for _ in range(3)
        ]
    result, identity = tracked(movies.Motion.of(motion.shape, 14, sorted(rows, key=lambda r: r[0])))
    assert result.table.track[identity >= 0].nunique() == len(set(identity[identity >= 0]))


def test_a_filmed_train_gives_the_papers_numbers(train_result):
    result = train_result.with_settings(pixel_size="2um", fps=1000, channel_depth="40um")
    flow, pancake = result.summary["flow"], 40**3 * (np.pi / 4 + np.pi**2 / 8 + np.pi / 6)
    assert result.summary["count"] == 8
    assert result.summary["sizes"]["d32_um"] == approx(80, rel=0.01)
    assert (flow["frequency_hz"], flow["velocity_um_per_s"]) == approx((150, 24_000), rel=0.01)
    assert flow["flow_rate_um3_per_s"] == approx(150 * pancake, rel=0.03)
    assert result.tracks.spacing_um.dropna().to_numpy() == approx(160, rel=0.01)
    assert result.table.time_s.max() == approx(0.023)


def test_uncalibrated_results_say_so(train_result):
    assert not [name for name in train_result.table if name.endswith(("_um", "_s"))]
    assert "uncalibrated" in train_result.summary["length_unit"]
    assert "uncalibrated" in train_result.summary["time_unit"]


def test_a_drawn_line_counts_only_what_crosses_it(train_result):
    assert (
        train_result.with_settings(counting_line=[(0, 100), (96, 100)]).summary["flow"]["crossed"]
        == 3
    )
    assert (
        train_result.with_settings(counting_line=[(0, 100), (20, 100)]).summary["flow"]["crossed"]
        == 0
    )


def test_repeated_pictures_are_reported_and_time_is_not_guessed(train_movie):
    result = dt.analyze(train_movie[:10].repeat(3, axis=0), fps=300)
    assert result.summary["repeated_frames"] == 20
    assert result.table.velocity_px_per_frame.dropna().to_numpy() == approx(4, abs=0.1)
    assert "time_s" not in result.table
    assert "fps_counts" in result.summary["notes"][-1]
    for counts, seconds in (("frames", 29 / 300), ("pictures", 9 / 300)):
        told = result.with_settings(fps_counts=counts)
        assert told.table.time_s.max() == approx(seconds)
    assert len(dt.to_case(result)) == 10


@pytest.mark.parametrize("repeats", [1, 3])
def test_blank_gaps_between_fast_drops_are_not_repeats(repeats):
    motion = movies.train(40, speed=40, spacing=400, radius=12, shape=(48, 128))
    result = dt.analyze(movies.film(motion).repeat(repeats, axis=0))
    assert result.source.exposures.tolist() == np.arange(40).repeat(repeats).tolist()


def test_one_frame_in_five_repeated():
    assert exposure_numbers(np.tile([50.0, 50, 50, 50, 0], 10), np.ones(50))[-1] == 39


def test_one_moving_drop_does_not_switch_off_the_edge_correction():
    def d10(speed):
        rows = [
            (f, k, circle(*drop))
            for f in range(9)
            for k, drop in enumerate([(40, 45, 30), (40, 120, 20), (88, 20 + speed * f, 6)])
        ]
        return tracked(movies.Motion.of((100, 200), 9, rows))[0].summary["sizes"]["d10_px"]

    assert d10(15) == approx(d10(0))


def test_breakups_and_mergers_are_events_and_touches_are_not():
    motion, truth = movies.forks(9)
    result, _ = tracked(motion)
    found = zip(result.events.event, result.events.frame, result.events.y_px.round(), strict=True)
    assert sorted(found) == sorted(truth)
    assert result.events.volume_ratio.to_numpy() == approx(1, abs=0.02)
    assert sorted(map(len, result.census.tracking.graph.values())) == [1] * 6 + [2] * 3


@pytest.mark.parametrize("frames_in_contact", [2, 8])
def test_two_drops_outlined_as_one_have_not_merged(frames_in_contact):
    rows = []
    for frame in range(24):
        if 8 <= frame < 8 + frames_in_contact:
            rows.append((frame, 2, shapes.place(shapes.dumbbell(2, 0.3), 100 + 50j, 15 * 2**0.5)))
        else:
            rows += [(frame, k, circle(50, x, 15, 200)) for k, x in enumerate((84, 116))]
    assert tracked(movies.Motion.of((100, 200), 24, rows))[0].events.empty


def test_a_speck_that_vanishes_does_not_cut_a_large_drops_track():
    """The drop's outline gains just the speck's area, which is far less than its usual noise."""
    rows = []
    for frame in range(10):
        rows.append((frame, 0, circle(120, 120, np.hypot(100, 3 * (frame >= 5)))))
        if frame < 5:
            rows.append((frame, 1, circle(30, 200, 3)))
    assert_one_track_each(*tracked(movies.Motion.of((240, 240), 10, rows)))


def test_a_speck_at_rest_beside_a_flow_is_not_counted():
    motion = movies.train(30)
    rows = [*zip(motion.frame, motion.identity, motion.outlines, strict=True)]
    rows += [(f, -1, circle(*o.mean(axis=0) + y, 2, 200)) for f, _, o in rows for y in (-8, 8)]
    rows += [(frame, 99, circle(8, 50, 3, 200)) for frame in range(30)]
    result, identity = tracked(
        movies.Motion.of(motion.shape, 30, sorted(rows, key=lambda row: row[0]))
    )
    assert result.tracks.debris.sum() == 1
    assert result.table.track[identity == 99].iloc[0] not in set(result.population.track)


def test_a_movie_becomes_a_case(train_result):
    case = dt.to_case(train_result.with_settings(pixel_size="2um", fps=100))
    assert (len(case), case.time_step) == (24, approx(0.01))
    assert set(case.table.ND) == {4, 5}
    assert (case.table.IA / case.table.ND).to_numpy() == approx(np.pi * 80**2, rel=0.02)
    assert np.concatenate(case.volumes) == approx(np.pi / 6 * 80**3, rel=0.03)


def test_corrections_keep_ids_and_update_measures(train_result, train_movie):
    table = train_result.table
    fewer = train_result.without(table.droplet[table.track == table.track[2]])
    assert fewer.summary["count"] == train_result.summary["count"] - 1
    with pytest.raises(dt.InputError, match="droplet column"):
        train_result.without(table.diameter_px > 30)
    added = fewer.adding(3, circle(12, 50, 8), train_movie[3])
    (row,) = added.table[added.table.added].itertuples()
    assert (row.frame, row.droplet, row.diameter_px) == (
        3,
        approx(len(added.findings.store) - 1),
        approx(16, abs=0.01),
    )
    assert added.contours[row.Index].mean(axis=0) == approx([12, 50], abs=0.01)
    assert set(fewer.table.droplet) < set(table.droplet)
    assert added.with_settings(max_diameter_px=17, min_diameter_px=15).table.added.sum() == 1
    left = added.with_settings(region=[(0, 0), (0, 100), (96, 100), (96, 0)]).table
    assert left.droplet.tolist() == added.table.droplet[added.table.x_px < 100].tolist()


def test_flow_intervals_match_the_standard_errors(rng):
    gaps = rng.normal(10, 2, 400)
    speeds = rng.normal(5, 1, 400)
    crossed = {"crossing_clock": gaps.cumsum(), "velocity_px_per_frame": speeds, "volume_px3": 30.0}
    figures, intervals = counting.flow(pd.DataFrame(crossed).assign(travel_px=99), np.arange(5000))
    assert figures["flow_rate_px3_per_frame"] == approx(30 / gaps[1:].mean())
    widths = [np.ptp(intervals[name]) for name in ("frequency_per_frame", "velocity_px_per_frame")]
    assert widths == approx(2 * 1.96 * np.array([2 / 10**2, 1]) / 400**0.5, rel=0.2)


def test_the_summary_has_the_flows_intervals(train_result):
    flow = train_result.with_settings(pixel_size="2um", fps=100).summary["flow"]
    assert flow["intervals_95"]["frequency_hz"] == approx([15, 15], rel=0.01)


def test_a_heading_runs_clockwise_on_screen_from_the_right():
    rows = [(t, 0, circle(20 + 3 * t, 20 + 4 * t, 10, 200)) for t in range(9)]
    track = tracked(movies.Motion.of((100, 100), 9, rows))[0].tracks.iloc[0]
    assert (track.heading_deg, track.velocity_px_per_frame) == approx((36.87, 5), abs=0.01)
