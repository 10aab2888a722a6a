"""Drops with tails, necks, corners and walls, seen from any side. Pictures are from distances."""

import numpy as np
import pytest
from helpers import FIVE
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import ndimage, special
from skimage.draw import polygon2mask
from skimage.measure import find_contours

import napari_droptrack as dt
from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.outlines.turns import TURNS, Turn
from napari_droptrack.segmentation.details.detours import with_detours
from napari_droptrack.segmentation.details.walls import within_walls
from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.targets import draw

SHAPE = (230, 380)
Z = np.arange(SHAPE[1]) + 1j * np.arange(SHAPE[0])[:, None]


def capsule(start, end, radius):
    """The signed distance from a segment of this thickness, between two points x + iy."""
    along = np.clip(((Z - start) / (end - start + 1e-9)).real, 0, 1)
    return np.abs(Z - start - along * (end - start)) - radius


def shadow(distance, seed=0):
    noise = np.random.default_rng(seed).normal(0, 2, SHAPE)
    return 190 - 150 * special.ndtr(-distance / 0.8) + noise


def worst_error(outline, distance):
    """How far the outline strays from the edge, or the drop reaches beyond the outline, in px."""
    off_edge = np.abs(ndimage.map_coordinates(distance, outline.T, order=1)).max()
    left_out = ndimage.distance_transform_edt(~polygon2mask(SHAPE, outline))[distance < 0].max()
    return max(off_edge, left_out)


HEAD = capsule(270 + 140j, 270 + 140j, 42)
DROPS = {
    "thin tail": np.minimum(HEAD, capsule(270 + 140j, 90 + 80j, 5)),
    "tail with a bead": np.min(
        [HEAD, capsule(270 + 140j, 110 + 70j, 4), capsule(110 + 70j, 110 + 70j, 11)], axis=0
    ),
    "neck": np.min(
        [HEAD, capsule(270 + 140j, 140 + 95j, 11), capsule(140 + 95j, 140 + 95j, 32)], axis=0
    ),
    "cap": np.maximum(np.abs(Z - 190 - 160j) - 105, ((Z - 190 - 135j) * np.exp(-0.2j)).imag),
}


@pytest.mark.parametrize("name", DROPS)
def test_a_sharp_outline_is_followed_whatever_its_shape(name):
    result = dt.analyze(shadow(DROPS[name]))
    (outline,) = result.contours
    assert worst_error(outline, DROPS[name]) < 2.5
    assert result.table.diameter_px[0] == approx(2 * np.sqrt((DROPS[name] < 0).sum() / np.pi), 0.01)


def test_a_movie_keeps_the_tail_in_every_frame():
    distances = [np.roll(DROPS["thin tail"], 3 * frame, axis=1) for frame in range(8)]
    result = dt.analyze(np.stack([shadow(d, seed) for seed, d in enumerate(distances)]))
    assert result.table.frame.tolist() == list(range(8))
    assert max(map(worst_error, result.contours, distances)) < 2.5


@pytest.mark.parametrize(
    "other",
    [capsule(270 + 140j, -50 + 60j, 2), capsule(207 + 140j, 207 + 140j, 21.5)],
    ids=["a fibre that leads out of view", "a drop that touches"],
)
def test_what_only_touches_a_drop_is_no_tail(other):
    largest = dt.analyze(shadow(np.minimum(HEAD, other))).table.nlargest(1, "diameter_px")
    assert largest.length_px.item() == approx(84, abs=2)


@pytest.mark.parametrize("rim_px", [1.2, 2])
def test_an_outline_does_not_slip_through_a_gap_in_a_thin_rim(rim_px):
    slug = capsule(130 + 115j, 250 + 115j, 40)
    gap_at_tip = np.exp(-((np.abs(Z - 290 - 115j) / 25) ** 4))
    rim = np.exp(-((slug / rim_px + 1) ** 2)) * (1 - gap_at_tip)
    outlines = dt.describe(find_contours(slug, 0)).contours[:]
    assert not with_detours(outlines, 190 - 150 * rim[None], np.zeros(1, int), np.ones(1, bool))


@pytest.mark.parametrize("slant", [0, 0.06])
def test_a_slug_is_straight_and_stays_off_the_walls(slant):
    along, middle = np.exp(1j * slant), 190 + 115j
    slug = capsule(middle - 65 * along, middle + 65 * along, 24)
    into_wall = np.abs(((Z - middle) / along).imag) - 24
    is_dark = ((slug < 0) & (slug > -9)) | ((into_wall > 0) & (into_wall < 4))
    table = dt.analyze(ndimage.gaussian_filter(np.where(is_dark, 40.0, 180.0), 0.8)).table
    assert table.width_px.tolist() == approx([48], abs=1)
    assert table.length_px.tolist() == approx([178], abs=1)
    assert not table.necked.any()


def test_a_convex_outline_has_no_neck_however_long_or_pointed():
    convex = [shapes.slug(body, 1, 0.5) for body in (2, 8, 20)] + [shapes.cap(0.7), shapes.cap(1.5)]
    assert not dt.describe([40 * shape for shape in convex]).table.necked.any()
    assert dt.describe([40 * shapes.dumbbell(1.6, 0.7)]).table.necked.all()


