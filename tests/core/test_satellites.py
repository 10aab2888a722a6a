"""The fitted mixture of sizes, and the two readings near the boundary of satellites."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import circle, tracked
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.kinds import mixture, satellites
from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.simulate import movies
from napari_droptrack.support.progress import finish
from napari_droptrack.workflows.analysis import drawn_outline_steps


def objects(*diameters):
    return pd.DataFrame({"diameter_px": np.concatenate(diameters), "confidence": 1.0})


def reading(*diameters):
    """Whether there are satellites, and whether any drop's kind is in doubt."""
    sample = objects(*diameters)
    limits = satellites.satellite_limits(sample)
    certain, likely, possible = (sample.diameter_px.to_numpy()[:, None] < limits).sum(axis=0)
    return likely > 0, certain < possible


def analysed(outlines):
    found = [Segmentation.certain(geometry.resample(outlines))]
    frames = Frames.blank("drawn", 1, (900, 1100))
    return finish(drawn_outline_steps(found, frames, dt.AnalysisSettings()))


def with_cut(result, rows):
    """As if the picture's edge cut the outlines that this query selects."""
    table = result.findings.table
    findings = replace(result.findings, table=table.assign(border=table.eval(rows)))
    return replace(result, findings=findings)


def on_a_grid(radii):
    return [circle(30 + 50 * (i // 20), 30 + 50 * (i % 20), r) for i, r in enumerate(radii)]


def test_the_mixture_finds_both_populations_beside_a_few_giants(rng):
    diameters = np.r_[rng.lognormal(np.log(9), 0.3, 700), rng.lognormal(np.log(50), 0.1, 300), 400]
    small, main = mixture.fit_populations(diameters, peak=58)
    assert small == approx((700, 9, np.hypot(0.3, mixture.MIN_SPREAD)), rel=0.06)
    assert main == approx((300, 50, np.hypot(0.1, mixture.MIN_SPREAD)), rel=0.08)


@pytest.mark.parametrize("large_count", [20, 60, 400])
@pytest.mark.parametrize("ratio", [0.12, 0.2, 0.28, 0.34])
def test_a_few_drops_flip_the_reading_only_where_both_sides_are_in_doubt(large_count, ratio):
    rng = np.random.default_rng([large_count, int(100 * ratio)])
    large = 100 * rng.lognormal(0, rng.uniform(0.01, 0.12), large_count + 3)
    small = 100 * ratio * rng.lognormal(0, rng.uniform(0.01, 0.1), 8 * large_count)
    # Bisect for the number of small drops at which they stop being satellites.
    fewer, more = 3, len(small)
    assert reading(large[:large_count], small[:fewer])[0]
    assert reading(large[:large_count], small[:more]) == (False, False)
    while more - fewer > 1:
        middle = (fewer + more) // 2
        if reading(large[:large_count], small[:middle])[0]:
            fewer = middle
        else:
            more = middle
    nearby = [(large_count, count) for count in range(more - 3, fewer + 4)]
    nearby += [(large_count + change, more) for change in (-3, 3)]
    assert all(reading(large[:many], small[:count])[1] for many, count in nearby)


@pytest.mark.parametrize("count", [1, 2, 7, 300])
@pytest.mark.parametrize("per_drop", [0, 1, 2])
def test_a_narrow_peak_with_tiny_satellites_or_none_is_not_in_doubt(count, per_drop, rng):
    small = rng.uniform(6, 10, per_drop * count)
    assert reading(rng.normal(60, 3, count), small) == (per_drop > 0, False)


def test_a_broad_emulsion_has_no_satellites_in_any_reading(rng):
    for count, spread in zip(rng.integers(60, 600, 100), rng.uniform(0.4, 0.9, 100), strict=True):
        assert reading(rng.lognormal(3.3, spread, count)) == (False, False)


def test_the_limits_depend_on_neither_the_order_nor_the_scale(rng):
    sample = objects(rng.normal(60, 3, 100), rng.normal(21, 1, 112))
    limits = satellites.satellite_limits(sample)
    assert limits == approx((0, 30, 30), rel=0.02)
    assert satellites.satellite_limits(sample.sample(frac=1, random_state=0)) == limits
    enlarged = sample.assign(diameter_px=37 * sample.diameter_px)
    assert satellites.satellite_limits(enlarged) == approx(37 * np.array(limits))


def test_a_giant_does_not_make_satellites_of_many_small_drops():
    assert reading([60] * 100, [20] * 250, [400]) == (False, False)


def test_an_outline_without_area_has_no_say():
    assert satellites.satellite_limit(objects([60, 60, 8, 0])) == approx(30)


@pytest.mark.parametrize(
    ("small_count", "counted", "in_doubt"),
    [(115, 100, 115), (130, 230, 130), (200, 300, 0)],
)
def test_the_small_drops_are_marked_on_both_sides_of_the_boundary(small_count, counted, in_doubt):
    result = analysed(on_a_grid([20] * 100 + [7] * small_count))
    assert result.summary["count"] == counted
    assert result.sightings.query("maybe_satellite").diameter_px.tolist() == approx(
        [14] * in_doubt, abs=0.1
    )
    assert "maybe_satellite" not in result.table


def test_a_chosen_kind_or_a_cut_drop_is_never_in_doubt():
    result = with_cut(analysed(on_a_grid([20] * 100 + [7] * 121)), "droplet == 220")
    rows = result.with_kind([100], "droplet").with_kind([101], "satellite").sightings
    assert rows.droplet[rows.maybe_satellite].tolist() == list(range(102, 220))


def test_a_movie_marks_the_tracks_in_doubt_and_their_whole_sightings():
    radii = [20] * 10 + [7] * 12
    rows = [
        (t, i, circle(30 + 50 * i, 30 + 9 * t, radius, 200))
        for t in range(12)
        for i, radius in enumerate(radii)
    ]
    result, _ = tracked(movies.Motion.of((1150, 200), 12, rows))
    census = with_cut(result, "frame == 0").census
    assert census.objects.query("maybe_satellite").diameter_px.tolist() == approx(
        [14] * 12, abs=0.1
    )
    sightings = census.sightings
    assert (sightings.maybe_satellite == (sightings.y_px > 500) & (sightings.frame > 0)).all()


def test_a_picture_that_may_show_a_finer_sample_is_in_doubt_alone():
    pictures = [[50] * 40 + [8] * 10, [9] * 2, [9] * 7, [9] * 30]
    stills = pd.Series(np.repeat([0, 3, 4, 9], [len(picture) for picture in pictures]))
    limits = satellites.limits_by_still(objects(*pictures), stills)
    assert limits.certain.round().to_dict() == {0: 25, 3: 25, 4: 0, 9: 0}
    assert limits.possible.round().to_dict() == {0: 25, 3: 25, 4: 25, 9: 0}
