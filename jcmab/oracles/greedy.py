"""The greedy oracle for coverage."""

import math
from typing import Self

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab.algorithms.selection.best import SUM_TOLERANCE, argmax
from jcmab.core import checks
from jcmab.lanes import KeyWords, row_numbers, runs_last, settle, take_shared
from jcmab.oracles.base import Oracle, OracleState
from jcmab.structures import Coverage, Structure


class Greedy(Oracle):
    """Adds the left node with the greatest marginal cover, k times: a (1 - 1/e, 1)-oracle.

    Args:
        sweeps: How often to go through the chosen nodes afterwards, exchanging each for the best
            node in its place. That never lowers the reward.
    """

    sweeps: int = eqx.field(static=True)

    alpha = 1 - 1 / math.e
    beta = 1.0

    def __init__(self, sweeps: int = 0):
        self.sweeps = checks.whole("sweeps", sweeps, 0, 1000)

    def for_structure(self, structure: Structure) -> Self:
        self.require(structure, Coverage)
        return self

    def solve(
        self,
        structure: Structure,
        state: OracleState,
        key: PRNGKeyArray,
        weights: Float[Array, " m"],
    ) -> tuple[OracleState, Int[Array, " k"]]:
        return state, _greedy(structure, key, weights, sweeps=self.sweeps)


@runs_last
def _greedy(
    coverage: Coverage, key: KeyWords, weights: Float[Array, "arms lanes"], *, sweeps: int
) -> Int[Array, "k lanes"]:
    count, k, lanes = coverage.num_clusters, coverage.k, weights.shape[-1]

    def fill_slot(
        step: Int[Array, ""], choice: tuple[Array, Float[Array, "candidates lanes"]]
    ) -> tuple[Array, Array]:
        action, chosen = choice
        slot = lax.rem(step, k) if sweeps else step
        if sweeps:
            chosen = jnp.where(row_numbers(count) == action[slot], 0, chosen)
        missed = coverage.missed(chosen, weights)
        gains = coverage.by_candidate.reduce(
            jnp.add, 0, lambda edge: take_shared(weights, edge[0]) * take_shared(missed, edge[1])
        )
        scores = settle(gains * (1 - chosen) - chosen)
        best = argmax.kernel(key, scores, step, tolerance=SUM_TOLERANCE)
        action = lax.dynamic_update_index_in_dim(action, best, slot, 0)
        return action, chosen + (row_numbers(count) == best)

    nothing = jnp.full((k, lanes), count, jnp.int32), jnp.zeros((count, lanes), weights.dtype)
    return lax.fori_loop(0, k * (1 + sweeps), fill_slot, nothing)[0]
