"""Assays, channels and time-lapses: python benchmarks/assays.py [PART ...]"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from common import SHARED, run, show
from scipy.optimize import brentq
from scipy.spatial import KDTree

import napari_droptrack as dt
from napari_droptrack.io.pictures.sources import open_frames
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.simulate import lapses

SCRATCH = tempfile.TemporaryDirectory()
FIRST_SEED = 100  # the method was developed on the seeds below this


def compared(name, path, pixels, pixel_um, seconds, names, **choice):
    """A row on whether we read what the maker's reader does. `pixels` are (T, C, Y, X)."""
    with open_frames(path, AxisChoice(**choice)) as frames:
        ours = [[read(t) for read in frames.channels.values()] for t in range(len(frames))]
        ticks = np.arange(len(frames)) if frames.ticks is None else frames.ticks
        times = ticks / (frames.calibration.fps or 1)
        return {
            "file": name,
            "same_pixels": np.array_equal(ours, pixels),
            "scale_error": frames.calibration.pixel_um / pixel_um - 1,
            "worst_time_error_s": np.abs(times - (seconds - seconds[0])).max(),
            "names": ", ".join(frames.channels),
            "same_names": names is None or list(frames.channels) == names,
        }


def files():
    """real .nd2 and .lif files, and a .czi from pylibCZIrw, against their own readers"""
    import liffile
    import nd2
    from pylibCZIrw import czi

    rows = []
    for name, plane in (("cluster.nd2", 4), ("multichannel.nd2", None)):
        with nd2.ND2File(path := SHARED / "cameras" / name) as file:
            pixels = file.asarray()[:, plane] if plane else file.asarray()[None]
            seconds = np.array([e["Time [s]"] for e in file.events() if not e.get("Z Index")])
            names = [entry.channel.name for entry in file.metadata.channels]
            size = file.voxel_size().x
        rows.append(compared(name, path, pixels, size, seconds, names, plane=plane))
    with liffile.LifFile(path := SHARED / "cameras" / "xz.lif") as file:
        for image in file.images:
            pixels = image.asarray()
            pixels = (
                pixels[None, 7] if "Y" in image.sizes else pixels.reshape(-1, *pixels.shape[-3:])
            )
            size = 1e6 * np.sqrt(np.diff(image.coords["Z"])[0] * np.diff(image.coords["X"])[0])
            seconds = (image.timestamps[::2] - image.timestamps[0]) / np.timedelta64(1, "s")
            choice = {"series": image.name, "plane": 7}
            name = f"xz.lif: {image.name}"
            rows.append(compared(name, path, pixels, size, seconds[: len(pixels)], None, **choice))
    for compression in ("uncompressed:", "zstd0:", "zstd1:PreProcess=HiLoByteUnpack"):
        path = Path(SCRATCH.name, "written.czi")
        rng = np.random.default_rng(0)
        with czi.create_czi(str(path), True, compression) as file:
            for t, c, tile in product(range(3), range(2), range(2)):
                tile_pixels = rng.integers(4000, size=(30, 40), dtype=np.uint16)
                file.write(tile_pixels, (35 * tile, 4 * tile), {"T": t, "C": c})
            file.write_metadata("a", {0: "Bright", 1: "EGFP"}, scale_x=0.65e-6, scale_y=0.65e-6)
        with czi.open_czi(str(path)) as file:
            pixels = [[file.read(plane={"T": t, "C": c})[..., 0] for c in (0, 1)] for t in range(3)]
        name = f"czi, {compression.partition(':')[0]}"
        rows.append(compared(name, path, pixels, 0.65, np.arange(3), ["Bright", "EGFP"]))
    show(rows)


def likeliest(plate):
    """Copies per px³, from the true classes and volumes."""
    volumes = 4 / 3 * np.pi * plate.radii**3
    positive, negative = volumes[plate.is_positive], volumes[~plate.is_positive].sum()
    return brentq(lambda c: (positive / np.expm1(c * positive)).sum() - negative, 1e-12, 1e-2)


