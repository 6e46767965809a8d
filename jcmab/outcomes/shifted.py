"""Outcomes less a constant, for those that cannot work that out before they are rounded."""

from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jcmab.outcomes.base import Outcomes, OutcomesByArm, draw, per_instance


class Shifted(OutcomesByArm):
    """Draws from `inner` in float32, and then subtracts `origin`."""

    inner: Outcomes
    origin: Float[Array, "*instances 1"] = per_instance()

    @property  # type: ignore[misc]
    def means(self) -> Float[Array, "*instances arms"]:  # type: ignore[override]
        return self.inner.means - self.origin

    def sample_arms(
        self, key: PRNGKeyArray, t: Int[Array, ""], arms: Int[Array, " slots"] | None
    ) -> Float[Array, " slots"]:
        return draw(self.inner, key, t, arms) - self.origin[0]


class MovingShifted(Shifted):
    """`Shifted`, for means that change."""

    stationary = False

    def means_at(self, t: Int[Array, ""]) -> Float[Array, " arms"]:
        return self.inner.means_at(t) - self.origin

    def changes_at(self, t: Int[Array, ""]) -> Bool[Array, ""]:
        return self.inner.changes_at(t)
