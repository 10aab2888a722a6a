"""Turn what a user asks for into an edit, or say why it cannot be done."""

from collections.abc import Iterable, Mapping
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_droptrack.kinds.decision import CONTENT, KINDS
from napari_droptrack.outlines import geometry
from napari_droptrack.results.edits import (
    Addition,
    Cut,
    Deletion,
    Edits,
    Join,
    KindChange,
    Mark,
    Review,
    deleted,
)
from napari_droptrack.results.pictures.findings import Findings, all_ids
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.tabulate import Collector
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.support.errors import InputError
from napari_droptrack.tracking.tracks import continued_by


def deletion(findings: Findings, edits: Edits, droplets: Iterable[int]) -> Deletion:
    return Deletion(tuple(_among(all_ids(findings, edits), droplets).tolist()))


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
    place = complex(geometry.to_complex(geometry.centroid(in_view[0])))
    beats = findings.source.beats
    timed = sightings.assign(exposure=beats[sightings.frame])
    radius = float(geometry.radius(in_view[0]))
    return Addition(row, continued_by(timed, frame, beats[frame], place, radius))


def mark(sightings: pd.DataFrame, counts: Mapping[int, int]) -> Mark:
    for count in counts.values():
        if not (isinstance(count, Real | np.bool_) and count >= 0 and count % 1 == 0):
            raise InputError(f"a droplet holds a whole number of things, not {count!r}")
    rows = _with_their_tracks(sightings, list(counts))
    given = rows.droplet.map(dict(counts)).astype(float)
    given = given.groupby(rows.get("track", rows.droplet)).transform("last")
    return Mark(tuple(rows.droplet.tolist()), tuple(given.astype(int).tolist()))


def review(findings: Findings, frame: int, region: ArrayLike | None) -> Review:
    findings.source.check_frame(frame)
    if region is None:
        return Review(frame)
    geometry.checked([np.asarray(region, float)])
    return Review(frame, tuple(np.asarray(region, float).tolist()))


def _with_their_tracks(sightings: pd.DataFrame, droplets: Iterable[int]) -> pd.DataFrame:
    chosen = sightings[sightings.droplet.isin(_among(sightings.droplet, droplets))]
    return sightings[sightings.track.isin(chosen.track)] if "track" in sightings else chosen


def kind_change(sightings: pd.DataFrame, droplets: Iterable[int], kind: str) -> KindChange:
    if kind not in KINDS:
        raise InputError(f"there is no kind {kind!r}; choose from {', '.join(KINDS)}")
    chosen = sightings[sightings.droplet.isin(_among(sightings.droplet, droplets))]
    if kind == CONTENT and (free := chosen.droplet[chosen.inside.isna()]).size:
        raise InputError(f"droplet {free.iloc[0]} cannot be content: it lies within no other")
    return KindChange(tuple(_with_their_tracks(sightings, chosen.droplet).droplet.tolist()), kind)


def cut(sightings: pd.DataFrame, track: int, frame: int) -> Cut:
    own = _of_track(sightings, track)
    if not own.frame.min() < frame <= own.frame.max():
        raise InputError(
            f"track {track} runs from frame {own.frame.min()} to {own.frame.max()}, so a cut at "
            f"frame {frame} would leave nothing on one side"
        )
    return Cut(int(own.droplet[own.frame >= frame].iloc[0]))


def join(edited: Findings, edits: Edits, sightings: pd.DataFrame, first: int, second: int) -> Join:
    """`edited` is from `with_additions`."""
    kept, absorbed = (_of_track(sightings, track) for track in (first, second))
    # Sightings that a filter hides now would come back with it.
    every = edited.table.set_index("droplet")
    assert edited.links is not None
    track = edited.links.track[every.index]
    sure = (every.confidence >= AnalysisSettings.min_confidence) & ~every.index.isin(deleted(edits))
    there = sure | every.index.isin(sightings.droplet)
    if len(shared := np.intersect1d(*(every.frame[there & (track == t)] for t in (first, second)))):
        raise InputError(
            f"tracks {first} and {second} cannot be one droplet: both are in frame {shared[0]}"
        )
    return Join(int(kept.droplet.iloc[0]), int(absorbed.droplet.iloc[0]))


def _among(known: Iterable[int], droplets: Iterable[int]) -> np.ndarray:
    ids = np.array(list(droplets) if isinstance(droplets, Iterable) else [droplets])
    if ids.dtype == bool or not np.isin(ids, np.asarray(known)).all():
        raise InputError("give ids from the table's droplet column")
    return ids.astype(int)


def _of_track(sightings: pd.DataFrame, track: int) -> pd.DataFrame:
    if (own := sightings[sightings.track == track]).empty:
        raise InputError(f"there is no track {track}")
    return own
