import numpy as np
import pytest
from helpers import circle, iou, mask, tracked
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.measures import brightness, droplets, population
from napari_droptrack.measures.pictures import Pictures
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.results import wording
from napari_droptrack.simulate import movies, shapes
from napari_droptrack.simulate.targets import draw


def test_an_ellipse_has_its_axes_and_taylor_deformation():
    row = dt.describe([shapes.place(shapes.ellipse(4), 5 + 7j, 10, 1.0)]).table.iloc[0]
    assert (row.length_px, row.width_px, row.taylor) == approx((40, 10, 0.6), rel=5e-3)


@pytest.mark.parametrize("radius", [3, 100])
def test_a_disc_has_circularity_one(radius):
    assert dt.describe([circle(0, 0, radius)]).table.circularity[0] == approx(1, abs=1e-3)


@pytest.mark.parametrize("dtype", [np.uint8, ">u2", np.float16, float])
@pytest.mark.parametrize("channels", [(), (4,)])
def test_mean_intensity_is_the_mean_of_every_pixel(dtype, channels, rng):
    picture = (250 * rng.random((90, 120, *channels)) ** 20).astype(dtype)
    outlines = [shapes.place(shapes.dumbbell(ratio=0.7), x + 45.3j, 25, 0.4) for x in (60.2, 110.2)]
    pixels = np.atleast_3d(picture)[..., :3].astype(float)
    assert brightness.measure(np.array(outlines), Pictures.of(picture, outlines))[
        "mean_intensity"
    ] == approx([pixels[mask(outline, (90, 120))].mean() for outline in outlines])


def test_the_background_of_a_cell_is_its_host_and_that_of_a_drop_is_not_its_neighbour():
    discs = {(40, 45, 25): 80.0, (38, 42, 6): 200.0, (40, 96, 25): 150.0}
    outlines = np.array([circle(*disc, 200) for disc in discs])
    picture = np.full((85, 135), 10.0)
    for outline, level in zip(outlines, discs.values(), strict=True):
        picture[mask(outline, picture.shape)] = level
    assert brightness.measure(outlines, Pictures.of(picture, outlines))["background"].tolist() == [
        10,
        80,
        10,
    ]


def test_confined_volumes():
    d = np.array([8.0, 20.0])
    assert np.pi / 6 * d**3 / droplets.volume(d, depth=10) == approx([1, 1.65], abs=0.01)
    slug_areas = np.pi * 5**2 + 10 * np.array([10, 20])
    short, long = droplets.volume(np.sqrt(4 / np.pi * slug_areas), depth=10, width=10)
    assert (long - short) / 10 == approx(100 - (4 - np.pi) * 2.5**2)
    assert droplets.surface_area(d, depth=10)[0] == approx(np.pi * 64)


@given(st.floats(5, 60), st.floats(1, 2))
def test_volume_does_not_jump_where_a_pancake_becomes_a_slug(depth, aspect):
    outlines = [shapes.place(shapes.ellipse(aspect), 0j, radius) for radius in (19.98, 20.02)]
    table = dt.describe(outlines, channel_depth=f"{depth:.2f}px", channel_width="40px").table
    assert 1 < table.volume_px3[1] / table.volume_px3[0] < 1.01


def test_mean_diameters_by_hand():
    figures = population.size_statistics(np.array([1.0, 2, 3]), np.ones(3))
    assert [figures[k] for k in ("d10", "d32", "d43", "cv")] == approx([2, 36 / 14, 98 / 36, 0.5])


def test_volume_percentiles_and_span_of_an_even_spread():
    """With diameters spread evenly up to 1, the share of the volume below d is d⁴."""
    figures = population.size_statistics(np.linspace(0, 1, 5000), np.ones(5000))
    dv10, dv50, dv90 = np.array([0.1, 0.5, 0.9]) ** 0.25
    assert [figures[name] for name in ("dv10", "dv50", "dv90", "span")] == approx(
        [dv10, dv50, dv90, (dv90 - dv10) / dv50], rel=1e-3
    )


def test_confined_areas():
    # Two faces of radius 10, and by Pappus's theorem the half-round edge between them.
    pancake = 2 * np.pi * 10**2 + np.pi * 5 * 2 * np.pi * (10 + 2 * 5 / np.pi)
    assert droplets.surface_area(np.array(30.0), depth=10) == approx(pancake)
    slug_areas = np.pi * 5**2 + 10 * np.array([10, 20])
    short, long = droplets.surface_area(np.sqrt(4 / np.pi * slug_areas), depth=10, width=10)
    assert (long - short) / 10 == approx(4 * 5 + 2 * np.pi * 2.5)  # four flats, four corners


