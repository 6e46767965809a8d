"""Exact rejection sampling for proposals that are nearly always accepted."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float32, Shaped

from jcmab.lanes import bitsets, row_numbers, settle, take

REJECTED = -1.0
"""What a proposal gives in place of a sample, which is never negative."""


def until_accepted(
    propose: Callable[..., Float32[Array, "rows lanes"]], *inputs: Shaped[Array, "items lanes"]
) -> Float32[Array, "items lanes"]:
    """Each item's first `propose(attempt, *inputs)` that is not `REJECTED`.

    All items make attempt 0 together. After that a trip of the loop retries one item in each
    group of 32, so the rare rejections cost a small part of a full pass.
    """
    samples = settle(propose(0, *inputs))
    waiting = bitsets.pack(samples == REJECTED)
    groups, lanes = waiting.shape

    def retry(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        samples, waiting, attempt = carry
        rest = waiting & (waiting - 1)
        bit = lax.population_count((waiting ^ rest) - 1).astype(jnp.int32)
        item = jnp.where(waiting != 0, 32 * row_numbers(groups) + bit, len(samples))
        sample = settle(propose(attempt, *(take(values, item) for values in inputs)))
        again = sample == REJECTED
        samples = samples.at[item, jnp.arange(lanes)].set(sample, mode="drop")
        return samples, jnp.where(again, waiting, rest), jnp.where(again, attempt + 1, 1)

    first = samples, waiting, jnp.ones((groups, lanes), jnp.int32)
    return lax.while_loop(lambda carry: carry[1].max() > 0, retry, first)[0]
