"""Outcomes that change over the rounds. Regret is then measured against each round's optimum."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, Shaped

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.parts import Derived
from jcmab.core.user_code import is_ours
from jcmab.outcomes.base import (
    Outcomes,
    OutcomesByArm,
    draw,
    per_instance,
    shared,
    split_by_instance,
)


class _Phased(OutcomesByArm):
    """Phases of one kind, stacked, so that a round looks its phase up and all runs share them."""

    means: Float[Array, "*instances arms"]
    """The means of round 1."""
    support: tuple[float, float] = eqx.field(static=True)
    binary: bool = eqx.field(static=True)
    independent: bool = eqx.field(static=True)
    row: Int[Array, "*instances"] = per_instance()
    """Each instance's number."""
    own_arrays: Outcomes = shared()
    """The phases' arrays that differ between instances, as (phases, instances, ...)."""
    shared_arrays: Outcomes = shared()
    """Their other arrays, with a first axis of phases."""
    at: Int[Array, " changes"] = shared()

    stationary = False

    def __init__(self, phases: Sequence[Outcomes], at: ArrayLike):
        phases = _checked_phases(phases)
        self.at = self._checked_at(at, phases)
        arrays = checks.array_module(phases)
        first = phases[0]
        self.means = arrays.array(first.means)
        self.row = np.arange(first.num_instances, dtype=np.int32).reshape(self.means.shape[:-1])  # type: ignore[assignment]
        self.own_arrays, self.shared_arrays = jax.tree.map(
            lambda *leaves: arrays.stack(leaves), *map(split_by_instance, phases)
        )
        lows, highs = zip(*(phase.support for phase in phases), strict=True)
        self.support = (float(min(lows)), float(max(highs)))
        self.binary = all(phase.binary for phase in phases)
        self.independent = all(phase.independent for phase in phases)

    @abstractmethod
    def _checked_at(self, at: Any, phases: list[Outcomes]) -> Int[Array, " changes"]:
        """`at` as integers, if it fits the phases."""

    @abstractmethod
    def in_round(self, t: Int[Array, ""]) -> Outcomes:
        """The distribution of round `t`."""

    def sample_arms(
        self, key: PRNGKeyArray, t: Int[Array, ""], arms: Int[Array, " slots"] | None
    ) -> Shaped[Array, " slots"]:
        return draw(self.in_round(t), key, t, arms)

    def means_at(self, t: Int[Array, ""]) -> Float[Array, " arms"]:
        return self.in_round(t).means

    @property
    def deviation(self) -> Float[np.ndarray, "phases *instances arms"]:
        return np.stack([np.broadcast_to(p.deviation, self.means.shape) for p in self.phases])

    def minus(self, origin: Float[np.ndarray, "*instances 1"]) -> Outcomes | None:
        phases: list[Any] = [phase.minus(origin) for phase in self.phases]
        if any(phase is None for phase in phases) or not is_ours(type(self)):
            return None
        return type(self)(phases, self.at)

    @property
    def phases(self) -> list[Outcomes]:
        """The phases as they were given."""
        count = len(jax.tree.leaves(self.own_arrays)[0])
        return [self._phase(number) for number in range(count)]

    @property
    def all_means(self) -> Float[Array, "phases *instances arms"]:
        return np.stack([phase.means for phase in self.phases])  # type: ignore[return-value]

    def _phase(self, number: Any) -> Outcomes:
        arrays = checks.array_module(self) if isinstance(number, int) else jnp

        def own_rows(table: Array) -> Array:
            # A single instance is the same for all runs, which then share the work on its means.
            if len(table) == 1:
                return table.reshape((*self.row.shape, *table.shape[1:]))
            return table[self.row]

        own, common = jax.tree.map(
            lambda x: arrays.asarray(x)[number], (self.own_arrays, self.shared_arrays)
        )
        return eqx.combine(jax.tree.map(own_rows, own), common)

    def _passed(self, t: Int[Array, ""]) -> Int[Array, ""]:
        """How many rounds of `at` have come by round `t`."""
        return jnp.searchsorted(self.at, t, side="right", method="scan_unrolled")


class Switching(_Phased):
    """Outcomes that switch abruptly from one phase to the next.

    `Switching([Bernoulli(a), Bernoulli(b)], at=[501])` has means a for 500 rounds, and then b.

    Args:
        phases: Outcomes of one kind, with the same numbers of arms and instances.
        at: The first round of each phase after the first, ascending. Rounds count from 1.
    """

    def _checked_at(self, at: Any, phases: list[Outcomes]) -> Int[Array, " changes"]:
        return _checked_rounds(at, len(phases) - 1, 2, "each phase after the first")

    @Derived
    def max_changes(self) -> int:
        return len(self.at)

    def in_round(self, t: Int[Array, ""]) -> Outcomes:
        return self._phase(self._passed(t))

    def changes_at(self, t: Int[Array, ""]) -> Bool[Array, ""]:
        return self._passed(t) != self._passed(t - 1)


