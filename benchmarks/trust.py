"""Verdicts, answers and intervals: python benchmarks/trust.py [PART ...]"""

import sys
from dataclasses import replace

import imageio.v3 as iio
import numpy as np
import pandas as pd
from common import IMAGES, SHARED, run, seconds, show

import napari_droptrack as dt
from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.results.pictures.findings import findings_steps
from napari_droptrack.results.pictures.measuring.tabulate import Collector
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.simulate import movies, scenes
from napari_droptrack.support.progress import finish

sys.path.insert(0, str(SHARED / "tools"))
import score_droplets
import score_trust

FIGURES = ["count", "d10_px", "d32_px"]
MIN_CLARITY = 0.8  # of a drop that anyone would outline
SEED = 9005  # the networks were trained on other seeds, and the constants set on 9001 to 9004


def verdicts():
    """score_trust.py; the constants were set on every second source, in alphabetical order"""
    sources = [
        source
        for source in sorted(IMAGES.iterdir())
        if score_droplets.labelled_images(source) and source.name not in score_trust.INCOMPLETE
    ]
    for half, chosen in (("tuning", sources[::2]), ("held out", sources[1::2])):
        by_source = score_trust.scores(chosen).groupby("source")
        table = by_source[["f1", "answered"]].mean()
        table = table.join(by_source[["wrong", "silent", "right", "false_alarm"]].sum())
        show(table.reset_index().assign(half=half))


def perfect(result, outlines_by_frame, pictures):
    """The result that a segmenter without fault would give."""
    collector = Collector(ContourStore())
    for frame, (outlines, picture) in enumerate(zip(outlines_by_frame, pictures, strict=True)):
        seen = outlines[geometry.in_view(outlines, picture.shape).any(axis=1)]
        seen = geometry.clip(geometry.checked(seen), picture.shape)
        collector.add(frame, Segmentation.certain(seen[geometry.radius(seen) > 1]), picture)
    findings = finish(findings_steps(collector, result.source, result.settings, result.model))
    return replace(result, findings=findings, known={})


def rendered_scene(seed):
    scene = scenes.render_scene(seed)
    result = dt.analyze(scene.picture)
    # A drop that is barely visible is neither required nor false.
    circles = np.column_stack([scene.outlines.mean(axis=1), geometry.radius(scene.outlines)])
    is_found = (score_droplets.circle_iou(circles, score_trust.circles(result.table)) > 0.5).any(1)
    true = scene.outlines[(scene.clarity >= MIN_CLARITY) | is_found]
    return result, perfect(result, [true], [scene.picture])


def rendered_movie(seed, min_rim_px=3.0):
    """A train of any size and evenness, from clean to nearly lost in noise."""
    rng = np.random.default_rng(seed)
    radius = rng.uniform(5, 24)
    spacing = radius * rng.uniform(2.6, 5)
    speed = spacing * rng.uniform(0.1, 0.35)
    variation = np.exp(rng.uniform(np.log(0.005), np.log(0.1)))
    motion = movies.train(40, speed, spacing, radius, variation, shape=(80, 256), seed=seed[1])
    noise = np.exp(rng.uniform(0, np.log(40)))
    rim_width = max(movies.BRIGHT_FIELD.rim_width, min_rim_px / radius)
    look = replace(movies.BRIGHT_FIELD, rim_width=rim_width)
    outlines = [motion.outlines[motion.frame == frame] for frame in range(motion.frames)]
    pictures = [
        movies.photograph(drops, motion.shape, rng, look, noise=noise) for drops in outlines
    ]
    result = dt.analyze(np.array(pictures))
    return result, perfect(result, outlines, pictures)


def thin_rimmed_movie(seed):
    """With rims that are narrower than the blur, whose steepest point lies outside the drop."""
    return rendered_movie(seed, min_rim_px=0)


def holds(result, truth):
    """Whether each interval holds the true figure. Where either count is 0 there are no sizes."""
    true = truth.figures.value.reindex(FIGURES)
    ours = result.figures.reindex(FIGURES)
    held = ((ours.lower <= true) & (true <= ours.upper)).astype(float)
    return held.where(true.notna() & ours.value.notna()).to_dict() | {
        "verdict": result.summary["verdict"]
    }


def coverage():
    """synthetic: the share of 95% intervals that hold the figure of the true outlines"""
    rows = []
    for render, count in ((rendered_scene, 400), (rendered_movie, 60), (thin_rimmed_movie, 30)):
        table = pd.DataFrame(holds(*render((SEED, index))) for index in range(count))
        for verdict, part in [("all", table), *table.groupby("verdict")]:
            row = {"input": render.__name__, "verdict": verdict, "inputs": len(part)}
            rows.append(row | part[FIGURES].mean().to_dict())
    show(rows)


def widths():
    """the intervals of the clean monolayers, over the bootstrap's of sampling alone"""
    from napari_droptrack.measures.population import bootstrap, size_statistics

    rows = []
    for image in score_droplets.labelled_images(IMAGES / "monolayer_cells_wscnet"):
        result = dt.analyze(image)
        drops = result.population
        sampling = bootstrap(size_statistics, drops.diameter_px.to_numpy(), drops.weight.to_numpy())
        width = result.figures.upper - result.figures.lower
        ratios = {name: width[f"{name}_px"] / np.ptp(sampling[name]) for name in ("d10", "d32")}
        rows.append({"picture": image.name, "count": width["count"]} | ratios)
    show(rows)


def answer():
    """from one answer to the new figures, verdict and next question"""
    rows = []
    frontlit = iio.imread(IMAGES / "condensation_frontlit/DSC_0049.jpg")
    for name, source in (
        ("digital_pcr.jpg", IMAGES / "assays/digital_pcr.jpg"),
        ("DSC_0049.jpg, tiled", np.concatenate([frontlit] * 6)),
        ("raw01.mp4", IMAGES / "channel_bullets_video/raw01.mp4"),
        ("soft_dyed_drops.mp4", IMAGES / "wild_movies/soft_dyed_drops.mp4"),
    ):
        result = dt.analyze(source)
        droplet = int(result.findings.table.droplet[result.findings.table.confidence.idxmin()])

        def respond(result=result, droplet=droplet):
            answered = result.with_answers({droplet: False})
            return answered.figures, answered.summary, answered.questions(1)

        respond()
        outlines = len(result.findings.table)
        rows.append({"input": name, "outlines": outlines, "seconds": seconds(respond, 7)})
    show(rows)


if __name__ == "__main__":
    run(verdicts, coverage, widths, answer)
