"""Which oracle serves a learner, and which finds the optimum behind regret."""

from jcmab.oracles.base import ExactOracle, Oracle
from jcmab.oracles.exhaustive import Exhaustive, listing_limit
from jcmab.structures import Structure

# Where there is an inexact search, these limit actions times arms for trying every action.
_ALWAYS_LISTED, _MOST_IN_ONE_SEARCH, _MOST_IN_ALL_SEARCHES = 10**5, 10**8, 10**10


def default_oracle(structure: Structure) -> Oracle:
    """The best oracle for a learner on `structure`."""
    return structure.default_oracle()


def best_known_oracle(structure: Structure) -> Oracle | None:
    """The strongest inexact search, for the optimum of an instance that is too large to list."""
    return structure.best_known_oracle()


def affordable_actions(structure: Structure, searches: int) -> int:
    """The most actions that are tried in each of so many `searches` for an optimum."""
    work = min(_MOST_IN_ONE_SEARCH, _MOST_IN_ALL_SEARCHES // searches)
    return max(work, _ALWAYS_LISTED) // structure.num_arms


def reference_oracle(structure: Structure) -> Oracle | None:
    """The oracle that finds the optimum behind regret, ready for `structure`; None if none can."""
    default = structure.default_oracle()
    if isinstance(default, ExactOracle) and not isinstance(default, Exhaustive):
        return default.for_structure(structure)
    searched = structure.best_known_oracle()
    limit = listing_limit(structure) if searched is None else affordable_actions(structure, 1)
    actions = None if structure.reward_is_estimate else structure.list_actions(limit)
    if actions is not None:
        return Exhaustive().with_actions(actions)
    return searched and searched.for_structure(structure)
