"""Samplers for one run that stay fast under `vmap`."""

import math
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float32, Int, Int32, PRNGKeyArray, UInt32

from jcmab.lanes import KeyWords, bitsets, per_run, row_numbers, settle
from jcmab.random.threefry import child, threefry, to_below, to_normal, to_uniform, word

Shape = int | tuple[int, ...]

# Several counters in one kernel hide the latency of the generator's long chain of steps.
_COUNTERS_A_KERNEL = 4


def positions(shape: Shape, at: Int[Array, "..."] | None = None) -> Int[Array, "..."]:
    """The counters of a draw: `at` if given, else the entries of `shape` in order."""
    if at is not None:
        return at
    shape = tuple(shape) if isinstance(shape, Iterable) else (shape,)
    return jnp.arange(math.prod(shape), dtype=jnp.int32).reshape(shape)


@per_run
def _draw(key: KeyWords, at: Array, *rest: Array, convert: Callable[..., Array]) -> Array:
    return convert(word(key, at), *rest)


def bits(key: PRNGKeyArray, shape: Shape = ()) -> UInt32[Array, "..."]:
    """Random 32-bit words."""
    return _draw(key, positions(shape), convert=jnp.asarray)


def uniform(key: PRNGKeyArray, shape: Shape = ()) -> Float32[Array, "..."]:
    """Uniform numbers strictly between 0 and 1."""
    return _draw(key, positions(shape), convert=to_uniform)


def normal(
    key: PRNGKeyArray, shape: Shape = (), *, at: Int[Array, "..."] | None = None
) -> Float32[Array, "..."]:
    """Standard normal numbers. With `at`, only those entries of the key's sequence."""
    return _draw(key, positions(shape, at), convert=to_normal)


def below(key: PRNGKeyArray, limit: ArrayLike, shape: Shape = ()) -> Int32[Array, "..."]:
    """Uniform integers from 0 to `limit - 1`."""
    return _draw(key, positions(shape), limit, convert=to_below)


@per_run
def _bernoulli(key: KeyWords, chance: Array, at: Array | None) -> Bool[Array, "n lanes"]:
    """Entries 2i and 2i + 1 of a sequence take the two words of counter i."""
    entries, lanes = chance.shape
    size = min(entries, _COUNTERS_A_KERNEL * (2 if at is None else 1))

    def in_groups(rows: Array) -> Array:
        return jnp.pad(rows, ((0, -entries % size), (0, 0))).reshape(-1, size, lanes).swapaxes(0, 1)

    chances = in_groups(chance)
    if at is None:
        first = row_numbers(chances.shape[1]) * _COUNTERS_A_KERNEL
        words = [word for pair in range(-(-size // 2)) for word in threefry(key, 0, first + pair)]
    else:
        words = [jnp.where(i & 1, *threefry(key, 0, i >> 1)[::-1]) for i in in_groups(at)]
    # One array for a whole group, as XLA would run the generator again for each further one.
    flags = [(to_uniform(words[i]) < chances[i]).astype(jnp.uint32) << i for i in range(size)]
    return bitsets.unpack(settle(reduce(jnp.bitwise_or, flags)), entries, size)


def bernoulli(
    key: PRNGKeyArray, p: ArrayLike, *, at: Int[Array, "..."] | None = None
) -> Bool[Array, "..."]:
    """True with probability `p`, in the shape of `p`.

    With `at`, only those entries of the key's sequence; `p` then holds their probabilities.
    """
    if at is None:
        return _bernoulli(key, jnp.ravel(p), None).reshape(jnp.shape(p))
    return _bernoulli(key, jnp.broadcast_to(p, at.shape).ravel(), at.ravel()).reshape(at.shape)


@per_run
def _child(key: KeyWords, number: Array) -> KeyWords:
    return child(key, number)


def fold_in(key: PRNGKeyArray, number: Any) -> PRNGKeyArray:
    """A new key for each `number`, independent of `key` and its draws."""
    return _child(key, number).key()


def split(key: PRNGKeyArray, count: int = 2) -> tuple[PRNGKeyArray, ...]:
    """The keys `fold_in(key, 0)` to `fold_in(key, count - 1)`. Unused ones cost nothing."""
    return tuple(fold_in(key, number) for number in range(count))
