"""In a movie, a track is better evidence than a picture: what moves steadily is a droplet.

A run is a stretch of track that moves steadily. Motion says nothing for a speck, since dust and
cells drift too. Nor does it for what lies within a droplet, or for a rider, which moves only
because a droplet beside it does: a halo, a shadow, or the liquid between two slugs.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_droptrack.kinds.satellites import MIN_RESOLVED_PX
from napari_droptrack.outlines.nesting import enclosed_by
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE
from napari_droptrack.tracking.courses import MIN_STEADY_PICTURES, steady_runs
from napari_droptrack.tracking.space import POSITION_NOISE_PX, Sightings, length

# What moves steadily passes the default filter, but always leaves Review a little doubt.
MIN_STEADY_CONFIDENCE, MAX_STEADY_CONFIDENCE = 0.8, 0.95
MIN_CONFIDENCE_LEAD = 0.3  # a droplet is this much more confident than its false companions
MIN_SIZE_RATIO = 1 / 3  # a smaller outline is a cell or a speck, on which nothing rides
NEIGHBOURS = 6


def confidence_in_motion(
    table: pd.DataFrame,
    track: np.ndarray,
    times: np.ndarray,
    seen: Sightings,
    nested_pairs: np.ndarray,
) -> np.ndarray:
    """Each outline's confidence, raised where its track shows that it is a droplet."""
    run = steady_runs(track, times, seen)
    confidence = table.confidence.to_numpy()
    is_confident = confidence >= DEFAULT_MIN_CONFIDENCE
    hosts = table.droplet[(run >= 0) | is_confident]
    may_be_drop = (run >= 0) & ~seen.cut & (confidence > 0)  # what was ruled out has 0
    may_be_drop &= 2 * seen.radius >= MIN_RESOLVED_PX
    may_be_drop &= ~table.droplet.isin(enclosed_by(nested_pairs, hosts)).to_numpy()
    doubtful = np.flatnonzero(may_be_drop & ~is_confident)
    if len(doubtful) == 0:
        return confidence
    riding = doubtful[_touch_a_clearer_one(table, seen, doubtful)]
    is_rider = np.bincount(run[riding], minlength=run.max() + 1) > np.bincount(run[run >= 0]) / 2

    # A run that passes the default filter as it is keeps the networks' own values.
    rows = np.flatnonzero(may_be_drop & np.isin(run, run[doubtful]) & ~is_rider[run])
    rows = rows[~_in_weak_end(pd.Series(confidence[rows]), run[rows], times[rows])]
    raised = confidence.copy()
    of_run = _confidence_of_runs(confidence[rows], run[rows], times[rows], seen[rows])
    raised[rows] = np.maximum(confidence[rows], of_run)
    return raised


def _confidence_of_runs(
    confidence: np.ndarray, run: np.ndarray, times: np.ndarray, seen: Sightings
) -> np.ndarray:
    """For each sighting, its run's median confidence, with the odds multiplied by its places.

    Places are a diameter apart. Each shows it against another background, and so is new evidence.
    """
    columns = {"confidence": confidence, "diameter": 2 * seen.radius}
    usual = pd.DataFrame(columns).groupby(run).transform("median")
    paths = pd.DataFrame(seen.position).groupby(run)
    travel = length((paths.transform("max") - paths.transform("min")).to_numpy())
    pictures = pd.Series(times).groupby(run).transform("nunique")
    support = usual.confidence * np.minimum(1 + travel / usual.diameter, pictures)
    of_run = support / (support + 1 - usual.confidence)
    return of_run.clip(MIN_STEADY_CONFIDENCE, MAX_STEADY_CONFIDENCE).to_numpy()


def _in_weak_end(confidence: pd.Series, run: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Mark the few sightings at the ends of a run that are far less confident than the rest.

    They are something else, such as the tongue at a nozzle.
    """
    is_usual = confidence > confidence.groupby(run).transform("median") - MIN_CONFIDENCE_LEAD
    has_begun = is_usual.groupby(run).cummax()
    goes_on = is_usual[::-1].groupby(run[::-1]).cummax()[::-1]
    is_weak = ~(has_begun & goes_on)
    pictures = pd.Series(times).where(is_weak).groupby(run).transform("nunique")
    return (is_weak & (pictures < MIN_STEADY_PICTURES)).to_numpy()


def _touch_a_clearer_one(table: pd.DataFrame, seen: Sightings, rows: np.ndarray) -> np.ndarray:
    """Whether each of these rows may touch or overlap a far more confident outline."""
    confidence, lengths = table.confidence.to_numpy(), table.length_px.to_numpy()
    frames = table.frame.to_numpy()
    near = np.flatnonzero(np.isin(frames, frames[rows]))
    # Frames are laid far apart on an extra axis, so that one search serves all of them.
    points = np.column_stack([seen.position, 2 * (lengths.max() + POSITION_NOISE_PX) * frames])
    nearest = range(1, min(NEIGHBOURS, len(near)) + 1)
    distance, found = KDTree(points[near]).query(points[rows], list(nearest))
    row, neighbour = rows[:, None], near[found]
    touches = distance < (lengths[row] + lengths[neighbour]) / 2 + POSITION_NOISE_PX
    is_clearer = confidence[neighbour] > confidence[row] + MIN_CONFIDENCE_LEAD
    is_large = seen.radius[neighbour] > MIN_SIZE_RATIO * seen.radius[row]
    return (touches & is_clearer & is_large).any(axis=1)
