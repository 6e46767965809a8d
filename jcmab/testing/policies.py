"""The check of a policy."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from jcmab import random
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.programs import entry_point
from jcmab.core.user_code import ADVICE
from jcmab.engine.rollout import prepared
from jcmab.engine.round import BrokenStep, play_round
from jcmab.engine.streams import RoundKeys
from jcmab.outcomes import Bernoulli, Beta
from jcmab.policies import IndexPolicy, Policy
from jcmab.policies.base import index_key
from jcmab.policies.scales import declared_range
from jcmab.problem import Problem
from jcmab.structures import Cascade, Feedback, Subset
from jcmab.testing.harness import (
    CheckFailed,
    like_action,
    require,
    require_feasible,
    require_kind,
    require_layout,
    run_purely,
)

_RUNS = 4


@entry_point
def check_policy(
    policy: Policy, problem: Problem | None = None, *, horizon: int = 60, seed: int = 0
) -> None:
    """Play a few short runs, and raise `CheckFailed` unless the policy keeps to its interface.

    Its steps must compile and be pure, its state must keep its shapes and types, its actions must
    be feasible, and an index must never be NaN. `update` must leave alone what the state holds on
    unobserved arms. If the policy sets `updates_unobserved_arms`, it need only tell an unobserved
    arm from an outcome of 0.

    Args:
        policy: The policy.
        problem: Where to run it. By default on real outcomes of a `Subset`, and on a `Cascade`,
            which leaves played arms unobserved; a policy may refuse one of the two.
        horizon: The rounds of each run.
        seed: The seed of the runs.
    """
    require_kind(policy, Policy)
    horizon = checks.whole("horizon", horizon)
    problems, refusals = _default_problems(policy) if problem is None else [problem], []
    for case in problems:
        try:
            ready = prepared(case, policy, (), horizon)
        except InputError as refusal:
            refusals.append(refusal)
            continue
        actions, faults = run_purely(policy, partial(_play, horizon), (case, ready), _RUNS, seed)
        for fault, in_round in faults.items():
            where = f"In round {in_round.any(0).argmax() + 1} on {type(case.structure).__name__}"
            require(~in_round, policy, fault.replace("WHERE", where))
        require_feasible(policy, case.structure, actions, batch_axes=2)
    if len(refusals) == len(problems):
        raise refusals[0]


def _default_problems(policy: Policy) -> list[Problem]:
    means = np.linspace(0.15, 0.85, 7)
    low, high = declared_range(policy)
    return [
        Problem(Subset(7, 3), Beta(low + (high - low) * means, 2, low, high)),
        Problem(Cascade(7, 3), Bernoulli(means)),
    ]


def _play(horizon: int, shared: tuple[Problem, Policy], key: PRNGKeyArray) -> Any:
    """Each round's action, and for each fault whether the round shows it."""
    problem, policy = shared
    structure, outcomes = problem.structure, problem.outcomes.instance(0)
    task = policy.task(problem, horizon)

    def checked_round(state: Any, t: Int[Array, ""]) -> Any:
        keys = RoundKeys(*random.split(random.fold_in(key, t), len(RoundKeys._fields)))
        like = like_action(structure, key)
        try:
            played = play_round(policy, task, outcomes, state, keys, t, like)
        except BrokenStep as error:
            raise CheckFailed(str(error).removesuffix(f" {ADVICE}")) from None
        selected, action, updated = played.selected, played.action, played.after
        require_layout(policy, action, like, "gives a malformed action")
        feedback = task.scaled(played.feedback)
        update = partial(policy.update, task, selected, keys.update, t)

        if policy.updates_unobserved_arms:
            faults = {_TAKES_FOR_ZERO: _takes_unobserved_for_zero(update, feedback)}
        else:
            faults = _changes_to_unobserved(selected, updated, feedback.observed)
        if isinstance(policy, IndexPolicy):
            index = policy.index(task, state.statistics, index_key(keys.select), t)
            faults[_NAN_INDEX] = jnp.isnan(index).any()
        return updated, (action, faults)

    rounds = jnp.arange(1, horizon + 1, dtype=jnp.int32)
    return lax.scan(checked_round, policy.init(task), rounds)[1]


_NAN_INDEX = "has an index of NaN. WHERE, look for 0 / 0 on unseen arms; Tally.sizes avoids it."
_TAKES_FOR_ZERO = (
    "learns from unobserved arms. WHERE, update took them for outcomes of 0. Count only the arms "
    "in feedback.observed."
)


def _changes_to_unobserved(before: Any, after: Any, observed: Bool[Array, " arms"]) -> dict:
    faults = {}
    for (path, old), new in zip(
        jax.tree.leaves_with_path(before), jax.tree.leaves(after), strict=True
    ):
        if jnp.shape(old).count(len(observed)) != 1:
            continue
        axis = old.shape.index(len(observed))
        # A compensated sum settles its last digit when it adds 0.
        same = jnp.isclose(old, new, 1e-6, 1e-4, equal_nan=True)
        fault = (
            f"learns from unobserved arms. WHERE, update changed state{jax.tree_util.keystr(path)} "
            "for one. Change only the arms in feedback.observed or, if this is meant, set "
            "`updates_unobserved_arms = True` in the class."
        )
        faults[fault] = (~jnp.moveaxis(same, axis, -1) & ~observed).any()
    return faults


def _takes_unobserved_for_zero(update: Any, feedback: Feedback) -> Bool[Array, ""]:
    """Whether outcomes of 0 on the unobserved arms change nothing, although outcomes of 1 do."""
    state, everything = update(feedback), jnp.ones_like(feedback.observed)

    def is_same_with(filler: int) -> Bool[Array, ""]:
        values = jnp.where(feedback.observed, feedback.values, filler).astype(feedback.values.dtype)
        other = update(Feedback(everything, values))
        same = jax.tree.map(partial(jnp.array_equal, equal_nan=True), state, other)
        return jnp.array(jax.tree.leaves(same)).all()

    return is_same_with(0) & ~is_same_with(1)
