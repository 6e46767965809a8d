"""Arithmetic that keeps its digits: a plain float32 sum is 1% off after a million terms."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float


class RunningSum(NamedTuple):
    """Kahan's compensated sum."""

    value: Float[Array, "*shape"]
    excess: Float[Array, "*shape"]

    @classmethod
    def zeros(cls, shape: int | tuple[int, ...] = ()) -> "RunningSum":
        """An empty sum."""
        return cls(jnp.zeros(shape, jnp.float32), jnp.zeros(shape, jnp.float32))

    def add(self, term: Float[Array, "*shape"]) -> "RunningSum":
        """The sum with one more term."""
        corrected = term.astype(jnp.float32) - self.excess
        value = self.value + corrected
        return RunningSum(value, (value - self.value) - corrected)


def chance_of_either(p: Float[Array, "*shape"], q: Float[Array, "*shape"]) -> Array:
    """1 - (1 - p)(1 - q), in a form that keeps the digits of small chances."""
    return p + (1 - p) * q
