"""Steps for one run that stay fast when many runs are batched."""

from jcmab.lanes.kernels import (
    KeyWords,
    fold,
    per_run,
    pick,
    row_numbers,
    runs_last,
    settle,
    store,
    take,
    take_shared,
    total,
)

__all__ = [
    "KeyWords",
    "fold",
    "per_run",
    "pick",
    "row_numbers",
    "runs_last",
    "settle",
    "store",
    "take",
    "take_shared",
    "total",
]
