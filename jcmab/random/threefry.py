"""Threefry-2x32 with 20 rounds (Salmon et al. 2011), the generator behind `jax.random`.

JAX runs its rounds as a loop on a CPU. Written out, they vectorise and fuse with their consumer.
The functions here broadcast, so kernels call them on `KeyWords` with lanes.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float32, Int32, UInt32

from jcmab.lanes import KeyWords, settle

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)
# Draws count up from 0 in the first counter word, so they never meet the derived keys.
_CHILD_KEYS = np.uint32(0xFFFFFFFF)
_BELOW_ONE = np.float32(1 - 2**-24)


@jax.jit
def threefry(key: KeyWords, draw: Any, index: Any) -> tuple[UInt32[Array, "..."], ...]:
    """The two random words at the counter (`draw`, `index`)."""
    words = [jnp.asarray(word).astype(jnp.uint32) for word in (*key, draw, index)]
    high, low, left, right = jnp.broadcast_arrays(*words)
    schedule = (high, low, high ^ low ^ _PARITY)
    left, right = left + high, right + low
    for step in range(20):
        turn = _ROTATIONS[step % 8]
        left = lax.add(left, right)
        up = lax.shift_left(right, np.uint32(turn))
        down = lax.shift_right_logical(right, np.uint32(32 - turn))
        right = lax.bitwise_xor(lax.bitwise_or(up, down), left)
        if step % 4 == 3:
            stage = step // 4 + 1
            left = lax.add(left, schedule[stage % 3])
            right = lax.add(lax.add(right, schedule[(stage + 1) % 3]), np.uint32(stage))
    return left, right


def word(key: KeyWords, index: Any = 0, draw: Any = 0) -> UInt32[Array, "..."]:
    """One random word for each `index` and `draw`."""
    return threefry(key, draw, index)[0]


def child(key: KeyWords, number: Any) -> KeyWords:
    """A key that is independent of `key`, of its draws and of its other children."""
    return KeyWords(*map(settle, threefry(key, _CHILD_KEYS, number)))


def to_uniform(words: UInt32[Array, "*shape"]) -> Float32[Array, "*shape"]:
    """Uniform numbers strictly between 0 and 1, with steps of 2^-31 near 0."""
    magnitude = (words >> 1).astype(jnp.int32).astype(jnp.float32)
    return jnp.minimum((magnitude + 0.5) * 2.0**-31, _BELOW_ONE)


def to_normal(words: UInt32[Array, "*shape"]) -> Float32[Array, "*shape"]:
    """Standard normal numbers: a sign from the lowest bit, and a size from the others."""
    size = np.float32(np.sqrt(2)) * lax.erf_inv(to_uniform(words))
    return jnp.where(words & 1, size, -size)


def to_below(words: UInt32[Array, "*shape"], limit: Any) -> Int32[Array, "*shape"]:
    """Integers from 0 to `limit - 1`, each with probability within 2^-32 of 1 / `limit`."""
    # The upper word of the product, by halves: jax 0.10 cannot shard `lax.mulhi` over devices.
    limit = jnp.asarray(limit).astype(jnp.uint32)
    (high, low), (upper, lower) = ((x >> 16, x & 0xFFFF) for x in (words, limit))
    middle = high * lower + (low * lower >> 16)
    carry = low * upper + (middle & 0xFFFF)
    return (high * upper + (middle >> 16) + (carry >> 16)).astype(jnp.int32)
