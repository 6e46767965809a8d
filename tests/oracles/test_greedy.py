import itertools

import jax
import numpy as np
import pytest

from jcmab.oracles import Greedy
from jcmab.structures import Coverage
from tests.reference.cucb import cover, greedy_covers

RNG = np.random.default_rng(0)
EDGES = RNG.permutation(np.argwhere(RNG.random((7, 9)) < 0.45)).tolist()
DRAWS = RNG.random((20, len(EDGES)))
WEIGHTS = np.concatenate([DRAWS, DRAWS**6, DRAWS < 0.6, 0 * DRAWS[:1], 1 + 0 * DRAWS[:1]])


def chosen_nodes(oracle, edges, k, weights):
    coverage = Coverage(edges, k)
    oracle, keys = oracle.for_structure(coverage), jax.random.split(jax.random.key(0), len(weights))
    solve = jax.vmap(lambda key, row: oracle.solve(coverage, oracle.init(coverage), key, row)[1])
    actions = np.asarray(jax.jit(solve)(keys, np.float32(weights)))
    return [frozenset(coverage.describe(action)) for action in actions]


def test_it_is_the_greedy_algorithm_and_keeps_its_alpha_and_sweeps_improve_on_it():
    plain, swept = (chosen_nodes(Greedy(sweeps), EDGES, 3, WEIGHTS) for sweeps in (0, 3))
    gains = []
    for first, second, weights in zip(plain, swept, WEIGHTS, strict=True):
        best = max(cover(EDGES, nodes, weights) for nodes in itertools.combinations(range(7), 3))
        assert first in greedy_covers(EDGES, 3, weights)
        assert cover(EDGES, first, weights) >= Greedy.alpha * best
        assert len(second) == 3
        gains.append(cover(EDGES, second, weights) - cover(EDGES, first, weights))
    assert min(gains) > -1e-5
    assert max(gains) > 0.01
    assert Greedy.alpha == pytest.approx(1 - np.exp(-1))
