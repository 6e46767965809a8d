"""The phases of a problem: the stretches of rounds in which its means stay the same."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jcmab.core.precision import float64, single_precision
from jcmab.core.programs import jit
from jcmab.outcomes import Outcomes

_ROUNDS_AT_ONCE = 2**18


def first_rounds(outcomes: Outcomes, horizon: int, limit: int) -> Int[np.ndarray, " phases"] | None:
    """The round in which each phase of any instance begins; None if there are over `limit`."""
    rounds = [np.ones(1, np.int32)]
    if outcomes.stationary:
        return rounds[0]
    cast, size = single_precision(outcomes), min(horizon, _ROUNDS_AT_ONCE)
    for start in range(2, horizon + 1, size):
        chunk = np.minimum(np.arange(start, start + size), horizon).astype(np.int32)
        rounds.append(np.unique(chunk[np.asarray(_changes(cast, chunk))]))
        if sum(map(len, rounds)) > limit:
            return None
    return np.concatenate(rounds)


def means_of_phases(
    outcomes: Outcomes, rounds: Int[np.ndarray, " phases"], precision: type
) -> Float[np.ndarray, "phases instances arms"]:
    """The means in each of `rounds`, as arithmetic in this `precision` gives them."""
    outcomes = outcomes if precision is np.float64 else single_precision(outcomes)
    if outcomes.stationary:
        return np.asarray(outcomes.means, precision).reshape(1, -1, outcomes.num_arms)
    with float64():
        return np.asarray(_means(outcomes, rounds), precision).swapaxes(0, 1)


@jit
def _changes(outcomes: Outcomes, rounds: Int[Array, " rounds"]) -> Bool[Array, " rounds"]:
    def with_instance(number: Int[Array, ""], changes: Array) -> Array:
        return changes | jax.vmap(outcomes.instance(number).changes_at)(rounds).astype(bool)

    return jax.lax.fori_loop(0, outcomes.num_instances, with_instance, jnp.zeros(len(rounds), bool))


@jit
def _means(outcomes: Outcomes, rounds: Int[Array, " phases"]) -> Float[Array, "instances phases m"]:
    numbers = jnp.arange(outcomes.num_instances, dtype=jnp.int32)
    return jax.vmap(lambda number: jax.vmap(outcomes.instance(number).means_at)(rounds))(numbers)
