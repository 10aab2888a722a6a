"""Tracks and events of drops in 3-D, from the same linker as those in pictures."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_droptrack.tracking.events import PARTIES, find_events
from napari_droptrack.tracking.linking import link
from napari_droptrack.tracking.links import Links
from napari_droptrack.tracking.matching import Sightings

SAME_VOLUME = 0.1
ACROSS = 3.0  # diameters, within which a drop must come back in through a periodic side


def link_drops(
    drops: pd.DataFrame, times: np.ndarray, bounds: np.ndarray, cell: float, wraps: tuple[bool, ...]
) -> Links:
    """A track for each row, and the events. The box's two longest sides stand for the picture."""
    sides = np.ptp(bounds, axis=0) / cell
    places = (drops[["z", "y", "x"]].to_numpy() - bounds[0]) / cell
    order = np.argsort(sides, kind="stable")
    depth, y, x = places[:, order].T
    frames = drops.frame.to_numpy()
    steps = np.diff(times)
    beats = (times - times[0]) / (np.median(steps) if len(steps) else 1)
    seen = Sightings(
        x + 1j * y, drops.diameter.to_numpy() / 2 / cell, np.zeros(len(x), bool), depth
    )
    track = link(frames, beats[frames], seen, complex(*sides[order[:0:-1]]))
    if any(wraps):
        track = _through_sides(drops.assign(track=track), places, sides * wraps, 2 * seen.radius)
    sightings = drops[["frame", "droplet"]].assign(
        track=track,
        exposure=frames,
        x_px=x,
        y_px=y,
        depth_px=depth,
        diameter_px=2 * seen.radius,
        length_px=drops.length / cell,
        volume_px3=drops.volume / cell**3,
        border=False,
        necked=True,  # a field's volumes are exact, so areas have no say
    )
    track, events = find_events(sightings, pd.Series(True, sightings.index), exact=True)
    track = pd.factorize(track)[0]
    where = drops.set_index("droplet").loc[events.whole, ["z", "y", "x"]].reset_index(drop=True)
    events = pd.concat([events[["event", "frame", *PARTIES]], where, events.volume_ratio], axis=1)
    return Links(pd.Series(track, drops.droplet.to_numpy()), events)


def _through_sides(
    drops: pd.DataFrame, places: np.ndarray, periods: np.ndarray, diameters: np.ndarray
) -> np.ndarray:
    """A track that ends goes on as one of its volume that starts just beyond a periodic side."""
    track = drops.track.to_numpy(copy=True)
    ends, starts = (~drops.track.duplicated(keep=keep).to_numpy() for keep in ("last", "first"))
    volumes = drops.volume.to_numpy()
    at = drops.groupby("frame").indices
    renamed = np.arange(track.max(initial=-1) + 1)
    for frame, rows in at.items():
        lost, new = rows[ends[rows]], (later := at.get(frame + 1, rows[:0]))[starts[later]]
        if len(lost) and len(new):
            wrapped = np.where(periods > 0, places[new] % np.maximum(periods, 1), places[new])
            nearby = KDTree(wrapped, boxsize=periods).query_ball_point(
                places[lost], ACROSS * diameters[lost]
            )
            pairs = [
                (abs(volumes[b] / volumes[a] - 1), a, b)
                for a, own in zip(lost, nearby, strict=True)
                for b in new[own]
            ]
            for unlike, a, b in sorted(pairs):
                if unlike < SAME_VOLUME and ends[a] and starts[b]:
                    renamed[track[b]] = renamed[track[a]]
                    ends[a] = starts[b] = False
    return renamed[track]
