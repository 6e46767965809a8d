"""Steps for one run that stay fast when many runs are batched."""

from jcmab.lanes.kernels import (
    KeyWords,
    fold,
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
    "pick",
    "row_numbers",
    "runs_last",
    "settle",
    "store",
    "take",
    "take_shared",
    "total",
]
