"""Exports: python benchmarks/exports.py [PART ...]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import roifile
import tifffile
from common import IMAGES, run, show

import napari_droptrack as dt
from napari_droptrack.outlines import geometry
from napari_droptrack.simulate import movies

VIDEOS = [IMAGES / "channel_bullets_video" / name for name in ("raw05s.mp4", "raw01.mp4")]
MONOLAYER = IMAGES / "monolayer_cells_wscnet" / "1.bmp"
WITHOUT_MOVIE = "labels,rois,figures,report"
SCRATCH = tempfile.TemporaryDirectory()
OUT = Path(SCRATCH.name, "out")
GROWTH = """
import sys, time, tracemalloc
import napari_droptrack as dt
result = dt.load_project(sys.argv[1])
for traced in (False, True):
    start = time.perf_counter()
    dt.export(result, sys.argv[2], True, "labels,rois,figures,report,movie")
    print(tracemalloc.get_traced_memory()[1] / 1e6 if traced else time.perf_counter() - start)
    tracemalloc.start()
"""


def seconds(function):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return np.median(times)


def areas():
    """the worst error in area of what is read back, on counted droplets over 20 px, in %"""
    rows = []
    for path in (*VIDEOS, MONOLAYER):
        dt.export(result := dt.analyze(path), OUT, True, "labels,rois")
        table = result.table[result.table.kind != "debris"].reset_index()
        rois = roifile.roiread(OUT / "rois.zip")
        labels = tifffile.imread(OUT / "labels.tif").reshape(-1, *result.source.shape)
        chosen = table.query("counted and diameter_px > 20")
        values = chosen.get("track", chosen.droplet) + 1
        read = {
            "rois": [abs(geometry.signed_area(rois[row].coordinates())) for row in chosen.index],
            "labels": [
                (labels[t] == label).sum() for t, label in zip(chosen.frame, values, strict=True)
            ],
        }
        true = np.pi / 4 * chosen.diameter_px**2
        errors = {name: 100 * np.abs(areas_read / true - 1) for name, areas_read in read.items()}
        worst = {name: error.max() for name, error in errors.items()}
        over = {"labels over 1%": (errors["labels"] > 1).sum()}
        rows.append({"input": path.name, "outlines": len(chosen)} | worst | over)
    show(rows)


def speed():
    """seconds, as medians of three"""
    rows = []
    for path in (*VIDEOS, MONOLAYER):
        result = dt.analyze(path)
        row = {"input": path.name, "analysis": seconds(lambda path=path: dt.analyze(path).summary)}
        for name, also in (
            ("plain", ""),
            ("all but the movie", WITHOUT_MOVIE),
            ("the movie", "movie"),
        ):
            row[name] = seconds(lambda result=result, also=also: dt.export(result, OUT, True, also))
        rows.append(row | {"the movie": row["the movie"] - row["plain"]})
    show(rows)


def growth():
    """every export of a synthetic train, in a new process: seconds, and the most allocated"""
    rows = []
    loop = movies.film(movies.train(frames=20, speed=12, variation=0))
    for frames in (1000, 10_000):
        np.save(source := Path(SCRATCH.name, "train.npy"), np.tile(loop, (frames // 20, 1, 1)))
        dt.save_project(dt.analyze(source), project := Path(SCRATCH.name, "train.droptrack"))
        said = subprocess.check_output([sys.executable, "-c", GROWTH, project, OUT], text=True)
        rows.append(
            {"frames": frames} | dict(zip(("s", "MB"), map(float, said.split()), strict=True))
        )
    show(rows)


if __name__ == "__main__":
    run(areas, speed, growth)
