"""The paper's training loop."""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from napari_droptrack.forecast.data.windows import Windows
from napari_droptrack.forecast.models.networks import BlockNetwork
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.support.errors import InputError


def loss(
    network: BlockNetwork, predicted: Tensor, true: Tensor, settings: ForecastSettings
) -> Tensor:
    """MSE + penalty · mean(ReLU(-predicted)) + l1 · Σ|w| + l2 · Σw²."""
    total = functional.mse_loss(predicted, true) + settings.penalty * predicted.neg().relu().mean()
    if settings.l1 or settings.l2:
        weights = torch.cat([parameter.flatten() for parameter in network.parameters()])
        total = total + settings.l1 * weights.abs().sum() + settings.l2 * weights.square().sum()
    return total


def taught_steps(
    settings: ForecastSettings, epoch: int, steps: int, random: torch.Generator
) -> Tensor:
    """The steps of one batch after which the decoder is fed the truth."""
    ratio = settings.teacher_ratio * (0.95**epoch if settings.dynamic_teaching else 1)
    draws = torch.rand(steps if settings.teaching == "mixed" else 1, generator=random)
    return (draws < ratio).expand(steps) & (settings.teaching != "recursive")


def train(
    network: BlockNetwork, training: Windows, validation: Windows, settings: ForecastSettings
) -> Iterator[tuple[float, float]]:
    """Yield each epoch's training and validation loss. Ends holding the best epoch's weights."""
    random = torch.Generator().manual_seed(settings.seed)
    optimiser = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=10)
    best_loss = torch.inf
    best_epoch = 0
    best_weights = None
    for epoch in range(settings.epochs):
        total = 0.0
        for batch in torch.randperm(len(training.past), generator=random).split(
            settings.batch_size
        ):
            past, conditions, future = (part[batch] for part in training)
            taught = taught_steps(settings, epoch, network.block, random)
            batch_loss = loss(network, network(past, conditions, future, taught), future, settings)
            optimiser.zero_grad()
            batch_loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            total += batch_loss.item() * len(batch)
        with torch.no_grad():
            predicted = network(validation.past, validation.conditions)
            held_out = functional.mse_loss(predicted, validation.future).item()
        plateau.step(held_out)
        if held_out < best_loss:
            best_loss = held_out
            best_epoch = epoch
            best_weights = copy.deepcopy(network.state_dict())
        yield total / len(training.past), held_out
        if epoch - best_epoch >= settings.patience:
            break
    if best_weights is None:
        raise InputError("training diverged; lower the learning rate")
    network.load_state_dict(best_weights)
