"""New weights and labels on one graph compile nothing, and no reader sees the old ones."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.core.parts import essential_layout
from jcmab.structures import Coverage, Influence, Matching, Path, SpanningTree

EDGES = [(0, 1), (0, 2), (1, 2)]


def graphs(**options):
    graph = jc.graphs.as_graph(EDGES, directed=None, **options)
    renamed = np.where(graph.labels == 1, 7, graph.labels)
    return replace(graph, weights=np.eye(3)[0]), replace(
        graph, weights=np.eye(3)[1], labels=renamed
    )


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [(Matching, ()), (Coverage, (1,)), (Influence, (1,)), (Path, (0, 2)), (SpanningTree, ())],
)
def test_only_the_edges_tell_programs_apart(kind, arguments):
    old, new = (kind(graph, *arguments) for graph in graphs(bipartite=kind in (Matching, Coverage)))
    assert essential_layout(old) == essential_layout(new)
    assert essential_layout(old) != essential_layout(kind(EDGES[::-1], *arguments))
    same = jax.jit(lambda structure: structure)
    assert [same(structure).graph.weights.argmax() for structure in (old, new)] == [0, 1]


def test_a_second_simulation_compiles_nothing_and_reports_its_own_labels():
    events, best = [], []

    def listen(name, *_, **__):
        events.append(name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    for graph in graphs():
        events.clear()
        problem = jc.Problem(Path(graph, 0, 2), jc.outcomes.Bernoulli([0.9, 0.1, 0.9]))
        jc.simulate(problem, jc.policies.CUCB(), 5, 2)
        best.append(problem.best_action().action)
    jax.monitoring.unregister_event_duration_listener(listen)
    assert not [name for name in events if "backend_compile" in name]
    assert best == [[0, 1, 2], [0, 7, 2]]


def test_a_policy_that_reads_the_weights_sees_the_new_ones():
    class ByWeight(jc.policies.IndexPolicy):
        def index(self, task, tally, key, t):
            return jnp.asarray(task.structure.graph.weights)

    problems = [jc.Problem(Path(g, 0, 2), jc.outcomes.Bernoulli([0.5] * 3)) for g in graphs()]
    pulls = [jc.simulate(p, ByWeight(), 1, 1, record="pulls")["pulls"] for p in problems]
    assert [np.ravel(x).tolist() for x in pulls] == [[1, 0, 1], [0, 1, 0]]
