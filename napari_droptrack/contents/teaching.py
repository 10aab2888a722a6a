"""Fine-tune the counting network on marks: droplets for which a user has given the true count.

Fine-tuning is kept only if it helps on marks that it has not seen, by cross-validation.
"""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor
from torch.nn import functional

from napari_droptrack.contents.network import MAX_COUNT, apply_symmetry
from napari_droptrack.contents.reading import ContentsModel
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.optimising import Optimiser
from napari_droptrack.support.progress import Progress, Work

STEPS = 300
FOLDS, STEPS_PER_FOLD = 3, 150
LEARNING_RATE = 4e-4
BATCH_SIZE = 48
MIN_MARKS = 2  # this many empty droplets are needed, and as many occupied ones


@dataclass(frozen=True)
class Report:
    marks: int
    right_before: int
    right_after: int  # each by a network that was taught without it
    adopted: bool  # if not, the model is the one that teaching started from

    def __str__(self) -> str:
        tested = (
            f"Tested on marks that it had not seen, it agrees with {self.right_after} of your "
            f"{self.marks}, and did with {self.right_before} before."
        )
        if self.adopted:
            return tested
        return f"{tested} That is no clear gain, so the counter stays as it was. Mark more."


def teaching_steps(
    start: ContentsModel, cropped: np.ndarray, counts: np.ndarray, marks: np.ndarray, seed: int = 0
) -> Work[ContentsModel]:
    """Fine-tune a copy of a model on crops and their true counts.

    A droplet may have several crops. `marks` gives, for each crop, the number of its droplet.
    """
    is_occupied = counts > 0
    empty = len(np.unique(marks[~is_occupied]))
    occupied = len(np.unique(marks[is_occupied]))
    if min(empty, occupied) < MIN_MARKS:
        raise InputError(
            f"mark at least {MIN_MARKS} empty droplets and {MIN_MARKS} that hold something; "
            f"of those that are whole and large enough to read, {empty} and {occupied} are marked"
        )
    counts = np.minimum(counts, MAX_COUNT)
    rng = np.random.default_rng(seed)
    _, first = np.unique(marks, return_index=True)  # one crop of each droplet
    true = counts[first]
    folds = _stratified_folds(true > 0, rng)
    total = FOLDS * STEPS_PER_FOLD + STEPS
    unseen = np.zeros_like(true)
    for fold in range(FOLDS):
        is_held_out = folds == fold
        rows = ~np.isin(marks, marks[first[is_held_out]])
        steps = range(fold * STEPS_PER_FOLD, (fold + 1) * STEPS_PER_FOLD)
        if is_held_out.any():
            taught = yield from _fine_tuned(start, cropped[rows], counts[rows], steps, total, rng)
            unseen[is_held_out] = _counts_by(taught, cropped[first[is_held_out]], true)
    before = _counts_by(start, cropped[first], true)
    adopted = _is_clear_gain(before, unseen, true)
    report = Report(len(true), int((before == true).sum()), int((unseen == true).sum()), adopted)
    if not adopted:
        return replace(start, report=report)
    steps = range(total - STEPS, total)
    taught = yield from _fine_tuned(start, cropped, counts, steps, total, rng)
    return replace(taught, report=report)


def _stratified_folds(is_occupied: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Deal the droplets out to the folds: first the empty ones, and then the others."""
    order = np.lexsort([rng.random(len(is_occupied)), is_occupied])
    return np.argsort(order) % FOLDS


def _fine_tuned(
    start: ContentsModel,
    cropped: np.ndarray,
    counts: np.ndarray,
    steps: range,
    total: int,
    rng: np.random.Generator,
) -> Work[ContentsModel]:
    counter = deepcopy(start.counter).eval()  # this freezes the batch normalisation statistics
    optimiser = Optimiser(counter, len(steps), LEARNING_RATE, warm_up=20)
    for step in steps:
        # Half of each batch is empty. The true share of occupied droplets is corrected for later.
        occupied_rows = rng.choice(np.flatnonzero(counts > 0), BATCH_SIZE // 2)
        empty_rows = rng.choice(np.flatnonzero(counts == 0), BATCH_SIZE // 2)
        rows = np.concatenate([occupied_rows, empty_rows])
        logits, _ = counter(_augment(torch.from_numpy(cropped[rows]), rng))
        loss = functional.cross_entropy(logits, torch.from_numpy(counts[rows]))
        yield Progress("Teaching", step + 1, total, optimiser.step(loss))
    return ContentsModel(counter)


def _counts_by(model: ContentsModel, cropped: np.ndarray, all_marks: np.ndarray) -> np.ndarray:
    """The counts that a model gives, where as few droplets are occupied as among the marks."""
    log_odds, count_if_occupied = model.predict(cropped)
    prior = logit(min(np.mean(all_marks > 0), 0.5))
    return np.where(log_odds + prior > 0, count_if_occupied, 0)


def _is_clear_gain(before: np.ndarray, after: np.ndarray, true: np.ndarray) -> bool:
    """Whether more marks were won than lost, by a standard error of McNemar's test.

    Full and empty must be told apart no worse, since most figures rest on that.
    """
    change = (after == true).astype(int) - (before == true)
    mistaken_before, mistaken_after = (((one > 0) != (true > 0)).sum() for one in (before, after))
    return bool(change.sum() > np.linalg.norm(change) and mistaken_after <= mistaken_before)


def _augment(cropped: Tensor, rng: np.random.Generator) -> Tensor:
    """Rotate and flip the crops at random, and scale and shift them to mimic outline errors."""
    # A complex factor: its modulus scales a crop, and its argument rotates it.
    turn = np.exp(rng.normal(0, 0.02, len(cropped)) + 2j * np.pi * rng.random(len(cropped)))
    turn[::2] = np.abs(turn[::2])  # rotation blurs the noise, so half are not rotated
    y, x = rng.normal(0, 0.01, (2, len(cropped)))
    maps = torch.tensor(np.array([[turn.real, -turn.imag, x], [turn.imag, turn.real, y]])).float()
    size = list(cropped[:, None].shape)
    grid = functional.affine_grid(maps.permute(2, 0, 1), size, align_corners=False)
    moved = functional.grid_sample(cropped[:, None], grid, "bicubic", "border", align_corners=False)
    return apply_symmetry(moved.squeeze(1), int(rng.integers(8)))
