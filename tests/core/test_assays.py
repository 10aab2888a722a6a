"""Brightness by channel, and positive against negative droplets."""

import numpy as np
import pytest
from helpers import rows_at
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.measures.assay.levels import split
from napari_droptrack.measures.assay.lighting import estimate_lighting
from napari_droptrack.measures.assay.poisson import copies_per_droplet, lie_in_patches
from napari_droptrack.results import wording
from napari_droptrack.simulate import lapses, targets


@pytest.fixture(scope="module")
def plate():
    picture, drops = targets.assay(0.7, side=14)
    return dt.analyze(picture, pixel_size="5um"), drops


@pytest.mark.parametrize(("copies", "ratio"), [(0.05, 2.5), (0.7, 1.6), (3, 2.5), (2, 6)])
def test_every_drop_is_called_right_under_an_uneven_lamp(copies, ratio):
    picture, drops = targets.assay(copies, side=16, ratio=ratio, seed=1)
    result = dt.analyze(picture)
    assert result.summary["count"] == len(drops)
    assert rows_at(result.table, drops[:, :2]).positive.tolist() == (drops[:, 2] > 0).tolist()
    assert result.summary["assay"]["lambda"] == approx(-np.log((drops[:, 2] == 0).mean()), rel=0.02)


def test_the_concentration_is_lambda_over_a_drops_volume(plate):
    found = plate[0].summary["assay"]
    microlitres = 4 / 3 * np.pi * (8 * 5e-3) ** 3
    assert found["copies_per_ul"] == approx(found["lambda"] / microlitres, rel=0.08)
    low, high = found["intervals_95"]["copies_per_ul"]
    assert low < 0.7 / microlitres < high


def test_the_cut_can_be_moved_without_analysing_again(plate):
    result, _ = plate
    cut = result.table.signal.nlargest(11).iloc[-2:].mean()
    assert result.with_settings(positive_cut=cut).summary["assay"]["positive"] == 10
    saturated = result.with_settings(positive_cut=-1e9).summary["assay"]
    assert saturated["lambda"] == np.inf
    assert np.isfinite(saturated["intervals_95"]["lambda"][0])


def test_drops_of_one_brightness_are_no_assay_unless_asked():
    result = dt.analyze(targets.assay(0, side=12)[0])
    assert "assay" not in result.summary
    asked = result.with_settings(assay_channel="mean").summary
    assert asked["assay"]["cut"] is None
    assert "set the cut yourself" in asked["notes"][0]


