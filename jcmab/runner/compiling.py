"""The one compiled program of a job, sharded over devices and kept for the next call."""

import threading
from functools import cached_property, lru_cache
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Int

from jcmab.core.tracing import collector_paused, with_own_constants
from jcmab.core.user_code import holds_user_code
from jcmab.core.xla_options import WIDE_VECTORS
from jcmab.engine.loop import Lane, Loop, RunState

_SHARED, _BY_LANE = PartitionSpec(), PartitionSpec("lanes")
_ARGUMENTS = (_SHARED, _BY_LANE, _BY_LANE, _SHARED, _SHARED)


def compiler_options(platform: str) -> dict[str, Any]:
    """XLA's options for the loop."""
    if platform != "cpu":
        return {}
    return WIDE_VECTORS | {
        # YNNPACK would order float sums by the width of the batch, and keep them from fusing.
        "xla_cpu_experimental_ynn_fusion_type": "",
        # Each core has its own batch, so splitting a kernel between threads only adds waiting.
        "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    }


def play_stretch(
    loop: Loop, lanes: Lane, state: RunState, played: Int[Array, ""], stops: Int[Array, " stops"]
) -> tuple[RunState, dict[str, Array], dict[str, Array]]:
    """The next state, the readings at `stops` and the final readings, all with lanes first."""
    state = lax.cond(played == 0, lambda: loop.start(lanes), lambda: state)
    state, readings = loop.advance(lanes, state, played, stops)
    return state, readings, loop.finish(state)


class Program:
    """`play_stretch` for arguments of given shapes. Threads may share it; it compiles once."""

    def __init__(self, arguments: Any, devices: tuple[Any, ...], options: dict[str, Any]):
        mesh = Mesh(np.array(devices), ("lanes",))
        self.shared = NamedSharding(mesh, _SHARED)
        function = with_own_constants(play_stretch)
        if len(devices) > 1:
            function = jax.shard_map(
                function, mesh=mesh, in_specs=_ARGUMENTS, out_specs=_BY_LANE, check_vma=False
            )
        self._function = jax.jit(
            function,
            in_shardings=tuple(NamedSharding(mesh, spec) for spec in _ARGUMENTS),
            out_shardings=NamedSharding(mesh, _BY_LANE),
            compiler_options=compiler_options(devices[0].platform) | options,
        )
        self._arguments, self._devices, self._options = arguments, devices, options
        self._lock = threading.Lock()
        self._executable: Any = None

    @cached_property
    @collector_paused()
    def lowered(self) -> Any:
        """The traced program."""
        return self._function.lower(*self._arguments)

    def compiled(self) -> Any:
        """The executable."""
        with self._lock:
            self._executable = self._executable or self.lowered.compile()
        return self._executable


def program_for(arguments: Any, devices: tuple[Any, ...], options: dict[str, Any]) -> Program:
    """The program for arguments like these. New values of the same shapes find the same one."""
    leaves, structure = jax.tree.flatten(shapes_of(arguments))
    if holds_user_code(structure):
        return Program(shapes_of(arguments), devices, options)
    return _cached_program(structure, tuple(leaves), devices, tuple(options.items()))


@lru_cache(maxsize=256)
def _cached_program(structure: Any, leaves: tuple, devices: tuple, options: tuple) -> Program:
    return Program(jax.tree.unflatten(structure, leaves), devices, dict(options))


def shapes_of(tree: Any) -> Any:
    """`tree` with the shape and type of each array in its place."""
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), tree)
