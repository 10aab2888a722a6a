"""The corrections that only pictures have: additions, answers, marks of contents, and reviews."""

from collections.abc import Mapping
from numbers import Integral, Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_droptrack.outlines import geometry
from napari_droptrack.results.census import object_ids
from napari_droptrack.results.correcting import with_their_tracks
from napari_droptrack.results.edits import Addition, Answers, Edits, Mark, Review, deleted
from napari_droptrack.results.pictures.findings import Findings
from napari_droptrack.results.pictures.measuring.tabulate import Collector
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.support.errors import InputError

MAX_GAP_PICTURES = 6  # between a drawn outline and a sighting of the track that it joins
MAX_LOG_SIZE_RATIO = 0.3  # between those two


def addition(
    findings: Findings,
    sightings: pd.DataFrame,
    frame: int,
    outline: np.ndarray,
    picture: np.ndarray,
) -> Addition:
    findings.source.check_frame(frame)
    in_view = geometry.checked([geometry.clip(geometry.checked([outline])[0], picture.shape)])
    collector = Collector(findings.store)
    collector.add(frame, Segmentation.certain(in_view), picture)
    (row,) = collector.table.assign(added=True).to_dict("records")
    if "track" not in sightings:
        return Addition(row)
    times = findings.source.picture_times
    timed = sightings.assign(time=times[sightings.frame] - times[frame])
    place, radius = geometry.centroid(in_view[0]), float(geometry.radius(in_view[0]))
    return Addition(row, _sighting_to_join(timed, frame, place, radius))


def _sighting_to_join(
    sightings: pd.DataFrame, frame: int, place: np.ndarray, radius: float
) -> int | None:
    """A sighting of the track that this frame lacks and that should be at this place, if any.

    The sightings' `time` is counted in pictures from this frame.
    """
    near = sightings[sightings.time.abs() <= MAX_GAP_PICTURES]
    flow = _median_velocity(near)
    near = near[~near.track.isin(near.track[near.frame == frame])]
    near = near[np.abs(np.log(near.diameter_px / 2 / radius)) < MAX_LOG_SIZE_RATIO]
    misses = {}
    for _, track in near.drop_duplicates(["track", "time"]).groupby("track"):
        closest = track.iloc[track.time.abs().argsort()[:2]]
        places, times = closest[["y_px", "x_px"]].to_numpy(), closest.time.to_numpy()
        if len(closest) > 1:
            velocities = np.diff(places, axis=0) / np.diff(times)
        else:  # one sighting shows no velocity, so the droplet may be at rest or go with the flow
            velocities = np.array([0 * flow, flow])
        expected = places[0] - velocities * times[0]
        misses[int(closest.droplet.iloc[0])] = np.linalg.norm(expected - place, axis=1).min()
    best = min(misses, key=misses.__getitem__, default=None)
    return best if best is not None and misses[best] < radius else None


def _median_velocity(sightings: pd.DataFrame) -> np.ndarray:
    whole = sightings[~sightings.border].drop_duplicates(["track", "time"])
    steps = whole.groupby("track")[["y_px", "x_px", "time"]].diff().dropna()
    return steps[["y_px", "x_px"]].div(steps.time, axis=0).median().fillna(0).to_numpy()


def answers(edited: Findings, edits: Edits, given: Mapping[int, bool]) -> Answers:
    """An answer holds for a whole track, except for sightings that were deleted one by one."""
    if not (isinstance(given, Mapping) and all(isinstance(key, Integral) for key in given)):
        raise InputError("give answers as {droplet: True or False}, with the ids as whole numbers")
    for answer in given.values():
        if not isinstance(answer, bool | np.bool_):
            raise InputError(f"an answer is True or False, not {answer!r}")
    outlines = edited.table[["droplet"]]
    if edited.links is not None:
        outlines = outlines.assign(track=edited.links.track[outlines.droplet].to_numpy())
    rows = with_their_tracks(outlines, list(given))
    tracks = object_ids(rows)
    is_deleted = rows.droplet.isin(deleted(edits))
    direct = rows.droplet.map(dict(given)).astype(float)
    restores = (is_deleted & direct.notna()).groupby(tracks).transform("any")
    # Where the answers about one track differ, each holds for its outline alone.
    agreed = direct.groupby(tracks).transform("mean").where(~is_deleted | restores)
    answer = direct.fillna(agreed)
    yes, no = (tuple(rows.droplet[answer == value].tolist()) for value in (1, 0))
    return Answers(tuple(map(int, given)), yes, no)


def mark(sightings: pd.DataFrame, counts: Mapping[int, int]) -> Mark:
    """A mark on one sighting holds for its whole track."""
    for count in counts.values():
        if not (isinstance(count, Real | np.bool_) and count >= 0 and count % 1 == 0):
            raise InputError(f"a droplet holds a whole number of things, not {count!r}")
    rows = with_their_tracks(sightings, list(counts))
    given = rows.droplet.map(dict(counts)).astype(float)
    given = given.groupby(object_ids(rows)).transform("last")
    return Mark(tuple(rows.droplet.tolist()), tuple(given.astype(int).tolist()))


def review(findings: Findings, frame: int, region: ArrayLike | None) -> Review:
    findings.source.check_frame(frame)
    if region is None:
        return Review(frame)
    polygon = np.asarray(region, float)
    geometry.checked([polygon])
    return Review(frame, tuple(polygon.tolist()))
