"""The two ways to compile a stretch of rounds: as one kernel, or with XLA."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Int

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.programs import digest
from jcmab.engine.loop import Lane, Loop, RunState

BACKENDS = ("kernel", "xla")
_LARGEST_STATE = 2**14
"""A kernel copies a run's state at each checkpoint, and is fast only while that fits the cache."""
_MOST_STOPS = 256
_READINGS_BYTES = 2**16
"""What one stretch may hand back for each run, unless a single reading is larger."""


def checked_backend(backend: Any, platform: str) -> str | None:
    """The back end that must be used; None if a kernel should be, where the program allows it."""
    if backend is None:
        return None if platform == "cpu" else "xla"
    if checks.choice("backend", backend, BACKENDS) == "kernel" and platform not in ("cpu", "gpu"):
        raise InputError(
            f'Kernels run on CPUs and NVIDIA GPUs. On a {platform}, use backend="xla".'
        )
    return backend


def stops_per_stretch(rounds: int, readings: dict[str, Any]) -> int:
    """How many of `rounds` checkpoints one stretch can pass, given one run's `readings` at one."""
    return max(1, min(rounds, _MOST_STOPS, _READINGS_BYTES // size_in_bytes(readings)))


def size_in_bytes(shapes: Any) -> int:
    """The memory that arrays of these shapes take."""
    return sum(math.prod(x.shape) * x.dtype.itemsize for x in jax.tree.leaves(shapes))


@jax.tree_util.register_static
class Tables:
    """The index tables of a loop, such as a graph's. A kernel has them built in, and so reads none.

    Means, seeds, weights and hyperparameters stay arguments. Equal tables compare equal.
    """

    def __init__(self, loop: Loop):
        problem = loop.problem
        built_in = problem.structure, problem.oracle, problem.reference, problem.listed, loop.policy
        tables = {
            id(leaf)
            for leaf in jax.tree.leaves(built_in)
            if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biu"
        }
        self.leaves = [x if id(x) in tables else None for x in jax.tree.leaves(loop)]
        """Those of the loop, with None for each that is no table."""
        self._digest = digest(["" if x is None else (str(x.shape), x) for x in self.leaves])

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tables) and self._digest == other._digest

    def others(self, leaves: list[Any]) -> list[Any]:
        """Those of a loop's `leaves` that are no tables."""
        return [x for x, table in zip(leaves, self.leaves, strict=True) if table is None]


class StretchKernel:
    """`Loop.play_stretch` as one kernel, on the leaves of its arguments.

    Args:
        tables: Those of `loop`.
        loop: Only its shapes are read, and likewise for `lanes` and `state`.
        lanes: A batch of any width.
        state: Its state.
        stops: How many checkpoints a stretch passes.
    """

    def __init__(self, tables: Tables, loop: Loop, lanes: Lane, state: RunState, stops: int):
        from jcmab.compiler import Kernel, Unsupported

        if size_in_bytes(state) > _LARGEST_STATE * lanes.run.shape[0]:
            raise Unsupported(f"A run's state takes over {_LARGEST_STATE:,} bytes.")
        leaves, loop_layout = jax.tree.flatten(loop)
        own, own_layout = jax.tree.flatten((lanes, state))

        def one_run(shared: Any, own: list[Array]) -> list[Array]:
            others = iter(shared[0])
            merged = [next(others) if table is None else table for table in tables.leaves]
            loop = jax.tree.unflatten(loop_layout, merged)
            lane, state = jax.tree.unflatten(own_layout, own)
            stretch = loop.play_stretch(lane, state, *shared[1:], is_batch=False)
            return jax.tree.leaves(stretch)

        shared = tables.others(leaves), np.int32(0), np.zeros(stops, np.int32)
        own = [jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for x in own]
        self.tables, self.kernel = tables, Kernel(one_run, shared, own)

    def __call__(
        self,
        loop: list[Array],
        lanes: list[Array],
        state: list[Array],
        played: Int[Array, ""],
        stops: Int[Array, " stops"],
    ) -> list[Array]:
        """The leaves of the result, for a batch of any width."""
        from jcmab.compiler import native_lanes

        width = len(lanes[0])
        # A lone run fills the vectors with its own arms.
        simd = 1 if width == 1 else min(native_lanes(), max(8, 1 << (width - 1).bit_length()))
        return self.kernel((self.tables.others(loop), played, stops), lanes + state, lanes=simd)


def kernel_or_reason(make: Callable[[], StretchKernel]) -> StretchKernel | str:
    """The kernel, or why this program cannot be one."""
    from jcmab.compiler import Unsupported

    try:
        return make()
    except Unsupported as reason:
        return str(reason)
    except InputError:
        raise
    except Exception as error:
        # XLA may well run it. If the fault is in the program, XLA's trace raises it again.
        return f"Building it failed with {type(error).__name__}: {error}."


def no_kernel(reason: str) -> InputError:
    """The error for `backend="kernel"` where there can be none."""
    return InputError(f'This cannot run as a kernel. {reason} Leave backend out, or use "xla".')
