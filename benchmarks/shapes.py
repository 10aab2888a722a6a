"""Shape codes: python benchmarks/shapes.py [PART ...]. `paper` writes docs/images/paper.png."""

from pathlib import Path

import numpy as np
import pyefd
from common import IMAGES, run, seconds, show
from matplotlib.figure import Figure
from skimage.measure import points_in_poly

import napari_droptrack as dt
from napari_droptrack.outlines import geometry
from napari_droptrack.shape import paper as experiment
from napari_droptrack.shape import pose, training
from napari_droptrack.simulate import shapes
from napari_droptrack.support.progress import Running, finish


def paper():
    """the paper's task on 2,000 unseen shapes: mean squared distance, in base radii squared"""
    unseen, rows = experiment.paper_shapes(2000, seed=1), []
    figure = Figure((11, 3.4), layout="constrained")
    loss, examples, histogram = figure.subplots(1, 3, width_ratios=(1, 1.5, 1))
    for joint, name in enumerate(("the paper's network", "joint network")):
        running = Running(experiment.paper_training_steps(bool(joint)))
        losses = [progress.loss for progress in running]
        model = running.result
        rebuilt = experiment.round_trip(model, unseen)
        errors = (np.abs(rebuilt - unseen) ** 2).sum(
            axis=1
        )  # By Parseval, the mean over all points.
        parameters = sum(p.numel() for p in model.network.parameters())
        rows.append(
            {
                "network": name,
                "parameters": parameters,
                "mean": errors.mean(),
                "median": np.median(errors),
            }
        )
        loss.semilogy(range(1, len(losses) + 1), losses, label=name)
        histogram.hist(errors, np.geomspace(1e-6, 1, 60), alpha=0.6)
        for index in range(4):
            for series, colour, width in ((unseen, "silver", 4), (rebuilt, f"C{joint}", 1)):
                y, x = geometry.fourier_series(series[index]).T
                examples.plot(x + 3 * index, y - 3 * joint, color=colour, linewidth=width)
    loss.set(xlabel="epoch", ylabel="loss")
    loss.legend(frameon=False)
    examples.set(aspect=1, title="unseen shapes (grey), rebuilt from two numbers")
    examples.set_axis_off()
    histogram.set(xscale="log", xlabel="mean squared distance (radii²)", ylabel="shapes")
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "paper.png", dpi=90)
    show(rows)


def iou(a, b):
    low, high = np.minimum(a.min(axis=0), b.min(axis=0)), np.maximum(a.max(axis=0), b.max(axis=0))
    grid = low + (high - low) * (np.indices((100, 100)).reshape(2, -1).T + 0.5) / 100
    a, b = points_in_poly(grid, a), points_in_poly(grid, b)
    return (a & b).sum() / (a | b).sum()


def real():
    """IoU of outline and reconstruction, for the counted droplets"""
    sources = {
        "bullets": [IMAGES / "channel_bullets_video" / "raw05s.mp4"],
        "slugs": sorted((IMAGES / "channel_slugs_taltech").glob("*.jpg")),
        "monolayer": sorted((IMAGES / "monolayer_cells_wscnet").glob("*.bmp")),
    }
    rows = []
    for name, paths in sources.items():
        scores = []
        for result in map(dt.analyze, paths):
            counted = result.table.counted
            scores += map(iou, result.contours[counted], result.reconstruct()[counted])
        figures = {"median": np.median(scores), "5th": np.quantile(scores, 0.05)}
        rows.append({"source": name, "outlines": len(scores)} | figures)
    show(rows)


def simulated():
    """mean RMS error in radii on 2,000 unseen synthetic shapes, beside PCA of 5,000 others"""
    rows = []
    for draw in (shapes.random_shapes, shapes.random_straining):
        seen, unseen = draw(5000, 101), draw(2000, 102)
        row = {"shapes": draw.__name__}
        for name in ("default", "straining"):
            row[name] = training.descriptor_errors(dt.load_shape_model(name), unseen).mean()
        descriptors = (pose.normalise(geometry.fourier_coefficients(s, 10)) for s in (seen, unseen))
        rows.append(row | {"pca": training.pca_errors(*descriptors).mean()})
    show(rows)


def invariance():
    """the largest move of a code, as a percentage of the map's smaller side"""
    rng, outlines = np.random.default_rng(0), shapes.random_shapes(500, 103)
    moved = [
        shapes.place(
            np.roll(outline, rng.integers(200), 0)[::-1],
            300 + 90j,
            rng.uniform(3, 300),
            rng.uniform(0, 7),
        )
        for outline in outlines
    ]
    before, after = (
        dt.describe(batch).table[["z1", "z2"]].to_numpy() for batch in (outlines, moved)
    )
    through = [shapes.ellipse(aspect) for aspect in np.geomspace(0.8, 1.25, 201)]
    steps = np.diff(dt.describe(through).table[["z1", "z2"]], axis=0)
    percent = 100 / np.ptp(before, axis=0).min()
    show(
        [
            {
                "any_pose": percent * np.hypot(*(after - before).T).max(),
                "step_through_circle": percent * np.hypot(*steps.T).max(),
            }
        ]
    )


def speed():
    """descriptors of 10,000 outlines of 150 points; one outline each way; training on 5,000"""
    outlines = list(geometry.resample(shapes.random_shapes(10_000, 104), 150))
    ours = seconds(lambda: geometry.fourier_coefficients(geometry.resample(outlines), 10), 5)
    theirs = seconds(
        lambda: [pyefd.elliptic_fourier_descriptors(outline, order=10) for outline in outlines], 3
    )
    sensor, contours = dt.ShapeSensor(), geometry.resample(outlines[:5000])
    code = sensor.encode(outlines[0])
    show(
        [
            {
                "descriptors_s": ours,
                "times_pyefd": theirs / ours,
                "encode_ms": 1e3 * seconds(lambda: sensor.encode(outlines[0]), 500),
                "decode_ms": 1e3 * seconds(lambda: sensor.decode(code), 500),
                "training_s": seconds(lambda: finish(training.shape_training_steps(contours))),
            }
        ]
    )


if __name__ == "__main__":
    run(paper, real, simulated, invariance, speed)
