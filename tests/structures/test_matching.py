from functools import cache, partial

import jax
import networkx as nx
import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csgraph, csr_array

import jcmab as jc
from jcmab.structures import Matching

LANES = 240


def complete(left, right):
    return np.argwhere(np.ones((left, right)))


def scattered(left, right, arms):
    return np.random.default_rng(arms).integers((left, right), size=(arms, 2))


GRAPHS = {
    "one edge": complete(1, 1),
    "small square": complete(6, 6),
    "small tall": complete(7, 3),
    "small deficient": np.array([[0, 0], [0, 1], [0, 2], [0, 1], [1, 3], [2, 3], [0, 3], [4, 5]]),
    "square": complete(14, 14),
    "wide with parallel edges": scattered(12, 20, 200),
    "sparse deficient": scattered(60, 60, 170),
}


@cache
def solver(name):
    matching, oracle = Matching(GRAPHS[name]), jc.oracles.Hungarian()

    def one_run(state, key, gains):
        return oracle.solve(matching, state, key, matching.clip(gains))

    return jax.jit(jax.vmap(one_run)), np.tile(oracle.init(matching), (LANES, 1))


def solve_in_turn(name, rounds, seed=0):
    """The actions for each round's gains, each round starting from the state of the last."""
    step, state = solver(name)
    keys = jax.random.split(jax.random.key(seed), (len(rounds), LANES))
    actions = []
    for key, gains in zip(keys, rounds, strict=True):
        gains = np.broadcast_to(gains, (LANES, len(GRAPHS[name]))).astype(np.float32)
        state, action = step(state, key, gains)
        actions.append(action)
    return np.array(actions)


def solve(name, gains):
    return solve_in_turn(name, [gains])[0]


def best_gains(edges, gains):
    """The gains of a best largest matching, by SciPy. Spare columns absorb the unmatched rows."""
    left, right = edges.max(axis=0) + 1
    adjacency = csr_array((np.ones(len(edges)), edges.T.astype(np.int32)))
    size = (csgraph.maximum_bipartite_matching(adjacency) >= 0).sum()
    table = np.c_[np.full((left, right), -np.inf), np.zeros((left, left - size))]
    np.maximum.at(table, tuple(edges.T), gains)
    rows, columns = linear_sum_assignment(table, maximize=True)
    return table[rows, columns][columns < right]


def assert_best(edges, gains, action):
    best = best_gains(edges, gains)
    assert len(set(edges[action, 0])) == len(set(edges[action, 1])) == len(action) == len(best)
    assert best.sum() - gains[action].sum(dtype=float) <= 1e-6 * np.abs(best).sum()


