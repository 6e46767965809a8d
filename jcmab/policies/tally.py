"""The statistics that most policies keep."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jcmab.core.compensated import RunningSum
from jcmab.feedback.observations import Feedback
from jcmab.policies.task import Task


class Tally(NamedTuple):
    """How often each arm was observed, and the sum of its outcomes. Neither stalls on long runs."""

    counts: Int[Array, " arms"]
    running: Int[Array, " arms"] | RunningSum

    @classmethod
    def empty(cls, task: Task) -> "Tally":
        """No observations yet."""
        counts = jnp.zeros(task.num_arms, jnp.int32)
        return cls(counts, counts if task.binary else RunningSum.zeros(task.num_arms))

    def add(self, feedback: Feedback) -> "Tally":
        """The tally after one more round."""
        counts, running = feedback.add_observed(self.counts), self.running
        if isinstance(running, RunningSum):
            return Tally(counts, running.add(feedback.values))
        return Tally(counts, feedback.add_values(running))

    @property
    def seen(self) -> Array:
        """Whether each arm has been observed."""
        return self.counts > 0

    @property
    def sizes(self) -> Float[Array, " arms"]:
        """The counts as floats that are safe to divide by: 1 for an unseen arm."""
        return jnp.maximum(self.counts, 1).astype(jnp.float32)

    @property
    def sums(self) -> Float[Array, " arms"]:
        """The sum of each arm's outcomes."""
        running = self.running
        return running.value if isinstance(running, RunningSum) else running.astype(jnp.float32)

    @property
    def means(self) -> Float[Array, " arms"]:
        """Each arm's average outcome; 0 for an unseen arm."""
        return self.sums / self.sizes
