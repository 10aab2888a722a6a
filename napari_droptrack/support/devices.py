"""Where and how PyTorch runs. Nothing here touches state that other threads can see."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

import torch
from threadpoolctl import ThreadpoolController
from torch.nn import init
from torch.overrides import TorchFunctionMode

CPU = torch.device("cpu")
Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def best_device() -> torch.device:
    """CUDA or MPS when present, unless DROPTRACK_DEVICE names another."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return torch.device(os.environ.get("DROPTRACK_DEVICE") or accelerator or "cpu")


def fast_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on processors that compute in it natively. Elsewhere it would only be slower."""
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast("cpu", torch.bfloat16, enabled=bool(native))


class SeededWeights(TorchFunctionMode):
    """Within this context, and on this thread, new layers draw from a generator of their own."""

    _RANDOM = frozenset({init.uniform_, init.kaiming_uniform_, init.normal_, torch.randn})

    def __init__(self, seed: int) -> None:
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        own = {"generator": self._generator} if func in self._RANDOM else {}
        return func(*args, **(kwargs or {}) | own)


def limited_cores(count: int) -> AbstractContextManager[Any]:
    """For the calling thread alone. `torch.set_num_threads` would set every new thread's too."""
    torch.get_num_threads()  # settles this thread's default, which would otherwise win later
    return _openmp().limit(limits=count)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def sharing_cores(device: torch.device, workers: int) -> AbstractContextManager[ThreadPoolExecutor]:
    """Threads that divide the cores among them. Small tensors gain more from that than from
    every operation using all the cores, whose idle threads spin while Python runs.
    """
    if device.type != "cpu":
        return nullcontext(_device_thread())
    share = max(1, torch.get_num_threads() // workers)
    return ThreadPoolExecutor(workers, initializer=limited_cores, initargs=(share,))


@cache
def _workers(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "droptrack")


if hasattr(os, "register_at_fork"):  # a forked process has none of the threads
    os.register_at_fork(after_in_child=_workers.cache_clear)


def _device_thread() -> ThreadPoolExecutor:
    """The one thread that may use a GPU. MPS aborts when two do (pytorch/pytorch#197805)."""
    return _workers(1)


def on_device(device: torch.device, work: Callable[[], Outcome]) -> Outcome:
    return work() if device.type == "cpu" else _device_thread().submit(work).result()


def in_parallel(
    device: torch.device, work: Callable[[Job], Outcome], jobs: Sequence[Job]
) -> list[Outcome]:
    """Each job gets one core. With more, its last digits would depend on how many there are."""
    if device.type != "cpu":
        return list(_device_thread().map(work, jobs))

    def on_one_core(job: Job) -> Outcome:
        with limited_cores(1):
            return work(job)

    cores = torch.get_num_threads()
    spread = _workers(cores).map if min(cores, len(jobs)) > 1 else map
    return list(spread(on_one_core, jobs))
