"""A new run keeps the corrections of an earlier one."""

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, circle, on_grid, rows_at, with_confidences
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.results.pictures.keeping import keep_corrections
from napari_droptrack.simulate.targets import draw

SURE = 0.998
BLANK = np.ones((300, 500))


def places(result):
    return sorted(result.table[["frame", "y_px", "x_px"]].round().to_numpy().tolist())


def test_corrections_follow_their_droplets_whatever_the_new_ids(tmp_path):
    drops = on_grid([SURE] * 5 + [0.4])
    earlier = with_confidences([drops]).without([0]).with_kind([1], "debris")
    earlier = earlier.with_counts({2: 3}).with_answers({5: True})
    earlier = earlier.adding(0, circle(200, 200, 12), BLANK)
    # The new run misses the confirmed droplet, finds the drawn one, and finds one more.
    found = [
        (250, 50, 10, SURE, 0),
        (200.5, 200, 11, SURE, 0),
        *np.add(drops[4::-1], [0.3, 0, 0, 0, 0]),
    ]
    result = keep_corrections(with_confidences([found]), earlier)
    assert places(result) == sorted([*places(earlier), [0, 250, 50]])
    rows = rows_at(result.table, [drops[1, :2], drops[2, :2], (200, 200)])
    assert rows.kind.tolist() == ["debris", "droplet", "droplet"]
    assert rows.inner_count.tolist() == [0, 3, 0]
    assert rows.diameter_px.iloc[2] == approx(24, abs=0.01)
    assert len(result.edits) == len(earlier.edits)
    dt.save_project(result, tmp_path / "a.droptrack")
    pd.testing.assert_frame_equal(dt.load_project(tmp_path / "a.droptrack").table, result.table)


def test_a_picture_marked_as_right_stays_as_it_was():
    before = on_grid([SURE, 0.7, 0.55, 0.55])
    earlier = with_confidences([before] * 2, stills=True).reviewed(0).with_answers({6: True})
    after = on_grid([SURE] * 7, radii=11)
    result = keep_corrections(with_confidences([after] * 2, stills=True), earlier)
    assert result.stills["count"].tolist() == [2, 7]
    assert np.array_equal(result.outlines(result.rows(0)), earlier.outlines(earlier.rows(0)))


def test_a_picture_marked_as_right_keeps_its_kinds():
    mixed = on_grid([SURE] * 6, radii=np.array([15, 15, 15, 15, 4, 4]))
    earlier = with_confidences([mixed, on_grid([SURE] * 30, radii=15)], stills=True).reviewed(0)
    broad = with_confidences(
        [mixed, on_grid([SURE] * 90, radii=np.geomspace(3, 15, 90))], stills=True
    )
    assert (earlier.stills["count"][0], broad.stills["count"][0]) == (4, 6)
    assert keep_corrections(broad, earlier).stills["count"][0] == 4


def test_a_region_marked_as_right_stays_and_the_rest_is_new():
    left = [(0, 0), (0, 90), (60, 90), (60, 0)]
    earlier = with_confidences([on_grid([SURE, 0.3, SURE])]).reviewed(0, left)
    result = keep_corrections(with_confidences([on_grid([SURE] * 4, radii=11)]), earlier)
    table = result.table.sort_values("x_px")
    assert table.x_px.round().tolist() == [30, 108, 147]
    assert (table.diameter_px > 21.5).tolist() == [False, True, True]


def test_a_movie_keeps_its_deleted_cut_and_joined_tracks():
    def movie(first_frame_of_dirt):
        lanes = [[(y, 30 + 12 * t, 10, SURE, 0) for y in (50, 100, 150)] for t in range(20)]
        return with_confidences(
            [drops[: 2 + (t >= first_frame_of_dirt)] for t, drops in enumerate(lanes)]
        )

    earlier = movie(6)
    earlier = earlier.without(earlier.table.droplet[earlier.table.track == 2])
    earlier = earlier.cut_track(0, 8).cut_track(1, 5).join_tracks(1, 4)
    result = keep_corrections(movie(0), earlier)
    assert sorted(result.tracks.pictures) == sorted(earlier.tracks.pictures) == [8, 12, 20]


def test_python_and_the_command_keep_corrections_in_a_folder_that_grew(tmp_path, droptrack):
    (folder := tmp_path / "stills").mkdir()
    for name, drops in (("m", FIVE), ("z", FIVE[:3])):
        iio.imwrite(folder / f"{name}.png", draw((150, 200), drops).clip(0, 255).astype(np.uint8))
    dt.export(dt.analyze(folder).without([0, 1]), tmp_path / "before")
    iio.imwrite(folder / "a.png", draw((150, 200), FIVE[3:]).clip(0, 255).astype(np.uint8))
    earlier = dt.load_project(tmp_path / "before" / "analysis.droptrack")
    assert dt.analyze(folder, keep=earlier).stills["count"].tolist() == [2, 3, 3]
    droptrack("analyze", folder, "--keep", tmp_path / "before", "--out", tmp_path / "after")
    assert pd.read_csv(tmp_path / "after" / "stills.csv")["count"].tolist() == [2, 3, 3]


def test_the_corrections_of_other_pictures_are_refused(tmp_path):
    picture = draw((150, 200), FIVE)
    earlier = dt.analyze(picture).without([0])
    np.save(tmp_path / "turned.npy", picture[::-1, ::-1])
    for other in (picture.T, tmp_path / "turned.npy"):
        with pytest.raises(dt.InputError, match="other pictures"):
            dt.analyze(other, keep=earlier)
    with pytest.raises(dt.InputError, match="keep takes a result"):
        dt.analyze(picture, keep="results")
