"""Choose the device, cores and random numbers of PyTorch, without affecting other threads."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext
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
    """Return a CUDA or MPS device if there is one, unless DROPTRACK_DEVICE names another."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return torch.device(os.environ.get("DROPTRACK_DEVICE") or accelerator or "cpu")


def fast_precision(device: torch.device) -> torch.autocast:
    """Return a context that uses bfloat16 on CPUs that support it. Elsewhere it would be slower."""
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast("cpu", torch.bfloat16, enabled=bool(native))


class SeededWeights(TorchFunctionMode):
    """A context in which this thread's new layers draw their weights from a seeded generator."""

    _RANDOM = frozenset({init.uniform_, init.kaiming_uniform_, init.normal_, torch.randn})

    def __init__(self, seed: int) -> None:
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if func in self._RANDOM:
            kwargs["generator"] = self._generator
        return func(*args, **kwargs)


def limited_cores(count: int) -> AbstractContextManager[Any]:
    """Return a context that limits the calling thread to this many cores.

    `torch.set_num_threads` would limit every new thread too.
    """
    torch.get_num_threads()  # This sets the thread's default now, so it cannot undo the limit.
    return _openmp().limit(limits=count)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def sharing_cores(device: torch.device, workers: int) -> AbstractContextManager[ThreadPoolExecutor]:
    """Return a pool of threads that divide the cores among them.

    With small tensors that is quicker than giving every operation all the cores, whose idle threads
    spin while Python runs.
    """
    if device.type != "cpu":
        return nullcontext(_device_thread())
    cores_per_worker = max(1, torch.get_num_threads() // workers)
    return ThreadPoolExecutor(workers, initializer=limited_cores, initargs=(cores_per_worker,))


@cache
def _thread_pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "droptrack")


if hasattr(os, "register_at_fork"):  # A forked process inherits none of the threads.
    os.register_at_fork(after_in_child=_thread_pool.cache_clear)


def _device_thread() -> ThreadPoolExecutor:
    """Return the one thread that may use a GPU. MPS aborts if two do (pytorch/pytorch#197805)."""
    return _thread_pool(1)


def on_device(device: torch.device, work: Callable[[], Outcome]) -> Outcome:
    """Call `work` on the thread that may use this device, and return its result."""
    return work() if device.type == "cpu" else _device_thread().submit(work).result()


def chunks(count: int, size: int) -> list[slice]:
    """Split this many rows into jobs."""
    return [slice(start, start + size) for start in range(0, count, size)]


def in_parallel(
    device: torch.device, work: Callable[[Job], Outcome], jobs: Sequence[Job]
) -> list[Outcome]:
    """Run `work` on every job, and return the results in order.

    Each job gets one core. With more, its last digits would depend on the number of cores.
    """
    if device.type != "cpu":
        return list(_device_thread().map(work, jobs))

    def on_one_core(job: Job) -> Outcome:
        with limited_cores(1):
            return work(job)

    return in_threads(on_one_core, jobs)


def in_threads(work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
    """As `in_parallel`, for work that needs no PyTorch and mostly runs without the GIL."""
    cores = torch.get_num_threads()
    if cores == 1 or len(jobs) < 2:
        return [work(job) for job in jobs]
    return list(_thread_pool(cores).map(work, jobs))


def one_ahead(items: Generator[Outcome, None, None]) -> Generator[Outcome, None, None]:
    """Yield the items, while another thread makes the next. None may be None.

    That thread may use as many cores as the calling one.
    """
    cores = torch.get_num_threads()
    with (
        closing(items),
        ThreadPoolExecutor(1, initializer=limited_cores, initargs=(cores,)) as ahead,
    ):
        coming = ahead.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = ahead.submit(next, items, None)
            yield item
