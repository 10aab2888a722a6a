"""Movies and live frames: python benchmarks/movies.py [PART ...]"""

import re
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import tifffile
from common import IMAGES, SHARED, run, seconds, show
from PIL import Image

import napari_droptrack as dt
from napari_droptrack.io.pictures.sources import open_frames
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.simulate import movies
from napari_droptrack.workflows.monitoring import Monitor

sys.path.insert(0, str(SHARED / "tools"))
import hard_cases
import long_movie

VIDEO = IMAGES / "channel_bullets_video" / "raw01.mp4"
SCRATCH = tempfile.TemporaryDirectory()
PEAK_MEMORY = """
import sys, napari_droptrack as dt
from dataclasses import replace
from napari_droptrack.io.pictures.sources import open_frames
with open_frames(sys.argv[1]) as frames:
    dt.analyze(replace(frames, count=int(sys.argv[2]))).summary
# Unlike getrusage, this leaves out the peak of the parent process.
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024)
"""


@cache
def long_video():
    """8,440 frames of real drops, in which no picture recurs. Its seed is held out."""
    long_movie.write(path := Path(SCRATCH.name, "long.mp4"), seed=7)
    return path


def hard_movies():
    """small synthetic movies with known answers"""
    names = list(hard_cases.CASES)
    show(
        dict(zip(("case", "holds", "figure"), (name, *hard_cases.CASES[name]()), strict=True))
        for name in names[names.index("faint_train") : names.index("few_cases")]
    )


def agreement():
    """the droplets counted in up to 40 frames of each real movie alone, against the movie's

    `shifted` is the same frame alone without its first row and column: the networks' own scatter.
    """
    rows = []
    for path in [
        *sorted(VIDEO.parent.glob("*.mp4")),
        *sorted((IMAGES / "wild_movies").glob("*.mp4")),
        IMAGES / "channel_flowfocus_cells" / "c2lc00013j.avi",
        IMAGES / "channel_flowfocus_cells",
        IMAGES / "counted" / "bolted_channel.avi",
        IMAGES / "double_emulsion_espci" / "large-tau.gif",
        IMAGES / "sim_lbm_cahn_hilliard" / "output.mp4",
    ]:
        table = dt.analyze(path).findings.table
        errors = {"movie": [], "shifted": []}
        with open_frames(path) as frames:
            for frame in np.unique(np.linspace(2, len(frames) - 2, 40).astype(int)).tolist():
                picture = frames.read(frame)
                alone = dt.analyze(picture).table.query("counted")
                shifted = dt.analyze(picture[1:, 1:]).findings.table
                shifted = shifted.assign(y_px=shifted.y_px + 1, x_px=shifted.x_px + 1)
                errors["movie"] += differences(alone, table[table.frame == frame])
                errors["shifted"] += differences(alone, shifted)
        for name, apart in errors.items():
            diameter, taylor = np.nanmean(apart, axis=0)
            found = 100 * np.isfinite(apart)[:, 0].mean()
            row = {"of": name, "counted": len(apart), "found_%": found, "diameter_px": diameter}
            rows.append({"input": path.name} | row | {"taylor": taylor})
    show(rows)


def differences(wanted, others):
    """In diameter and deformation, to the same outline among the others, or NaN without one."""
    columns = ["y_px", "x_px", "diameter_px", "taylor"]
    errors = []
    for drop in wanted[columns].to_numpy():
        apart = np.abs(others[columns].to_numpy() - drop)
        same = apart[apart.max(axis=1) < 1 + 0.15 * drop[2]]
        errors.append(same[same.max(axis=1).argmin(), 2:] if len(same) else [np.nan, np.nan])
    return errors


