"""Thompson sampling (Komiyama, Honda and Nakagawa 2015)."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab import random
from jcmab.feedback.observations import Feedback
from jcmab.policies.base import IndexPolicy
from jcmab.policies.tally import Tally
from jcmab.policies.task import Task


class Thompson(IndexPolicy):
    """Plays the oracle's answer for one draw from each arm's posterior.

    The posterior is Beta(1 + successes, 1 + failures). An outcome x inside the range counts as a
    success with probability x, on the unit scale.

    With `variance=v` it is the normal distribution N(mean, v / T), T the arm's count, and unseen
    arms come first.
    """

    def init_statistics(self, task: Task) -> Tally:
        tally = Tally.empty(task)
        return tally._replace(running=tally.counts) if self.variance is None else tally

    def index(
        self, task: Task, statistics: Tally, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> Float[Array, " arms"]:
        if self.variance is None:
            successes = jnp.asarray(statistics.running)
            failures = statistics.counts - successes
            return random.beta(key, statistics.sums + 1, failures.astype(jnp.float32) + 1)
        noise = random.normal(key, task.num_arms) / (2 * jnp.sqrt(statistics.sizes))
        return jnp.where(statistics.seen, statistics.means + noise, jnp.inf)

    def observe(
        self,
        task: Task,
        statistics: Tally,
        key: PRNGKeyArray,
        t: Int[Array, ""],
        feedback: Feedback,
    ) -> Tally:
        if self.variance is None and not task.binary:
            feedback = feedback._replace(values=random.bernoulli(key, feedback.values))
        return statistics.add(feedback)
