"""Biased coin flips, 32 to a word."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from jcmab.lanes import KeyWords, settle, store
from jcmab.random.threefry import threefry

_DIGITS = 8
_TIE_BREAKS = 4
_BLOCKS = (_DIGITS + _TIE_BREAKS) // 2
_VECTOR = 8


def flip_words(
    key: KeyWords, chances: Float[Array, "coins lanes"], words: Int[Array, " words"]
) -> UInt32[Array, "coins words lanes"]:
    """For each coin, the `words` of an endless sequence of bits that are set with its chance.

    A bit is set if its own uniform number is below the chance. All 32 numbers are compared at
    once, binary digit by digit, which decides 255 in 256 within eight digits. The first four
    undecided bits then draw 30 more digits each. A fifth shares those of the fourth, which befalls
    one flip in 10^8 and leaves its chance unchanged. Chances are exact to 2^-38, and at 0 and 1.

    Word w uses the draws 6w to 6w + 5 of `key`.
    """
    if 1 < chances.shape[-1] < _VECTOR:
        # So few lanes would leave the innermost loop scalar, so they take turns.
        by_lane = jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0)[..., None], (key, chances))
        flips = lax.map(lambda lane: flip_words(lane[0], lane[1], words)[..., 0], by_lane)
        return jnp.moveaxis(flips, 0, -1)
    key = KeyWords(*map(store, key))
    scaled = chances.astype(jnp.float32)[:, None] * 2**_DIGITS
    leading = jnp.minimum(scaled.astype(jnp.int32), 2**_DIGITS - 1)
    trailing = ((scaled - leading.astype(jnp.float32)) * 2**30).astype(jnp.int32)
    coin = jnp.arange(len(chances), dtype=jnp.int32)[:, None, None]
    noise = [
        half
        for block in range(_BLOCKS)
        for half in threefry(key, words[:, None] * _BLOCKS + block, coin)
    ]
    # A factor of 1 that XLA cannot see through, or it would store each digit outside the loops.
    leading *= ((noise[0] | 1) & 1).astype(jnp.int32)
    below, undecided = jnp.zeros_like(noise[0]), ~jnp.zeros_like(noise[0])
    for place, differs in enumerate(noise[:_DIGITS]):
        digit = -((leading >> (_DIGITS - 1 - place)) & 1).astype(jnp.uint32)
        below |= undecided & differs & digit
        undecided &= ~differs
    for turn, rest in enumerate(noise[_DIGITS:], 1):
        decided = undecided if turn == _TIE_BREAKS else undecided & -undecided
        below |= jnp.where((rest >> 2).astype(jnp.int32) < trailing, decided, jnp.uint32(0))
        undecided ^= decided
    return settle(below)