class Drifting(_Phased):
    """Outcomes whose means, and other parameters, move linearly from one phase to the next.

    `Drifting([Bernoulli(a), Bernoulli(b)], at=[1, 1000])` has means a in round 1 and b from round
    1000 on. Many phases trace any curve, such as a sine wave.

    Args:
        phases: Outcomes of one kind, with the same numbers of arms and instances.
        at: The round in which each phase holds exactly, ascending. Nothing moves before the first
            or after the last.
    """

    def _checked_at(self, at: Any, phases: list[Outcomes]) -> Int[Array, " changes"]:
        if not checks.is_traced(phases):
            for earlier, later in pairwise(phases):
                _check_can_drift(earlier, later)
        return _checked_rounds(at, len(phases), 1, "each phase")

    def in_round(self, t: Int[Array, ""]) -> Outcomes:
        at, passed = jnp.asarray(self.at), self._passed(t)
        earlier, later = jnp.maximum(passed - 1, 0), jnp.minimum(passed, len(at) - 1)

        def between(start: Array, end: Array) -> Array:
            if start.dtype.kind != "f":
                return start
            length = jnp.maximum(at[later] - at[earlier], 1)
            share = (t - at[earlier]).astype(start.dtype) / length.astype(start.dtype)
            moved = start + share * (end - start)
            return jnp.clip(moved, jnp.minimum(start, end), jnp.maximum(start, end))

        return jax.tree.map(between, self._phase(earlier), self._phase(later))

    def changes_at(self, t: Int[Array, ""]) -> Bool[Array, ""]:
        return jnp.asarray((self.at[0] < t) & (t <= self.at[-1]))


def _checked_phases(phases: Any) -> list[Outcomes]:
    if not isinstance(phases, Sequence) or not all(isinstance(p, Outcomes) for p in phases):
        raise InputError(
            f"phases must be a list of outcomes, such as [Bernoulli(a), Bernoulli(b)], not "
            f"{phases!r:.60}."
        )
    if len(phases) < 2:
        raise InputError("Give at least two phases; outcomes that never change need no wrapper.")
    layout = _layout(phases[0])
    for number, phase in enumerate(phases):
        if not phase.stationary:
            raise InputError(f"Phase {number} changes by itself. List its phases with the others.")
        if _layout(phase) != layout:
            raise InputError(
                f"Phase {number} is {_summary(phase)}, and phase 0 is {_summary(phases[0])}. "
                "Give all phases the same kind, settings and shapes."
            )
    return list(phases)


def _layout(phase: Outcomes) -> tuple[Any, list[tuple[int, ...]]]:
    leaves, tree = jax.tree.flatten(phase)
    return tree, [np.shape(leaf) for leaf in leaves]


def _summary(phase: Outcomes) -> str:
    return f"{type(phase).__name__} with shapes {', '.join(map(str, _layout(phase)[1]))}"


def _checked_rounds(at: Any, count: int, first: int, which: str) -> Any:
    rounds = checks.numbers("at", at, first, 2**31 - 1)
    if rounds.ndim > 1 or rounds.size != count:
        raise InputError(f"at must list one round for {which}: {count} here, not {rounds.size}.")
    rounds = rounds.reshape(count)
    if not checks.is_traced(rounds) and ((rounds % 1).any() or (np.diff(rounds) <= 0).any()):
        raise InputError(f"at must be whole rounds in ascending order, not {at!r:.60}.")
    return rounds.astype(np.int32)


def _check_can_drift(earlier: Outcomes, later: Outcomes) -> None:
    """Refuse phases whose halfway point is not what their own constructor makes of it."""
    starts, ends = jax.tree.leaves(earlier), jax.tree.leaves(later)
    if len(starts) == 1:
        return
    name = type(earlier).__name__

    def halfway(start: Any, end: Any) -> Any:
        if np.asarray(start).dtype.kind == "f":
            return (start + end) / 2
        if not np.array_equal(start, end):
            raise InputError(f"Whole-number arrays of {name} cannot drift. Use floats.")
        return start

    middle = jax.tree.unflatten(jax.tree.structure(earlier), map(halfway, starts, ends))
    try:
        rebuilt = type(middle)(**middle.arguments())
    except TypeError as error:
        raise InputError(
            f"To drift, {name} must keep each constructor argument in a field of the same name."
        ) from error
    pairs = zip(jax.tree.leaves(middle), jax.tree.leaves(rebuilt), strict=True)
    if not all(np.allclose(*pair, rtol=1e-5, atol=1e-6) for pair in pairs):
        raise InputError(
            f"{name} keeps arrays that do not move linearly between these phases, such as the "
            "root of a correlation matrix. Keep those the same in all phases, or use Switching."
        )
