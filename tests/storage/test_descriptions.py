import functools
import json

import equinox as eqx
import jax
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jcmab as jc
from jcmab.graphs import as_graph
from jcmab.storage.descriptions import describe, restore


def through_json(value, classes=()):
    text = json.dumps(describe(value), allow_nan=False)
    return restore(json.loads(text), {kind.__name__: kind for kind in classes})


def containers(inner):
    keys = st.sampled_from(["type", "python", "a"])
    return st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(keys, inner)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.recursive(st.none() | st.integers() | st.floats() | st.text(), containers, max_leaves=6))
def test_plain_data_comes_back_exactly(value):
    assert repr(through_json(value)) == repr(value)


@pytest.mark.parametrize("shape", [(), (3,), (40, 50)])
def test_arrays_keep_every_digit(shape):
    values = np.random.default_rng(0).random(shape)
    np.testing.assert_array_equal(through_json(values), values)
    np.testing.assert_array_equal(through_json(values.T), values.T)


def test_a_graph_keeps_its_labels():
    source = nx.DiGraph()
    source.add_weighted_edges_from([((0, 1), "007", 0.1), ("007", 7, 0.3)])
    graph = through_json(as_graph(source, directed=None))
    assert graph.edge_labels == [((0, 1), "007"), ("007", 7)]
    assert graph.weights.tolist() == [0.1, 0.3]
    assert graph.directed


def test_a_part_is_its_type_and_arguments():
    assert describe(jc.policies.CUCB(schedule=jc.schedules.Zeta(1.5))) == {
        "type": "CUCB",
        "start": "optimistic",
        "schedule": {"type": "Zeta", "c": 1.5},
    }


def test_a_users_class_is_named_and_never_taken_for_ours():
    class CUCB(jc.policies.CUCB):
        boost: float = eqx.field(default=1.0, static=True)

    assert describe(CUCB(boost=2.0)) != describe(CUCB(boost=3.0))
    with pytest.raises(jc.InputError, match=r"<locals>\.CUCB, which must come from Python"):
        through_json(CUCB(), [jc.policies.CUCB])


def test_functions_differ_by_name_and_captured_values():
    """What their code does is told apart by its trace, in the result's `code`."""

    def scaled(factor):
        return lambda t: factor * t

    functions = [scaled(2), scaled(3), lambda t: t + 1, functools.partial(max, 1)]
    assert len({json.dumps(describe(function)) for function in functions}) == len(functions)
    assert describe(scaled(2)) == describe(scaled(2))


@pytest.mark.parametrize("make", [object, lambda: np, lambda: int, lambda: jax.random.key(0)])
def test_anything_can_be_described(make):
    assert "python" in json.loads(json.dumps(describe(make())))


def test_a_function_that_calls_itself_is_described():
    def countdown(n):
        return n and countdown(n - 1)

    assert "countdown" in describe(countdown)["python"]


def test_only_the_given_classes_are_constructed():
    with pytest.raises(jc.InputError, match="has no 'Popen'"):
        restore({"type": "Popen", "args": "true"}, {})
