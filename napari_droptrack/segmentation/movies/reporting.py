"""From sightings to a segmentation, with the last steps that a still takes too."""

import numpy as np

from napari_droptrack.outlines.ellipses import LOG_RADIUS
from napari_droptrack.segmentation.batch import Batch
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE, MIN_CANDIDATE_CONFIDENCE
from napari_droptrack.segmentation.movies.sightings import Sightings
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.outcome import Run, Segmentation
from napari_droptrack.segmentation.stills.cores import MIN_HOST_RADIUS_PX, add_cores, are_thin_shells
from napari_droptrack.segmentation.stills.false_detections import checked_confidence
from napari_droptrack.segmentation.stills.refinement import finished, snap


def judge_new(drops: Sightings, batch: Batch) -> None:
    """Check the frames that have new sightings for false detections and thin shells, in place."""
    is_new = drops.row == Sightings.NEW
    rows = np.flatnonzero(np.isin(drops.batch_index, drops.batch_index[is_new]))
    if len(rows) == 0:
        return
    outlines = finished(drops[rows].measured, batch.shape)
    frames, starts = np.unique(drops.batch_index[rows], return_index=True)
    confidence = drops.confidence
    may_be_shell = is_new & (drops.ellipses[:, LOG_RADIUS] > np.log(MIN_HOST_RADIUS_PX / 2))
    by_frame = zip(frames.tolist(), np.split(rows, starts[1:]), np.split(outlines, starts[1:]))
    for index, its_rows, its_outlines in by_frame:
        pyramid, dark_edge = batch[index], drops.dark_edge[its_rows]
        checked = checked_confidence(its_outlines, confidence[its_rows], dark_edge, pyramid)
        drops.checked_confidence[its_rows] = checked
        is_tried = may_be_shell[its_rows] & (checked >= LIKELY_CONFIDENCE)
        if is_tried.any():
            drops.has_core[its_rows[is_tried]] = are_thin_shells(its_outlines[is_tried], pyramid)
    drops.has_core &= drops.checked_confidence >= LIKELY_CONFIDENCE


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
    drops = drops[drops.checked_confidence >= MIN_CANDIDATE_CONFIDENCE]
    outlines = finished(drops.measured, batch.shape)
    rows = np.arange(len(drops))
    for index in np.unique(drops.batch_index[drops.has_core]).tolist():
        is_likely = drops.checked_confidence[rows] >= LIKELY_CONFIDENCE
        is_host = is_likely & (drops.batch_index[rows] == index)
        with_cores, origins = add_cores(outlines[is_host], drops[rows[is_host]], batch[index])
        outlines = np.concatenate([outlines[~is_host], with_cores])
        rows = np.append(rows[~is_host], rows[is_host][origins])
    order = np.argsort(rows, kind="stable")
    rows = rows[order]
    found = Segmentation(
        outlines[order],
        drops.checked_confidence[rows],
        drops.appearance[rows],
        fine_tuning_unused=model.taught is not None,
    )
    return Run(len(batch), drops.batch_index[rows], found)
