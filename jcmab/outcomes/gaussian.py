"""Independent normal outcomes."""

from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from jcmab import lanes, random
from jcmab.core import checks
from jcmab.outcomes.base import OutcomesByArm, checked_means, like_means


class Gaussian(OutcomesByArm):
    """Independent normal outcomes, with one standard deviation `std` or one for each arm.

    They are unbounded, so a policy with confidence radii needs `variance=std**2`.
    """

    means: Float[Array, "*instances arms"]
    std: Float[Array, "*instances arms"]

    independent = True

    def __init__(self, means: ArrayLike, std: ArrayLike = 1.0):
        self.means = checked_means(means)
        self.std = like_means("std", checks.numbers("std", std, low=0), self.means)

    def sample_arms(
        self, key: PRNGKeyArray, t: Int[Array, ""], arms: Int[Array, " slots"] | None
    ) -> Float[Array, " slots"]:
        noise = random.normal(key, self.num_arms, at=arms)
        return lanes.pick(self.means, arms) + lanes.pick(self.std, arms) * noise