def speed():
    """frames/s from the file to the summary, start-up excluded, as medians of three in turn"""

    def frames_per_second(name, path):
        output = subprocess.check_output([sys.executable, SHARED / "tools" / name, path], text=True)
        return float(re.search(r"(\d+) frames/s", output)[1])

    rows = []
    for path in (VIDEO, long_video()):
        summary = dt.analyze(path).summary
        rounds = [
            (
                summary["frames"] / seconds(lambda p=path: dt.analyze(p).summary),
                frames_per_second("opencv_pipeline.py", path),
            )
            for _ in range(3)
        ]
        ours, opencv = np.median(rounds, axis=0)
        row = {"crossed": summary["flow"]["crossed"], "ours": ours, "/ opencv": ours / opencv}
        if path == VIDEO:  # the long one would take it minutes
            row["/ trackpy"] = ours / frames_per_second("baseline_pipeline.py", path)
        rows.append({"video": path.name} | row)
    show(rows)


def uncompressed():
    """the time for the long movie's frames as a TIFF, over that for the video"""
    rows = []
    video = long_video()
    dt.analyze(VIDEO)  # which loads the models and the compiled code
    video_s = seconds(lambda: dt.analyze(video).summary, 2)
    for name, channels in {"grey": 1, "RGB": slice(None)}.items():
        path = Path(SCRATCH.name, "long.tif")
        with open_frames(video) as frames, tifffile.TiffWriter(path, bigtiff=True) as tiff:
            for frame in frames:
                tiff.write(frame[..., channels], contiguous=True)
        rows.append(
            {"tiff": name, "/ video": seconds(lambda p=path: dt.analyze(p).summary) / video_s}
        )
        path.unlink()
    show(rows)


def memory():
    """the peak memory of a process that analyses the first frames of the long movie"""
    command = [sys.executable, "-c", PEAK_MEMORY, long_video()]
    show(
        {"frames": frames, "MB": float(subprocess.check_output([*command, str(frames)]))}
        for frames in (844, 8440)
    )


def foam():
    """40 frames of 500 packed, sheared drops (synthetic), from the array to the summary"""
    movie = movies.film(movies.packed_flow(40))
    dt.analyze(movie[:4])
    show([{"ms_per_frame": 1e3 * seconds(lambda: dt.analyze(movie).summary, 3) / len(movie)}])


def sensor():
    """the mean time of ShapeSensor.read in the long movie, at first and after 3,000 frames"""
    reader = dt.ShapeSensor()
    with open_frames(long_video()) as frames:
        pictures = map(frames.read, range(3500))
        times = [1e3 * seconds(lambda p=picture: reader.read(p)) for picture in pictures]
    show([{"first_ms": np.mean(times[20:520]), "late_ms": np.mean(times[3000:])}])


def live():
    """MB in use as Live logs a synthetic camera, and the seconds that its stop takes"""
    train = movies.train(frames=960, speed=12, spacing=96, radius=20, shape=(80, 384))
    frames = movies.film(train, channel=60, noise=0.8)
    with tempfile.TemporaryDirectory() as folder:
        monitor = Monitor("camera", Calibration(), dt.AnalysisSettings(), Path(folder))
        row = {}
        for number in range(1, 40_001):
            monitor.offer(frames[number % len(frames)])
            while monitor.latest is None or monitor.latest.number < number - 1:
                time.sleep(0.0005)
            if number % 10_000 == 0:
                row[f"after_{number}"] = psutil.Process().memory_info().rss / 1e6
        show([row | {"stop": seconds(lambda: monitor.recording("run"))}])


def command():
    """seconds for the whole process of droptrack analyze on 256 × 256 px, as a median of five"""
    path = Path(SCRATCH.name, "small.png")
    Image.fromarray(movies.emulsion(256, 30)[0]).save(path)
    program = Path(sys.executable).with_name("droptrack")
    arguments = [program, "analyze", path, "--out", Path(SCRATCH.name, "out"), "--overwrite"]
    show([{"seconds": seconds(lambda: subprocess.check_output(arguments), 5)}])


if __name__ == "__main__":
    run(hard_movies, agreement, speed, uncompressed, memory, foam, sensor, live, command)
