import networkx as nx
import numpy as np
import pytest

from jcmab.core.errors import InputError
from jcmab.graphs import as_graph


@pytest.mark.parametrize("directed", [True, False, None])
def test_an_array_keeps_its_rows(directed):
    rows = [[0, 5], [0, 5], [2, 2], [5, 0]]
    graph = as_graph(rows, directed=directed)
    assert (graph.edges.tolist(), graph.num_nodes) == (rows, 6)
    assert graph.directed == (directed is not False)


def test_each_column_of_a_bipartite_array_counts_from_zero():
    graph = as_graph([[0, 0], [2, 1]], directed=None, bipartite=True)
    assert (graph.num_left, graph.num_right, graph.num_nodes) == (3, 2, 5)
    assert as_graph(graph, directed=False).edges.tolist() == [[0, 3], [2, 4]]


def test_undirected_graphs_get_their_reverses_after_the_given_rows():
    source = nx.karate_club_graph()
    graph = as_graph(source, directed=True)
    assert graph.edge_labels == [*source.edges, *(edge[::-1] for edge in source.edges)]
    assert graph.weights.tolist() == [source.edges[edge]["weight"] for edge in graph.edge_labels]
    assert graph.to_directed() is graph


def test_tuple_labels_and_parallel_edges_survive():
    source = nx.MultiGraph(nx.grid_2d_graph(2, 3))
    source.add_edge((0, 0), (0, 1))
    assert as_graph(source, directed=False).edge_labels == list(source.edges())


def test_sides_come_from_the_attribute_whatever_the_order_of_nodes():
    source = nx.Graph([("x", "a"), ("b", "x"), ("b", "y")])
    nx.set_node_attributes(source, {"a": 0, "b": 0, "x": 1, "y": 1}, "bipartite")
    graph = as_graph(source, directed=None, bipartite=True)
    assert graph.edge_labels == [("a", "x"), ("b", "x"), ("b", "y")]
    source.add_edge("a", "b")
    with pytest.raises(InputError, match="one side"):
        as_graph(source, directed=None, bipartite=True)


def test_tails_are_left_and_heads_right():
    graph = as_graph(nx.DiGraph(["ab", "bc", "ac"]), directed=None, bipartite=True)
    assert (graph.left_labels.tolist(), graph.right_labels.tolist()) == (["a", "b"], ["b", "c"])
    assert graph.edge_labels == [("a", "b"), ("a", "c"), ("b", "c")]


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([], "empty"),
        (nx.empty_graph(3, nx.DiGraph), "no edges"),
        ([[0, 1, 2]], r"shape \(1, 3\)"),
        ([[0, 1], [2]], "differ in length"),
        ([[0, 1], [0, -1]], "Row 1 .*from 0"),
        ([[0, 1.5]], "integers"),
        ([[0, np.nan]], "integers"),
        ([[0, 10**12]], "sparse ids"),
        ([("a", "b")], "named nodes"),
        ("graph.txt", "read_graph"),
        (nx.path_graph(3), "attribute `bipartite`"),
        (as_graph([[0, 1]], directed=False), r"bipartite=True"),
    ],
)
def test_refusals(edges, message):
    with pytest.raises(InputError, match=message):
        as_graph(edges, directed=None, bipartite=True)
