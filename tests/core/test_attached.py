"""Drops on needles and surfaces: their outlines, tension and contact angles."""

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, real_data
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import ndimage

import napari_droptrack as dt
from napari_droptrack.physics.attached import GRAVITY
from napari_droptrack.physics.liquids import Liquids
from napari_droptrack.results import wording
from napari_droptrack.simulate import goniometer, targets
from napari_droptrack.simulate.goniometer import Camera

WATER = {"pixel_size": "12um", "density_difference": "998kg/m^3"}
TALL = Camera((400, 300))
WIDE = Camera((300, 420))


def tension(length_px):
    return 1e3 * 998 * GRAVITY * (length_px * 12e-6) ** 2


def cap_volume(base, angle_deg):
    height = base / 2 * np.tan(np.radians(angle_deg) / 2)
    return np.pi * height * (3 * base**2 / 4 + height**2) / 6


def cap(left, right, angle_deg, camera=WIDE, level=80):
    """A spherical cap between two contact points, whose x is from the picture's middle."""
    angle = np.radians(angle_deg)
    arc = -1j * np.exp(1j * np.linspace(-angle, angle, 200)) + 1j * np.cos(angle)
    return camera.cover((left + right) / 2 + 1j * level + arc * (right - left) / 2 / np.sin(angle))


def on_bench(cover, camera=WIDE, level=80):
    bench = camera.cover(np.array([-1, 1, 1 + 1j, -1 + 1j]) * 900 + 1j * level)
    return camera.take(1 - np.minimum(cover + bench, 1))


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.floats(0.15, 0.42), st.floats(-3, 3), st.floats(0.25, 0.6), st.booleans())
def test_a_pendant_drop_or_a_standing_bubble_gives_its_tension(bond, tilt, needle, is_bubble):
    picture, length_px = goniometer.pendant(bond, 180, Camera((400, 300), tilt), needle)
    result = dt.analyze(picture[::-1] if is_bubble else picture, **WATER)
    (drop,) = result.table.itertuples()
    assert (drop.counted, drop.attached) == (True, "needle")
    assert drop.bond_number == approx(bond, rel=0.01)
    value, lower, upper = result.figures.loc["tension_mn_per_m"].iloc[:3]
    assert lower < tension(length_px) < upper < 1.05 * value
    assert value == drop.tension_mn_per_m == approx(tension(length_px), rel=0.01)


def test_oblong_pixels_give_the_same_tension():
    picture, length_px = goniometer.pendant(0.3, 180, TALL)
    squeezed = picture.reshape(200, 2, 300).mean(axis=1)
    result = dt.analyze(squeezed, **WATER | {"pixel_size": "24um x 12um"})
    assert result.table.tension_mn_per_m.item() == approx(tension(length_px), rel=0.015)


def test_the_needle_gives_the_pixel_size_and_a_missing_quantity_is_asked_for():
    picture, length_px = goniometer.pendant(0.2, 180, TALL, needle_widths=0.5)
    result = dt.analyze(picture)
    assert "tension_mn_per_m" not in result.figures.index
    assert "the pixel size or the needle's width, and the density difference" in result.notes[0]
    result = result.with_settings(needle_width="1.08mm", density_difference="0.998 g/mL")
    assert result.calibration.pixel_um == approx(12, rel=0.005)
    assert result.table.tension_mn_per_m.item() == approx(tension(length_px), rel=0.02)
    assert wording.answer(result).startswith("1 drop on a needle, tension ")


def test_a_round_drop_says_that_it_gives_no_tension():
    result = dt.analyze(goniometer.pendant(0.015, 180, TALL)[0], **WATER)
    assert result.table.bond_number.item() == approx(0.015, abs=0.005)
    assert result.table.tension_mn_per_m.isna().all()
    assert "tension_mn_per_m" not in result.figures.index
    assert (result.verdict.level, "too round" in result.verdict.reason) == ("check", True)


def test_a_swinging_drop_gives_no_tension():
    picture = goniometer.pendant(0.3, 180, TALL)[0]
    y, x = np.indices(picture.shape)
    bent = ndimage.map_coordinates(picture, [y, x + 5 * np.sin(y / 45) * (y > 141)], order=1)
    result = dt.analyze(bent, **WATER)
    assert result.table.attached.tolist() == ["needle"]
    assert "no Young-Laplace profile fits" in result.verdict.reason


