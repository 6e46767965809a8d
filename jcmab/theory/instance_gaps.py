"""The gaps of a problem."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from jcmab.core.checks import is_traced
from jcmab.core.errors import InputError
from jcmab.core.precision import float64
from jcmab.core.programs import entry_point
from jcmab.problem import Problem
from jcmab.structures.base import count_actions, signed
from jcmab.theory.deciding_actions import (
    Finder,
    Instance,
    checked_alpha,
    stacked_facts,
    why_no_gaps,
)
from jcmab.theory.precision import concrete, in_float64
from jcmab.theory.search.choose import search_for
from jcmab.theory.search.listing import Listing, listing_limit

MAX_TABLE = 10**8
"""The most actions times arms in a table of `action_gaps`."""


@dataclass(frozen=True)
class Gaps:
    """The gaps alpha * optimum - reward of the bad actions, or for costs cost - optimum.

    An arm or cluster that lies in no bad action has gaps of 0, and so have `delta_min` and
    `delta_max` where no action is bad. Several instances give each field a first axis.
    """

    optimum: Float[np.ndarray, "*instances"]
    delta_min: Float[np.ndarray, "*instances"]
    delta_max: Float[np.ndarray, "*instances"]
    arm_min: Float[np.ndarray, "*instances arms"]
    arm_max: Float[np.ndarray, "*instances arms"]
    cluster_min: Float[np.ndarray, "*instances clusters"]
    cluster_max: Float[np.ndarray, "*instances clusters"]
    note: str | None = field(default=None, metadata={"static": True})
    """None if the gaps are exact; else why they are safe bounds."""

    @property
    def is_exact(self) -> bool:
        """Whether these are the gaps themselves, and not bounds on them."""
        return self.note is None


jax.tree_util.register_dataclass(Gaps)


class ActionGaps(NamedTuple):
    """A row for each action."""

    reward: Float[np.ndarray, "*instances actions"]
    gap: Float[np.ndarray, "*instances actions"]
    """0 unless the action is bad."""
    arms: Bool[np.ndarray, "actions arms"]
    clusters: Bool[np.ndarray, "actions clusters"]


@entry_point
def gaps(problem: Problem, *, alpha: float | None = None) -> Gaps:
    """The least and the greatest gap of a problem, of each arm and of each cluster, in float64.

    `Subset`, `Matching`, `Path` and `SpanningTree` need no list of actions if alpha is 1. Other
    cases are listed, up to 10^7 actions and 10^11 actions times arms. `jax.grad` works on a
    function that builds the problem and calls this; at a tie it warns with `TieWarning`.

    Args:
        problem: One instance or several.
        alpha: The share of the optimum below which an action is bad; by default the oracle's.
    """
    alpha = _defined_alpha(problem, alpha)
    inputs = problem.structure, problem.outcomes.means, alpha
    structure, means, known_alpha = concrete(inputs)
    with float64():
        finder = Finder(structure, search_for(structure, known_alpha), float(known_alpha))
        deciding, note = finder.of_all(means)
        if is_traced(inputs):
            finder.warn_of_ties(deciding, means)

    def values(inputs: Any) -> dict[str, Any]:
        facts = stacked_facts(inputs[0], deciding, Instance(*inputs[1:]))
        rows = slice(None) if means.ndim == 2 else 0
        found = {name: facts[name][rows] for name in ("optimum", "delta_min", "delta_max")}
        for part, size in (("arm", structure.num_arms), ("cluster", structure.num_clusters)):
            found |= {name: facts[name][rows, :size] for name in (f"{part}_min", f"{part}_max")}
        return found

    return Gaps(**in_float64(values, inputs), note=note)


@entry_point
def action_gaps(problem: Problem, *, alpha: float | None = None) -> ActionGaps:
    """The reward, gap, arms and clusters of every action, up to 10^8 actions times arms."""
    alpha = _defined_alpha(problem, alpha)
    structure, means, alpha = concrete((problem.structure, problem.outcomes.means, alpha))
    limit = min(listing_limit(structure), MAX_TABLE // structure.num_arms)
    actions = None if structure.reward_is_estimate else structure.list_actions(limit)
    if actions is None or count_actions(actions) > limit:
        raise InputError(
            f"A table of gaps needs a list of at most {limit:,} actions with exact rewards. Use a "
            "smaller instance, or jc.theory.gaps for the extreme ones."
        )
    with float64():
        listing, rows = Listing(structure, actions), np.atleast_2d(means)
        finder = Finder(structure, listing, float(alpha))
        gains = np.stack([listing.gains(row) for row in rows])
        bad = [
            listing.gaps(own, row, finder.rule(row)) for own, row in zip(gains, rows, strict=True)
        ]
        _, *masks = map(np.concatenate, zip(*listing.masks(np.arange(listing.count)), strict=True))
    shape = (*means.shape[:-1], listing.count)
    return ActionGaps(signed(structure, gains).reshape(shape), np.reshape(bad, shape), *masks)


def _defined_alpha(problem: Problem, alpha: Any) -> Any:
    alpha = checked_alpha(problem, alpha)
    if reason := why_no_gaps(problem, concrete(alpha)):
        raise InputError(f"This problem has no gaps: {reason}.")
    return alpha
