"""The interface of a policy."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self, TypeAlias

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jcmab import random
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.parts import Part
from jcmab.feedback.observations import Feedback
from jcmab.oracles.base import OracleState
from jcmab.outcomes import Outcomes
from jcmab.policies.tally import Tally
from jcmab.policies.task import Task
from jcmab.problem import Problem
from jcmab.structures.base import Action, Structure

State: TypeAlias = PyTree[Array]

# Far above the numbers that an oracle folds into the same key.
_INDEX_STREAM = 2**31 - 1


def _checked_range(ends: Any) -> Any:
    if ends is None:
        return None
    ends = checks.numbers("outcome_range", ends)
    if ends.shape != (2,) or not (checks.is_traced(ends) or ends[0] < ends[1]):
        raise InputError(f"outcome_range must be (low, high) with low < high, not {ends}.")
    return ends


def _checked_variance(variance: Any) -> Any:
    return None if variance is None else checks.number("variance", variance, 0, strict=True)


class Policy(Part):
    """A learner: three pure steps for one run. The round `t` counts from 1.

    Steps see outcomes on the unit scale of `Task`. Every policy takes these keywords:

    Args:
        outcome_range: The (low, high) that outcomes lie in; by default (0, 1).
        variance: For unbounded outcomes, their sub-Gaussian variance proxy.
    """

    outcome_range: Any = eqx.field(default=None, kw_only=True, converter=_checked_range)
    variance: Any = eqx.field(default=None, kw_only=True, converter=_checked_variance)

    assumes = "subgaussian"
    """What it needs to know of outcomes: "bounded" (a range), "subgaussian" (a range or a
    variance proxy) or "nothing"."""
    updates_unobserved_arms = False
    """Whether `update` is meant to change what it keeps on unobserved arms, as forgetting does."""

    @abstractmethod
    def init(self, task: Task) -> State:
        """The state before round 1. Its shapes and types must never change."""

    @abstractmethod
    def select(
        self, task: Task, state: State, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> tuple[State, Action]:
        """The action of round `t`."""

    @abstractmethod
    def update(
        self, task: Task, state: State, key: PRNGKeyArray, t: Int[Array, ""], feedback: Feedback
    ) -> State:
        """The state after the feedback of round `t`."""

    def check(self, structure: Structure) -> None:
        """Raise `InputError` for a structure that this policy cannot run on."""

    def for_structure(self, structure: Structure) -> Self:
        """This policy, ready for `structure`. The engine calls it once, before compiling.

        Override it to work out tables on the host. Runs share arrays of over two entries.
        """
        return self

    def working_bytes(self, structure: Structure) -> int:
        """Roughly the memory that a round needs for one run, besides the state and the oracle."""
        return 16 * structure.num_arms

    def task(self, problem: Problem, horizon: int) -> Task:
        """What this policy may know of `problem`. It refuses one that it would be wrong on."""
        self.check(problem.structure)
        self._check_scale(problem.outcomes)
        return self.unchecked_task(problem, horizon)

    def unchecked_task(self, problem: Problem, horizon: int) -> Task:
        """`task`, for the compiled loop, in which a check could not read traced numbers."""
        span = span_of(self)
        binary = problem.outcomes.binary and span is None
        return Task(problem.structure, problem.oracle, horizon, binary, span)

    def _check_scale(self, outcomes: Outcomes) -> None:
        name, kind = type(self).__name__, type(outcomes).__name__
        if self.variance is not None:
            if self.outcome_range is not None:
                raise InputError(f"Give {name} outcome_range or variance, not both.")
            if self.assumes == "bounded":
                raise InputError(
                    f"{name} needs bounded outcomes: give outcome_range, not variance."
                )
            return
        declared = declared_range(self)
        if self.assumes == "nothing" or checks.is_traced((declared, outcomes.support)):
            return
        low, high = outcomes.support
        if not range_holds(self, outcomes):
            remedy = f"Give it outcome_range=({low:g}, {high:g})."
            if high - low == float("inf"):
                remedy = "Give it variance=..., their variance proxy (std**2 for Gaussian)."
                if self.assumes == "bounded":
                    remedy = "Use a policy that takes a variance, such as CUCB."
                remedy += " If your own outcomes are bounded, set `support` in their class."
            raise InputError(
                f"{name} assumes outcomes from {declared[0]:g} to {declared[1]:g}, but {kind} "
                f"outcomes run from {low:g} to {high:g}. {remedy}"
            )


def checked_policy(policy: Any) -> Policy:
    """`policy`, if it is one."""
    return checks.instance("A policy", policy, Policy, "jc.policies.CUCB()")


def span_of(policy: Policy) -> tuple[Any, Any] | None:
    """The lower end and the width of the range that becomes [0, 1]; None if it is [0, 1]."""
    if policy.outcome_range is not None:
        return policy.outcome_range[0], policy.outcome_range[1] - policy.outcome_range[0]
    return None if policy.variance is None else (0 * policy.variance, 2 * policy.variance**0.5)


def declared_range(policy: Policy) -> Any:
    """The least and the greatest outcome that a policy without a variance assumes."""
    return (0, 1) if policy.outcome_range is None else policy.outcome_range


def range_holds(policy: Policy, outcomes: Outcomes) -> bool:
    """Whether all outcomes lie in `declared_range`, as far as float32 can tell."""
    (low, high), (least, most) = np.array([declared_range(policy), outcomes.support], np.float32)
    return low <= least and most <= high


class IndexState(NamedTuple):
    """The state of an `IndexPolicy`."""

    statistics: Any
    oracle: OracleState


class IndexPolicy(Policy):
    """A policy that plays the oracle's answer for an index of each arm. A subclass gives `index`.

    Its statistics are a `Tally`; override `init_statistics` and `observe` to keep others.
    """

    @abstractmethod
    def index(
        self, task: Task, statistics: Any, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> Float[Array, " arms"]:
        """Each arm's index in round `t`, on the unit scale. It may be infinite."""

    def init_statistics(self, task: Task) -> Any:
        """The statistics before round 1."""
        return Tally.empty(task)

    def observe(
        self, task: Task, statistics: Any, key: PRNGKeyArray, t: Int[Array, ""], feedback: Feedback
    ) -> Any:
        """The statistics after the feedback of round `t`."""
        return statistics.add(feedback)

    def init(self, task: Task) -> IndexState:
        return IndexState(self.init_statistics(task), task.init_oracle())

    def select(
        self, task: Task, state: IndexState, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> tuple[IndexState, Action]:
        # Only the index gets a derived key, which costs nothing where the index draws nothing.
        index = self.index(task, state.statistics, random.fold_in(key, _INDEX_STREAM), t)
        oracle, action = task.solve(state.oracle, key, index)
        return state._replace(oracle=oracle), action

    def update(
        self,
        task: Task,
        state: IndexState,
        key: PRNGKeyArray,
        t: Int[Array, ""],
        feedback: Feedback,
    ) -> IndexState:
        return state._replace(statistics=self.observe(task, state.statistics, key, t, feedback))
