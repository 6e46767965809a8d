"""One round of one run. The compiled loop and `jc.testing` both play it from here."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jcmab.core.errors import InputError
from jcmab.core.tracing import standard_settings
from jcmab.core.user_code import ADVICE, place_of
from jcmab.engine.streams import RoundKeys
from jcmab.feedback.observations import Draw, Feedback
from jcmab.outcomes import Outcomes
from jcmab.outcomes.base import draw
from jcmab.policies import Policy, Task
from jcmab.structures.base import Action


class Round(NamedTuple):
    """All that happened in one round of one run."""

    t: Int[Array, ""]
    policy: Policy
    before: PyTree[Array]
    """The policy's state before `select`."""
    selected: PyTree[Array]
    """Its state after `select`, before `update`."""
    action: Action
    feedback: Feedback
    """In the user's units."""
    draw: Draw
    """This round's outcomes of the given arms, or of every arm for None."""
    means: Float[Array, " arms"]
    shortfall: Any
    """max(0, alpha * optimum - reward), with rounding errors removed: positive in a bad round.
    It is None until the engine has scored the round."""
    key: PRNGKeyArray
    """A key that the learner never sees."""
    after: PyTree[Array]
    """The policy's state after `update`."""


class BrokenStep(InputError):
    """A step of a policy returned something that the next step cannot take."""


@standard_settings()
def play_round(
    policy: Policy,
    task: Task,
    outcomes: Outcomes,
    state: PyTree[Array],
    keys: RoundKeys,
    t: Int[Array, ""],
    like: Action | None = None,
) -> Round:
    """Play round `t`: the policy selects, the outcomes are drawn, and the policy updates.

    Args:
        policy: The learner, ready for the problem.
        task: What it knows, from `policy.task`.
        outcomes: The outcomes of one instance.
        state: The policy's state, from `policy.init` or the last round's `after`.
        keys: Four independent keys, for the outcomes, `select`, `update` and scoring.
        t: The round, from 1.
        like: Any action of the structure. If given, an action of other shapes is refused.
    """
    keys = RoundKeys(*keys)
    answer = policy.select(task, state, keys.select, t)
    if not isinstance(answer, tuple | list) or len(answer) != 2:
        raise _broken(policy, "select", "must return (state, action) from select")
    selected, action = answer
    _require_same_state(policy, "select", selected, state)
    if like is not None and (found := _layout(action, "kind")) != (wanted := _layout(like, "kind")):
        problem = f"gives a malformed action: it is {found}, but should be {wanted}"
        raise _broken(policy, "select", problem)

    drawn = partial(draw, outcomes, keys.outcomes, t)
    feedback, means = task.structure.feedback(action, drawn), outcomes.means_at(t)
    # These outcomes have had the origin taken off already.
    seen = dataclasses.replace(task, origin=None).scaled(feedback)
    after = policy.update(task, selected, keys.update, t, seen)
    _require_same_state(policy, "update", after, state)

    played = Round(
        t, policy, state, selected, action, feedback, drawn, means, None, keys.scoring, after
    )
    return played if task.origin is None else _in_users_units(played, task.origin)


def _in_users_units(played: Round, origin: Float[Array, ""]) -> Round:
    return played._replace(
        feedback=played.feedback.map_values(lambda values: values + origin),
        draw=lambda arms: played.draw(arms) + origin,
        means=played.means + origin,
    )


def _require_same_state(policy: Policy, step: str, after: Any, before: Any) -> None:
    if (found := _layout(after, "name")) != (wanted := _layout(before, "name")):
        problem = (
            f"changes the layout of its state in {step}: it is {found}, but should be {wanted}"
        )
        raise _broken(policy, step, problem)


def _layout(tree: Any, detail: str) -> Any:
    """`tree` with each array's shape, and the "name" of its type or only its "kind"."""

    def summary(leaf: Any) -> str:
        name = str(jax.typeof(leaf).dtype)
        name = name if detail == "name" else name.lstrip("u").rstrip("0123456789")
        return f"{name}{list(jax.typeof(leaf).shape)}"

    return jax.tree.map(summary, tree)


def _broken(policy: Policy, step: str, problem: str) -> BrokenStep:
    place = place_of(getattr(type(policy), step))
    return BrokenStep(f"{type(policy).__name__} {problem}. See {place}. {ADVICE}")
