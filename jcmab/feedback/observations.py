"""What a round reveals."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, Shaped

from jcmab.lanes import addresses, bitsets, per_run

Draw = Callable[[Int[Array, " slots"] | None], Shaped[Array, " slots"]]
"""This round's outcomes of the given arms, or of every arm for None."""

_ARMS_A_SLOT = 16
"""Adding to one listed arm takes as long as adding to this many in a vectorised pass."""
_SCALAR_LANES = 16
"""Up to this many lanes, LLVM unrolls that pass and does not vectorise it."""


class _ByArm(NamedTuple):
    observed: Bool[Array, " arms"]
    values: Shaped[Array, " arms"]


class _BySlot(NamedTuple):
    arms: Int[Array, " slots"]
    seen: Bool[Array, " slots"]
    values: Shaped[Array, " slots"]


class Feedback(_ByArm):
    """The arms observed in a round, and their outcomes.

    Attributes:
        observed: A mask over the arms.
        values: Zero where unobserved. Booleans for binary outcomes, else float32.
    """

    # The list behind `of_list`. It is no field, so a copy with other arrays cannot keep it.
    _slots: _BySlot | None = None

    @classmethod
    def of_mask(cls, observed: Bool[Array, " arms"], values: Shaped[Array, " arms"]) -> "Feedback":
        """The feedback that hides all of `values` but the `observed`."""
        return cls(observed, _kept(observed, values))

    @classmethod
    def of_list(
        cls,
        arms: Int[Array, " slots"],
        seen: Bool[Array, " slots"],
        values: Shaped[Array, " slots"],
        num_arms: int,
    ) -> "Feedback":
        """The feedback from distinct `arms` and their `values`, in the slots that are `seen`."""
        slots = _BySlot(arms, seen, _kept(seen, values))
        feedback = cls(spread(arms, seen, num_arms), spread(arms, slots.values, num_arms))
        feedback._slots = slots
        return feedback

    @classmethod
    def of_padded(cls, arms: Int[Array, " slots"], draw: Draw, num_arms: int) -> "Feedback":
        """The feedback that reveals all of the distinct `arms`, which `num_arms` pads."""
        return cls.of_list(arms, arms < num_arms, draw(arms), num_arms)

    def map_values(self, function: Callable[[Array], Array]) -> "Feedback":
        """The feedback with `function`, which works entry by entry, applied to the outcomes."""
        if self._slots is None:
            return self.of_mask(self.observed, function(self.values))
        arms, seen, values = self._slots
        return self.of_list(arms, seen, function(values), len(self.observed))

    def add_observed(self, counts: Int[Array, " arms"]) -> Int[Array, " arms"]:
        """`counts + observed`, which touches only the played arms where they are few."""
        slots = self._slots
        return _add(counts, self.observed, slots and (slots.arms, slots.seen))

    def add_values(self, sums: Shaped[Array, " arms"]) -> Shaped[Array, " arms"]:
        """`sums + values`, touching only the played arms where they are few."""
        slots = self._slots
        return _add(sums, self.values, slots and (slots.arms, slots.values))


def spread(arms: Int[Array, " slots"], values: Array, num_arms: int) -> Shaped[Array, " arms"]:
    """`values` at the distinct `arms`, and zero elsewhere. A zero's slot may name any arm."""
    return _spread(arms, values, num_arms=num_arms)


def _kept(seen: Bool[Array, " slots"], values: Array) -> Shaped[Array, " slots"]:
    # XLA turns a choice between booleans into a branch, which does not vectorise.
    return seen & values if values.dtype == bool else jnp.where(seen, values, 0)


@per_run
def _add(
    totals: Array, terms: Shaped[Array, "arms lanes"], listed: tuple[Array, Array] | None
) -> Shaped[Array, "arms lanes"]:
    arms, lanes = totals.shape
    arms_a_slot = _ARMS_A_SLOT if lanes > _SCALAR_LANES else _ARMS_A_SLOT // 4
    if listed is None or arms < arms_a_slot * len(listed[0]):
        return totals + terms
    return addresses.add_to_rows(totals.astype(jnp.result_type(totals, terms)), *listed)


@per_run
def _spread(arms: Int[Array, "slots lanes"], values: Array, *, num_arms: int) -> Array:
    if values.dtype == bool:
        return bitsets.unpack(bitsets.from_list(arms, values, num_arms), num_arms)
    return addresses.add_to_rows(jnp.zeros((num_arms, arms.shape[-1]), values.dtype), arms, values)
