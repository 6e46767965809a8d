"""The interface of the arms' hidden distribution."""

import dataclasses
import math
from abc import abstractmethod
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from jcmab import lanes
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.parts import Part
from jcmab.core.subclasses import is_current, is_unchanged

_PER_INSTANCE = "per_instance"


def per_instance(**options: Any) -> Any:
    """Declares a field of your outcomes whose arrays have a row for each instance, as `means` has.

    Steps see one row. `options` go to `equinox.field`.
    """
    return eqx.field(metadata={_PER_INSTANCE: True}, **options)


def shared(**options: Any) -> Any:
    """Declares a field of your outcomes that all instances share, whatever its shape.

    `options` go to `equinox.field`.
    """
    return eqx.field(metadata={_PER_INSTANCE: False}, **options)


class Outcomes(Part):
    """The distribution of the arms. A subclass has a field `means` and a method `sample`.

    `means` has shape (arms,) or (instances, arms), and the engine hands the steps one instance at
    a time. Declare other fields that differ between instances with `per_instance()`.

    The class attributes default to promising nothing. Override those that you can promise.
    """

    means: eqx.AbstractVar[Float[Array, "*instances arms"]]

    support = (-math.inf, math.inf)
    """The least and the greatest outcome."""
    binary = False
    """Whether outcomes are 0 or 1. `sample` then returns booleans."""
    independent = False
    """Whether the arms are independent within a round."""
    stationary = True
    """Whether the means stay the same. If not, override `means_at` and `changes_at`."""
    max_changes = 2**31
    """How often they change at most. With traced means, it decides how well optima are sought."""

    def __check_init__(self) -> None:
        if self.stationary and not is_unchanged(self, Outcomes, "means_at"):
            raise InputError(
                f"{type(self).__name__} defines means_at, but says that its means stay the same. "
                "Set `stationary = False` in the class, or remove means_at."
            )

    @abstractmethod
    def sample(self, key: PRNGKeyArray, t: Int[Array, ""]) -> Shaped[Array, " arms"]:
        """Every arm's outcome in round `t`, which counts from 1."""

    def sample_arms(
        self, key: PRNGKeyArray, t: Int[Array, ""], arms: Int[Array, " slots"] | None
    ) -> Shaped[Array, " slots"]:
        """`sample(key, t)[arms]`, or all of it for None. Override it to skip the other arms."""
        return lanes.pick(self.sample(key, t), arms)

    def means_at(self, t: Int[Array, ""]) -> Float[Array, " arms"]:
        """The means in round `t`."""
        return self.means

    def changes_at(self, t: Int[Array, ""]) -> Bool[Array, ""]:
        """Whether the means in round `t` may differ from those of the round before."""
        return jnp.asarray(not self.stationary)

    @property
    def all_means(self) -> Float[Array, "... arms"]:
        """Means between which those of every round lie, to check against a structure's range."""
        return self.means

    @property
    def deviation(self) -> Any:
        """Roughly how far outcomes lie from their means, in a shape that fits `all_means`.

        By default it is the width of `support`, or 0 if that has no ends.
        """
        width = self.support[1] - self.support[0]
        return width if math.isfinite(width) else 0.0

    def minus(self, origin: Float[np.ndarray, "*instances 1"]) -> "Outcomes | None":
        """The distribution of outcome - `origin`, worked out in float64; None if it cannot be.

        Outcomes that lie far from 0 are drawn from it, so that float32 keeps their differences.
        """
        return None

    @property
    def num_arms(self) -> int:
        """How many arms there are."""
        return np.shape(self.means)[-1]

    @property
    def num_instances(self) -> int:
        """How many instances there are; 1 if `means` is a single row."""
        return math.prod(np.shape(self.means)[:-1])

    def instance(self, index: Any) -> Self:
        """The outcomes of one instance, or a row for each of an array of instances."""
        own, common = split_by_instance(self)
        return eqx.combine(jax.tree.map(lambda rows: rows[index], own), common)


