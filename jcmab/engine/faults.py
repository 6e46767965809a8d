"""Rounds in which the user's code did something that must not be scored."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jcmab.core.errors import InputError
from jcmab.core.subclasses import is_unchanged
from jcmab.core.user_code import ADVICE, holds_user_code
from jcmab.engine.round import Round
from jcmab.policies import IndexPolicy, Task
from jcmab.policies.base import index_key
from jcmab.policies.task import has_nan, nan_mark
from jcmab.problem import Problem

_CAUSES = (
    "its index held a NaN. Look for 0 / 0 on unseen arms, which Tally.sizes avoids, and for the "
    "root or logarithm of a negative number",
    "it played an action that {structure} does not allow. Take actions from task.solve or from "
    "the structure's methods",
    "an outcome was NaN. Correct the `sample` of your outcomes",
    "the expected reward of its action was not finite. Correct your reward or your means",
    "its action beat the proven optimum. So {structure} does not allow that action, or the oracle "
    "that claims to be exact is not",
)
_ROUNDING = 1e-3
"""An action may beat a proven optimum by this share of its size, which is far above rounding."""


class Fault(NamedTuple):
    """The first fault of a run."""

    round: Int[Array, ""]
    """0 while there is none."""
    cause: Int[Array, ""]

    @classmethod
    def none(cls) -> "Fault":
        """No fault yet."""
        return cls(jnp.int32(0), jnp.int32(0))

    def after(
        self, problem: Problem, task: Task, played: Round, select_key: Any, gap: Array, target: Any
    ) -> "Fault":
        """This fault, or else that of the round `played`, which lost `gap` against `target`."""
        is_allowed = _is_allowed(problem, played)
        values = played.feedback.values
        size = jnp.abs(target.optimum) + jnp.abs(played.means).max()
        found = [
            _had_nan_index(task, played, select_key, is_allowed),
            ~is_allowed,
            False if values.dtype == bool else has_nan(values),
            ~jnp.isfinite(gap),
            _is_proven(problem) & (gap + target.lead < -_ROUNDING * size),
        ]
        cause: Any = jnp.int32(-1)
        for number in reversed(range(len(found))):
            cause = jnp.where(found[number], number, cause)
        is_first = (self.round == 0) & (cause >= 0)
        return Fault(
            jnp.where(is_first, played.t, self.round), jnp.where(is_first, cause, self.cause)
        )


def _is_proven(problem: Problem) -> bool:
    return problem.optimum_is_exact and not problem.structure.reward_is_estimate


def _is_mask(played: Round) -> bool:
    return all(jnp.result_type(leaf) == jnp.bool_ for leaf in jax.tree.leaves(played.action))


def _is_allowed(problem: Problem, played: Round) -> Bool[Array, ""]:
    comes_from_oracle = is_unchanged(played.policy, IndexPolicy, "select")
    if (
        comes_from_oracle
        and not _is_mask(played)
        and not holds_user_code((problem.structure, problem.oracle))
    ):
        return jnp.asarray(True)
    return problem.allows(played.action)


def _had_nan_index(task: Task, played: Round, select_key: Any, is_allowed: Array) -> Array:
    leaves = jax.tree.leaves(played.action)
    is_marked = jnp.array([jnp.all(leaf == nan_mark(leaf)) for leaf in leaves]).all()
    if not _is_mask(played):
        return is_marked
    # A mask has no value to spare: the user's own structure may allow every arm at once.
    if holds_user_code(task.structure) and is_unchanged(played.policy, IndexPolicy, "select"):
        policy: Any = played.policy
        index = policy.index(task, played.before.statistics, index_key(select_key), played.t)
        return has_nan(jnp.asarray(index, jnp.float32))
    return is_marked & ~is_allowed


def first_faulty(faults: Fault) -> int | None:
    """The place, among the stacked `faults`, of the earliest; None if no run has one."""
    rounds = np.asarray(faults.round).ravel()
    return int(np.where(rounds > 0, rounds, 2**31 - 1).argmin()) if rounds.any() else None


def refusal(faults: Fault, place: int, problem: Problem, policy: str, run: str) -> InputError:
    """The error for the fault at `place`, of the `policy` and `run` with these names."""
    round, cause = (int(np.asarray(field).ravel()[place]) for field in faults)
    reason = _CAUSES[cause].format(structure=type(problem.structure).__name__)
    return InputError(f"{policy} was stopped in round {round} of {run}: {reason}. {ADVICE}")


def run_name(problem: Problem, instance: Any, run: Any) -> str:
    """Such as "run 3", or "run 3 on instance 1" where there are several."""
    return f"run {run}" + (f" on instance {instance}" if problem.outcomes.num_instances > 1 else "")


def blanked(curves: Float[Array, "lanes rounds"], faults: Fault, rounds: Array) -> Array:
    """`curves`, with NaN from each run's fault on."""
    first = faults.round[:, None]
    return jnp.where((first > 0) & (rounds >= first), jnp.nan, curves)
