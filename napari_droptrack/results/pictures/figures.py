"""The figures of a whole picture, folder or movie."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import CONTENT, DEBRIS, SATELLITE, are_drops
from napari_droptrack.measures import occupancy
from napari_droptrack.measures.population import bootstrap, edge_weights, size_statistics
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.results.census import Tracking
from napari_droptrack.results.figures import (
    FORM,
    SIZE_LABELS,
    SIZES,
    Figure,
    Section,
    counted,
    mean_figure,
    size_figures,
)
from napari_droptrack.results.pictures.census import PictureCensus
from napari_droptrack.results.pictures.measuring.assays import Assay
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.tracking import counting

MIN_SLUG_ASPECT = 1.3  # length over width
MAX_SLUG_WIDTH_RATIO = 1.25  # upper quartile over lower, since the channel gives slugs one width
MIN_SHARE_WITH_CORES = 0.05  # fewer cores are accidents, and no double emulsion
UM3_PER_UL = 1e9

UNCORRECTED = Section(("sizes_without_edge_correction",), "uncorrected_", has_intervals=False)
OF_SATELLITES = Section(("satellite_sizes",), "satellite_")
WITH_SATELLITES = Section(("sizes_with_satellites",), "with_satellites_")
WITH_CONTENTS = Section(("sizes_with_inside",), "with_inside_")
FLOW = Section(("flow",))
CONTENTS = Section(("contents",), "contents_")
HOLDING = Section(("contents", "droplets"), "holding_", has_intervals=False)
SHARES = Section(("contents", "shares"), "share_holding_")
POISSON = Section(("contents", "poisson_shares"), "share_by_poisson_", has_intervals=False)
CORES = Section(("cores",), "cores_")
ASSAY = Section(("assay",), "assay_")

_FORM_LABELS = {
    "length_px": "Length",
    "width_px": "Width",
    "spacing_px": "Spacing",
    "volume_px3": "Volume",
    "taylor": "Deformation",
}
_CORE_LABELS = {
    "core_diameter_px": "Core diameter",
    "shell_thickness_px": "Shell thickness",
    "core_offset_px": "Core offset",
}
_POISSON_BASIS = "targets are shared out among the droplets at random (Poisson)"


def picture_figures(
    census: PictureCensus, source: Source, settings: AnalysisSettings
) -> Iterator[Figure]:
    """Each in pixels and frames, followed by its calibrated twin if there is one."""
    calibration = source.calibrated(settings)
    for figure in _as_measured(census, source, settings):
        yield figure
        for name, factor in calibration.conversions(figure.name):
            yield figure.converted(name, factor)


def _as_measured(
    census: PictureCensus, source: Source, settings: AnalysisSettings
) -> Iterator[Figure]:
    calibration = source.calibrated(settings)
    objects = census.objects
    drops = objects[objects.counted]
    counts = counts_by_kind(objects)
    volume_basis = _volume_basis(settings)

    is_per_sighting = source.is_movie and census.tracking is None
    count_basis = "a droplet counts once for every frame that shows it" if is_per_sighting else ""
    yield Figure("count", counts["count"], "Droplets", basis=count_basis)
    if calibration.pixel_um:
        yield Figure("pixel_size_um", calibration.pixel_um)
    if calibration.fps:
        yield Figure("fps", calibration.fps, unit="frames/s")

    yield from _sizes(drops, SIZES, SIZE_LABELS)
    if census.tracking is not None:
        yield from _flow(census.tracking, source, volume_basis)
    yield from _form(drops, volume_basis)
    yield from _uncorrected_sizes(drops)
    yield counted("satellites", counts["satellites"], "Satellites")
    yield from _sizes_of_other_kinds(objects)
    yield from _contents(drops)
    yield from _cores(drops)
    if census.assay is not None:
        yield from _assay(census.assay, drops, calibration, volume_basis)

    yield counted("cut_by_edge", counts["cut_by_edge"])
    yield counted("inside_others", counts["inside_others"])
    yield counted("debris", counts["debris"], "Debris")
    sightings = census.sightings
    yield counted("unfamiliar_outlines", (sightings.unfamiliar & sightings.counted).sum())
    yield counted("added_by_hand", sightings.added.sum())


def counts_by_kind(objects: pd.DataFrame) -> dict[str, int]:
    whole = objects.kind[~objects.border].value_counts()
    return {
        "count": int(objects.counted.sum()),
        "cut_by_edge": int((objects.border & (objects.kind != DEBRIS)).sum()),
        "satellites": int(whole[SATELLITE]),
        "inside_others": int(whole[CONTENT]),
        "debris": int(whole[DEBRIS]),
    }


def weighted(drops: pd.DataFrame) -> pd.DataFrame:
    """With the `weight` that makes up for large droplets being cut by the edge more often.

    A flow that carries most droplets through the picture shows each of them whole, and needs none.
    """
    is_flow = "travel_px" in drops and (drops.travel_px > drops.diameter_px).mean() > 0.5
    return drops.assign(weight=1.0 if is_flow else edge_weights(drops.fit_chance.to_numpy()))


def are_slugs(drops: pd.DataFrame) -> bool:
    """Slugs are long, and all as wide as their channel."""
    drops = _each_once(weighted(drops))
    narrow, wide = drops.width_px.quantile([0.25, 0.75])
    is_long = (drops.length_px / drops.width_px).median() > MIN_SLUG_ASPECT
    return bool(is_long and wide < MAX_SLUG_WIDTH_RATIO * narrow)


def _has_repeats(drops: pd.DataFrame) -> bool:
    """Whether a droplet has several rows, as in a movie that is counted without tracks."""
    return "track" in drops and not drops.track.is_unique


def _each_once(drops: pd.DataFrame) -> pd.DataFrame:
    if not _has_repeats(drops):
        return drops
    return drops.filter([*_FORM_LABELS, "weight"]).groupby(drops.track).median()


def _volume_basis(settings: AnalysisSettings) -> str:
    if settings.channel_width:
        return "each droplet is a sphere, a pancake or a slug, as the channel allows"
    if settings.channel_depth:
        return "each droplet is a sphere, or a pancake where it is wider than the channel is deep"
    return "each droplet is a sphere"


def _sizes(drops: pd.DataFrame, section: Section, labels: Mapping[str, str]) -> Iterator[Figure]:
    weights = weighted(drops).weight
    basis = "weighted for the droplets that the edge cuts" if weights.nunique() > 1 else ""
    tracks = drops.track.to_numpy() if _has_repeats(drops) else None
    diameters = drops.diameter_px.to_numpy()
    return size_figures(diameters, weights.to_numpy(), "_px", basis, section, labels, tracks)


def _uncorrected_sizes(drops: pd.DataFrame) -> Iterator[Figure]:
    """With every droplet weighing the same, where that differs from the main sizes."""
    if weighted(drops).weight.nunique() > 1:
        labels = {name: f"{name}, no edge correction" for name in ("d10", "d32")}
        diameters = drops.diameter_px.to_numpy()
        yield from size_figures(diameters, np.ones(len(drops)), "_px", "", UNCORRECTED, labels)


def _sizes_of_other_kinds(objects: pd.DataFrame) -> Iterator[Figure]:
    """Of the satellites, and with the satellites or the contents where that changes anything."""
    kind = objects.kind.where(~objects.border)
    yield from _sizes(objects[kind == SATELLITE], OF_SATELLITES, {"d10": "  their d10"})
    with_them = {name.lower(): f"  {name} with them" for name in ("d10", "d32", "CV")}
    for section, chosen, labels in (
        (WITH_SATELLITES, are_drops(objects, satellites=True), with_them),
        (WITH_CONTENTS, objects.counted | (kind == CONTENT), {}),
    ):
        if not chosen.equals(objects.counted):
            yield counted(f"{section.prefix}count", chosen.sum(), section=section)
            yield from _sizes(objects[chosen], section, labels)


def _flow(tracking: Tracking, source: Source, volume_basis: str) -> Iterator[Figure]:
    tracks = tracking.tracks[tracking.tracks.counted]
    yield counted("crossed", tracks.crossing_frame.count(), "Crossed the line", FLOW)
    values, intervals = counting.flow(tracks, source.frame_times)
    for name, label, basis in (
        ("frequency_per_frame", "Frequency", "from the droplets that cross the counting line"),
        ("flow_rate_px3_per_frame", "Flow rate", volume_basis),
        ("velocity_px_per_frame", "Velocity", ""),
    ):
        if name in values:
            yield Figure(name, float(values[name]), label, FLOW, intervals.get(name), basis)
    yield counted("fleeting_tracks", tracking.tracks.fleeting.sum())
    yield counted("debris_tracks", tracking.tracks.debris.sum())


def _form(drops: pd.DataFrame, volume_basis: str) -> Iterator[Figure]:
    if drops.empty:
        return
    each = _each_once(weighted(drops))
    for column, label in _FORM_LABELS.items():
        basis = volume_basis if column == "volume_px3" else ""
        yield from mean_figure(each, column, label, FORM, basis)
    lengths = each.length_px.to_numpy(), each.weight.to_numpy()
    interval = bootstrap(size_statistics, *lengths).get("cv") if are_slugs(drops) else None
    yield Figure("length_cv", float(size_statistics(*lengths)["cv"]), "  its CV", FORM, interval)


def _contents(drops: pd.DataFrame) -> Iterator[Figure]:
    """How many droplets hold 0, 1, 2 and more things, beside what chance would give."""
    if drops.empty:
        return
    loading = occupancy.occupancy(drops.inner_count.to_numpy())
    notable = loading.mean > 0
    for index, name in enumerate(occupancy.CLASSES):
        count, by_chance = loading.droplets[index], loading.poisson_shares[index]
        label = f"Hold {name} (Poisson {by_chance:.1%})"
        share, interval = float(count / len(drops)), occupancy.share_interval(count, len(drops))
        yield Figure(SHARES.prefix + name, share, label, SHARES, interval, notable=notable)
        yield Figure(POISSON.prefix + name, float(by_chance), section=POISSON)
        yield counted(HOLDING.prefix + name, count, section=HOLDING)
    label = "Mean held, λ"
    yield Figure(
        "contents_lambda", loading.mean, label, CONTENTS, loading.mean_interval, notable=notable
    )


def _cores(drops: pd.DataFrame) -> Iterator[Figure]:
    cored = drops.filter(list(_CORE_LABELS)).dropna(how="all").assign(weight=1.0)
    if cored.empty:
        return
    is_shown = len(cored) > MIN_SHARE_WITH_CORES * len(drops)
    yield counted("cores_count", len(cored), "With one core" if is_shown else "", CORES)
    for column, label in _CORE_LABELS.items():
        yield from mean_figure(cored, column, label if is_shown else "", CORES)


def _assay(
    assay: Assay, drops: pd.DataFrame, calibration: Calibration, volume_basis: str
) -> Iterator[Figure]:
    if assay.cut is None:
        return
    yield Figure("assay_cut", float(assay.cut), f"Cut ({assay.channel})", ASSAY)
    drops = drops.dropna(subset="signal")
    if drops.empty:
        return
    positive = int(drops.positive.sum())
    yield Figure("assay_positive", positive, "Positive", ASSAY)
    yield Figure("assay_negative", len(drops) - positive, "Negative", ASSAY)
    copies, interval = occupancy.copies_per_droplet(positive, len(drops))
    yield Figure("assay_lambda", copies, "Copies a drop, λ", ASSAY, interval, _POISSON_BASIS)
    if calibration.pixel_um:
        microlitres = float(drops.volume_px3.mean()) * calibration.pixel_um**3 / UM3_PER_UL
        basis = f"{_POISSON_BASIS}, and {volume_basis}"
        yield Figure(
            "copies_per_ul", copies / microlitres, "Copies", ASSAY, interval / microlitres, basis
        )
