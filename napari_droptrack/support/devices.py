"""Where and how PyTorch runs. Nothing here touches state that other threads can see."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

import torch
from threadpoolctl import threadpool_limits
from torch.nn import init
from torch.overrides import TorchFunctionMode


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
    return threadpool_limits(count, "openmp")


def sharing_cores(workers: int) -> ThreadPoolExecutor:
    """Threads that divide the cores among them. Small tensors gain more from that than from
    every operation using all the cores, whose idle threads spin while Python runs.
    """
    share = max(1, torch.get_num_threads() // workers)
    return ThreadPoolExecutor(workers, initializer=limited_cores, initargs=(share,))
