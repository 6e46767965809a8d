"""Where a run's randomness comes from: the seed, the instance, the run and the round alone."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, UInt32

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.lanes import KeyWords
from jcmab.random.threefry import threefry


def seed_words(seed: Any) -> KeyWords:
    """The 64 bits of an integer seed, of a traced integer, or of a JAX key."""
    is_array = isinstance(seed, jax.Array | np.ndarray)
    if is_array and jnp.issubdtype(seed.dtype, jax.dtypes.prng_key):
        if seed.shape:
            raise InputError(f"seed must be one key, not {seed.shape}. Map over keys with vmap.")
        return KeyWords.of(seed)
    if is_array and seed.shape == (2,) and seed.dtype == np.uint32:  # From jax.random.PRNGKey.
        return KeyWords(*seed)
    if checks.is_traced(seed):
        if not is_array or seed.shape or seed.dtype.kind not in "iu":
            raise InputError(f"seed must be one whole number or one key, not {seed!r:.60}.")
        return KeyWords((seed >> 16 >> 16).astype(jnp.uint32), seed.astype(jnp.uint32))
    words: Any = map(np.uint32, divmod(checks.whole("seed", seed, 0, 2**64 - 1), 2**32))
    return KeyWords(*words)


class RoundKeys(NamedTuple):
    """The independent keys of one round."""

    outcomes: PRNGKeyArray
    select: PRNGKeyArray
    update: PRNGKeyArray
    scoring: PRNGKeyArray


def run_streams(seed: KeyWords, instance: Int[Array, ""], run: Int[Array, ""]) -> KeyWords:
    """A run's base for each of its `RoundKeys`."""
    run_key = KeyWords(*threefry(seed, instance, run))
    streams: UInt32[Array, " streams"] = jnp.arange(len(RoundKeys._fields), dtype=jnp.uint32)
    return KeyWords(*threefry(run_key, 0, streams))


def round_keys(streams: KeyWords, t: Int[Array, ""]) -> RoundKeys:
    """The keys of round `t`. Threefry makes neighbouring keys independent, so adding t will do."""
    pairs = zip(streams.high, streams.low + t.astype(jnp.uint32), strict=True)
    return RoundKeys(*(KeyWords(high, low).key() for high, low in pairs))