@pytest.mark.parametrize("name", GRAPHS)
def test_agrees_with_scipy(name):
    rng, edges = np.random.default_rng(0), GRAPHS[name]
    shape = (LANES // 8, len(edges))
    kinds = [
        rng.normal(size=shape),
        rng.integers(-1, 2, shape),
        1000 + rng.random(shape),
        -1e-20 * rng.random(shape),
        np.where(rng.random(shape) < 0.1, -1e12, rng.random(shape)),
        -np.exp(8 * rng.normal(size=shape)),
        rng.random(shape) + 1e5 * (edges[:, 0] == 0),
        rng.random(shape) + 1e5 * (edges[:, 1] == 0),
    ]
    gains = np.concatenate(kinds).astype(np.float32)
    # The later rounds start warm from gains of another kind and size.
    rounds = [gains, rng.permutation(gains), rng.permutation(gains)]
    for row, action in zip(np.vstack(rounds), np.vstack(solve_in_turn(name, rounds)), strict=True):
        assert_best(edges, row, action)


def test_prices_do_not_drift_with_gains_that_move_slowly():
    rng, edges = np.random.default_rng(6), GRAPHS["square"]
    rounds = (0.01 * rng.normal(size=(200, LANES, len(edges)))).cumsum(axis=0).astype(np.float32)
    for row, action in zip(rounds[-1], solve_in_turn("square", rounds)[-1], strict=True):
        assert_best(edges, row, action)


@pytest.mark.parametrize("name", GRAPHS)
def test_plays_as_many_infinite_weights_as_it_can(name):
    rng, edges = np.random.default_rng(1), GRAPHS[name]
    unseen = rng.random((LANES, len(edges))) < 0.1
    actions = solve(name, np.where(unseen, np.inf, rng.normal(size=unseen.shape)))
    for row, action in zip(unseen[:50], actions[:50], strict=True):
        assert_best(edges, 1.0 * row, action)


@pytest.mark.parametrize("name", GRAPHS)
def test_any_weights_give_a_largest_matching(name):
    edges = GRAPHS[name]
    extremes = [np.nan, np.inf, -np.inf, 3e38, -3e38, 0]
    for action in solve(name, np.random.default_rng(2).choice(extremes, (LANES, len(edges))))[:50]:
        assert_best(edges, np.zeros(len(edges)), action)


@pytest.mark.parametrize("name", ["small square", "small tall", "square"])
@pytest.mark.parametrize("weight", [0, 0.1, np.inf])
def test_equal_weights_favour_no_edge(name, weight):
    uneven = np.random.default_rng(7).random(len(GRAPHS[name]))
    actions = solve_in_turn(name, [uneven] + [weight] * 10)
    counts = np.bincount(actions[1:].ravel())
    assert len(counts) == len(GRAPHS[name])
    assert stats.chisquare(counts).pvalue > 1e-3
    repeats = (actions[1:] == actions[:-1]).mean()
    assert repeats == pytest.approx(actions.shape[-1] / len(counts), rel=0.15)


@pytest.mark.parametrize("name", ["small deficient", "wide with parallel edges"])
def test_numbers_of_nodes_and_edges_do_not_decide_ties(name):
    rng, edges = np.random.default_rng(3), GRAPHS[name]
    gains, draws = (rng.random(len(edges)) < 0.6).astype(np.float32), 50 * LANES
    order = rng.permutation(len(edges))
    renamed = np.stack([rng.permutation(end.max() + 1)[end] for end in edges[order].T], axis=1)
    keys = jax.random.split(jax.random.key(99), draws)
    actions = jax.jit(jax.vmap(Matching(renamed).maximise, (0, None)))(keys, gains[order])
    original = [solve_in_turn(name, [gains], seed) for seed in range(50)]
    one, other = (
        np.bincount(np.ravel(arms), minlength=len(edges)) for arms in (original, order[actions])
    )
    assert ((one > 0) & (one < draws)).sum() > 3
    assert (np.abs(one - other) <= 4 * np.sqrt(one + other)).all()


@pytest.mark.parametrize("name", ["small tall", "square"])
def test_a_run_does_not_depend_on_the_other_runs(name):
    gains = np.random.default_rng(4).integers(3, size=(LANES, len(GRAPHS[name]))) / np.float32(10)
    keys = jax.random.split(jax.random.key(0), (1, LANES))[0]
    alone = jax.jit(partial(Matching.maximise, Matching(GRAPHS[name])))
    gains = gains.astype(np.float32)
    np.testing.assert_array_equal(
        [alone(keys[i], gains[i]) for i in range(20)], solve(name, gains)[:20]
    )


def test_a_large_sparse_graph_is_solved_in_tables_that_follow_its_edges():
    hub = np.c_[np.zeros(1500, int), np.arange(1500)]
    edges = np.concatenate([scattered(1500, 1500, 6000), hub])
    matching = Matching(edges)
    gains = np.random.default_rng(5).normal(size=len(edges)).astype(np.float32)
    assert_best(
        edges, gains, np.asarray(jax.jit(Matching.maximise)(matching, jax.random.key(0), gains))
    )
    assert sum(leaf.size for leaf in jax.tree.leaves(matching)) < 20 * len(edges)


def test_matchings_past_the_limit_are_refused():
    with pytest.raises(jc.InputError, match="limit is 100,000"):
        Matching(np.arange(100_001)[:, None].repeat(2, axis=1))


def test_idle_arms_keep_their_numbers_and_set_no_scale():
    matching = Matching([[0, 0], [0, 1], [1, 1]])
    assert matching.idle_arms.tolist() == [1]
    assert matching.max_size == 2
    weights = np.float32([0.5, 1e30, np.inf])
    np.testing.assert_array_equal(matching.clip(weights), [0.5, 0, 2])


def test_every_playable_arm_can_be_targeted():
    matching = Matching(GRAPHS["small deficient"])
    arms = np.repeat(matching.playable_arms, 10)
    keys = jax.random.split(jax.random.key(0), len(arms))
    actions = jax.jit(jax.vmap(matching.action_with))(keys, arms)
    assert (actions == arms[:, None]).any(axis=1).all()


@pytest.mark.parametrize("minimize", [False, True])
def test_cucb_learns_the_best_largest_matching(minimize):
    edges = GRAPHS["small deficient"]
    means = np.array([0.9, 0.5, 0.1, 0.5, 0.9, 0.1, 0.9, 0.5])
    problem = jc.Problem(Matching(edges, minimize=minimize), jc.outcomes.Bernoulli(means))
    result = jc.rollout(problem, jc.policies.CUCB(), 3000, 8, record=("pulls",))
    assert result["optimum"] == pytest.approx(0.7 if minimize else 2.3)
    pulls = np.asarray(result["pulls"]).reshape(8, -1, len(edges))[:, -1]
    assert (pulls[:, [2, 5, 7] if minimize else [0, 4, 7]] > 2500).all()
    assert not pulls[:, 6].any()


def staff():
    graph = nx.MultiDiGraph([("ann", "cook"), ("ann", "wash"), ("bo", "cook"), ("bo", "cook")])
    return Matching(graph)


def test_actions_are_read_and_written_by_label():
    matching = staff()
    for action in matching.list_actions(10):
        np.testing.assert_array_equal(matching.action_from(matching.describe(action)), action)
    action = matching.action_from([3, ["ann", "wash"]])
    assert matching.describe(action) == [("ann", "wash"), ("bo", "cook", 3)]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([("ann", "cook")], "has 2 edges"),
        ([], "has 2 edges"),
        ([0, 2], "right node 'cook'"),
        ([("wash", "ann"), 2], "no edge"),
        ([("ann", "wash", 2), 2], "no edge"),
        ([1, ("bo", "cook")], r"arms \[2, 3\]"),
        ([1, 4], "from 0 to 3"),
    ],
)
def test_impossible_actions_are_refused(items, message):
    with pytest.raises(jc.InputError, match=message):
        staff().action_from(items)
