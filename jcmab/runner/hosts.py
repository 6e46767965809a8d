"""Keeps the processes of `jax.distributed` in step, and joins their arrays.

JAX's collectives and its shutdown give up on a process that is 30 to 300 seconds late, and shares
of a simulation can end hours apart. So processes first meet in the coordinator's key-value store,
where they wait without limit. JAX's heartbeat still ends them all if one is killed.
"""

import atexit
import hashlib
import itertools
import json
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import jax
import numpy as np
from jax._src.distributed import global_state  # JAX has no public way to the key-value store.
from jax.experimental import multihost_utils

from jcmab.core.errors import InputError

_LONGEST_PAUSE = 0.5
_GATHERED_BYTES = 2**26
"""What one collective may return, so that gathering needs little memory beside the result."""


class _Step:
    """One block of `together`. All processes number their steps and meetings alike."""

    numbers = itertools.count()

    def __init__(self) -> None:
        self.name = f"jcmab/step-{next(self.numbers)}"
        self.meetings = itertools.count()
        self.next_check = 0.0

    def raise_failure(self) -> None:
        """Raise the first failure of a process in this step, if there is one."""
        if (failure := _read(f"{self.name}/failure")) is not None:
            raise InputError(failure)


_step: _Step | None = None


@contextmanager
def together() -> Iterator[None]:
    """A block that every process enters. If one fails in it, the others stop with its message."""
    global _step
    if global_state.client is None or _step is not None:
        yield
        return
    _leave_together_at_exit()
    _step = _Step()
    try:
        yield
    except BaseException as error:
        reason = str(error) or type(error).__name__
        with suppress(jax.errors.JaxRuntimeError):  # Another process failed first.
            _post(f"{_step.name}/failure", f"Process {global_state.process_id} stopped: {reason}")
        raise
    finally:
        _step = None


def stop_if_another_failed() -> None:
    """Within `together`, raise another process's failure. It asks seldom, so call it freely."""
    if _step is not None and time.monotonic() >= _step.next_check:
        _step.next_check = time.monotonic() + _LONGEST_PAUSE
        _step.raise_failure()


def exchange(message: Any) -> list[Any]:
    """Within `together`, wait for all processes, and return the JSON-able `message` of each."""
    if _step is None:
        return [message]
    meeting = f"{_step.name}/meeting-{next(_step.meetings)}"
    _post(f"{meeting}/{global_state.process_id}", json.dumps(message))
    processes = range(global_state.num_processes)
    return [json.loads(_await_message(_step, meeting, process)) for process in processes]


def check_same_experiment(description: str) -> None:
    """Refuse to go on unless every process has this `description`."""
    digests = exchange(hashlib.sha256(description.encode()).hexdigest())
    for process, digest in enumerate(digests):
        if digest != digests[0]:
            raise InputError(
                f"Processes 0 and {process} have different experiments. Give all of them the same "
                "arguments and seed: each takes its own share of the runs."
            )


def processes_on_this_host() -> int:
    """How many processes share this machine's memory."""
    return exchange(socket.gethostname()).count(socket.gethostname())


def concatenate(own: np.ndarray, lengths: list[int], axis: int) -> np.ndarray:
    """Join the arrays of all processes along `axis`, on which they have these `lengths`."""
    whole = np.empty((*own.shape[:axis], sum(lengths), *own.shape[axis + 1 :]), own.dtype)
    parts = np.split(whole, np.cumsum(lengths)[:-1], axis)
    largest = max(part.size for part in parts)
    at_once = max(1, _GATHERED_BYTES // (len(parts) * own.itemsize))
    flat = own.reshape(-1)
    exchange(None)
    for start in range(0, largest, at_once):
        piece = flat[start : start + at_once]
        padded = np.pad(piece, (0, min(at_once, largest - start) - len(piece)))
        # As bytes, since JAX would round float64.
        gathered = multihost_utils.process_allgather(padded.view(np.uint8))
        for part, row in zip(parts, np.asarray(gathered), strict=True):
            part.flat[start : start + at_once] = row.view(own.dtype)[: max(part.size - start, 0)]
    return whole


@cache
def _leave_together_at_exit() -> None:
    # Exit handlers run in reverse, so this one comes before JAX's shutdown.
    atexit.register(_leave_together)


def _leave_together() -> None:
    """Wait for the others, or JAX's shutdown would abort one that is still saving a result."""
    if global_state.client is None:
        return
    _post(f"jcmab/left/{global_state.process_id}", "")
    for process in range(global_state.num_processes):
        for pause in _pauses():
            if _has_left(process):
                break
            time.sleep(pause)


def _await_message(step: _Step, meeting: str, process: int) -> str:
    pauses = _pauses()
    while True:
        has_left = _has_left(process)  # Asked first, as it may post and then leave at once.
        if (message := _read(f"{meeting}/{process}")) is not None:
            return message
        step.raise_failure()
        if has_left:
            raise InputError(f"Process {process} has ended. Every process must make each call.")
        time.sleep(next(pauses))


def _pauses() -> Iterator[float]:
    return (min(0.002 * attempt, _LONGEST_PAUSE) for attempt in itertools.count(1))


def _has_left(process: int) -> bool:
    return _read(f"jcmab/left/{process}") is not None


def _post(key: str, text: str) -> None:
    client: Any = global_state.client
    client.key_value_set(f"{key}/text", text)


def _read(key: str) -> str | None:
    # Listing a folder does not block, and unlike a plain read it does not fail on a missing key.
    client: Any = global_state.client
    return next((text for _, text in client.key_value_dir_get(key)), None)
