"""Which outlines pass the user's filters, and which of those lie within which."""

import numpy as np
import pandas as pd

from napari_droptrack.kinds import contents
from napari_droptrack.outlines import geometry
from napari_droptrack.workflows.settings import AnalysisSettings
from napari_droptrack.workflows.source import Source


def passing(found: pd.DataFrame, settings: AnalysisSettings) -> pd.Series:
    """Every filter but the least size, which does not apply to contents."""
    keep = found.diameter_px <= (settings.max_diameter_px or np.inf)
    keep &= (found.confidence >= settings.min_confidence) & ~found.deleted
    if settings.region:
        centres = np.array_split(found[["y_px", "x_px"]].to_numpy(), len(found) // 10_000 + 1)
        keep &= np.concatenate([geometry.contains(np.array(settings.region), c) for c in centres])
    return keep


def filtered(
    found: pd.DataFrame, nests: np.ndarray, source: Source, settings: AnalysisSettings
) -> pd.DataFrame:
    """With `inside` (the closest enclosing outline), `held` (by it) and `inner_count`."""
    kept = found[passing(found, settings)]
    kept = kept.assign(inside=_closest_hosts(kept, nests))
    kept["held"] = contents.held(kept, source.frames * source.area)
    large = kept.diameter_px >= settings.min_diameter_px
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
