"""Inputs with known truth."""

import os
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from skimage.draw import polygon

import napari_droptrack as dt
from napari_droptrack.io.models.shape import load_shape_model
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.results.pictures.findings import findings_steps
from napari_droptrack.results.pictures.measuring.tabulate import Collector
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.support.progress import finish
from napari_droptrack.workflows.analysis import drawn_outline_steps

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("DROPTRACK_SHARED", ROOT.parent / "shared"))
real_data = pytest.mark.skipif(not SHARED.is_dir(), reason=f"the real data is not in {SHARED}")
FIVE = [(40.3, 40, 15), (40, 110.6, 22), (110, 50, 18), (115, 120, 12), (75, 165, 20)]


def circle(y, x, radius, points=300):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return np.column_stack([y + radius * np.sin(angles), x + radius * np.cos(angles)])


def mask(outline, shape):
    filled = np.zeros(shape, bool)
    filled[polygon(*outline.T, shape)] = True
    return filled


def iou(a, b):
    corner = np.minimum(a.min(axis=0), b.min(axis=0))
    zoom = 150 / np.ptp(np.vstack([a, b]), axis=0).max()
    a, b = (mask((outline - corner) * zoom, (152, 152)) for outline in (a, b))
    return (a & b).sum() / (a | b).sum()


def assert_finds(table, drops, tolerance=0.3):
    """`drops` are (y, x, radius)."""
    assert len(table) == len(drops)
    found = table[["y_px", "x_px", "diameter_px"]].to_numpy()
    for drop in np.reshape(drops, (-1, 3)) * [1, 1, 2]:
        nearest = found[np.linalg.norm(found - drop, axis=1).argmin()]
        assert nearest == pytest.approx(drop, abs=tolerance)


def tracked(motion, blank=(), **settings):
    """A result from the true outlines of a simulated movie, cut at the picture's edge."""
    inside = (geometry.clip(motion.outlines, motion.shape) == motion.outlines).all(axis=(1, 2))
    shown = inside & ~np.isin(motion.frame, blank)
    drawn = [
        Segmentation.certain(geometry.resample(motion.outlines[shown & (motion.frame == f)]))
        for f in range(motion.frames)
    ]
    frames = Frames.blank("simulated", motion.frames, motion.shape)
    return finish(
        drawn_outline_steps(drawn, frames, dt.AnalysisSettings(**settings))
    ), motion.identity[shown]


def assert_one_track_each(result, identity):
    pairs = pd.DataFrame({"track": result.table.track, "identity": identity}).drop_duplicates()
    assert pairs.track.is_unique
    assert pairs.identity.is_unique


def write_video(path, frames, codec="libx264", pixels="yuv420p", **options):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, 30, options)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt = pixels
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        file.mux(stream.encode())
    return path


def growth_cases(count, steps=40, seed=0):
    """A series that is no mixer: each case rises to its own level, with noise."""
    rng, time = np.random.default_rng(seed), 0.5 * np.arange(steps)
    cases = []
    for index, level in enumerate(rng.uniform(50, 100, count)):
        columns = {"yield": level * (1 - np.exp(-time / 6)), "drift": -level * time / 100}
        table = pd.DataFrame(columns, time) + rng.normal(0, [1, 0.2], (steps, 2))
        cases.append(dt.Case(f"run{seed}_{index}", table))
    return cases


def rows_at(table, centres):
    """The row nearest to each centre."""
    places = table[["y_px", "x_px"]].to_numpy()
    return table.iloc[np.linalg.norm(places - np.asarray(centres)[:, None], axis=2).argmin(axis=1)]


def with_confidences(frames, shape=(300, 500), stills=False, **settings):
    """A result of invented findings. Each frame lists (y, x, radius, confidence, look).

    Outlines of one `look`, a small number, have much the same appearance.
    """
    rng = np.random.default_rng(0)
    looks = rng.random((10, 128)) ** 4
    collector = Collector(ContourStore())
    for frame, drops in enumerate(frames):
        y, x, radius, confidence, look = np.reshape(drops, (-1, 5)).T
        outlines = geometry.resample([circle(*drop) for drop in zip(y, x, radius, strict=True)])
        features = looks[look.astype(int)] + 0.05 * rng.random((len(y), 128))
        appearance = 255 * features / np.linalg.norm(features, axis=1, keepdims=True)
        found = Segmentation(outlines, confidence, appearance.astype(np.uint8))
        collector.add(frame, found, np.ones(shape))
    names = tuple(f"{frame}.png" for frame in range(len(frames))) if stills else ()
    source = Source("invented", None, shape, names, np.arange(len(frames)))
    chosen = dt.AnalysisSettings(**settings)
    findings = finish(findings_steps(collector, source, chosen, load_shape_model("default")))
    return PictureResult(findings, chosen, load_shape_model)


def on_grid(confidences, looks=0, radii=10.0):
    """Rows for `with_confidences`: up to 96 drops that neither touch nor come near the edge."""
    rows, columns = np.divmod(np.arange(len(confidences)), 12)
    radii = radii * (1 + 0.05 * np.sin(np.arange(len(confidences))))
    return np.column_stack(
        np.broadcast_arrays(30 + 34 * rows, 30 + 39 * columns, radii, confidences, looks)
    )
