"""Projects and models. The files in tests/stored were written by each format's first release."""

import errno
import json
import os
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, circle, growth_cases
from pytest import approx
from safetensors import numpy as tensors

import napari_droptrack as dt
from napari_droptrack.io.models import container
from napari_droptrack.results.pictures import links

STORED = ROOT / "tests" / "stored"


@pytest.fixture
def corrected(train_result, train_movie):
    result = train_result.with_settings(pixel_size="2um", fps=100, min_diameter_px=3)
    result = (
        result.without([2]).adding(1, circle(12, 50, 8), train_movie[1]).with_kind([3], "debris")
    )
    return result.cut_track(1, 3).cut_track(1, 1).join_tracks(1, result.tracks.track.max() + 1)


def test_a_project_reopens_whole_without_linking_again(corrected, tmp_path, monkeypatch):
    dt.save_project(corrected, tmp_path / "a.droptrack")
    monkeypatch.setattr(links, "link", None)
    again = dt.load_project(tmp_path / "a.droptrack")
    pd.testing.assert_frame_equal(again.table, corrected.table)
    pd.testing.assert_frame_equal(again.tracks, corrected.tracks)
    assert again.edits == corrected.edits
    assert np.array_equal(again.reconstruct(), corrected.reconstruct())
    assert (again.settings, again.summary["deleted_by_hand"]) == (corrected.settings, 1)


def test_a_project_finds_pictures_that_moved_with_it(train_movie, tmp_path):
    (folder := tmp_path / "before").mkdir()
    np.save(folder / "a.npy", train_movie[0])
    dt.export(dt.analyze(folder / "a.npy"), folder / "out")
    moved = folder.rename(tmp_path / "after")
    assert dt.load_project(moved / "out" / "analysis.droptrack").source.path == str(moved / "a.npy")


def test_format_1_opens():
    project = dt.load_project(STORED / "project-1.droptrack")
    assert project.tracks.velocity_um_per_s.dropna().to_numpy() == approx(2400, rel=0.01)
    assert (project.summary["added_by_hand"], project.summary["deleted_by_hand"]) == (1, 1)
    whole = ~project.table.border
    assert np.abs(project.reconstruct() - project.contours)[whole].max() < 0.5
    shape_model = dt.load_shape_model(STORED / "shapes-1.safetensors")
    assert shape_model.encode(project.contours) == approx(
        project.table[["z1", "z2"]].to_numpy(), abs=1e-3
    )
    expected = json.loads((STORED / "forecasts-1.json").read_text())
    for name, last_step in expected.items():
        made = dt.load_forecaster(STORED / name).forecast(growth_cases(1, seed=1)[0], 10)
        assert made.values[-1, 0] == approx(last_step[1], rel=1e-3)
        assert made.lower[-1, 0] < made.truth[-1, 0] < made.upper[-1, 0]


def test_format_1_keeps_its_tracks_where_a_size_filter_hid_the_contents():
    project = dt.load_project(STORED / "project-1-filtered.droptrack")
    drops, cells = (project.table.query(f"kind == '{kind}'") for kind in ("droplet", "content"))
    assert drops.track.tolist() == [0, 1] * 6
    assert cells.track.tolist() == [2] * 6
    assert project.with_settings(min_diameter_px=0).tracks.pictures.tolist() == [6] * 4


def test_format_1_keeps_its_outlines_codes_and_track_ids(tmp_path):
    with zipfile.ZipFile(STORED / "project-1.droptrack") as archive:
        stored = tensors.load(archive.read("arrays.safetensors"))
        contours = np.frombuffer(archive.read("contours.f32"), "<f4").reshape(-1, 200, 2)
    shown = ~stored["found/deleted"] & (stored["found/confidence"] >= 0.6)
    opened = dt.load_project(STORED / "project-1.droptrack")
    dt.save_project(opened, tmp_path / "again.droptrack")
    for project in (opened, dt.load_project(tmp_path / "again.droptrack")):
        assert np.array_equal(project.table.track, stored["tracks"])
        assert np.array_equal(project.table.z1, stored["found/z1"][shown])
        assert np.array_equal(project.contours, contours[stored["found/droplet"][shown]])


def test_format_1_keeps_its_events():
    events = dt.load_project(STORED / "project-1-events.droptrack").events
    with zipfile.ZipFile(STORED / "project-1-events.droptrack") as archive:
        stored = json.loads(archive.read("project.json"))["events"]
    assert set(stored["event"]) == {"breakup", "coalescence"}
    assert events.to_dict("list") == stored


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("project-1.droptrack", dt.load_project),
        ("shapes-1.safetensors", dt.load_shape_model),
        ("default-1.safetensors", dt.load_forecaster),
    ],
)
def test_damaged_files_are_refused(name, load, tmp_path):
    content = (STORED / name).read_bytes()
    flipped = bytearray(content)
    flipped[-2000] ^= 1
    for damaged in (b"", content[:-500], flipped):
        (tmp_path / name).write_bytes(damaged)
        with pytest.raises(dt.InputError, match=name):
            load(tmp_path / name)


def test_newer_and_other_files_are_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "new.droptrack", "w") as archive:
        archive.writestr("project.json", '{"kind": "project", "format": 99}')
    with pytest.raises(dt.InputError, match="format 99, from a newer"):
        dt.load_project(tmp_path / "new.droptrack")
    with pytest.raises(dt.InputError, match="not a forecaster but a shape model"):
        dt.load_forecaster(STORED / "shapes-1.safetensors")
    monkeypatch.setitem(container.FORMATS, "shape model", 0)
    with pytest.raises(dt.InputError, match="from a newer"):
        dt.load_shape_model(STORED / "shapes-1.safetensors")


def test_a_full_disk_leaves_the_old_files_whole(train_result, corrected, tmp_path, monkeypatch):
    dt.export(train_result, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        dt.save_project(corrected, tmp_path / "analysis.droptrack")
    with pytest.raises(OSError, match="No space"):
        dt.export(corrected, tmp_path, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
