"""The smoothness f of a reward: means that move by at most x move it by at most f(x)."""

from jaxtyping import Array, Float

from jcmab.core import checks
from jcmab.core.parts import Part


class Power(Part):
    """The smoothness f(x) = gamma x^omega, with gamma > 0 and 0 < omega <= 1."""

    gamma: Float[Array, ""]
    omega: Float[Array, ""]

    def __init__(self, gamma: float, omega: float = 1.0):
        self.gamma = checks.number("gamma", gamma, low=0, strict=True)
        self.omega = checks.number("omega", checks.number("omega", omega, 0, strict=True), 0, 1)

    def __call__(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """f(x)."""
        return self.gamma * x**self.omega
