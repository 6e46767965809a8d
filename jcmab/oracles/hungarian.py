"""The exact oracle for matchings, started warm."""

from typing import Self

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab.algorithms.matching.assignment import cheapest_matching
from jcmab.oracles.base import ExactOracle
from jcmab.oracles.defaults import default_oracle, serves
from jcmab.structures import Matching, Structure


class Hungarian(ExactOracle):
    """The best largest matching of a `Matching`, at random among equally good ones.

    It keeps the dual prices of one call as a hint for the next. The hint saves time and has no
    bearing on exactness.
    """

    def for_structure(self, structure: Structure) -> Self:
        self.require(structure, Matching)
        return self

    def init(self, structure: Structure) -> Float[Array, " columns"]:
        assert isinstance(structure, Matching)
        return jnp.zeros(structure.tables.columns, jnp.float32)

    def solve(
        self,
        structure: Structure,
        state: Float[Array, " columns"],
        key: PRNGKeyArray,
        weights: Float[Array, " arms"],
    ) -> tuple[Float[Array, " columns"], Int[Array, " size"]]:
        assert isinstance(structure, Matching)
        costs = weights if structure.minimize else -weights
        return cheapest_matching(structure.tables, key, costs, state)

    def working_bytes(self, structure: Structure) -> int:
        assert isinstance(structure, Matching)
        return structure.tables.working_bytes


serves(default_oracle, Matching, lambda structure: Hungarian())
