import itertools
from functools import partial

import jax
import networkx as nx
import numpy as np
import pytest

import jcmab as jc
from jcmab.structures import Influence
from tests.reference.influence import activated, spread

# A cycle, a loop, parallel edges, a sink (6) and a node with no edge (5).
TINY = np.array([[0, 1], [0, 2], [1, 3], [2, 3], [3, 4], [4, 3], [4, 6], [2, 2], [0, 1]])
LARGE = np.random.default_rng(0).integers(0, 24, (40, 2))
KEYS = 600


def keys(count=KEYS):
    return jax.random.split(jax.random.key(0), count)


def test_exact_spread_and_its_gradient_agree_with_enumeration():
    influence, rng = Influence(TINY, 2), np.random.default_rng(0)
    actions = influence.list_actions(21)
    assert not influence.reward_is_estimate and influence.list_actions(20) is None
    with jax.enable_x64():
        rewards = partial(jax.jit(Influence.rewards_of), influence)
        for means in (rng.random(9), rng.integers(0, 2, 9) * 1.0):
            wanted = [spread(TINY, 7, influence.describe(action), means) for action in actions]
            np.testing.assert_allclose(rewards(actions, means), wanted, rtol=1e-13)
        means = rng.random(9)
        slope = jax.jit(jax.grad(influence.expected_reward, 1))(np.array([0, 5]), means)
    # The spread is linear in each mean.
    ends = [[spread(TINY, 7, [0, 5], np.where(e, x, means)) for x in (0, 1)] for e in np.eye(9)]
    np.testing.assert_allclose(slope, np.diff(ends)[:, 0], atol=1e-13)


def test_sixteen_edges_with_32_ends_are_still_exact():
    influence, means = Influence(np.arange(32).reshape(16, 2), 2), np.linspace(0.1, 0.9, 16)
    assert jax.jit(Influence.expected_reward)(influence, np.array([0, 30]), means) == pytest.approx(
        3
    )


def test_estimates_are_unbiased_and_exact_for_certain_edges():
    influence, rng = Influence(LARGE, 3), np.random.default_rng(1)
    estimate = jax.jit(jax.vmap(influence.estimate_reward, (0, None, None)))
    assert influence.reward_is_estimate
    for _ in range(5):
        seeds, means = rng.choice(24, 3, replace=False), 1.0 * (rng.random(40) < 0.7)
        assert (estimate(keys(), seeds, means) == spread(LARGE, 24, seeds, means)).all()
        means[rng.choice(40, 12, replace=False)] = rng.random(12)
        values = np.asarray(estimate(keys(), seeds, means), float)
        assert abs(values.mean() - spread(LARGE, 24, seeds, means)) <= 4 * values.std() / KEYS**0.5
    problem = jc.Problem(influence, jc.outcomes.Bernoulli(means))
    assert problem.score(seeds) == pytest.approx(spread(LARGE, 24, seeds, means), rel=3e-3)
    with pytest.raises(jc.InputError, match="exact only up to 16 edges"):
        influence.expected_reward(seeds, means)


@pytest.mark.parametrize("feedback", ["cascade", "reachable"])
def test_feedback_is_the_out_edges_of_activated_or_reachable_nodes(feedback):
    influence, rng = Influence(LARGE, 2, feedback=feedback), np.random.default_rng(2)
    actions, live = rng.random((40, 24)).argsort()[:, :2], rng.random((40, 40)) < 0.5
    play = jax.vmap(lambda a, x: (influence.feedback(a, lambda _: x), influence.arm_mask(a)))
    (observed, values), played = jax.device_get(jax.jit(play)(actions, live))
    assert influence.reveals_played_arms == (feedback == "reachable")
    for row, seeds in enumerate(actions.tolist()):
        reachable = np.isin(LARGE[:, 0], list(activated(LARGE, seeds, np.ones(40))))
        cascade = np.isin(LARGE[:, 0], list(activated(LARGE, seeds, live[row])))
        np.testing.assert_array_equal(played[row], reachable)
        np.testing.assert_array_equal(
            observed[row], cascade if feedback == "cascade" else reachable
        )
    np.testing.assert_array_equal(values, observed & live)


