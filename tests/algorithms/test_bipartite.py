import math

import numpy as np
import pytest

from jcmab.algorithms.matching.bipartite import as_assignment
from jcmab.algorithms.matching.listing import list_matchings


def largest_matchings(edges):
    found = [((), frozenset(), frozenset())]
    for arm, (left, right) in enumerate(edges.tolist()):
        found += [
            ((*arms, arm), lefts | {left}, rights | {right})
            for arms, lefts, rights in found
            if left not in lefts and right not in rights
        ]
    size = max(len(arms) for arms, _, _ in found)
    return sorted(arms for arms, _, _ in found if len(arms) == size)


def test_playable_arms_and_listing_agree_with_brute_force():
    rng = np.random.default_rng(0)
    with_idle_arms = 0
    for _ in range(300):
        edges = rng.integers(rng.integers(1, 8, 2), size=(rng.integers(1, 17), 2))
        expected = largest_matchings(edges)
        assignment = as_assignment(edges)
        assert set(assignment.arms) == set().union(*expected)
        listed = list_matchings(assignment, len(expected))
        assert sorted(map(tuple, np.sort(listed).tolist())) == expected
        assert list_matchings(assignment, len(expected) - 1) is None
        with_idle_arms += len(assignment.arms) < len(edges)
    assert with_idle_arms > 50


def test_listing_widens_its_search_until_it_is_complete():
    listed = list_matchings(as_assignment(np.argwhere(np.ones((5, 12)))), 10**6)
    assert len(np.unique(listed, axis=0)) == len(listed) == math.perm(12, 5)


def test_a_long_cycle_has_two_matchings():
    nodes = np.random.default_rng(0).permutation(500)
    edges = np.concatenate([np.c_[nodes, nodes], np.c_[nodes, np.roll(nodes, 1)]])
    listed = np.sort(list_matchings(as_assignment(edges), 10))
    assert sorted(listed.tolist()) == np.arange(1000).reshape(2, 500).tolist()


@pytest.mark.parametrize(("nodes", "degree"), [(20, 20), (70, 3), (300, 4)])
def test_too_many_matchings_are_not_listed(nodes, degree):
    rng = np.random.default_rng(0)
    right = np.concatenate([rng.permutation(nodes) for _ in range(degree)])
    edges = np.c_[np.tile(np.arange(nodes), degree), right]
    assert list_matchings(as_assignment(edges), 10**7) is None
