"""Cut cases into (past, next block) pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

WINDOWS_PER_CASE = 60  # by default; closer windows repeat each other and only cost time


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
    views = [sliding_window_view(case, observed + block, axis=0) for case in cases]
    views = [view[:: stride or -(-len(view) // WINDOWS_PER_CASE)] for view in views]
    windows = torch.tensor(np.concatenate(views), dtype=torch.float32).mT
    repeated = torch.tensor(np.repeat(conditions, [len(v) for v in views], axis=0)).float()
    return Windows(windows[:, :observed], repeated, windows[:, observed:])
