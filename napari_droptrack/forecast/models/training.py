"""Train one of the mixer paper's networks on sliding windows, with early stopping."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor
from torch.nn import functional

from napari_droptrack.forecast.models.networks import BlockNetwork
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.support.errors import InputError

DEFAULT_WINDOWS_PER_CASE = 60  # closer windows repeat each other and only cost time
TEACHER_RATIO_DECAY = 0.95  # per epoch


class Windows(NamedTuple):
    past: Tensor
    conditions: Tensor
    future: Tensor


def cut_windows(
    cases: Sequence[np.ndarray],
    conditions: np.ndarray,
    observed: int,
    block: int,
    stride: int | None,
) -> Windows:
    """Cut cases into pairs of `observed` steps and the `block` of steps that follows them."""
    by_case = []
    for case in cases:
        view = sliding_window_view(case, observed + block, axis=0)
        by_case.append(view[:: stride or math.ceil(len(view) / DEFAULT_WINDOWS_PER_CASE)])
    windows = torch.tensor(np.concatenate(by_case), dtype=torch.float32).mT
    repeated = np.repeat(conditions, [len(view) for view in by_case], axis=0)
    return Windows(windows[:, :observed], torch.tensor(repeated).float(), windows[:, observed:])


def loss(
    network: BlockNetwork, predicted: Tensor, true: Tensor, settings: ForecastSettings
) -> Tensor:
    """Return MSE + penalty · mean(ReLU(-predicted)) + l1 · Σ|w| + l2 · Σw²."""
    total = functional.mse_loss(predicted, true) + settings.penalty * predicted.neg().relu().mean()
    if settings.l1 or settings.l2:
        weights = torch.cat([parameter.flatten() for parameter in network.parameters()])
        total = total + settings.l1 * weights.abs().sum() + settings.l2 * weights.square().sum()
    return total


def teacher_forced_steps(
    settings: ForecastSettings, epoch: int, steps: int, random: torch.Generator
) -> Tensor:
    """Mark the steps of one batch after which the decoder is fed the truth."""
    ratio = settings.teacher_ratio
    if settings.dynamic_teaching:
        ratio *= TEACHER_RATIO_DECAY**epoch
    if settings.teaching == "recursive":
        ratio = 0
    draws = torch.rand(steps if settings.teaching == "mixed" else 1, generator=random)
    return (draws < ratio).expand(steps)


def train(
    network: BlockNetwork, training: Windows, validation: Windows, settings: ForecastSettings
) -> Iterator[tuple[float, float]]:
    """Yield each epoch's training and validation loss, and end with the best epoch's weights."""
    random = torch.Generator().manual_seed(settings.seed)
    optimiser = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=10)
    best_loss = torch.inf
    best_epoch = 0
    best_weights = None
    for epoch in range(settings.epochs):
        total = 0.0
        order = torch.randperm(len(training.past), generator=random)
        for batch in order.split(settings.batch_size):
            past, conditions, future = (part[batch] for part in training)
            forced = teacher_forced_steps(settings, epoch, network.block, random)
            batch_loss = loss(network, network(past, conditions, future, forced), future, settings)
            optimiser.zero_grad()
            batch_loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            total += batch_loss.item() * len(batch)
        with torch.no_grad():
            predicted = network(validation.past, validation.conditions)
            validation_loss = functional.mse_loss(predicted, validation.future).item()
        plateau.step(validation_loss)
        if validation_loss < best_loss:
            best_loss = validation_loss
            best_epoch = epoch
            best_weights = copy.deepcopy(network.state_dict())
        yield total / len(training.past), validation_loss
        if epoch - best_epoch >= settings.patience:
            break
    if best_weights is None:
        raise InputError("training diverged; lower the learning rate")
    network.load_state_dict(best_weights)
