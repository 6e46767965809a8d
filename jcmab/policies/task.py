"""What a policy knows: the structure, the oracle, the horizon and the scale of outcomes."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jcmab.feedback.observations import Feedback
from jcmab.oracles.base import Oracle, OracleState
from jcmab.structures.base import Action, Structure


class Task(eqx.Module):
    """The problem as a policy sees it: without the outcomes, and on the unit scale.

    On that scale more is better, and the declared range is [0, 1], or the declared variance proxy
    is 1/4. So a policy that is written for rewards in [0, 1] also serves costs and other ranges.
    """

    structure: Structure
    oracle: Oracle
    horizon: int = eqx.field(static=True)
    binary: bool = eqx.field(static=True)
    """Whether feedback values are booleans."""
    span: tuple[Float[Array, ""], Float[Array, ""]] | None
    """The lower end and the width of the range that becomes [0, 1]; None if it is [0, 1]."""

    @property
    def num_arms(self) -> int:
        """How many arms there are."""
        return self.structure.num_arms

    def init_oracle(self) -> OracleState:
        """The oracle's first state."""
        return self.oracle.init(self.structure)

    def solve(
        self, state: OracleState, key: PRNGKeyArray, index: Float[Array, " arms"]
    ) -> tuple[OracleState, Action]:
        """Ask the oracle for the best action, given an index for each arm on the unit scale."""
        return self.oracle.solve(self.structure, state, key, self.weights(index))

    def weights(self, index: Float[Array, " arms"]) -> Float[Array, " arms"]:
        """`index` in the user's units, clipped to the structure's range."""
        weights = jnp.asarray(index, jnp.float32)
        if weights.shape != (self.num_arms,):
            raise TypeError(f"An index must have shape ({self.num_arms},), not {weights.shape}.")
        if self.structure.minimize:
            weights = 1 - weights
        if self.span is not None:
            weights = self.span[0] + self.span[1] * weights
        return self.structure.clip(weights)

    def to_unit(self, values: Array) -> Array:
        """Outcomes or means on the unit scale."""
        if self.span is not None:
            values = (values - self.span[0]) / self.span[1]
        if not self.structure.minimize:
            return values
        return ~values if values.dtype == bool else 1 - values

    def scaled(self, feedback: Feedback) -> Feedback:
        """`feedback` on the unit scale."""
        is_unit = self.span is None and not self.structure.minimize
        return feedback if is_unit else feedback.map_values(self.to_unit)
