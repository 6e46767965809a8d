import networkx as nx
import numpy as np
import pytest
from scipy import stats

from jcmab.core.errors import InputError
from jcmab.graphs import as_graph, edge_means

KARATE = nx.karate_club_graph()


def test_indegree_is_that_of_the_directed_form():
    heads = [head for _, head in as_graph(KARATE, directed=True).edge_labels]
    assert edge_means(KARATE, "indegree").tolist() == [1 / KARATE.degree[head] for head in heads]


def test_indegree_of_a_bipartite_graph_is_that_of_its_right_nodes():
    graph = as_graph([[0, 0], [1, 0], [1, 1]], directed=None, bipartite=True)
    assert edge_means(graph, "indegree").tolist() == [0.5, 0.5, 1]


def test_constants_and_weights():
    assert edge_means(KARATE, 0.1).tolist() == [0.1] * 78
    expected = [weight / 8 for *_, weight in KARATE.edges(data="weight")]
    assert edge_means(KARATE, "weights", scale=1 / 8).tolist() == expected


def test_uniform_draws_follow_their_seed_and_range():
    edges = np.zeros((2000, 2), dtype=int)
    first, same, other = (edge_means(edges, "uniform", low=2, high=5, seed=s) for s in (1, 1, 2))
    assert (first == same).all() and (first != other).all()
    assert stats.kstest(first, stats.uniform(2, 3).cdf).pvalue > 0.01
    assert stats.kstest(first, stats.uniform(2, 5).cdf).pvalue < 1e-6


@pytest.mark.parametrize(
    ("rule", "options", "message"),
    [
        ("in-degree", {}, "Did you mean 'indegree'"),
        (np.nan, {}, "finite"),
        ("weights", {}, "no weights"),
        ("uniform", {"low": 2}, "above"),
        ("uniform", {"seed": -1}, "seed"),
        (0.1, {"high": 0.5}, "no effect"),
    ],
)
def test_refusals(rule, options, message):
    with pytest.raises(InputError, match=message):
        edge_means([[0, 1]], rule, **options)
