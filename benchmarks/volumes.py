"""Drops in 3-D: python benchmarks/volumes.py [PART ...]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import SHARED, run, show
from scipy import ndimage
from skimage import measure

import napari_droptrack as dt
from napari_droptrack.io.models.shape import load_solid_model
from napari_droptrack.shape import solids as solid_model
from napari_droptrack.shape import spherical
from napari_droptrack.simulate import shapes, solids
from napari_droptrack.simulate.solids import Body
from napari_droptrack.support.progress import finish
from napari_droptrack.workflows.volumes import conversion_steps

SCRATCH = tempfile.TemporaryDirectory()
PEAK = """
import re, sys, time
import napari_droptrack as dt
start = time.perf_counter()
dt.analyze_volume(sys.argv[1])
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - start, int(peak) / 1e6)
"""


def alone(meridian, rng):
    """A field with one drop, placed and turned at random."""
    side = int(2 * np.linalg.norm(meridian, axis=1).max()) + 8
    body = Body(side / 2 + rng.uniform(-1, 0, 3), meridian, rng.normal(size=3))
    return solids.fractions((side,) * 3, [body]), body


def accuracy():
    """synthetic spheres and spheroids, four of each size: the worst errors in %"""
    rng = np.random.default_rng(3)
    rows = []
    for radius in (3, 5, 10, 30):
        errors = {"float": [], "8-bit": []}
        for aspect in (1, 0.5, 1.5, 2.5):
            field, body = alone(Body.spheroid((0, 0, 0), radius, aspect).meridian, rng)
            for name, values in (
                ("float", field),
                ("8-bit", np.round(255 * field).astype(np.uint8)),
            ):
                table = dt.analyze_volume(values).table
                found = len(table), table.volume.sum() / body.volume, table.area.sum() / body.area
                errors[name].append(np.abs(np.subtract(found, 1)) * [1, 100, 100])
        for name, of_form in errors.items():
            worst = dict(
                zip(("miscounted", "volume", "area"), np.max(of_form, axis=0), strict=True)
            )
            rows.append({"radius": radius, "as": name} | worst)
    show(rows)


def pipe():
    """the real OpenFOAM case, against its own sum of 6.5122e-9 m³"""
    table = dt.analyze_volume(SHARED / "fields" / "openfoam_pipe").table
    error = 100 * np.abs(table.volume / 6.5122e-9 - 1).max()
    show(
        [
            {
                "times": table.frame.nunique(),
                "drops": len(table),
                "tracks": table.track.nunique(),
                "worst_%": error,
            }
        ]
    )


def codes():
    """200 unseen synthetic shapes of radius 12 cells, from their fields; IoU by volume"""
    rng = np.random.default_rng(4)
    directions = spherical.globe(4000)[0]
    trained = spherical.describe_meridians(shapes.random_meridians(8000, 0))
    meridians = shapes.random_meridians(200, 99)
    described = spherical.describe_meridians(meridians)
    by_pca = solid_model.by_pca(trained, described)
    rows = []
    for meridian, linear in zip(meridians, by_pca, strict=True):
        # About the centre of its volume, which is where a drop is described from.
        y, x = meridian.T
        slices = y * np.abs(y) * (np.roll(x, -1) - np.roll(x, 1))
        field, body = alone(12 * (meridian - [0, slices @ x / slices.sum()]), rng)
        drops = dt.analyze_volume(field)
        (drop,) = drops.table.itertuples()
        true = body.depth(directions) + 1
        zonal = drops.model.zonal(np.array([[drop.z1, drop.z2]]))[0]
        row = {}
        for name, harmonics, axis in (
            ("ours", zonal, [drop.axis_z, drop.axis_y, drop.axis_x]),
            ("PCA", linear, body.axis / np.linalg.norm(body.axis)),
        ):
            rebuilt = drop.diameter / 2 * spherical.evaluate_radii(harmonics, directions @ axis)
            cubes = np.sort([true**3, rebuilt**3], axis=0).sum(axis=1)
            row[f"{name} IoU"] = cubes[0] / cubes[1]
            row[f"{name} RMS"] = np.sqrt(np.mean((true - rebuilt) ** 2)) / (drop.diameter / 2)
        rows.append(row)
    values = {name: [row[name] for row in rows] for name in rows[0]}
    show(
        {"of": name, "median": np.median(errors), "mean": np.mean(errors)}
        for name, errors in values.items()
    )


def invariance():
    """ten shapes, each moved, turned and scaled to radii of 8 to 24 cells: in % of the map"""
    rng = np.random.default_rng(5)
    every = load_solid_model().encode(
        spherical.describe_meridians(shapes.random_meridians(2000, 1))
    )
    extent = np.linalg.norm(np.ptp(every, axis=0))
    moves = []
    for meridian in shapes.random_meridians(10, 7):
        tables = [
            dt.analyze_volume(alone(radius * meridian, rng)[0]).table for radius in (8, 12, 16, 24)
        ]
        found = np.array([table[["z1", "z2"]].iloc[0] for table in tables])
        moves.append(np.linalg.norm(found - found[:, None], axis=2).max() / extent)
    show([{"median_%": 100 * np.median(moves), "worst_%": 100 * max(moves)}])


def crowd():
    rng = np.random.default_rng(6)
    sites = rng.permutation(np.indices((8, 8, 8)).reshape(3, -1).T)[:500] * 32 + 15.5
    bodies = [
        Body.spheroid(
            site + rng.uniform(-1, 1, 3),
            rng.uniform(4, 10),
            rng.uniform(0.7, 1.5),
            rng.normal(size=3),
        )
        for site in sites
    ]
    return solids.fractions((256,) * 3, bodies)


def by_skimage(field):
    labels = measure.label(field > 0.5, connectivity=1)
    found = []
    for box in ndimage.find_objects(labels):
        crop = field[*(slice(max(side.start - 1, 0), side.stop + 1) for side in box)]
        found.append(
            (crop.sum(), measure.mesh_surface_area(*measure.marching_cubes(crop, 0.5)[:2]))
        )
    return found


def speed():
    """a 256³ field with 500 synthetic drops: seconds, as medians of five in turn"""
    field = crowd()
    ways = {
        "skimage": lambda: by_skimage(field),
        "volumes and areas": lambda: finish(conversion_steps(field, dt.VolumeSettings())),
        "with shapes": lambda: dt.analyze_volume(field),
    }
    times = {name: [] for name in ways}
    for _ in range(6):
        for name, way in ways.items():
            start = time.perf_counter()
            way()
            times[name].append(time.perf_counter() - start)
    medians = {name: np.median(runs[1:]) for name, runs in times.items()}
    show(
        {"way": name, "s": median, "times as fast": medians["skimage"] / median}
        for name, median in medians.items()
    )


def memory():
    """that field at 3 and 30 times, in a new process: seconds and the peak in GB"""
    field = np.round(255 * crowd()).astype(np.uint8)
    rows = []
    for steps in (3, 30):
        np.save(
            path := Path(SCRATCH.name, "run.npy"), np.broadcast_to(field, (steps, *field.shape))
        )
        said = subprocess.check_output([sys.executable, "-c", PEAK, path], text=True).split()
        rows.append({"times": steps, "s": float(said[0]), "GB": float(said[1])})
    show(rows)


if __name__ == "__main__":
    run(accuracy, pipe, codes, invariance, speed, memory)
