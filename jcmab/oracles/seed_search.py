"""The search for the best known seeds, which regret on a large influence graph is measured by."""

from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab import random
from jcmab.core import checks
from jcmab.oracles.base import Oracle, OracleState
from jcmab.oracles.reverse_reachable_sets import (
    BATCH_SAMPLES,
    bytes_needed,
    greedy_seeds,
    most_samples,
)
from jcmab.structures import Influence, Structure

_EDGES_TIMES_BATCHES = 2**22
_LEAST_BATCHES, _MOST_BATCHES, _PLAYOFF_BATCHES = 16, 128, 16
_AMPLE_SAMPLES_PER_NODE = 256


class SeedSearch(Oracle):
    """Greedy cover of `samples` reverse-reachable sets, tuned for spread. It has no guarantee.

    On a large graph most sets miss all good seeds and tell nothing. So a second search gives each
    set many roots, about enough for good seeds to meet half of the sets. That is worth many times
    the samples, but undervalues rare large cascades; fresh worlds decide between the two answers.
    """

    samples: int = eqx.field(static=True)

    alpha = None
    beta = 0.0

    def __init__(self, samples: int):
        self.samples = checks.whole("samples", samples, 2)

    @classmethod
    def suited_to(cls, influence: Influence) -> Self:
        """The search with as many samples as the size of this graph affords."""
        batches = np.clip(_EDGES_TIMES_BATCHES // influence.num_arms, _LEAST_BATCHES, _MOST_BATCHES)
        return cls(min(int(batches) * BATCH_SAMPLES, most_samples(influence)))

    def for_structure(self, structure: Structure) -> Self:
        self.require(structure, Influence)
        assert isinstance(structure, Influence)
        checks.whole("On this graph, samples", self.samples, 2, most_samples(structure))
        return self

    def working_bytes(self, structure: Structure) -> int:
        assert isinstance(structure, Influence)
        return bytes_needed(structure, self.samples)

    def solve(
        self,
        structure: Structure,
        state: OracleState,
        key: PRNGKeyArray,
        weights: Float[Array, " arms"],
    ) -> tuple[OracleState, Int[Array, " k"]]:
        assert isinstance(structure, Influence)
        plain_key, pooled_key, playoff_key = random.split(key, 3)
        if self.samples >= _AMPLE_SAMPLES_PER_NODE * structure.graph.num_nodes:
            return state, greedy_seeds(structure, plain_key, weights, samples=self.samples)

        # One loop body serves both searches, as each takes a second to compile.
        def search(root_chance: Float[Array, ""], key: PRNGKeyArray) -> tuple[Array, Any]:
            seeds = greedy_seeds(structure, key, weights, root_chance, samples=self.samples)
            spread = structure.mean_spread(playoff_key, seeds, weights, _PLAYOFF_BATCHES)
            return (0.7 / spread).astype(jnp.float32), (seeds, spread)

        _, (seeds, spreads) = lax.scan(search, jnp.float32(0), jnp.stack([plain_key, pooled_key]))
        return state, seeds[spreads.argmax()]
