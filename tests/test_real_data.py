"""Floors that guard against regressions. The figures themselves come from benchmarks/."""

import runpy

import numpy as np
import pytest
from helpers import SHARED, iou, real_data
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.io.pictures.sources import open_frames

pytestmark = real_data
IMAGES, MIXERS = SHARED / "images", SHARED / "mixers"


@pytest.mark.parametrize(
    ("source", "figure", "floor"),
    [
        ("monolayer_cells_wscnet", "f1", 0.99),
        ("channel_slugs_taltech", "f1", 0.95),
        ("emulsion_polydisperse_labelme", "f1", 0.85),
        ("spray_shadowgraph_fdx", "recall", 0.95),
    ],
)
def test_droplets_match_the_published_labels(source, figure, floor):
    def find(paths):
        return [
            dt.analyze(path).table[["y_px", "x_px", "diameter_px"]].to_numpy() / [1, 1, 2]
            for path in paths
        ]

    score = runpy.run_path(str(SHARED / "tools" / "score_droplets.py"))["score"]
    assert score(IMAGES / source, find)[figure] >= floor


def test_the_bullets_video():
    result = dt.analyze(
        IMAGES / "channel_bullets_video" / "raw01.mp4", counting_line=[(320, 0), (320, 640)]
    )
    assert result.summary["flow"]["crossed"] == 34
    assert result.source.frames_per_picture == approx(3, abs=0.05)
    rows = np.flatnonzero(~result.table.border & (result.table.diameter_px > 50))[::20]
    assert np.median(list(map(iou, result.outlines(rows), result.reconstruct(rows)))) > 0.97


def test_no_track_starts_in_a_side_channel():
    table = dt.analyze(IMAGES / "channel_flowfocus_cells" / "c2lc00013j.avi").table
    drops = table[table.track.isin(table.track[table.counted])]
    assert (drops.y_px - 36).abs().max() < 11  # the side channels begin at 25 and 47
    assert drops.groupby("track").x_px.median().min() > 115  # the junction lies from 90 to 115


def test_bolts_are_no_drops_and_merge_with_none():
    result = dt.analyze(IMAGES / "counted" / "bolted_channel.avi")
    assert (result.summary["count"], len(result.events)) == (1, 0)


def test_raw_volumes_give_the_published_bins():
    (raw,), (published,) = (
        dt.read_cases(MIXERS / "raw/3_drop_Vol.csv"),
        dt.read_cases(MIXERS / "published/static/train/3d.csv"),
    )
    shares = Features.of([raw], dt.preset("static")).values(raw)[:98, 2:]
    assert shares == approx(published.table.filter(like="B").to_numpy(), abs=1e-4)


@pytest.mark.parametrize(("mixer", "ceiling"), [("static", 0.036), ("stirred", 0.058)])
def test_the_default_model_on_the_papers_test_cases(mixer, ceiling):
    train, validation, test = (
        dt.read_cases(MIXERS / "published" / mixer / role)
        for role in ("train", "validation", "test")
    )
    assert dt.evaluate(dt.train_forecaster(train, validation), test).summary["rmse"] <= ceiling


@pytest.mark.parametrize("left_out", ["Coarse_PM", "da01"])
def test_six_raw_cases_forecast_a_seventh_in_drops(left_out):
    cases = {case.name: case for case in dt.read_cases(MIXERS / "raw")}
    unseen, other = cases.pop("bi01"), cases.pop(left_out)
    model = dt.train_forecaster(list(cases.values()))
    made = model.forecast(unseen.head(40))
    true = len(unseen.volumes[made.steps[-1]])
    assert made.values[-1, 0] == approx(true, rel=0.3)
    assert made.lower[-1, 0] < true < made.upper[-1, 0]
    assert bool(model.forecast(other, 40).cautions) == (left_out == "Coarse_PM")


@pytest.mark.parametrize(
    ("name", "count", "shape", "fps"),
    [
        ("bulk-water.mov", 480, (424, 640, 3), None),
        ("sample_norpix6.seq", 6, (32, 36), 29.6),
        ("cine_781.cine", 15, (256, 256), 9000),
        ("beam.cihx", 4, (80, 1024), 50_000),
    ],
)
def test_camera_files(name, count, shape, fps):
    with open_frames(SHARED / "cameras" / name) as frames:
        assert (len(frames), frames.read(count - 1).shape) == (count, shape)
        assert frames.calibration.fps == (fps and approx(fps, rel=0.01))
