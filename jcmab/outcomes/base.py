"""The interface of the arms' hidden distribution."""

import math
from abc import abstractmethod
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from jcmab import lanes
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.parts import Part


class Outcomes(Part):
    """The distribution of the arms. A subclass has a field `means` and a method `sample`.

    `means` has shape (arms,) or (instances, arms), and so has every other array that differs
    between instances. The engine hands the steps one instance at a time.

    The class attributes default to promising nothing. Override those that you can promise.
    """

    means: eqx.AbstractVar[Float[Array, "*instances arms"]]

    support = (-math.inf, math.inf)
    """The least and the greatest outcome."""
    binary = False
    """Whether outcomes are 0 or 1. `sample` then returns booleans."""
    independent = False
    """Whether the arms are independent within a round."""
    stationary = True
    """Whether the means stay the same. If not, override `means_at` and `changes_at`."""

    @abstractmethod
    def sample(self, key: PRNGKeyArray, t: Int[Array, ""]) -> Shaped[Array, " arms"]:
        """Every arm's outcome in round `t`, which counts from 1."""

    def sample_arms(
        self, key: PRNGKeyArray, t: Int[Array, ""], arms: Int[Array, " slots"] | None
    ) -> Shaped[Array, " slots"]:
        """`sample(key, t)[arms]`, or all of it for None. Override it to skip the other arms."""
        return lanes.pick(self.sample(key, t), arms)

    def means_at(self, t: Int[Array, ""]) -> Float[Array, " arms"]:
        """The means in round `t`."""
        return self.means

    def changes_at(self, t: Int[Array, ""]) -> Bool[Array, ""]:
        """Whether the means in round `t` may differ from those of the round before."""
        return jnp.asarray(not self.stationary)

    @property
    def all_means(self) -> Float[Array, "... arms"]:
        """Means between which those of every round lie, to check against a structure's range."""
        return self.means

    @property
    def num_arms(self) -> int:
        """How many arms there are."""
        return np.shape(self.means)[-1]

    @property
    def num_instances(self) -> int:
        """How many instances there are; 1 if `means` is a single row."""
        return math.prod(np.shape(self.means)[:-1])

    def is_per_instance(self, leaf: Any) -> bool:
        """Whether this array of the outcomes has a row for each instance."""
        return np.shape(leaf) == np.shape(self.means)

    def instance(self, index: Any) -> Self:
        """The outcomes of one instance, or a row for each of an array of instances."""

        def rows(leaf: Any) -> Any:
            return leaf.reshape(-1, self.num_arms)[index] if self.is_per_instance(leaf) else leaf

        return jax.tree.map(rows, self)


class OutcomesByArm(Outcomes):
    """Outcomes that can draw a few arms without drawing the rest."""

    def sample(self, key: PRNGKeyArray, t: Int[Array, ""]) -> Shaped[Array, " arms"]:
        return self.sample_arms(key, t, None)

    @abstractmethod
    def sample_arms(
        self, key: PRNGKeyArray, t: Int[Array, ""], arms: Int[Array, " slots"] | None
    ) -> Shaped[Array, " slots"]:
        """The outcomes of `arms`, or of all for None. No outcome depends on which are asked for."""


def checked_means(
    means: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> Float[Array, "*instances arms"]:
    """`means` as an array of shape (arms,) or (instances, arms) within the range."""
    means = checks.numbers("means", means, low, high, strict=strict)
    if means.ndim not in (1, 2) or means.size == 0:
        raise InputError(
            f"means must have shape (arms,) or (instances, arms), not {means.shape}: "
            "give one mean for each arm."
        )
    return means


def like_means(name: str, values: Any, means: Any) -> Float[Array, "*instances arms"]:
    """`values`, given once, for each arm or for each instance and arm, in the shape of `means`."""
    try:
        return checks.array_module(values).broadcast_to(values, means.shape)
    except ValueError:
        raise InputError(
            f"{name} has shape {values.shape} and means has shape {means.shape}. "
            f"Give one {name}, or one for each arm."
        ) from None
