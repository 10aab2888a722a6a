"""The figures of a flow: its crossings, frequency, flow rate and velocity, and each stream's.

With several streams, the plain crossings, frequency and flow rate are sums over them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_droptrack.measures.population import widened
from napari_droptrack.results.census import Tracking
from napari_droptrack.results.figures import (
    SIZE_LABELS,
    Figure,
    Section,
    counted,
    mean_figure,
    of_stream,
    size_figures,
)
from napari_droptrack.results.pictures.census import PictureCensus
from napari_droptrack.results.pictures.movies.directions import Direction, ambiguous, guessed
from napari_droptrack.results.pictures.review.doubt import Doubt
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.support.units import several
from napari_droptrack.tracking import counting

FLOW = Section(("flow",))
FREQUENCY = "frequency_per_frame"
FLOW_RATE = "flow_rate_px3_per_frame"
VELOCITY = "velocity_px_per_frame"
MAX_TRAVEL_AT_REST = 0.1  # in diameters
_FREQUENCY_BASIS = "from the droplets that cross the counting line"
_GUESS = ", which is a guess: with droplets so alike, a faster flow the other way looks the same"
_RESTS_ON_GUESS = "it rests on the direction of the flow, which is a guess"
_NET = "the flow reverses, and only the droplets that end up across the line count"


def flow_figures(
    census: PictureCensus,
    doubt: Doubt,
    directions: Mapping[int, Direction],
    slugs: bool,
    volume_basis: str,
) -> Iterator[Figure]:
    tracking = census.tracking
    assert tracking is not None
    source = census.findings.source
    times = source.frame_times
    has_crossed = doubt.objects.crossing_frame.notna()
    drops = tracking.tracks[tracking.tracks.counted]
    whole = _rates(drops, _among(doubt, has_crossed), times, volume_basis)

    streams = {}
    for number, crossed in tracking.by_stream.items():
        its_doubt = _among(doubt, has_crossed & (doubt.objects.stream == number))
        rates = _rates(crossed, its_doubt, times, volume_basis)
        if directions[number].is_guess:
            rates = _with_clause(rates, _RESTS_ON_GUESS, "crossed", FLOW_RATE, VELOCITY)
        streams[number] = _with_direction(rates, directions[number])
        streams[number] |= {figure.name: figure for figure in _form(crossed, its_doubt, slugs)}
    if streams:
        whole = _of_all(whole, list(streams.values()), directions)
    elif ambiguous(directions):
        hint = f". To turn it round, set flow_direction to {directions[1].opposite}"
        whole = _with_direction(whole, directions[1], "" if directions[1].setting else hint)

    if VELOCITY in whole and not (drops.travel_px > MAX_TRAVEL_AT_REST * drops.diameter_px).any():
        whole[VELOCITY] = replace(whole[VELOCITY], notable=False)  # It is only the outlines' noise.
    if guessed(directions):
        whole = _with_clause(whole, _RESTS_ON_GUESS, "crossed", FLOW_RATE, VELOCITY)
    if tracking.returns:
        whole = _with_clause(whole, _NET, "crossed", FREQUENCY, FLOW_RATE)

    yield from _with_losses(whole, source)
    for number, figures in streams.items():
        yield from (of_stream(figure, number) for figure in _with_losses(figures, source))
    yield counted("fleeting_tracks", tracking.tracks.fleeting.sum())
    yield counted("debris_tracks", tracking.tracks.debris.sum())


def count_of_tracks(
    count: Figure, tracking: Tracking, directions: Mapping[int, Direction]
) -> Figure:
    """The count says what it assumes of the flow, and covers droplets that may have returned."""
    if guessed(directions):
        count = _saying(count, _RESTS_ON_GUESS)
    if tracking.returns:
        clause = f"the flow reverses, so {tracking.returns} may have come back and count again"
        assert count.interval is not None
        interval = np.minimum(count.interval, [count.value - tracking.returns, np.inf])
        count = replace(_saying(count, clause), interval=interval)
    return count


def _saying(figure: Figure, *clauses: str) -> Figure:
    return replace(figure, basis=_sentences([*filter(None, [figure.basis]), *clauses]))


def _with_clause(figures: dict[str, Figure], clause: str, *names: str) -> dict[str, Figure]:
    return figures | {name: _saying(figures[name], clause) for name in names if name in figures}


def _among(doubt: Doubt, chosen: pd.Series) -> Doubt:
    rows = chosen.to_numpy(bool)
    return replace(doubt, objects=doubt.objects[rows], changes=doubt.changes[rows])


def _rates(
    tracks: pd.DataFrame, doubt: Doubt, frame_times: np.ndarray, volume_basis: str
) -> dict[str, Figure]:
    """The figures of these tracks, by name. `doubt` is that about their crossings."""
    crossed = int(tracks.crossing_frame.count())
    margin = doubt.count_margins()
    figures = {"crossed": counted("crossed", crossed, "Crossed the line", FLOW).widened(margin)}
    values, intervals = counting.flow(tracks, frame_times)
    per_crossing = margin / max(crossed - 1, 1)
    for name, label, basis, share in (
        (FREQUENCY, "Frequency", _FREQUENCY_BASIS, per_crossing),
        (FLOW_RATE, "Flow rate", volume_basis, per_crossing),
        (VELOCITY, "Velocity", "", np.zeros(2)),
    ):
        if name in values:
            figure = Figure(name, float(values[name]), label, FLOW, intervals.get(name), basis)
            figures[name] = figure.widened(share * figure.value)
    return figures


def _form(crossed: pd.DataFrame, doubt: Doubt, slugs: bool) -> Iterator[Figure]:
    """The spacing and the size of the droplets of one stream."""
    drops = crossed.assign(weight=1.0)
    means = {"spacing_px": "Spacing"} | ({"length_px": "Length"} if slugs else {})
    for column, label in means.items():
        yield from mean_figure(drops, column, label, FLOW, doubt=doubt.changes_to(drops, column))
    sizes = size_figures(
        drops.diameter_px.to_numpy(),
        drops.weight.to_numpy(),
        "_px",
        labels={name: SIZE_LABELS[name] for name in ("d10", "cv")},
        doubt=doubt.changes_to(drops, "diameter_px"),
    )
    yield from (figure for figure in sizes if figure.label)


def _of_all(
    pooled: dict[str, Figure], streams: list[dict[str, Figure]], directions: Mapping[int, Direction]
) -> dict[str, Figure]:
    """Sum the streams' rates. Their pooled waits would scatter, however steady each of them is."""
    guesses = [
        f"stream {number} runs from {way.words}" for number, way in guessed(directions).items()
    ]
    hint = "to turn a stream round, list it in turned_streams"
    ways = [" and ".join(guesses) + _GUESS, hint] if guesses else []
    caution = "If they are one channel that turns out of view, quote one stream's"
    figures = {"crossed": replace(pooled["crossed"], basis=f"the sum over {len(streams)} streams")}
    for name in (FREQUENCY, FLOW_RATE):
        if parts := [stream[name] for stream in streams if name in stream]:
            summed = f"the sum over {several(len(parts), 'stream')}"
            basis = [summed, caution, *ways] if name == FREQUENCY else [summed, parts[0].basis]
            figures[name] = replace(_sum(parts), basis=_sentences(basis))
    if VELOCITY in pooled:
        basis = ["the mean speed of the droplets of all streams"]
        figures[VELOCITY] = replace(pooled[VELOCITY], basis=_sentences(basis))
    return figures


