"""The k-th largest of each lane's values, by the method that is quickest for the size."""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, Int32

from jcmab.lanes import fold, settle

_LOWEST = -(2**31)
_LARGEST_NETWORK = 4096


def as_ordered_integers(scores: Float[Array, "*shape"]) -> Int32[Array, "*shape"]:
    """Integers that compare as the scores do. Their minimum and maximum are one instruction."""
    bits = lax.bitcast_convert_type(scores.astype(jnp.float32), jnp.int32)
    return jnp.where(bits < 0, _LOWEST - bits, bits)


def kth_largest(values: Int32[Array, "items lanes"], k: int) -> Int32[Array, " lanes"]:
    """The value that would stand in place `k`, from 1, if sorted downward with repeats."""
    if k == 1:
        return settle(fold(jnp.maximum, values))
    width = 1 << (k - 1).bit_length()
    if len(values) * width.bit_length() ** 2 <= _LARGEST_NETWORK:
        return settle(_largest_sorted(list(values), width)[k - 1])
    return _bisect(values, k)


def _bisect(values: Int32[Array, "items lanes"], k: int) -> Int32[Array, " lanes"]:
    def raise_if_k_remain(bit: Int[Array, ""], floor: Array) -> Array:
        trial = floor + (jnp.int32(1) << (31 - bit).astype(jnp.int32))
        return jnp.where(fold(jnp.add, (values >= trial).astype(jnp.int32)) >= k, trial, floor)

    return lax.fori_loop(0, 32, raise_if_k_remain, jnp.full_like(values[0], _LOWEST))


def _largest_sorted(rows: Sequence[Array], width: int) -> list[Array]:
    """The `width` largest rows, descending, by a bitonic network that XLA fuses into one pass."""
    if len(rows) == 1:
        return list(rows)
    half = 1 << (len(rows) - 1).bit_length() - 1
    first, second = _largest_sorted(rows[:half], width), _largest_sorted(rows[half:], width)
    second += [jnp.full_like(first[0], _LOWEST)] * (len(first) - len(second))
    if len(first) < width:
        return _sort_bitonic(first + second[::-1])
    return _sort_bitonic(list(map(lax.max, first, second[::-1])))


def _sort_bitonic(rows: list[Array]) -> list[Array]:
    if len(rows) == 1:
        return rows
    halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    return _sort_bitonic(list(map(lax.max, *halves))) + _sort_bitonic(list(map(lax.min, *halves)))
