"""A compiled run as a JAX operation on batches of runs."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive, jaxpr_as_fun
from jax.interpreters import batching, mlir
from jaxtyping import Array, PyTree

from jcmab.compiler import cpu, cuda
from jcmab.compiler.assembly import ALIGNMENT
from jcmab.compiler.emit import Function, emit
from jcmab.compiler.graph import Unsupported
from jcmab.compiler.primitives import is_key
from jcmab.compiler.program import Program
from jcmab.core.errors import InputError
from jcmab.core.tracing import collector_paused

LANES = (1, 2, 4, 8, 16)


class Kernel:
    """`function(shared, own)` for one run, as native code for any number of runs.

    A run's result depends neither on the other runs nor on the number of lanes. Machine code is
    made when a call is first lowered. There are no derivatives.

    Args:
        function: a pure function of two pytrees. The arrays that it closes over are constants.
        shared: like the arguments that all runs have in common. Only shapes and types are read.
        own: like one run's own arguments, of which there must be at least one.

    Raises:
        Unsupported: if the program is too large, or has a primitive or type that kernels lack.

    Example:
        >>> kernel = Kernel(lambda scale, x: scale * x.sum(), 1.0, np.zeros(3, np.float32))
        >>> kernel(2.0, np.ones((5, 3), np.float32)).tolist()
        [6.0, 6.0, 6.0, 6.0, 6.0]
    """

    def __init__(self, function: Callable[[Any, Any], Any], shared: PyTree, own: PyTree):
        self._structure: Any = jax.tree.structure((shared, own))
        leaves = jax.eval_shape(lambda x: x, jax.tree.leaves((shared, own)))
        self._shapes = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves]
        self._num_shared = len(jax.tree.leaves(shared))
        if self._num_shared == len(leaves):
            raise InputError("A kernel needs an array of each run's own, such as its number.")

        def on_words(*words: Array) -> list[Array]:
            result = function(*self._structure.unflatten(map(_restored, words, self._shapes)))
            self.result_shapes = jax.tree.map(_shape_of, result)
            return list(map(_words, jax.tree.leaves(result)))

        with collector_paused():
            words = jax.eval_shape(lambda x: list(map(_words, x)), self._shapes)
            jaxpr = jax.make_jaxpr(on_words)(*words)
            if any(isinstance(constant, jax.core.Tracer) for constant in jaxpr.consts):
                raise Unsupported("The function closes over a traced value. Pass it as shared.")
            if jaxpr.is_high:  # It has primitives that JAX first expands into plainer ones.
                jaxpr = jax.jit(jaxpr_as_fun(jaxpr)).trace(*words).lojax.jaxpr
            self._code = _Code(Program(jaxpr, self._num_shared), jaxpr.out_avals)

    def __call__(self, shared: PyTree, own: PyTree, *, lanes: int | None = None) -> PyTree:
        """The results of all runs. These and the arrays of `own` have the runs on their first axis.

        A CPU plays `lanes` runs at a time, by default `native_lanes()`, all on one core.
        """
        if lanes not in (None, *LANES):
            raise InputError(f"lanes must be one of {LANES}, not {lanes!r}.")
        leaves, structure = jax.tree.flatten((shared, own))
        if structure != self._structure:
            raise InputError(f"The kernel was built for {self._structure}, not for {structure}.")
        runs = np.shape(leaves[-1])[:1] or (1,)
        for place, (given, like) in enumerate(
            zip(map(_shape_of, leaves), self._shapes, strict=True)
        ):
            shape = like.shape if place < self._num_shared else runs + like.shape
            if (given.shape, given.dtype) != (shape, like.dtype):
                raise InputError(
                    f"Array {place} of the kernel's arguments must be {like.dtype} of shape "
                    f"{shape}, not {given.dtype} of shape {given.shape}."
                )
        results = _play.bind(*map(_words, leaves), code=self._code, lanes=lanes)
        likes, layout = jax.tree.flatten(self.result_shapes)
        return jax.tree.unflatten(layout, map(_restored, results, likes))

    @property
    def size(self) -> int:
        """About how many instructions the code has."""
        return self._code.program.size

    @property
    def digest(self) -> str:
        """The same for kernels with the same code, in any process."""
        return self._code.digest

    def ptx(self) -> str:
        """The code for an NVIDIA GPU."""
        return self._code.ptx


def _shape_of(leaf: Any) -> jax.ShapeDtypeStruct:
    aval = jax.typeof(leaf)
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype)


def _words(leaf: Any) -> Array:
    return jax.random.key_data(leaf) if is_key(jax.typeof(leaf)) else leaf


def _restored(words: Array, like: Any) -> Array:
    return jax.random.wrap_key_data(words, dtype=like.dtype) if is_key(like) else words


class _Code:
    """A program's code for each target, made when it is first needed."""

    def __init__(self, program: Program, results: list[Any]):
        self.program, self.results = program, results
        self._targets: dict[int, tuple[str, int]] = {}
        self.run = jax.jit(partial(_play.bind, code=self), static_argnames="lanes")

    def __repr__(self) -> str:
        return self.digest

    @cached_property
    def for_one_thread(self) -> Function:
        return emit(self.program, cuda.TARGET)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.for_one_thread.text.encode()).hexdigest()[:32]

    @cached_property
    def ptx(self) -> str:
        return cuda.ptx(self.for_one_thread)

    def _buffers(self, runs: int, scratch: tuple[int, ...]) -> list[jax.ShapeDtypeStruct]:
        results = [jax.ShapeDtypeStruct((runs, *x.shape), x.dtype) for x in self.results]
        return [*results, jax.ShapeDtypeStruct(scratch, np.uint8)]

    def on_cpu(self, *operands: Array, lanes: int | None) -> Sequence[Array]:
        lanes = lanes or cpu.native_lanes()
        if lanes not in self._targets:
            function = emit(self.program, cpu.target(lanes))
            name = cpu.register(function, lanes, len(operands))
            self._targets[lanes] = name, function.scratch_bytes + ALIGNMENT
        name, scratch = self._targets[lanes]
        return jax.ffi.ffi_call(name, self._buffers(len(operands[-1]), (scratch,)))(*operands)[:-1]

    def on_gpu(self, *operands: Array, lanes: int | None) -> Sequence[Array]:
        runs = len(operands[-1])
        buffers = self._buffers(runs, (runs, self.for_one_thread.scratch_bytes + 1))
        if not runs:
            return [jnp.zeros(buffer.shape, buffer.dtype) for buffer in buffers[:-1]]
        places = range(1 + len(operands), 1 + len(operands) + len(buffers))
        settings = cuda.launch(self.ptx, runs, places)
        call = jax.ffi.ffi_call(
            "__gpu$xla.gpu.ptx", buffers, custom_call_api_version=1, legacy_backend_config=settings
        )
        return call(np.int32(runs), *operands)[:-1]


