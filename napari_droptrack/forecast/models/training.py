"""Train an LSTM or GRU forecaster on sliding windows of time series, with early stopping.

A case is one simulation run, as (steps, features). Its conditions are fixed inputs such as a
stirring speed. A block is the steps that the network predicts at once.
"""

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
MAX_GRADIENT_NORM = 1.0


class Windows(NamedTuple):
    past: Tensor  # (windows, past steps, features)
    conditions: Tensor  # (windows, conditions)
    future: Tensor  # (windows, block, features)


def cut_windows(
    cases: Sequence[np.ndarray],
    conditions: np.ndarray,
    past_steps: int,
    block: int,
    stride: int | None,
) -> Windows:
    """Cut cases into windows, each of `past_steps` steps and the `block` that follows them."""
    by_case = []
    for case in cases:
        view = sliding_window_view(case, past_steps + block, axis=0)
        case_stride = stride or math.ceil(len(view) / DEFAULT_WINDOWS_PER_CASE)
        by_case.append(view[::case_stride])
    windows = torch.tensor(np.concatenate(by_case), dtype=torch.float32).mT
    repeated = np.repeat(conditions, [len(view) for view in by_case], axis=0)
    return Windows(windows[:, :past_steps], torch.tensor(repeated).float(), windows[:, past_steps:])


def loss(
    network: BlockNetwork, predicted: Tensor, true: Tensor, settings: ForecastSettings
) -> Tensor:
    """Return MSE + penalty · mean(ReLU(-predicted)) + l1 · Σ|w| + l2 · Σw²."""
    total = functional.mse_loss(predicted, true) + settings.penalty * torch.relu(-predicted).mean()
    if settings.l1 or settings.l2:
        weights = torch.cat([parameter.flatten() for parameter in network.parameters()])
        total = total + settings.l1 * weights.abs().sum() + settings.l2 * weights.square().sum()
    return total


def teacher_forced_steps(
    settings: ForecastSettings, epoch: int, steps: int, generator: torch.Generator
) -> Tensor:
    """Mark the steps of one batch after which the decoder is fed the truth."""
    ratio = settings.teacher_ratio
    if settings.dynamic_teaching:
        ratio *= TEACHER_RATIO_DECAY**epoch
    if settings.teaching == "recursive":
        ratio = 0
    draw_count = steps if settings.teaching == "mixed" else 1  # or one draw decides for all steps
    draws = torch.rand(draw_count, generator=generator)
    return (draws < ratio).expand(steps)


def train(
    network: BlockNetwork, training: Windows, validation: Windows, settings: ForecastSettings
) -> Iterator[tuple[float, float]]:
    """Yield each epoch's training and validation loss, and end with the best epoch's weights."""
    generator = torch.Generator().manual_seed(settings.seed)
    optimiser = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=10)
    best_loss = torch.inf
    best_epoch = 0
    best_weights = None
    for epoch in range(settings.epochs):
        total = 0.0
        order = torch.randperm(len(training.past), generator=generator)
        for batch in order.split(settings.batch_size):
            past, conditions, future = (part[batch] for part in training)
            is_forced = teacher_forced_steps(settings, epoch, network.block, generator)
            predicted = network(past, conditions, future, is_forced)
            batch_loss = loss(network, predicted, future, settings)
            optimiser.zero_grad()
            batch_loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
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
