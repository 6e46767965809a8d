"""A structure, its outcomes and an oracle, checked against each other."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.parts import Part
from jcmab.core.precision import float64
from jcmab.core.programs import entry_point, jit
from jcmab.oracles import ExactOracle, Exhaustive, Oracle, Unreliable, default_oracle, offline
from jcmab.oracles.defaults import affordable_actions, reference_oracle
from jcmab.outcomes import Outcomes
from jcmab.structures.action_table import ActionTable
from jcmab.structures.base import Action, Structure, count_actions


class BestAction(NamedTuple):
    """The best known action of an instance, in the user's labels, and its expected reward."""

    action: list[Any]
    reward: float
    is_exact: bool


class Problem(Part):
    """What a policy is run on.

    Args:
        structure: What may be played, from `jc.structures`.
        outcomes: The arms' distribution, for one instance or many, from `jc.outcomes`.
        oracle: The learner's oracle, from `jc.oracles`; by default the structure's best.
    """

    structure: Structure
    outcomes: Outcomes
    oracle: Oracle
    reference: Oracle
    """The search for the optimum, which regret is measured against."""
    listed: ActionTable | None
    """The actions that the user's own `list_actions` gives, if they are few."""

    def __init__(self, structure: Structure, outcomes: Outcomes, oracle: Oracle | None = None):
        checks.instance("structure", structure, Structure, "jc.structures.Subset(20, 5)")
        checks.instance("outcomes", outcomes, Outcomes, "jc.outcomes.Bernoulli(means)")
        _check_fit(structure, outcomes)
        oracle = default_oracle(structure) if oracle is None else oracle
        checks.instance("oracle", oracle, Oracle, "jc.oracles.Exhaustive()")
        self.structure, self.outcomes = structure, outcomes
        oracle = oracle.for_structure(structure)
        if not checks.is_traced(outcomes):
            means = np.reshape(np.asarray(outcomes.all_means), (-1, structure.num_arms))
            oracle = oracle.for_means(structure, means)
        self.oracle = oracle
        self.reference = reference_oracle(structure) or _unwrapped(self.oracle)
        self.listed = ActionTable.of(structure)

    @property
    def reliable_oracle(self) -> Oracle:
        """The learner's oracle without the failures that `Unreliable` adds."""
        return _unwrapped(self.oracle)

    @property
    def optimum_is_exact(self) -> bool:
        """Whether the best known action is sure to be the best."""
        return isinstance(self.reference, ExactOracle)

    @property
    def no_guarantee(self) -> str | None:
        """Why (alpha, beta)-regret is undefined here, or None if it is defined."""
        if self.oracle.alpha is None:
            return f"the {type(self.oracle).__name__} oracle guarantees no alpha"
        if self.structure.minimize and not isinstance(self.oracle, ExactOracle):
            return "(alpha, beta)-regret covers costs only with an exact oracle"
        return None

    def instance(self, index: Any) -> Self:
        """The problem of one instance."""
        return self.with_outcomes(self.outcomes.instance(index))

    def with_outcomes(self, outcomes: Outcomes) -> Self:
        """The same structure and oracles, with other outcomes of the same kind. Unchecked."""
        return eqx.tree_at(lambda problem: problem.outcomes, self, outcomes)

    def for_searches(self, count: int) -> Self:
        """The same problem, with a `reference` that can be run `count` times for each instance.

        Where trying every action that often would take too long, the best inexact search stands in.
        """
        structure, reference = self.structure, self.reference
        if not isinstance(reference, Exhaustive):
            return self
        is_quick = count_actions(reference.actions) <= affordable_actions(structure, max(count, 1))
        search = None if is_quick else structure.best_known_oracle()
        if search is None:
            return self
        return eqx.tree_at(lambda problem: problem.reference, self, search.for_structure(structure))

    def allows(self, action: Action) -> Bool[Array, ""]:
        """Whether `action` is feasible: by `Structure.allows`, and by `listed` if there is one."""
        allowed = self.structure.allows(action)
        return allowed if self.listed is None else allowed & self.listed.holds(action)

    def answer(self, oracle: Oracle, means: Float[Array, " arms"]) -> Action:
        """What `oracle` plays for `means`, with a fixed key."""
        return offline.answer(self.structure, oracle, means)

    def value(self, action: Action, means: Float[Array, " arms"]) -> Float[Array, ""]:
        """The expected reward of `action`, or a close estimate where it is not known exactly."""
        return offline.value(self.structure, action, means)

    @entry_point
    def best_actions(
        self, means: Float[np.ndarray, "rows arms"], oracle: Oracle | None = None
    ) -> Action:
        """The best known action for each row of `means`, or the answers of `oracle`, stacked.

        An exact oracle works in float64 here.
        """
        oracle = self.reference if oracle is None else oracle
        return offline.answers(self.structure, oracle, self._checked_rows(means))

    @entry_point
    def rewards(
        self, actions: Action, means: Float[np.ndarray, "rows arms"]
    ) -> Float[np.ndarray, " rows"]:
        """`value` in float64, for each of the stacked `actions` and its own row of `means`."""
        means = self._checked_rows(means)
        if count_actions(actions) != len(means):
            raise InputError(f"Give one action for each of the {len(means)} rows of means.")
        return offline.values(self.structure, actions, means)

    def _checked_rows(self, means: Any) -> Float[np.ndarray, "rows arms"]:
        means, arms = np.asarray(means, np.float64), self.structure.num_arms
        if means.shape[1:] != (arms,) or not len(means):
            raise InputError(f"means must have the shape (rows, {arms}), not {means.shape}.")
        if not np.isfinite(means).all():
            raise InputError("The means must be finite, but some are NaN or infinite.")
        return means

    @entry_point
    def best_action(self, instance: int = 0) -> BestAction:
        """The best known action of an instance, for the means of round 1."""
        one = self.instance(checks.whole("instance", instance, 0, self.outcomes.num_instances - 1))
        actions = one.answers(one.reference)
        action = self.structure.describe(jax.tree.map(lambda x: x[0], actions))
        return BestAction(action, float(one.values(actions)[0]), self.optimum_is_exact)

    @entry_point
    def score(self, action: Sequence[Any]) -> Float[np.ndarray, "*instances"]:
        """The expected reward of your own action, given as `best_action` lists one."""
        if isinstance(action, str) or not np.iterable(action):
            raise InputError(f"Give the action as a list, as best_action does, not {action!r}.")
        count = self.outcomes.num_instances
        actions = jax.tree.map(lambda x: np.stack([x] * count), self.structure.action_from(action))
        return self.values(actions).reshape(np.shape(self.outcomes.means)[:-1])[()]

    @entry_point
    def answers(self, oracle: Oracle) -> Action:
        """`best_actions` of `oracle` for the first round of each instance."""
        return self.best_actions(self._first_means(), oracle)

    @entry_point
    def values(self, actions: Action) -> Float[np.ndarray, " instances"]:
        """`rewards` for the first round of each instance, with an action for each."""
        return self.rewards(actions, self._first_means())

    def map_instances(self, function: Any, *stacked: Any) -> Any:
        """`function(means, *rows)` for the first round's means of each instance, stacked."""

        def one(arguments: Any) -> Any:
            index, rows = arguments
            return function(self.outcomes.instance(index).means_at(jnp.int32(1)), *rows)

        instances = jnp.arange(self.outcomes.num_instances)
        return offline.map_rows(self.structure, one, (instances, stacked))

    def _first_means(self) -> Float[np.ndarray, "instances arms"]:
        if self.outcomes.stationary:
            return np.reshape(self.outcomes.means, (-1, self.structure.num_arms))
        with float64():
            return np.asarray(_first_means(self))


