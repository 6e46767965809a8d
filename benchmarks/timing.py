"""Clocks, memory readings and Markdown tables."""

import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import jax

_REPEATS = 5
_ENOUGH_SECONDS = 8


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds that `work` takes, and its result."""
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def in_turn(*works: Callable[[], Any], enough: float = _ENOUGH_SECONDS) -> list[float]:
    """The median seconds of each, taken in turn five times, or until `enough` seconds are spent."""
    laps: list[list[float]] = []
    while len(laps) < _REPEATS and sum(map(sum, laps)) < enough:
        laps.append([timed(work)[0] for work in works])
    return [statistics.median(seconds) for seconds in zip(*laps, strict=True)]


def peak_megabytes() -> float:
    """The most memory held so far: by the accelerator if there is one, else by this process."""
    on_device = (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
    unit = 1 if sys.platform == "darwin" else 1024
    return (on_device or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit) / 1e6


def print_table(title: str, rows: Iterable[dict[str, str]]) -> None:
    """Print each row as soon as it is measured."""
    print(f"\n## {title}\n", flush=True)
    for number, row in enumerate(rows):
        if number == 0:
            print("| " + " | ".join(row) + " |\n|" + " --- |" * len(row))
        print("| " + " | ".join(row.values()) + " |", flush=True)
