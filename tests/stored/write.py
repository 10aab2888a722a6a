"""Write the stored files of one release, with what that release computes from them.

Run it with that release on the path, and never again for a format that is already stored:

    PYTHONPATH=release python tests/stored/write.py format_2 tests/stored

`format_1` is for commit 226f726 and `format_2` for commit 5d4e169. All inputs are synthetic.
"""

import hashlib
import json
import lzma
import shutil
import sys
from pathlib import Path

import numpy as np
import tifffile
import torch

import napari_droptrack as dt
from napari_droptrack.io.files import plain
from napari_droptrack.simulate import mixers, movies, targets

PICTURES = Path("/tmp/recordings")  # projects record this path, so it is removed afterwards


def circle(y, x, radius):
    angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    return np.column_stack([y + radius * np.sin(angles), x + radius * np.cos(angles)])


def write_expected(path, expected):
    path.with_suffix(".json").write_text(json.dumps(plain(expected)) + "\n")


def write_project(result, path, tables):
    dt.save_project(result, path, PICTURES)
    result = dt.load_project(path)
    expected = {name: getattr(result, name).to_dict("list") for name in tables}
    expected["summary"] = result.summary
    expected["contours_sha256"] = hashlib.sha256(result.contours.tobytes()).hexdigest()
    expected["before_each_edit"] = [
        result.with_edits(result.edits[:count])
        .table.filter(["droplet", "track", "kind", "counted", "inner_count"])
        .to_dict("list")
        for count in range(len(getattr(result, "edits", ())))
    ]
    write_expected(path, expected)


def stills():
    folder = PICTURES / "stills"
    folder.mkdir()
    for seed, (name, counts) in enumerate({"left": [0, 1, 2, 0], "right": [1, 0, 0] * 2}.items()):
        picture, _ = targets.cells(counts, contrast=0.3, columns=2 + seed, seed=seed)
        tifffile.imwrite(folder / f"{name}.tif", picture.clip(0, 255).astype(np.uint8))
    return folder


def mixed_drops(seed):
    """A picture of drops with a rim and of dark ones, and the outlines of the former."""
    rng = np.random.default_rng(seed)
    centres = 24 + 36 * np.indices((8, 8)).reshape(2, -1).T + rng.uniform(-3, 3, (64, 2))
    drops = rng.permutation(np.column_stack([centres, rng.uniform(8, 13, 64)]))
    picture = targets.draw((300, 300), drops[:40], seed=seed)
    picture *= targets.draw((300, 300), drops[40:], "dark", 0) / 200
    return picture.clip(0, 255).astype(np.uint8), [circle(*drop) for drop in drops[:40]]


@torch.no_grad()
def coarsen(network):
    """Round the weights to about four bits, so that their file compresses to a sixth."""
    for weights in network.parameters():
        if weights.numel() > 2000:
            step = 2 ** (weights.std() / 4).log2().round()
            weights.copy_((weights / step).round() * step + 0)
    return network


def compress(path):
    path.with_name(f"{path.name}.xz").write_bytes(lzma.compress(path.read_bytes(), preset=9))
    path.unlink()


def format_1(out):
    from napari_droptrack.io import models

    folder = PICTURES / "stills"
    folder.mkdir()
    for name, shape in {"left": (90, 150), "right": (120, 100)}.items():
        drops = [(30, 30, 14), (55, 70, 19), (2, 80, 12)]
        tifffile.imwrite(folder / f"{name}.tif", targets.draw(shape, drops).astype(np.uint8))
    result = dt.analyze(folder, pixel_size="0.5um").without([1])
    write_project(result, out / "project-1-stills.droptrack", ["table"])

    path = out / "segmenter-1.safetensors"
    shipped = models.load_segmenter(models.WEIGHTS / "segmenter.safetensors")
    models.save_segmenter(coarsen(shipped), path, {})
    models.shipped_segmenter.cache_clear()
    models.WEIGHTS, weights = PICTURES, models.WEIGHTS  # it had no setting for a segmenter
    shutil.copytree(weights, PICTURES, dirs_exist_ok=True)
    shutil.copy(path, PICTURES / "segmenter.safetensors")
    found = dt.analyze(mixed_drops(1)[0]).table
    write_expected(path, {"drops": found[["y_px", "x_px", "diameter_px"]].to_numpy()})
    compress(path)


