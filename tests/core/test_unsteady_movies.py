"""Movies with a shaking camera, too few frames, print, or a flow that reverses."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_one_track_each, circle, tracked
from pytest import approx

from napari_droptrack.simulate import movies
from napari_droptrack.tracking.tracks import measure_paths

SHAPE = (330, 150)
TIME = np.arange(120)


def train(travel, place=lambda s: s, spacing=60, variation=0.03, others=lambda frame: ()):
    """Drops down a tall view, which have gone this far by each frame. `place` may move them."""
    radii = 12 * np.random.default_rng(2).normal(1, variation, 200)
    rows = []
    for frame, distance in enumerate(travel):
        along = distance - spacing * (np.arange(200) - 7) + 5
        for drop in np.flatnonzero((along > 0) & (along < SHAPE[0])):
            rows.append((frame, drop, circle(place(along[drop]), 30, radii[drop], 40)))
        rows += [(frame, 900 + i, circle(*disc, 40)) for i, disc in enumerate(others(frame))]
    return movies.Motion.of(SHAPE, len(travel), rows)


@pytest.mark.parametrize("shake", [(0, 0), (1, 1), (2, 2), (0.3, 2), (2, 0.3)], ids=str)
@pytest.mark.parametrize(("speed", "bend_radius"), [(2, 1e6), (2, 60), (11, 45)])
def test_shake_adds_nothing_to_the_speed_and_a_bend_keeps_its_own(shake, speed, bend_radius):
    track, time = np.indices((40, 300 // speed)).reshape(2, -1)
    angle = speed * time / bend_radius
    places = bend_radius * np.column_stack([np.sin(angle), np.cos(angle)])
    places += np.random.default_rng(0).normal(0, shake, places.shape)
    moves = measure_paths(track, time, places, np.full(len(time), 25), in_pictures=True)
    assert moves.velocity.mean() == approx(speed, rel=0.01)


def from_nozzle(share_of_spacing):
    """Equal drops that form at y = 90, and slow to a third as their channel widens."""
    travel = 45 * share_of_spacing * TIME[:36]
    motion = train(travel, lambda s: 90 + 300 * (1 - np.exp(-s / 190)), 45, variation=0)
    return tracked(motion)


def test_a_guessed_direction_is_asked_about_and_a_slowing_train_turns_round():
    guess, identity = from_nozzle(0.83)
    assert guess.verdict.level == "check"
    assert "bottom to top" in guess.verdict.reason
    for name in ("count", "crossed", "frequency_per_frame", "velocity_px_per_frame"):
        assert "guess" in guess.figures.basis[name]
    turned = guess.with_settings(flow_direction="down")
    assert_one_track_each(turned, identity)
    assert turned.figures.value["frequency_per_frame"] == approx(0.83, rel=0.005)
    assert turned.verdict.level == "reliable"
    assert not turned.figures.basis.str.contains("guess").any()


def test_drops_that_form_in_view_show_their_direction():
    result, _ = from_nozzle(0.2)
    assert result.verdict.level == "reliable"
    assert "top to bottom, away from where they form" in result.figures.basis["frequency_per_frame"]


@pytest.mark.parametrize(("way", "is_guess"), [(1, False), (-1, True)])
def test_drops_that_pass_behind_the_edge_of_a_window_show_their_direction(way, is_guess):
    motion = train((14 * TIME[:50])[::way], lambda s: 70 + s * 190 / 330, 100, variation=0)
    motion.outlines[..., 0] = motion.outlines[..., 0].clip(max=262)
    assert tracked(motion)[0].directions[1].is_guess == is_guess


@pytest.mark.parametrize(("speed", "seed"), [(6, 1), (17, 2), (25, 3)])
def test_frames_that_are_lost_in_quick_succession_are_all_found(speed, seed):
    is_kept = (np.random.default_rng(seed).random(len(TIME)) > 0.2) | (TIME < 4) | (TIME > 115)
    result, _ = tracked(train(speed * TIME[is_kept]))
    assert result.source.frame_times == approx(TIME[is_kept])
    assert result.figures.value["frequency_per_frame"] == approx(speed / 60)
    longest = np.diff(TIME[is_kept]).max() - 1
    assert any(f"the longest of {longest} frames" in note for note in result.notes)


def test_many_jumps_that_may_be_lost_frames_call_for_a_check():
    steps = 11 * np.random.default_rng(3).lognormal(0, 0.16, len(TIME))
    result, _ = tracked(train(np.cumsum(steps)[TIME % 8 != 5]))
    assert result.verdict.level == "check"


def beside_a_train(others):
    """As the networks would find them, since given outlines are all taken as droplets."""
    result, identity = tracked(train(9 * TIME[:90], others=others))
    table = result.findings.table.assign(confidence=0.99, found_confidence=0.99)
    result = replace(result, findings=replace(result.findings, table=table), known={})
    return result, len(set(identity[identity < 900]))


@pytest.mark.parametrize("drift", [0, 0.35])
def test_a_ring_that_rests_outside_the_flow_is_print_until_the_user_says_otherwise(drift):
    result, count = beside_a_train(lambda frame: [(200 + drift * frame, 110, 12)])
    assert result.figures.loc["count", ["value", "lower", "upper"]].tolist() == [
        count,
        count,
        count + 1,
    ]
    assert any("taken for print" in note for note in result.notes)
    question = result.questions(1).iloc[0]
    assert question.x_px == approx(110)
    assert result.with_answers({int(question.droplet): True}).summary["count"] == count + 1


@pytest.mark.parametrize(
    "others",
    [
        lambda frame: [(200, 56, 12)],
        lambda frame: [(200, 110, 9 + frame / 15)],
        lambda frame: [(30 + 34 * row, x, 12) for row in range(8) for x in (90, 125)],
    ],
    ids=["stuck in the channel", "growing", "a layer"],
)
def test_other_drops_at_rest_still_count(others):
    result, count = beside_a_train(others)
    assert result.summary["count"] == count + len(others(0))


@pytest.mark.parametrize("turn", [25, 45, 70])
def test_the_count_of_a_flow_that_reverses_covers_the_drops_that_came_back(turn):
    result, identity = tracked(train(500 + 7 * np.minimum(TIME, 2 * turn - TIME)[:90]))
    count = result.figures.loc["count"]
    assert count.lower <= len(set(identity)) == count.value - result.census.tracking.returns
    assert "the flow reverses" in count.basis
    assert result.verdict.level == "check"


def test_opposed_channels_are_no_reversal():
    def upward(frame):
        return [(y, 62, 12) for y in (np.arange(0, 350, 70) - 8 * frame) % 350]

    assert tracked(train(7 * TIME[:60], others=upward))[0].census.tracking.returns == 0
