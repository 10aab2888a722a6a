"""What each droplet holds: by its inner outlines, the counter, its specks and the user's marks."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from napari_droptrack.kinds.decision import DEBRIS, DROPLET
from napari_droptrack.results.edits import Edits, chosen_kinds, deleted, marks

CORE = 0.35  # of its host's diameter, from which a content is a core and no cell
SUREST = 8.0  # log odds
PLAINLY = 1.0  # log odds: what many pictures all leave in doubt is not there
SHOWN_BY = 0.75  # the quantile over a track's pictures: contents are missed more than made up
SPECKS_BY = 0.9  # those hide in the rim for much of the time
FEWEST_READINGS = 3  # of specks, since only what travels with a droplet is known to be in it
_CORE_COLUMNS = ["core_diameter_px", "shell_thickness_px", "core_offset_px"]


def with_counts(table: pd.DataFrame, nests: np.ndarray, edits: Edits, taught: bool) -> pd.DataFrame:
    """With one `inner_count` for each droplet, however often it is seen, and its `inner_doubt`."""
    droplet = table.get("track", table.droplet)
    outlined = table.droplet.map(table.inside[table.held].value_counts()).fillna(0)
    if "track" in table:
        whole = ~table.border | table.border.groupby(droplet).transform("all")
        steady = outlined[whole].groupby(droplet).quantile(SHOWN_BY, "nearest")
        outlined = droplet.map(steady)
    chance = pd.Series(np.nan, table.index)
    count = outlined
    if "holding_odds" in table:
        legible = (table.kind != DEBRIS) & ~table.droplet.isin(
            _illegible(table, nests, edits, taught)
        )
        odds = table.holding_odds.where(legible).clip(-SUREST, SUREST)
        readings = odds.groupby(droplet)
        each = (readings.mean() - PLAINLY * (1 - 1 / readings.count())).dropna()
        chance = droplet.map(_allowing_for_rarity(each, droplet[table.kind == DROPLET]))
        seen = table.holding_count.where(odds > 0).groupby(droplet).quantile(0.5, "lower")
        read = droplet.map(seen).fillna(1) * (chance > 0.5)
        trusted = chance.notna() & (read < 6) & taught
        count = read.where(trusted, np.maximum(read, outlined))
        count = np.maximum(count, specks_of(table, legible))
    marked = table.droplet.map(marks(edits)).groupby(droplet).transform("last")
    doubt = np.minimum(chance, 1 - chance).where(marked.isna(), 0)
    return table.assign(inner_count=marked.fillna(count).astype(int), inner_doubt=doubt)


def specks_of(table: pd.DataFrame, legible: pd.Series) -> pd.Series:
    """For each sighting, how many its droplet carries."""
    if "holding_specks" not in table:
        return pd.Series(0, table.index)
    droplet = table.get("track", table.droplet)
    readings = table.holding_specks.where(legible).groupby(droplet)
    each = readings.quantile(SPECKS_BY, "lower").where(readings.count() >= FEWEST_READINGS)
    return droplet.map(each).fillna(0)


def _illegible(table: pd.DataFrame, nests: np.ndarray, edits: Edits, taught: bool) -> np.ndarray:
    """Hosts whose outlines know better: of a core, of a drop in front, or as the user left them."""
    corrected = nests[np.isin(nests[:, 1], [*deleted(edits), *chosen_kinds(edits)]), 0]
    corrected = np.setdiff1d(corrected, table.droplet[table.added])  # it may replace a deleted one
    inner = table[table.inside.notna()]
    host = inner.inside.map(table.set_index("droplet").diameter_px)
    misleading = ~inner.held | (inner.diameter_px > CORE * host)
    return np.append(corrected, inner.inside[misleading & (not taught)].to_numpy(int))


def _allowing_for_rarity(odds: pd.Series, droplets: pd.Series) -> pd.Series:
    """Each one's chance of holding anything. The fewer that do, the more it takes to be one."""
    known = odds[odds.index.isin(droplets)].to_numpy()
    share = 0.5
    for _ in range(20):
        share = min((expit(known + logit(share)).sum() + 1) / (len(known) + 2), 0.5)
    return expit(odds + logit(share))


def with_cores(table: pd.DataFrame, to_square: np.ndarray) -> pd.DataFrame:
    """With the core of each droplet that holds one large thing and nothing else, if any does."""
    cores = table[table.held].drop_duplicates("inside", keep=False)
    if cores.empty:
        return table
    names = ["diameter_px", "y_px", "x_px"]
    core = cores.set_index("inside")[names].reindex(table.droplet).set_axis(table.index)
    core = core.where((core.diameter_px > CORE * table.diameter_px) & ~table.border)
    if "track" in table:  # a cell looks that large now and then, and a core most of the time
        usual = core.diameter_px.notna()[~table.border].groupby(table.track).mean() > 0.5
        core = core.where(table.track.map(usual).eq(True))
    if core.diameter_px.isna().all():
        return table
    apart = (table[names] - core) * [0.5, *to_square]
    measures = core.diameter_px, apart.diameter_px, np.hypot(apart.y_px, apart.x_px)
    return table.assign(**dict(zip(_CORE_COLUMNS, measures, strict=True)))
