"""Correcting, teaching and contents: python benchmarks/teaching.py [PART ...]"""

import io
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path
from unittest import mock

import av
import imageio.v3 as iio
import numpy as np
import pandas as pd
from common import IMAGES, SHARED, run, show
from PIL import Image
from scipy.spatial import KDTree

import napari_droptrack as dt
from napari_droptrack.simulate import targets

sys.path.insert(0, str(SHARED / "tools"))
import score_droplets
from score_droplets import circle_iou, labelled_images
from score_figures import INCOMPLETE

SOURCES = [source for source in sorted(IMAGES.iterdir()) if labelled_images(source)]
FRONT_LIT = IMAGES / "condensation_frontlit" / "DSC_0126.jpg"
MONOLAYER = labelled_images(IMAGES / "monolayer_cells_wscnet")
UNSEEN = [path for path in MONOLAYER if path.stem in ("12", "24")]
ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
RING = np.column_stack([np.sin(ANGLES), np.cos(ANGLES)])
SCRATCH = tempfile.TemporaryDirectory()
MODEL = Path(SCRATCH.name, "taught.safetensors")


def circles(table):
    return table[["y_px", "x_px", "diameter_px"]].to_numpy(float) / [1, 1, 2]


def labels_of(path):
    return pd.read_csv(path.with_suffix(".truth.csv")).to_numpy(float)


def score(source, without=None, segmenter="default"):
    """F1, or recall where the labels are incomplete."""
    others = [path for path in labelled_images(source) if path != without]
    with mock.patch.object(score_droplets, "labelled_images", lambda _: others):
        scores = score_droplets.score(
            source, lambda paths: [circles(dt.analyze(p, segmenter=segmenter).table) for p in paths]
        )
    return scores["recall" if source.name in INCOMPLETE else "f1"]


def fine_tune(path, labels):
    """Teach one picture's (y, x, radius) labels, save the model, and score its source's others."""
    start = time.perf_counter()
    taught = dt.teach_segmenter([(path, labels[:, None, :2] + labels[:, 2, None, None] * RING)])
    seconds = time.perf_counter() - start
    dt.save_segmenter(taught, MODEL)
    return {
        "taught": path.name[:20],
        "outlines": len(labels),
        "seconds": seconds,
        "adopted": taught.report.adopted,
        "before": score(path.parent, path),
        "after": score(path.parent, path, MODEL),
    }


def region():
    """front-lit drops, taught the 50 nearest the middle of one picture; F1 on the other four"""
    labels = labels_of(FRONT_LIT)
    off_centre = np.abs(labels[:, :2] - np.median(labels[:, :2], axis=0)).max(axis=1)
    show([fine_tune(FRONT_LIT, labels[off_centre.argsort()[:50]])])


def sources():
    """each source, taught its first picture with 5 labels; scored on its others, and on the rest"""
    untaught = {source: score(source) for source in SOURCES}
    rows = []
    for source in SOURCES:
        usable = [path for path in labelled_images(source) if len(labels_of(path)) >= 5]
        if not usable:
            print(f"{source.name}: no picture has enough labels")
            continue
        path = FRONT_LIT if source == FRONT_LIT.parent else usable[0]
        row = fine_tune(path, labels_of(path))
        others = [other for other in SOURCES if other != source] if row["adopted"] else []
        losses = [untaught[other] - score(other, segmenter=MODEL) for other in others]
        rows.append({"source": source.name} | row | {"worst_loss": max(losses, default=0)})
    show(rows)


def clicked(result, point):
    """The circle that a click adds, if any."""
    try:
        return circles(dt.add_at(result, point).table.query("added"))
    except dt.InputError:
        return np.empty((0, 3))


def slips():
    """clicks 0.2 to 0.6 radii off the middle of labels that were found: the share that add one"""
    rng = np.random.default_rng(0)
    rows = []
    for source in SOURCES:
        for path in labelled_images(source):
            result = dt.analyze(iio.imread(path))
            labels = labels_of(path)
            found = circle_iou(labels, circles(result.table)).max(axis=1, initial=0) >= 0.5
            for y, x, radius in rng.permutation(labels[found])[:12]:
                point = (y, x) + radius * rng.uniform(0.2, 0.6) * rng.choice(RING)
                rows.append((source.name, len(clicked(result, point))))
    added = pd.DataFrame(rows, columns=["source", "added"]).set_index("source").added
    groups = [*added.groupby("source"), ("all", added)]
    show({"of": name, "clicks": len(group), "add_one": group.mean()} for name, group in groups)


