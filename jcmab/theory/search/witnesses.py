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

    def __call__(self, structure: Structure, means: Float[Array, " arms"]) -> Float[Array, " some"]:
        def double(chains: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
            totals, parents = chains
            return (totals + totals[parents], parents[parents]), None

        start = self.signs * signed(structure, means)[self.arms], jnp.asarray(self.parents)
        (totals, _), _ = jax.lax.scan(double, start, length=len(self.arms).bit_length())
        return totals[self.ends].sum(axis=0)


class Ledger:
    """Chains of signed arms that share their beginnings, so that memory follows the arms.

    An entry stands for its own arm plus the chain of its parent. Entry 0 is the empty chain.
    """

    def __init__(self) -> None:
        self._columns = [np.zeros((3, 1), np.int64)]
        self.size = 1

    def add(self, arms: Any, signs: Any, parents: Any) -> Int[np.ndarray, " entries"]:
        """New entries, which come back as their numbers."""
        self._columns.append(np.stack(np.broadcast_arrays(np.atleast_1d(arms), signs, parents)))
        first, self.size = self.size, self.size + self._columns[-1].shape[1]
        return np.arange(first, self.size)

    def chain(self, arms: Int[np.ndarray, " arms"], signs: Any = 1, parent: int = 0) -> int:
        """The entry for all of `arms` added to `parent`."""
        if not len(arms):
            return parent
        return self.add(arms, signs, np.append(parent, self.size + np.arange(len(arms) - 1)))[-1]

    def sums(self, names: Int[np.ndarray, " arms"], ends: Int[np.ndarray, "2 some"]) -> Sums:
        """The actions that consist of these pairs of entries, where arm i is `names[i]`."""
        columns = np.concatenate(self._columns, axis=1)
        # Few sizes mean few compilations.
        arms, signs, parents = np.pad(columns, ((0, 0), (0, padded(self.size) - self.size)))
        return Sums(names[arms], signs.astype(np.float64), parents, ends)  # type: ignore[arg-type]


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

    def slack(self, optimum: float, means: Float[np.ndarray, " arms"]) -> float:
        """The largest gap that is a tie. Signed means can cancel, so their size counts too."""
        size = np.abs(means).max() * (1 if means.min() < 0 else 1e-15 / self.tolerance)
        return self.tolerance * max(abs(optimum), size)


class Extreme(NamedTuple):
    """For each arm, the gap of one action that holds it, and that action's two ledger entries."""

    gaps: Float[np.ndarray, " arms"]
    ends: Int[np.ndarray, "2 arms"]

    @classmethod
    def of(cls, gaps: Float[np.ndarray, " arms"], first: Any, second: Any = 0) -> "Extreme":
        """The actions that are the sums of the entries `first` and `second`."""
        return cls(gaps, np.stack(np.broadcast_arrays(first, second, gaps)[:2]))


class Exchanges(NamedTuple):
    """What a search of an additive structure finds, for its playable arms."""

    ledger: Ledger
    best_arms: Int[np.ndarray, " size"]
    nearest: Extreme
    """The best bad action of each arm; its gap is infinite if there is none."""
    farthest: Extreme


def padded(size: int) -> int:
    """The next power of two, from 64."""
    return max(64, 1 << (size - 1).bit_length())