@given(st.lists(st.floats(0.1, 1000), min_size=2, max_size=30))
def test_mean_diameters_and_percentiles_are_ordered(diameters):
    f = population.size_statistics(np.array(diameters), np.ones(len(diameters)))
    assert f["d10"] <= f["d32"] * (1 + 1e-9) <= f["d43"] * (1 + 2e-9)
    assert min(diameters) <= f["dv10"] <= f["dv50"] <= f["dv90"] <= max(diameters)


@pytest.mark.parametrize("count", [400, 20_000])
def test_the_bootstrap_interval_matches_the_standard_error(count, rng):
    diameters = rng.normal(50, 5, count)
    interval = population.bootstrap(population.size_statistics, diameters, np.ones(count))["d10"]
    assert np.ptp(interval) == approx(2 * 1.96 * 5 / np.sqrt(count), rel=0.2)


def test_the_edge_correction_restores_large_drops(rng):
    radii = np.tile([3.0, 20.0], 4000)
    outlines = np.array([circle(*rng.uniform(0, 100, 2), radius, 200) for radius in radii])
    seen = droplets.measure_edge_cuts(outlines, (100, 100))
    whole = ~seen["border"]
    assert radii[whole].mean() < 8.5
    weights = population.edge_weights(seen["fit_chance"][whole])
    assert np.average(radii[whole], weights=weights) == approx(11.5, abs=0.4)


def test_the_edge_correction_is_shown_and_spares_a_small_sample():
    result = dt.analyze(draw((150, 200), [(75, 75, 65), (30, 165, 25), (110, 170, 20)]))
    summary = result.summary
    plain = summary["sizes_without_edge_correction"]["d10_px"]
    assert 1 < summary["sizes"]["d10_px"] / plain < 1.03
    assert "d10, no edge correction" in wording.as_text(result)


def test_intervals_without_tracks_are_as_wide_as_with_them(rng):
    discs = [(30, 30 + 50 * index, radius) for index, radius in enumerate(rng.uniform(12, 20, 10))]
    rows = [(t, i, circle(*disc, 200)) for t in range(80) for i, disc in enumerate(discs)]
    motion = movies.Motion.of((60, 520), 80, rows)
    with_tracks, without = (
        tracked(motion, track=track)[0].summary["sizes"]["intervals_95"]["d10_px"]
        for track in (True, False)
    )
    assert without == approx(with_tracks, rel=0.01)


@pytest.mark.parametrize(
    "text", ["0.65um", "0.65 µm", "650nm", "0.00065 mm", "0.65 um/px", "6.5e-1um"]
)
def test_pixel_sizes_as_people_type_them(text):
    assert Calibration.parse(text).pixel_um == approx(0.65)


@pytest.mark.parametrize("text", ["0.65", "0,65um", "-1um", "0um", "3 s", "um", "1 blorps"])
def test_an_unclear_pixel_size_is_refused(text):
    with pytest.raises(dt.InputError, match="as a length"):
        Calibration.parse(text)


def test_a_physical_disc_is_round_under_oblong_pixels():
    result = dt.analyze(
        draw((100, 160), [(50, 80, 20 * 2**0.5, 2, 0)]), pixel_size="0.5um x 0.25um"
    )
    row = result.table.iloc[0]
    assert (row.diameter_um, row.y_um, row.x_um) == approx((20, 25, 20), abs=0.1)
    assert row.taylor < 0.01
    assert (row.z1, row.z2, row.shape_error) == approx((0, 0, 0), abs=0.006)
    assert iou(result.reconstruct()[0], result.contours[0]) > 0.98


def test_3d_labels_become_a_case():
    ball = (
        np.linalg.norm(
            np.indices((30, 30, 60)) * np.reshape([1, 1, 0.5], (3, 1, 1, 1)) - 15, axis=0
        )
        < 10
    )
    case = dt.case_from_labels(np.stack([ball, 0 * ball]), spacing=(2, 2, 1), time_step=0.1)
    assert case.table.ND.tolist() == [1, 0]
    assert case.volumes[0] == approx([4 / 3 * np.pi * 20**3], rel=0.02)
    assert case.table.IA.tolist() == approx([4 * np.pi * 20**2, 0], rel=0.02)
