"""Making a policy ready for a problem, together with the policies that it holds in its fields."""

from collections.abc import Callable
from typing import Any

import jax

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.policies.base import Policy
from jcmab.policies.scales import declared_keyword, same_scale, with_scale_of
from jcmab.problem import Problem


def checked_policy(policy: Any) -> Policy:
    """`policy`, if it is one."""
    return checks.instance("A policy", policy, Policy, "jc.policies.CUCB()")


def ready_for(problem: Problem, policy: Policy, horizon: int) -> Policy:
    """`policy` and those within it, each checked, with its tables, and on one common scale.

    They all get the same task, so a scale that one of them declares holds for all.
    """
    scaled = [member for member in _family(policy) if declared_keyword(member)]
    for other in scaled[1:]:
        if not same_scale(scaled[0], other):
            raise InputError(
                f"Within {type(policy).__name__}, {type(scaled[0]).__name__} and "
                f"{type(other).__name__} differ in outcome_range or variance, but they see the "
                "same feedback. Give all of them the same, or give it to only one."
            )

    def ready(member: Policy) -> Policy:
        member = _map_held(ready, member)
        if scaled and not declared_keyword(member):
            member = with_scale_of(scaled[0], member)
        member.task(problem, horizon)
        return member.for_structure(problem.structure)

    return ready(policy)


def _family(policy: Policy) -> list[Policy]:
    """`policy`, and the policies within it at any depth."""
    members = [policy]
    _map_held(lambda held: members.extend(_family(held)), policy)
    return members


def _map_held(function: Callable[[Policy], Any], policy: Policy) -> Policy:
    """`policy`, with `function` applied to each policy that its fields hold."""

    def is_held(value: Any) -> bool:
        return value is not policy and isinstance(value, Policy)

    return jax.tree.map(lambda x: function(x) if is_held(x) else x, policy, is_leaf=is_held)
