"""CUCB (Chen, Wang and Yuan 2013, Algorithm 1)."""

from functools import partial

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.subclasses import is_unchanged
from jcmab.oracles.base import OracleState
from jcmab.policies.base import IndexPolicy, IndexState
from jcmab.policies.tally import Tally
from jcmab.policies.task import Task
from jcmab.schedules import Schedule, as_schedule, level_at
from jcmab.structures.base import Action, Structure

STARTS = ("optimistic", "arms", "clusters")


class CUCB(IndexPolicy):
    """Plays the oracle's answer for the indices mean + sqrt(y(t) / (2 T)), T an arm's count.

    Args:
        start: "optimistic" has no initial rounds and gives unseen arms the highest index. "arms"
            and "clusters" first play a random action for each arm or each cluster.
        schedule: y(t), from `jc.schedules` or as any function of t; by default 3 ln t.
    """

    start: str = eqx.field(
        default="optimistic", static=True, converter=partial(checks.choice, "start", known=STARTS)
    )
    schedule: Schedule = eqx.field(default="standard", converter=as_schedule)

    def check(self, structure: Structure) -> None:
        if self.start != "optimistic" and not structure.can_target_arms:
            raise InputError(
                f'start="{self.start}" needs an action that holds a given arm, which this '
                f'{type(structure).__name__} cannot name. Use start="optimistic".'
            )

    def initial_rounds(self, structure: Structure) -> int:
        """How many rounds are played before the oracle is asked."""
        if self.start == "optimistic":
            return 0
        return len(structure.playable_arms) if self.start == "arms" else structure.num_clusters

    def radius(self, tally: Tally, t: Int[Array, ""]) -> Float[Array, " arms"]:
        """Each arm's confidence radius in round `t`; infinite for an unseen arm."""
        return self._radius_of_sum(tally, t) / tally.sizes

    def _radius_of_sum(self, tally: Tally, t: Int[Array, ""]) -> Float[Array, " arms"]:
        level = level_at(self.schedule, jnp.asarray(t, jnp.float32))
        return jnp.where(tally.seen, jnp.sqrt(level / 2 * tally.sizes), jnp.inf)

    def index(
        self, task: Task, statistics: Tally, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> Float[Array, " arms"]:
        if not is_unchanged(self, CUCB, "radius"):
            return statistics.means + self.radius(statistics, t)
        # Division is the slowest step of a round, so the mean and the radius share one.
        return (statistics.sums + self._radius_of_sum(statistics, t)) / statistics.sizes

    def select(
        self, task: Task, state: IndexState, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> tuple[IndexState, Action]:
        structure = task.structure

        def initial() -> tuple[OracleState, Action]:
            if self.start == "clusters":
                return state.oracle, structure.action_with_cluster(key, t - 1)
            return state.oracle, structure.action_with(
                key, jnp.asarray(structure.playable_arms)[t - 1]
            )

        def optimistic() -> tuple[OracleState, Action]:
            following, action = IndexPolicy.select(self, task, state, key, t)
            return following.oracle, action

        rounds = self.initial_rounds(structure)
        oracle, action = lax.cond(t <= rounds, initial, optimistic) if rounds else optimistic()
        return state._replace(oracle=oracle), action
