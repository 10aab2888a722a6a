"""The figures of what droplets hold: cells or beads, a core, or an assay's target."""

from collections.abc import Iterator

import pandas as pd

from napari_droptrack.measures import occupancy
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.results.figures import (
    Figure,
    Section,
    counted,
    mean_figure,
)
from napari_droptrack.results.pictures.measuring.assays import Assay
from napari_droptrack.results.pictures.review.doubt import Doubt

MIN_SHARE_WITH_CORES = 0.05  # fewer cores are accidents, and no double emulsion
UM3_PER_UL = 1e9

CONTENTS = Section(("contents",), "contents_")
HOLDING = Section(("contents", "droplets"), "holding_", has_intervals=False)
SHARES = Section(("contents", "shares"), "share_holding_")
POISSON = Section(("contents", "poisson_shares"), "share_by_poisson_", has_intervals=False)
CORES = Section(("cores",), "cores_")
ASSAY = Section(("assay",), "assay_")

_CORE_LABELS = {
    "core_diameter_px": "Core diameter",
    "shell_thickness_px": "Shell thickness",
    "core_offset_px": "Core offset",
}
_POISSON_BASIS = "targets are shared out among the droplets at random (Poisson)"


def content_figures(drops: pd.DataFrame, doubt: Doubt) -> Iterator[Figure]:
    """How many droplets hold 0, 1, 2 and more things, beside what chance would give."""
    if drops.empty:
        return
    loading = occupancy.occupancy(drops.inner_count.to_numpy())
    notable = loading.mean > 0
    held = doubt.objects.inner_count  # which is unknown, and so NaN, for the uncounted
    classes = held.clip(upper=len(occupancy.CLASSES) - 1)
    for index, name in enumerate(occupancy.CLASSES):
        count, by_chance = loading.droplets[index], loading.poisson_shares[index]
        label = f"Hold {name} (Poisson {by_chance:.1%})"
        share, interval = float(count / len(drops)), occupancy.share_interval(count, len(drops))
        figure = Figure(SHARES.prefix + name, share, label, SHARES, interval, notable=notable)
        is_in_class = (classes == index).where(held.notna())
        yield figure.widened(doubt.mean_margins(is_in_class, share, len(drops)), at_most=1)
        yield Figure(POISSON.prefix + name, float(by_chance), section=POISSON)
        yield counted(HOLDING.prefix + name, count, section=HOLDING)
    mean, interval = loading.mean, loading.mean_interval
    figure = Figure("contents_lambda", mean, "Mean held, λ", CONTENTS, interval, notable=notable)
    yield figure.widened(doubt.mean_margins(held, mean, len(drops)))


def core_figures(drops: pd.DataFrame) -> Iterator[Figure]:
    cored = drops.filter(list(_CORE_LABELS)).dropna(how="all").assign(weight=1.0)
    if cored.empty:
        return
    is_shown = len(cored) > MIN_SHARE_WITH_CORES * len(drops)
    yield counted("cores_count", len(cored), "With one core" if is_shown else "", CORES)
    for column, label in _CORE_LABELS.items():
        yield from mean_figure(cored, column, label if is_shown else "", CORES)


def assay_figures(
    assay: Assay, drops: pd.DataFrame, doubt: Doubt, calibration: Calibration, volume_basis: str
) -> Iterator[Figure]:
    if assay.cut is None:
        return
    yield Figure("assay_cut", float(assay.cut), f"Cut ({assay.channel})", ASSAY)
    drops = drops.dropna(subset="signal")
    if drops.empty:
        return
    positive = int(drops.positive.sum())
    negative = len(drops) - positive
    is_positive = assay.signal_of(doubt.objects) > assay.cut
    for name, count, among in (
        ("Positive", positive, is_positive),
        ("Negative", negative, ~is_positive),
    ):
        yield Figure(f"assay_{name.lower()}", count, name, ASSAY).widened(
            doubt.count_margins(among)
        )
    share_margin = doubt.mean_margins(is_positive, positive / len(drops), len(drops))
    copies, interval = occupancy.copies_per_droplet(positive, len(drops), share_margin)
    yield Figure("assay_lambda", copies, "Copies a drop, λ", ASSAY, interval, _POISSON_BASIS)
    if calibration.pixel_um:
        microlitres = float(drops.volume_px3.mean()) * calibration.pixel_um**3 / UM3_PER_UL
        basis = f"{_POISSON_BASIS}, and {volume_basis}"
        yield Figure(
            "copies_per_ul", copies / microlitres, "Copies", ASSAY, interval / microlitres, basis
        )
