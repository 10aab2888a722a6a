"""Drops in 3-D fields: how values are read, and measures, shapes and tracks against known truth."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import ndimage, special

import napari_droptrack as dt
from napari_droptrack.io.models.container import SHIPPED
from napari_droptrack.shape import solids as solid_model
from napari_droptrack.shape import spherical
from napari_droptrack.simulate import shapes, solids
from napari_droptrack.simulate.solids import Body, fractions
from napari_droptrack.support.progress import finish

SHAPE = (30, 32, 44)
THREE = [
    Body.spheroid(*ball) for ball in [((8.2, 9, 9.4), 4), ((15, 20.3, 22), 7), ((20, 9, 35.5), 5.5)]
]
FIELD = fractions(SHAPE, THREE)
_PLACES = np.moveaxis(np.indices(SHAPE), 0, -1)
DEPTH = np.max([body.depth(_PLACES - np.array(body.centre)) for body in THREE], axis=0)
_NOISE = np.random.default_rng(0).normal(size=SHAPE)
FORMS = {
    "float": (FIELD, "fraction", 0.01),
    "8-bit": (np.round(255 * FIELD).astype(np.uint8), "fraction", 0.01),
    "16-bit": (np.round(65535 * FIELD).astype(np.uint16), "fraction", 0.01),
    "percent": (np.round(100 * FIELD), "fraction", 0.01),
    "of the other phase": (1 - FIELD, "fraction", 0.01),
    "overshooting": (FIELD * 1.0005 - 1e-5 * np.abs(_NOISE), "fraction", 0.01),
    "density": (998 - 150 * FIELD, "fraction", 0.01),
    "phase field": (2 * FIELD - 1, "fraction", 0.01),
    "level set": (-DEPTH, "level set", 0.01),
    "level set in metres": (1e-6 * DEPTH, "level set", 0.01),
    "banded level set": (DEPTH.clip(-4, 6), "level set", 0.01),
    "wide phase field": (np.tanh(DEPTH / 2.5) + 0.01, "level set", 0.02),
    "evenly banded level set": (DEPTH.clip(-3, 3), "level set", 0.01),
    "labels on -1": (ndimage.label(FIELD > 0.5)[0] - 1, "labels", 0.04),
    "stack with its background cleared": (np.round(FIELD * (150 + 15 * _NOISE)), "intensity", 0.1),
    "such a stack from 0 to 1": (FIELD * (150 + 15 * _NOISE) / 220, "intensity", 0.1),
    "mask": (FIELD > 0.5, "labels", 0.04),
    "mask of 255": (255 * (FIELD > 0.5).astype(np.uint8), "labels", 0.04),
    "labels": (85.0 * ndimage.label(FIELD > 0.5)[0], "labels", 0.04),
    "confocal": (
        (200 + 900 * ndimage.gaussian_filter(FIELD, 0.7) + 30 * _NOISE).astype(np.uint16),
        "intensity",
        0.15,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_three_spheres_is_three_spheres(form):
    values, meaning, tolerance = FORMS[form]
    drops = dt.analyze_volume(values)
    assert meaning in drops.notes[0]
    assert drops.table.volume.tolist() == approx([body.volume for body in THREE], rel=tolerance)
    assert drops.table.area.tolist() == approx([body.area for body in THREE], rel=0.02 + tolerance)
    assert drops.table[["z", "y", "x"]].to_numpy() == approx(
        np.array([body.centre for body in THREE]), abs=0.2
    )


@pytest.mark.parametrize(
    ("values", "changes", "cause"),
    [
        (np.indices(SHAPE).sum(axis=0) + 0.5, {}, "could be several things"),
        (np.random.default_rng(0).integers(0, 9, SHAPE), {}, "could be several things"),
        (np.clip(np.indices(SHAPE)[0] - 14.3, 0, 1), {}, "either phase"),
        (
            np.where(np.indices(SHAPE)[0] > 9, 1, fractions(SHAPE, [Body.spheroid((4, 9, 9), 3)])),
            {},
            "either phase",
        ),
        (np.where(FIELD > 0.9, np.nan, FIELD), {}, "NaN"),
        (FIELD, {"holds": "labels"}, "whole numbers"),
        (FIELD[0, 0], {}, "ZYX or TZYX"),
        (FIELD, {"spacing": (1, 0, 1)}, "above zero"),
        (FIELD, {"periodic": "w"}, "letters x, y and z"),
        (np.broadcast_to(np.float32(0), (1024,) * 3), {}, "past the limit"),
    ],
)
def test_what_cannot_be_told_is_asked(values, changes, cause):
    with pytest.raises(dt.InputError, match=cause):
        dt.analyze_volume(values, **changes)


@settings(max_examples=12)
@given(st.floats(3.5, 8), st.floats(0.5, 2.2), st.integers(0, 99))
def test_a_spheroid_on_unequal_cells_has_its_measures(radius, aspect, seed):
    axis = np.random.default_rng(seed).normal(size=3)
    body = Body.spheroid((16.3, 15.8, 16.1), radius, aspect, axis)
    field = fractions((32, 46, 64), [body], (1, 0.7, 0.5))
    (drop,) = dt.analyze_volume(field, spacing=(1, 0.7, 0.5)).table.itertuples()
    assert drop.volume == approx(field.sum() * 0.35, rel=1e-4)
    assert (drop.volume, drop.area) == approx((body.volume, body.area), rel=0.02)
    sides = 2 * radius / np.cbrt(aspect) * np.sort([1, 1, aspect])
    assert [drop.thickness, drop.width, drop.length] == approx(sides, rel=0.02)
    assert drop.sphericity == approx(4 * np.pi * radius**2 / body.area, abs=0.015)
    assert not (drop.wall or drop.unfamiliar)


def test_a_diffuse_edge_is_its_drops_and_a_wisp_is_said():
    field = special.expit(DEPTH / 0.6)
    drops = dt.analyze_volume(field)
    assert drops.table.volume.sum() == approx(field.sum(), rel=1e-3)
    assert "interface is wide" in drops.notes[0]
    wispy = FIELD.copy()
    wispy[26:, 26:, :8] = 0.3
    drops = dt.analyze_volume(wispy)
    assert (len(drops.table), drops.notes[1][:8]) == (3, "up to 2%")


def test_drops_in_a_stack_keep_their_size_however_dim_or_noisy(rng):
    glow = sum(
        level * fractions(SHAPE, [body]) for level, body in zip((0.4, 1, 0.4), THREE, strict=True)
    )
    run = [rng.poisson(10 + bright * glow) for bright in (200, 130, 80)]
    run.append(rng.normal(100 + 100 * FIELD, 30))
    table = dt.analyze_volume(np.stack(run), holds="intensity").table
    assert table.volume.tolist() == approx([body.volume for body in THREE] * 4, rel=0.1)


def test_a_crowd_of_tiny_drops_is_still_a_fraction(rng):
    sites = 3 + 6 * np.indices((5, 5, 5)).reshape(3, -1).T + rng.uniform(-0.5, 0.5, (125, 3))
    field = fractions((30,) * 3, [Body.spheroid(site, 1.6) for site in sites])
    table = dt.analyze_volume(field).table
    assert (len(table), table.volume.sum()) == approx((125, field.sum()), rel=1e-3)


def test_touching_labels_stay_two_drops():
    labels = np.zeros((12, 12, 20), np.uint16)
    labels[3:9, 3:9, 3:10], labels[3:9, 3:9, 10:16] = 7, 900
    assert dt.analyze_volume(labels).table.volume.tolist() == [252, 216]


def test_a_wall_is_marked_and_is_no_interface():
    half = Body.spheroid((-0.5, 15, 15), 10)
    (drop,) = dt.analyze_volume(fractions((20, 30, 30), [half])).table.itertuples()
    assert drop.wall
    assert (drop.volume, drop.area) == approx((half.volume / 2, half.area / 2), rel=0.05)


def test_a_pool_is_noticed_and_can_be_left_out():
    field = fractions(
        (40, 60, 60), [Body.spheroid((25, 15, 15), 4), Body.spheroid((39, 40, 40), 4)]
    )
    field[:8] = 1
    assert "pool" in str(dt.analyze_volume(field).verdict)
    counts = [
        dt.analyze_volume(field, leave_out=choice).summary["count"]
        for choice in ("nothing", "largest", "walls")
    ]
    assert counts == [3, 2, 1]


@given(st.tuples(*[st.integers(0, 44)] * 3))
def test_periodic_sides_keep_drops_whole_wherever_they_lie(shift):
    table = dt.analyze_volume(np.roll(FIELD, shift, (0, 1, 2)), periodic="xyz").table
    assert sorted(table.area) == approx(sorted(body.area for body in THREE), rel=0.015)
    assert not table.wall.any()


def test_a_drop_keeps_its_track_through_a_periodic_side():
    run = np.stack([np.roll(FIELD, 3 * step, 2) for step in range(16)])
    table = dt.analyze_volume(run, periodic="x").table
    assert table.groupby("track").volume.agg(np.ptp).tolist() == approx([0] * 3, abs=0.01)
    assert table.x.between(-0.5, 43.5).all()


def test_drops_behind_each_other_keep_their_tracks():
    """They are alike, cross in the view along Z, and move along it too."""
    run = [
        fractions(
            (30, 32, 44),
            [
                Body.spheroid((5 + t / 2, 16, 8 + 3 * t), 3),
                Body.spheroid((17 + t / 2, 16, 36 - 3 * t), 3),
            ],
        )
        for t in range(10)
    ]
    table = dt.analyze_volume(np.stack(run)).table
    assert table.groupby("track").z.agg(np.ptp).tolist() == approx([4.5, 4.5], abs=0.1)


def test_breakups_and_the_case_and_backward_coalescences():
    run = np.stack([*solids.dispersion(14)])
    drops = dt.analyze_volume(run, time_step=0.5)
    assert drops.events.event.tolist() == ["breakup"] * 3
    assert drops.events.volume_ratio.tolist() == approx([1] * 3, abs=0.01)
    assert drops.table.track.nunique() == 9
    case = drops.case
    assert (case.table.ND.iloc[[0, -1]].tolist(), case.times[-1]) == ([3, 6], 6.5)
    assert [volumes.sum() for volumes in case.volumes] == approx(run.sum(axis=(1, 2, 3)), rel=1e-3)
    assert dt.analyze_volume(run[::-1]).summary["coalescences"] == 3


@pytest.mark.parametrize("radii", [(5, 5, 5), (6, 2, 5), (4, 2, 5, 2, 4)])
def test_a_ligament_that_falls_into_many_drops_has_a_breakup_for_each_one_more(radii):
    volume = np.sum(np.power(radii, 3.0))
    places = np.linspace(24, 56, len(radii))
    bystander = Body.spheroid((10, 30, 40), 4)
    ligament = [Body.spheroid((10, 10, 40), volume ** (1 / 3), 6, (0, 0, 1))]
    row = [Body.spheroid((10, 10, x), radius) for x, radius in zip(places, radii, strict=True)]
    run = np.stack(
        [fractions((20, 40, 80), [*bodies, bystander]) for bodies in (ligament, row, row)]
    )
    for order, event in ((1, "breakup"), (-1, "coalescence")):
        drops = dt.analyze_volume(run[::order])
        assert drops.events.event.tolist() == [event] * (len(radii) - 1)
        assert drops.events.volume_ratio.to_numpy() == approx(1, abs=0.01)
        assert drops.table.track.nunique() == len(radii) + 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_bare_mask_at_either_end_does_not_make_a_run_one_of_labels(order):
    run = dt.analyze_volume(np.stack([FIELD.round(), FIELD, FIELD][::order]))
    assert "volume fraction" in run.notes[0]
    assert run.case.volumes[1].sum() == approx(FIELD.sum(), rel=1e-3)


def test_an_empty_start_or_an_empty_run():
    assert dt.analyze_volume(np.stack([0 * FIELD, FIELD, 0 * FIELD])).case.table.ND.tolist() == [
        0,
        3,
        0,
    ]
    assert "no drop was found" in dt.analyze_volume(0 * FIELD).notes


def test_the_harmonics_are_scipys():
    directions = spherical.globe(50)[0]
    polar, around = np.arccos(directions[:, 0]), np.arctan2(directions[:, 1], directions[:, 2])
    for n, m in ((0, 0), (1, 1), (2, 0), (5, -3), (10, 10)):
        expected = (
            (-1) ** m
            * special.sph_harm_y(n, abs(m), polar, around)
            * np.sqrt(4 * np.pi * (1 + (m != 0)))
        )
        assert spherical.basis(directions)[:, n * (n + 1) + m] == approx(
            expected.imag if m < 0 else expected.real
        )


@pytest.mark.parametrize(
    "meridian", [shapes.ellipse(2), shapes.ellipse(0.5), shapes.slug(0.7, 1.4, 0.56)]
)
def test_a_shape_has_one_code_in_any_pose_and_is_rebuilt_from_it(meridian, rng):
    codes = []
    for radius in (6, 9):
        body = Body((17.2, 16.6, 17), radius * meridian, rng.normal(size=3))
        drops = dt.analyze_volume(fractions((35,) * 3, [body]))
        codes.append(drops.table[["z1", "z2"]].iloc[0])
        for vertices, _ in (drops.harmonic(slice(1)), drops.reconstruct(slice(1))):
            assert np.abs(body.depth(vertices[0] - np.array(body.centre))).max() < 0.06 * radius
    assert np.linalg.norm(codes[0] - codes[1]) < 0.012 < 0.1 < np.linalg.norm(codes[0])


def test_a_ring_and_a_ligament_are_flagged_and_still_measured():
    z, y, x = np.indices((20, 44, 44)) - np.array([9.5, 21.5, 21.5])[:, None, None, None]
    ring = np.hypot(np.hypot(y, x) - 14, z) - 4
    (drop,) = dt.analyze_volume(ring).table.itertuples()
    assert drop.unfamiliar
    assert (drop.volume, drop.area) == approx(
        (2 * np.pi**2 * 14 * 16, 4 * np.pi**2 * 56), rel=0.015
    )
    thread = Body.spheroid((10, 10, 35), 6, 10, (0, 0, 1))
    assert dt.analyze_volume(fractions((20, 20, 70), [thread])).table.unfamiliar.all()


def test_the_model_trains_and_is_not_taken_for_one_of_outlines():
    trained = finish(solid_model.solid_training_steps(count=300, steps=150))
    assert trained.errors.mean() < 0.04
    with pytest.raises(dt.InputError, match="drops in 3-D"):
        dt.load_shape_model(SHIPPED / "shapes-solid.safetensors")
