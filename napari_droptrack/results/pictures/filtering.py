"""Which outlines pass the user's filters, and which of those lie within which.

`nested_pairs` has a row of (outer, inner) ids for each outline that lies within another, its host.
"""

import numpy as np
import pandas as pd

from napari_droptrack.kinds import contents
from napari_droptrack.kinds.decision import CONTENT, DEBRIS, KINDS
from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.nesting import enclosed_by
from napari_droptrack.results.edits import Edits, chosen_kinds, deleted
from napari_droptrack.results.pictures.findings import Findings
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source

BATCH_CENTRES = 10_000  # that are tested against the region at once


def passes_filters(table: pd.DataFrame, source: Source, settings: AnalysisSettings) -> pd.Series:
    """Whether each outline passes the maximum diameter, the confidence and the region.

    `large_enough` applies the minimum diameter later, so that cells inside droplets survive it.
    """
    keep = table.diameter_px <= source.diameters(settings)[1]
    keep &= table.confidence >= settings.min_confidence
    return keep & in_region(table, settings)


def in_region(table: pd.DataFrame, settings: AnalysisSettings) -> np.ndarray:
    if not settings.region:
        return np.ones(len(table), bool)
    centres = np.array_split(
        table[["y_px", "x_px"]].to_numpy(float), len(table) // BATCH_CENTRES + 1
    )
    return np.concatenate(
        [geometry.contains(np.array(settings.region), batch) for batch in centres]
    )


def filtered_outlines(findings: Findings, settings: AnalysisSettings, edits: Edits) -> pd.DataFrame:
    """The outlines to classify, after the deletions and before the minimum diameter.

    They get three columns. `inside` is the id of the smallest outline around each. `is_content`
    is True if it is physically within that host, and does not just overlap it in the picture.
    `chosen_kind` is any kind that the user gave it.
    """
    table = findings.table
    span = findings.source.span(settings)
    table = table[table.frame.between(span.start, span.stop - 1)]
    passes = passes_filters(table, findings.source, settings) | table.added
    kept = table[passes & ~table.droplet.isin(deleted(edits))]
    chosen = pd.Series(chosen_kinds(edits), dtype=pd.CategoricalDtype(KINDS))
    kept = kept.assign(chosen_kind=chosen.reindex(kept.droplet).array).reset_index(drop=True)
    kept["inside"] = _closest_hosts(kept, findings.nested_pairs)
    is_content = contents.are_contents(kept, len(span) * findings.source.area) & ~kept.added
    # Where the user has chosen a kind, that overrides the automatic decision.
    as_chosen = (kept.chosen_kind == CONTENT) & kept.inside.notna()
    return kept.assign(is_content=as_chosen.where(kept.chosen_kind.notna(), is_content))


def large_enough(
    table: pd.DataFrame, nested_pairs: np.ndarray, min_diameter: float
) -> pd.DataFrame:
    """The outlines of at least this diameter, and all that they hold."""
    large = (table.diameter_px >= min_diameter) | table.added
    if not large.all():
        carried = table.droplet.isin(enclosed_by(nested_pairs, table.droplet[large]))
        table = table[large | carried & table.is_content].reset_index(drop=True)
        table["inside"] = _closest_hosts(table, nested_pairs)
    return table


def _closest_hosts(outlines: pd.DataFrame, nested_pairs: np.ndarray) -> pd.Series:
    """The id of the smallest outline around each, if there is one."""
    pairs = pd.DataFrame(nested_pairs, columns=["droplet", "inner"])
    possible_hosts = outlines.loc[outlines.chosen_kind != DEBRIS, ["droplet", "diameter_px"]]
    pairs = pairs.merge(possible_hosts).sort_values("diameter_px")
    hosts = pairs.drop_duplicates("inner").set_index("inner").droplet
    return outlines.droplet.map(hosts).astype("Int64")
