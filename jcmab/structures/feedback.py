"""What a round reveals."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, Shaped

from jcmab.algorithms import bitsets
from jcmab.lanes import runs_last

Draw = Callable[[Int[Array, " slots"] | None], Shaped[Array, " slots"]]
"""This round's outcomes of the given arms, or of every arm for None."""


class Feedback(NamedTuple):
    """The arms observed in a round, and their outcomes."""

    observed: Bool[Array, " arms"]
    values: Shaped[Array, " arms"]
    """Zero where unobserved. Booleans for binary outcomes, else float32."""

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
        return cls(spread(arms, seen, num_arms), spread(arms, _kept(seen, values), num_arms))


def spread(arms: Int[Array, " slots"], values: Array, num_arms: int) -> Shaped[Array, " arms"]:
    """`values` at the distinct `arms`, and zero elsewhere. A zero's slot may name any arm."""
    return _spread(None, arms, values, num_arms=num_arms)


def _kept(seen: Bool[Array, " slots"], values: Array) -> Shaped[Array, " slots"]:
    # XLA turns a choice between booleans into a branch, which does not vectorise.
    return seen & values if values.dtype == bool else jnp.where(seen, values, 0)


@runs_last
def _spread(_: None, arms: Int[Array, "slots lanes"], values: Array, *, num_arms: int) -> Array:
    if values.dtype == bool:
        return bitsets.unpack(bitsets.from_list(arms, values, num_arms), num_arms)
    lanes = arms.shape[-1]
    empty = jnp.zeros((num_arms, lanes), values.dtype)
    return empty.at[arms, jnp.arange(lanes)].add(values, mode="drop")
