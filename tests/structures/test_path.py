from collections import Counter

import jax
import networkx as nx
import numpy as np
import pytest
from scipy import stats

import jcmab as jc
from jcmab.core.errors import InputError
from jcmab.graphs import as_graph
from jcmab.structures import Path


def keys(count):
    return jax.random.split(jax.random.key(0), count)


def as_tuples(path, actions):
    return [tuple(arm for arm in row if arm < path.num_arms) for row in np.array(actions).tolist()]


def solve(path, weights):
    def one(path, key, weights):
        return jc.oracles.Exact().solve(path, (), key, path.clip(weights))[1]

    solver = jax.jit(jax.vmap(one, (None, 0, 0)))
    return as_tuples(path, solver(path, keys(len(weights)), weights.astype(np.float32)))


def brute_force(edges, source, target, directed):
    graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
    graph.add_edges_from((tail, head, arm) for arm, (tail, head) in enumerate(edges.tolist()))
    paths = nx.all_simple_edge_paths(graph, source, target)
    return {tuple(arm for _, _, arm in path) for path in paths}


def random_case(kind, seed, nodes=9, arms=20):
    """A path structure with loops, parallel and stray edges, and all its actions."""
    random = np.random.default_rng(seed)
    edges = np.r_[[(1, 4), (4, nodes - 2)], random.integers(0, nodes, (arms - 2, 2))]
    names = random.permutation(nodes + 3)
    edges = names[random.permutation(np.sort(edges, axis=1) if kind == "acyclic" else edges)]
    ends, directed = names[[1, nodes - 2]], kind != "undirected"
    path = Path(
        as_graph(edges, directed=directed), *ends, minimize=kind != "acyclic" or seed % 2 == 1
    )
    return path, brute_force(edges, *ends, directed)


KINDS = ["acyclic", "cyclic", "undirected"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2))
def test_oracle_equals_brute_force(kind, seed):
    path, paths = random_case(kind, seed, arms=16 if kind == "undirected" else 30 + 50 * seed)
    assert path.is_acyclic == (kind == "acyclic")
    random, shape = np.random.default_rng(seed), (30, path.num_arms)
    weights = np.r_[random.normal(size=shape), random.integers(-1, 2, shape), np.zeros(shape)]
    weights = np.maximum(weights, path.weight_range[0])
    weights[:, path.idle_arms] = np.inf
    masks = np.array([np.isin(range(path.num_arms), arms) for arms in paths])
    sums = np.nan_to_num(weights, posinf=0) @ masks.T
    best = sums.min(axis=1) if path.minimize else sums.max(axis=1)
    for row, played, wanted in zip(weights, solve(path, weights), best, strict=True):
        assert played in paths
        assert row[list(played)].sum() == pytest.approx(wanted, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_listing_and_playable_arms_equal_brute_force(kind):
    for seed in range(30):
        path, paths = random_case(kind, seed, arms=5 + seed // 2)
        actions = path.list_actions(len(paths))
        assert sorted(as_tuples(path, actions)) == sorted(paths)
        assert path.list_actions(len(paths) - 1) is None
        assert actions.shape[1] == path.max_size
        used, playable = set().union(*paths), set(path.playable_arms)
        assert used == playable if path.can_target_arms else used <= playable
        np.testing.assert_array_equal(path.action_from(path.describe(actions[-1])), actions[-1])


@pytest.mark.parametrize(("kind", "seed"), [("acyclic", 0), ("undirected", 5)])
def test_action_with_holds_the_arm(kind, seed):
    path, paths = random_case(kind, seed, nodes=12, arms=40 if kind == "acyclic" else 22)
    arms = np.repeat(path.playable_arms, 8)
    actions = jax.jit(jax.vmap(Path.action_with, (None, 0, 0)))(path, keys(len(arms)), arms)
    for arm, played in zip(arms, as_tuples(path, actions), strict=True):
        assert arm in played and played in paths


@pytest.mark.parametrize("cycle", [[], [(2, 1)]])
def test_each_choice_among_ties_is_uniform(cycle):
    # 40 parallel edges, of which every other one is best, and then 3.
    path = Path([(0, 1)] * 40 + [(1, 2)] * 3 + [(2, 3)] + cycle, 0, 3, minimize=True)
    costs = np.r_[np.arange(40) % 2, np.zeros(4 + len(cycle))]
    counts = Counter(solve(path, np.tile(costs, (6000, 1))))
    assert set(counts) == {(i, j, 43) for i in range(0, 40, 2) for j in (40, 41, 42)}
    assert stats.chisquare(list(counts.values())).pvalue > 1e-3


def test_rounding_does_not_break_ties():
    path = Path([(0, 1), (1, 2), (2, 5), (0, 3), (3, 4), (4, 5)], 0, 5)
    weights = np.random.default_rng(0).uniform(size=(8, 3)).repeat(200, axis=0)
    first = np.array(solve(path, np.c_[weights, weights[:, ::-1]]))[:, 0] == 0
    assert np.abs(first.reshape(8, 200).mean(axis=1) - 0.5).max() < 0.15


def test_a_deep_graph_with_a_hub():
    depth, random = 10_000, np.random.default_rng(0)
    steps = [(v, v + skip) for skip in (1, 2) for v in range(depth + 1 - skip)]
    edges = np.array(steps + [(0, v) for v in range(3, depth + 1)])
    weights = random.uniform(-1, 1, len(edges)).astype(np.float32)
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(zip(*edges.T.tolist(), weights.tolist(), strict=True))
    best = {0: 0.0}
    for v in range(1, depth + 1):
        best[v] = max(best[u] + edge["weight"] for u, edge in graph.pred[v].items())
    path = Path(edges, 0, depth)
    played = list(solve(path, weights[None])[0])
    assert edges[played, 0].tolist() == [0, *edges[played[:-1], 1]]
    assert weights[played].sum(dtype=float) == pytest.approx(best[depth], rel=1e-5)
    assert sum(np.size(leaf) for leaf in jax.tree.leaves(path)) < 20 * len(edges)
    assert path.list_actions(10**7) is None


def test_cheapest_path_equals_dijkstra():
    graph = nx.barabasi_albert_graph(300, 2, seed=0)
    path = Path(graph, 299, 298, minimize=True)
    costs = np.maximum(np.random.default_rng(0).uniform(-0.3, 1, (20, path.num_arms)), 0)
    for row, played in zip(costs, solve(path, costs), strict=True):
        nx.set_edge_attributes(graph, dict(zip(graph.edges, row, strict=True)), "weight")
        nodes = path.describe(np.array(played))
        assert nx.is_simple_path(graph, nodes) and nodes[-1] == 298
        assert row[list(played)].sum() == pytest.approx(nx.dijkstra_path_length(graph, 299, 298))
    assert path.list_actions(10**7) is None


@pytest.mark.parametrize("kind", ["acyclic", "cyclic"])
def test_a_run_does_not_depend_on_its_neighbours(kind):
    path, _ = random_case(kind, 0, arms=30)
    gains = -np.random.default_rng(0).integers(0, 2, (16, 30)).astype(np.float32)
    alone = jax.jit(Path.maximise)
    expected = [alone(path, key, row) for key, row in zip(keys(16), gains, strict=True)]
    np.testing.assert_array_equal(jax.jit(jax.vmap(path.maximise))(keys(16), gains), expected)


def test_relabelling_leaves_mean_regret_unchanged():
    edges = np.array(nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 3)).edges)
    means, regrets = np.linspace(0.05, 0.95, len(edges)), []
    for rows, costs, ends in [(edges, means, (0, 8)), (8 - edges[::-1], means[::-1], (8, 0))]:
        path = Path(as_graph(rows, directed=False), *ends, minimize=True)
        problem = jc.Problem(path, jc.outcomes.Bernoulli(costs))
        result = jc.rollout(problem, jc.policies.CUCB(), 10, 2000, 0)
        regrets.append(np.asarray(result["regret"])[..., -1].ravel())
    assert stats.ttest_ind(*regrets).pvalue > 1e-3


