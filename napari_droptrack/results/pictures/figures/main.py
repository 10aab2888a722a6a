"""The figures of a whole picture, folder or movie: its counts, sizes, form and flow.

A figure is a reported number, such as d32. Its interval covers sampling, and is then widened by
the margins of the doubtful outlines and of the edge's place.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import CONTENT, DEBRIS, SATELLITE, are_drops
from napari_droptrack.measures.population import (
    DIAMETERS,
    Changes,
    bootstrap,
    doubt_margins,
    size_statistics,
)
from napari_droptrack.results.figures import (
    DRIFT,
    EVAPORATION,
    FORM,
    RIPENING,
    SIZE_LABELS,
    SIZES,
    TOP,
    Figure,
    Section,
    counted,
    mean_figure,
    size_figures,
    without_stream,
)
from napari_droptrack.results.pictures.census import PictureCensus, with_edge_weights
from napari_droptrack.results.pictures.figures import drift
from napari_droptrack.results.pictures.figures.assay import assay_figures
from napari_droptrack.results.pictures.figures.contents import (
    content_figures,
    core_figures,
)
from napari_droptrack.results.pictures.figures.edge_error import edge_margin
from napari_droptrack.results.pictures.figures.flow import (
    FLOW_RATE,
    FREQUENCY,
    count_of_tracks,
    flow_figures,
)
from napari_droptrack.results.pictures.figures.physics import physics_figures
from napari_droptrack.results.pictures.measuring.attached import counted_rows
from napari_droptrack.results.pictures.movies.directions import Direction
from napari_droptrack.results.pictures.review.doubt import Doubt
from napari_droptrack.results.pictures.settings import AnalysisSettings

MIN_SLUG_ASPECT = 1.3  # length over width
MAX_SLUG_WIDTH_RATIO = 1.25  # upper quartile over lower, since the channel gives slugs one width
LOPSIDED_DEG = 20  # between the two contact angles

UNCORRECTED = Section(("sizes_without_edge_correction",), "uncorrected_", has_intervals=False)
OF_SATELLITES = Section(("satellite_sizes",), "satellite_")
WITH_SATELLITES = Section(("sizes_with_satellites",), "with_satellites_")
WITH_CONTENTS = Section(("sizes_with_inside",), "with_inside_")
WITHOUT_SMALL = Section(("sizes_without_small",), "without_small_")

_FORM_LABELS = {
    "length_px": "Length",
    "width_px": "Width",
    "spacing_px": "Spacing",
    "volume_px3": "Volume",
    "taylor": "Deformation",
}
# The figures that an error in the place of the edge would change.
_LENGTHS = {f"{name}_px" for name in (*DIAMETERS, "length", "width")}
# Those that go as a power of the diameter. A law's rate is one power lower than its unit.
_POWERS = {"volume_px3": 3, FLOW_RATE: 3, EVAPORATION: 1, RIPENING: 2}
_DRIFT_BASIS = "a mean over the movie, during which it drifts"


def picture_figures(
    census: PictureCensus,
    doubt: Doubt,
    directions: Mapping[int, Direction],
    settings: AnalysisSettings,
) -> Iterator[Figure]:
    """Each in pixels and frames, followed by its calibrated twin if there is one."""
    calibration = census.findings.source.calibrated(settings)
    drops = census.objects[census.objects.counted]
    margin = edge_margin(drops) * np.array([-1, 1])
    for figure in _as_measured(census, doubt, directions, settings):
        if without_stream(figure.name) in _LENGTHS:
            figure = figure.widened(margin)
        elif power := _POWERS.get(without_stream(figure.name)):
            d32 = (drops.diameter_px**3).sum() / (drops.diameter_px**2).sum()
            figure = figure.widened(power * margin / d32 * figure.value)
        yield figure
        for name, factor in calibration.conversions(figure.name):
            yield figure.converted(name, factor)


def _as_measured(
    census: PictureCensus,
    doubt: Doubt,
    directions: Mapping[int, Direction],
    settings: AnalysisSettings,
) -> Iterator[Figure]:
    source = census.findings.source
    calibration = source.calibrated(settings)
    objects = census.objects
    drops = with_edge_weights(objects[objects.counted])
    counts = counts_by_kind(objects)
    slugs = are_slugs(drops)
    are_all_attached = len(drops) > 0 and drops.attached.notna().all()
    volume_basis = _attached_basis(drops) if are_all_attached else _volume_basis(settings, slugs)

    is_per_sighting = source.is_movie and census.tracking is None
    count_basis = "a droplet counts once for every frame that shows it" if is_per_sighting else ""
    count_interval = counts["count"] + doubt.count_margins()
    count = Figure("count", counts["count"], "Droplets", TOP, count_interval, count_basis)
    yield count if census.tracking is None else count_of_tracks(count, census.tracking, directions)
    if calibration.pixel_um:
        yield Figure("pixel_size_um", calibration.pixel_um)
    if calibration.fps:
        yield Figure("fps", calibration.fps, unit="frames/s")

    main = list(_sizes(drops, SIZES, SIZE_LABELS, doubt.changes_to(drops, "diameter_px")))
    if census.tracking is not None:
        main += flow_figures(census, doubt, directions, slugs, volume_basis)
    drifts = _drifts(census, slugs) if source.is_movie else {}
    main += _form(drops, doubt, slugs, volume_basis)
    if are_all_attached:  # these have no use for the figures of an emulsion or a flow
        main = [replace(figure, notable=figure.name == "volume_px3") for figure in main]
    for figure in [*main, *physics_figures(census, settings)]:
        yield from _with_drift(figure, drifts.get(figure.name))
    yield from _uncorrected_sizes(drops)
    yield counted("satellites", counts["satellites"], "Satellites")
    yield from _sizes_of_other_kinds(objects)
    yield from drift.law_figures(census)
    yield from content_figures(drops, doubt, source.is_counter_taught or census.has_marks)
    yield from core_figures(drops)
    yield from assay_figures(census, doubt, calibration, volume_basis)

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


def are_slugs(drops: pd.DataFrame) -> bool:
    """Slugs are long, and all as wide as their channel."""
    drops = _each_once(drops[drops.attached.isna()])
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


def _volume_basis(settings: AnalysisSettings, slugs: bool) -> str:
    if settings.channel_width:
        return "each droplet is a sphere, a pancake or a slug, as the channel allows"
    if settings.channel_depth:
        return "each droplet is a sphere, or a pancake where it is wider than the channel is deep"
    if slugs:
        return (
            "each is round in section, as in a tube. If a rectangular channel confines them, how "
            "deep and how wide is it? Give channel_depth and channel_width"
        )
    return "each droplet is its outline revolved about its long axis, so a round one is a sphere"


def _are_lopsided(drops: pd.DataFrame) -> bool:
    angles = drops.reindex(columns=["contact_angle_left_deg", "contact_angle_right_deg"])
    return bool(angles.diff(axis=1).abs().max(axis=1).median() > LOPSIDED_DEG)


def _attached_basis(drops: pd.DataFrame) -> str:
    basis = "each drop is taken to be round in section, parallel to its needle's mouth or its base"
    return f"{basis}, which is only rough for one so lopsided" if _are_lopsided(drops) else basis


def _sizes(
    drops: pd.DataFrame, section: Section, labels: Mapping[str, str], doubt: Changes | None = None
) -> Iterator[Figure]:
    basis = "weighted for the droplets that the edge cuts" if drops.weight.nunique() > 1 else ""
    tracks = drops.track.to_numpy() if _has_repeats(drops) else None
    diameters, weights = drops.diameter_px.to_numpy(), drops.weight.to_numpy()
    return size_figures(diameters, weights, "_px", basis, section, labels, tracks, doubt)


def _uncorrected_sizes(drops: pd.DataFrame) -> Iterator[Figure]:
    """With every droplet weighing the same, where that differs from the main sizes."""
    if drops.weight.nunique() > 1:
        labels = {name: f"{name}, no edge correction" for name in ("d10", "d32")}
        diameters = drops.diameter_px.to_numpy()
        yield from size_figures(diameters, np.ones(len(drops)), "_px", "", UNCORRECTED, labels)


def _sizes_of_other_kinds(objects: pd.DataFrame) -> Iterator[Figure]:
    """Of the satellites, and of the other ways to count, where those change anything."""
    kind = objects.kind.where(~objects.border)
    yield from _sizes(
        with_edge_weights(objects[kind == SATELLITE]), OF_SATELLITES, {"d10": "  their d10"}
    )
    with_them = {name.lower(): f"  {name} with them" for name in ("d10", "d32", "CV")}
    without = {name.lower(): f"{name} without the small" for name in ("d10", "d32", "CV")}
    for section, chosen, labels in (
        (WITH_SATELLITES, are_drops(objects, satellites=True), with_them),
        (WITHOUT_SMALL, objects.counted & ~objects.maybe_satellite, without),
        (WITH_CONTENTS, objects.counted | (kind == CONTENT), {}),
    ):
        if not chosen.equals(objects.counted):
            yield counted(f"{section.prefix}count", chosen.sum(), section=section)
            yield from _sizes(with_edge_weights(objects[chosen]), section, labels)


def _drifts(census: PictureCensus, slugs: bool) -> dict[str, drift.Ends | None]:
    """The start and the end of the figures that may drift, by their names."""
    name, column = ("length_px", "length_px") if slugs else ("d10_px", "diameter_px")
    drifts = {name: drift.of_size(census, column)}
    drops = census.objects[census.objects.counted]
    if drops.attached.notna().all():
        held = counted_rows(census.sightings)
        names = ["tension_mn_per_m", "contact_angle_deg"]
        names += [] if _are_lopsided(drops) else ["volume_px3"]
        drifts |= {name: drift.of_attached(held, name) for name in names if name in held}
    if census.tracking is not None:
        source = census.findings.source
        drifts[FREQUENCY] = drift.of_frequency(census.objects, source)
        for number, tracks in census.tracking.by_stream.items():
            drifts[f"stream_{number}_{FREQUENCY}"] = drift.of_frequency(tracks, source)
    return drifts


def _with_drift(figure: Figure, ends: drift.Ends | None) -> Iterator[Figure]:
    """The figure, followed by its start and its end if it drifts."""
    if ends is None:
        yield figure
        return
    first, stop, others = figure.basis.partition(". ")
    basis = ", and ".join(filter(None, [first, _DRIFT_BASIS])) + stop + others
    yield replace(figure, basis=basis)
    for end, value in zip(("start", "end"), ends, strict=True):
        yield Figure(
            f"{end}_{figure.name}", value, f"  at the {end}", DRIFT, notable=figure.notable
        )


def _form(drops: pd.DataFrame, doubt: Doubt, slugs: bool, volume_basis: str) -> Iterator[Figure]:
    if drops.empty:
        return
    each = _each_once(drops)
    for column, label in _FORM_LABELS.items():
        basis = volume_basis if column == "volume_px3" else ""
        changes = doubt.changes_to(drops, column)
        yield from mean_figure(each, column, label, FORM, basis, changes)
    by_length = each[["length_px", "weight"]].sort_values("length_px")
    lengths = by_length.length_px.to_numpy(), by_length.weight.to_numpy()
    cv = Figure("length_cv", float(size_statistics(*lengths)["cv"]), "  its CV", FORM)
    if slugs:
        cv = replace(cv, interval=bootstrap(size_statistics, *lengths).get("cv"))
        margins = doubt_margins(size_statistics, *lengths, doubt.changes_to(drops, "length_px"))
        cv = cv.widened(margins.get("cv"))
    yield cv
