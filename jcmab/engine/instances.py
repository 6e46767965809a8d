"""A problem's instances, solved once on the host and in float64, before any run is played."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.precision import single_precision
from jcmab.core.programs import jit
from jcmab.core.user_code import holds_user_code
from jcmab.engine.centring import Centring
from jcmab.engine.phases import first_rounds, means_of_phases
from jcmab.engine.scoring import Solution
from jcmab.outcomes.shifted import Shifted
from jcmab.problem import Problem
from jcmab.structures.base import signed

_MOST_MEANS = 2**23
"""Phases times instances times arms, beyond which the loop itself searches as the means change."""
_LONG_HORIZON = 10**6
"""From here on, gaps of 1e-4, which rounding moves by 0.05%, make up much of the regret."""
_CLOSE, _VERY_CLOSE = 2.0**-13, 2.0**-20
"""Means need their residues if a quarter of them, or any two, are this close, relatively."""


class Phases(NamedTuple):
    """The solutions of a problem whose means change."""

    first_rounds: Int[Array, " phases"]
    solutions: Solution
    """With first axes of phases and instances."""


class Instances:
    """What the loop and the results need to know of a problem.

    Attributes:
        problem: The user's problem, with the search for the optimum that its changes allow.
        cast: What the loop plays: that problem, centred and in float32.
        first_rounds: The round in which each phase begins; None if the loop finds their optima.
    """

    def __init__(self, problem: Problem, baseline: str, horizon: int):
        outcomes, self.baseline, self.horizon = problem.outcomes, baseline, horizon
        self.first_rounds = None
        if not checks.is_traced(problem):
            limit = max(_MOST_MEANS, np.size(outcomes.all_means)) // np.size(outcomes.means)
            self.first_rounds = first_rounds(outcomes, horizon, limit)
        if self.first_rounds is None:
            searches = 1 if outcomes.stationary else min(outcomes.max_changes + 1, horizon)
        else:
            searches = len(self.first_rounds)
        self.problem = problem.for_searches(searches)
        self.centring = Centring(self.problem, horizon)
        self.cast = single_precision(self.problem.with_outcomes(self.centring.outcomes))
        if self.first_rounds is None and self.scores_origin:
            raise InputError(
                "These means change too often to be solved in float64, and float32 cannot tell "
                "them apart, as they lie far from 0 and actions differ in size. Use fewer rounds "
                "or instances, or Switching."
            )

    @property
    def searches_in_loop(self) -> bool:
        """Whether the loop finds the optimum anew whenever the means change."""
        return self.first_rounds is None and not self.problem.outcomes.stationary

    @property
    def scores_origin(self) -> bool:
        """Whether gaps are worked out with the origin, as it does not cancel."""
        return self.centring.origin is not None and not self.centring.origin_cancels

    @cached_property
    def first(self) -> Solution:
        """The solution of round 1 for each instance, stacked."""
        if checks.is_traced(self.problem):
            return _search(self.cast, self.baseline)
        return jax.tree.map(lambda rows: rows[0], self._solutions)

    @cached_property
    def first_shapes(self) -> Solution:
        """The shapes of `first`. A slow search is put off, to run while the loop compiles."""
        structure = self.cast.structure
        if structure.is_additive or holds_user_code(self.problem):
            return self.first
        action = _random_action.eval_shape(structure)
        rows = jax.tree.map(lambda x: jax.ShapeDtypeStruct((1, *x.shape), x.dtype), action)
        count, number = 1 + (self.baseline == "oracle"), jax.ShapeDtypeStruct((1,), np.float32)
        estimates: Any = (number,) * count if structure.reward_is_estimate else None
        return Solution(*[rows] * count)._replace(estimates=estimates)

    @property
    def phases(self) -> Phases | None:
        """The table in which the loop looks up each phase's solution, if there is one."""
        if self.problem.outcomes.stationary or self.first_rounds is None:
            return None
        return Phases(self.first_rounds, self._solutions)  # type: ignore[arg-type]

    @cached_property
    def optimum(self) -> Float[np.ndarray, " instances"]:
        """Each instance's optimum in round 1."""
        return self._reward_of(0)

    @cached_property
    def lead(self) -> Float[np.ndarray, " instances"]:
        """How much better that optimum is than the baseline."""
        if self.first.answer is None:
            return np.zeros_like(self.optimum)
        return signed(self.problem.structure, self.optimum - self._reward_of(1))

    @cached_property
    def cancelled(self) -> Float[np.ndarray, " instances"]:
        """What an origin that cancels adds to the reward of every action."""
        origin = self.centring.origin
        if origin is None or self.scores_origin:
            return np.zeros(self.problem.outcomes.num_instances)
        return origin * self.problem.rewards(self.first.best, np.ones_like(self._means[0]))

    def _reward_of(self, which: int) -> Float[np.ndarray, " instances"]:
        if self.first.estimates:
            return np.asarray(self.first.estimates[which], np.float64)
        return self.problem.rewards(self.first[which], self._means[0])

    @cached_property
    def _rounds(self) -> Int[np.ndarray, " phases"]:
        return np.ones(1, np.int32) if self.first_rounds is None else self.first_rounds

    @cached_property
    def _means(self) -> Float[np.ndarray, "phases instances arms"]:
        return means_of_phases(self.problem.outcomes, self._rounds, np.float64)

    @cached_property
    def _solutions(self) -> Solution:
        problem, means = self.problem, self._means
        rows = means.reshape(-1, means.shape[-1])
        actions = [problem.best_actions(rows)]
        if self.baseline == "oracle":
            actions.append(problem.best_actions(rows, problem.reliable_oracle))
        solution = Solution(*actions)._replace(residue=self._residues())
        if problem.structure.reward_is_estimate:
            estimates: Any = tuple(problem.rewards(action, rows) for action in actions)
            solution = solution._replace(estimates=estimates)
        shape = means.shape[:2]
        return jax.tree.map(lambda x: x.reshape(shape + x.shape[1:]), single_precision(solution))

    def _residues(self) -> Any:
        """What float32 rounds off the means of a sum, or None if that cannot matter."""
        structure = self.problem.structure
        origin = self.centring.origin if self.scores_origin else None
        if not structure.is_additive or self.searches_in_loop:
            return None
        exact = self._means
        if self.centring.origin is not None and origin is None:
            exact = exact - self.centring.origin[:, None]
        is_long = self.horizon >= _LONG_HORIZON and self.problem.outcomes.stationary
        weights = structure.arm_weights
        terms = exact if weights is None else exact * weights
        is_rounded_first = origin is not None or isinstance(self.centring.outcomes, Shifted)
        if not (is_long or is_rounded_first or _has_close_values(terms)):
            return None
        rounded = means_of_phases(self.centring.outcomes, self._rounds, np.float32)
        if origin is not None:
            rounded = rounded + origin[:, None].astype(np.float32)
        if weights is None:
            return (exact - rounded).reshape(-1, structure.num_arms)
        lost = terms - rounded * np.asarray(weights, np.float32)
        return (lost / np.where(weights > 0, weights, 1)).reshape(-1, structure.num_arms)


def _has_close_values(means: Float[np.ndarray, "... arms"]) -> bool:
    """Whether some row holds distinct values whose differences float32 would blur."""
    steps, size = np.diff(np.sort(means), axis=-1), np.abs(means).max(axis=-1, keepdims=True)
    distinct = steps > 2.0**-48 * size
    close = (distinct & (steps < _CLOSE * size)).sum(axis=-1)
    is_crowded = (close > 0) & (4 * close >= distinct.sum(axis=-1))
    return bool(is_crowded.any() or (distinct & (steps < _VERY_CLOSE * size)).any())


@jit
def _random_action(structure: Any) -> Any:
    return structure.random_action(jax.random.key(0, impl="threefry2x32"))


@partial(jit, static_argnums=1)
def _search(problem: Problem, baseline: str) -> Solution:
    return problem.map_instances(lambda means: Solution.search(problem, baseline, means))
