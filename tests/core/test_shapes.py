import numpy as np
import pytest
from helpers import circle, iou
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.outlines import ellipses, geometry, store
from napari_droptrack.shape import fourier, paper, training
from napari_droptrack.simulate import shapes
from napari_droptrack.support.progress import finish

any_shape = st.integers(0, 10**6).map(lambda seed: shapes.random_shapes(1, seed)[0])


def codes(*outlines):
    return dt.describe(outlines).table[["z1", "z2"]].to_numpy()


def test_resampling_spaces_points_evenly_and_clockwise():
    rectangle = np.array([[0, 0], [10, 0], [10, 40], [0, 40]])
    (even,) = geometry.resample([rectangle])
    assert np.hypot(*(np.roll(even, 1, axis=0) - even).T) == approx(0.5)
    assert geometry.signed_area(even) == approx(400)
    assert geometry.centroid(even) == approx([5, 20])
    assert geometry.moments(even)[3:] == approx([100 / 12, 1600 / 12, 0], abs=1e-9)


@given(st.floats(1, 5), st.floats(0, 7), st.floats(2, 300))
def test_a_fitted_ellipse_maps_its_outline_to_the_unit_circle(aspect, angle, radius):
    outline = shapes.place(shapes.ellipse(aspect), 30 - 70j, radius, angle)
    assert np.hypot(*ellipses.to_unit(ellipses.fit(outline), outline).T) == approx(1, abs=1e-3)


def test_descriptors_follow_the_stated_convention():
    expected = [0, 0, 30 + 20j, 5, 0]
    assert geometry.fourier_coefficients(circle(20, 30, 5, 200), 2) == approx(expected, abs=1e-9)


@given(any_shape, st.integers(1, 30))
def test_truncation_error_is_the_distance_to_the_series(outline, harmonics):
    rebuilt = geometry.fourier_series(geometry.fourier_coefficients(outline, harmonics))
    distance = np.sqrt(((rebuilt - outline) ** 2).sum(axis=1).mean())
    assert fourier.truncation_error(outline)[harmonics - 1] == approx(distance, abs=1e-6)


@given(any_shape, st.integers(0, 199), st.sampled_from([1, -1]), st.floats(2, 400), st.floats(0, 7))
def test_pose_changes_neither_the_code_nor_the_fit(outline, start, way, radius, angle):
    posed = shapes.place(np.roll(outline, start, axis=0)[::way], 500 + 80j, radius, angle)
    table = dt.describe([outline, posed]).table[["z1", "z2", "shape_error"]].to_numpy()
    assert table[0] == approx(table[1], abs=2e-3)


def test_a_circle_is_the_origin_and_the_way_through_it_is_smooth():
    path = codes(*(shapes.ellipse(aspect) for aspect in np.geomspace(0.8, 1.25, 101)))
    assert path[50] == approx([0, 0], abs=1e-4)
    assert np.hypot(*np.diff(path, axis=0).T).max() < 0.004
    assert path[0, 0] > 0.03


@pytest.mark.parametrize(
    "form", [shapes.ellipse(1.7), shapes.bullet(), shapes.slug(3), shapes.dumbbell()]
)
def test_each_family_is_rebuilt_from_two_numbers_and_its_pose(form):
    result = dt.describe([shapes.place(form, 200 + 90j, 40, 2.0)])
    assert iou(result.reconstruct()[0], result.contours[0]) > (
        0.9 if result.table.necked[0] else 0.95
    )
    distance = np.sqrt(((result.reconstruct() - result.contours) ** 2).sum(axis=2).mean()) / 40
    assert result.table.shape_error[0] == approx(distance, abs=1e-3)


def test_a_shape_that_the_model_lacks_is_flagged():
    star = (
        circle(0, 0, 1)
        * (1 + 0.25 * np.cos(np.linspace(0, 10 * np.pi, 300, endpoint=False)))[:, None]
    )
    assert dt.describe([star, shapes.slug(2)]).table.unfamiliar.tolist() == [True, False]


def test_odd_outlines_give_finite_numbers():
    square = [[0, 0], [0, 9], [9, 9], [9, 0]]
    table = dt.describe([square, [*square, square[0]], square[:3]]).table
    assert np.isfinite(table[["z1", "z2", "shape_error", "circularity"]]).all(axis=None)
    assert table.circularity[:2].tolist() == approx([np.pi / 4] * 2)


@pytest.mark.parametrize(
    "bad",
    [
        [[0, 0], [1, 1]],
        [[0, 0], [1, 1], [2, 2]],
        [[0, 0], [1, np.nan], [2, 0]],
        "text",
        [[1, 1]] * 5,
    ],
)
def test_a_bad_outline_is_named(bad):
    with pytest.raises(dt.InputError, match="outline 1"):
        dt.describe([circle(0, 0, 1), bad])


def test_the_papers_network_has_its_stated_layers_and_can_be_selected():
    result = dt.describe(
        [shapes.place(shapes.ellipse(1.69), 0, 30, 0.5)], shape_model="paper", harmonics=2
    )
    assert sum(weights.numel() for weights in result.model.network.parameters()) == 52_967
    assert result.descriptors().shape == (1, 5)
    assert iou(result.reconstruct()[0], result.contours[0]) > 0.85
    assert result.summary["shape_model"]["identity"] != dt.load_shape_model().identity


def test_the_joint_network_learns_the_papers_task():
    unseen = paper.paper_shapes(200, seed=1)
    rebuilt = paper.round_trip(finish(paper.paper_training_steps(joint=True, epochs=6)), unseen)
    assert (np.abs(rebuilt - unseen) ** 2).sum(axis=1).mean() < 0.02


def test_a_trained_model_beats_pca_and_survives_saving(tmp_path):
    outlines = shapes.random_shapes(400)
    trained = finish(training.shape_training_steps(outlines, steps=1200))
    assert trained.errors.mean() < 0.8 * trained.pca_errors.mean()
    dt.save_shape_model(trained.model, tmp_path / "trained")
    loaded = dt.load_shape_model(tmp_path / "trained")
    assert loaded.identity == trained.model.identity
    assert loaded.encode(outlines) == approx(trained.model.encode(outlines))


def test_tracks_are_held_out_whole(rng):
    tracks = rng.integers(20, size=500)
    held_out = training.hold_out(tracks, rng)
    assert len(set(tracks[held_out])) == 4
    assert set(tracks[held_out]).isdisjoint(tracks[~held_out])


def test_the_store_moves_to_disk_and_keeps_ids(monkeypatch, rng):
    monkeypatch.setattr(store, "MAX_BYTES_IN_MEMORY", 5000)
    contours, kept = rng.random((30, 200, 2), np.float32), store.ContourStore()
    assert [kept.append(part)[0] for part in np.split(contours, 3)] == [0, 10, 20]
    ids = np.array([29, 3, 4, 5, 0, 3])
    assert np.array_equal(kept[ids], contours[ids])
