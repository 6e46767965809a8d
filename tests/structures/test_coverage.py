import itertools
from typing import ClassVar

import jax
import networkx as nx
import numpy as np
import pytest

import jcmab as jc
from jcmab.structures import Coverage
from tests.reference.cucb import cover
from tests.reference.replay import Replay

RNG = np.random.default_rng(0)
# Left node 2 has no edge, and the degrees run from 1 to over 16.
CHANCES = np.array([0.3, 0.95, 0, 0.05, 0.5, 0.2, 0.1])[:, None]
EDGES = RNG.permutation(np.argwhere(RNG.random((7, 24)) < CHANCES))
NODES = np.unique(EDGES[:, 0]).tolist()
COVERAGE = Coverage(EDGES, 3)
ACTIONS = COVERAGE.list_actions(100)


@jax.jit
def rewards(means):
    return jax.vmap(COVERAGE.expected_reward, (0, None))(ACTIONS, means)


def test_every_choice_of_nodes_earns_the_papers_reward():
    chosen = [COVERAGE.describe(action) for action in ACTIONS]
    assert sorted(map(tuple, chosen)) == list(itertools.combinations(NODES, 3))
    for means in (RNG.random(len(EDGES)), RNG.integers(0, 2, len(EDGES)) * 1.0):
        np.testing.assert_allclose(rewards(means), [cover(EDGES, c, means) for c in chosen], 1e-6)


def test_tiny_means_keep_their_digits():
    means = 1e-4 * RNG.random(len(EDGES))
    wanted = [cover(EDGES, COVERAGE.describe(action), means) for action in ACTIONS]
    np.testing.assert_allclose(rewards(means), wanted, rtol=1e-5)


def test_an_action_plays_its_nodes_edges_which_are_its_clusters():
    read = jax.jit(jax.vmap(lambda a: (COVERAGE.arm_mask(a), COVERAGE.cluster_mask(a))))
    clusters = COVERAGE.clusters()
    assert sorted(arms.tolist() for arms in clusters) == sorted(
        np.flatnonzero(EDGES[:, 0] == node).tolist() for node in NODES
    )
    for action, arms, marked in zip(ACTIONS, *jax.device_get(read(ACTIONS)), strict=True):
        np.testing.assert_array_equal(arms, np.isin(EDGES[:, 0], COVERAGE.describe(action)))
        assert sorted(np.concatenate(list(itertools.compress(clusters, marked)))) == list(
            np.flatnonzero(arms)
        )


def test_smoothness_bounds_the_change_and_is_tight_near_zero():
    for _ in range(20):
        means = RNG.random(len(EDGES)) ** 4
        moved = np.clip(means + RNG.choice([-0.05, 0.05], len(EDGES)), 0, 1)
        assert np.abs(rewards(moved) - rewards(means)).max() <= COVERAGE.smoothness(0.05)
    reached = rewards(np.full(len(EDGES), 1e-3)).max()
    assert reached == pytest.approx(COVERAGE.smoothness(1e-3), rel=2e-3)


def test_labels_survive():
    graph = nx.davis_southern_women_graph()
    coverage = Coverage(graph, 2)
    names = ["Evelyn Jefferson", "Nora Fayette"]
    assert sorted(coverage.describe(coverage.action_from(names))) == names
    with pytest.raises(jc.InputError, match="'E1' is not among the left nodes"):
        coverage.action_from(["E1", "E2"])


def test_bad_input_is_refused():
    with pytest.raises(jc.InputError, match=f"k is 7, above.*{len(NODES)}"):
        Coverage(EDGES, 7)
    with pytest.raises(jc.InputError, match="Edge 2 joins 0 and 1 a second time"):
        Coverage([[0, 1], [1, 1], [0, 1]], 1)
    with pytest.raises(jc.InputError):
        Coverage([[0, -1]], 1)


def test_a_large_graph_reveals_the_edges_of_the_chosen_nodes():
    rng = np.random.default_rng(0)
    edges = rng.permutation([(u, v) for u in range(60) for v in range(1 + u % 3)])
    coverage, table = Coverage(edges, 2), rng.random((40, len(edges))) < 0.5
    assert coverage.arms_of is not None
    problem = jc.Problem(coverage, Replay(table))

    class Seen(jc.Recorder):
        dims: ClassVar = {"seen": ("part", "arm")}

        def init(self, task):
            return jax.numpy.zeros((2, task.num_arms), bool)

        def step(self, task, state, played):
            return jax.numpy.stack(played.feedback)

    result = jc.rollout(problem, jc.policies.Uniform(), 40, record=["actions", Seen()])
    nodes = coverage.candidates[np.asarray(result["actions"][0])]
    expected = (edges[:, 0] == nodes[..., None]).any(axis=1)
    np.testing.assert_array_equal(result["seen"][0], np.stack([expected, expected & table], 1))
