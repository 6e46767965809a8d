"""Exploration schedules y(t). CUCB's radius is sqrt(y(t) / (2 T)); its bounds read the same y."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jcmab.core import checks
from jcmab.core.errors import InputError, unknown_name
from jcmab.core.parts import Part
from jcmab.core.tracing import with_own_constants

__all__ = ["Custom", "LnLn", "Logarithmic", "Schedule", "Standard", "Zeta"]


class Schedule(Part):
    """A function y of the round t, which counts from 1."""

    @abstractmethod
    def __call__(self, t: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """y(t)."""


class Standard(Schedule):
    """y(t) = 3 ln t, the schedule of Theorem 1 of Chen, Wang and Yuan (2013)."""

    def __call__(self, t: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return 3 * jnp.log(t)


class Zeta(Schedule):
    """y(t) = (1 + c) ln t, for c > 1."""

    c: Float[Array, ""]

    def __init__(self, c: float):
        self.c = checks.number("c", c, low=1, strict=True)

    def __call__(self, t: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return (1 + self.c) * jnp.log(t)


class LnLn(Schedule):
    """y(t) = 2 ln t + ln ln max(t, e)."""

    def __call__(self, t: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return 2 * jnp.log(t) + jnp.log(jnp.maximum(jnp.log(t), 1))


class Logarithmic(Schedule):
    """y(t) = scale ln max(t - delay, 1).

    `Logarithmic(3, delay=1)` makes CUCB into CombUCB1 and CascadeUCB1, and
    `Logarithmic(2 * (K + 1))` makes it into LLR for actions of at most K arms.
    """

    scale: Float[Array, ""]
    delay: Float[Array, ""]

    def __init__(self, scale: float, delay: float = 0):
        self.scale = checks.number("scale", scale, low=0)
        self.delay = checks.number("delay", delay, low=0)

    def __call__(self, t: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return self.scale * jnp.log(jnp.maximum(t - self.delay, 1))


class Custom(Schedule):
    """Any y(t), written with `jax.numpy`. Each new function is compiled afresh."""

    function: Callable[[Any], Any] = eqx.field(static=True)

    def __check_init__(self) -> None:
        try:
            jax.eval_shape(with_own_constants(self.function), jax.ShapeDtypeStruct((), jnp.float32))
        except jax.errors.JAXTypeError as error:
            raise InputError(
                "A schedule is compiled, so write it with jax.numpy: jnp.log for math.log or "
                "np.log, and jnp.where for if."
            ) from error

    def __call__(self, t: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return self.function(t)


def level_at(schedule: Callable[[Any], Any], t: Any) -> Float[Array, "*shape"]:
    """y(t), but never below 0, as every confidence radius and bound reads it."""
    return jnp.maximum(schedule(t), 0)


def as_schedule(schedule: Any) -> Schedule:
    """A schedule from itself, from a function of t, or from the name "standard" or "lnln"."""
    named = {"standard": Standard, "lnln": LnLn}
    if isinstance(schedule, Schedule):
        return schedule
    if isinstance(schedule, str):
        if schedule.lower() == "zeta":
            raise InputError("The zeta schedule needs its constant: use Zeta(c), with c > 1.")
        if schedule.lower() not in named:
            raise unknown_name("schedule", schedule, named)
        return named[schedule.lower()]()
    if isinstance(schedule, type) or not callable(schedule):
        raise InputError(
            f"schedule must be like Zeta(c=1.5), or a function of t, not {schedule!r}."
        )
    return Custom(schedule)
