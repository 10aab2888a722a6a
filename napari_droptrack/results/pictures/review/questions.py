"""Choose what to ask the user: the outlines whose answers would change the figures most."""

import numpy as np
import pandas as pd

from napari_droptrack.results.pictures.review import probit
from napari_droptrack.results.pictures.review.belief import Belief
from napari_droptrack.results.pictures.review.doubt import Doubt, latent

MIN_RISK_TO_ASK = 0.03
MIN_EFFECT_OF_ANSWER = 0.01  # the share by which a useful answer is expected to move the figures
POOL_SIZE = 200  # so many of the most doubtful objects are weighed against each other


def leverage(objects: pd.DataFrame, drops: pd.DataFrame) -> np.ndarray:
    """The share by which each doubtful object moves the count or d32, whichever is more."""
    doubtful = objects.diameter_px.to_numpy(float)
    counted = objects.counted.to_numpy(bool)
    expected = np.where(counted, -1, 1) * objects.risk.to_numpy()  # change of its count
    diameters = drops.diameter_px.to_numpy(float)
    count, area, volume = ((diameters**n).sum() + expected @ doubtful**n for n in (0, 2, 3))
    # The totals with each object in, and with it out.
    added = np.where(counted, 0, 1) - expected
    area_in, volume_in = area + added * doubtful**2, volume + added * doubtful**3
    area_out, volume_out = area_in - doubtful**2, volume_in - doubtful**3
    has_others = area_out > 1e-6 * area_in
    d32_out = volume_out / np.where(has_others, area_out, np.inf)
    return np.maximum(1 / max(count, 1), np.abs(d32_out / (volume_in / area_in) - 1).clip(max=1))


def best_questions(doubt: Doubt, belief: Belief, drops: pd.DataFrame, count: int) -> pd.DataFrame:
    """The doubtful objects to ask about, the most useful first.

    Each has its `effect`: the share by which its answer is expected to move the figures, through
    itself and all that are like it. Once one is chosen, those like it have less left to tell.
    """
    objects = doubt.objects.assign(leverage=leverage(doubt.objects, drops))
    objects = objects[objects.risk >= MIN_RISK_TO_ASK]
    objects = objects.assign(effect=objects.risk * objects.leverage)
    objects = objects.sort_values("effect", ascending=False, kind="stable", ignore_index=True)
    pool = objects[:POOL_SIZE]
    if pool.empty:
        return objects
    mean, features = latent(pool, belief)
    covariance = belief.weights.covariances(features).astype(float)
    # The pool stands for the others too.
    weights = pool.leverage.to_numpy() * objects.effect.sum() / pool.effect.sum()
    chosen: dict[int, float] = {}
    for _ in range(min(count, len(pool))):
        effects = _expected_effects(mean, covariance, weights, pool.leverage.to_numpy())
        effects[list(chosen)] = -1
        row = int(effects.argmax())
        chosen[row] = effects[row]
        _, precision = probit.update(0 * mean[row], covariance[row, row], True)
        covariance -= precision * np.outer(covariance[row], covariance[row])
    asked = pool.loc[list(chosen)].assign(effect=list(chosen.values()))
    return pd.concat([asked, objects[POOL_SIZE:]], ignore_index=True)[:count]


def _expected_effects(
    mean: np.ndarray, covariance: np.ndarray, weights: np.ndarray, leverages: np.ndarray
) -> np.ndarray:
    """For each question, the expected change of all the chances, summed with these weights."""
    variance = np.diag(covariance)
    before = probit.chance(mean, variance)
    step, precision = probit.update(mean, variance, True)
    after_yes = probit.chance(
        mean + step[:, None] * covariance, variance - precision[:, None] * covariance**2
    )
    np.fill_diagonal(after_yes, before)
    # On average an answer changes no chance, so a no moves them as much in all as a yes does.
    through_others = np.abs(after_yes - before) @ weights
    return 2 * before * (through_others + (1 - before) * leverages)