def clicks():
    """a click near the middle of each missed label; the ranking was weighed on the even pictures"""
    rng = np.random.default_rng(0)
    rows = []
    for source in SOURCES:
        for number, path in enumerate(labelled_images(source)):
            picture = iio.imread(path)
            result = dt.analyze(picture)
            labels = labels_of(path)
            found = circles(result.table)
            missed = circle_iou(labels, found).max(axis=1, initial=0) < 0.5
            for label in labels[missed & score_droplets.inside(labels, picture.shape)]:
                start = time.perf_counter()
                added = clicked(result, label[:2] + rng.normal(0, 0.12 * label[2], 2))
                seconds = time.perf_counter() - start
                hit = (circle_iou(label[None], added) >= 0.5).any()
                rows.append((source.name, number % 2, hit, seconds))
    table = pd.DataFrame(rows, columns=["source", "odd", "hit", "seconds"])
    groups = [*table.groupby("source"), ("all", table), ("odd pictures", table[table.odd == 1])]
    show(
        {"of": name, "clicks": len(group), "matching": group.hit.mean()}
        | {"median_s": group.seconds.median(), "p95_s": group.seconds.quantile(0.95)}
        for name, group in groups
    )


def labelled_cells(path, **settings):
    """The result, and the nearest droplet to each label with the label's count."""
    result = dt.analyze(path, **settings)
    labels = pd.read_csv(path.with_suffix(".cells.csv"))
    nearest = circle_iou(labels_of(path), circles(result.table))
    apart = np.abs(labels[["y", "x"]].to_numpy()[:, None] - labels_of(path)[:, :2]).sum(axis=2)
    nearest = nearest[apart.argmin(axis=1)]
    found = result.table.iloc[nearest.argmax(axis=1)].assign(cells=labels.cells.to_numpy())
    return result, found.assign(inner_count=found.inner_count * (nearest.max(axis=1) >= 0.5))


def holds_a_cell(paths, **settings):
    table = pd.concat(labelled_cells(path, **settings)[1] for path in paths)
    said, true = table.inner_count > 0, table.cells > 0
    return {
        "f1": 2 * (said & true).sum() / (said.sum() + true.sum()),
        "found": said.sum(),
        "labelled": true.sum(),
    }


def cells():
    """F1 for "holds a cell" on the monolayer; two pictures were not used in development"""
    rows = [
        {"taught": "none", "on": "all"} | holds_a_cell(MONOLAYER),
        {"taught": "none", "on": "the two"} | holds_a_cell(UNSEEN),
    ]
    for path in MONOLAYER:
        result, table = labelled_cells(path)
        start = time.perf_counter()
        model = dt.teach_contents([(result, dict(zip(table.droplet, table.cells, strict=True)))])
        seconds = time.perf_counter() - start
        dt.save_contents_model(model, MODEL)
        others = holds_a_cell([other for other in MONOLAYER if other != path], contents_model=MODEL)
        rows.append({"taught": path.name, "on": "the others", "seconds": seconds} | others)
        untaught = holds_a_cell([other for other in MONOLAYER if other != path])
        rows[-1] |= {"adopted": model.report.adopted, "gain": others["f1"] - untaught["f1"]}
    show(rows)


def copies():
    """λ of the monolayer's cells in a mirror and as a JPEG, against that of the picture itself"""

    def jpeg(picture, quality):
        Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=quality)
        return np.asarray(Image.open(file))

    versions = {"as it is": np.asarray, "left-right": np.fliplr, "up-down": np.flipud}
    versions |= {f"JPEG {quality}": partial(jpeg, quality=quality) for quality in (95, 90, 75)}
    pictures = [np.asarray(Image.open(path).convert("RGB")) for path in MONOLAYER]
    held = {
        name: [dt.analyze(copy(picture)).population.inner_count for picture in pictures]
        for name, copy in versions.items()
    }
    pooled = {name: pd.concat(counts).mean() for name, counts in held.items()}
    each = {name: np.array([one.mean() for one in counts]) for name, counts in held.items()}
    changes = {name: 100 * np.abs(means / each["as it is"] - 1) for name, means in each.items()}
    show(
        {"copy": name, "pooled_%": 100 * (pooled[name] / pooled["as it is"] - 1)}
        | {"median_%": np.median(change), "worst_%": change.max()}
        for name, change in changes.items()
    )


