"""Which outlines pass the user's filters, and which of those lie within which."""

import numpy as np
import pandas as pd

from napari_droptrack.kinds import contents
from napari_droptrack.kinds.decision import CONTENT, KINDS
from napari_droptrack.outlines import geometry
from napari_droptrack.results.edits import Edits, chosen_kinds, deleted
from napari_droptrack.results.findings import Findings
from napari_droptrack.results.settings import AnalysisSettings

BATCH = 10_000  # centres that are tested against the region at once


def passing(table: pd.DataFrame, settings: AnalysisSettings) -> pd.Series:
    """Every filter but the least size, which does not apply to contents."""
    keep = table.diameter_px <= (settings.max_diameter_px or np.inf)
    keep &= table.confidence >= settings.min_confidence
    if settings.region:
        centres = np.array_split(table[["y_px", "x_px"]].to_numpy(), len(table) // BATCH + 1)
        keep &= np.concatenate([geometry.contains(np.array(settings.region), c) for c in centres])
    return keep


def filtered(findings: Findings, settings: AnalysisSettings, edits: Edits) -> pd.DataFrame:
    """With `inside` (the closest enclosing outline), `held` (by it) and `inner_count`."""
    table = findings.table
    nests = findings.nests
    kept = table[(passing(table, settings) | table.added) & ~table.droplet.isin(deleted(edits))]
    chosen = pd.Series(chosen_kinds(edits), dtype=pd.CategoricalDtype(KINDS))
    kept = kept.assign(
        inside=_closest_hosts(kept, nests), chosen_kind=chosen.reindex(kept.droplet).array
    )
    held = contents.held(kept, findings.source.frames * findings.source.area)
    as_chosen = (kept.chosen_kind == CONTENT) & kept.inside.notna()
    kept["held"] = as_chosen.where(kept.chosen_kind.notna(), held)
    large = (kept.diameter_px >= settings.min_diameter_px) | kept.added
    carried = kept.held & kept.droplet.isin(nests[np.isin(nests[:, 0], kept.droplet[large]), 1])
    if not (large | carried).all():
        kept = kept[large | carried]
        kept = kept.assign(inside=_closest_hosts(kept, nests))
    holding = kept.inside[kept.held].value_counts()
    kept["inner_count"] = kept.droplet.map(holding).fillna(0).astype(int)
    return kept.reset_index(drop=True)


def _closest_hosts(outlines: pd.DataFrame, nests: np.ndarray) -> pd.Series:
    pairs = pd.DataFrame(nests, columns=["droplet", "inner"])
    pairs = pairs.merge(outlines[["droplet", "diameter_px"]]).sort_values("diameter_px")
    hosts = pairs.drop_duplicates("inner").set_index("inner").droplet
    return outlines.droplet.map(hosts).astype("Int64")
