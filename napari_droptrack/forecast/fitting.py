"""From a user's cases to a trained forecaster."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import psutil

from napari_droptrack.forecast.data import screening
from napari_droptrack.forecast.data.cases import FEWEST_CASES, Case, Split
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.library import Library, usual_length
from napari_droptrack.forecast.model import Forecaster
from napari_droptrack.forecast.models.registry import PREDICTORS
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.support.devices import limited_cores
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

FEWEST_STEPS = 5


class Prepared(NamedTuple):
    library: Library
    validation: np.ndarray  # which of its cases were given as such
    set_aside: dict[str, str]  # the reason, by the name of the case
    notes: list[str]


def prepare(
    cases: Sequence[Case], validation: Sequence[Case], settings: ForecastSettings
) -> Prepared:
    """Check that the cases can train a model, and fill in the settings that depend on them."""
    given = [*cases, *validation]
    _check_count(len(given), [])
    features = Features.of(given, settings)
    values = [features.values(case) for case in given]
    needed = _needed(_with_windows(settings, values))
    names = [case.name for case in given]
    written = [features.written(case) for case in given]
    shares = features.mask(features.shares)
    reasons = screening.reasons_to_set_aside(names, values, written, shares, needed)
    notes = [f"{names[index]} is set aside: {reason}" for index, reason in sorted(reasons.items())]
    kept = [index for index in range(len(given)) if index not in reasons]
    _check_count(len(kept), notes)
    used = [given[index] for index in kept]
    if reasons:  # so that they have no say in the bins or the clock either
        features = Features.of(used, settings)
        values = [features.values(case) for case in used]
    conditions = np.array([features.condition_values(case) for case in used])
    settings = _with_windows(settings, values)
    library = Library([case.name for case in used], values, conditions, features, settings)
    if library.lengths.min() < _needed(settings):
        raise InputError(
            f"{library.names[library.lengths.argmin()]} has {library.lengths.min()} steps, but "
            f"training with {settings.observed} observed steps needs {_needed(settings)}"
        )
    notes += [f"{case.name}: {note}" for case in used for note in features.notes(case)]
    notes += _doubts(library)
    set_aside = {names[index]: reason for index, reason in reasons.items()}
    return Prepared(library, np.array(kept) >= len(cases), set_aside, notes)


def with_test_cases(split: Split, settings: ForecastSettings) -> Split:
    """With a quarter of the cases held out at random, from those that would not be set aside."""
    kept = prepare(split.train, split.validation, settings).library.names
    sound = [case for case in split.train if case.name in kept]
    if (count := min(max(round(len(kept) / 4), 1), len(kept) - FEWEST_CASES, len(sound))) < 1:
        raise InputError(f"{FEWEST_CASES} cases are needed to train on, and one more to test")
    order = np.random.default_rng(settings.seed).permutation(len(sound))
    test = [sound[index] for index in sorted(order[:count])]
    return Split([case for case in split.train if case not in test], split.validation, test)


def _check_count(count: int, notes: list[str]) -> None:
    if count < FEWEST_CASES:
        raise InputError(
            f"training needs at least {FEWEST_CASES} cases, so that some can be left out to "
            f"calibrate the band; got {'; '.join([str(count), *notes])}"
        )


def _with_windows(settings: ForecastSettings, values: Sequence[np.ndarray]) -> ForecastSettings:
    length = usual_length(np.array([len(case) for case in values]))

    def share(part: float) -> int:
        steps = part * length
        return min(50, 5 * round(steps / 5) if steps > 10 else max(1, int(steps)))

    observed = settings.observed or share(0.4)
    block = settings.block or max(1, min(share(0.3), length - observed))
    return replace(settings, observed=observed, block=block)


def _needed(settings: ForecastSettings) -> int:
    assert settings.observed and settings.block
    ahead = settings.block if PREDICTORS[settings.model].predicts_blocks else 1
    return max(FEWEST_STEPS, settings.observed + ahead)


def _doubts(library: Library) -> Iterator[str]:
    """On the cases that stay, although they are not all that they should be."""
    usual = library.usual_length
    odd = np.zeros(len(library.cases), bool)
    if len(odd) == FEWEST_CASES:  # among more, it has been set aside
        odd = screening.unlike(library.cases, library.shares)
    if longer := np.count_nonzero(library.lengths > 1.25 * usual):
        yield (
            f"forecasts end at step {usual - 1}, with most of the cases, although {longer} of them "
            f"run on, as far as step {library.lengths.max() - 1}"
        )
    for name, length, is_odd in zip(library.names, library.lengths, odd, strict=True):
        if length < usual:
            yield f"{name} is unfinished, with {length} of {usual} steps, and serves that far"
        if is_odd:
            yield f"{name} is unlike the other cases and widens the band, but too few would remain"


def training_forecaster(
    cases: Sequence[Case], validation: Sequence[Case] = (), settings: ForecastSettings | None = None
) -> Work[Forecaster]:
    """Train and calibrate. Without validation cases, every fifth case stops a paper network."""
    library, held_out, set_aside, notes = prepare(cases, validation, settings or ForecastSettings())
    model = Forecaster(library, weighs_conditions=bool(library.features.conditions))
    start = time.perf_counter()
    memory = 0
    process = psutil.Process()
    for progress in _fitting(model, held_out):
        memory = max(memory, process.memory_info().rss)
        yield progress
    model.record = {
        "validation_cases": int(held_out.sum()),
        "training_seconds": round(time.perf_counter() - start, 2),
        "peak_memory_mb": round(memory / 1e6),
        "set_aside": set_aside,
        "notes": notes,
    }
    return model


def _fitting(model: Forecaster, validation: np.ndarray) -> Iterator[Progress]:
    """On one core: such small networks gain nothing from more, and stall beside a busy process."""
    predictors = [model.predictor] if model.blind is None else [model.predictor, model.blind]
    for number, predictor in enumerate(predictors):
        steps = predictor.fit(validation)
        while True:
            with limited_cores(1):
                step = next(steps, None)
            if step is None:
                break
            yield step._replace(
                stage=step.stage + number * ", without conditions",
                done=number * step.total + step.done,
                total=len(predictors) * step.total,
            )
