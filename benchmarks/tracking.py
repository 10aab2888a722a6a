"""Tracking: python benchmarks/tracking.py [PART ...]. All but `video` use synthetic movies."""

import warnings
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import trackpy
from common import IMAGES, run, seconds, show
from laptrack import LapTrack
from trackpy.predict import NearestVelocityPredict

import napari_droptrack as dt
from napari_droptrack.outlines import geometry
from napari_droptrack.simulate import movies, shapes
from napari_droptrack.tracking.linking import link
from napari_droptrack.tracking.space import Box, Sightings

trackpy.quiet()
warnings.filterwarnings("ignore", "Could not generate velocity field")  # a radius too small


def video():
    """raw01.mp4: tracks that cross row 320, and whether each is seen from entry to exit"""
    result = dt.analyze(
        IMAGES / "channel_bullets_video" / "raw01.mp4", counting_line=[(320, 0), (320, 640)]
    )
    crossed = result.tracks.dropna(subset="crossing_frame").set_index("track")
    rows = result.table.groupby("track").y_px
    enters = (rows.min() < 80)[crossed.index] | (crossed.first_frame == 0)
    leaves = (rows.max() > 560)[crossed.index] | (crossed.last_frame == result.source.frames - 1)
    show(
        [
            {
                "crossed": len(crossed),
                "unbroken": (enters & leaves).sum(),
                "count": result.summary["count"],
            }
        ]
    )


def trains():
    """filmed trains of radius 20 px and spacing 80 px: errors in percent"""
    rows = []
    for spacings in (0.05, 0.15, 0.3, 0.45):
        motion = movies.train(frames=80, speed=80 * spacings)
        summary = dt.analyze(movies.film(motion)).summary
        whole = (motion.outlines[..., 1].min(axis=1) > 0) & (
            motion.outlines[..., 1].max(axis=1) < 383
        )
        diameters = (
            pd.Series(2 * geometry.radius(motion.outlines[whole]))
            .groupby(motion.identity[whole])
            .first()
        )
        true = {"frequency_per_frame": spacings, "velocity_px_per_frame": 80 * spacings}
        errors = {name: 100 * (summary["flow"][name] / value - 1) for name, value in true.items()}
        errors["d32"] = 100 * (
            summary["sizes"]["d32_px"] * (diameters**2).sum() / (diameters**3).sum() - 1
        )
        rows.append(
            {"spacings_per_frame": spacings, "count": summary["count"], "true": len(diameters)}
            | errors
        )
    show(rows)


def links_right(frame, identity, track):
    """The share of true frame-to-frame links that the tracks hold."""
    table = pd.DataFrame({"frame": frame, "identity": identity, "track": track})
    pairs = table.merge(table.assign(frame=table.frame - 1), on=["frame", "identity"])
    return 100 * (pairs.track_x == pairs.track_y).mean()


def packed():
    """a filmed, sheared emulsion of 500 drops: percent of links right, for whole drops"""
    motion = movies.packed_flow(frames=15)
    table = dt.analyze(movies.film(motion)).table.query("not border")
    centres, identity = geometry.centroid(motion.outlines), []
    for frame, drops in table.groupby("frame"):
        apart = drops[["y_px", "x_px"]].to_numpy()[:, None] - centres[motion.frame == frame]
        identity += list(motion.identity[motion.frame == frame][np.hypot(*apart.T).argmin(axis=0)])
    show(
        [
            {
                "drops_per_frame": len(table) / 15,
                "links_right": links_right(table.frame, identity, table.track),
            }
        ]
    )


def events():
    """filmed breakups, mergers and touches: F1 of events within 2 frames"""
    hits = found = true = 0
    for seed in range(5):
        motion, truth = movies.forks(12, seed=seed)
        seen = dt.analyze(movies.film(motion)).events
        for kind, frame, y in truth:
            hits += (
                (seen.event == kind) & (abs(seen.frame - frame) <= 2) & (abs(seen.y_px - y) < 20)
            ).any()
        found, true = found + len(seen), true + len(truth)
    show([{"true": true, "found": found, "hits": hits, "f1": 2 * hits / (found + true)}])


