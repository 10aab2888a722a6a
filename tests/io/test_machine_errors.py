"""A full disk, a missing permission and the like are named as such, and never as damage."""

import errno
import io
import os
import tempfile
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT

import napari_droptrack as dt
from napari_droptrack.io.files import reading
from napari_droptrack.io.models.shape import read_shape_model
from napari_droptrack.outlines import store

STORED = ROOT / "tests" / "stored"
PROJECT = STORED / "project-2-assay.droptrack"


def failing(code, filename=None):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code), filename)

    return fail


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_temporary_folder_is_named_when_a_project_is_opened(
    code, droptrack, tmp_path, monkeypatch
):
    monkeypatch.setattr(store, "MAX_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(tempfile, "TemporaryFile", failing(code))
    with pytest.raises(OSError) as failure:
        dt.load_project(PROJECT)
    assert (failure.value.errno, failure.value.filename) == (code, tempfile.gettempdir())
    status, _, error = droptrack("segmenter", "teach", PROJECT, "--out", tmp_path / "model")
    assert (status, len(error.splitlines())) == (1, 1)
    assert error.startswith(f"error: {tempfile.gettempdir()}: {os.strerror(code)}")


def test_having_no_temporary_folder_is_not_damage(monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(os, "write", failing(errno.ENOSPC))  # with which Python tries each folder
    with pytest.raises(OSError, match="No usable temporary directory"):
        dt.load_project(PROJECT)


def test_a_shape_model_is_read_out_of_a_project_with_no_temporary_file():
    with zipfile.ZipFile(PROJECT) as archive, archive.open("shape-model.safetensors") as file:
        assert read_shape_model(file).identity == dt.load_shape_model("paper").identity


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("project-2-assay.droptrack", dt.load_project),
        ("shapes-1.safetensors", dt.load_shape_model),
        ("default-2.safetensors", dt.load_forecaster),
    ],
)
@pytest.mark.parametrize(("code", "kind"), [(errno.EACCES, dt.InputError), (errno.EMFILE, OSError)])
def test_a_file_that_cannot_be_opened_is_not_called_bad(name, load, code, kind, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(kind) as failure:
        patch.setattr(io, "open", failing(code, str(STORED / name)))
        load(STORED / name)
    message = str(failure.value)
    assert (name in message, os.strerror(code) in message) == (True, True)
    assert "cannot be read as" not in message


def test_a_folder_that_may_not_be_entered_is_not_called_missing(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(dt.InputError, match="Permission denied"):
        patch.setattr(Path, "stat", failing(errno.EACCES))
        dt.load_project(tmp_path / "a.droptrack")


def test_the_cause_survives_a_read_within_a_read(tmp_path):
    with pytest.raises(OSError) as failure, reading(tmp_path, "a folder"), reading(PROJECT, "one"):
        failing(errno.ENOSPC, "/full")()
    assert (failure.value.errno, failure.value.filename) == (errno.ENOSPC, "/full")