class OutcomesByArm(Outcomes):
    """Outcomes that can draw a few arms without drawing the rest."""

    def sample(self, key: PRNGKeyArray, t: Int[Array, ""]) -> Shaped[Array, " arms"]:
        return self.sample_arms(key, t, None)

    @abstractmethod
    def sample_arms(
        self, key: PRNGKeyArray, t: Int[Array, ""], arms: Int[Array, " slots"] | None
    ) -> Shaped[Array, " slots"]:
        """The outcomes of `arms`, or of all for None. No outcome depends on which are asked for."""


def draw(
    outcomes: Outcomes, key: PRNGKeyArray, t: Int[Array, ""], arms: Int[Array, " slots"] | None
) -> Shaped[Array, " slots"]:
    """The outcomes of `arms` in round `t`, in the type that feedback has."""
    # An inherited `sample_arms` knows nothing of a subclass's own `sample`.
    kind = type(outcomes) if is_current(outcomes, "sample_arms", "sample") else Outcomes
    values = kind.sample_arms(outcomes, key, t, arms)
    return values.astype(bool if outcomes.binary else jnp.float32)


def with_means_less(outcomes: Outcomes, kind: type, origin: np.ndarray) -> Outcomes | None:
    """`Outcomes.minus` for a `kind` that draws its means plus noise."""
    if not is_unchanged(outcomes, kind, "sample", "sample_arms", "means_at"):
        return None
    return eqx.tree_at(lambda part: part.means, outcomes, outcomes.means - origin)


def split_by_instance(outcomes: Outcomes) -> tuple[Outcomes, Outcomes]:
    """The arrays of single instances, always with a first axis of instances, and the shared rest.

    Each half has None in place of the other's arrays.
    """
    own, common = eqx.partition(outcomes, _belongs_to_instances(outcomes))
    if np.ndim(outcomes.means) == 1:
        own = jax.tree.map(lambda x: checks.array_module(x).asarray(x)[None], own)
    return own, common


def _belongs_to_instances(outcomes: Outcomes) -> Any:
    """`outcomes` with a flag for each array. What is undeclared and could be either is refused."""
    shape, kind = np.shape(outcomes.means), type(outcomes).__name__
    declared = {f.name: f.metadata.get(_PER_INSTANCE) for f in dataclasses.fields(outcomes)}

    def flags(path: Any, value: Any) -> Any:
        name = path[0].name
        is_own = True if name == "means" else declared[name]
        if isinstance(value, Outcomes):
            if is_own is not False and np.shape(value.means)[:-1] == shape[:-1]:
                return _belongs_to_instances(value)
            return jax.tree.map(lambda _: False, value)
        if is_own is None and len(shape) > 1 and np.shape(value) == shape:
            raise InputError(
                f"{kind}.{name} has the shape of the means, {shape}, so it may hold a row for each "
                f"instance or be one table for all. Declare it in the class: `{name}: np.ndarray = "
                "jc.outcomes.per_instance()`, or `= jc.outcomes.shared()`."
            )
        if is_own and np.shape(value)[: len(shape) - 1] != shape[:-1]:
            raise InputError(
                f"{kind}.{name} is declared per instance, but has the shape {np.shape(value)}. "
                f"Give it a row for each of the {shape[0]} instances."
            )
        return bool(is_own)

    def is_inner(value: Any) -> bool:
        return value is not outcomes and isinstance(value, Outcomes)

    return jax.tree.map_with_path(flags, outcomes, is_leaf=is_inner)


def checked_means(
    means: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> Float[Array, "*instances arms"]:
    """`means` as an array of shape (arms,) or (instances, arms) within the range."""
    means = checks.numbers("means", means, low, high, strict=strict)
    if means.ndim not in (1, 2) or means.size == 0:
        raise InputError(
            f"means must have shape (arms,) or (instances, arms), not {means.shape}: "
            "give one mean for each arm."
        )
    return means


def like_means(name: str, values: Any, means: Any) -> Float[Array, "*instances arms"]:
    """`values`, given once, for each arm or for each instance and arm, in the shape of `means`."""
    try:
        return checks.array_module(values).broadcast_to(values, means.shape)
    except ValueError:
        raise InputError(
            f"{name} has shape {values.shape} and means has shape {means.shape}. "
            f"Give one {name}, or one for each arm."
        ) from None
