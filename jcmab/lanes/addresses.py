"""Pointers into arrays with lanes. An address, row * lanes + lane, is quicker than a pair.

Addresses are not checked: each must lie within its table.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int, Shaped

from jcmab.core.errors import InputError

_UNCHECKED = lax.GatherScatterMode.PROMISE_IN_BOUNDS
_READ = lax.GatherDimensionNumbers((), (0,), (0,))
_WRITE = lax.ScatterDimensionNumbers((), (0,), (0,))


def of(rows: Int[Array, "..."], lanes: int) -> Int[Array, "... lanes"]:
    """The address of each lane's `rows`."""
    return rows * lanes + jnp.arange(lanes, dtype=jnp.int32)


def clipped(rows: Int[Array, "*shape"], count: int) -> Int[Array, "*shape"]:
    """`rows` of any integer type, moved within a table of `count` rows."""
    return jnp.clip(rows, 0, min(count - 1, jnp.iinfo(rows.dtype).max)).astype(jnp.int32)


def read(table: Shaped[Array, "..."], at: Int[Array, "*shape"]) -> Shaped[Array, "*shape"]:
    """The entries of `table` at these addresses."""
    return lax.gather(*_flat(table, at), _READ, (1,), mode=_UNCHECKED)


def read_rows(
    table: Shaped[Array, "*rows lanes"], rows: Int[Array, "*slots lanes"]
) -> Shaped[Array, "*slots lanes"]:
    """Each lane's own `rows`, which are numbered through all axes before the lanes."""
    return read(table, of(rows, table.shape[-1]))


def add(table: Shaped[Array, "*table"], at: Int[Array, "*shape"], terms: Array) -> Array:
    """`table` with `terms` added at these addresses."""
    return _write(lax.scatter_add, table, at, terms)


def add_to_rows(
    table: Shaped[Array, "rows lanes"], rows: Int[Array, "*slots lanes"], terms: Array
) -> Shaped[Array, "rows lanes"]:
    """`table` with `terms` added to each lane's own `rows`. A term of 0 may name any row."""
    return add(table, of(clipped(rows, len(table)), table.shape[-1]), terms)


def maxima(table: Shaped[Array, "*table"], at: Int[Array, "*shape"], values: Array) -> Array:
    """`table`, raised to the greatest of the `values` that are sent to each address."""
    return _write(lax.scatter_max, table, at, values)


def _write(scatter: Callable[..., Array], table: Array, at: Array, values: Array) -> Array:
    values = jnp.broadcast_to(values, at.shape).astype(table.dtype)
    return scatter(*_flat(table, at), values, _WRITE, mode=_UNCHECKED).reshape(table.shape)


def _flat(table: Array, at: Array) -> tuple[Array, Array]:
    if table.size > 2**31:
        raise InputError(
            f"A batch of runs needs a table of {table.size:,} entries, and the limit is 2^31. Use "
            "fewer runs in one rollout, or a smaller tile."
        )
    # XLA clamps every index, and an unsigned one only from above.
    return jnp.ravel(table), at.astype(jnp.uint32)[..., None]
