"""A 3-D run is a result like any other: corrected, saved, reopened, exported and compared."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.results import wording
from napari_droptrack.simulate import solids
from napari_droptrack.simulate.solids import Body, fractions
from napari_droptrack.workflows.volumes import surfaces_at

RADII = (3, 4, 5)


def three_drops(scale=1.0, times=4):
    """They move 1, 2 and 0 cells a step along X."""
    starts = zip((6, 16, 29), (1, 2, 0), RADII, strict=True)
    paths = [
        [Body.spheroid((8, y, 8 + speed * t), scale * radius) for t in range(times)]
        for y, speed, radius in starts
    ]
    return np.stack([fractions((16, 37, 24), bodies) for bodies in zip(*paths, strict=True)])


def write(path, fields):
    """With cells of 2 µm, 0.5 s apart."""
    metadata = {"axes": "TZYX", "unit": "um", "spacing": 2, "finterval": 0.5}
    tifffile.imwrite(
        path, np.float32(fields), imagej=True, resolution=(0.5, 0.5), metadata=metadata
    )
    return path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return dt.analyze_volume(write(tmp_path_factory.mktemp("run") / "run.tif", three_drops()))


def of_track(run, track):
    return run.table.droplet[run.table.track == track]


def test_it_has_figures_and_tracks(run):
    assert isinstance(run, dt.Result)
    diameters = 4 * np.array(RADII)
    figures = run.figures
    assert figures.value["d32_um"] == approx((diameters**3).sum() / (diameters**2).sum(), rel=0.01)
    assert figures.value["total_area_um2"] == approx(np.pi * (diameters**2).sum(), rel=0.03)
    assert (figures.unit["total_area"], figures.basis["count"]) == ("µm²", "at the last time")
    tracks = run.tracks.sort_values("diameter")
    assert tracks.diameter_um.tolist() == approx(diameters, rel=0.01)
    assert tracks.velocity.tolist() == approx([4, 8, 0], abs=0.05)
    assert wording.answer(run).startswith("3 drops, 16.0 µm across, CV 25.")
    assert json.loads(json.dumps(run.summary))["sizes"]["d10"] == approx(16, rel=0.01)


def test_a_track_has_its_true_velocity_through_a_periodic_side():
    field = fractions((12, 14, 20), [Body.spheroid((6, 7, 10), 3)])
    fields = np.stack([np.roll(field, 2 * step, 2) for step in range(14)])
    (track,) = dt.analyze_volume(fields, periodic="x", spacing=(1e-3,) * 3).tracks.itertuples()
    assert (track.travel, track.velocity) == approx((0.026, 0.002), rel=0.01)


def test_a_deletion_changes_the_figures_the_case_and_the_surfaces_and_can_be_undone(run):
    smallest = run.tracks.track[run.tracks.volume.idxmin()]
    corrected = run.without(of_track(run, smallest))
    assert corrected.figures.value[["count", "d10_um"]].tolist() == approx([2, 18], rel=0.01)
    assert corrected.case.table.ND.tolist() == [2] * 4
    assert smallest not in corrected.tracks.track.tolist()
    centres = [surface.vertices.mean(axis=0) for surface in surfaces_at(corrected, 2)]
    rows = corrected.table.iloc[corrected.rows(2)]
    assert np.array(centres) == approx(rows[["z", "y", "x"]].to_numpy(), abs=0.3)
    assert corrected.harmonic(corrected.rows(2))[0].mean(axis=1) == approx(
        np.array(centres), abs=0.3
    )
    pd.testing.assert_frame_equal(corrected.with_edits(()).table, run.table)


def test_kinds_cuts_and_joins(run):
    assert run.with_kind([0], "debris").summary["count"] == 2
    cut = run.cut_track(0, 2)
    assert cut.tracks.first_frame.tolist() == [0, 0, 0, 2]
    assert cut.join_tracks(0, 3).table.track.equals(run.table.track)
    with pytest.raises(dt.InputError, match="both are in frame 0"):
        run.join_tracks(0, 1)
    with pytest.raises(dt.InputError, match="lies within no other"):
        run.with_kind([0], "content")


def test_an_event_goes_with_a_deleted_party():
    run = dt.analyze_volume(np.stack([*solids.dispersion(14)]))
    corrected = run.without(of_track(run, run.events.part_2[0]))
    assert (run.summary["breakups"], corrected.summary["breakups"]) == (3, 2)


def test_leaving_out_needs_no_new_run_but_the_phase_does(run):
    assert run.with_settings(leave_out="largest").figures.value["d10_um"] == approx(14, rel=0.01)
    with pytest.raises(dt.InputError, match="phase, analyse"):
        run.with_settings(phase="low")


def test_a_project_reopens_whole_and_finds_its_field_again(tmp_path):
    (tmp_path / "here").mkdir()
    run = dt.analyze_volume(write(tmp_path / "here/run.tif", three_drops()), periodic="x")
    run = run.without([1]).cut_track(0, 2)
    dt.save_project(run, tmp_path / "here/run.droptrack")
    shutil.move(tmp_path / "here", tmp_path / "there")
    reopened = dt.load_project(tmp_path / "there/run.droptrack")
    for name in ("table", "tracks", "figures"):
        pd.testing.assert_frame_equal(getattr(reopened, name), getattr(run, name))
    assert (reopened.edits, reopened.settings) == (run.edits, run.settings)
    assert reopened.summary == run.summary
    assert np.array_equal(reopened.reconstruct()[0], run.reconstruct()[0])
    assert np.array_equal(reopened.descriptors(), run.descriptors())
    assert len(surfaces_at(reopened, 0)) == 2

    write(tmp_path / "there/run.tif", three_drops(0.9))
    with pytest.raises(dt.InputError, match="no longer holds the drops"):
        surfaces_at(reopened, 0)


@pytest.mark.parametrize("fields", [np.zeros((2, 6, 7, 8)), three_drops(times=1)[0]])
def test_an_empty_run_and_a_single_time_export_and_reopen(fields, tmp_path):
    run = dt.analyze_volume(fields)
    dt.export(run, tmp_path, also="report")
    assert dt.load_project(tmp_path / "analysis.droptrack").summary == run.summary


def test_a_campaign_of_runs_ends_with_their_comparison(droptrack, tmp_path):
    scales = {"slow": 1, "brisk": 0.8, "fast": 0.64}
    paths = [write(tmp_path / f"{name}.tif", three_drops(scales[name], 2)) for name in scales]
    (tmp_path / "speeds.csv").write_text("file,speed\nslow.tif,1\nbrisk.tif,2\nfast.tif,4\n")
    options = "--conditions", tmp_path / "speeds.csv", "--also", "report", "--out", tmp_path / "out"
    status, said, _ = droptrack("volumes", *paths, *options)
    assert (status, "d10 against speed: exponent -0.32" in said) == (0, True)
    table = pd.read_csv(tmp_path / "out/comparison.csv")
    assert table.d10_um.tolist() == approx([16, 12.8, 10.24], rel=0.01)
    report = (tmp_path / "out/fast/report.html").read_text()
    assert ("3 drops, 10." in report, "networks" in report) == (True, False)
    assert len(dt.read_cases(tmp_path / "out")) == 3
    assert "no export 'rois'" in droptrack("volumes", paths[0], "--also", "rois", *options[-2:])[2]


@pytest.mark.parametrize(
    "call",
    [
        dt.labels,
        dt.train_shape_model,
        lambda run: dt.teach_segmenter([run]),
        lambda run: dt.teach_contents([run]),
        lambda run: dt.add_at(run, (3, 3)),
    ],
)
def test_what_needs_outlines_says_so(call, run):
    with pytest.raises(dt.InputError, match="is a 3-D run"):
        call(run)


def test_an_export_keeps_the_corrections_of_another_run_in_metres(tmp_path):
    for scale in (1, 0.9):
        run = dt.analyze_volume(three_drops(scale, 1), spacing=(2e-6, 1e-6, 1e-6))
        dt.export(run.without([0]), tmp_path, overwrite=True)
    kept = dt.load_project(tmp_path / "corrected_1.droptrack")
    assert kept.table.volume.sum() == approx(run.table.volume[1:].sum() / 0.9**3, rel=0.01)


def test_a_folder_without_its_project_is_not_left_out_of_a_comparison(run, tmp_path):
    for name in "ab":
        dt.export(run, tmp_path / name)
    (tmp_path / "a/analysis.droptrack").unlink()
    with pytest.raises(dt.InputError, match="a has tables but no analysis"):
        dt.compare(tmp_path)


def test_runs_without_a_unit_are_compared_with_a_note():
    run = dt.analyze_volume(three_drops(times=1))
    assert dt.compare({"a": run, "b": run}).notes == [
        "a, b: no unit of length is stated, so all are taken to have the same"
    ]


def test_a_run_is_compared_with_pictures_only_in_a_shared_unit(run, train_result):
    movie = train_result.with_settings(pixel_size="2um")
    conditions = {"run": {"speed": 1}, "other": {"speed": 2}}
    study = dt.compare({"run": run, "other": movie}, conditions)
    assert study.points("d10", "speed")[1].y.tolist() == approx([16, 80], rel=0.02)
    for other in (train_result, dt.analyze_volume(three_drops(times=1))):
        with pytest.raises(dt.InputError, match="unlike units: calibrate other"):
            dt.compare({"run": run, "other": other}, conditions).points("d10", "speed")