def ours(table):
    places = table[["y", "x"]].to_numpy()
    places = places - places.min(axis=0) + table.r.max()
    seen = Sightings(places, table.r.to_numpy(), np.zeros(len(table), bool))
    view = Box(tuple(places.max(axis=0) + table.r.max()))
    return link(table.frame.to_numpy(), table.frame.to_numpy(), seen, view)


def with_trackpy(table, search_radius, first_velocity=None):
    """With its velocity predictor, which may be told the velocity in the first frame."""
    if first_velocity is None:
        predictor = NearestVelocityPredict(pos_columns=["y", "x"])
    else:
        start = table[["y", "x"]].to_numpy()[:1]
        predictor = NearestVelocityPredict(start, np.array([first_velocity]), ["y", "x"])
    linked = predictor.link_df(table, search_radius, pos_columns=["y", "x"])
    return linked.particle.sort_index().to_numpy()


def with_laptrack(table, search_radius):
    tracker = LapTrack(cutoff=search_radius**2)
    linked = tracker.predict_dataframe(table.assign(row=table.index), ["y", "x"])[0]
    return linked.sort_values("row").track_id.to_numpy()


def best_score(motion, step, linker):
    """The most links right, over search radii from a fraction of the longest step to beyond it."""
    scores = []
    for factor in (0.25, 0.5, 1.05, 1.2, 1.4, 1.6):
        with suppress(trackpy.SubnetOversizeException):
            scores.append(links_right(motion.frame, motion.identity, linker(factor * step)))
    return max(scores)


def linkers():
    """percent of true links right; trackpy and laptrack get the best of six search radii"""
    speeding = np.cumsum(np.linspace(10, 60, 60))
    scenes = {
        "train at 0.45 spacings": movies.train(speed=36),
        "train at 0.6, sizes vary 3%": movies.train(speed=48, variation=0.03),
        "train from 0.12 to 0.75": moved_train(speeding),
        "train that reverses": moved_train(np.cumsum([25] * 30 + [-25] * 30)),
        "packed emulsion": movies.packed_flow(frames=10),
    }
    rows = []
    for name, motion in scenes.items():
        y, x = geometry.centroid(motion.outlines).T
        radius = geometry.radius(motion.outlines)
        table = pd.DataFrame({"frame": motion.frame, "y": y, "x": x, "r": radius})
        steps = table.groupby(motion.identity)[["y", "x"]].diff()
        first_velocity = steps[table.frame == 1].mean().to_numpy()
        others = {
            "trackpy": partial(with_trackpy, table),
            "trackpy_told": partial(with_trackpy, table, first_velocity=first_velocity),
            "laptrack": partial(with_laptrack, table),
        }
        row = {"scene": name, "ours": links_right(motion.frame, motion.identity, ours(table))}
        for other, linker in others.items():
            row[other] = best_score(motion, steps.x.abs().max(), linker)
        rows.append(row)
    show(rows)


def moved_train(travel):
    """Equal droplets, 80 px apart, that have gone this far by each frame."""
    rows = [
        (frame, drop, shapes.place(shapes.ellipse(), distance - 80 * drop + 48j, 20))
        for frame, distance in enumerate(travel)
        for drop in range(-8, 30)
    ]
    return movies.Motion.of((96, 384), len(travel), rows)


def speed():
    """seconds to link the detections of a drifting grid"""
    rng = np.random.default_rng(0)
    rows = []
    for side, frames in ((2, 25_000), (20, 250), (20, 2500), (100, 100)):
        start = 30.0 * np.indices((side, side)).reshape(2, -1).T
        places = start + np.arange(frames)[:, None, None] * [0, 4]
        y, x = (places + rng.normal(0, 0.5, places.shape)).reshape(-1, 2).T
        frame = np.arange(frames).repeat(len(start))
        table = pd.DataFrame({"frame": frame, "y": y, "x": x, "r": 10.0})
        ours(table[table.frame < 2])  # loads the compiled loops
        rows.append(
            {
                "per_frame": len(start),
                "detections": len(table),
                "ours": seconds(partial(ours, table)),
                "trackpy": seconds(partial(trackpy.link, table, 10, memory=3)),
            }
        )
    show(rows)


if __name__ == "__main__":
    run(video, trains, packed, events, linkers, speed)
