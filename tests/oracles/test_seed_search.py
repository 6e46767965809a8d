from pathlib import Path

import numpy as np
import pytest

import jcmab as jc

NETHEPT = Path(__file__).parents[3] / "shared" / "data" / "hep.txt"


def test_a_rare_large_cascade_beats_a_sure_small_one():
    # Node 0 surely reaches 40 nodes. Node 1 reaches 900 once in ten; many roots would miss that.
    edges = np.r_[
        np.c_[np.zeros(40), 3 + np.arange(40)], np.c_[np.full(899, 2), 43 + np.arange(899)]
    ]
    edges, means = np.r_[edges, [[1, 2]]], np.r_[np.ones(939), 0.1]
    influence = jc.structures.Influence(edges, 1, candidates=[0, 1])
    assert jc.Problem(influence, jc.outcomes.Bernoulli(means)).best_action()[::2] == ([1], False)


@pytest.mark.skipif(not NETHEPT.exists(), reason="NetHEPT is not here")
def test_fifty_seeds_on_nethept_reach_the_known_spread():
    graph = jc.read_graph(NETHEPT, directed=False).to_directed()
    outcomes = jc.outcomes.Bernoulli(jc.edge_means(graph, "indegree"))
    best = jc.Problem(jc.structures.Influence(graph, 50), outcomes).best_action()
    assert len(set(best.action)) == 50 and best.reward == pytest.approx(972, rel=0.02)
