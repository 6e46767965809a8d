"""A structure, its outcomes and an oracle, checked against each other."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.parts import Part
from jcmab.core.precision import float64, single_precision
from jcmab.core.programs import entry_point, jit
from jcmab.oracles import ExactOracle, Oracle, Unreliable, default_oracle
from jcmab.oracles.defaults import reference_oracle
from jcmab.outcomes import Outcomes
from jcmab.structures.base import Action, Structure

# Fixed keys: the optimum must not depend on the user's seed, nor be scored on what found it.
_SEARCH_SEED, _SCORE_SEED = 0x5EA2C4, 0x5C02E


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

    def __init__(self, structure: Structure, outcomes: Outcomes, oracle: Oracle | None = None):
        checks.instance("structure", structure, Structure, "jc.structures.Subset(20, 5)")
        checks.instance("outcomes", outcomes, Outcomes, "jc.outcomes.Bernoulli(means)")
        _check_fit(structure, outcomes)
        oracle = default_oracle(structure) if oracle is None else oracle
        checks.instance("oracle", oracle, Oracle, "jc.oracles.Exhaustive()")
        self.structure, self.outcomes = structure, outcomes
        self.oracle = oracle.for_structure(structure)
        search = reference_oracle(structure, each_round=not outcomes.stationary)
        self.reference = search or _unwrapped(self.oracle)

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

    def answer(self, oracle: Oracle, means: Float[Array, " arms"]) -> Action:
        """What `oracle` plays for `means`, with a fixed key."""
        key = jax.random.key(_SEARCH_SEED, impl="threefry2x32")
        return oracle.solve(self.structure, oracle.init(self.structure), key, means)[1]

    def value(self, action: Action, means: Float[Array, " arms"]) -> Float[Array, ""]:
        """The expected reward of `action`, or a close estimate where it is not known exactly."""
        structure = self.structure
        if not structure.reward_is_estimate:
            return structure.expected_reward(action, means)
        key = jax.random.key(_SCORE_SEED, impl="threefry2x32")
        return structure.estimate_closely(key, action, means.astype(jnp.float32))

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

    def answers(self, oracle: Oracle) -> Action:
        """`answer` for the first round of each instance, stacked."""
        return jax.device_get(_answers(*single_precision((self, oracle))))

    def values(self, actions: Action) -> Float[np.ndarray, " instances"]:
        """`value` in float64 for the first round of each instance, with an action for each."""
        if self.structure.reward_is_estimate:
            return np.asarray(_values(single_precision(self), actions), np.float64)
        with float64():
            return np.asarray(_values(self, actions))

    def map_instances(self, function: Any, *stacked: Any) -> Any:
        """`function(means, *rows)` for the first round's means of each instance, stacked."""

        def one(arguments: Any) -> Any:
            index, rows = arguments
            return function(self.outcomes.instance(index).means_at(jnp.int32(1)), *rows)

        count = self.outcomes.num_instances
        # A search that is not a plain exact algorithm may need much memory for one instance.
        heavy = self.structure.reward_is_estimate or not self.structure.is_additive
        batch = None if heavy or count == 1 else min(count, 64)
        return jax.lax.map(one, (jnp.arange(count), stacked), batch_size=batch)


@jit
def _answers(problem: Problem, oracle: Oracle) -> Action:
    return problem.map_instances(lambda means: problem.answer(oracle, means))


@jit
def _values(problem: Problem, actions: Action) -> Float[Array, " instances"]:
    return problem.map_instances(lambda means, action: problem.value(action, means), actions)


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
