"""What each outline is, on outlines and pictures whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import circle, tracked
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.kinds import satellites
from napari_droptrack.outlines import geometry
from napari_droptrack.plots import droplets, shapes
from napari_droptrack.results import wording
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.simulate import movies
from napari_droptrack.simulate.targets import draw
from napari_droptrack.support.progress import finish
from napari_droptrack.workflows.analysis import drawn_outline_steps

EQUAL = [(40 + 60 * row, 40 + 60 * column, 20) for row in range(3) for column in range(4)]
TINY = [(70 + 60 * row, 70 + 60 * column, 4) for row in range(2) for column in range(3)]


def drawn(discs, side=600, **settings):
    found = [Segmentation.certain(geometry.resample([circle(*disc) for disc in discs]))]
    frames = Frames.blank("drawn", 1, (side, side))
    return finish(drawn_outline_steps(found, frames, dt.AnalysisSettings(**settings)))


def satellite_limit(diameters, confidence=1.0):
    objects = pd.DataFrame({"diameter_px": diameters, "confidence": confidence})
    return satellites.satellite_limit(objects)


def kinds(result):
    return result.table.kind.value_counts().loc[lambda counts: counts > 0].to_dict()


def test_satellites_stand_beside_the_main_peak():
    result = dt.analyze(draw((200, 260), EQUAL + TINY))
    summary = result.summary
    assert kinds(result) == {"droplet": 12, "satellite": 6}
    assert (summary["count"], summary["satellites"]) == (12, 6)
    assert summary["sizes"]["cv"] < 0.01
    assert summary["satellite_sizes"]["d10_px"] == approx(8, abs=0.4)
    assert summary["sizes_with_satellites"]["count"] == 18
    assert "6 satellites" in wording.headline(result)
    assert "CV with them" in wording.as_text(result)

    included = result.with_settings(count_satellites=True)
    assert included.table.counted.all()
    assert included.summary["sizes"]["d10_px"] == summary["sizes_with_satellites"]["d10_px"]


@given(st.integers(0, 1000), st.integers(30, 400), st.floats(0.35, 0.9))
def test_a_broad_distribution_has_no_satellites(seed, count, spread):
    assert satellite_limit(np.random.default_rng(seed).lognormal(3.3, spread, count)) == 0


@given(st.integers(0, 1000), st.integers(1, 300), st.floats(0, 0.1), st.floats(0.05, 3))
def test_satellites_are_told_from_any_narrow_peak(seed, count, cv, per_drop):
    rng = np.random.default_rng(seed)
    main = 60 * (1 + cv * rng.uniform(-1.7, 1.7, count))
    small = rng.uniform(5, 11, int(per_drop * count) + 1)
    assert small.max() < satellite_limit(np.append(main, small)) < main.min()


@pytest.mark.parametrize("giant", [3, 8, 25])
def test_one_giant_does_not_make_satellites_of_an_emulsion(giant, rng):
    emulsion = rng.normal(30, 1, 60)
    assert 7 < satellite_limit(np.r_[emulsion, 30 * giant, 5, 6, 7]) < emulsion.min()


def test_doubtful_dust_of_one_size_is_no_emulsion(rng):
    assert satellite_limit(np.append(rng.normal(20, 1, 150), 500), confidence=0.7) == 250


def test_a_few_drops_of_unlike_sizes_all_count():
    assert satellite_limit(np.array([100.0, 24, 16, 12, 9, 7, 5, 5])) == 0


def suspension(rng):
    """Twelve large drops, and small ones anywhere."""
    large = [
        (100 + 200 * row, 75 + 150 * column, 40 + 2 * column + 8 * row)
        for row in range(3)
        for column in range(4)
    ]
    small = np.column_stack([rng.uniform(20, 580, (200, 2)), rng.lognormal(2.1, 0.4, 200).clip(4)])
    return large, small.tolist()


def test_a_drop_in_front_of_another_is_a_droplet(rng):
    large, small = suspension(rng)
    del small[117]  # it fits so snugly within another that it is a core
    table = drawn(large + small).table
    assert table.inside.notna().sum() > 20
    assert table.counted.all()
    assert table.inner_count.sum() == 0


def test_cells_among_drops_of_their_size_are_content(rng):
    large, small = suspension(rng)
    clear = [
        (y, x, r) for y, x, r in small if all(np.hypot(y - b, x - a) > c + r for b, a, c in large)
    ]
    cells = [(y + shift, x, 8) for y, x, _ in large for shift in (-15, 15)]
    table = drawn(large + cells + clear).table
    assert (table.kind[12:36] == "content").all()
    assert table.inner_count[:12].tolist() == [2] * 12


def test_a_size_filter_leaves_contents_in_their_droplets():
    discs = [(100, 100, 50), (90, 90, 4), (300, 300, 15), (300, 300, 4), (500, 500, 4)]
    table = drawn(discs, min_diameter_px=40).table
    assert table.droplet.tolist() == [0, 1]
    assert table.inner_count.tolist() == [1, 0]
    assert drawn(discs, max_diameter_px=20).table.counted.tolist() == [True] * 3


def test_a_droplet_added_by_hand_counts_at_any_size():
    picture = draw((200, 260), EQUAL)
    assert dt.analyze(picture).adding(0, circle(70, 70, 4), picture).summary["count"] == 13


@pytest.fixture(scope="module")
def cluttered():
    """A train with a satellite behind each drop and a cell in each, and a speck at rest."""
    motion = movies.train(30, variation=0)
    rows = [*zip(motion.frame, motion.identity, motion.outlines, strict=True)]
    for frame, _, outline in list(rows):
        y, x = outline.mean(axis=0)
        rows += [(frame, -1, circle(y, x - 40, 4, 200)), (frame, -2, circle(y + 5, x, 5, 200))]
    rows += [(frame, -3, circle(20, 200, 6, 200)) for frame in range(30)]
    result, identity = tracked(movies.Motion.of(motion.shape, 30, sorted(rows, key=lambda r: r[0])))
    return result, identity


def test_every_view_of_a_movie_uses_the_one_decision(cluttered):
    result, identity = cluttered
    table, drops = result.table, identity >= 0
    assert (table.counted == drops).all()
    assert [set(table.kind[identity == number]) for number in (-1, -3)] == [
        {"satellite"},
        {"debris"},
    ]
    assert table.spacing_px.dropna().to_numpy() == approx(80, abs=0.1)
    assert result.summary["flow"]["frequency_per_frame"] == approx(12 / 80)
    assert result.summary["count"] == len(set(identity[drops]))
    plotted = droplets.measure(Figure().subplots(), table, "diameter_px", "frame")
    mapped = shapes.shape_map(
        Figure().subplots(), table, result.model.decode, result.model.landmarks
    )
    assert plotted.droplet.tolist() == mapped.droplet.tolist() == table.droplet[drops].tolist()


def test_a_case_keeps_its_satellites(cluttered):
    result, _ = cluttered
    wanted = result.table.kind.isin(["droplet", "satellite"]).groupby(result.table.frame).sum()
    assert dt.to_case(result).table.ND.tolist() == wanted.tolist()
    assert wanted.min() > result.table.counted.groupby(result.table.frame).sum().max()


def test_what_rests_is_a_drop_only_if_it_looks_like_those_that_move():
    bolts = draw((170, 300), [(130, 50, 15), (125, 130, 32)], "dark", noise=0) / 200
    resting = [(130, 220, 15), (130, 270, 4)]
    movie = [
        bolts * draw((170, 300), [*resting, *((40, x + 6 * t, 15) for x in (30, 110))], seed=t)
        for t in range(20)
    ]
    table = dt.analyze(np.stack(movie)).table.query("frame == 10 and y_px > 80")
    assert table.sort_values("x_px").kind.tolist() == ["debris", "debris", "droplet", "debris"]


@pytest.mark.parametrize(("resting", "radius"), [(EQUAL, 7), (EQUAL[:1], 3)])
def test_something_small_that_passes_does_not_make_debris_of_resting_drops(resting, radius):
    rows = [(t, i, circle(*disc, 200)) for t in range(20) for i, disc in enumerate(resting)]
    rows += [(t, 99, circle(10, 20 + 4 * t, radius, 200)) for t in range(20)]
    result, _ = tracked(movies.Motion.of((200, 260), 20, sorted(rows, key=lambda row: row[0])))
    assert result.summary["count"] == len(resting)
    assert result.summary["sizes"]["d10_px"] == approx(40, abs=0.1)


def moving(discs, frames=20, **settings):
    """From (y, x, radius, speed)."""
    rows = [
        (t, index, circle(y, x + speed * t, radius, 200))
        for t in range(frames)
        for index, (y, x, radius, speed) in enumerate(discs)
    ]
    return tracked(movies.Motion.of((400, 700), frames, rows), **settings)[0]


def test_large_drops_in_a_slow_flow_are_not_at_rest():
    radii = np.geomspace(5, 45, 12)
    discs = [(60 + 130 * (i // 4), 60 + 130 * (i % 4), r, 1) for i, r in enumerate(radii)]
    result = moving([*discs, (380, 600, 1.2, 0)])
    assert (result.summary["count"], result.summary["debris"]) == (12, 1)


def test_a_resting_emulsion_is_not_debris_for_the_larger_drops_that_pass():
    resting = [(30 + 30 * (i // 15), 30 + 40 * (i % 15), 10, 0) for i in range(45)]
    assert moving(resting + [(300, 30 + 70 * i, 20, 8) for i in range(5)]).summary["count"] == 50


def test_many_doubtful_parts_of_a_rig_are_no_layer_of_drops_even_beside_swimming_specks():
    rig = [(200 + 90 * (i // 7), 50 + 90 * (i % 7), 20 + 2 * i, 0) for i in range(14)]
    result = moving([(50, 30, 15, 8), *((100, 30 + 70 * i, 3, 8) for i in range(3)), *rig])
    table = result.findings.table
    findings = replace(
        result.findings, table=table.assign(confidence=np.where(table.y_px < 60, 0.95, 0.7))
    )
    assert PictureResult(findings, result.settings, dt.load_shape_model).summary["count"] == 1


def test_a_short_and_doubtful_track_is_debris():
    result = moving([(100, 30 + 70 * i, 15, 8) for i in range(3)] + [(300, 30, 15, 8)])
    table = result.findings.table
    confidence = np.where(table.y_px < 200, 1, np.where(table.frame < 5, 0.7, 0.5))
    findings = replace(result.findings, table=table.assign(confidence=confidence))
    doubted = PictureResult(findings, result.settings, dt.load_shape_model)
    assert doubted.tracks.kind.tolist() == ["droplet"] * 3 + ["debris"]


def test_doubtful_marks_in_a_picture_with_no_clear_drop_are_debris():
    result = drawn([(100, 100, 7), (200, 300, 8)])
    findings = replace(result.findings, table=result.findings.table.assign(confidence=0.65))
    assert kinds(PictureResult(findings, result.settings, dt.load_shape_model)) == {"debris": 2}


def test_dust_does_not_make_fast_drops_fleeting():
    rows = [(t, -1, circle(10, 50 * i + 20, 3, 200)) for t in range(40) for i in range(6)]
    rows += [(t + s, t, circle(60, 100 + 12 * s, 15, 200)) for t in range(2, 38, 8) for s in (0, 1)]
    result, _ = tracked(movies.Motion.of((100, 400), 40, sorted(rows, key=lambda row: row[0])))
    assert result.summary["count"] == 5


def test_a_speck_at_rest_is_debris_without_tracks_and_under_a_size_filter():
    discs = [(100, 30 + 70 * i, 15 + 0.1 * i, 8) for i in range(6)] + [(300, 300, 8, 0)]
    assert moving(discs, track=False).summary["sizes"]["cv"] < 0.02
    assert moving(discs, min_diameter_px=12).summary["count"] == 6


@pytest.mark.parametrize(("count", "diameter", "giants"), [(10, 20, 1), (40, 20, 4), (120, 9, 1)])
def test_equal_drops_beside_a_bubble_are_the_sample(count, diameter, giants):
    assert satellite_limit([diameter] * count + [130] * giants) == 0


def test_each_sample_of_a_folder_keeps_its_own_drops():
    samples = [[50] * 12 + [8] * 10, [28] * 18, [9] * 18, [15] * 17 + [30]]
    objects = pd.DataFrame({"diameter_px": np.concatenate(samples), "confidence": 1.0})
    stills = pd.Series(np.repeat(range(4), list(map(len, samples))))
    small = objects.diameter_px < stills.map(satellites.limits_by_still(objects, stills).likely)
    assert small.groupby(stills).sum().tolist() == [10, 0, 0, 0]


def folder_of(path, pictures):
    for name, drops in pictures.items():
        Image.fromarray(draw((200, 260), drops).astype(np.uint8)).save(path / f"{name}.png")
    return path


def test_a_folder_decides_on_all_its_pictures_and_reports_each(tmp_path, droptrack):
    (folder := tmp_path / "in").mkdir()
    folder_of(folder, {"full": EQUAL + TINY, "nearly_empty": [(20, 20, 4), (90, 30, 4)]})
    stills = dt.analyze(folder).stills.set_index("file")
    assert stills["count"].to_dict() == {"full.png": 12, "nearly_empty.png": 0}
    assert stills.satellites.tolist() == [6, 2]
    assert stills.d10_px["full.png"] == approx(40, abs=0.3)
    status, printed, _ = droptrack("analyze", folder, "--out", tmp_path / "out")
    assert status == 0
    assert "nearly_empty.png" in printed
    assert (tmp_path / "out" / "stills.csv").read_text().splitlines()[1].startswith("full.png,12,")


def test_a_sample_of_small_drops_in_a_folder_is_not_the_others_satellites(tmp_path):
    pictures = {"coarse": [(100, 65, 55), (100, 190, 55)], "fine": [(y, x, 8) for y, x, _ in EQUAL]}
    assert dt.analyze(folder_of(tmp_path, pictures)).stills["count"].tolist() == [2, 12]


def test_a_mark_in_the_same_place_on_every_still_is_debris(tmp_path):
    pictures = {
        name: [(170, 230, 11), *((y + 7 * shift, x + 9 * shift, r) for y, x, r in EQUAL[:3])]
        for shift, name in enumerate("abcd")
    }
    assert kinds(dt.analyze(folder_of(tmp_path, pictures))) == {"droplet": 12, "debris": 4}
