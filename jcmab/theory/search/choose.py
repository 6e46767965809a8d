"""Which search serves which structure."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jcmab.core.precision import single_precision
from jcmab.core.programs import jit
from jcmab.oracles import ExactOracle
from jcmab.problem import Problem
from jcmab.structures import Cascade, Influence, Matching, Path, SpanningTree, Structure, Subset
from jcmab.structures.base import signed
from jcmab.theory.search import matchings, matroids, paths
from jcmab.theory.search.listing import Listing, NoGaps, listed_gains, listing_limit
from jcmab.theory.search.witnesses import (
    NONE,
    Exchanges,
    Fixed,
    Found,
    Listed,
    Rule,
    Witnesses,
)

Means = Float[np.ndarray, " arms"]
Search = Callable[[Means, Rule], Found]

_LISTED_PATHS = 10**4
_INSTEAD = 'The gap-free bound needs none: jc.theory.bounds(problem, horizon)["gap_free"].'
_CYCLES = (
    "Gaps of simple paths are NP-hard in a graph with cycles. The least are bounded from below "
    "by walks and the greatest from above by spanning trees, so upper bounds hold but are looser."
)


def search_for(structure: Structure, alpha: float) -> Search:
    """The search for the gaps of every arm and cluster. It raises `NoGaps` if none is in reach."""
    name = type(structure).__name__
    if structure.reward_is_estimate:
        raise NoGaps(f"Gaps need exact rewards, and this large {name} estimates them. {_INSTEAD}")
    exchanges = _exchanges_of(structure) if alpha == 1 else None
    if exchanges is not None and not _has_cycles(structure):
        return partial(_by_exchanges, structure, exchanges)
    limit = listing_limit(structure) if exchanges is None else _LISTED_PATHS
    actions = structure.list_actions(limit)
    if actions is not None:
        return Listing(structure, actions)
    if exchanges is not None:
        return partial(_by_exchanges, structure, exchanges)
    cause = f"This {name}"
    if _exchanges_of(structure):
        cause = f"With alpha below 1 the least gap is NP-hard, so this {name}"
    elif isinstance(structure, Matching):
        cause = f"With over {matchings.MAX_NODES:,} nodes, this {name}"
    raise NoGaps(
        f"{cause} needs a list of its actions for its gaps, and it has more than the limit of "
        f"{limit:,} or cannot list them. {_INSTEAD}"
    )


def largest_gap_search(problem: Problem) -> Search:
    """A search for Δ_max alone, or for a safe bound on it, that lists no actions."""
    structure = problem.structure
    if exchanges := _exchanges_of(structure):
        return partial(_ends_by_exchanges, structure, exchanges)
    if structure.has_reward_of(Cascade):
        return partial(_ends_of_ranking, structure)
    if structure.has_reward_of(Influence):
        return partial(_ends_of_influence, structure)
    for oracle in (problem.reference, problem.reliable_oracle):
        if oracle.alpha and oracle.beta == 1 and not structure.reward_is_estimate:
            return partial(_ends_by_oracle, problem, oracle)
    raise NoGaps(
        f"Δ_max is out of reach: this {type(structure).__name__} has too many actions to list, and "
        "no oracle with a sure guarantee. Use a smaller instance."
    )


def _exchanges_of(structure: Structure) -> Callable[..., Exchanges] | None:
    # A subclass may change the reward or the family, so only the classes themselves qualify.
    known: Any = structure
    kind = type(structure)
    if kind is Subset:
        return partial(matroids.exchanges, matroids.Uniform(known.k))
    if kind is Path:
        return partial(paths.exchanges, paths.routes_of(known))
    if kind in (SpanningTree, Matching):
        edges = known.graph.without_sides().edges[structure.playable_arms]
        if kind is SpanningTree:
            return partial(matroids.exchanges, matroids.Graphic(edges))
        if len(np.unique(edges)) <= matchings.MAX_NODES:
            return partial(matchings.exchanges, edges, known.max_size)
    return None


def _has_cycles(structure: Structure) -> bool:
    return isinstance(structure, Path) and not structure.is_acyclic


def _by_exchanges(structure: Structure, exchanges: Any, means: Means, rule: Rule) -> Found:
    arms = np.asarray(structure.playable_arms)
    gains = signed(structure, means[arms])
    ledger, best_arms, nearest, farthest = exchanges(gains, partial(rule.slack, means=means))
    optimum = gains[best_arms].sum()
    slack = rule.slack(optimum, means)
    is_bad = (farthest.gaps > slack) & (nearest.gaps <= farthest.gaps + slack)
    ends = np.concatenate([[[ledger.chain(best_arms)], [0]], nearest.ends, farthest.ends], axis=1)
    places = {}
    for end, first, order in (("min", 1, nearest.gaps), ("max", 1 + len(arms), -farthest.gaps)):
        own = np.where(is_bad, first + np.arange(len(arms)), NONE)
        places[f"cluster_{end}"], places[f"arm_{end}"] = own, np.full(len(means), NONE)
        places[f"arm_{end}"][arms] = own
        places[f"delta_{end}"] = own[np.where(is_bad, order, np.inf).argmin()]
    is_best = np.isin(np.arange(len(means)), arms[best_arms])
    witnesses = Witnesses(ledger.sums(arms, ends), optimum, np.int64(0), places, is_best)
    return Found(witnesses, _CYCLES if _has_cycles(structure) else None)


def _ends_by_exchanges(structure: Structure, exchanges: Any, means: Means, rule: Rule) -> Found:
    witnesses, note = _by_exchanges(structure, exchanges, means, rule)
    worst = witnesses.places["delta_max"]
    return _ends(structure, witnesses.gains, means, rule, note, max(worst, 0))


def _ends_of_ranking(structure: Any, means: Means, rule: Rule) -> Found:
    order = np.argsort(means).astype(np.int32)
    actions = np.stack([order[-structure.k :], order[: structure.k]])
    return _ends(structure, Listed(actions), means, rule, None)


def _ends_of_influence(structure: Any, means: Means, rule: Rule) -> Found:
    spreads = Fixed(np.array([structure.graph.num_nodes, structure.k], float))
    note = "Δ_max is bounded by alpha times the number of nodes, less the k seeds."
    return _ends(structure, spreads, means, rule, note)


def _ends_by_oracle(problem: Problem, oracle: Any, means: Means, rule: Rule) -> Found:
    structure = problem.structure
    is_linear = structure.is_additive and bool(np.isinf(structure.weight_range).all())
    both_ways = is_linear and isinstance(oracle, ExactOracle)
    if not both_ways and (structure.minimize or means.min() < 0):
        raise NoGaps("Δ_max of these costs or negative means needs a list. Use fewer actions.")
    weights = np.stack([means, -means if both_ways else means])
    with jax.enable_x64(False):
        actions = jax.device_get(_answers(*single_precision((problem, oracle, weights))))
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


@jit
def _answers(problem: Problem, oracle: Any, weights: Any) -> Any:
    return jax.lax.map(partial(problem.answer, oracle), weights)
