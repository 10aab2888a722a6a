"""Two processes or threads that write their results into one folder."""

import errno
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
import pytest

from napari_droptrack.io.writing import check_writable, filling
from napari_droptrack.support.errors import AlreadyThere, InputError

NAMES = [f"{number}.csv" for number in range(20)]


def contents(folder):
    """Of every entry, so that anything left behind shows."""
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def write(staging, text, names=NAMES):
    for name in names:
        (staging / name).write_text(text)


def fill(folder, text, names=NAMES):
    with filling(folder, NAMES, overwrite=True) as staging:
        write(staging, text, names)


@pytest.fixture(params=["new folder", "empty folder"])
def folder(request, tmp_path):
    if request.param == "empty folder":
        (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_thread_that_arrives_during_anothers_move_waits_for_it(overwrite, tmp_path, monkeypatch):
    """The first is held up at its first file, for long enough that the second could pass it."""
    moving, passed = threading.Event(), threading.Event()
    move = Path.replace

    def slow_move(source, target):
        if source.read_text() == "first" and not moving.is_set():
            moving.set()
            passed.wait(0.3)
        return move(source, target)

    def first():
        with filling(tmp_path, NAMES, overwrite) as staging:
            write(staging, "first", NAMES[:15])

    monkeypatch.setattr(Path, "replace", slow_move)
    refusal = None
    with ThreadPoolExecutor(1) as pool:
        try:
            with filling(tmp_path, NAMES, overwrite) as staging:
                write(staging, "second", NAMES[5:])
                job = pool.submit(first)
                assert moving.wait(30)
        except AlreadyThere as error:
            refusal = str(error)
        passed.set()
        job.result()
    if overwrite:
        assert (refusal, contents(tmp_path)) == (None, dict.fromkeys(NAMES[5:], "second"))
    else:
        assert contents(tmp_path) == dict.fromkeys(NAMES[:15], "first")
        assert refusal == f"{tmp_path} holds results that another run wrote in the meantime"


def test_the_later_one_is_refused_even_if_it_wrote_other_files(folder):
    with pytest.raises(AlreadyThere, match="another run"), filling(folder, NAMES, False) as staging:
        write(staging, "later", NAMES[:5])
        fill(folder, "earlier", NAMES[5:])
    assert contents(folder) == dict.fromkeys(NAMES[5:], "earlier")
    assert list(folder.parent.iterdir()) == [folder]


def test_an_analysis_does_not_join_a_forecast_that_arrived_in_the_meantime(folder):
    analysis, forecast = ["droplets.csv", "summary.json"], ["forecast.csv", "summary.json"]
    with pytest.raises(InputError, match="a forecast"), filling(folder, analysis, True) as later:
        write(later, "analysis", analysis)
        with filling(folder, forecast, True) as earlier:
            write(earlier, "forecast", forecast)
    assert contents(folder) == dict.fromkeys(forecast, "forecast")


def test_extra_files_that_arrived_in_the_meantime_are_replaced_too(folder):
    def listed():
        summary = folder / "summary.json"
        return ["summary.json", *(summary.read_text().split() if summary.exists() else [])]

    with filling(folder, listed, True) as later:
        write(later, "", ["summary.json"])
        with filling(folder, listed, True) as earlier:
            write(earlier, "rois.zip", ["summary.json", "rois.zip"])
    assert contents(folder) == {"summary.json": ""}


RACER = """
import sys, time
from pathlib import Path
from napari_droptrack.io.writing import filling
from napari_droptrack.support.errors import AlreadyThere

root, name, overwrite = Path(sys.argv[1]), sys.argv[2], sys.argv[3] == "True"
names = [f"{number}.csv" for number in range(20)]
for round in range(20):
    try:
        with filling(root / f"out{round}", names, overwrite) as staging:
            for file in names:
                (staging / file).write_text(name)
            (root / f"ready{round}{name}").touch()
            for _ in range(30_000):
                if len(list(root.glob(f"ready{round}[a-z]"))) == 3:
                    break
                time.sleep(0.001)
        print(round, name)
    except AlreadyThere:
        pass
"""


@pytest.mark.parametrize("overwrite", [False, True])
def test_three_processes_that_finish_at_once(overwrite, tmp_path):
    for number in range(0, 20, 2):
        (tmp_path / f"out{number}").mkdir()
    commands = ([sys.executable, "-c", RACER, tmp_path, name, str(overwrite)] for name in "abc")
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    successes = [line for racer in racers for line in racer.communicate()[0].splitlines()]
    assert [racer.returncode for racer in racers] == [0, 0, 0]
    assert len(successes) == (60 if overwrite else 20)
    for number in range(20):
        found = contents(tmp_path / f"out{number}")
        assert found == dict.fromkeys(NAMES, found["0.csv"])
        assert f"{number} {found['0.csv']}" in successes
    assert list(tmp_path.glob(".*")) == []


KILLED = """
import os, pathlib, sys
from napari_droptrack.io.writing import filling

move = pathlib.Path.replace
with filling(sys.argv[1], ["0.csv", "1.csv", "2.csv"], True) as staging:
    for name in ("0.csv", "1.csv", "2.csv"):
        (staging / name).write_text("killed")
    os.makedirs(sys.argv[1], exist_ok=True)  # as another writer would
    pathlib.Path(sys.argv[1], "1.csv").write_text("old")
    pathlib.Path.replace = lambda old, new: os._exit(1) if new.name == "2.csv" else move(old, new)
"""


def kill_a_writer_half_way(folder):
    subprocess.run([sys.executable, "-c", KILLED, folder], check=False)
    assert contents(folder)["1.csv"] == "killed"


def test_a_kill_leaves_no_lock_and_is_undone_in_the_right_folder(folder):
    (folder.parent / "0.csv").write_text("mine")
    kill_a_writer_half_way(folder)
    check_writable(folder.parent)
    check_writable(folder)
    assert contents(folder) == {"1.csv": "old"}
    assert contents(folder.parent) == {"0.csv": "mine", "out": False}


def test_a_kill_during_our_work_is_not_undone_over_our_results(tmp_path):
    with filling(tmp_path, NAMES, True) as staging:
        write(staging, "ours")
        kill_a_writer_half_way(tmp_path)
    check_writable(tmp_path)
    assert contents(tmp_path) == dict.fromkeys(NAMES, "ours")


def test_a_share_without_locks_can_still_be_written(tmp_path, monkeypatch):
    def no_locks(*_, **__):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(filelock.FileLock, "acquire", no_locks)
    fill(tmp_path, "new")
    assert contents(tmp_path) == dict.fromkeys(NAMES, "new")