@pytest.mark.parametrize("angle", [17, 55, 90, 125, 165])
@pytest.mark.parametrize("reflectance", [0, 0.6])
def test_a_sessile_drop_has_its_angle_and_no_reflection_counts(angle, reflectance):
    camera = Camera((400, 420), tilt_deg=-2)
    result = dt.analyze(goniometer.sessile(angle, 200, camera, 0.3, reflectance))
    (drop,) = result.table.itertuples()
    assert (drop.counted, drop.attached) == (True, "surface")
    assert [drop.contact_angle_left_deg, drop.contact_angle_right_deg] == approx(
        [angle] * 2, abs=1.5
    )
    (baseline,) = result.baselines()
    assert np.degrees(np.arctan2(*np.diff(baseline, axis=0)[0])) == approx(-2, abs=0.3)


@pytest.mark.parametrize("angle", [40, 130])
def test_a_perfect_mirror_shows_only_by_the_reflection(angle):
    picture = goniometer.sessile(angle, 180, Camera((440, 300)), 0.5, reflectance=1)
    assert dt.analyze(picture).table.contact_angle_deg.item() == approx(angle, abs=1)


@pytest.mark.parametrize("angle", [35, 120])
@pytest.mark.parametrize("is_captive", [False, True])
def test_the_volume_and_the_area_are_those_of_the_cap(angle, is_captive):
    picture = on_bench(cap(-100, 80, angle))
    (drop,) = dt.analyze(picture[::-1] if is_captive else picture).table.itertuples()
    height = 90 * np.tan(np.radians(angle) / 2)
    assert [drop.base_px, drop.height_px] == approx([180, height], abs=1)
    assert drop.volume_px3 == approx(cap_volume(180, angle), rel=0.015)
    assert drop.surface_px2 == approx(np.pi * (90**2 + height**2), rel=0.015)


def glossy(angle, surface, reflection):
    """A cap on a surface, with their shares of the lamp's light and that of its reflection."""
    drop = cap(-90, 90, angle, level=30)
    below = np.arange(300)[:, None] >= 180
    mirrored = np.roll(drop[::-1], 60, axis=0) * below
    return WIDE.take(np.where(below, surface + (reflection - surface) * mirrored, 1 - drop))


@pytest.mark.parametrize("angle", [45, 88, 93, 115])
@pytest.mark.parametrize(("surface", "reflection"), [(0.55, 0.25), (0.75, 0.3), (1, 0.55)])
def test_a_dim_reflection_is_no_part_of_the_drop(angle, surface, reflection):
    table = dt.analyze(glossy(angle, surface, reflection)).table
    assert table.contact_angle_deg[table.counted].item() == approx(angle, abs=1.5)


@pytest.mark.parametrize("angle", [30, 120])
def test_a_thin_slide_with_light_below_it_is_a_surface(angle):
    slide = WIDE.cover(np.array([-900, 900, 900 + 6j, -900 + 6j]) + 80j)
    table = dt.analyze(WIDE.take(1 - np.minimum(slide + cap(-80, 80, angle), 1))).table
    assert table.contact_angle_deg.item() == approx(angle, abs=1)


def test_a_small_drop_beside_a_large_one_has_its_own_angle():
    table = dt.analyze(on_bench(cap(-190, 30, 80) + cap(110, 180, 60))).table
    assert table.contact_angle_deg.tolist() == approx([80, 60], abs=2)


@pytest.mark.parametrize("has_holder", [False, True])
def test_little_of_the_needle_need_show(has_holder):
    picture, length_px = goniometer.pendant(0.2, 180, TALL, needle_widths=0.5)
    mouth = np.argmax((picture < 100).sum(axis=1) > 92)
    picture[: mouth - 45] = 20
    result = dt.analyze(picture if has_holder else picture[mouth - 16 :], **WATER)
    assert result.table.tension_mn_per_m.item() == approx(tension(length_px), rel=0.01)


def test_the_interval_covers_pixels_that_are_not_quite_square():
    picture, length_px = goniometer.pendant(0.3, 180, TALL)
    result = dt.analyze(picture, **WATER | {"pixel_size": "12um x 12.12um"})
    value, lower, _ = result.figures.loc["tension_mn_per_m"].iloc[:3]
    assert lower < tension(length_px) < value / 1.03


def test_a_shaking_camera_makes_nothing_advance():
    movie = [on_bench(cap(-80 + x, 80 + x, 70)) for x in 2.5 * np.sin(np.arange(40) / 2)]
    assert "advancing_angle_deg" not in dt.analyze(np.stack(movie)).figures.index


@pytest.mark.parametrize("angle", [87, 91, 95])
def test_the_front_edge_of_a_mirror_is_not_the_baseline(angle):
    picture = goniometer.sessile(angle, 240, Camera((360, 420)), 0.5, reflectance=1, horizon_px=45)
    assert dt.analyze(picture).table.contact_angle_deg.item() == approx(angle, abs=2)


