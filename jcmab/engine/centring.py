"""Centring and scaling on the host, in float64, where float32 would lose what tells arms apart.

Outcomes that lie far from 0 are drawn less an origin. Ordinary problems are left as they are.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.oracles import ExactOracle
from jcmab.outcomes import Outcomes
from jcmab.outcomes.shifted import MovingShifted, Shifted
from jcmab.policies import Policy
from jcmab.policies.scales import span_of
from jcmab.problem import Problem
from jcmab.structures import Linear

_FAR = 2.0**8
"""Numbers this many times their spread from 0 have lost a third of their float32 digits."""
_TIED = 2.0**-48
"""Means this close, relatively, differ by float64 rounding alone."""
_INDEX_REACH = 64
"""Finite indices are taken to lie within this many spreads of each other."""
_LEAST, _GREATEST = 2.0**-110, 2.0**127
"""The sizes between which float32 holds a mean's digits, and a run's total."""


class Scale(NamedTuple):
    """The fields of a policy's `Task` that were worked out on the host, for one instance."""

    span: tuple[Float[Array, ""], Float[Array, ""]]
    origin: Float[Array, ""] | None
    oracle_offset: Float[Array, ""] | None


class Centring:
    """Where the outcomes of each instance of a problem lie.

    Attributes:
        origin: What is subtracted from each instance's outcomes; None if nothing is.
        outcomes: The outcomes less the origin.
        origin_cancels: Whether the origin adds the same to the reward of every action.
    """

    def __init__(self, problem: Problem, horizon: int):
        self._problem, self.outcomes = problem, problem.outcomes
        self.origin: Float[np.ndarray, " instances"] | None = None
        structure, outcomes = problem.structure, problem.outcomes
        self._is_exact = all(
            isinstance(oracle, ExactOracle)
            for oracle in (problem.reliable_oracle, problem.reference)
        )
        self._applies = (
            structure.is_additive and not outcomes.binary and not checks.is_traced(problem)
        )
        self.origin_cancels = self._applies and self._is_exact and structure.equal_totals
        if not self._applies:
            return
        means = np.asarray(outcomes.all_means, np.float64)
        rows = (-1, outcomes.num_instances, outcomes.num_arms)
        deviation = np.broadcast_to(outcomes.deviation, means.shape).reshape(rows)
        means = means.reshape(rows)
        self._size = (np.abs(means) + deviation).max(axis=(0, 2))
        self._spread = np.ptp(means, axis=(0, 2)) + 2 * deviation.max(axis=(0, 2))
        _check_size(self._size, horizon * getattr(structure, "max_size", structure.num_arms))
        is_far = (self._size > _FAR * self._spread) & (self._spread > _TIED * self._size)
        if is_far.any():
            self.origin, self.outcomes = self._centred(np.where(is_far, means.min(axis=(0, 2)), 0))

    def _centred(self, origin: np.ndarray) -> tuple[np.ndarray, Outcomes]:
        outcomes = self._problem.outcomes
        column = (*np.shape(outcomes.means)[:-1], 1)
        low = outcomes.support[0]
        if np.isfinite(low) and (np.abs(origin - low) < _FAR * self._spread).all():
            origin = np.full_like(origin, low)
        if (exact := outcomes.minus(origin.reshape(column))) is not None:
            return origin, exact
        origin = origin.astype(np.float32).astype(np.float64)
        is_lost = np.spacing(np.abs(origin).astype(np.float32)) > self._spread / 2
        if (is_lost := is_lost & (origin != 0)).any():
            raise InputError(
                f"{type(outcomes).__name__} draws outcomes near {origin[is_lost][0]:.6g} that "
                f"differ by about {self._spread[is_lost][0]:.3g}, which float32 cannot tell apart. "
                "Subtract that offset from the means, or define `minus` in the class."
            )
        kind: Any = Shifted if outcomes.stationary else MovingShifted
        return origin, kind(outcomes, origin.reshape(column))

    def scale_for(self, policy: Policy) -> Scale | None:
        """The policy's scale on each instance, stacked; None where its own `task` will do."""
        if not self._applies:
            return None
        structure, span = self._problem.structure, span_of(policy)
        origin: Any = np.zeros_like(self._size) if self.origin is None else self.origin
        arrays = checks.array_module(policy)
        width: Any
        if span is None and policy.assumes == "nothing":
            # Costs become 1 - cost, which would round small ones away.
            is_small = structure.minimize & (self._size > 0) & (self._size < 1 / _FAR)
            size = np.where(origin != 0, self._spread, np.where(is_small, self._size, 1))
            low, width = 0 * origin, 2 ** np.ceil(np.log2(size))
            is_ordinary = not is_small.any()
        else:
            start, width = span or (0, 1)
            is_ordinary = checks.is_traced(policy) or _LEAST < width**2 > (start / _FAR) ** 2
            # A variance says nothing of where outcomes lie, so their zero may move.
            is_free = (policy.variance is not None) & (np.abs(origin) > _FAR * width)
            low, width = arrays.where(is_free, 0, start - origin), width + 0 * origin
        if self.origin is None:
            return None if is_ordinary else Scale((low, width), None, None)
        if self.origin_cancels:
            return Scale((low, width), origin, None)
        offset = origin
        if self._is_exact and isinstance(structure, Linear) and structure.arm_weights is None:
            # Past this, a larger offset changes no comparison: the size of an action decides.
            ample = _INDEX_REACH * structure.max_size * arrays.maximum(self._spread, width)
            offset = arrays.clip(origin, -ample, ample)
        return Scale((low, width), origin, offset)


def _check_size(size: Float[np.ndarray, " instances"], terms: Any) -> None:
    unfit = ((size > 0) & (size < _LEAST)) | (size * float(terms) > _GREATEST)
    if unfit.any():
        raise InputError(
            f"Outcomes of about {size[unfit][0]:.3g}, or their sums over a run, lie outside the "
            "range of float32. Give them in another unit."
        )
