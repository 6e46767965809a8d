"""The epsilon_t-greedy policy (Chen, Wang and Yuan 2013, supplement)."""

from functools import partial

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab import random
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.policies.base import IndexPolicy, IndexState
from jcmab.policies.tally import Tally
from jcmab.policies.task import Task
from jcmab.structures.base import Action, Structure, either_action


class EpsilonGreedy(IndexPolicy):
    """With probability min(1, gamma / t), plays a random action that holds a uniformly random arm.

    Otherwise it plays the oracle's answer for the average outcomes, in which unseen arms come
    first. Theorem 4's gamma is so large that it only explores; sweep it.
    """

    gamma: Float[Array, ""] = eqx.field(converter=partial(checks.number, "gamma", low=0))

    assumes = "nothing"

    def check(self, structure: Structure) -> None:
        if not structure.can_target_arms:
            raise InputError(
                "EpsilonGreedy explores with an action that holds a given arm, which this "
                f"{type(structure).__name__} cannot name. Use CUCB or Thompson."
            )

    def index(
        self, task: Task, statistics: Tally, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> Float[Array, " arms"]:
        return jnp.where(statistics.seen, statistics.means, jnp.inf)

    def select(
        self, task: Task, state: IndexState, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> tuple[IndexState, Action]:
        greedy_key, coin_key, arm_key, action_key = random.split(key, 4)
        state, greedy = super().select(task, state, greedy_key, t)
        explored = task.structure.action_with(action_key, task.structure.random_arm(arm_key))
        explore = random.bernoulli(coin_key, self.gamma / t)
        return state, either_action(explore, explored, greedy)