def test_two_tight_classes_that_differ_by_a_tenth_are_no_assay():
    """Two layers or two batches of drops differ so much, and neither of them is negative."""
    drops = [(20 + 30 * row, 20 + 30 * column, 9) for row in range(6) for column in range(9)]
    y, x = np.indices((190, 280))
    is_brighter = np.random.default_rng(3).random(len(drops)) < 0.4

    def summary(ratio):
        picture = np.random.default_rng(4).normal(100, 1, y.shape)
        for (cy, cx, radius), level in zip(drops, np.where(is_brighter, ratio, 1), strict=True):
            picture += 400 * level * np.clip(radius + 0.5 - np.hypot(y - cy, x - cx), 0, 1)
        return dt.analyze(picture).summary

    assert summary(1.5)["assay"]["positive"] == is_brighter.sum()
    assert "assay" not in summary(1.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_tail_of_one_broad_class_is_no_second_class(seed):
    assert split(np.random.default_rng(seed).normal(100, 15, 2000)) is None


def test_outlines_of_one_channel_measure_all_the_others():
    drops = [(40, 40 + 60 * n, 20) for n in range(3)]
    glow = np.full((80, 200), 10.0)
    y, x = np.indices(glow.shape)
    for n, (cy, cx, radius) in enumerate(drops):
        glow[np.hypot(y - cy, x - cx) < radius + 0.5] += 100 * n
    glow[40, 40] += 1257  # one bright point adds 1 to the mean of all the drop's pixels
    stack = np.stack([targets.draw(glow.shape, drops), glow])
    result = dt.analyze(stack, axes="CYX", channel=0)
    table = result.table.query("counted").sort_values("x_px")
    assert table.intensity_1.tolist() == approx([11, 110, 210], rel=0.01)
    assert table.background_1.tolist() == approx([10] * 3, abs=0.1)
    with pytest.raises(dt.InputError, match="choose from 0, 1"):
        result.with_settings(assay_channel="red")
    with pytest.raises(dt.InputError, match="choose from red, green, blue"):
        dt.analyze(np.dstack([glow] * 3), assay_channel="GFP")


def test_the_colour_that_shows_two_classes_is_chosen():
    green, drops = targets.assay(0.7, side=12)
    red = targets.assay(0, side=12)[0]
    found = dt.analyze(np.dstack([red, green, 0 * red])).summary["assay"]
    assert (found["channel"], found["positive"]) == ("green", np.count_nonzero(drops[:, 2]))


@given(st.integers(3, 500), st.integers(3, 500), st.floats(0.01, 1e4), st.integers(0, 9))
def test_the_cut_separates_two_classes_in_any_numbers_and_units(dim, bright, unit, seed):
    noise = np.random.default_rng(seed).uniform(-0.1, 0.1, dim + bright)
    signal = unit * (np.repeat([1, 2.5], [dim, bright]) + noise)
    assert np.count_nonzero(signal > split(signal).cut) == bright


@pytest.mark.parametrize("copies", [0.05, 1, 3])
def test_the_interval_of_the_copies_holds(copies, rng):
    volumes = rng.lognormal(0, 0.6, 500)
    positives = rng.poisson(copies * volumes / volumes.mean(), (600, 500)) > 0
    ends = np.array([copies_per_droplet(one, volumes)[1] for one in positives])
    assert 0.92 < np.mean((ends[:, 0] < copies) & (copies < ends[:, 1])) < 0.98


def test_an_added_droplet_is_measured_in_every_channel(tmp_path):
    glow, drops = targets.assay(0.7, side=10)
    np.save(tmp_path / "two.npy", np.stack([targets.assay(0, side=10)[0], glow]))
    result = dt.analyze(tmp_path / "two.npy", axes="CYX", channel=0, assay_channel=1)
    row = result.table.query("positive").iloc[5]
    again = dt.add_at(result.without(row.droplet), (row.y_px, row.x_px))
    assert again.table.query("added").intensity_1.item() == approx(row.intensity_1, rel=0.03)
    assert again.summary["assay"]["positive"] == np.count_nonzero(drops[:, 2])


def test_stills_of_unlike_exposure_and_a_blank_share_one_cut(tmp_path):
    picture, drops = targets.assay(0.7, side=12)
    blank = targets.assay(0, side=12)[0]
    for name, still in (("a", picture), ("b", 0.4 * picture), ("blank", 0.7 * blank)):
        np.save(tmp_path / f"{name}.npy", still)
    stills = dt.analyze(tmp_path).stills
    assert stills.positive.tolist() == [np.count_nonzero(drops[:, 2])] * 2 + [0]
    assert stills["lambda"][0] == approx(-np.log((drops[:, 2] == 0).mean()), rel=0.02)


GRID = np.indices((20, 30)).reshape(2, -1).T / [9.5, 14.5] - 1
ONES = np.ones(len(GRID))
VIGNETTE = np.exp(-0.4 * (GRID**2).sum(axis=1))


@pytest.mark.parametrize("light", [1, VIGNETTE], ids=["even", "vignette"])
@pytest.mark.parametrize(
    "is_positive",
    [GRID[:, 0] < -0.5, GRID[:, 1] > 0, np.hypot(*GRID.T) < 0.6, GRID.sum(axis=1) > 0.8],
    ids=["top", "half", "middle", "corner"],
)
def test_positives_that_lie_together_are_not_taken_for_light(is_positive, light, rng):
    signal = np.where(is_positive, 3000, 1000) * light * rng.lognormal(0, 0.03, len(GRID))
    even = signal / estimate_lighting(signal, GRID, ONES, ONES > 0)
    assert np.array_equal(even > split(even).cut, is_positive)
    assert lie_in_patches(is_positive, ONES, GRID)
    assert not lie_in_patches(rng.permutation(is_positive), ONES, GRID)


@pytest.mark.parametrize(
    "light",
    [VIGNETTE**2, 2.5 + 2 * GRID[:, 1], 2 + np.tanh(2 * GRID[:, 0])],
    ids=["vignette", "ramp", "shadow"],
)
def test_uneven_light_alone_makes_no_positives(light, rng):
    signal = 1000 * light * rng.lognormal(0, 0.03, len(GRID))
    even = signal / estimate_lighting(signal, GRID, ONES, ONES > 0)
    assert split(even) is None


@pytest.mark.parametrize("baseline", [1000, 0], ids=["glowing negatives", "dark negatives"])
@pytest.mark.parametrize(
    "positives",
    [
        [3000],
        [3000] * 100 + [9000] * 4,
        [3000] * 30 + [400_000],
        [2000] * 150 + [4000] * 150,
        [2000] * 2800 + [4000] * 2900,
    ],
    ids=["one", "outliers", "dust", "two levels", "two levels and few negatives"],
)
def test_all_that_is_above_the_lowest_level_is_positive(positives, baseline, rng):
    levels = np.r_[[baseline] * 300, positives]
    signal = levels * rng.normal(1, 0.04, len(levels)) + rng.normal(0, 10, len(levels))
    assert np.array_equal(signal > split(signal).cut, levels > baseline)


def test_rain_counts_as_positive_down_to_the_negatives_tail(rng):
    negatives, rain = rng.normal(1000, 30, 200), rng.uniform(1000, 4000, 200)
    cut = split(np.r_[negatives, rain, rng.normal(4000, 150, 3000)]).cut
    assert negatives.max() < cut < 1300


def test_a_few_droplets_without_dye_are_not_the_negatives(rng):
    found = split(np.r_[[0] * 5, [1000] * 300, [3000] * 100] + rng.normal(0, 30, 405))
    assert (found.dimmer, 1200 < found.cut < 2800) == (5, True)


def test_equal_volumes_give_the_textbook_formulas():
    from statsmodels.stats.proportion import proportion_confint

    copies, interval = copies_per_droplet(np.arange(200) < 60, np.full(200, 7.0))
    assert copies == approx(-np.log(0.7))
    assert interval == approx(
        -np.log1p(-np.array(proportion_confint(60, 200, method="wilson"))), 1e-4
    )


def test_unequal_spheres_give_their_true_concentration():
    plate = lapses.plate(2, side=18, cv=0.25, size_exponent=1, outliers=0.02)
    result = dt.analyze(plate.picture, pixel_size="1mm")
    assert rows_at(result.table, plate.places).positive.tolist() == plate.is_positive.tolist()
    volumes = 4 / 3 * np.pi * plate.radii**3
    likeliest = copies_per_droplet(plate.is_positive, volumes)[0] / volumes.mean()
    assert result.summary["assay"]["copies_per_ul"] == approx(likeliest, rel=0.03)
    assert -np.log(np.mean(~plate.is_positive)) / volumes.mean() < 0.85 * likeliest


def glowing(heights, side=12):
    places = lapses.lattice(side, side, 22, 1)
    scene = lapses.Scene((22 * side + 10, 22 * side + 35), places, np.full(len(places), 8.0))
    return scene.glow(400 * heights(places), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("heights", "positive", "reason"),
    [
        (lambda at: 1 + 2 * (np.arange(len(at)) == 50), 1, "rests on 1 bright droplet"),
        (lambda at: 1 + 2 * (np.arange(len(at)) < 48), 48, "lie in patches"),
        (lambda at: 3 - 2 * (np.arange(len(at)) % 50 == 0), 141, "only 3 droplets are dim"),
    ],
)
def test_the_verdict_says_what_an_assay_cannot_tell(heights, positive, reason):
    result = dt.analyze(glowing(heights))
    assert (result.summary["assay"]["positive"], result.verdict.level) == (positive, "check")
    assert reason in result.verdict.reason
    assert f"{positive} positive" in wording.answer(result)


def test_a_few_dark_bubbles_among_bright_ones_are_no_assay():
    picture = glowing(lambda at: np.where(np.arange(len(at)) % 40 == 7, -0.28, 1.0))
    result = dt.analyze(picture)
    assert "assay" not in result.summary
