"""A wrapper that makes an oracle fail, so that beta < 1 can be studied."""

from typing import NamedTuple, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jcmab import random
from jcmab.core import checks
from jcmab.oracles.base import Oracle, OracleState
from jcmab.structures.base import Action, Structure, either_action


class UnreliableState(NamedTuple):
    """The inner oracle's state, and whether the last call failed."""

    inner: OracleState
    failed: Bool[Array, ""]


class Unreliable(Oracle):
    """With probability 1 - `beta`, plays a random action in place of the answer of `oracle`.

    It keeps that oracle's alpha, and its own beta is the product of the two.
    """

    oracle: Oracle
    success: Float[Array, ""]

    def __init__(self, oracle: Oracle, beta: float):
        self.oracle = checks.instance("The oracle to wrap", oracle, Oracle, "jc.oracles.TopK()")
        self.success = checks.number("beta", beta, 0, 1)

    def arguments(self) -> dict[str, object]:
        return {"oracle": self.oracle, "beta": self.success}

    @property
    def alpha(self) -> float | None:
        return self.oracle.alpha

    @property
    def beta(self) -> Float[Array, ""]:
        return self.success * self.oracle.beta

    def for_structure(self, structure: Structure) -> Self:
        return eqx.tree_at(
            lambda wrapper: wrapper.oracle, self, self.oracle.for_structure(structure)
        )

    def for_means(self, structure: Structure, means: Float[np.ndarray, "cases arms"]) -> Self:
        inner = self.oracle.for_means(structure, means)
        return eqx.tree_at(lambda wrapper: wrapper.oracle, self, inner)

    def working_bytes(self, structure: Structure) -> int:
        return self.oracle.working_bytes(structure)

    def init(self, structure: Structure) -> UnreliableState:
        return UnreliableState(self.oracle.init(structure), jnp.asarray(False))

    def solve(
        self,
        structure: Structure,
        state: UnreliableState,
        key: PRNGKeyArray,
        weights: Float[Array, " arms"],
    ) -> tuple[UnreliableState, Action]:
        solve_key, luck_key, action_key = random.split(key, 3)
        inner, answer = self.oracle.solve(structure, state.inner, solve_key, weights)
        failed = ~random.bernoulli(luck_key, self.success)
        action = either_action(failed, structure.random_action(action_key), answer)
        return UnreliableState(inner, failed), action
