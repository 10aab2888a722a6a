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

CONFIDENCE_OF_RECOVERED = 0.45  # no network found it, so it is not quite likely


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
    readings = yield from reader.reading_steps(tracks_and_exposures(findings))
    return replace(findings, table=findings.table.join(readings, on="droplet"))


def tracks_and_exposures(findings: Findings) -> pd.DataFrame:
    """Each outline's `track` and `exposure`, by its id. In stills each is a track of its own."""
    ids = findings.table.droplet.to_numpy()
    track = ids if findings.links is None else findings.links.track[ids].to_numpy()
    exposure = findings.source.exposures[findings.table.frame]
    return pd.DataFrame({"track": track, "exposure": exposure}, ids)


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


def with_recovered(findings: Findings, new: pd.DataFrame, settings: AnalysisSettings) -> Findings:
    """With further outlines, each traced from a sighting `nearby`, and linked anew.

    They replace any doubtful outline in their place. They are doubtful too, so that they count
    only if they continue a steady track.
    """
    table = findings.table
    of_nearby = table.set_index("droplet").fit_chance[new.nearby].to_numpy()  # for a field stop
    new = new.assign(fit_chance=of_nearby, found_confidence=CONFIDENCE_OF_RECOVERED)
    calibration = findings.source.calibrated(settings)
    new = finish(description_steps(new, findings.store, calibration, findings.model))
    doubtful = table[table.frame.isin(new.frame) & (table.confidence < DEFAULT_MIN_CONFIDENCE)]
    table = pd.concat([table[~table.droplet.isin(match_by_place(new, doubtful))], new])
    table = table.sort_values("frame", kind="stable", ignore_index=True)[findings.table.columns]
    pairs = _with_pairs_of(new, table, findings)
    pairs = pairs[np.isin(pairs, table.droplet).all(axis=1)]
    return link_findings(replace(findings, table=table, nested_pairs=pairs), settings)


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