def lopsided(shift):
    """Two arcs that meet at their tops, with angles of 110° on the left and 50° on the right."""
    sides = []
    for angle, turns in ((110, np.linspace(-1, 0, 99)), (50, np.linspace(0, 1, 99))):
        radius = 70 / (1 - np.cos(np.radians(angle)))
        sides.append(1j * radius * (1 - np.exp(1j * np.radians(angle) * turns)))
    return on_bench(WIDE.cover(np.concatenate(sides) + shift + 10j))


def test_a_sliding_drop_has_its_advancing_and_receding_angles_and_its_speed():
    result = dt.analyze(np.stack([lopsided(20 - 4 * frame) for frame in range(30)]), fps=50)
    figures = result.figures.value
    assert figures[["contact_angle_left_deg", "contact_angle_right_deg"]].tolist() == approx(
        [110, 50], abs=2
    )
    assert figures[["advancing_angle_deg", "receding_angle_deg"]].tolist() == approx(
        [110, 50], abs=2
    )
    assert figures.sliding_speed_px_per_frame == approx(4, rel=0.01)
    assert "bond_number" not in figures


def test_a_fed_drop_advances_and_recedes_while_a_pinned_time_does_not_count():
    needle = WIDE.cover(np.array([-12 - 900j, 12 - 900j, 12 + 60j, -12 + 60j]))
    course = [(base, 100) for base in range(60, 90, 3)] + [
        (90, angle) for angle in range(100, 60, -2)
    ]
    course += [(base, 60) for base in range(90, 60, -3)]
    movie = [on_bench(np.maximum(cap(-half, half, angle), needle)) for half, angle in course]
    result = dt.analyze(np.stack(movie))
    assert result.table.contact_angle_deg.tolist() == approx([angle for _, angle in course], abs=2)
    figures = result.figures.value
    assert [figures.advancing_angle_deg, figures.receding_angle_deg] == approx([100, 60], abs=1.5)
    assert "sliding_speed_px_per_frame" not in figures


def test_a_movie_gives_the_tension_over_time_as_its_frames_alone_would():
    films = [
        goniometer.pendant(bond, 180, Camera((400, 300), seed=seed))
        for seed, bond in enumerate(np.linspace(0.2, 0.23, 40))
    ]
    result = dt.analyze(np.stack([picture for picture, _ in films]), **WATER)
    truth = [tension(length_px) for _, length_px in films]
    assert result.table.tension_mn_per_m.tolist() == approx(truth, rel=0.006)
    ends = result.figures.value[["start_tension_mn_per_m", "end_tension_mn_per_m"]]
    assert ends.tolist() == approx([truth[0], truth[-1]], rel=0.006)
    assert "tension falling from" in wording.answer(result)


def test_a_drop_that_lets_go_is_a_free_one_and_keeps_the_tension_of_its_profile():
    camera = Camera((640, 300))
    hanging, length_px = goniometer.pendant(0.2, 180, camera)
    mouth = np.argmax((hanging < 100).sum(axis=1) > 80)
    needle = np.where(np.arange(640)[:, None] < mouth, hanging, 215)
    falling = [
        np.minimum(needle, targets.draw((640, 300), [(y, 150, 92)], "dark"))
        for y in range(350, 450, 10)
    ]
    result = dt.analyze(np.stack([hanging + np.uint8(k) for k in range(6)] + falling), **WATER)
    (track,) = result.tracks.query("counted").itertuples()
    assert (track.pictures, pd.isna(track.attached)) == (16, True)
    value, lower, upper, _, basis = result.figures.loc["tension_mn_per_m"]
    assert lower < tension(length_px) < upper < 1.02 * value
    assert "Young-Laplace" in basis


def test_a_drop_that_lands_in_mid_movie_is_attached_from_then_on():
    movie = [
        on_bench(0 if frame < 45 else cap(-60, 60, 70), Camera((300, 420), seed=frame))
        for frame in range(70)
    ]
    table = dt.analyze(np.stack(movie)).table
    assert table.frame[table.attached.notna()].tolist() == list(range(45, 70))


def test_a_free_drop_beside_an_attached_one_counts_too():
    free = WIDE.cover(120 - 70j + 25 * np.exp(1j * np.linspace(0, 2 * np.pi, 99)))
    table = dt.analyze(on_bench(cap(-150, 0, 80) + free)).table.query("counted")
    assert table.attached.isna().tolist() == [True, False]
    assert table.diameter_px.iloc[0] == approx(50, abs=1)


