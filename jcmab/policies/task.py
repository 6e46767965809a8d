"""What a policy knows: the structure, the oracle, the horizon and the scale of outcomes."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jcmab import lanes
from jcmab.core.errors import InputError
from jcmab.feedback import Feedback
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
    """The lower end, less `origin`, and the width of the range that becomes [0, 1]."""
    declares: str | None = eqx.field(static=True, default=None)
    """The keyword that gave `span`: "outcome_range" or "variance"."""
    origin: Float[Array, ""] | None = None
    """For outcomes that lie far from 0, what the engine has subtracted from them."""
    oracle_offset: Float[Array, ""] | None = None
    """As much of `origin` as the oracle needs to compare actions of different sizes."""
    marks_nan: bool = eqx.field(static=True, default=False)
    """Whether `solve` answers an index of NaN with `nan_mark`, for the engine to find."""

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
        if not self.marks_nan:
            return self.oracle.solve(self.structure, state, key, self.weights(index))
        # The mark travels with the action, so it also leaves a `lax.cond` or a loop.
        index = lanes.settle(jnp.asarray(index, jnp.float32))
        weights = self.weights(jnp.where(jnp.isnan(index), 0, index))
        state, action = self.oracle.solve(self.structure, state, key, weights)
        is_marked = has_nan(index)
        return state, jax.tree.map(lambda x: jnp.where(is_marked, nan_mark(x), x), action)

    def weights(self, index: Float[Array, " arms"]) -> Float[Array, " arms"]:
        """`index` in the user's units, clipped to the structure's range.

        Of a large common offset of the outcomes, it keeps only what can change the best action.
        """
        weights = jnp.asarray(index, jnp.float32)
        if weights.shape != (self.num_arms,):
            raise InputError(f"An index must have shape ({self.num_arms},), not {weights.shape}.")
        if self.structure.minimize:
            weights = 1 - weights
        if self.span is not None:
            weights = self.span[0] + self.span[1] * weights
        if self.oracle_offset is not None:
            weights += self.oracle_offset
        return self.structure.clip(weights)

    def to_unit(self, values: Array) -> Array:
        """Outcomes or means on the unit scale."""
        if self.origin is not None:
            values -= self.origin
        if self.span is not None:
            values = (values - self.span[0]) / self.span[1]
        if not self.structure.minimize:
            return values
        return ~values if values.dtype == bool else 1 - values

    def scaled(self, feedback: Feedback) -> Feedback:
        """`feedback` on the unit scale."""
        is_unit = self.span is None and not self.structure.minimize
        return feedback if is_unit else feedback.map_values(self.to_unit)


def nan_mark(entries: Array) -> Any:
    """What fills an action that answers an index of NaN: the largest value of its type."""
    kind = jnp.result_type(entries)
    if jnp.issubdtype(kind, jnp.integer):
        return kind.type(jnp.iinfo(kind).max)
    return True if kind == jnp.bool_ else jnp.inf


@lanes.per_run
def has_nan(values: Float[Array, "items lanes"]) -> Bool[Array, " lanes"]:
    """Whether one run's `values` hold a NaN."""
    return lanes.settle(lanes.fold(jnp.maximum, jnp.isnan(values).astype(jnp.int32))) > 0