@pytest.mark.parametrize("shape", [(150, 201), (201, 201)])
def test_a_picture_gives_the_same_outlines_from_every_side(shape):
    picture = draw(shape, [*FIVE, (135, 20, 7, 2, 0.5)], noise=25)
    expected = dt.analyze(picture).findings
    for turn in TURNS[1:]:
        found = dt.analyze(turn.of(picture).copy()).findings
        assert sorted(found.table.confidence) == approx(sorted(expected.table.confidence))
        assert sorted(found.table.diameter_px) == approx(sorted(expected.table.diameter_px))


@given(st.sampled_from(TURNS), st.integers(3, 9), st.integers(3, 9), st.integers(0, 1000))
def test_a_turn_is_undone_on_outlines_and_by_the_canonical_one(turn, height, width, seed):
    grey = np.random.default_rng(seed).random((height, width))
    turned = turn.of(grey)
    upright = Turn.canonical(grey).of(grey)
    assert Turn.canonical(turned).of(turned).tolist() == upright.tolist()
    triangle = np.array([[[0, 0], [0, 2], [1, 0]]])
    back = turn.outlines_back(triangle, grey.shape)
    assert sorted(grey[*back[0].T]) == sorted(turned[*triangle[0].T])
    assert geometry.signed_area(back) == approx(geometry.signed_area(triangle))
    assert turn.ellipses_back(ellipses.fit(triangle), grey.shape) == approx(ellipses.fit(back))
    assert turn.back(turned).tolist() == grey.tolist()


def test_a_movie_too_noisy_for_the_shortcut_is_judged_as_its_frames_would_be_alone():
    picture = draw((192, 192), FIVE[:3], noise=45)
    frames = [turn.of(picture) for turn in TURNS]
    alone = sorted(dt.analyze(picture).table.confidence)
    in_movie = dt.analyze(np.stack(frames)).findings.table.groupby("frame").confidence
    assert [sorted(frame) for _, frame in in_movie] == [approx(alone, abs=0.01)] * len(frames)


@pytest.mark.parametrize("method", ["labels", "threshold", "given"])
def test_a_ragged_outline_is_measured_whole(method, tmp_path):
    def radius_at(angle):
        return 280 + 25 * np.cos(45 * angle)

    angles = np.linspace(0, 2 * np.pi, 20_000, endpoint=False)
    whole = geometry.to_points(radius_at(angles) * np.exp(1j * angles) + 330 + 320j)
    z = np.arange(680) - 330 + 1j * (np.arange(650)[:, None] - 320)
    depth = radius_at(np.angle(z)) - np.abs(z)
    if method == "given":
        result = dt.describe([whole])
    else:
        result = dt.analyze(depth > 0 if method == "labels" else np.tanh(depth / 4), method=method)
    dt.save_project(result, tmp_path / "ragged.droptrack")
    reopened = dt.load_project(tmp_path / "ragged.droptrack").with_settings(shape_model="paper")
    circularity = (2 * np.pi * geometry.radius(whole) / geometry.perimeter(whole)) ** 2
    for table in (result.table, reopened.table):
        assert table.diameter_px[0] == approx(2 * geometry.radius(whole), abs=0.15)
        assert table.circularity[0] == approx(circularity, rel=0.1)


def test_a_note_names_the_shape_model_that_fits():
    breaking = dt.describe(30 * shapes.random_straining(60, seed=5))
    assert any("shape_model set to straining" in note for note in breaking.notes)
    fitted = breaking.with_settings(shape_model="straining")
    assert fitted.table.unfamiliar.mean() < 0.1 < breaking.table.unfamiliar.mean()
    for result in (fitted, dt.describe(30 * shapes.random_shapes(60, seed=5))):
        assert not any("shape_model" in note for note in result.notes)


@given(st.integers(0, 10_000))
def test_details_stay_finite_for_any_outline_on_any_picture(seed):
    rng = np.random.default_rng(seed)
    grey = ndimage.gaussian_filter(rng.normal(size=(1, 70, 90)), (0, 3, 3)).astype(np.float32)
    grey = np.sign(grey) if seed % 2 else grey
    centres = rng.uniform(0, 90, (12, 2)) @ [1, 1j]
    forms = zip(shapes.random_straining(12, seed), centres, rng.uniform(3, 30, 12), strict=True)
    placed = np.array([shapes.place(form, *pose, rng.uniform(0, 7)) for form, *pose in forms])
    outlines = geometry.resample(geometry.clip(placed, (70, 90))).round(seed % 3)
    outlines = outlines[geometry.signed_area(outlines) > 1]
    seen_in = grey, np.zeros(len(outlines), int), rng.random(len(outlines)) < 0.5
    for outline in [*within_walls(outlines, *seen_in), *with_detours(outlines, *seen_in).values()]:
        assert np.isfinite(outline).all()