def test_the_lower_edge_is_a_surface_only_where_no_free_drop_shows():
    alone = WIDE.take(1 - cap(-80, 80, 60, level=150))
    result = dt.analyze(alone)
    assert result.table.contact_angle_deg.item() == approx(60, abs=1)
    assert "lower edge" in result.verdict.reason
    falling = [targets.draw((200, 160), [(y, 80, 35)], "dark") for y in range(60, 235, 5)]
    assert dt.analyze(np.stack(falling)).table.attached.isna().all()


def stretched():
    return targets.draw((240, 360), [(120, 180, 50, 2.5, 0)], "dark")


def stacked_pair():
    return targets.draw((300, 240), [(105, 120, 55), (195, 120, 55)], "dark").clip(50)


def against_a_channel_wall():
    wall = WIDE.cover(np.array([-1, 1, 1 - 1j, -1 - 1j]) * 900 - 90j)
    return on_bench(cap(-25, 25, 155) + wall)


@pytest.mark.parametrize("draw", [stretched, stacked_pair, against_a_channel_wall])
def test_a_free_drop_is_not_attached(draw):
    result = dt.analyze(draw())
    assert result.table.attached.isna().all()
    assert "physics" not in result.summary


def test_the_search_can_be_switched_off():
    assert dt.analyze(on_bench(cap(-60, 60, 140)), find_attached=False).table.attached.isna().all()


def test_a_given_baseline_overrules_the_one_that_is_found():
    picture = on_bench(cap(-100, 100, 90))
    raised = ((179.5, 400), (179.5, 30))  # by half of the radius
    (drop,) = dt.analyze(picture, baseline=raised).table.itertuples()
    assert drop.contact_angle_deg == approx(60, abs=0.7)


@pytest.mark.parametrize("turn", [1, -1])
def test_a_given_baseline_finds_a_drop_that_meets_an_unseen_mirror_squarely(turn):
    picture = goniometer.sessile(88, 200, WIDE, 0.1, reflectance=1)
    assert dt.analyze(picture).table.attached.isna().all()
    level = np.argmax((picture < 100).sum(axis=1))
    (drop,) = dt.analyze(picture, baseline=((level, 0), (level, 99))[::turn]).table.itertuples()
    assert (drop.contact_angle_deg, drop.y_px < level) == (approx(88, abs=3), True)


def test_the_physics_is_saved_exported_and_compared(tmp_path):
    results = {
        name: dt.analyze(goniometer.pendant(bond, 180, TALL)[0], **WATER)
        for name, bond in (("a", 0.2), ("b", 0.3))
    }
    dt.export(results["a"], tmp_path, also="report")
    assert (tmp_path / "residuals.png").exists()
    assert "Young-Laplace" in (tmp_path / "report.html").read_text("utf-8")
    assert dt.load_project(tmp_path / "analysis.droptrack").table.equals(results["a"].table)
    study = dt.compare(results)
    assert study.table.tension_mn_per_m.tolist() == [
        r.table.tension_mn_per_m.item() for r in results.values()
    ]
    assert "tension" in study.readable()


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        *(
            ("density_difference", text, 998)
            for text in ("998kg/m^3", "998 kg/m³", "998 kg m-3", "0.998g/cm3", "0.998 g/ml")
        ),
        *(
            ("outer_viscosity", text, 0.05)
            for text in ("50cP", "50 mPa·s", "50mPa.s", "0.05 Pa s", "50mPas")
        ),
        *(("tension", text, 0.072) for text in ("72mN/m", "72 dyn/cm")),
    ],
)
def test_a_quantity_is_read_as_people_type_it(name, text, value):
    assert getattr(Liquids.parse(**{name: text}), name) == approx(value)


@pytest.mark.parametrize("text", ["998", "998mm", "-1kg/m^3", "0,998 g/mL", "1 m^9^9^9", "1 kg//m"])
def test_a_mistyped_quantity_is_refused_by_name(text):
    with pytest.raises(dt.InputError, match="density_difference: cannot read"):
        dt.analyze(np.zeros((20, 20)), density_difference=text)


@real_data
@pytest.mark.parametrize(
    "path", sorted((SHARED / "images/attached").glob("*")), ids=lambda p: p.stem
)
def test_each_real_picture_has_its_one_attached_drop(path):
    result = dt.analyze(path)
    assert result.table.attached.notna().sum() == len(result.table) == result.source.frames
    assert result.summary["count"] == 1


@real_data
@pytest.mark.parametrize(
    "name", ["sim_lbm_cahn_hilliard/frame_00119.png", "wild_movies/growing_on_emitter.mp4"]
)
def test_no_attached_drop_is_invented_in_real_silhouettes(name):
    assert dt.analyze(SHARED / "images" / name).table.attached.isna().all()
