"""Where and how PyTorch runs."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch


def best_device() -> torch.device:
    """CUDA or MPS when present, unless DROPTRACK_DEVICE names another."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return torch.device(os.environ.get("DROPTRACK_DEVICE") or accelerator or "cpu")


def fast_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on processors that compute in it natively. Elsewhere it would only be slower."""
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast("cpu", torch.bfloat16, enabled=bool(native))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Repeatable initial weights that leave the caller's random state alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def sharing_cores(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Threads that divide the cores among them. Small tensors gain more from that than from
    every operation using all the cores, whose idle threads spin while Python runs.
    """
    threads = torch.get_num_threads()

    def take_share() -> None:
        torch.get_num_threads()  # settles this thread's default first
        torch.set_num_threads(max(1, threads // workers))

    try:
        with ThreadPoolExecutor(workers, initializer=take_share) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums add up in one order, so results do not depend on the machine's cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
