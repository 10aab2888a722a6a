"""What was found in a picture, a folder or a movie. No filter or edit changes it.

A setting may change what follows from it: the measures, the codes, the links, and the `confidence`
that a movie's links make of `found_confidence`.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.contents.reading import Reader
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.results.edits import Edits, added, edited_links
from napari_droptrack.results.pictures.measuring.tabulate import (
    Collector,
    description_steps,
    find_nested_pairs,
)
from napari_droptrack.results.pictures.movies.links import LinkBasis, Links, link_all
from napari_droptrack.results.pictures.movies.lost_frames import with_lost_frames
from napari_droptrack.results.pictures.places import match_by_place
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE
from napari_droptrack.shape.model import ShapeModel
from napari_droptrack.support.progress import Progress, Work, finish


@dataclass(frozen=True, eq=False)
class Findings:
    source: Source
    store: ContourStore  # the outlines' points, by their id in the table's column `droplet`
    table: pd.DataFrame  # a row per outline, in order of frame
    nested_pairs: np.ndarray  # the (outer, inner) ids of each outline that lies within another
    model: ShapeModel  # the model that gave the table's shape codes, z1 and z2
    links: Links | None  # a movie's tracks, and its breakups and mergers
    appearance: np.ndarray | None = None  # the outlining network's features of each id, as bytes
    pictures: Any = None  # the `Frames` that it was found in, where they came in memory


def findings_steps(
    collector: Collector,
    source: Source,
    settings: AnalysisSettings,
    model: ShapeModel,
    contents: Reader | None = None,
) -> Work[Findings]:
    """Measure and encode the outlines that were collected, link them, and read their contents."""
    store = collector.store
    table = yield from description_steps(collector.table, store, source.calibrated(settings), model)
    # Outlines that were given without a picture are unrelated, so none lies inside another.
    has_picture = any(source.shape)
    pairs = find_nested_pairs(table if has_picture else table[:0], store)
    yield Progress("Linking", 0, 0)
    source = with_lost_frames(source, table)
    findings = Findings(
        source, store, table, pairs, model, links=None, appearance=collector.appearance
    )
    findings = link_findings(findings, settings)
    return findings if contents is None else (yield from _contents_steps(findings, contents))


def _contents_steps(findings: Findings, reader: Reader) -> Work[Findings]:
    table = findings.table
    ids = table.droplet.to_numpy()
    track = ids if findings.links is None else findings.links.track[ids].to_numpy()
    exposure = findings.source.exposures[table.frame]
    sightings = pd.DataFrame({"track": track, "exposure": exposure}, ids)
    readings = yield from reader.reading_steps(sightings)
    return replace(findings, table=table.join(readings, on="droplet"))


def link_findings(findings: Findings, settings: AnalysisSettings) -> Findings:
    """Return the findings with their `links` made anew, if they are of a movie."""
    if not findings.source.is_movie:
        return findings
    basis = LinkBasis.of(findings.source, settings)
    table, links = link_all(findings.table, findings.nested_pairs, findings.source, basis)
    return replace(findings, table=table, links=links)


def update_findings(
    findings: Findings, before: AnalysisSettings, settings: AnalysisSettings, model: ShapeModel
) -> Findings:
    """The same outlines, described and linked again only where the new settings call for it."""
    source = findings.source
    calibration = source.calibrated(settings)
    if model is not findings.model or calibration.aspect != source.calibrated(before).aspect:
        table = finish(description_steps(findings.table, findings.store, calibration, model))
        findings = replace(findings, table=table, model=model)
    same_links = LinkBasis.of(source, settings) == LinkBasis.of(source, before)
    return findings if same_links else link_findings(findings, settings)


def with_recovered(
    findings: Findings, collector: Collector, settings: AnalysisSettings
) -> Findings:
    """With further outlines, each of which goes on the track of the outline `before` it.

    They replace any doubtful outline in their place, or on their track in their frame.
    """
    assert findings.links is not None
    assert findings.appearance is not None
    assert collector.appearance is not None
    new, table, track = collector.table, findings.table, findings.links.track
    if new.empty:
        return findings
    before = new.pop("before")
    new["fit_chance"] = table.set_index("droplet").fit_chance[before].to_numpy()  # of a field stop
    calibration = findings.source.calibrated(settings)
    new = finish(description_steps(new, findings.store, calibration, findings.model))
    new["found_confidence"] = new.confidence
    track = pd.concat([track, track[before].set_axis(new.droplet.to_numpy())])

    doubtful = table[table.frame.isin(new.frame) & (table.confidence < DEFAULT_MIN_CONFIDENCE)]
    table = pd.concat([new, table[~table.droplet.isin(match_by_place(new, doubtful))]])
    table = table[~table.assign(track=track[table.droplet].array).duplicated(["track", "frame"])]
    table = table.sort_values(["frame", "droplet"], ignore_index=True)[findings.table.columns]
    pairs = _with_pairs_of(new, table, findings)
    return replace(
        findings,
        table=table,
        nested_pairs=pairs[np.isin(pairs, table.droplet).all(axis=1)],
        links=findings.links._replace(track=track[table.droplet.to_numpy()]),
        appearance=np.vstack([findings.appearance, collector.appearance]),
    )


def _with_pairs_of(new: pd.DataFrame, table: pd.DataFrame, findings: Findings) -> np.ndarray:
    """The findings' nested pairs, and those that these new rows of the table are in."""
    in_those_frames = find_nested_pairs(table[table.frame.isin(new.frame)], findings.store)
    is_new = np.isin(in_those_frames, new.droplet).any(axis=1)
    return np.vstack([findings.nested_pairs, in_those_frames[is_new]])


def with_additions(findings: Findings, settings: AnalysisSettings, edits: Edits) -> Findings:
    """Return the findings with the outlines that the user drew, and the tracks as edited."""
    table = findings.table
    pairs = findings.nested_pairs
    drawn = added(edits)
    if len(drawn):
        calibration = findings.source.calibrated(settings)
        drawn = finish(description_steps(drawn, findings.store, calibration, findings.model))
        table = pd.concat([table, drawn]).sort_values("frame", kind="stable", ignore_index=True)
        pairs = _with_pairs_of(drawn, table, findings)
    links = findings.links
    if links is not None and edits:
        links = edited_links(links, table, edits)
    return replace(findings, table=table, nested_pairs=pairs, links=links)
