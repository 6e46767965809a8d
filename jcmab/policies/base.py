"""The interface of a policy."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self, TypeAlias

import equinox as eqx
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jcmab import random
from jcmab.core.errors import InputError
from jcmab.core.parts import Part
from jcmab.feedback.observations import Feedback
from jcmab.oracles.base import OracleState
from jcmab.policies.scales import (
    check_scale,
    checked_range,
    checked_variance,
    declared_keyword,
    span_of,
)
from jcmab.policies.tally import Tally
from jcmab.policies.task import Task
from jcmab.problem import Problem
from jcmab.structures.base import Action, Structure

State: TypeAlias = PyTree[Array]

# Far above the numbers that an oracle folds into the same key.
_INDEX_STREAM = 2**31 - 1


class Policy(Part):
    """A learner: three pure steps for one run. The round `t` counts from 1.

    Policies in its fields are checked and prepared with it, and all share one scale.
    Steps see outcomes on the unit scale of `Task`. Every policy takes these keywords:

    Args:
        outcome_range: The (low, high) that outcomes lie in; by default (0, 1).
        variance: For unbounded outcomes, their sub-Gaussian variance proxy.
    """

    outcome_range: Any = eqx.field(default=None, kw_only=True, converter=checked_range)
    variance: Any = eqx.field(default=None, kw_only=True, converter=checked_variance)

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
        check_scale(self, problem.outcomes)
        return self.unchecked_task(problem, horizon)

    def unchecked_task(self, problem: Problem, horizon: int) -> Task:
        """`task`, for the compiled loop, in which a check could not read traced numbers."""
        span = span_of(self)
        binary = problem.outcomes.binary and span is None
        declares = declared_keyword(self)
        return Task(problem.structure, problem.oracle, horizon, binary, span, declares)


def require_own_scale(policy: Policy, task: Task) -> None:
    """Refuse a policy whose `outcome_range` or `variance` the engine has never seen."""
    if (keyword := declared_keyword(policy)) not in (None, task.declares):
        raise InputError(
            f"A {type(policy).__name__} with {keyword}=... runs inside a policy that knows nothing "
            "of that scale. Keep it in a field of that policy, and not in a static one."
        )


def index_key(select_key: PRNGKeyArray) -> PRNGKeyArray:
    """The key that `IndexPolicy.select` gives to `index`."""
    return random.fold_in(select_key, _INDEX_STREAM)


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
        require_own_scale(self, task)
        return IndexState(self.init_statistics(task), task.init_oracle())

    def select(
        self, task: Task, state: IndexState, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> tuple[IndexState, Action]:
        # Only the index gets a derived key, which costs nothing where the index draws nothing.
        index = self.index(task, state.statistics, index_key(key), t)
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