def test_actions_by_label():
    path = Path(nx.grid_2d_graph(2, 2), [0, 0], (1, 1), minimize=True)
    problem = jc.Problem(path, jc.outcomes.Bernoulli([0.1, 0.2, 0.3, 0.9]))
    best = problem.best_action()
    assert best.action == [(0, 0), (0, 1), (1, 1)] and best.is_exact
    assert best.reward == pytest.approx(0.5)
    assert problem.score([(0, 0), (1, 0), (1, 1)]) == pytest.approx(1)
    for items, message in [
        ([(0, 0), (1, 1)], "no edge"),
        ([(0, 0), (0, 1)], "A path leads"),
        ([(1, 1), (0, 1), (0, 0)], "A path leads"),
        ([(0, 0), (0, 1), (0, 0), (1, 0), (1, 1)], "A path leads"),
        ([], "A path leads"),
    ]:
        with pytest.raises(InputError, match=message):
            problem.score(items)


def test_refusals():
    ring = [(0, 1), (1, 2), (2, 1), (2, 3)]
    for arguments, message in [
        ((ring, 0, 3), "minimize=True"),
        ((nx.cycle_graph(4), 0, 2), "undirected"),
        ((ring, 3, 0), "No path"),
        ((ring, 1, 1), "different nodes"),
        ((ring, 0, "z"), "no node"),
    ]:
        with pytest.raises(InputError, match=message):
            Path(*arguments)
    assert Path(ring, 0, 2).is_acyclic  # The cycle passes through the target.
    cyclic = Path(ring, 0, 3, minimize=True)
    with pytest.raises(InputError, match="given edge"):
        cyclic.action_with(keys(1)[0], 1)
    with pytest.raises(InputError, match="at least 0"):
        jc.Problem(cyclic, jc.outcomes.Gaussian([1, -1, 1, 1], 1.0))


def test_ties_of_two_are_fair_coins_at_every_level():
    # 40 levels of two edges use more than one random word.
    path = Path(np.repeat([(v, v + 1) for v in range(40)], 2, axis=0), 0, 40)
    coins = np.array(solve(path, np.ones((4000, 80)))) % 2 * 2 - 1
    assert np.abs(coins.mean(axis=0)).max() < 0.07
    assert np.abs(coins.T @ coins / 4000 - np.eye(40)).max() < 0.07
