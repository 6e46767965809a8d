"""Pointers into arrays with lanes. An address, row * lanes + lane, is quicker than a pair.

Nothing is checked: every address must lie within its table.
"""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Int, Shaped

_UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def of(rows: Int[Array, "..."], lanes: int) -> Int[Array, "... lanes"]:
    """The address of each lane's `rows`."""
    return rows * lanes + jnp.arange(lanes, dtype=jnp.int32)


def read(table: Shaped[Array, "..."], at: Int[Array, "*shape"]) -> Shaped[Array, "*shape"]:
    """The entries of `table` at these addresses."""
    return table.ravel().at[at].get(**_UNCHECKED)


def maxima(
    at: Int[Array, "rows lanes"], values: Int[Array, "rows lanes"], lowest: Any
) -> Int[Array, "rows lanes"]:
    """The greatest of the `values` sent to each address, or `lowest` if there is none."""
    empty = jnp.full(values.size, lowest, values.dtype)
    return empty.at[at].max(values, **_UNCHECKED).reshape(values.shape)
