"""Independent normal outcomes."""

import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from jcmab import lanes, random
from jcmab.core import checks
from jcmab.outcomes.base import (
    Outcomes,
    OutcomesByArm,
    checked_means,
    like_means,
    per_instance,
    with_means_less,
)


class Gaussian(OutcomesByArm):
    """Independent normal outcomes, with one standard deviation `std` or one for each arm.

    They are unbounded, so a policy with confidence radii needs `variance=std**2`.
    """

    means: Float[Array, "*instances arms"]
    std: Float[Array, "*instances arms"] = per_instance()

    independent = True

    def __init__(self, means: ArrayLike, std: ArrayLike = 1.0):
        self.means = checked_means(means)
        self.std = like_means("std", checks.numbers("std", std, low=0), self.means)

    def sample_arms(
        self, key: PRNGKeyArray, t: Int[Array, ""], arms: Int[Array, " slots"] | None
    ) -> Float[Array, " slots"]:
        noise = random.normal(key, self.num_arms, at=arms)
        return lanes.pick(self.means_at(t), arms) + lanes.pick(self.std, arms) * noise

    @property
    def deviation(self) -> Float[Array, "*instances arms"]:
        return self.std

    def minus(self, origin: Float[np.ndarray, "*instances 1"]) -> Outcomes | None:
        return with_means_less(self, Gaussian, origin)
