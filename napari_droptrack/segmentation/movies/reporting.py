"""From sightings to a segmentation, with the last steps that a still takes too."""

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.batch import Batch
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE, MIN_CANDIDATE_CONFIDENCE
from napari_droptrack.segmentation.details.stage import with_details
from napari_droptrack.segmentation.movies.sightings import Sightings
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.outcome import Run, Segmentation
from napari_droptrack.segmentation.stills.cores import add_cores, are_thin_shells
from napari_droptrack.segmentation.stills.false_detections import checked_confidence
from napari_droptrack.segmentation.stills.pipeline import SAME_DROP_MISMATCH
from napari_droptrack.segmentation.stills.refinement import finished, snap


def judge_new(drops: Sightings, batch: Batch) -> None:
    """Check the frames that have new sightings for false detections and thin shells, in place."""
    is_new = drops.row == Sightings.NEW
    if not is_new.any():
        return
    is_judged = np.isin(drops.batch_index, drops.batch_index[is_new])
    outlines = np.empty((len(drops), geometry.POINTS, 2), np.float32)
    outlines[is_judged] = finished(drops.measured[is_judged], batch.shape)
    confidence = drops.confidence
    for index in np.unique(drops.batch_index[is_new]).tolist():
        rows = np.arange(*np.searchsorted(drops.batch_index, [index, index + 1]))
        pyramid, dark_edge = batch[index], drops.dark_edge[rows]
        checked = checked_confidence(outlines[rows], confidence[rows], dark_edge, pyramid)
        drops.checked_confidence[rows] = checked
        hosts = rows[is_new[rows] & ~drops.is_speck[rows] & (checked >= LIKELY_CONFIDENCE)]
        if len(hosts):
            drops.has_core[hosts] = are_thin_shells(outlines[hosts], pyramid)


def with_repeats(
    drops: Sightings, before: Sightings, batch: Batch, is_new: np.ndarray
) -> Sightings:
    """Give each frame the sightings of the picture that it shows, snapped to its own edges."""
    both = Sightings.join([before, drops])
    picture = np.append(np.full(len(before), -1), drops.batch_index)
    shown = is_new.cumsum() - 1
    frame, row = np.nonzero(shown[:, None] == picture)
    drops = both[row]
    drops.batch_index = frame
    again = ~is_new[frame]
    snaps = snap(batch.grey, frame[again], drops.outlines[again], drops.dark_edge[again])
    drops.snapped[again] = snaps.outlines
    return drops


def report(drops: Sightings, batch: Batch, model: Segmenter) -> Run:
    """The outlines as they are stored. A thin shell gives two: its outer rim and its core."""
    outlines = finished(drops.measured, batch.shape)
    outlines, confidence = with_details(outlines, drops.checked_confidence, drops, batch.grey)
    rows = np.flatnonzero(confidence >= MIN_CANDIDATE_CONFIDENCE)
    # A reused outline and a new one may start apart, and yet be snapped to one rim.
    fitted = ellipses.fit(outlines[rows, ::8])
    is_kept = ellipses.distinct(
        fitted, confidence[rows], SAME_DROP_MISMATCH, drops.batch_index[rows]
    )
    rows = np.sort(rows[is_kept])
    outlines = outlines[rows]
    for index in np.unique(drops.batch_index[drops.has_core]).tolist():
        is_likely = confidence[rows] >= LIKELY_CONFIDENCE
        is_host = is_likely & (drops.batch_index[rows] == index)
        with_cores, origins = add_cores(outlines[is_host], drops[rows[is_host]], batch[index])
        outlines = np.concatenate([outlines[~is_host], with_cores])
        rows = np.append(rows[~is_host], rows[is_host][origins])
    order = np.argsort(rows, kind="stable")
    rows = rows[order]
    found = Segmentation(
        outlines[order],
        confidence[rows],
        drops.appearance[rows],
        fine_tuning_unused=model.taught is not None,
    )
    return Run(len(batch), drops.batch_index[rows], found)
