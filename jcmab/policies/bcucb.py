"""BC-UCB (Merlis and Mannor 2019)."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab.feedback.observations import Feedback
from jcmab.policies.base import IndexPolicy
from jcmab.policies.tally import Tally
from jcmab.policies.task import Task


class Moments(NamedTuple):
    """Tallies of the outcomes and of their squares."""

    outcomes: Tally
    squares: Tally


class BCUCB(IndexPolicy):
    """Plays the oracle's answer for the indices min(1, mean + sqrt(6 V ln t / T) + 9 ln t / T).

    T is an arm's count and V the variance of its outcomes so far; unseen arms come first. Outcomes
    must be bounded.
    """

    assumes = "bounded"

    def init_statistics(self, task: Task) -> Moments:
        return Moments(Tally.empty(task), Tally.empty(task))

    def index(
        self, task: Task, statistics: Moments, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> Float[Array, " arms"]:
        tally = statistics.outcomes
        variances = jnp.maximum(statistics.squares.means - tally.means**2, 0)
        budget = jnp.log(jnp.asarray(t, jnp.float32)) / tally.sizes
        bound = tally.means + jnp.sqrt(6 * variances * budget) + 9 * budget
        return jnp.where(tally.seen, jnp.minimum(bound, 1), jnp.inf)

    def observe(
        self,
        task: Task,
        statistics: Moments,
        key: PRNGKeyArray,
        t: Int[Array, ""],
        feedback: Feedback,
    ) -> Moments:
        squared = feedback._replace(values=feedback.values * feedback.values)
        return Moments(statistics.outcomes.add(feedback), statistics.squares.add(squared))