def projects_of_format_2(out):
    film = movies.film(movies.forks(3, frames=18, seed=1)[0])
    tifffile.imwrite(
        PICTURES / "forks.tif",
        film,
        imagej=True,
        resolution=(1 / 2, 1 / 2.2),
        metadata={"axes": "TYX", "unit": "um", "finterval": 0.004},
    )
    result = dt.analyze(PICTURES / "forks.tif", channel_depth="90um")
    assert set(result.events.event) == {"breakup", "coalescence"}
    lowest = result.table.query("y_px > 140")
    first, second = lowest.track.unique()[:2]
    lost = lowest.query("track == @first and frame == 4").index[0]
    result = result.without([result.table.droplet[lost]]).adding(4, result.contours[lost], film[4])
    result = result.adding(2, circle(70, 200, 7), film[2])
    result = result.cut_track(first, 12).cut_track(first, 6)
    result = result.join_tracks(first, result.tracks.track.max())
    result = result.with_kind(lowest[lowest.track == second].droplet[:1], "satellite")
    result = result.with_counts({int(result.table.droplet[0]): 2})
    result = result.reviewed(3).reviewed(5, [(0, 0), (0, 150), (60, 150), (60, 0)])
    write_project(result, out / "project-2-movie.droptrack", ["table", "tracks", "events"])

    result = dt.analyze(stills(), pixel_size="0.5um", min_diameter="1um")
    result = result.without(result.table.query("counted").droplet[-1:])
    write_project(result, out / "project-2-stills.droptrack", ["table", "stills"])

    tifffile.imwrite(PICTURES / "plate.tif", targets.assay(0.7, side=8)[0])
    result = dt.analyze(PICTURES / "plate.tif", pixel_size="5um", shape_model="paper")
    assert result.summary["assay"]["copies_per_ul"] > 0
    write_project(result, out / "project-2-assay.droptrack", ["table"])


def forecasters_of_format_2(out):
    *cases, unseen = mixers.simulate_campaign("stirred", 13, steps=30)
    paper = {"model": "gru-ed", "hidden_size": 8, "epochs": 5, "smoothing": "moving-average"}
    for name, settings in {"default": {}, "gru-ed": paper}.items():
        path = out / f"{name}-2.safetensors"
        dt.save_forecaster(dt.train_forecaster(cases, bins=3, **settings), path)
        model = dt.load_forecaster(path)
        case = {
            "time": unseen.table.index.to_numpy(),
            "IA": unseen.table.IA.to_numpy(),
            "volumes": unseen.volumes,
            "conditions": unseen.conditions,
        }
        forecast = model.forecast(unseen, observed=20).table
        write_expected(path, {"case": case, "forecast": forecast.to_dict("list")})
        print(name, model.weighs_conditions, model.blind is not None)


def networks_of_format_2(out):
    path = out / "contents-1.safetensors"
    counts = [0, 1, 2, 1, 3, 0] * 4
    picture, centres = targets.cells(counts, seed=2)
    table = (result := dt.analyze(picture)).table.query("counted")
    nearest = np.linalg.norm(table[["y_px", "x_px"]].to_numpy() - centres[:, None], axis=2)
    droplets = table.droplet.iloc[nearest.argmin(axis=1)]
    marks = {droplet: int(count > 1) for droplet, count in zip(droplets, counts, strict=True)}
    dt.save_contents_model(dt.teach_contents([(result, marks)]), path)
    picture = targets.cells(counts[:6], seed=3)[0].clip(0, 255).astype(np.uint8)
    tifffile.imwrite(out / "cells.tif", picture, compression="zlib")
    result = dt.analyze(picture, contents_model=path)
    held = result.table.query("counted").sort_values("x_px").inner_count.tolist()
    write_expected(path, {"held": held, "identity": result.summary["contents_model"]["identity"]})

    path = out / "segmenter-2.safetensors"
    picture, outlines = mixed_drops(0)
    everywhere = [(0, 0), (0, 299), (299, 299), (299, 0)]
    segmenter = dt.teach_segmenter([(picture, outlines, everywhere)])
    assert segmenter.report.adopted
    dt.save_segmenter(coarsen(segmenter), path)
    tifffile.imwrite(out / "mixed-drops.tif", mixed_drops(1)[0], compression="zlib")
    result = dt.analyze(out / "mixed-drops.tif", segmenter=path)
    drops = result.table[["y_px", "x_px", "diameter_px"]].to_numpy()
    write_expected(path, {"drops": drops, "identity": result.summary["segmenter"]["identity"]})
    compress(path)


def format_2(out):
    projects_of_format_2(out)
    forecasters_of_format_2(out)
    networks_of_format_2(out)


if __name__ == "__main__":
    PICTURES.mkdir()
    try:
        {"format_1": format_1, "format_2": format_2}[sys.argv[1]](Path(sys.argv[2]))
    finally:
        shutil.rmtree(PICTURES)
