"""The k-th largest of each lane's values, by the method that is quickest for the size."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, Int32, UInt32

from jcmab.lanes import bitsets, fold, row_numbers, settle, take

_LOWEST = -(2**31)
_LARGEST_NETWORK = 4096
_WORTH_NARROWING = 16
_LARGEST_GROUP = 16


def as_ordered_integers(scores: Float[Array, "items *lanes"]) -> Int32[Array, "items *lanes"]:
    """Integers that compare as a lane's scores do, whose maximum takes one instruction."""
    if scores.dtype == jnp.float64:
        # Too many bits to keep, so their ranks stand in. Only searches for an optimum come here.
        def ranks(lane: Float[Array, " items"]) -> Array:
            return jnp.searchsorted(jnp.sort(lane), lane).astype(jnp.int32)

        return jnp.apply_along_axis(ranks, 0, scores)
    bits = lax.bitcast_convert_type(scores.astype(jnp.float32), jnp.int32)
    return jnp.where(bits < 0, _LOWEST - bits, bits)


def kth_largest(values: Int32[Array, "items lanes"], k: int) -> Int32[Array, " lanes"]:
    """The value that would stand in place `k`, from 1, if sorted downward with repeats."""
    if k == 1:
        return settle(fold(jnp.maximum, values))
    width = 1 << (k - 1).bit_length()
    if len(values) * width.bit_length() ** 2 <= _LARGEST_NETWORK:
        return settle(_largest_sorted(list(values), width)[k - 1])
    if len(values) >= _WORTH_NARROWING * k:
        return kth_largest(_contenders(values, k), k)
    return _bisect(values, k)


class Cut(NamedTuple):
    """The items above the k-th largest value, and those that equal it."""

    above: UInt32[Array, "words lanes"]
    tied: UInt32[Array, "words lanes"]
    num_tied: Int[Array, " lanes"]
    wanted: Int[Array, " lanes"]
    """How many of the tied items complete the k."""

    @classmethod
    def of(cls, values: Int32[Array, "items lanes"], k: int) -> "Cut":
        """The cut below the k largest `values`."""
        threshold = kth_largest(values, k)
        above, tied = bitsets.pack(values > threshold), bitsets.pack(values == threshold)
        return cls(above, tied, bitsets.count(tied), k - bitsets.count(above))

    def items(self, ranks: Int[Array, "k lanes"]) -> Int[Array, "k lanes"]:
        """The tied items with the first `wanted` of `ranks`, and then all that are above."""
        slot, offset = row_numbers(len(ranks)), 32 * len(self.tied)
        ranks = jnp.where(slot < self.wanted, ranks, slot - self.wanted + self.num_tied)
        found = bitsets.nth(jnp.concatenate([self.tied, self.above]), ranks)
        return settle(jnp.where(slot < self.wanted, found, found - offset))


def _contenders(values: Int32[Array, "items lanes"], k: int) -> Int32[Array, "fewer lanes"]:
    """The values in the k groups with the largest maxima, which include the k largest of all."""
    items, lanes = values.shape
    size = min(math.isqrt(items // k), _LARGEST_GROUP)
    groups = -(-items // size)
    layers = [values[first : first + groups] for first in range(0, items, groups)]
    layers[-1] = jnp.pad(
        layers[-1], ((0, groups - len(layers[-1])), (0, 0)), constant_values=_LOWEST
    )
    maxima = settle(reduce(lax.max, layers))
    best = Cut.of(maxima, k).items(jnp.broadcast_to(row_numbers(k), (k, lanes)))
    members = (best + groups * row_numbers(len(layers))[:, None]).reshape(-1, lanes)
    return settle(jnp.where(members < items, take(values, members), _LOWEST))


def _bisect(values: Int32[Array, "items lanes"], k: int) -> Int32[Array, " lanes"]:
    def raise_if_k_remain(bit: Int[Array, ""], floor: Array) -> Array:
        trial = floor + (jnp.int32(1) << (31 - bit).astype(jnp.int32))
        return jnp.where(fold(jnp.add, (values >= trial).astype(jnp.int32)) >= k, trial, floor)

    return lax.fori_loop(0, 32, raise_if_k_remain, jnp.full_like(values[0], _LOWEST))


# Through `jit`, the many parts of one size are traced once.
@partial(jax.jit, static_argnums=1)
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
