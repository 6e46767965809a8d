"""The exact oracle for matchings, started warm."""

import copy
from typing import Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab.algorithms.matching.assignment import cheapest_matching
from jcmab.algorithms.matching.padding import may_be_padded
from jcmab.core.subclasses import is_unchanged
from jcmab.oracles.exact import Exact
from jcmab.structures import Matching, Structure


class Hungarian(Exact):
    """The best largest matching of a `Matching`, at random among equally good ones.

    It keeps the dual prices of one call as a hint for the next. The hint saves time and has no
    bearing on exactness. If a subclass of `Matching` defines `maximise`, it runs that instead.
    """

    padded: bool = eqx.field(static=True, default=True, init=False)
    """Whether it looks for rows or columns of huge costs, which would hide the others."""

    def for_structure(self, structure: Structure) -> Self:
        self.require(structure, Matching)
        return self._with_padded(True)

    def for_means(self, structure: Structure, means: Float[np.ndarray, "cases arms"]) -> Self:
        assert isinstance(structure, Matching)
        playable = means[:, structure.playable_arms]
        return self._with_padded(may_be_padded(playable, structure.max_size))

    def _with_padded(self, padded: bool) -> Self:
        ready = copy.copy(self)
        # Static fields are out of the reach of `equinox.tree_at`.
        vars(ready).update(padded=padded)
        return ready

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
        if not is_unchanged(structure, Matching, "maximise"):
            return super().solve(structure, state, key, weights)
        costs = weights if structure.minimize else -weights
        return cheapest_matching(structure.tables, key, costs, state, padded=self.padded)

    # The hint changes no answer's worth, so the host's algorithm holds for this `solve` too.
    solve_on_host = Exact.solve_on_host

    def working_bytes(self, structure: Structure) -> int:
        assert isinstance(structure, Matching)
        return structure.tables.working_bytes
