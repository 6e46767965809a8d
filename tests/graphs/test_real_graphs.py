"""Published graphs load with their published counts."""

from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from jcmab.graphs import read_graph

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real graphs are not here")


@pytest.mark.parametrize(
    ("name", "directed", "nodes", "edges", "loops"),
    [
        ("facebook_combined.txt", False, 4039, 88234, 0),
        ("CA-GrQc.txt", False, 5242, 14496, 12),
        ("hep.txt", False, 15233, 31398, 22),
        ("karate.mtx", None, 34, 78, 0),
    ],
)
def test_counts(name, directed, nodes, edges, loops):
    graph = read_graph(DATA / name, directed=directed)
    assert (graph.num_nodes, graph.num_edges, graph.directed) == (nodes, edges, False)
    assert (graph.edges[:, 0] == graph.edges[:, 1]).sum() == loops


def test_crime_is_bipartite():
    graph = read_graph(DATA / "out.moreno_crime_crime", loops=False)
    assert (graph.num_left, graph.num_right, graph.num_edges) == (829, 551, 1476)


@pytest.mark.parametrize(
    ("network", "nodes", "edges", "cost"),
    [(1221, 108, 153, 305), (1239, 315, 972, 632), (1755, 87, 161, 193)],
)
def test_rocketfuel_forests(network, nodes, edges, cost):
    graph = read_graph(DATA / f"rocketfuel-{network}.intra", directed=False)
    assert (graph.num_nodes, graph.num_edges) == (nodes, edges)
    matrix = coo_array((graph.weights, graph.edges.T.astype(np.int32)), shape=(nodes, nodes))
    assert minimum_spanning_tree(matrix).sum() == cost
