"""Tracing the same code in float32, for runs, and in float64, for optima and bounds."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import jax
import numpy as np

_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def float64() -> Iterator[None]:
    """Compute at once in float64, even while a caller traces, on a device that has float64."""
    on_tpu = jax.default_backend() == "tpu"
    device = jax.local_devices(backend="cpu")[0] if on_tpu else None
    with jax.core.eval_context(), jax.enable_x64(), jax.default_device(device):
        yield


@contextmanager
def collector_paused() -> Iterator[None]:
    """No garbage collection, which would take a quarter of the time of tracing and lowering."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def jit(function: Callable[..., Any], **keywords: Any) -> Any:
    """`jax.jit` for a function that may run the user's code."""
    return jax.jit(with_own_constants(function), **keywords)


def with_own_constants(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, traced with copies of the NumPy arrays that it closes over.

    For as long as a trace holds such an array, JAX gives every other trace that array in the same
    precision. A reward with a table of weights would then fail in float64, or be rounded.
    """

    @wraps(function)
    def traced(*arguments: Any, **keywords: Any) -> Any:
        with _ONE_AT_A_TIME:
            return _replayed(lambda: function(*arguments, **keywords))

    return traced


def _replayed(call: Callable[[], Any]) -> Any:
    first, shapes = jax.make_jaxpr(call, return_shape=True)()
    copies = [x.copy() if isinstance(x, np.ndarray) else x for x in first.consts]
    return jax.tree.unflatten(jax.tree.structure(shapes), jax.core.eval_jaxpr(first.jaxpr, copies))
