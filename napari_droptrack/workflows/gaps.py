"""Look for a moving droplet where it must be, in the pictures that its track misses.

The tracer is shown the ellipse that lies between the sightings on either side, and the outline is
measured on that frame like any other. Only those frames are read again. The tracer sees a disc
even in bare background, so the outline is kept only if it looks as the droplet last did.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_droptrack.io.models.segmenter import ready_segmenter
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.measures import brightness
from napari_droptrack.measures.pictures import Pictures
from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.results.pictures.findings import Findings, with_recovered
from napari_droptrack.results.pictures.measuring.tabulate import Collector
from napari_droptrack.results.pictures.movies.links import LinkBasis, missed_sightings
from napari_droptrack.results.pictures.movies.motion import STEADY_CONFIDENCE
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.segmentation.colour import SteadyAxis
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import Proposals
from napari_droptrack.segmentation.networks.model_choice import model_for
from napari_droptrack.segmentation.networks.tracing import trace
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.stills.refinement import refine
from napari_droptrack.support.progress import Progress, Work

MAX_MISMATCH = 0.25  # between the ellipse that was expected and the outline's
MIN_CORRELATION = 0.7  # with the droplet's last patch; an empty channel's walls reach about 0.6
# A patch is the brightness at these points in and around an ellipse, where that is the unit disc.
_GRID = np.mgrid[-1.35:1.35:13j, -1.35:1.35:13j].reshape(2, -1).T
_PATCH_POINTS = _GRID[np.hypot(*_GRID.T) < 1.4]


def gap_filling_steps(result: PictureResult, frames: Frames) -> Work[PictureResult]:
    """Return the result with the missed sightings that its `frames` do show."""
    findings, settings = result.findings, result.settings
    if findings.links is None or settings.method != "network":
        return result
    basis = LinkBasis.of(findings.source, settings)
    missed = missed_sightings(
        findings.table, findings.links, findings.nested_pairs, findings.source, basis
    )
    before, after = (ellipses.fit(findings.store[missed[side]]) for side in ("before", "after"))
    expected = before + missed.share.to_numpy()[:, None] * (after - before)
    is_vacant = _are_vacant(missed.frame, expected, findings)
    if not is_vacant.any():
        return result
    missed, before, expected = missed[is_vacant], before[is_vacant], expected[is_vacant]

    segmenter, axes_for = ready_segmenter(settings.segmenter), SteadyAxis()
    collector = Collector(findings.store)
    patches = np.zeros((len(missed), len(_PATCH_POINTS)))
    to_read = np.union1d(missed.last_seen, missed.frame).tolist()
    for done, frame in enumerate(to_read):
        yield Progress("Looking for missed droplets", done, len(to_read))
        picture = frames.read(frame)
        pyramid = Pyramid.of(picture, *axes_for([picture]))
        rows = np.flatnonzero(missed.last_seen == frame)
        patches[rows] = _patches(before[rows], pyramid)
        rows = np.flatnonzero(missed.frame == frame)
        if len(rows) == 0:
            continue
        found, is_found = _look_at(expected[rows], patches[rows], pyramid, segmenter)
        ids = collector.add(frame, found, picture)
        collector.add_columns(ids, {"before": missed.before.to_numpy()[rows[is_found]]})
        for name, read in frames.channels.items():
            channel = Pictures.of(read(frame), found.outlines)
            collector.add_columns(ids, brightness.measure_channel(found.outlines, channel, name))
    return replace(result, findings=with_recovered(findings, collector, settings), known={})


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


def _look_at(
    expected: np.ndarray, patches: np.ndarray, pyramid: Pyramid, segmenter: Segmenter
) -> tuple[Segmentation, np.ndarray]:
    """The droplets that are at these ellipses and look like these patches, and which they are."""
    proposals = Proposals(np.zeros(len(expected), int), expected, np.ones(len(expected)))
    traces = trace(model_for(segmenter, pyramid).tracer, [pyramid], proposals)
    is_found = ellipses.mismatch(expected, traces.ellipses) < MAX_MISMATCH
    is_found &= np.vecdot(patches, _patches(traces.ellipses, pyramid)) > MIN_CORRELATION
    traces = traces[is_found]
    confidence = np.full(len(traces), STEADY_CONFIDENCE)
    return Segmentation(refine(traces, pyramid), confidence, traces.appearance), is_found


def _patches(drops: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """Each ellipse's patch as a row, scaled so that the dot product of two is their correlation."""
    patches = pyramid.at(ellipses.from_unit(drops, _PATCH_POINTS))
    patches -= patches.mean(axis=1, keepdims=True)
    return patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-9)
