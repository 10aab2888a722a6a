"""Teach the counter from a user's marks."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_droptrack.contents.network import MOST
from napari_droptrack.contents.reading import ContentsModel
from napari_droptrack.contents.training import turned
from napari_droptrack.segmentation.teaching.training import Descent
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

STEPS = 300
RATE = 4e-4
BATCH = 48
FEWEST = 2  # marked droplets of each sort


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


def teaching(
    start: ContentsModel, cut: np.ndarray, counts: np.ndarray, marks: np.ndarray, seed: int = 0
) -> Work[ContentsModel]:
    """`marks` numbers the marked droplet that each crop shows."""
    holds = counts > 0
    empty, full = (len(np.unique(marks[own])) for own in (~holds, holds))
    if min(empty, full) < FEWEST:
        raise InputError(
            f"mark at least {FEWEST} empty droplets and {FEWEST} that hold something; of those "
            f"that are whole and large enough to read, {empty} and {full} are marked"
        )
    counts = np.minimum(counts, MOST)
    counter = deepcopy(start.counter).eval()  # few marks show too little of the batch statistics
    descent = Descent(counter, STEPS, RATE, warm_up=20)
    rng = np.random.default_rng(seed)
    for step in range(STEPS):
        # Even odds, since each result's own share of full droplets is allowed for later.
        rows = np.concatenate(
            [rng.choice(np.flatnonzero(own), BATCH // 2) for own in (holds, ~holds)]
        )
        logits, _ = counter(_varied(torch.from_numpy(cut[rows]), rng))
        loss = functional.cross_entropy(logits, torch.from_numpy(counts[rows]))
        yield Progress("Teaching", step + 1, STEPS, descent.step(loss))
    first = np.unique(marks, return_index=True)[1]
    before, after = (
        int(((odds > 0) * count == counts[first]).sum())
        for odds, count in (own.judge(cut[first]) for own in (start, ContentsModel(counter)))
    )
    return ContentsModel(counter, report=Report(len(first), before, after))


def _varied(cut: Tensor, rng: np.random.Generator) -> Tensor:
    """Turned any way, and outlined a little otherwise."""
    turn = np.exp(rng.normal(0, 0.02, len(cut)) + 2j * np.pi * rng.random(len(cut)))
    turn[::2] = np.abs(turn[::2])  # turning blurs the noise, so half keep theirs
    y, x = rng.normal(0, 0.01, (2, len(cut)))
    maps = torch.tensor(np.array([[turn.real, -turn.imag, x], [turn.imag, turn.real, y]])).float()
    grid = functional.affine_grid(maps.permute(2, 0, 1), [len(cut), 1, *cut.shape[1:]], False)
    moved = functional.grid_sample(cut[:, None], grid, "bicubic", "border", align_corners=False)
    return turned(moved[:, 0], int(rng.integers(8)))
