"""Check and screen a user's cases, and train a forecaster on them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import psutil

from napari_droptrack.forecast.data import screening
from napari_droptrack.forecast.data.cases import MIN_TRAINING_CASES, Case, Split
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.training_set import TrainingSet, usual_length
from napari_droptrack.forecast.model import Forecaster
from napari_droptrack.forecast.models.registry import PREDICTORS
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.support.devices import limited_cores
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

MIN_TRAINING_STEPS = 5


class Prepared(NamedTuple):
    training_set: TrainingSet
    validation: np.ndarray  # marks the training set's cases that were given for validation
    set_aside: dict[str, str]  # why each unused case was left out, by its name
    notes: list[str]


def prepare(
    cases: Sequence[Case], validation: Sequence[Case], settings: ForecastSettings
) -> Prepared:
    """Check that the cases can train a model, and fill in the settings that depend on them."""
    given = [*cases, *validation]
    _check_count(len(given), [])
    features = Features.of(given, settings)
    values = [features.values(case) for case in given]
    min_steps = _min_steps(_with_default_windows(settings, values))
    names = [case.name for case in given]
    uninterpolated = [features.uninterpolated_values(case) for case in given]
    is_size_bin = features.mask(features.shares)
    reasons = screening.reasons_to_set_aside(names, values, uninterpolated, is_size_bin, min_steps)
    notes = [f"{names[index]} is set aside: {reason}" for index, reason in sorted(reasons.items())]
    kept = [index for index in range(len(given)) if index not in reasons]
    _check_count(len(kept), notes)
    used = [given[index] for index in kept]
    if reasons:  # cases that are set aside must not affect the bins or the time grid either
        features = Features.of(used, settings)
        values = [features.values(case) for case in used]
    conditions = np.array([features.condition_values(case) for case in used])
    settings = _with_default_windows(settings, values)
    training_set = TrainingSet([case.name for case in used], values, conditions, features, settings)
    if training_set.lengths.min() < _min_steps(settings):
        raise InputError(
            f"{training_set.names[training_set.lengths.argmin()]} has "
            f"{training_set.lengths.min()} steps, but "
            f"training with {settings.observed} observed steps needs {_min_steps(settings)}"
        )
    notes += [f"{case.name}: {note}" for case in used for note in features.notes(case)]
    notes += _notes_on_kept_cases(training_set)
    set_aside = {names[index]: reason for index, reason in reasons.items()}
    return Prepared(training_set, np.array(kept) >= len(cases), set_aside, notes)


def with_test_cases(split: Split, settings: ForecastSettings) -> Split:
    """Hold out a random quarter of the cases for testing, from those that are not set aside."""
    kept = prepare(split.train, split.validation, settings).training_set.names
    candidates = [case for case in split.train if case.name in kept]
    quarter = max(round(len(kept) / 4), 1)
    count = min(quarter, len(kept) - MIN_TRAINING_CASES, len(candidates))
    if count < 1:
        raise InputError(f"{MIN_TRAINING_CASES} cases are needed to train on, and one more to test")
    order = np.random.default_rng(settings.seed).permutation(len(candidates))
    test = [candidates[index] for index in sorted(order[:count])]
    return Split([case for case in split.train if case not in test], split.validation, test)


def _check_count(count: int, notes: list[str]) -> None:
    if count < MIN_TRAINING_CASES:
        raise InputError(
            f"training needs at least {MIN_TRAINING_CASES} cases, so that some can be left out to "
            f"calibrate the band; got {'; '.join([str(count), *notes])}"
        )


def _with_default_windows(
    settings: ForecastSettings, values: Sequence[np.ndarray]
) -> ForecastSettings:
    """Fill in `observed` and `block`, where they are unset, from the usual length of the cases."""
    length = usual_length(np.array([len(case) for case in values]))

    def round_steps(steps: float) -> int:
        if steps <= 10:
            return max(1, int(steps))
        return min(50, 5 * round(steps / 5))

    observed = settings.observed or round_steps(0.4 * length)
    block = settings.block or max(1, min(round_steps(0.3 * length), length - observed))
    return replace(settings, observed=observed, block=block)


def _min_steps(settings: ForecastSettings) -> int:
    """Return the length of the shortest case that a model with these settings can learn from."""
    assert settings.observed and settings.block
    ahead = settings.block if PREDICTORS[settings.model].predicts_blocks else 1
    return max(MIN_TRAINING_STEPS, settings.observed + ahead)


def _notes_on_kept_cases(training_set: TrainingSet) -> Iterator[str]:
    """Yield notes on the cases that are trained on although they are too long, short or odd."""
    usual = training_set.usual_length
    outliers = np.zeros(len(training_set.cases), bool)
    if len(training_set.cases) == MIN_TRAINING_CASES:  # among more cases, outliers were set aside
        outliers = screening.outliers(training_set.cases, training_set.is_size_bin)
    if longer := np.count_nonzero(training_set.lengths > 1.25 * usual):
        yield (
            f"forecasts end at step {usual - 1}, with most of the cases, although {longer} of them "
            f"run on, as far as step {training_set.lengths.max() - 1}"
        )
    for name, length, is_outlier in zip(
        training_set.names, training_set.lengths, outliers, strict=True
    ):
        if length < usual:
            yield f"{name} is unfinished, with {length} of {usual} steps, and serves that far"
        if is_outlier:
            yield f"{name} is unlike the other cases and widens the band, but too few would remain"


def forecaster_training_steps(
    cases: Sequence[Case], validation: Sequence[Case] = (), settings: ForecastSettings | None = None
) -> Work[Forecaster]:
    """Train a forecaster on the cases that pass screening.

    The paper's networks stop early on the `validation` cases, or else on every fifth case.
    """
    settings = settings or ForecastSettings()
    training_set, is_validation, set_aside, notes = prepare(cases, validation, settings)
    model = Forecaster(training_set, weighs_conditions=bool(training_set.features.conditions))
    start = time.perf_counter()
    peak_memory = 0
    process = psutil.Process()
    for progress in _fit_steps(model, is_validation):
        peak_memory = max(peak_memory, process.memory_info().rss)
        yield progress
    model.record = {
        "validation_cases": int(is_validation.sum()),
        "training_seconds": round(time.perf_counter() - start, 2),
        "peak_memory_mb": round(peak_memory / 1e6),
        "set_aside": set_aside,
        "notes": notes,
    }
    return model


def _fit_steps(model: Forecaster, validation: np.ndarray) -> Iterator[Progress]:
    """Train the predictor, and any twin that ignores the conditions, as one job with progress.

    They train on one core, since such small networks gain nothing from more, and would stall beside
    a busy process.
    """
    predictors = [model.predictor] if model.blind is None else [model.predictor, model.blind]
    for number, predictor in enumerate(predictors):
        steps = predictor.fit(validation)
        while True:
            with limited_cores(1):
                step = next(steps, None)
            if step is None:
                break
            yield step._replace(
                stage=f"{step.stage}, without conditions" if number else step.stage,
                done=number * step.total + step.done,
                total=len(predictors) * step.total,
            )
