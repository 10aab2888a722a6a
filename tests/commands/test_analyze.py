import json

import numpy as np
import pandas as pd
import pytest
from helpers import write_video
from PIL import Image
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.simulate.targets import draw

ALWAYS = [
    "frame",
    "droplet",
    "y_px",
    "x_px",
    "diameter_px",
    "border",
    "inside",
    "z1",
    "z2",
    "shape_error",
]


def disc(path, radius=20):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(draw((80, 80), [(40, 40, radius)] if radius else []).astype(np.uint8)).save(
        path
    )
    return path


def test_a_movie_gives_the_numbers_of_the_python_call(droptrack, train_movie, tmp_path):
    video, out = write_video(tmp_path / "train.mp4", train_movie), tmp_path / "out"
    status, printed, _ = droptrack(
        "analyze",
        video,
        "--out",
        out,
        "--pixel-size",
        "0.5um",
        "--fps",
        2000,
        "--counting-line",
        "0,100 96,100",
    )
    assert status == 0
    assert "Hz" in printed
    table, expected = pd.read_csv(out / "droplets.csv"), dt.analyze(video).table
    assert table.diameter_um.to_numpy() == approx(expected.diameter_px.to_numpy() / 2)
    assert table.track.tolist() == expected.track.tolist()
    assert table.time_s.max() == approx(23 / 2000)
    assert pd.read_csv(out / "descriptors.csv").c0_re_px.to_numpy()[~table.border] == approx(
        table.x_px[~table.border], abs=0.1
    )
    assert len(dt.read_cases(out)[0]) == 24
    assert (
        droptrack(
            "analyze", video, "--out", tmp_path / "again", "--settings", out / "settings.json"
        )[0]
        == 0
    )
    assert (tmp_path / "again" / "tracks.csv").read_text() == (out / "tracks.csv").read_text()


@pytest.mark.parametrize("frames", [1, 3])
def test_finding_nothing_is_a_result(frames, droptrack, tmp_path):
    np.save(tmp_path / "blank.npy", np.zeros((frames, 50, 50)))
    status, printed, _ = droptrack("analyze", tmp_path / "blank.npy", "--out", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "droplets.csv")
    assert (status, len(table), list(table)[:10], "track" in table) == (0, 0, ALWAYS, frames > 1)
    assert "no droplet was found" in printed
    assert dt.load_project(tmp_path / "out" / "analysis.droptrack").table.empty


def test_results_are_replaced_only_on_request(droptrack, tmp_path):
    out, picture = tmp_path / "out", disc(tmp_path / "a.png")
    out.mkdir()
    for name in ("tracks.csv", "notes.txt"):
        (out / name).write_text("mine")
    status, _, error = droptrack("analyze", picture, "--out", out)
    assert (status, (out / "tracks.csv").read_text()) == (1, "mine")
    assert "--overwrite" in error
    assert droptrack("analyze", picture, "--out", out, "--overwrite")[0] == 0
    assert [(out / name).exists() for name in ("tracks.csv", "notes.txt")] == [False, True]
    assert (
        "replace the input"
        in droptrack("analyze", out / "overlay.png", "--out", out, "--overwrite")[2]
    )


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--pixel-size", "0.65", "unit"),
        ("--fps", "0", "fps"),
        ("--fps", "nan", "fps"),
        ("--method", "magic", "magic"),
        ("--channel-depth", "5um", "pixel size"),
        ("--region", "1,2", "region"),
        ("--settings", "none.json", "none.json"),
        ("--shape-model", "none", "none"),
    ],
)
def test_bad_options_get_one_line_and_write_nothing(option, value, cause, droptrack, tmp_path):
    status, _, error = droptrack(
        "analyze", disc(tmp_path / "a.png"), "--out", tmp_path / "out", option, value
    )
    assert status != 0
    assert cause in error
    assert len(error.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_a_folder_of_stills_is_one_table(droptrack, tmp_path):
    disc(tmp_path / "in" / "=big.png", 25), disc(tmp_path / "in" / "small.png", 10)
    assert "separate stills" in droptrack("analyze", tmp_path / "in", "--out", tmp_path / "out")[1]
    table = pd.read_csv(tmp_path / "out" / "droplets.csv")
    assert dict(zip(table.file, table.diameter_px.round(), strict=True)) == {
        "'=big.png": 50,
        "small.png": 20,
    }


def test_a_campaign_carries_on_past_a_bad_file_and_resumes(droptrack, tmp_path):
    inputs = [
        disc(tmp_path / "x" / "a.png", 10),
        tmp_path / "$b^$.png",
        disc(tmp_path / "y" / "a.png", 20),
    ]
    inputs[1].write_text("not a picture")
    status, _, error = droptrack("analyze", *inputs, "--out", out := tmp_path / "out")
    assert (status, len(error.splitlines())) == (1, 1)
    assert "$b^$.png" in error
    written = (out / "x_a.png" / "droplets.csv").stat().st_mtime_ns
    disc(inputs[1], 15)
    status, printed, _ = droptrack("analyze", *inputs, "--out", out)
    assert (status, printed.count("done earlier")) == (0, 2)
    assert (out / "x_a.png" / "droplets.csv").stat().st_mtime_ns == written
    assert pd.read_csv(out / "comparison.csv").d32_px.tolist() == approx([20, 30, 40], abs=0.3)
    status, _, error = droptrack("analyze", *inputs, "--out", out, "--pixel-size", "1um")
    assert (status, error.count("--overwrite")) == (1, 1)
    assert pd.read_csv(out / "comparison.csv").d32_px.notna().all()
    assert json.loads((out / "x_a.png" / "summary.json").read_text())["pixel_size_um"] is None


def test_3d_labels_to_a_case_file(droptrack, tmp_path):
    labels = np.zeros((3, 8, 8, 8), np.uint8)
    labels[:, 1:3, 1:3, 1:3], labels[2, 5:7, 5:7, 5] = 1, 2
    np.save(tmp_path / "run.npy", labels)
    assert (
        droptrack(
            "case", tmp_path / "run.npy", "--out", tmp_path / "run.csv", "--voxel-size", 2, 1, 1
        )[0]
        == 0
    )
    assert dt.read_cases(tmp_path / "run.csv")[0].volumes[2].tolist() == [16, 8]


def test_a_shape_model_is_trained_from_a_project_and_used(droptrack, train_result, tmp_path):
    dt.save_project(train_result, project := tmp_path / "a.droptrack")
    status, printed, _ = droptrack(
        "shapes", "train", project, "--out", model := tmp_path / "own.safetensors"
    )
    assert (status, "PCA" in printed, (tmp_path / "own-errors.png").exists()) == (0, True, True)
    recoded = train_result.with_settings(shape_model=str(model))
    assert recoded.summary["shape_model"]["identity"] != train_result.model.identity
    assert recoded.table.shape_error[~recoded.table.border].max() < 0.02
