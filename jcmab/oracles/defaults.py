"""Which oracle serves which structure. An oracle's own file registers it here."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

from jcmab.oracles.base import ExactOracle, Oracle
from jcmab.oracles.exhaustive import Exhaustive, listing_limit
from jcmab.structures import Structure

QUICK_SEARCH = 10**8
"""Actions times arms up to which the optimum of an instance is found by trying every action."""
QUICK_SEARCH_EACH_ROUND = 10**5
"""The same, where the means change and the search is repeated."""


@singledispatch
def default_oracle(structure: Structure) -> Oracle:
    """The best oracle for a learner on `structure`."""
    return Exhaustive()


@singledispatch
def best_known_oracle(structure: Structure) -> Oracle | None:
    """The strongest inexact search, for the optimum of an instance that is too large to list."""
    return None


def serves(choice: Any, kind: type, make: Callable[[Any], Oracle]) -> None:
    """Register `make` with a `choice` above, for the structures that have the reward of `kind`."""
    otherwise = choice.dispatch(kind)

    def choose(structure: Structure) -> Oracle | None:
        return (make if structure.has_reward_of(kind) else otherwise)(structure)

    choice.register(kind, choose)


def reference_oracle(structure: Structure, *, each_round: bool) -> Oracle | None:
    """The oracle that finds the optimum behind regret, ready for `structure`; None if none can."""
    default = default_oracle(structure)
    if isinstance(default, ExactOracle) and not isinstance(default, Exhaustive):
        return default.for_structure(structure)
    searched = best_known_oracle(structure)
    budget = QUICK_SEARCH_EACH_ROUND if each_round else QUICK_SEARCH
    limit = listing_limit(structure) if searched is None else budget // structure.num_arms
    actions = None if structure.reward_is_estimate else structure.list_actions(limit)
    if actions is not None:
        return Exhaustive().with_actions(actions)
    return searched and searched.for_structure(structure)
