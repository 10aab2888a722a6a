"""Corrections and filters, under which every id stays what it was."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import circle, tracked
from hypothesis import given
from hypothesis import strategies as st

import napari_droptrack as dt
from napari_droptrack.simulate import movies

PICTURE = np.zeros((100, 300))


def lane(y, radius, frames, speed=10):
    return [(t, y, circle(y, 30 + speed * t, radius, 200)) for t in frames]


def filmed(*lanes):
    rows = sorted((row for lane in lanes for row in lane), key=lambda row: row[0])
    return tracked(movies.Motion.of(PICTURE.shape, 20, rows))[0]


@pytest.fixture(scope="module")
def three():
    """Tracks 0, 1 and 2, of diameters 20, 24 and 28 px."""
    return filmed(lane(15, 10, range(20)), lane(45, 12, range(20)), lane(80, 14, range(20)))


def tracks_by_droplet(result):
    return result.table.set_index("droplet").track


def test_deleting_or_filtering_one_track_renumbers_no_other(three):
    first = three.table.droplet[three.table.track == 0]
    for changed in (three.without(first), three.with_settings(min_diameter_px=22)):
        assert changed.tracks.track.tolist() == [1, 2]


def test_a_filter_gives_the_same_ids_before_the_analysis_as_after(train_movie, train_result):
    region = [(0, 150), (0, 384), (96, 384), (96, 150)]
    pd.testing.assert_frame_equal(
        dt.analyze(train_movie, region=region).table,
        train_result.with_settings(region=region).table,
    )


def test_a_cut_makes_a_new_track_and_a_join_takes_it_back(three):
    cut = three.cut_track(1, 8)
    assert cut.tracks.set_index("track").first_frame.to_dict() == {0: 0, 1: 0, 2: 0, 3: 8}
    assert cut.summary["count"] == 4
    pd.testing.assert_frame_equal(cut.join_tracks(1, 3).table, three.table)


def test_a_join_mends_a_long_gap():
    held_up = lane(20, 10, range(6)) + lane(20, 10, range(14, 20), speed=6)
    result = filmed(held_up, lane(70, 10, range(20)))
    assert (result.summary["count"], result.join_tracks(0, 2).summary["count"]) == (3, 2)


def test_a_droplet_added_mid_movie_counts_whatever_the_filters(three):
    result = three.with_settings(min_diameter_px=15).adding(10, circle(50, 250, 4), PICTURE)
    assert result.summary["count"] == 4
    assert result.table.query("added")[["track", "counted"]].to_numpy().tolist() == [[3, True]]


def test_a_sighting_added_to_a_gap_joins_its_track(three):
    missed = three.without(three.table.query("frame == 10 and track == 1").droplet)
    result = missed.adding(10, circle(45, 131, 12), PICTURE)
    assert (result.summary["count"], result.table.query("added").track.tolist()) == (3, [1])


@pytest.mark.parametrize("track", [True, False])
def test_a_fast_droplet_drawn_on_three_frames_is_one(track, three):
    result = three.with_settings(track=track)
    for frame in (8, 9, 10):
        result = result.adding(frame, circle(60, 150 + 10 * frame, 5), PICTURE)
    assert result.with_settings(track=True).summary["count"] == 4


def test_a_droplet_added_within_another_counts_until_it_is_called_content(three):
    result = three.adding(10, circle(80, 130, 4), PICTURE)
    assert (result.summary["count"], result.summary["fleeting_tracks"]) == (4, 0)
    assert result.with_kind(result.table.query("added").droplet, "content").summary["count"] == 3


def test_what_lies_in_debris_is_not_its_content():
    result = filmed(
        [(t, 0, circle(50, 150, 45, 200)) for t in range(20)], lane(50, 8, range(10, 15))
    )
    assert result.with_kind([0], "debris").tracks.kind.tolist() == ["debris", "droplet"]


def test_tracks_that_a_filter_hides_in_one_frame_cannot_be_joined():
    steps = [(0, 0), (0, 100), (50, 100), (50, 300), (99, 300), (99, 150), (40, 150), (40, 0)]
    left = filmed(lane(15, 10, range(20)), lane(80, 10, range(20))).with_settings(region=steps)
    assert left.tracks.last_frame[0] < left.tracks.first_frame[1]
    with pytest.raises(dt.InputError, match="both are in frame"):
        left.join_tracks(0, 1)


def test_a_change_of_kind_takes_the_whole_track(three):
    result = three.with_kind([0], "debris")
    assert result.tracks.kind.tolist() == ["debris", "droplet", "droplet"]
    assert result.table.counted.sum() == 40
    assert result.with_kind([3], "droplet").summary["count"] == 3


def test_content_can_be_made_a_droplet():
    result = filmed(
        lane(50, 20, range(20)), [(t, 0, circle(55, 35 + 10 * t, 5, 200)) for t in range(20)]
    )
    freed = result.with_kind(result.table.query("kind == 'content'").droplet[:1], "droplet")
    assert (result.table.inner_count.sum(), freed.table.inner_count.sum()) == (20, 0)
    assert freed.summary["count"] == 2


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda r: r.cut_track(7, 3), "no track 7"),
        (lambda r: r.cut_track(0, 0), "nothing on one side"),
        (lambda r: r.join_tracks(0, 1), "both are in frame 0"),
        (lambda r: r.cut_track(1, 8).join_tracks(0, 3), "both are in frame 8"),
        (lambda r: r.with_kind([0], "bubble"), "no kind 'bubble'"),
        (lambda r: r.with_kind([0], "content"), "within no other"),
        (lambda r: r.without([600]), "droplet column"),
        (lambda r: r.with_settings(track=False).cut_track(0, 5), "not a tracked movie"),
    ],
)
def test_an_impossible_edit_is_refused(edit, cause, three):
    with pytest.raises(dt.InputError, match=cause):
        edit(three)


@given(
    st.lists(st.tuples(st.sampled_from(["cut", "delete", "add"]), st.integers(0, 56)), max_size=4)
)
def test_an_edit_changes_no_other_track_and_can_be_taken_back(three, steps):
    result = three
    for action, row in steps:
        before = result
        chosen = before.table.iloc[row % len(before.table)]
        track = before.table[before.table.track == chosen.track]
        if action == "delete":
            result = before.without([chosen.droplet])
        elif action == "add":
            result = before.adding(int(chosen.frame), circle(50, 280, 9), PICTURE)
        elif chosen.frame > track.frame.min():
            result = before.cut_track(chosen.track, chosen.frame)
        others = tracks_by_droplet(before).drop(track.droplet)
        assert tracks_by_droplet(result)[others.index].equals(others)
    assert len(pickle.dumps(result.edits)) < 2000
    pd.testing.assert_frame_equal(result.with_edits(()).table, three.table)


def test_an_event_goes_with_a_deleted_party():
    result, _ = tracked(movies.forks(6)[0])
    last_of_whole = result.table.droplet[result.table.track == result.events.whole[0]][-1:]
    pd.testing.assert_frame_equal(result.without(last_of_whole).events, result.events)
    party = result.events.part_2[0]
    after = result.without(result.table.droplet[result.table.track == party])
    pd.testing.assert_frame_equal(after.events, result.events[1:].reset_index(drop=True))
