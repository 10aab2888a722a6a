import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image
from recordings import STACK, photron, train, video

import napari_droptrack as dt
from napari_droptrack.cli import main
from napari_droptrack.io import writing
from napari_droptrack.workflows import jobs


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def fill(folder, text, names="abc"):
    with writing.filling(folder, "abcd", overwrite=True) as scratch:
        for name in names:
            (scratch / name).write_text(text)


def still(path):
    Image.fromarray(train()[0]).save(path)
    return path


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("locked", "acd")
def test_a_locked_file_leaves_the_old_results_whole(locked, has_links, tmp_path, monkeypatch):
    fill(tmp_path, "old", "acd")

    def refusing(original):
        def call(*paths):
            if tmp_path / locked in map(Path, paths) or (original is link and not has_links):
                names = [*map(str, paths)]
                raise PermissionError(errno.EACCES, "Access is denied", names[0], None, names[-1])
            return original(*paths)

        return call

    link = os.link
    monkeypatch.setattr(Path, "replace", refusing(Path.replace))
    monkeypatch.setattr(
        Path,
        "unlink",
        lambda path, missing_ok=False, unlink=Path.unlink: refusing(
            lambda file: unlink(file, missing_ok)
        )(path),
    )
    monkeypatch.setattr(os, "link", link if has_links else refusing(link))
    with pytest.raises(PermissionError, match="Excel") as failure:
        fill(tmp_path, "new")
    assert failure.value.filename == str(tmp_path / locked)
    assert contents(tmp_path) == dict.fromkeys("acd", "old")


def test_a_full_disk_names_the_users_file(tmp_path):
    with pytest.raises(OSError) as failure, writing.replacing(tmp_path / "a.csv") as scratch:
        raise OSError(errno.ENOSPC, "No space left on device", str(scratch))
    assert failure.value.filename == str(tmp_path / "a.csv")


KILLED = """
import os, pathlib, sys
from napari_droptrack.io.writing import filling

move = pathlib.Path.replace
pathlib.Path.replace = lambda old, new: os._exit(1) if new.name == "c" else move(old, new)
with filling(sys.argv[1], "abcd", True) as scratch:
    for name in "abc":
        (scratch / name).write_text("new")
    if sys.argv[2] == "writing":
        os._exit(1)
"""


@pytest.mark.parametrize("moment", ["writing", "moving"])
def test_the_next_write_clears_up_after_a_kill(moment, tmp_path):
    fill(tmp_path, "old", "acd")
    (tmp_path / ".mine.partial").write_text("old")
    subprocess.run([sys.executable, "-c", KILLED, tmp_path, moment], check=False)
    assert any(path.is_dir() for path in tmp_path.iterdir())
    with writing.replacing(tmp_path / "e") as scratch:
        scratch.write_text("old")
    assert contents(tmp_path) == dict.fromkeys([*"acde", ".mine.partial"], "old")


def test_the_scratch_of_a_running_job_stays(tmp_path):
    with writing.filling(tmp_path, ["x"], False) as scratch:
        (scratch / "x").write_text("new")
        fill(tmp_path, "new")
    assert contents(tmp_path) == dict.fromkeys("abcx", "new")


@pytest.mark.parametrize(
    "command",
    [
        ["analyze"],
        ["case"],
        ["shapes", "train"],
        ["forecast", "train"],
        ["forecast", "predict", "m"],
    ],
)
def test_an_unwritable_folder_is_noticed_before_the_input_is_read(
    command, droptrack, tmp_path, monkeypatch
):
    def read_only(path, *_, **__):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    monkeypatch.setattr(Path, "mkdir", read_only)
    status, _, error = droptrack(*command, "missing.png", "--out", tmp_path / "out" / "a")
    assert (status, "cannot write there: Read-only" in error, "partial" in error) == (
        1,
        True,
        False,
    )


def test_a_console_without_micro(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii"))
    path = still(tmp_path / "a.png")
    assert main(["analyze", str(path), "--out", str(tmp_path / "ö"), "--pixel-size", "1um"]) == 0
    print("2×10⁻⁶ m³", flush=True)
    assert b" um " in console.buffer.getvalue()
    assert console.buffer.getvalue().endswith(b"/o\n2x10^-6 m^3\n")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_file_names_that_are_not_utf8(droptrack, tmp_path):
    name = os.fsdecode(b"50 \xb5m")
    (folder := tmp_path / name).mkdir()
    inputs = [still(tmp_path / f"{name}.tif"), video(tmp_path / f"{name}.avi", train()[:4]), folder]
    still(folder / f"{name}.png")
    status, printed, _ = droptrack("analyze", *inputs, "--out", out := folder / "out")
    assert (status, "3 of 3" in printed) == (0, True)
    projects = [dt.load_project(path) for path in out.glob("*/*.droptrack")]
    assert {project.source.path for project in projects} == set(map(str, inputs))
    assert droptrack("analyze", *inputs, "--out", out)[1].count("done earlier") == 3


@pytest.mark.parametrize("allocate", [bytearray, torch.empty])
def test_running_out_of_memory(allocate, droptrack, tmp_path, monkeypatch):
    detector = jobs.DETECTORS[dt.AnalysisSettings]

    def greedy(path, settings):
        if path.stem == "big":
            allocate(2**60)
        return detector.analysis_steps(path, settings)

    monkeypatch.setitem(
        jobs.DETECTORS, dt.AnalysisSettings, detector._replace(analysis_steps=greedy)
    )
    inputs = [still(tmp_path / "big.png"), still(tmp_path / "small.png")]
    for given in (inputs[:1], inputs):
        status, _, error = droptrack("analyze", *given, "--out", tmp_path / "out")
        assert (status, len(error.splitlines()), "not enough memory" in error) == (1, 1, True)
    assert "big.png" in error
    assert (tmp_path / "out" / "small" / "droplets.csv").exists()


@pytest.mark.parametrize("change", ["version", "models", "input"])
def test_resuming_notices_what_changed(change, droptrack, tmp_path, monkeypatch):
    header = photron(tmp_path / "a.cihx", STACK.shape)
    header.with_suffix(".mraw").write_bytes(STACK.tobytes())
    (shipped := tmp_path / "shipped").mkdir()
    (shipped / "a.safetensors").write_text("one")
    monkeypatch.setattr(jobs, "SHIPPED", shipped)
    command = "analyze", header, still(tmp_path / "b.png"), "--out", tmp_path / "out"
    assert droptrack(*command)[0] == 0
    if change == "version":
        monkeypatch.setattr(jobs, "version", lambda _: "99")
    elif change == "models":
        (shipped / "a.safetensors").write_text("two")
    else:
        header.with_suffix(".mraw").write_bytes(STACK[::-1].tobytes())
    status, _, error = droptrack(*command)
    assert (status, change in error.rpartition("results")[2], "--overwrite" in error) == (
        1,
        True,
        True,
    )