@jit
def _first_means(problem: Problem) -> Float[Array, "instances arms"]:
    return problem.map_instances(lambda means: means)


def _unwrapped(oracle: Oracle) -> Oracle:
    return _unwrapped(oracle.oracle) if isinstance(oracle, Unreliable) else oracle


def checked_problem(problem: Any) -> Problem:
    """`problem`, if it is one."""
    return checks.instance("problem", problem, Problem, "jc.Problem(structure, outcomes)")


def _check_fit(structure: Structure, outcomes: Outcomes) -> None:
    name, kind = type(structure).__name__, type(outcomes).__name__
    if isinstance(outcomes.means, list | tuple):
        raise InputError(f"The means of {kind} must be an array. Pass numpy.array(means).")
    if outcomes.num_arms != structure.num_arms:
        extra = f" Arm {structure.num_arms} lies in no super arm."
        raise InputError(
            f"{name} has {structure.num_arms} arms, but means has {outcomes.num_arms}."
            f"{extra if outcomes.num_arms > structure.num_arms else ''} Give one mean for each arm."
        )
    if structure.needs_binary_outcomes and not outcomes.binary:
        raise InputError(f"{name} needs outcomes that are 0 or 1, unlike {kind}. Use Bernoulli.")
    if structure.needs_independent_arms and not outcomes.independent:
        raise InputError(
            f"The expected reward of {name} assumes independent arms, and {kind} does not promise "
            "them. Use independent outcomes; if yours are, set `independent = True` in their class."
        )
    if not checks.is_traced(outcomes):
        checks.numbers(f"For {name}, means", outcomes.all_means, *structure.weight_range)
