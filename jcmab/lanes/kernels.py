"""The memory layout that makes batched steps fast: runs on the last axis.

`vmap` puts runs first, where XLA cannot vectorise a reduction over arms. A kernel decorated with
`runs_last` is called as if for one run, but sees one extra trailing axis, the lanes, on every
per-run array. Lanes never mix, and a lane's result must not depend on how many there are.
"""

from collections.abc import Callable
from functools import partial, reduce, wraps
from typing import Any, NamedTuple, Protocol, cast

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Int, PRNGKeyArray, Shaped, UInt32

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.platforms import is_tracing_for_cpu
from jcmab.core.tracing import standard_settings
from jcmab.lanes import addresses

_FOLD_WIDTH = 8


class KeyWords(NamedTuple):
    """A random key as a kernel sees it: its two words, each with lanes."""

    high: UInt32[Array, "*lanes"]
    low: UInt32[Array, "*lanes"]

    @classmethod
    def of(cls, key: PRNGKeyArray) -> "KeyWords":
        """The words of a Threefry key."""
        data = jax.random.key_data(key)
        return cls(data[..., 0], data[..., 1])

    def key(self) -> PRNGKeyArray:
        """The JAX key with these words."""
        return jax.random.wrap_key_data(jnp.stack(self, axis=-1), impl="threefry2x32")


class _ForOneRun(Protocol):
    kernel: Callable[..., Any]

    def __call__(self, *arguments: Any, **static: Any) -> Any: ...


def runs_last(kernel: Callable[..., Any]) -> _ForOneRun:
    """Turn `kernel(shared, *per_run, **static)` into a function of one run.

    `shared` is a pytree that all runs have in common, such as a structure, or None. Each array in
    `per_run` and in the result has a trailing axis of lanes inside the kernel, and keys arrive as
    `KeyWords`. The kernel must not close over traced values. Inside another kernel, call it as
    `function.kernel`.
    """

    @wraps(kernel)
    def for_one_run(shared: Any, *per_run: Any, **static: Any) -> Any:
        def on_lanes(shared: Any, per_run: Any) -> Any:
            return kernel(shared, *per_run, **static)

        def alone(shared: Any, per_run: Any) -> Any:
            result = on_lanes(shared, jax.tree.map(lambda x: x[..., None], per_run))
            return jax.tree.map(lambda x: x[..., 0], result)

        is_traced = checks.is_traced((shared, per_run))
        batching = _batch_as_lanes(alone, _batch_into_lanes(on_lanes), is_traced)
        # custom_vmap has no reverse mode, so derivatives take the plain function.
        differentiable = jax.custom_jvp(batching)
        differentiable.defjvp(partial(jax.jvp, alone))
        with standard_settings():
            return differentiable(shared, jax.tree.map(_as_kernel_input, per_run))

    function = cast(_ForOneRun, for_one_run)
    function.kernel = kernel
    return function


def per_run(kernel: Callable[..., Any]) -> _ForOneRun:
    """`runs_last` for a `kernel(*per_run, **static)` whose runs have nothing in common."""
    with_shared = runs_last(lambda _, *arrays, **static: kernel(*arrays, **static))
    function = cast(_ForOneRun, wraps(kernel)(lambda *x, **static: with_shared(None, *x, **static)))
    function.kernel = kernel
    return function


def _as_kernel_input(leaf: Any) -> Any:
    leaf = jnp.asarray(leaf)
    if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        return KeyWords.of(leaf)
    # custom_jvp fails on a NumPy array that `vmap` maps inside `jit`. The copy compiles to nothing.
    return jnp.copy(leaf)


def _batch_as_lanes(
    plain: Callable[..., Any], on_lanes: Callable[..., Any], is_traced: bool = True
) -> Callable[..., Any]:
    """`plain`, whose `vmap` moves the batch last and calls `on_lanes`."""
    # custom_vmap fails if a `cond` batches the arrays that `plain` closes over. `jit` hides them.
    function = custom_vmap(jax.jit(plain) if is_traced else plain)

    # The rule runs when the caller's `vmap` does, under the caller's settings.
    @function.def_vmap
    @standard_settings()
    def rule(size: int, batched: Any, shared: Any, per_run: Any) -> Any:
        def last(x: Array, is_batched: bool) -> Array:
            if is_batched:
                return jnp.moveaxis(x, 0, -1)
            copies = jnp.broadcast_to(x[..., None], (*x.shape, size))
            # XLA would move a shared key's broadcast through the generator one step a pass.
            return lax.optimization_barrier(copies) if copies.dtype == jnp.uint32 else copies

        if any(jax.tree.leaves(batched[0])):
            axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, tuple(batched))
            result = jax.vmap(plain, axes)(shared, per_run)
        else:
            result = on_lanes(shared, jax.tree.map(last, per_run, batched[1]))
            result = jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), result)
        return result, jax.tree.map(lambda _: True, result)

    return function


