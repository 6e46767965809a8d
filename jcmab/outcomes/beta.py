"""Independent outcomes that fill a bounded range."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from jcmab import lanes, random
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.subclasses import is_unchanged
from jcmab.outcomes.base import Outcomes, OutcomesByArm, checked_means, like_means, per_instance


class Beta(OutcomesByArm):
    """Independent Beta outcomes, stretched to run from `low` to `high`.

    With m = (mean - low) / (high - low), an arm draws low + (high - low) Beta(c m, c (1 - m)). Its
    variance is (mean - low) (high - mean) / (c + 1), so an arm whose mean is an end is constant.
    For a range other than [0, 1], give policies `outcome_range=(low, high)`.

    Args:
        means: The means, in the units of `low` and `high`.
        concentration: c > 0, once or for each arm. The larger it is, the less outcomes vary.
        low: The least outcome.
        high: The greatest outcome.
    """

    means: Float[Array, "*instances arms"]
    low: float = eqx.field(static=True)
    high: float = eqx.field(static=True)
    concentration: Float[Array, "*instances arms"] = per_instance()

    independent = True

    def __init__(self, means: ArrayLike, concentration: ArrayLike, low: float = 0, high: float = 1):
        if checks.is_traced((low, high)):
            raise InputError("low and high cannot be traced; give them as plain numbers.")
        self.low, self.high = float(checks.number("low", low)), float(checks.number("high", high))
        if self.low >= self.high:
            raise InputError(f"low must be below high, but they are {low:g} and {high:g}.")
        self.means = checked_means(means, self.low, self.high)
        concentration = checks.numbers("concentration", concentration, 0, strict=True)
        self.concentration = like_means("concentration", concentration, self.means)

    @property
    def support(self) -> tuple[float, float]:  # type: ignore[override]
        """The least and the greatest outcome."""
        return self.low, self.high

    def sample_arms(
        self, key: PRNGKeyArray, t: Int[Array, ""], arms: Int[Array, " slots"] | None
    ) -> Float[Array, " slots"]:
        means, width = lanes.pick(self.means_at(t), arms), self.high - self.low
        concentration = lanes.pick(self.concentration, arms)
        a = concentration * ((means - self.low) / width)
        b = concentration * ((self.high - means) / width)
        varies = (a > 0) & (b > 0)
        unit = random.beta(key, jnp.where(varies, a, 1), jnp.where(varies, b, 1), at=arms)
        return jnp.where(varies, jnp.minimum(self.low + width * unit, self.high), means)

    @property
    def deviation(self) -> Float[Array, "*instances arms"]:
        return (
            (self.means - self.low) * (self.high - self.means) / (self.concentration + 1)
        ) ** 0.5

    def minus(self, origin: Float[np.ndarray, "*instances 1"]) -> Outcomes | None:
        # All instances share the ends of the range, so they must share the origin.
        if np.ptp(origin) or not is_unchanged(self, Beta, "sample", "sample_arms", "means_at"):
            return None
        by = origin.flat[0]
        return Beta(self.means - by, self.concentration, self.low - by, self.high - by)
