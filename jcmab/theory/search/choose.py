"""The search for gaps: a structure's own shortcut, or else a list of its actions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jcmab.oracles import ExactOracle
from jcmab.problem import Problem
from jcmab.structures import Structure
from jcmab.structures.base import signed
from jcmab.structures.gap_search import GapSearch
from jcmab.theory.search.listing import Listing, NoGaps, listed_gains, listing_limit
from jcmab.theory.search.witnesses import (
    NONE,
    Fixed,
    Found,
    Listed,
    Rule,
    Sums,
    Witnesses,
)

Means = Float[np.ndarray, " arms"]
Search = Callable[[Means, Rule], Found]

_LISTED_RATHER_THAN_BOUNDED = 10**4
_INSTEAD = 'The gap-free bound needs none: jc.theory.bounds(problem, horizon)["gap_free"].'


def search_for(structure: Structure, alpha: float) -> Search:
    """The search for the gaps of every arm and cluster. It raises `NoGaps` if none is in reach."""
    name = type(structure).__name__
    if structure.reward_is_estimate:
        raise NoGaps(f"Gaps need exact rewards, and this large {name} estimates them. {_INSTEAD}")
    own = structure.gap_search()
    has_shortcut = own.exchanges is not None and alpha == 1
    if has_shortcut and own.caveat is None:
        return partial(_by_exchanges, structure, own)
    limit = _LISTED_RATHER_THAN_BOUNDED if has_shortcut else listing_limit(structure)
    actions = structure.list_actions(limit)
    if actions is not None:
        return Listing(structure, actions)
    if has_shortcut:
        return partial(_by_exchanges, structure, own)
    cause = f"This {name}"
    if own.exchanges is not None:
        cause = f"With alpha below 1 the least gap is NP-hard, so this {name}"
    elif own.obstacle is not None:
        cause = f"{own.obstacle}, this {name}"
    raise NoGaps(
        f"{cause} needs a list of its actions for its gaps, and it has more than the limit of "
        f"{limit:,} or cannot list them. {_INSTEAD}"
    )


def largest_gap_search(problem: Problem) -> Search:
    """A search for Δ_max alone, or for a safe bound on it, that lists no actions."""
    structure = problem.structure
    own = structure.gap_search()
    if own.exchanges is not None:
        return partial(_ends_by_exchanges, structure, own)
    if own.best_and_worst is not None or own.reward_range is not None:
        return partial(_known_ends, structure, own)
    for oracle in (problem.reference, problem.reliable_oracle):
        if oracle.alpha and oracle.beta == 1 and not structure.reward_is_estimate:
            return partial(_ends_by_oracle, problem, oracle)
    raise NoGaps(
        f"Δ_max is out of reach: this {type(structure).__name__} has too many actions to list, and "
        "no oracle with a sure guarantee. Use a smaller instance."
    )


def _by_exchanges(structure: Structure, own: GapSearch, means: Means, rule: Rule) -> Found:
    arms = np.asarray(structure.playable_arms)
    gains = signed(structure, means[arms])
    assert own.exchanges is not None
    ledger, best_arms, nearest, farthest = own.exchanges(gains, partial(rule.slack, means=means))
    optimum = gains[best_arms].sum()
    slack = rule.slack(optimum, means)
    is_bad = (farthest.gaps > slack) & (nearest.gaps <= farthest.gaps + slack)
    ends = np.concatenate([[[ledger.chain(best_arms)], [0]], nearest.ends, farthest.ends], axis=1)
    places = {}
    for end, first, order in (("min", 1, nearest.gaps), ("max", 1 + len(arms), -farthest.gaps)):
        found = np.where(is_bad, first + np.arange(len(arms)), NONE)
        places[f"cluster_{end}"], places[f"arm_{end}"] = found, np.full(len(means), NONE)
        places[f"arm_{end}"][arms] = found
        places[f"delta_{end}"] = found[np.where(is_bad, order, np.inf).argmin()]
    is_best = np.isin(np.arange(len(means)), arms[best_arms])
    witnesses = Witnesses(Sums.of(ledger, arms, ends), optimum, np.int64(0), places, is_best)
    return Found(witnesses, own.caveat)


def _ends_by_exchanges(structure: Structure, own: GapSearch, means: Means, rule: Rule) -> Found:
    witnesses, note = _by_exchanges(structure, own, means, rule)
    worst = witnesses.places["delta_max"]
    return _ends(structure, witnesses.gains, means, rule, note, max(worst, 0))


def _known_ends(structure: Structure, own: GapSearch, means: Means, rule: Rule) -> Found:
    if own.best_and_worst is not None:
        return _ends(structure, Listed(own.best_and_worst(means)), means, rule, own.caveat)
    limits = np.sort(signed(structure, np.array(own.reward_range, float)))[::-1]
    return _ends(structure, Fixed(limits), means, rule, own.caveat)


def _ends_by_oracle(problem: Problem, oracle: Any, means: Means, rule: Rule) -> Found:
    structure = problem.structure
    is_linear = structure.is_additive and bool(np.isinf(structure.weight_range).all())
    both_ways = is_linear and isinstance(oracle, ExactOracle)
    if not both_ways and (structure.minimize or means.min() < 0):
        raise NoGaps("Δ_max of these costs or negative means needs a list. Use fewer actions.")
    weights = np.stack([means, -means if both_ways else means])
    with jax.enable_x64(False):
        actions = problem.best_actions(weights, oracle)
    if both_ways:
        return _ends(structure, Listed(actions), means, rule, None)
    note = (
        "Δ_max is bounded by alpha times the most that the oracle's guarantee lets the optimum be."
    )
    return _ends(structure, Listed(actions, np.array([1 / oracle.alpha, 0])), means, rule, note)


def _ends(
    structure: Structure, gains: Any, means: Means, rule: Rule, note: str | None, worst: int = 1
) -> Found:
    """Δ_max from `gains`, of which the first is the optimum."""
    pair = np.asarray(listed_gains(gains, structure, means))[[0, worst]]
    is_bad = rule.alpha * pair[0] - pair[1] > rule.slack(pair[0], means)
    places = {"delta_max": np.int64(worst if is_bad else NONE)}
    return Found(Witnesses(gains, pair[0], np.int64(0), places), note)
