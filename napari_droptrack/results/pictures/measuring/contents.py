"""What each droplet holds, from four kinds of evidence.

They are the outlines within it, the counting network's readings, the specks that travel with it,
and the user's marks, which are final.

`sightings` has a row per outline and frame, and `object_ids` says which rows are one droplet. The
network's readings are in `evidence.COLUMNS`, and the specks in `holding_specks`. `inside` is the id
of an outline's host, and a core is a large inner drop.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from napari_droptrack.contents import evidence
from napari_droptrack.contents.network import MAX_COUNT
from napari_droptrack.contents.reflections import are_common
from napari_droptrack.kinds.decision import DEBRIS, DROPLET
from napari_droptrack.results.census import object_ids
from napari_droptrack.results.edits import Edits, chosen_kinds, deleted, marks

MIN_CORE_DIAMETER = 0.35  # as a share of its host's; anything smaller is a cell or a bead
# A track holds as many as this quantile of its pictures shows, since contents are missed more
# often than they are made up. Specks hide in the rim for much of the time.
OUTLINES_QUANTILE = 0.75
SPECKS_QUANTILE = 0.9
MIN_SPECKS_LIKE_CULTURE = 3
MIN_SIGHTINGS_WITH_SPECKS = 3  # only what travels with a droplet is known to be in it
MIN_SHARE_WITH_OUTLINED_REFLECTION = 0.3  # of the droplets; a faint one is outlined only in some
_PLACES = ["y_px", "x_px"]


def with_counts(
    sightings: pd.DataFrame, nested_pairs: np.ndarray, edits: Edits, is_taught: bool
) -> pd.DataFrame:
    """Add `inner_count`, one value per droplet, and `inner_doubt`, the chance that it is wrong.

    That chance is only about whether the droplet is empty.
    """
    objects = object_ids(sightings)
    outlined = _outlined_within(sightings)
    count = outlined
    chance = pd.Series(np.nan, sightings.index)
    if "holding_odds" in sightings:
        ignored = _hosts_judged_by_outlines(sightings, nested_pairs, edits, is_taught)
        is_read = (sightings.kind != DEBRIS) & ~sightings.droplet.isin(ignored)
        chance, by_network = _network_estimate(sightings, is_read)
        specks = count_specks(sightings, is_read)
        # To the network, a handful of specks looks like a culture. Their own count is the better.
        are_specks = (by_network == MAX_COUNT) & (specks >= MIN_SPECKS_LIKE_CULTURE)
        by_network = by_network.mask(are_specks, specks)
        # A taught network may also overrule the outlines, unless it has reached its highest count.
        is_trusted = chance.notna() & (by_network < MAX_COUNT) & is_taught
        count = by_network.where(is_trusted, np.maximum(by_network, outlined))
        count = np.maximum(count, specks)
    marked = sightings.droplet.map(marks(edits)).groupby(objects).transform("last")
    doubt = np.minimum(chance, 1 - chance).where(marked.isna(), 0)
    return sightings.assign(inner_count=marked.fillna(count).astype(int), inner_doubt=doubt)


def _outlined_within(sightings: pd.DataFrame) -> pd.Series:
    """For each sighting, how many contents of its droplet have outlines."""
    contents = sightings[sightings.is_content]
    hosts = contents.inside[~_may_be_reflections(contents, sightings)]
    counts = sightings.droplet.map(hosts.value_counts()).fillna(0)
    if "track" not in sightings:
        return counts
    is_never_whole = sightings.border.groupby(sightings.track).transform("all")
    by_track = counts[~sightings.border | is_never_whole].groupby(sightings.track)
    return sightings.track.map(by_track.quantile(OUTLINES_QUANTILE, "nearest"))


def _may_be_reflections(contents: pd.DataFrame, sightings: pd.DataFrame) -> np.ndarray:
    """Mark the outlined contents that many droplets have in one place, and leave to the network.

    It knows what all droplets show. No core is left to it, nor what the user drew.
    """
    is_left = np.zeros(len(contents), bool)
    if contents.empty or "holding_compared" not in sightings:
        return is_left
    is_host = ((sightings.kind == DROPLET) & ~sightings.border).to_numpy()
    hosts = sightings.loc[is_host, ["droplet", *_PLACES, "diameter_px", "holding_compared"]]
    objects = object_ids(sightings).to_numpy()[is_host]
    hosts["holding_compared"] = hosts.holding_compared.groupby(objects).transform("max")
    owners = pd.Index(hosts.droplet).get_indexer(contents.inside)
    has_host = owners >= 0
    inner, owners = contents[has_host], owners[has_host]
    host = hosts.iloc[owners].set_axis(inner.index)
    spots = (inner[_PLACES] - host[_PLACES]).div(host.diameter_px / 2, axis=0).to_numpy(float)
    is_common = are_common(spots, owners, objects, MIN_SHARE_WITH_OUTLINED_REFLECTION)
    is_core = inner.diameter_px > MIN_CORE_DIAMETER * host.diameter_px
    is_left[has_host] = is_common & (host.holding_compared > 0) & ~is_core & ~inner.added
    return is_left


def _network_estimate(sightings: pd.DataFrame, is_read: pd.Series) -> tuple[pd.Series, pd.Series]:
    """For each sighting, the chance that its droplet holds anything, and how many things."""
    objects = object_ids(sightings)
    readings = sightings.filter(evidence.COLUMNS).where(is_read)
    log_odds = evidence.log_odds(readings, objects, objects[sightings.kind == DROPLET])
    chance = objects.map(expit(log_odds))
    counts = readings.holding_count.where(readings.holding_odds > 0)
    count_if_occupied = objects.map(counts.groupby(objects).quantile(0.5, "lower")).fillna(1)
    return chance, count_if_occupied.where(chance > 0.5, 0)


def count_specks(sightings: pd.DataFrame, is_read: pd.Series) -> pd.Series:
    """For each sighting, how many specks its droplet carries."""
    if "holding_specks" not in sightings:
        return pd.Series(0, sightings.index)
    objects = object_ids(sightings)
    readings = sightings.holding_specks.where(is_read)
    counts = readings.groupby(objects).quantile(SPECKS_QUANTILE, "lower")
    travels = (readings > 0).groupby(objects).sum() >= MIN_SIGHTINGS_WITH_SPECKS
    return objects.map(counts.where(travels, 0))


def _hosts_judged_by_outlines(
    sightings: pd.DataFrame, nested_pairs: np.ndarray, edits: Edits, is_taught: bool
) -> np.ndarray:
    """The droplets whose reading by the network is ignored.

    These are the ones whose inner outlines the user corrected. The shipped network would also
    mistake a core, or a drop that lies in front, for cells.
    """
    host_ids, inner_ids = nested_pairs.T
    is_corrected = np.isin(inner_ids, [*deleted(edits), *chosen_kinds(edits)])
    # A host that was drawn by hand may only be replacing the outline that was deleted.
    corrected = np.setdiff1d(host_ids[is_corrected], sightings.droplet[sightings.added])
    if is_taught:
        return corrected
    inner = sightings[sightings.inside.notna()]
    host_diameters = inner.inside.map(sightings.set_index("droplet").diameter_px)
    is_misleading = ~inner.is_content | (inner.diameter_px > MIN_CORE_DIAMETER * host_diameters)
    return np.append(corrected, inner.inside[is_misleading].to_numpy(int))


def with_cores(sightings: pd.DataFrame, to_square: np.ndarray) -> pd.DataFrame:
    """Add columns on the core of each droplet that holds one large thing and nothing else."""
    only_contents = sightings[sightings.is_content].drop_duplicates("inside", keep=False)
    if only_contents.empty:
        return sightings
    core = only_contents.set_index("inside")[["diameter_px", "y_px", "x_px"]]
    core = core.reindex(sightings.droplet).set_axis(sightings.index)
    has_core = (core.diameter_px > MIN_CORE_DIAMETER * sightings.diameter_px) & ~sightings.border
    if "track" in sightings:  # a cell looks that large now and then, and a core most of the time
        is_usual = has_core[~sightings.border].groupby(sightings.track).mean() > 0.5
        has_core &= sightings.track.map(is_usual).eq(True)
    if not has_core.any():
        return sightings
    core = core.where(has_core)
    offset = (sightings[["y_px", "x_px"]] - core[["y_px", "x_px"]]) * to_square
    return sightings.assign(
        core_diameter_px=core.diameter_px,
        shell_thickness_px=(sightings.diameter_px - core.diameter_px) / 2,
        core_offset_px=np.hypot(offset.y_px, offset.x_px),
    )
