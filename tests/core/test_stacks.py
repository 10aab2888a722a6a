"""Synthetic confocal stacks whose drops touch, or are cut by the stack's sides."""

import numpy as np
import pytest
from pytest import approx
from scipy import ndimage

import napari_droptrack as dt
from napari_droptrack.results import wording
from napari_droptrack.simulate.solids import Body, fractions


def stack(shape, drops, spacing=(1, 1, 1), blur=0.8, noise=15):
    """Drops are (z, y, x, radius, brightness). Where they overlap, a dark film parts them."""
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    depths = np.array([r - np.linalg.norm(places - at, axis=-1) for *at, r, _ in drops])
    second, first = np.sort([*depths, np.full(shape, -9)], axis=0)[-2:]
    inside = (0.5 + np.minimum(first, (first - second - 0.8) / 2)).clip(0, 1)
    light = inside * np.array(drops)[depths.argmax(axis=0), 4]
    return np.random.default_rng(0).normal(100 + ndimage.gaussian_filter(light, blur), noise)


def test_touching_drops_of_unlike_size_and_brightness_are_split():
    drops = [(15, 16, 14, 10, 1000), (15, 16, 30.5, 6, 450), (15, 17, 45, 8, 800)]
    table = dt.analyze_volume(stack((16, 34, 60), drops, (2, 1, 1)), spacing=(2, 1, 1)).table
    assert table.sort_values("x").diameter.tolist() == approx([20, 12, 16], rel=0.06)


@pytest.mark.parametrize("sign", [1, -1], ids=["bright", "dark"])
def test_a_pack_that_is_mostly_drops_is_read_as_drops(sign):
    sites = [site for site in np.ndindex(5, 5, 5) if sum(site) % 2 == 0]  # face-centred cubic
    values = stack((45, 45, 45), [(*(11 * np.array(site)), 7.4, 1000) for site in sites])
    run = dt.analyze_volume(1500 + sign * values)
    assert (len(run.table), run.summary["count"]) == (len(sites), 13)
    assert run.population.diameter.tolist() == approx([14.8] * 13, rel=0.04)


def test_a_long_drop_is_not_split():
    body = Body.spheroid((14, 15, 40), 7, 5, (0, 0.1, 1))
    values = np.random.default_rng(1).normal(50 + 100 * fractions((28, 30, 80), [body]), 12)
    assert dt.analyze_volume(values).table.volume.tolist() == approx([body.volume], rel=0.06)


def test_drops_that_the_sides_cut_leave_the_sizes_and_touch_no_wall():
    drops = [(z, 12, 12 + 20 * n, 8, 1000) for n, z in enumerate([-2, 12, 13, 21])]
    run = dt.analyze_volume(stack((24, 25, 85), drops))
    table = run.table.sort_values("x")
    assert (table.border.tolist(), table.wall.any()) == ([True, False, False, True], False)
    assert (run.summary["count"], run.figures.value["d10"]) == (2, approx(16, rel=0.02))
    assert "2 cut by the edge" in wording.headline(run)
    cut = dt.analyze_volume(stack((24, 25, 85), drops[::3]))
    assert "cut them all" in cut.verdict.reason


def test_a_small_drop_in_much_noise_stands_alone():
    values = stack((40, 50, 50), [(20, 20, 20, 4, 100)], noise=25)
    assert dt.analyze_volume(values, phase="high").table.diameter.tolist() == approx([8], rel=0.1)
