"""The conditions under which steps are traced."""

import gc
import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, NamedTuple

import jax
import numpy as np

_ONE_AT_A_TIME = threading.RLock()
_EPOCH = jax.make_user_context(0)
_epochs = itertools.count(1)


@contextmanager
def standard_settings() -> Iterator[None]:
    """JAX's default rules, which steps are written for, whatever the caller has set."""
    with (
        jax.disable_jit(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def no_earlier_traces() -> Any:
    """A context in which JAX finds none of its traces, not even of a function under its `jit`.

    They stay in its caches for their owner.
    """
    return _EPOCH(next(_epochs))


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


class Trace(NamedTuple):
    """What a function did when it was traced."""

    jaxpr: Any
    constants: list[Any]
    """The arrays that it closed over."""
    shapes: Any
    """The shapes of its result."""

    @classmethod
    def of(cls, function: Callable[..., Any], *arguments: Any) -> "Trace":
        """A new trace of `function`, with its own copies of the NumPy arrays that it closes over.

        For as long as a trace holds such an array, JAX gives every other trace that array in the
        same precision. A reward with a table of weights would then fail in float64, or be rounded.
        """
        with _ONE_AT_A_TIME, standard_settings():
            # JAX would find an earlier trace of `function` itself.
            closed, shapes = jax.make_jaxpr(lambda *x: function(*x), return_shape=True)(*arguments)
            copies = [x.copy() if isinstance(x, np.ndarray) else x for x in closed.consts]
            trace = cls(closed.jaxpr, copies, shapes)
            if not hasattr(closed.jaxpr, "consts") or not closed.consts:
                return trace
            # In newer JAX the jaxpr itself holds the originals, so only a replay of it is kept.
            closed = jax.make_jaxpr(lambda *x: trace(*x))(*arguments)
            return cls(closed.jaxpr, list(closed.consts), shapes)

    def __call__(self, *arguments: Any) -> Any:
        """The function's result for arguments of the shapes that it was traced with."""
        results = jax.core.eval_jaxpr(self.jaxpr, self.constants, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(self.shapes), results)


def with_own_constants(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, which runs through a new `Trace` on each call."""

    @wraps(function)
    def traced(*arguments: Any, **keywords: Any) -> Any:
        return Trace.of(lambda: function(*arguments, **keywords))()

    return traced
