import itertools
from math import e, log

import numpy as np
import pytest

import jcmab as jc
from jcmab.outcomes import Bernoulli, Gaussian
from jcmab.policies import CUCB
from jcmab.structures import Coverage, Explicit, Subset
from tests.reference import cucb as reference
from tests.reference.replay import played

PAIRS = list(itertools.combinations(range(6), 2))
CLUSTERS = [[0, 1], [2], [3, 4], [5]]
UNIONS = [[0, 1, 2], [2, 3, 4], [3, 4, 5], [0, 1, 5], [2, 5]]
EDGES = [(3, 0), (0, 0), (0, 1), (1, 1), (1, 2), (2, 2), (2, 3), (3, 3), (0, 3), (4, 1)]
TABLE = np.random.default_rng(0).random((400, 10)) * np.linspace(0.3, 0.9, 10)
SCHEDULES = {
    "standard": ("standard", lambda t: 3 * log(t)),
    "zeta": (jc.schedules.Zeta(1.2), lambda t: 2.2 * log(t)),
    "lnln": ("lnln", lambda t: 2 * log(t) + log(log(max(t, e)))),
    "own": (lambda t: t**0.25, lambda t: t**0.25),
}


def arms_of(masks):
    return [frozenset(np.flatnonzero(mask).tolist()) for mask in masks]


def assert_follows(actions, allowed, share_without_ties=0.95):
    """Each action is the reference's, or one of them in the few rounds that have a tie."""
    wrong = [t for t, (a, best) in enumerate(zip(actions, allowed, strict=True)) if a not in best]
    assert not wrong
    assert np.mean([len(best) == 1 for best in allowed]) >= share_without_ties


@pytest.mark.parametrize(
    ("schedule", "start", "initial"),
    [
        ("standard", "optimistic", []),
        ("zeta", "arms", [[arm] for arm in range(6)]),
        ("lnln", "clusters", CLUSTERS),
        ("own", "optimistic", []),
    ],
)
def test_each_schedule_and_start_plays_as_the_reference(schedule, start, initial):
    (schedule, y), table = SCHEDULES[schedule], TABLE[:, :6]
    masks = played(Explicit(UNIONS, clusters=CLUSTERS), CUCB(start, schedule), table)
    actions, skipped = arms_of(masks), len(initial)
    assert all(set(arms) <= action for arms, action in zip(initial, actions, strict=False))
    allowed = [reference.best_sums(UNIONS, i) for i in reference.cucb_indices(table, masks, y)]
    assert_follows(actions[skipped:], allowed[skipped:])

    mistaken = reference.cucb_indices(table, masks, lambda t: 1.1 * y(t))
    with pytest.raises(AssertionError):
        assert_follows(actions[9:], [reference.best_sums(UNIONS, i) for i in mistaken][9:])


@pytest.mark.parametrize(
    ("minimize", "keywords", "table", "width"),
    [
        (False, {}, TABLE, 1),
        (True, {}, TABLE > 0.3, 1),
        (True, {"outcome_range": (-20, 30)}, 50 * TABLE - 20, 50),
        (True, {"variance": 9}, 10 * TABLE - 5, 6),
    ],
)
def test_costs_and_ranges_play_as_the_reference(minimize, keywords, table, width):
    table, support = table[:, :6], (float(table.min()), float(table.max()))
    masks = played(Subset(6, 2, minimize=minimize), CUCB(**keywords), table, support=support)
    indices = reference.cucb_indices(table, masks, SCHEDULES["standard"][1], width, minimize)
    allowed = [reference.best_sums(PAIRS, index, minimize, 1e-6 * width) for index in indices]
    assert_follows(arms_of(masks), allowed, 0.7 if table.dtype == bool else 0.95)


def test_coverage_plays_as_the_reference_with_clamped_indices():
    policy = CUCB("clusters", jc.schedules.Logarithmic(0.5))
    masks = played(Coverage(EDGES, 2), policy, TABLE)
    nodes = [frozenset(EDGES[arm][0] for arm in arms) for arms in arms_of(masks)]
    assert set().union(*nodes[:5]) == set(range(5))
    indices = reference.cucb_indices(TABLE, masks, lambda t: 0.5 * log(t))
    allowed = [reference.greedy_covers(EDGES, 2, np.minimum(index, 1)) for index in indices]
    assert_follows(nodes[5:], allowed[5:], 0.9)


def final_regret(structure, means, horizon, runs):
    result = jc.rollout(jc.Problem(structure, Bernoulli(means)), CUCB(), horizon, runs)
    return np.asarray(result["regret"][..., -1], float)


def assert_same_mean(first, second):
    assert abs(first.mean() - second.mean()) < 4 * np.sqrt(
        (first.var() + second.var()) / len(first)
    )


def test_top_5_of_20_has_the_published_regret_in_either_order():
    means = np.linspace(0.05, 0.95, 20)
    forward, backward = final_regret(Subset(20, 5), [means, means[::-1]], 10_000, 128)
    assert forward.mean() == pytest.approx(566, rel=0.02)
    assert_same_mean(forward, backward)


def test_the_order_of_nodes_does_not_matter_while_clamped_indices_all_tie():
    # Disjoint stars of equal degree: for 10 rounds, nearly every index is clamped to 1.
    edges = [(arm // 2, arm) for arm in range(16)]
    means = np.linspace(0.1, 0.9, 16)
    forward, backward = final_regret(Coverage(edges, 2), [means, means[::-1]], 10, 1000)
    assert_same_mean(forward, backward)
    assert forward.mean() == pytest.approx(10 * (means[-4:].sum() - 4 * 0.5), rel=0.05)


def test_an_unseen_arm_is_tried_however_small_its_weight():
    structure = Explicit([[0], [1]], weights=[1, 0.1])
    assert final_regret(structure, [0.01, 0.9], 20_000, 8).max() < 0.25 * 0.08 * 20_000


@pytest.mark.parametrize(
    ("keywords", "outcomes", "message"),
    [
        ({}, Gaussian([0, 1]), "variance="),
        ({"outcome_range": (-9, 9)}, Gaussian([0, 1]), "variance="),
        ({"outcome_range": (0, 0.5)}, Bernoulli([0, 1]), r"outcome_range=\(0, 1\)"),
        ({"outcome_range": (0, 1), "variance": 1}, Bernoulli([0, 1]), "not both"),
        ({"outcome_range": (1, 1)}, Bernoulli([0, 1]), "low < high"),
        ({"outcome_range": 1}, Bernoulli([0, 1]), "low < high"),
        ({"variance": 0}, Gaussian([0, 1]), "variance is 0"),
        ({"start": "cluster"}, Bernoulli([0, 1]), "Did you mean 'clusters'"),
    ],
)
def test_it_never_runs_on_a_wrong_scale_or_setting(keywords, outcomes, message):
    with pytest.raises(jc.InputError, match=message):
        jc.rollout(jc.Problem(Subset(2, 1), outcomes), CUCB(**keywords), 10)
