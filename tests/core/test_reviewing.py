"""Finding what to correct, and adding a droplet by a click."""

import numpy as np
import pytest
from helpers import FIVE, assert_finds, circle, rows_at, tracked

import napari_droptrack as dt
from napari_droptrack.simulate import movies
from napari_droptrack.simulate.targets import draw


@pytest.mark.parametrize("look", ["rimmed", "dark", "bright"])
def test_a_click_anywhere_near_its_middle_outlines_a_droplet(look):
    result = dt.analyze(draw((150, 200), FIVE, look))
    result = result.without(result.table.droplet)
    for y, x, radius in FIVE:
        result = dt.add_at(result, (y + 0.3 * radius, x - 0.2 * radius))
    assert_finds(result.table, FIVE)
    assert result.summary["added_by_hand"] == 5


@pytest.mark.parametrize(
    ("point", "cause"),
    [
        *((point, "draw it instead") for point in [(75, 90), (10, 10), (140, 190)]),
        *((drop[:2], "delete it first") for drop in FIVE),
        ((40, 900), "within"),
    ],
)
def test_a_click_on_bare_ground_or_a_known_droplet_adds_nothing(point, cause):
    with pytest.raises(dt.InputError, match=cause):
        dt.add_at(dt.analyze(draw((150, 200), FIVE)), point)


@pytest.mark.parametrize("look", ["rimmed", "dark", "bright"])
@pytest.mark.parametrize("slip", [(0.3, 0), (-0.3, 0.3), (0, -0.55)])
def test_a_click_that_slips_onto_a_known_droplet_adds_nothing(look, slip):
    result = dt.analyze(draw((150, 200), FIVE, look))
    for y, x, radius in FIVE:
        with pytest.raises(dt.InputError, match="no further droplet"):
            dt.add_at(result, np.add((y, x), np.multiply(slip, radius)))


def test_a_click_in_a_movie_mends_the_track(train_result):
    lost = train_result.table.query("frame == 9 and not border").iloc[1]
    mended = dt.add_at(train_result.without([lost.droplet]), (lost.y_px, lost.x_px), frame=9)
    assert mended.table.query("added").track.tolist() == [lost.track]


def test_those_like_a_deleted_speck_are_the_other_specks():
    specks = [(75, 20, 5), (80, 95, 5.5), (135, 180, 4.6), (15, 170, 5)]
    small = (130, 85, 5)
    picture = draw((150, 200), FIVE) * draw((150, 200), specks, "dark", 0) / 200
    result = dt.analyze(picture * draw((150, 200), [small], "bright", 0).clip(30, 40) / 30)
    ids = rows_at(result.table, np.array(specks)[:, :2]).droplet.tolist()
    assert sorted(result.without(ids[:1]).like(ids[0])) == sorted(ids[1:])
    drop = rows_at(result.table, [FIVE[4][:2]]).droplet.item()
    assert len(result.like(drop)) == 0


def filmed(radius=lambda t: 10, frames=range(20)):
    rows = [(t, 0, circle(20, 15 + 14 * t, radius(t), 200)) for t in frames]
    rows += [(t, 1, circle(70, 15 + 14 * t, 10, 200)) for t in range(20)]
    return tracked(movies.Motion.of((100, 300), 20, sorted(rows, key=lambda row: row[0])))[0]


def test_steady_tracks_raise_no_doubt():
    assert filmed().doubts.empty


def test_a_leap_in_size_is_doubted_until_it_is_dealt_with():
    result = filmed(lambda t: 10 if t < 8 else 13)
    assert result.doubts.frame.tolist() == [8]
    track = result.table.set_index("droplet").track[result.doubts.droplet[0]]
    assert 8 not in result.cut_track(track, 8).doubts.frame.tolist()


def test_both_ends_of_a_broken_track_are_doubted():
    result = filmed(lambda t: 10 if t < 10 else 14, frames=[*range(6), *range(14, 20)])
    assert dict(zip(result.doubts.frame, result.doubts.reason, strict=True)) == {
        5: "Its track ends in mid-picture",
        14: "Its track starts in mid-picture",
    }


def test_a_dropped_frame_is_no_swerve_but_a_step_aside_is():
    def doubts(y, x):
        rows = [(t, 0, circle(y(t), x(t), 10, 200)) for t in range(16)]
        return tracked(movies.Motion.of((100, 200), 16, rows))[0].doubts.reason

    assert (
        not doubts(lambda t: 50, lambda t: 15 + 10 * t + 11 * (t > 7)).str.contains("swerves").any()
    )
    assert doubts(lambda t: 50 + 11 * (t > 7), lambda t: 15 + 11 * t).str.contains("swerves").any()
