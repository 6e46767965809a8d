"""Pointers into arrays with lanes. An address, row * lanes + lane, is quicker than a pair.

Addresses are not checked: each must lie within its table.
"""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Int, Shaped

from jcmab.errors import InputError

_UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def of(rows: Int[Array, "..."], lanes: int) -> Int[Array, "... lanes"]:
    """The address of each lane's `rows`."""
    return rows * lanes + jnp.arange(lanes, dtype=jnp.int32)


def read(table: Shaped[Array, "..."], at: Int[Array, "*shape"]) -> Shaped[Array, "*shape"]:
    """The entries of `table` at these addresses."""
    return _entries(table, at).get(**_UNCHECKED)


def read_rows(
    table: Shaped[Array, "*rows lanes"], rows: Int[Array, "*slots lanes"]
) -> Shaped[Array, "*slots lanes"]:
    """Each lane's own `rows`, which are numbered through all axes before the lanes."""
    return read(table, of(rows, table.shape[-1]))


def add(table: Shaped[Array, "*table"], at: Int[Array, "*shape"], terms: Array) -> Array:
    """`table` with `terms` added at these addresses."""
    return _entries(table, at).add(terms.astype(table.dtype), **_UNCHECKED).reshape(table.shape)


def maxima(table: Shaped[Array, "*table"], at: Int[Array, "*shape"], values: Array) -> Array:
    """`table`, raised to the greatest of the `values` that are sent to each address."""
    return _entries(table, at).max(values, **_UNCHECKED).reshape(table.shape)


def _entries(table: Array, at: Array) -> Any:
    if table.size > 2**31:
        raise InputError(
            f"A batch of runs needs a table of {table.size:,} entries, and the limit is 2^31. Use "
            "fewer runs in one rollout, or a smaller tile."
        )
    return jnp.ravel(table).at[at]
