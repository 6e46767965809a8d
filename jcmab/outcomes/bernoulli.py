"""Independent outcomes that are 0 or 1."""

from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jcmab import lanes, random
from jcmab.outcomes.base import OutcomesByArm, checked_means


class Bernoulli(OutcomesByArm):
    """Each arm is 1 with probability `means` and otherwise 0, independently of the others."""

    means: Float[Array, "*instances arms"]

    support = (0.0, 1.0)
    binary = True
    independent = True

    def __init__(self, means: ArrayLike):
        self.means = checked_means(means, 0, 1)

    def sample_arms(
        self, key: PRNGKeyArray, t: Int[Array, ""], arms: Int[Array, " slots"] | None
    ) -> Bool[Array, " slots"]:
        return random.bernoulli(key, lanes.pick(self.means_at(t), arms), at=arms)
