"""The actions that a search for gaps finds, written as chains of arms that enter or leave."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int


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

    @property
    def entries(self) -> Int[np.ndarray, "3 entries"]:
        """The arm, the sign and the parent of each entry."""
        return np.concatenate(self._columns, axis=1)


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
