"""Where a droplet that moves steadily must be, in the frames that its track lacks.

That is between two of its sightings. The networks also lose a faint droplet for good in mid-view,
so the course of such a one is carried on beyond its first and its last sighting.
"""

import numpy as np
import pandas as pd

from napari_droptrack.kinds.satellites import MIN_RESOLVED_PX
from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.outlines.nesting import enclosed_by
from napari_droptrack.results.pictures.findings import Findings
from napari_droptrack.results.pictures.movies.links import LinkBasis
from napari_droptrack.results.pictures.movies.motion import MIN_STEADY_CONFIDENCE
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE
from napari_droptrack.tracking.courses import MAX_GAP_PICTURES, VELOCITY_PICTURES, steady_runs


def missed_sightings(findings: Findings, basis: LinkBasis) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each droplet and `frame` that lacks it, and the ellipse that is expected there.

    A row also has the id of a sighting `nearby`, which shows what the droplet looks like.
    """
    drops = _steady_drops(findings, basis)
    faint = drops[drops.groupby("run").found_confidence.transform("median") < MIN_STEADY_CONFIDENCE]
    beyond = [_beyond_runs(faint, findings.source, way) for way in (1, -1) if len(faint)]
    missed = pd.concat([_within_runs(drops), *beyond])
    near, far = (drops.iloc[missed[side]] for side in ("near", "far"))
    near_time, far_time = near.time.to_numpy(), far.time.to_numpy()
    elapsed = findings.source.picture_times[missed.frame] - near_time
    share = elapsed / np.where(far_time != near_time, far_time - near_time, np.nan)
    start, end = (ellipses.fit(findings.store[rows.droplet.to_numpy()]) for rows in (near, far))
    expected = start + share[:, None] * (end - start)
    expected[share < 0, ellipses.LOG_RADIUS :] = start[share < 0, ellipses.LOG_RADIUS :]

    missed = pd.DataFrame({"frame": missed.frame.to_numpy(), "nearby": near.droplet.to_numpy()})
    # A frame that repeats a picture in which the droplet was seen has nothing to add.
    is_open = (share != 0) & (share < 1) & _are_in_view(expected, findings.source.shape)
    is_open[is_open] = _are_vacant(missed.frame[is_open], expected[is_open], findings)
    return missed[is_open], expected[is_open]


def _steady_drops(findings: Findings, basis: LinkBasis) -> pd.DataFrame:
    """The confident sightings in order of their steady `run`, and which of them are `usable`."""
    assert findings.links is not None
    drops = findings.table[findings.table.confidence >= DEFAULT_MIN_CONFIDENCE]
    times = findings.source.picture_times[drops.frame]
    track = findings.links.track[drops.droplet].to_numpy()
    run = steady_runs(track, times, basis.sightings(drops))
    is_free = ~drops.droplet.isin(enclosed_by(findings.nested_pairs, drops.droplet))
    is_usable = is_free & ~drops.border & (drops.diameter_px >= MIN_RESOLVED_PX)
    drops = drops[["droplet", "frame", "found_confidence"]]
    drops = drops.assign(time=times, run=run, usable=is_usable)[run >= 0]
    return drops.sort_values("run", kind="stable", ignore_index=True)


def _within_runs(drops: pd.DataFrame) -> pd.DataFrame:
    """Each `frame` that a run skips, with the rows before it (`near`) and after it (`far`)."""
    is_step = (drops.run.diff(-1) == 0) & drops.usable & drops.usable.shift(-1, fill_value=False)
    near = drops.index[is_step].to_numpy()
    frames = drops.frame.to_numpy()
    return _frames_from(frames[near], frames[near + 1], near, near + 1)


def _beyond_runs(drops: pd.DataFrame, source: Source, way: int) -> pd.DataFrame:
    """The frames after these runs, or with a `way` of -1 those before them.

    `near` is the row at that end, and `far` a row some pictures within the run.
    """
    in_order = drops[::way].drop_duplicates(["run", "time"])
    ends = in_order.groupby("run").tail(VELOCITY_PICTURES).reset_index().groupby("run")
    ends = ends.agg(near=("index", "last"), far=("index", "first"), usable=("usable", "all"))
    near, far = ends.loc[ends.usable, ["near", "far"]].to_numpy(int).T
    frames = drops.frame[near].to_numpy()
    reach = round(MAX_GAP_PICTURES * source.frames_per_picture)
    return _frames_from(frames, (frames + way * reach).clip(-1, source.frames), near, far)


def _frames_from(
    starts: np.ndarray, stops: np.ndarray, near: np.ndarray, far: np.ndarray
) -> pd.DataFrame:
    """A row for each frame that lies strictly between a start and its stop."""
    span = np.repeat(np.arange(len(starts)), np.abs(stops - starts) - 1)
    steps = 1 + np.arange(len(span)) - np.searchsorted(span, span)
    frames = starts[span] + np.sign(stops - starts)[span] * steps
    return pd.DataFrame({"frame": frames, "near": near[span], "far": far[span]})


def _are_in_view(expected: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    centres, radii = expected[:, ellipses.CENTRE], np.exp(expected[:, [ellipses.LOG_RADIUS]])
    return ((radii < centres) & (centres < np.array(shape) - radii)).all(axis=1)


def _are_vacant(frames: pd.Series, expected: np.ndarray, findings: Findings) -> np.ndarray:
    """Whether no confident outline covers each centre, as one around two touching drops would."""
    table = findings.table
    confident = table[table.frame.isin(frames) & (table.confidence >= DEFAULT_MIN_CONFIDENCE)]
    is_vacant = np.ones(len(frames), bool)
    for frame, ids in confident.groupby("frame").droplet:
        rows = np.flatnonzero(frames == frame)
        covers = geometry.contains(findings.store[ids.to_numpy()], expected[rows, ellipses.CENTRE])
        is_vacant[rows] = ~covers.any(axis=0)
    return is_vacant