@pytest.mark.parametrize(("feedback", "seeds"), [("cascade", {3}), ("reachable", {0, 1, 2, 3, 4})])
def test_an_action_for_an_arm_draws_among_the_seeds_that_reveal_it(feedback, seeds):
    influence = Influence(TINY, 1, feedback=feedback)
    actions = jax.jit(jax.vmap(influence.action_with, (0, None)))(keys(100), 4)
    assert influence.can_target_arms and set(np.ravel(actions)) == seeds


def test_candidates_set_the_clusters_and_the_playable_arms():
    influence = Influence(TINY, 1, candidates=[4, 1, 6])
    assert [arms.tolist() for arms in influence.clusters()] == [[4, 5, 6], [2, 4, 5, 6], []]
    assert influence.playable_arms.tolist() == [2, 4, 5, 6]
    assert not influence.can_target_arms
    assert Influence(TINY, 1, [4, 1, 6], "reachable").can_target_arms


def test_smoothness_is_the_formula_or_on_large_graphs_above_it(monkeypatch):
    def gamma(seeds):
        reached = activated(LARGE, seeds, np.ones(40))
        heads = [head for tail, head in LARGE.tolist() if tail in reached]
        return sum(len(behind[head] - set(seeds)) for head in heads)

    behind = [activated(LARGE, [node], np.ones(40)) for node in range(24)]
    wanted = max(map(gamma, itertools.combinations(range(24), 2)))
    assert Influence(LARGE, 2).smoothness.gamma == wanted
    assert Influence(TINY[:7], 2, range(5)).smoothness.gamma == 20
    for limit in ("_EXACT_WORK", "_EXACT_NODES"):
        monkeypatch.setattr(f"jcmab.structures.influence_theory.{limit}", 1)
        assert wanted <= Influence(LARGE, 2).smoothness.gamma <= 40 * 24


def test_a_long_path_needs_no_table_of_node_pairs():
    nodes = 200_000
    influence = Influence(np.c_[np.arange(nodes - 1), np.arange(1, nodes)], 5)
    assert len(influence.clusters()) == nodes and len(influence.clusters()[-11]) == 10
    assert nodes**2 / 2 < influence.smoothness.gamma < nodes**2
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(influence)) < 100 * nodes


def test_nodes_keep_their_labels_and_an_undirected_edge_is_two_arms():
    influence = Influence(nx.path_graph("abcd"), 2, ["d", "a", "b"], "reachable")
    assert influence.num_arms == 6 and influence.arm_labels()[3] == "b -> a"
    assert influence.action_from(["b", "d"]).tolist() == [2, 0]
    assert influence.describe(np.array([0, 2])) == ["b", "d"]
    again = Influence(**influence.arguments())
    assert (again.candidates, again.reveals_played_arms) == (["d", "a", "b"], True)
    with pytest.raises(jc.InputError, match="'c' is not among the candidate seeds"):
        influence.action_from(["a", "c"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 8}, "number of nodes"),
        ({"k": 3, "candidates": [0, 1]}, "number of candidates"),
        ({"k": 1, "candidates": [0, 9]}, "9 is not among the nodes"),
        ({"k": 1, "candidates": [0, 0]}, "each once"),
        ({"k": 1, "candidates": []}, "some nodes"),
        ({"k": 1, "candidates": 3}, "list of node labels"),
        ({"k": 1, "candidates": [5, 6]}, "No candidate has an out-edge"),
        ({"k": 1, "feedback": "reachible"}, "reachable"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(jc.InputError, match=message):
        Influence(TINY, **arguments)


def test_outcomes_must_be_binary():
    with pytest.raises(jc.InputError, match="0 or 1"):
        jc.Problem(Influence(TINY, 1), jc.outcomes.Gaussian(np.full(9, 0.5)))
