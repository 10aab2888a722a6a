"""Check a user's finished simulation runs (cases), and train a forecaster on them.

Cases that would mislead the model, such as copies and outliers, are set aside first. The band is
the forecast's prediction interval. "The paper" is the mixer paper that docs/methods.md cites.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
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
DEFAULT_OBSERVED_SHARE = 0.4  # of a case's length
DEFAULT_BLOCK_SHARE = 0.3  # of a case's length
MAX_DEFAULT_STEPS = 50  # for both of those
MIN_NOTED_LENGTH_RATIO = 1.25  # the user is told of cases that are this much longer than usual


class Prepared(NamedTuple):
    training_set: TrainingSet
    is_validation: np.ndarray  # marks the training set's cases that were given for validation
    set_aside: dict[str, str]  # why each unused case was left out, by its name
    notes: list[str]


def prepare(
    cases: Sequence[Case], validation: Sequence[Case], settings: ForecastSettings
) -> Prepared:
    """Check that the cases can train a model, and fill in the settings that depend on them."""
    all_cases = [*cases, *validation]
    _check_count(len(all_cases), [])
    features = Features.of(all_cases, settings)
    values = [features.values(case) for case in all_cases]
    min_steps = _min_steps(_fill_in_windows(settings, values))

    names = [case.name for case in all_cases]
    uninterpolated = [features.values_without_interpolation(case) for case in all_cases]
    is_size_bin = features.mask(features.shares)
    reasons = screening.reasons_to_set_aside(names, values, uninterpolated, is_size_bin, min_steps)
    notes = [f"{names[index]} is set aside: {reason}" for index, reason in sorted(reasons.items())]
    kept_indices = [index for index in range(len(all_cases)) if index not in reasons]
    _check_count(len(kept_indices), notes)

    kept = [all_cases[index] for index in kept_indices]
    if reasons:  # cases that are set aside must not affect the bins or the time grid either
        features = Features.of(kept, settings)
        values = [features.values(case) for case in kept]
    conditions = np.array([features.condition_values(case.name, case.conditions) for case in kept])
    settings = _fill_in_windows(settings, values)
    training_set = TrainingSet([case.name for case in kept], values, conditions, features, settings)
    # Every case must serve, and three must outlast the observed steps to calibrate the band.
    assert settings.observed
    for rank, needed in ((0, _min_steps(settings)), (-MIN_TRAINING_CASES, settings.observed + 1)):
        index = training_set.lengths.argsort(stable=True)[rank]
        if len(values[index]) < needed:
            raise InputError(
                f"{kept[index].name} has {len(values[index])} steps, but "
                f"training with {settings.observed} observed steps needs {needed}"
            )

    notes += [f"{case.name}: {note}" for case in kept for note in features.notes(case)]
    notes += _notes_on_kept_cases(training_set)
    set_aside = {names[index]: reason for index, reason in reasons.items()}
    is_validation = np.array(kept_indices) >= len(cases)
    return Prepared(training_set, is_validation, set_aside, notes)


def hold_out_test_cases(split: Split, settings: ForecastSettings) -> Split:
    """Hold out a random quarter of the cases for testing, from those that are not set aside."""
    kept_names = prepare(split.train, split.validation, settings).training_set.names
    candidates = [case for case in split.train if case.name in kept_names]
    quarter = max(round(len(kept_names) / 4), 1)
    count = min(quarter, len(kept_names) - MIN_TRAINING_CASES, len(candidates))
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


def _fill_in_windows(settings: ForecastSettings, values: Sequence[np.ndarray]) -> ForecastSettings:
    """Give unset `observed` and `block` (the steps in and out) their defaults for these cases."""
    length = usual_length(np.array([len(case) for case in values]))

    def round_steps(steps: float) -> int:
        """Round down to a whole step, or above 10 steps to the nearest multiple of 5."""
        if steps <= 10:
            return max(1, int(steps))
        return min(MAX_DEFAULT_STEPS, 5 * round(steps / 5))

    observed_steps = settings.observed or round_steps(DEFAULT_OBSERVED_SHARE * length)
    default_block = min(round_steps(DEFAULT_BLOCK_SHARE * length), length - observed_steps)
    block = settings.block or max(1, default_block)
    return replace(settings, observed=observed_steps, block=block)


def _min_steps(settings: ForecastSettings) -> int:
    """Return the length of the shortest case that a model with these settings can learn from."""
    assert settings.observed and settings.block
    window = settings.observed + settings.block if PREDICTORS[settings.model].predicts_blocks else 0
    return max(MIN_TRAINING_STEPS, window)


def _notes_on_kept_cases(training_set: TrainingSet) -> Iterator[str]:
    """Yield notes on cases of unlike length, and on any odd one that is trained on all the same."""
    usual_steps, lengths = training_set.usual_length, training_set.lengths
    if longer := np.count_nonzero(lengths > MIN_NOTED_LENGTH_RATIO * usual_steps):
        yield (
            f"forecasts end at step {usual_steps - 1}, although {longer} of the cases run much "
            f"longer, as far as step {lengths.max() - 1}"
        )
    ends = [
        f"{name} to step {length - 1}"
        for name, length in zip(training_set.names, lengths, strict=True)
        if length < usual_steps
    ]
    if ends:
        yield f"a case that ends before step {usual_steps - 1} serves as far as it goes: " + (
            ", ".join(ends)
        )
    if len(lengths) == MIN_TRAINING_CASES:  # among more cases, outliers were set aside
        is_outlier = screening.find_outliers(training_set.cases, training_set.is_size_bin)
        for name in compress(training_set.names, is_outlier):
            yield f"{name} is unlike the other cases and widens the band, but too few would remain"


def forecaster_training_steps(
    cases: Sequence[Case], validation: Sequence[Case] = (), settings: ForecastSettings | None = None
) -> Work[Forecaster]:
    """Train a forecaster on the cases that pass screening.

    The paper's networks stop early on the `validation` cases, or else on every fifth case.
    """
    settings = settings or ForecastSettings()
    training_set, is_validation, set_aside, notes = prepare(cases, validation, settings)
    model = Forecaster(
        training_set,
        weighs_conditions=bool(training_set.features.conditions),
        follows_the_run=settings.model == "default",
    )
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


def _fit_steps(model: Forecaster, is_validation: np.ndarray) -> Iterator[Progress]:
    """Train the predictor, and any second one that ignores the conditions, as one job.

    They train on one core, since such small networks gain nothing from more, and would stall beside
    a busy process.
    """
    for number, predictor in enumerate(model.predictors):
        steps = predictor.fit(is_validation)
        while True:
            with limited_cores(1):  # not held across the yield, where the caller's code runs
                step = next(steps, None)
            if step is None:
                break
            yield step._replace(
                stage=f"{step.stage}, without conditions" if number else step.stage,
                done=number * step.total + step.done,
                total=len(model.predictors) * step.total,
            )
