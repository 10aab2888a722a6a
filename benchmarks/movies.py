"""Movies and live frames: python benchmarks/movies.py [PART ...]

"Released" is version 0.1.0, taken from this repository's history and run in the same environment.
"""

import io
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import av
import numpy as np
from common import IMAGES, SHARED, run, seconds, show
from PIL import Image

import napari_droptrack as dt
from napari_droptrack.io.pictures.sources import open_frames
from napari_droptrack.simulate import movies

sys.path.insert(0, str(SHARED / "tools"))
import hard_cases

RELEASED = "226f726"
VIDEO = IMAGES / "channel_bullets_video" / "raw01.mp4"
SCRATCH = tempfile.TemporaryDirectory()
ANALYSE = """
import sys, time, numpy, napari_droptrack as dt
movie = numpy.load(sys.argv[1])
dt.analyze(movie[:4]).summary
start = time.perf_counter()
dt.analyze(movie).summary
print(1e3 * (time.perf_counter() - start) / len(movie))
"""
SENSE = """
import sys, time, numpy, napari_droptrack as dt
movie, sensor = numpy.load(sys.argv[1]), dt.ShapeSensor()
for frame in movie[:20]:
    sensor.read(frame)
start = time.perf_counter()
for frame in movie[20:]:
    sensor.read(frame)
print(1e3 * (time.perf_counter() - start) / len(movie[20:]))
"""
COMMAND = "import sys; from napari_droptrack.cli import main; sys.exit(main())"


def python(version, code, *arguments):
    """Run code in a new process, with the "released" package or this one. Returns its output."""
    environment = os.environ | ({"PYTHONPATH": released()} if version == "released" else {})
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, env=environment, cwd=SCRATCH.name, text=True)


@cache
def released():
    archive = subprocess.check_output(["git", "archive", RELEASED], cwd=Path(__file__).parents[1])
    folder = Path(SCRATCH.name, "released")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return str(folder)


def against_released(name, code, movie):
    path = Path(SCRATCH.name, "movie.npy")
    np.save(path, movie)
    now, before = (float(python(version, code, path)) for version in ("now", "released"))
    return {"movie": name, "ms_per_frame": now, "released": before, "times_as_fast": before / now}


@cache
def without_repeats():
    """raw01.mp4 with each picture once, encoded again at about the same size."""
    distinct = set(dt.analyze(VIDEO).source.first_frames.tolist())
    path = Path(SCRATCH.name, "once.mp4")
    with av.open(VIDEO) as video, av.open(path, "w") as copy:
        stream = copy.add_stream("libx264", 30, {"crf": "18", "g": "30"}, width=640, height=640)
        for index, frame in enumerate(video.decode(video=0)):
            if index in distinct:
                copy.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(), "yuv420p")))
        copy.mux(stream.encode())
    return path


def hard_movies():
    """small synthetic movies with known answers"""
    names = list(hard_cases.CASES)
    show(
        dict(zip(("case", "holds", "figure"), (name, *hard_cases.CASES[name]()), strict=True))
        for name in names[names.index("faint_train") : names.index("few_cases")]
    )


def agreement():
    """the droplets counted in up to 60 frames of each real movie, against those frames as stills"""
    rows = []
    for path in [
        *sorted(VIDEO.parent.glob("*.mp4")),
        IMAGES / "channel_flowfocus_cells" / "c2lc00013j.avi",
        IMAGES / "channel_flowfocus_cells",
        IMAGES / "counted" / "bolted_channel.avi",
        IMAGES / "double_emulsion_espci" / "large-tau.gif",
        IMAGES / "sim_lbm_cahn_hilliard" / "output.mp4",
        SHARED / "cameras" / "bulk-water.mov",
    ]:
        table = dt.analyze(path).table
        errors = {"movie": [], "alone": []}
        with open_frames(path) as frames:
            for frame in np.unique(np.linspace(1, len(frames) - 1, 60).astype(int)).tolist():
                in_movie = table[table.frame == frame]
                alone = dt.analyze(frames.read(frame)).table
                errors["movie"] += size_errors(in_movie[in_movie.counted], alone)
                errors["alone"] += size_errors(alone[alone.counted], in_movie)
        row = {"movie": path.name}
        for side, values in errors.items():
            found = np.isfinite(values)
            row[f"counted_{side}"] = len(values)
            row[f"{side}_%"] = 100 * found.mean() if values else np.nan
            row[f"{side}_px"] = np.mean(values, where=found) if found.any() else np.nan
        rows.append(row)
    show(rows)


def size_errors(wanted, others):
    """The difference in diameter to the same outline among the others, or NaN if there is none."""
    columns = ["y_px", "x_px", "diameter_px"]
    errors = []
    for drop in wanted[columns].to_numpy():
        apart = np.abs(others[columns].to_numpy() - drop)
        same = apart[apart.max(axis=1) < 1 + 0.15 * drop[2]]
        errors.append(same[same.max(axis=1).argmin(), 2] if len(same) else np.nan)
    return errors


def speed():
    """frames/s from the file to the summary, start-up excluded, as medians of five in turn"""

    def frames_per_second(name, path):
        output = subprocess.check_output([sys.executable, SHARED / "tools" / name, path], text=True)
        return float(re.search(r"(\d+) frames/s", output)[1])

    rows = []
    for path in (VIDEO, without_repeats()):
        frames = dt.analyze(path).summary["frames"]
        rounds = [
            (
                frames / seconds(lambda p=path: dt.analyze(p).summary),
                frames_per_second("opencv_pipeline.py", path),
            )
            for _ in range(5)
        ]
        ours, opencv = np.median(rounds, axis=0)
        trackpy = frames_per_second("baseline_pipeline.py", path)
        rows.append(
            {
                "video": path.name,
                "ours": ours,
                "/ opencv": ours / opencv,
                "/ trackpy": ours / trackpy,
            }
        )
    show(rows)


def analysis():
    """synthetic movies, from the array to the summary"""
    slow_train = movies.train(frames=400, speed=3, shape=(256, 1024), spacing=120, radius=30)
    show(
        against_released(name, ANALYSE, movies.film(motion))
        for name, motion in {
            "500 packed drops": movies.packed_flow(40),
            "train": slow_train,
        }.items()
    )


def sensor():
    """ShapeSensor.read over 200 consecutive frames of 640 × 640 px"""
    rows = []
    for path in (VIDEO, without_repeats()):
        with open_frames(path) as frames:
            middle = len(frames) // 2
            movie = np.stack([frames.read(index) for index in range(middle - 110, middle + 110)])
        rows.append(against_released(path.name, SENSE, movie))
    train = movies.train(frames=220, speed=3, shape=(640, 640), spacing=200, radius=40)
    show([*rows, against_released("synthetic train", SENSE, movies.film(train))])


def command():
    """seconds for the whole process of droptrack analyze on 256 × 256 px, as medians of five"""
    path = Path(SCRATCH.name, "small.png")
    Image.fromarray(movies.emulsion(256, 30)[0]).save(path)

    def once(version):
        arguments = ("analyze", path, "--out", f"out-{version}", "--overwrite")
        return seconds(lambda: python(version, COMMAND, *arguments))

    now, before = np.median([(once("now"), once("released")) for _ in range(6)][1:], axis=0)
    show([{"seconds": now, "released": before, "times_as_fast": before / now}])


if __name__ == "__main__":
    run(hard_movies, agreement, speed, analysis, sensor, command)