def _batch_into_lanes(on_lanes: Callable[..., Any]) -> Callable[..., Any]:
    """`on_lanes`, whose every further `vmap` widens the one axis of lanes."""

    def merged(shared: Any, per_run: Any) -> Any:
        lanes = jax.tree.leaves(per_run)[0].shape[-2:]
        flat = jax.tree.map(lambda x: x.reshape(*x.shape[:-2], lanes[0] * lanes[1]), per_run)
        result = _batch_into_lanes(on_lanes)(shared, flat)
        return jax.tree.map(lambda x: x.reshape(*x.shape[:-1], *lanes), result)

    return _batch_as_lanes(on_lanes, merged)


def _hint_for_cpu(identity: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """`identity` on a CPU, and nothing elsewhere: on a GPU it would only add kernels."""
    hint = jax.custom_jvp(identity)
    hint.defjvp(lambda primals, tangents: (primals[0], tangents[0]))
    return wraps(identity)(lambda x: hint(x) if is_tracing_for_cpu() else jnp.asarray(x))


@_hint_for_cpu
def settle(x: Shaped[Array, "*shape"]) -> Shaped[Array, "*shape"]:
    """`x`, computed once on a CPU however often it is read.

    XLA repeats a chain of cheap operations, such as a hash, for every element that it is broadcast
    to, and jax 0.10 ignores `optimization_barrier` there. XLA never repeats a division, so this
    divides by a 1 that only the code generator after it can see through.
    """
    if x.dtype == bool:
        return settle(x.astype(jnp.uint8)) != 0
    is_float = jnp.issubdtype(x.dtype, jnp.floating)
    bits = lax.bitcast_convert_type(x, f"int{8 * x.dtype.itemsize}") if is_float else x
    return lax.div(x, ((bits | 1) & 1).astype(x.dtype))


@_hint_for_cpu
def store(x: Shaped[Array, "rows *rest"]) -> Shaped[Array, "rows *rest"]:
    """Numbers `x` in memory, for a gather or scatter, into which XLA would fuse even `settle`.

    XLA does not fuse a division that is read under a broadcast, as the first row is here.
    """
    bits = settle(lax.bitcast_convert_type(x, f"uint{8 * x.dtype.itemsize}"))
    return lax.bitcast_convert_type(bits * ((bits[:1] | 1) & 1), x.dtype)


def fold(
    combine: Callable[[Array, Array], Array], rows: Shaped[Array, "rows *rest"]
) -> Shaped[Array, "*rest"]:
    """Reduce over the first axis in a fixed order.

    `jnp.sum` may order floats by the width of the batch, which would let a run change when runs
    are added.
    """
    leftovers = []
    while len(rows) > 2 * _FOLD_WIDTH:
        size = len(rows) // _FOLD_WIDTH
        if len(rows) % _FOLD_WIDTH:
            leftovers.append(fold(combine, rows[size * _FOLD_WIDTH :]))
        rows = reduce(combine, (rows[i * size : (i + 1) * size] for i in range(_FOLD_WIDTH)))
    return reduce(combine, [*rows, *leftovers])


def take(
    table: Shaped[Array, "rows lanes"], rows: Int[Array, "*slots lanes"]
) -> Shaped[Array, "*slots lanes"]:
    """Each lane's own rows of `table`. Rows past the end read the last one."""
    if table.ndim != 2:
        raise InputError(f"A run's table must have one axis, not the shape {table.shape[:-1]}.")
    return addresses.read_rows(table, addresses.clipped(rows, len(table)))


def take_shared(
    table: Shaped[Array, "rows *rest"], rows: Int[Array, "*slots"]
) -> Shaped[Array, "..."]:
    """The same rows of `table` for every lane. Rows past the end read the last one."""
    return jnp.asarray(table).at[rows].get(mode="clip", wrap_negative_indices=False)


def row_numbers(rows: int, dtype: Any = jnp.int32) -> Int[Array, "rows 1"]:
    """0, 1, ... down the first axis, ready to broadcast over lanes."""
    return lax.broadcasted_iota(dtype, (rows, 1), 0)


@per_run
def _total(terms: Shaped[Array, "terms *rest lanes"]) -> Shaped[Array, "*rest lanes"]:
    return fold(jnp.add, terms)


def total(terms: Shaped[Array, "terms *rest"]) -> Shaped[Array, "*rest"]:
    """One run's sum over its first axis, in the fixed order of `fold`."""
    return _total(terms)


@per_run
def _pick(table: Shaped[Array, "rows lanes"], rows: Int[Array, "*slots lanes"]) -> Array:
    return take(table, rows)


def pick(table: Shaped[Array, " rows"], rows: Int[Array, "*slots"] | None) -> Array:
    """One run's `table[rows]`, or the whole table for None."""
    return table if rows is None else _pick(table, rows)