def cultures():
    """48 synthetic drops, half of them turbid with rods, which the counter's training lacks"""
    rows = []
    is_turbid = np.arange(48) % 2 == 1
    for radius, contrast in product((12, 24, 50), (0.03, 0.06, 0.15)):
        picture, centres = targets.cultures(is_turbid, radius, contrast, seed=100)
        result = dt.analyze(picture)
        drops = result.population
        is_said = drops.inner_count.to_numpy() > 0
        is_true = is_turbid[KDTree(centres).query(drops[["y_px", "x_px"]])[1]]
        row = {
            "radius": radius,
            "contrast": contrast,
            "lambda": result.summary["contents"]["lambda"],
        }
        rows.append(row | {"found": (is_said & is_true).sum(), "false": (is_said & ~is_true).sum()})
    show(rows)


def specks():
    """droplets said to hold something: empty synthetic ones on dusty chips, and in a real video"""
    counts = []
    for style, radius, dust, noise, quality in product(
        ["rimmed", "dark", "bright"], [18, 45], [0.0002, 0.002], [2, 9], ["0", "23", "32"]
    ):
        movie = targets.dusty_train(style, radius, dust, noise, seed=len(counts))
        video = Path(SCRATCH.name, "train.mp4")
        with av.open(video, "w") as file:
            stream = file.add_stream("libx264", 30, options={"crf": quality})
            stream.cctx.height, stream.cctx.width = movie.shape[1:]
            for frame in movie:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
            file.mux(stream.encode())
        counts.append(dt.analyze(video).summary["contents"]["droplets"])
    real = dt.analyze(IMAGES / "channel_bullets_video" / "raw01.mp4").summary["contents"]
    show([{"of": "empty", **pd.DataFrame(counts).sum()}, {"of": "raw01.mp4", **real["droplets"]}])


def pcr():
    """900 synthetic drops under a lamp that falls to a third; λ against that of the true counts"""
    rows = []
    for ratio in (1.5, 2.5, 6):
        errors = {}
        for copies in (0.05, 0.2, 0.7, 1.5, 3):
            worst = 0
            for seed in range(10, 13):
                picture, drops = targets.assay(copies, ratio=ratio, seed=seed)
                found = dt.analyze(picture).summary.get("assay", {}).get("lambda", np.inf)
                worst = max(worst, abs(found / -np.log((drops[:, 2] == 0).mean()) - 1))
            errors[f"worst_%_at_{copies}"] = 100 * worst
        rows.append({"positive_over_negative": ratio} | errors)
    show(rows)


def shells():
    """synthetic double emulsions with rims of 2 px, six of each; the worst error in px"""
    rng = np.random.default_rng(5)
    rows = []
    for radius in (20, 40, 80):
        for share in (0.4, 0.6, 0.7, 0.8, 0.9):
            shell = round(radius * (1 - share))
            if shell < 4:
                continue
            errors = []
            for seed in range(6):
                y, x = 1.4 * radius + rng.random(2)
                offset = rng.uniform(0, 0.7 * (shell - 3.5)) * np.exp(1j * rng.uniform(0, 7))
                drops = [(y, x, radius), (y + offset.imag, x + offset.real, share * radius)]
                picture = targets.draw((int(2.8 * radius),) * 2, drops, seed=seed, rim=2)
                if cores := dt.analyze(picture).summary.get("cores"):
                    errors.append(
                        (cores["shell_thickness_px"] - shell, cores["core_offset_px"] - abs(offset))
                    )
            worst = np.abs(np.reshape(errors, (-1, 2))).max(axis=0, initial=0)
            rows.append(
                {"radius": radius, "shell": shell, "found": len(errors)}
                | {"shell_px": worst[0], "offset_px": worst[1]}
            )
    show(rows)


if __name__ == "__main__":
    run(region, sources, clicks, slips, cells, copies, cultures, specks, pcr, shells)
