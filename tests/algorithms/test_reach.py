import jax
import numpy as np
import pytest

from jcmab.algorithms.reach.packed import Reach
from tests.reference.influence import activated

RNG = np.random.default_rng(0)
GRAPHS = {
    "loops and parallel edges": RNG.integers(0, 40, (130, 2)),
    "dense": RNG.integers(0, 30, (500, 2)),
    "hubs": np.c_[RNG.integers(0, 300, 900), RNG.zipf(1.5, 900) % 300],
    "path against the numbering": np.c_[np.arange(1, 150), np.arange(149)],
    "one edge": np.array([[1, 0]]),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_marks_reach_what_networkx_reaches(name):
    edges, rng = GRAPHS[name], np.random.default_rng(1)
    nodes = edges.max() + 1
    reach = Reach(*edges.T, nodes)
    live = rng.random((len(edges), 24)) < np.r_[1, 1, 1, 0, rng.random(20)]
    seeds = np.r_[nodes - 1, rng.integers(0, nodes, 23)]
    start = np.zeros((reach.num_rows, 24), bool)
    start[reach.row[seeds], np.arange(24)] = True
    marks = np.asarray(jax.jit(lambda r: r.spread(start, r.by_slot(live)))(reach))[reach.row]
    for world, seed in enumerate(seeds.tolist()):
        assert set(np.flatnonzero(marks[:, world])) == activated(edges, [seed], live[:, world])


def test_memory_follows_the_edges_when_one_node_has_them_all():
    nodes = 20_000
    reach = Reach(np.arange(1, nodes), np.zeros(nodes - 1, int), nodes)
    assert reach.num_rows < 1.5 * nodes and len(reach.edge) < 6 * nodes