PLATES = {
    "clean": {},
    "rain and outliers": {"rain": 0.05, "outliers": 0.03},
    "two levels": {"ratios": (2.2, 4.0), "rain": 0.03, "outliers": 0.01},
    "spheres": {"size_exponent": 1, "rain": 0.05, "outliers": 0.03},
}


def plates():
    """1,600 synthetic drops a plate; copies per µL against the likeliest from the true classes"""
    rows = []
    cases = product(PLATES, (0, 0.1, 0.25), (0.005, 0.03, 0.3, 1, 3))
    for seed, (kind, cv, copies) in enumerate(cases, FIRST_SEED):
        plate = lapses.plate(copies, 40, cv, seed=seed, **PLATES[kind])
        result = dt.analyze(plate.picture, pixel_size="1mm")  # so that a px³ is a µL
        found = result.figures.reindex(["copies_per_ul"]).iloc[0]
        true = copies / np.mean(4 / 3 * np.pi * plate.radii**3)
        rows.append(
            {"kind": kind, "cv": cv, "copies": copies}
            | {"error": np.nan_to_num(found.value / likeliest(plate) - 1, nan=-1)}
            | {"holds": found.lower <= true <= found.upper}
            | {"reliable": result.summary["verdict"] == "reliable"}
        )
    table = pd.DataFrame(rows)
    table["is_near"] = table.error.abs() <= 0.03
    show(
        {"plates": name, "count": len(group), "within_3%": group.is_near.sum()}
        | {"median_%": 100 * group.error.median(), "worst_%": 100 * group.error.abs().max()}
        | {"interval_holds": group.holds.sum(), "reliable": group.reliable.sum()}
        for name, group in [*table.groupby("kind"), ("all", table)]
    )
    show(table[~table.is_near].to_dict("records"))


def drifting(rng, times, drift_px, jolt_px):
    """The stage's course: a steady drift, and a new error each time that it comes back."""
    steady = np.outer(np.linspace(0, drift_px, times), [0.6, 0.8])
    return steady + rng.normal(0, jolt_px, (times, 2))


def lapse_scores(seed, drift_px, jolt_px, shrinking, width):
    rng = np.random.default_rng(seed)
    times, pitch = 30, 44
    start = lapses.lattice(9, 10, pitch, 1.5, seed) + 4 * jolt_px
    places = start + drifting(rng, times, drift_px, jolt_px)[:, None]
    first = 17 * rng.lognormal(0, 0.1, len(start)).clip(0.7, 1.15)
    squares = first**2 - np.linspace(0, shrinking * 17**2, times)[:, None]  # the d² law
    radii = np.sqrt(squares.clip(0))
    radii[radii < 4] = 0
    onsets = np.where(rng.random(len(start)) < 0.4, rng.uniform(6, 17, len(start)), np.inf)
    levels = lapses.logistic_levels(times, onsets, width)[:, None]
    shape = tuple((places.max(axis=(0, 1)) + pitch).astype(int))
    result = dt.analyze(lapses.time_lapse(places, radii, levels, shape, seed), axes="TCYX")

    table = result.table.query("counted")
    true = pd.Series(-1, table.index)
    for frame, rows in table.groupby("frame"):
        true[rows.index] = KDTree(places[frame]).query(rows[["y_px", "x_px"]])[1]
    pairs = pd.DataFrame({"true": true, "track": table.track}).drop_duplicates()
    kept = pairs[~pairs.true.duplicated(keep=False) & ~pairs.track.duplicated(keep=False)]
    tracks = result.tracks.set_index("track").reindex(kept.track)
    wanted = onsets[kept.true]
    errors = (tracks.get("onset_frame", np.nan) - wanted)[np.isfinite(wanted)]
    rate = result.figures.value.get("evaporation_px2_per_frame", np.nan)
    return {
        "identities": f"{len(kept)} of {len(start)}",
        "wrong_class": int((tracks.get("positive", False) != np.isfinite(wanted)).sum()),
        "worst_onset_frames": np.abs(np.asarray(errors, float)).max(),
        "k_error_%": 100 * (rate / (4 * shrinking * 17**2 / (times - 1) or np.nan) - 1),
        "verdict": result.summary["verdict"],
    }


