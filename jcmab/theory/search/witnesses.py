"""The few actions that decide an instance's gaps, in a form that can be differentiated.

A search finds them on the host. Their gains, which are rewards or negated costs, are then smooth
functions of the means.
"""

from abc import abstractmethod
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jcmab.algorithms.gaps.ledger import Ledger
from jcmab.structures.base import Action, Structure, signed

NONE = -1
"""In place of a witness, for an arm that lies in no bad action."""


class Gains(eqx.Module):
    """Some actions, whose gains it can work out."""

    @abstractmethod
    def __call__(self, structure: Structure, means: Float[Array, " arms"]) -> Float[Array, " some"]:
        """The gain of each."""


class Listed(Gains):
    """Actions in the structure's own form. Each gain is multiplied by `scale`."""

    actions: Action
    scale: Any = 1.0

    def __call__(self, structure: Structure, means: Float[Array, " arms"]) -> Float[Array, " some"]:
        if structure.is_additive:
            rewards = structure.rewards_of(self.actions, means)
        else:
            # They are few, and one at a time compiles much sooner than a batch.
            rewards = jax.lax.map(lambda one: structure.expected_reward(one, means), self.actions)
        return signed(structure, rewards) * self.scale


class Fixed(Gains):
    """Limits on gains that do not depend on the means."""

    values: Float[np.ndarray, " some"]

    def __call__(self, structure: Structure, means: Float[Array, " arms"]) -> Float[Array, " some"]:
        return jnp.asarray(self.values)


class Sums(Gains):
    """Actions of an additive structure, each the sum of two chains of a `Ledger`."""

    arms: Int[Array, " entries"]
    signs: Float[Array, " entries"]
    parents: Int[Array, " entries"]
    ends: Int[Array, "2 some"]

    @classmethod
    def of(cls, ledger: Ledger, names: Int[np.ndarray, " arms"], ends: np.ndarray) -> "Sums":
        """The actions that consist of these pairs of entries, where arm i is `names[i]`."""
        # Few sizes mean few compilations.
        spare = padded(ledger.size) - ledger.size
        arms, signs, parents = np.pad(ledger.entries, ((0, 0), (0, spare)))
        return cls(names[arms], signs.astype(np.float64), parents, ends)  # type: ignore[arg-type]

    def __call__(self, structure: Structure, means: Float[Array, " arms"]) -> Float[Array, " some"]:
        def double(chains: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
            totals, parents = chains
            return (totals + totals[parents], parents[parents]), None

        start = self.signs * signed(structure, means)[self.arms], jnp.asarray(self.parents)
        (totals, _), _ = jax.lax.scan(double, start, length=len(self.arms).bit_length())
        return totals[self.ends].sum(axis=0)


class Witnesses(NamedTuple):
    """The place among `gains` of the action that decides each quantity, or `NONE`."""

    gains: Gains
    optimum: Any
    """The gain of the `best`, as the search found it."""
    best: Any
    places: dict[str, Any]
    """For the gaps that were searched: "arm_min", "cluster_max", "delta_max" and so on."""
    best_arms: Bool[np.ndarray, " arms"] | None = None


class Found(NamedTuple):
    """The result of a search."""

    witnesses: Witnesses
    note: str | None = None
    """Set where the gaps are safe bounds and not exact."""


class Rule(NamedTuple):
    """What makes an action bad: alpha * optimum - reward exceeds the `slack` left for rounding."""

    alpha: float
    tolerance: float
    ceiling: float = np.inf
    """The most slack, unless float64 itself rounds off more."""

    def slack(self, optimum: float, means: Float[np.ndarray, " arms"]) -> float:
        """The largest gap that is a tie. Signed means can cancel, so their size counts too."""
        size = np.abs(means).max() * (1 if means.min() < 0 else 1e-15 / self.tolerance)
        size = max(abs(optimum), size)
        return min(self.tolerance * size, max(self.ceiling, 2e-15 * size))


def padded(size: int) -> int:
    """The next power of two, from 64."""
    return max(64, 1 << (size - 1).bit_length())