def _result_types(*operands: Any, code: _Code, lanes: int | None) -> list[Any]:
    """Within `shard_map`, the results differ from device to device as the runs' arrays do."""
    own = operands[-1]
    whole = own.sharding.update(spec=jax.P())
    return [
        own.update(shape=(own.shape[0], *x.shape), dtype=x.dtype, weak_type=False, sharding=whole)
        for x in code.results
    ]


def _batched(operands: Any, axes: Any, *, code: _Code, lanes: int | None) -> tuple[Any, Any]:
    """A batch of batches is more runs, unless they differ in what runs share."""
    play, split = partial(_play.bind, code=code, lanes=lanes), code.program.num_shared
    pairs = list(zip(operands, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    fronted = [
        jnp.broadcast_to(x, (size, *np.shape(x))) if axis is None else jnp.moveaxis(x, axis, 0)
        for x, axis in pairs
    ]
    if any(axis is not None for axis in axes[:split]):
        results = lax.map(lambda one: play(*one), fronted)
    else:
        runs = fronted[-1].shape[1]
        own = [x.reshape(size * runs, *x.shape[2:]) for x in fronted[split:]]
        results = [x.reshape(size, runs, *x.shape[1:]) for x in play(*operands[:split], *own)]
    return results, [0] * len(results)


def _lowering(method: Callable[..., Sequence[Array]]) -> Any:
    return mlir.lower_fun(lambda *x, code, lanes: method(code, *x, lanes=lanes))


_play = Primitive("jcmab_kernel")
_play.multiple_results = True
_play.def_impl(lambda *operands, code, lanes: code.run(*operands, lanes=lanes))
_play.def_abstract_eval(_result_types)
batching.primitive_batchers[_play] = _batched
mlir.register_lowering(_play, _lowering(_Code.on_cpu), platform="cpu")
mlir.register_lowering(_play, _lowering(_Code.on_gpu), platform="cuda")
