"""The one compiled program of a job, sharded over devices and kept for the next call."""

import re
import threading
from collections.abc import Hashable
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from jcmab.core.parts import essential_layout
from jcmab.core.platforms import tracing_for
from jcmab.core.programs import Recent, digest, program_key
from jcmab.core.tracing import Trace, collector_paused, with_own_constants
from jcmab.core.user_code import tracing_user_code
from jcmab.core.xla_options import WIDE_VECTORS
from jcmab.engine.backends import StretchKernel, Tables, kernel_or_reason
from jcmab.engine.loop import Lane, Loop

_SHARED, _BY_LANE = PartitionSpec(), PartitionSpec("lanes")
_ARGUMENTS = (_SHARED, _BY_LANE, _BY_LANE, _SHARED, _SHARED)
_executables, _kernels = Recent(20), Recent(20)
_THREAD_POOL = threading.Lock()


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


class UserCode(NamedTuple):
    """What a new trace shows of a loop that runs the user's code."""

    fingerprint: str
    """The same for the same code, whatever the batches and the number of devices."""
    key: str
    """What its executable is found by."""
    blocks_threads: bool
    """Whether it calls LAPACK or an FFT. On a CPU these hold one of XLA's threads while they wait
    for the others, so several at once can wait for ever."""

    @classmethod
    @collector_paused()
    def of(cls, loop: Loop, lane: Lane) -> "UserCode":
        """Trace `loop` for one run with the shapes of `lane`."""
        arguments = shapes_of((loop, lane, np.int32(1)))
        with tracing_user_code():
            trace = Trace.of(Loop.every_step, *arguments)
        flat = jax.jit(lambda *leaves: jax.tree.leaves(trace(*leaves)), keep_unused=True)
        lowered = flat.lower(*jax.tree.leaves(arguments))
        text = lowered.as_text()
        blocks = re.search(r"custom_call @(lapack|blas)|stablehlo\.(fft|triangular_solve)", text)
        # A callback's text holds the address of its function.
        portable = re.sub(r"(?m)^.*custom_call @\w*callback.*$", "callback", text)
        fingerprint = digest(portable, trace.constants)
        return cls(fingerprint, program_key(lowered, trace.constants), bool(blocks))


class _Slot:
    """The place of one executable. Threads that want it wait for the first to compile it."""

    def __init__(self) -> None:
        self.lock, self.executable = threading.Lock(), None
        self.pace = 1
        """The rounds in a stretch that suited it last."""


def identity_of(arguments: Any, code: UserCode | None) -> Hashable:
    """What tells the loop for these `arguments` of `Loop.play_stretch` from all others."""
    shapes = tuple((x.shape, x.dtype) for x in jax.tree.leaves(arguments))
    return essential_layout(arguments) if code is None else (code.key, arguments[0].unroll), shapes


def kernel_for(tables: Tables, arguments: Any, code: UserCode | None) -> StretchKernel | str:
    """The kernel for the `arguments` of a batch of one lane, or why there can be none."""
    loop, lanes, state, _, stops = arguments

    def make() -> StretchKernel | str:
        with tracing_user_code() if code else nullcontext():
            return kernel_or_reason(partial(StretchKernel, tables, loop, lanes, state, len(stops)))

    return _kernels.get((identity_of(arguments, code), tables), make)


class Program:
    """`Loop.play_stretch` for arguments of given shapes. New values find the same executable."""

    def __init__(
        self,
        arguments: Any,
        devices: tuple[Any, ...],
        options: dict[str, Any],
        code: UserCode | None,
        kernel: StretchKernel | None,
    ):
        self._arguments, self._code, self.kernel = arguments, code, kernel
        self._mesh = Mesh(np.array(devices), ("lanes",))
        self._options = compiler_options(devices[0].platform) | options
        self.shared, self.by_lane = (NamedSharding(self._mesh, x) for x in (_SHARED, _BY_LANE))
        is_alone = code is not None and code.blocks_threads and devices[0].platform == "cpu"
        self.turn: Any = _THREAD_POOL if is_alone and not kernel else nullcontext()
        """Hold this while the program runs."""
        settings = devices, tuple(self._options.items()), kernel and kernel.tables
        self.slot = _executables.get((identity_of(arguments, code), settings), _Slot)

    def __call__(self, *arguments: Any) -> list[Array]:
        """The arrays in the result of `play_stretch`."""
        return self.compiled()(*map(jax.tree.leaves, arguments))

    def placed(self, tree: Any, sharding: NamedSharding) -> Any:
        """`tree` on the devices, for many stretches. A kernel on one CPU reads little of it."""
        is_host = self._mesh.size == 1 and self._mesh.devices[0].platform == "cpu"
        return tree if is_host and self.kernel else jax.device_put(tree, sharding)

    def compiled(self) -> Any:
        """The executable. It takes and gives plain lists, so it serves any class of equal code."""
        with self.slot.lock:
            self.slot.executable = self.slot.executable or self.lowered().compile()
        return self.slot.executable

    @collector_paused()
    def lowered(self) -> Any:
        """The traced program."""
        arguments = shapes_of(self._arguments)
        layouts = list(map(jax.tree.structure, arguments))

        def flat_stretch(*leaves: list[Array]) -> list[Array]:
            if self.kernel:
                loop, lanes, state, (played,), (stops,) = leaves
                return self.kernel(loop, lanes, state, played, stops)
            return jax.tree.leaves(Loop.play_stretch(*map(jax.tree.unflatten, layouts, leaves)))

        function, mesh = with_own_constants(flat_stretch), self._mesh
        if mesh.size > 1:
            function = jax.shard_map(
                function, mesh=mesh, in_specs=_ARGUMENTS, out_specs=_BY_LANE, check_vma=False
            )
        jitted = jax.jit(
            function,
            in_shardings=tuple(NamedSharding(mesh, spec) for spec in _ARGUMENTS),
            out_shardings=NamedSharding(mesh, _BY_LANE),
            compiler_options=self._options,
        )
        platform = mesh.devices[0].platform
        with tracing_for(platform), tracing_user_code() if self._code else nullcontext():
            return jitted.lower(*map(jax.tree.leaves, arguments))


def shapes_of(tree: Any) -> Any:
    """`tree` with the shape and type of each array in its place."""
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), tree)
