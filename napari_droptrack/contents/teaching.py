"""Fine-tune the counting network on marks: droplets for which a user has given the true count."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_droptrack.contents.network import MAX_COUNT, apply_symmetry
from napari_droptrack.contents.reading import ContentsModel
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.optimising import Optimiser
from napari_droptrack.support.progress import Progress, Work

STEPS = 300
LEARNING_RATE = 4e-4
BATCH_SIZE = 48
MIN_MARKS = 2  # this many empty droplets are needed, and as many occupied ones


@dataclass(frozen=True)
class Report:
    marks: int
    right_before: int
    right_after: int

    def __str__(self) -> str:
        return (
            f"It now agrees with {self.right_after} of your {self.marks} marks, and did with "
            f"{self.right_before}. It learned from them all, so check it on other droplets."
        )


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
    counter = deepcopy(start.counter).eval()  # this freezes the batch normalisation statistics
    optimiser = Optimiser(counter, STEPS, LEARNING_RATE, warm_up=20)
    rng = np.random.default_rng(seed)
    for step in range(STEPS):
        # Half of each batch is empty. The true share of occupied droplets is corrected for later.
        occupied_rows = rng.choice(np.flatnonzero(is_occupied), BATCH_SIZE // 2)
        empty_rows = rng.choice(np.flatnonzero(~is_occupied), BATCH_SIZE // 2)
        rows = np.concatenate([occupied_rows, empty_rows])
        logits, _ = counter(_augment(torch.from_numpy(cropped[rows]), rng))
        loss = functional.cross_entropy(logits, torch.from_numpy(counts[rows]))
        yield Progress("Teaching", step + 1, STEPS, optimiser.step(loss))
    _, first = np.unique(marks, return_index=True)  # one crop of each droplet
    before = _count_right(start, cropped[first], counts[first])
    after = _count_right(ContentsModel(counter), cropped[first], counts[first])
    return ContentsModel(counter, report=Report(len(first), before, after))


def _count_right(model: ContentsModel, cropped: np.ndarray, counts: np.ndarray) -> int:
    """For how many crops the model gives the true count."""
    log_odds, count_if_occupied = model.predict(cropped)
    predicted = np.where(log_odds > 0, count_if_occupied, 0)
    return int((predicted == counts).sum())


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
