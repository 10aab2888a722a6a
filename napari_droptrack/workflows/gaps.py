"""Look for a moving droplet where it must be, in the pictures that its track misses.

The tracer is shown the ellipse that is expected, and the outline is measured on that frame like
any other. Only those frames are read again. The tracer sees a disc even in bare background, so the
outline is kept only if it looks as the droplet does in a sighting nearby.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_droptrack.io.models.segmenter import ready_segmenter
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.measures import brightness
from napari_droptrack.measures.pictures import Pictures
from napari_droptrack.outlines import ellipses
from napari_droptrack.results.pictures.findings import Findings, with_recovered
from napari_droptrack.results.pictures.measuring.tabulate import Collector
from napari_droptrack.results.pictures.missed import missed_sightings
from napari_droptrack.results.pictures.movies.links import LinkBasis
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.segmentation.colour import SteadyAxis
from napari_droptrack.segmentation.details.stage import with_details
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import Proposals
from napari_droptrack.segmentation.networks.model_choice import model_for
from napari_droptrack.segmentation.networks.tracing import Traces, trace
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.stills.refinement import refine
from napari_droptrack.support.progress import Progress, Work
from napari_droptrack.tracking.space import length
from napari_droptrack.workflows.unread import late_reading_steps

MAX_ROUNDS = 3  # each follows a track on from where the last one left it
MAX_MISMATCH = 0.25  # between the ellipse that was expected and the outline's
MIN_CORRELATION = 0.7  # with the patch nearby; an empty channel's walls reach about 0.6
# A patch is the brightness at these points in and around an ellipse, where that is the unit disc.
_GRID = np.mgrid[-1.35:1.35:13j, -1.35:1.35:13j].reshape(2, -1).T
_PATCH_POINTS = _GRID[np.hypot(*_GRID.T) < 1.4]


def gap_filling_steps(result: PictureResult, frames: Frames) -> Work[PictureResult]:
    """Return the result with the missed sightings that its `frames` do show, and their contents."""
    findings, settings = result.findings, result.settings
    if findings.links is None or settings.method != "network":
        return result
    basis = LinkBasis.of(findings.source, settings)
    tried: list[int] = []
    for _ in range(MAX_ROUNDS):
        missed, expected = missed_sightings(findings, basis)
        is_new = ~missed.nearby.isin(tried).to_numpy()
        if not is_new.any():
            break
        tried += missed.nearby.tolist()
        findings, new = yield from _tracing_steps(
            findings, missed[is_new], expected[is_new], frames, settings
        )
        if new.empty:
            break
        findings = with_recovered(findings, new, settings)
    findings = yield from late_reading_steps(findings, frames, settings.contents_model)
    return replace(result, findings=findings, known={})


def _tracing_steps(
    findings: Findings,
    missed: pd.DataFrame,
    expected: np.ndarray,
    frames: Frames,
    settings: AnalysisSettings,
) -> Work[tuple[Findings, pd.DataFrame]]:
    """The findings with the traced outlines in their store, and the rows of the true ones."""
    nearby = missed.nearby.to_numpy()
    as_seen = ellipses.fit(findings.store[nearby])
    seen_in = findings.table.set_index("droplet").frame[nearby].to_numpy()
    segmenter, axes_for = ready_segmenter(settings.segmenter), SteadyAxis()
    collector = Collector(findings.store)
    # Frames are read in order, so either of the two patches may come first.
    seen_patches, traced_patches = np.zeros((2, len(missed), len(_PATCH_POINTS)))
    to_read = np.union1d(seen_in, missed.frame).tolist()
    for done, frame in enumerate(to_read):
        yield Progress("Looking for missed droplets", done, len(to_read))
        picture = frames.read(frame)
        pyramid = Pyramid.of(picture, *axes_for([picture]))
        seen_patches[seen_in == frame] = _patches(as_seen[seen_in == frame], pyramid)
        rows = np.flatnonzero(missed.frame == frame)
        if len(rows) == 0:
            continue
        traces, fits = _trace_at(expected[rows], pyramid, segmenter)
        rows = rows[fits]
        traced_patches[rows] = _patches(traces.ellipses, pyramid)
        grey = pyramid.levels[0][None]
        outlines, _ = with_details(refine(traces, pyramid), traces.confidence, traces, grey)
        found = Segmentation(outlines, traces.confidence, traces.appearance)
        ids = collector.add(frame, found, picture)
        collector.add_columns(ids, {"row": rows, "nearby": nearby[rows]})
        for name, read in frames.measured_channels.items():
            channel = Pictures.of(read(frame), found.outlines)
            collector.add_columns(ids, brightness.measure_channel(found.outlines, channel, name))
    if findings.appearance is None or collector.appearance is None:
        return findings, pd.DataFrame()
    findings = replace(findings, appearance=np.vstack([findings.appearance, collector.appearance]))
    is_alike = np.vecdot(seen_patches, traced_patches) > MIN_CORRELATION
    traced = collector.table
    return findings, traced[is_alike[traced.row]]


def _trace_at(
    expected: np.ndarray, pyramid: Pyramid, segmenter: Segmenter
) -> tuple[Traces, np.ndarray]:
    """The traces that fit these ellipses, and which ellipses those are."""
    proposals = Proposals(np.zeros(len(expected), int), expected, np.ones(len(expected)))
    traces = trace(model_for(segmenter, pyramid).tracer, [pyramid], proposals)
    fits = ellipses.mismatch(expected, traces.ellipses) < MAX_MISMATCH
    # Two pieces of one track may lead to the same place.
    centres, radii = expected[:, ellipses.CENTRE], np.exp(expected[:, ellipses.LOG_RADIUS])
    is_same = length(centres[:, None] - centres) < radii
    fits &= ~np.tril(is_same & fits, -1).any(axis=1)
    return traces[fits], fits


def _patches(drops: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """Each ellipse's patch as a row, scaled so that the dot product of two is their correlation."""
    patches = pyramid.at(ellipses.from_unit(drops, _PATCH_POINTS))
    patches -= patches.mean(axis=1, keepdims=True)
    return patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-9)
