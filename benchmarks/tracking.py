"""Tracking: python benchmarks/tracking.py [PART ...]. All but `video` use synthetic movies."""

import numpy as np
import pandas as pd
import trackpy
from common import IMAGES, run, seconds, show
from laptrack import LapTrack

import napari_droptrack as dt
from napari_droptrack.outlines import geometry
from napari_droptrack.simulate import movies
from napari_droptrack.tracking.linking import link
from napari_droptrack.tracking.matching import Sightings

trackpy.quiet()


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
    for frame, own in table.groupby("frame"):
        apart = own[["y_px", "x_px"]].to_numpy()[:, None] - centres[motion.frame == frame]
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
    seen = Sightings(
        table.x.to_numpy() + 1j * table.y.to_numpy(), table.r.to_numpy(), np.zeros(len(table), bool)
    )
    return link(
        table.frame.to_numpy(), table.frame.to_numpy(), seen, complex(table.x.max(), table.y.max())
    )


def linkers():
    """percent of true links right; trackpy and laptrack get the best of four search radii"""
    scenes = {
        "train at 0.45 spacings": movies.train(speed=36),
        "train at 0.6, sizes vary 3%": movies.train(speed=48, variation=0.03),
        "packed emulsion": movies.packed_flow(frames=10),
    }
    rows = []
    for name, motion in scenes.items():
        (y, x), r = geometry.centroid(motion.outlines).T, geometry.radius(motion.outlines)
        table = pd.DataFrame({"frame": motion.frame, "y": y, "x": x, "r": r})
        step = table.groupby(motion.identity).x.diff().max()

        def best(linker, motion=motion, step=step):
            return max(
                links_right(motion.frame, motion.identity, linker(k * step))
                for k in (1.05, 1.2, 1.4, 1.6)
            )

        def lap(reach, table=table):
            linked = LapTrack(cutoff=reach**2).predict_dataframe(
                table.assign(row=table.index), ["y", "x"]
            )[0]
            return linked.sort_values("row").track_id.to_numpy()

        rows.append(
            {
                "scene": name,
                "ours": links_right(motion.frame, motion.identity, ours(table)),
                "trackpy": best(
                    lambda reach, table=table: (
                        trackpy.link(table, reach).particle.sort_index().to_numpy()
                    )
                ),
                "laptrack": best(lap),
            }
        )
    show(rows)


def speed():
    """seconds to link detections, 400 to a frame"""
    rng, rows = np.random.default_rng(0), []
    start = 30.0 * np.indices((20, 20)).reshape(2, -1).T
    for frames in (250, 2500):
        y, x = (
            (
                start
                + np.arange(frames)[:, None, None] * [0, 4]
                + rng.normal(0, 0.5, (frames, 400, 2))
            )
            .reshape(-1, 2)
            .T
        )
        table = pd.DataFrame({"frame": np.arange(frames).repeat(400), "y": y, "x": x, "r": 10.0})
        rows.append(
            {
                "detections": len(table),
                "ours": seconds(lambda t=table: ours(t)),
                "trackpy": seconds(lambda t=table: trackpy.link(t, 10, memory=3)),
            }
        )
    show(rows)


if __name__ == "__main__":
    run(video, trains, packed, events, linkers, speed)
