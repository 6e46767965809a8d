from itertools import combinations, permutations

import numpy as np
import pytest

import jcmab as jc
from jcmab.policies import ESCB2
from tests.reference import indices
from tests.reference.replay import played

UNEVEN = [[0], [0, 1], [1, 2, 3], [3, 4], [2, 4, 5], [5]]
WEIGHTS = [3, 0.5, 1, 2, 0, 1.5]
# The spanning trees of the complete graph on 4 nodes: any 3 edges but a triangle.
EDGES = np.array(list(combinations(range(4), 2)))
TREES = [arms for arms in combinations(range(6), 3) if len(np.unique(EDGES[list(arms)])) == 4]
PAIRS = np.argwhere(np.ones((2, 3)))
MATCHINGS = [(first, 3 + second) for first, second in permutations(range(3), 2)]


def outcomes():
    means = np.array([0.5, 0.3, 0.6, 0.4, 0.7, 0.55])
    return np.random.default_rng(0).beta(3 * means, 3 - 3 * means, (200, 6))


def shortfall(table, mask, actions, **settings):
    """The most by which the index of the played action ever falls short of the best."""
    places = {frozenset(arms): place for place, arms in enumerate(actions)}
    worst = 0.0
    for t, seen in indices.histories(table, mask):
        scores = indices.escb2(seen, t, actions, **settings)
        worst = max(worst, scores.max() - scores[places[frozenset(np.flatnonzero(mask[t - 1]))]])
    return worst


@pytest.mark.parametrize(
    ("structure", "actions"),
    [
        (jc.structures.Subset(6, 3), list(combinations(range(6), 3))),
        (jc.structures.SpanningTree(EDGES), TREES),
        (jc.structures.Matching(PAIRS), MATCHINGS),
    ],
    ids=["subset", "tree", "matching"],
)
def test_every_round_agrees_with_the_reference(structure, actions):
    mask = played(structure, ESCB2(c=2), outcomes())
    assert shortfall(outcomes(), mask, actions, c=2) < 1e-5
    assert shortfall(outcomes(), mask, actions, c=0) > 1e-3


def test_weights_enter_the_bonus_squared():
    mask = played(jc.structures.Explicit(UNEVEN, weights=WEIGHTS), ESCB2(), outcomes())
    assert shortfall(outcomes(), mask, UNEVEN, weights=WEIGHTS) < 1e-5


def test_costs_of_uneven_actions_count_the_lower_end_of_the_range():
    costs, structure = 10 + 40 * outcomes(), jc.structures.Explicit(UNEVEN, minimize=True)
    mask = played(structure, ESCB2(outcome_range=(10, 50)), costs, support=(10, 50))
    assert shortfall(-costs, mask, UNEVEN, width=40) < 1e-3


def test_a_sweep_over_c_shares_the_listing():
    problem = jc.Problem(jc.structures.Subset(6, 3), jc.outcomes.Bernoulli(outcomes().mean(0)))
    result = jc.simulate(problem, {"ESCB2": jc.sweep(ESCB2, c=[0, 12])}, 300, 20, resume=False)
    practical, theoretical = result["regret"].isel(round=-1).mean(["instance", "run"]).values
    assert practical < 0.8 * theoretical


@pytest.mark.parametrize(
    ("structure", "message"),
    [(jc.structures.Subset(60, 6), "up to 1,000,000"), (jc.structures.Cascade(60, 2), "a sum")],
)
def test_what_it_cannot_score_is_refused(structure, message):
    problem = jc.Problem(structure, jc.outcomes.Bernoulli(np.full(60, 0.5)))
    with pytest.raises(jc.InputError, match=message):
        jc.rollout(problem, ESCB2(), 10)
