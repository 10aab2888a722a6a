"""Segmentation accuracy: python benchmarks/segmentation.py [PART ...]"""

import sys

import cv2
import imageio.v3 as iio
import numpy as np
import pandas as pd
from common import IMAGES, SHARED, run, show
from scipy import ndimage
from skimage import feature, filters, measure, segmentation

import napari_droptrack as dt
from napari_droptrack.simulate import targets

sys.path.insert(0, str(SHARED / "tools"))
import hard_cases
import score_droplets
import score_figures
import silent_errors


def grey(path):
    picture = iio.imread(path).astype(float)
    picture = picture[..., :3].mean(axis=-1) if picture.ndim == 3 else picture
    return (255 * (picture - picture.min()) / np.ptp(picture)).astype(np.uint8)


def ours(path, _radii):
    return dt.analyze(path).table[["y_px", "x_px", "diameter_px"]].to_numpy(float) / [1, 1, 2]


def otsu_watershed(path, radii):
    smooth = filters.gaussian(grey(path), 1)
    mask = ndimage.binary_fill_holes(smooth < filters.threshold_otsu(smooth))
    depth = ndimage.distance_transform_edt(mask)
    peaks = feature.peak_local_max(depth, min_distance=max(int(radii[0]), 2), exclude_border=False)
    seeds = np.zeros(mask.shape, int)
    seeds[*peaks.T] = np.arange(1, len(peaks) + 1)
    regions = measure.regionprops(segmentation.watershed(-depth, seeds, mask=mask))
    return np.reshape([(*r.centroid, r.equivalent_diameter_area / 2) for r in regions], (-1, 3))


def hough(path, radii):
    limits = {"minRadius": int(0.8 * radii[0]), "maxRadius": int(1.2 * radii[1])}
    picture = cv2.GaussianBlur(grey(path), (0, 0), 1)
    found = cv2.HoughCircles(
        picture, cv2.HOUGH_GRADIENT_ALT, 1.5, radii[0], param1=60, param2=0.6, **limits
    )
    return np.empty((0, 3)) if found is None else found[0][:, [1, 0, 2]].astype(float)


def labelled():
    """against the published labels; the baselines are told each source's range of radii"""
    rows = []
    for source in sorted(IMAGES.iterdir()):
        if images := score_droplets.labelled_images(source):
            labels = pd.concat(pd.read_csv(path.with_suffix(".truth.csv")) for path in images)
            radii = labels.radius.quantile([0.02, 0.98]).to_numpy()
            for method in (ours, otsu_watershed, hough):
                score = score_droplets.score(
                    source, lambda paths, m=method, r=radii: [m(p, r) for p in paths]
                )
                rows.append({"source": source.name, "method": method.__name__} | score)
    show(rows)


def figures():
    """the counted droplets of each source, pooled and unweighted, against its whole labels"""
    sources = [
        source for source in sorted(IMAGES.iterdir()) if score_droplets.labelled_images(source)
    ]
    show(
        {"source": source.name} | score_figures.figures(source)
        for source in sources
        if source.name not in score_figures.INCOMPLETE
    )


def counts():
    """single inputs from other labs, against model-labelled ranges"""
    show(score_figures.counts())


def slugs():
    """the counted Taylor slugs against their authors' polygons"""
    overlaps, necked = silent_errors.slug_overlaps(IMAGES / "taylor_slugs")
    show([{"slugs": len(overlaps), "median_iou": np.median(overlaps), "necked": necked}])


def inkjet():
    """each picture shows one drop below a nozzle, with a tail in jet5 and jet9 (model-labelled)"""
    rows = []
    for path in sorted((IMAGES / "inkjet").glob("*.jpg")):
        table = dt.analyze(path).table
        drops = table[table.counted]
        aspect = (drops.length_px / drops.width_px).max()
        rows.append({"picture": path.name, "counted": len(drops), "aspect": aspect})
    show(rows)


def sides():
    """the range of count, d10 and d32 over their median, in %, for each labelled picture

    `turned` is in its eight orientations. `shifted` is with up to three rows repeated above it.
    """
    rows = []
    for path in [p for source in IMAGES.iterdir() for p in score_droplets.labelled_images(source)]:
        picture = iio.imread(path)
        margins = [[(extra, 0)] + [(0, 0)] * (picture.ndim - 1) for extra in range(4)]
        kinds = {
            "turned": [np.rot90(side, k) for side in (picture, picture[::-1]) for k in range(4)],
            "shifted": [np.pad(picture, margin, "edge") for margin in margins],
        }
        for kind, views in kinds.items():
            figures = pd.DataFrame(dt.analyze(view.copy()).figures.value for view in views)
            figures = figures.reindex(columns=["count", "d10_px", "d32_px"]).astype(float)
            spread = 100 * (figures.max() - figures.min()) / figures.median()
            rows.append({"kind": kind, "source": path.parent.name} | spread.to_dict())
    table = pd.DataFrame(rows)
    show(table.groupby(["kind", "source"]).max().reset_index())
    show(table.drop(columns="source").groupby("kind").agg(["median", "max"]).reset_index())


def hard_pictures():
    """small synthetic pictures with known answers, drawn apart from the training scenes"""
    cases = list(hard_cases.CASES.items())
    pictures = cases[: list(hard_cases.CASES).index("faint_train")]
    show(
        dict(zip(("case", "holds", "figure"), (name, *case()), strict=True))
        for name, case in pictures
    )


def precision():
    """supersampled synthetic discs and ellipses of radius 8 to 100; 9 equal drops per picture"""
    rng, rows = np.random.default_rng(0), []
    for style in targets.LEVELS:
        for aspect in (1, 1.6):
            errors, variation, found = [], [], 0
            for radius in (8, 12, 20, 35, 60, 100):
                pitch = int(3.2 * radius) + 8
                centres = pitch * (np.indices((3, 3)).reshape(2, -1).T + 0.5) + rng.random((9, 2))
                drops = [(y, x, radius, aspect, rng.uniform(0, 7)) for y, x in centres]
                table = dt.analyze(targets.draw((3 * pitch, 3 * pitch), drops, style)).table
                found += len(table)
                errors += [(table.diameter_px - 2 * radius).abs().mean()]
                variation += [100 * table.diameter_px.std() / table.diameter_px.mean()]
            figures = {
                "mean_error_px": np.mean(errors),
                "worst_radius_px": max(errors),
                "worst_cv_%": max(variation),
            }
            rows.append({"style": style, "aspect": aspect, "found_of_54": found} | figures)
    show(rows)


if __name__ == "__main__":
    run(labelled, figures, counts, slugs, inkjet, sides, hard_pictures, precision)
