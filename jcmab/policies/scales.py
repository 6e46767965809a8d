"""The scale of outcomes that a policy declares, by `outcome_range` or `variance`."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.outcomes import Outcomes

if TYPE_CHECKING:
    from jcmab.policies.base import Policy

_KEYWORDS = ("outcome_range", "variance")


def checked_range(ends: Any) -> Any:
    """`ends` as an array (low, high), or None."""
    if ends is None:
        return None
    ends = checks.numbers("outcome_range", ends)
    if ends.shape != (2,) or not (checks.is_traced(ends) or ends[0] < ends[1]):
        raise InputError(f"outcome_range must be (low, high) with low < high, not {ends}.")
    return ends


def checked_variance(variance: Any) -> Any:
    """`variance` as a positive number, or None."""
    return None if variance is None else checks.number("variance", variance, 0, strict=True)


def declared_keyword(policy: "Policy") -> str | None:
    """Which of `outcome_range` and `variance` the policy was given, if any."""
    return next((name for name in _KEYWORDS if getattr(policy, name) is not None), None)


def span_of(policy: "Policy") -> tuple[Any, Any] | None:
    """The lower end and the width of the range that becomes [0, 1]; None if it is [0, 1]."""
    if policy.outcome_range is not None:
        return policy.outcome_range[0], policy.outcome_range[1] - policy.outcome_range[0]
    return None if policy.variance is None else (0 * policy.variance, 2 * policy.variance**0.5)


def declared_range(policy: "Policy") -> Any:
    """The least and the greatest outcome that a policy without a variance assumes."""
    return (0, 1) if policy.outcome_range is None else policy.outcome_range


def range_holds(policy: "Policy", outcomes: Outcomes) -> bool:
    """Whether all outcomes lie in `declared_range`, to within a millionth of its width."""
    (low, high), (least, most) = declared_range(policy), outcomes.support
    slack = 1e-6 * (high - low)
    return low - slack <= least and most <= high + slack


def check_scale(policy: "Policy", outcomes: Outcomes) -> None:
    """Refuse outcomes that do not fit what the policy assumes of them."""
    name, kind = type(policy).__name__, type(outcomes).__name__
    if policy.variance is not None:
        if policy.outcome_range is not None:
            raise InputError(f"Give {name} outcome_range or variance, not both.")
        if policy.assumes == "bounded":
            raise InputError(f"{name} needs bounded outcomes: give outcome_range, not variance.")
        return
    declared = declared_range(policy)
    if policy.assumes == "nothing" or checks.is_traced((declared, outcomes.support)):
        return
    low, high = outcomes.support
    if not range_holds(policy, outcomes):
        remedy = f"Give it outcome_range=({low:.15g}, {high:.15g})."
        if high - low == float("inf"):
            remedy = "Give it variance=..., their variance proxy (std**2 for Gaussian)."
            if policy.assumes == "bounded":
                remedy = "Use a policy that takes a variance, such as CUCB."
            remedy += " If your own outcomes are bounded, set `support` in their class."
        raise InputError(
            f"{name} assumes outcomes from {declared[0]:.15g} to {declared[1]:.15g}, but {kind} "
            f"outcomes run from {low:.15g} to {high:.15g}. {remedy}"
        )


def same_scale(one: "Policy", other: "Policy") -> bool:
    """Whether two policies declare the same scale. Traced values are taken on trust."""
    keyword = declared_keyword(one)
    if keyword is None or keyword != declared_keyword(other):
        return keyword == declared_keyword(other)
    values = getattr(one, keyword), getattr(other, keyword)
    return checks.is_traced(values) or np.array_equal(*values)


def with_scale_of(source: "Policy", policy: "Policy") -> "Policy":
    """`policy`, with the `outcome_range` and `variance` of `source`."""
    scaled = copy.copy(policy)
    vars(scaled).update({name: getattr(source, name) for name in _KEYWORDS})
    return scaled