def _with_losses(figures: dict[str, Figure], source: Source) -> Iterator[Figure]:
    """Each rate says what it assumes of frames lost without a stamp, and covers those in doubt."""
    lost, maybe_lost = source.lost_pictures, source.maybe_lost_pictures
    duration = max(source.picture_times[-1], 1)
    lower_by = maybe_lost / (duration + maybe_lost)
    clauses = []
    if lost:
        clauses.append(
            f"it takes {several(lost, 'frame')} as lost where every droplet takes a double step, "
            f"and is {lost / (duration - lost):.1%} higher if the flow jumped there instead"
        )
    if maybe_lost:
        clauses.append(f"it is up to {lower_by:.1%} lower if unexplained jumps are lost frames")
    for name, figure in figures.items():
        if clauses and name in (FREQUENCY, FLOW_RATE, VELOCITY):
            figure = _saying(figure, *clauses).widened(np.array([-lower_by * figure.value, 0]))
        yield figure


def _sum(parts: list[Figure]) -> Figure:
    """The sum of independent figures, whose margins add in quadrature."""
    value = sum(part.value for part in parts)
    interval = None
    for part in parts:
        if part.interval is not None:
            interval = widened(value, interval, part.interval - part.value)
    return replace(parts[0], value=value, interval=interval)


def _sentences(clauses: list[str]) -> str:
    return ". ".join([clauses[0], *(clause[0].upper() + clause[1:] for clause in clauses[1:])])


def _with_direction(rates: dict[str, Figure], way: Direction, hint: str = "") -> dict[str, Figure]:
    """Name the direction in the frequency's basis, and what an ambiguous one rests on."""
    if FREQUENCY not in rates:
        return rates
    basis = f"{_FREQUENCY_BASIS} from {way.words}"
    if way.is_guess:
        basis += _GUESS
    elif way.is_ambiguous:
        basis += f", as {way.setting} says" if way.setting else ", away from where they form"
    return rates | {FREQUENCY: replace(rates[FREQUENCY], basis=basis + hint)}