def time_lapses():
    """90 synthetic drops of 34 px, 44 px apart, over 30 times; shrinking is the share of d² lost"""
    rows = []
    cases = [(0, 0), (40, 0.5), (90, 2), (20, 8)], (0, 0.4, 0.8), (0.7, 2)
    for seed, ((drift, jolt), shrinking, width) in enumerate(product(*cases), FIRST_SEED):
        case = {"drift_px": drift, "jolt_px": jolt, "shrinking": shrinking, "rise_frames": width}
        rows.append(case | lapse_scores(seed, drift, jolt, shrinking, width))
    show(rows)


def write_long_lapse(path, times):
    rng = np.random.default_rng(FIRST_SEED)
    start = lapses.lattice(50, 40, 26, 1)
    radii = 10 * rng.lognormal(0, 0.05, len(start)).clip(0.8, 1.1)
    onsets = np.where(rng.random((2, len(start))) < 0.3, rng.uniform(0.2, 0.7, (2, 2000)), np.inf)
    dyes = [lapses.logistic_levels(times, times * one, times / 40) for one in onsets]
    levels = np.stack(dyes, axis=1)
    places = start + drifting(rng, times, 10, 0.3)[:, None]
    sizes = np.outer(np.linspace(1, 0.9, times), radii)
    shape = (1180, 1100)

    def pages():
        for t in range(times):
            now = np.s_[t : t + 1]
            yield from lapses.time_lapse(places[now], sizes[now], levels[now], shape, t)[0]

    metadata = {"axes": "TCYX", "Channel": {"Name": ["BF", "GFP", "RFP"]}, "TimeIncrement": 300}
    whole = {"shape": (times, 3, *shape), "dtype": "u2", "photometric": "minisblack"}
    tifffile.imwrite(path, pages(), metadata=metadata, **whole)


def analysed(path):
    dt.analyze(lapses.plate(0.3, 8).picture)  # to load the networks
    start = time.perf_counter()
    result = dt.analyze(path)
    summary = result.summary
    took = time.perf_counter() - start
    dt.save_project(result, path.with_suffix(".droptrack"))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return {"count": summary["count"], "seconds": took, "peak_mb": megabytes}


def scale():
    """2,000 synthetic drops in 3 channels, each length in a new process; the last needs a screen"""
    rows = []
    for times in (50, 100, 200):
        write_long_lapse(path := Path(SCRATCH.name, "long.ome.tif"), times)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows.append({"times": times} | pool.submit(analysed, path).result())
    show(rows)
    show([picking(path.with_suffix(".droptrack"))])


def picking(project):
    """From a click on a curve until the picture and the plot both show its droplet."""
    import napari
    from qtpy.QtWidgets import QApplication

    from napari_droptrack.gui.common.docks import shapes_widget

    viewer = napari.Viewer()
    widget = shapes_widget(viewer)
    widget.open(project, wait=True)
    widget.show_panel(widget.measures)
    QApplication.processEvents()
    curves = widget.measures.curves
    row = {}
    for name, at_that_time in (("click", False), ("double_click", True)):
        durations = []
        for x, y in np.random.default_rng(0).permutation(curves.points)[:20]:
            start = time.perf_counter()
            curves.pick(x, y, at_that_time)
            QApplication.processEvents()
            durations.append(time.perf_counter() - start)
        row |= {f"{name}_s": np.median(durations), f"{name}_worst_s": max(durations)}
    viewer.close()
    return row


if __name__ == "__main__":
    run(files, plates, time_lapses, scale)
