"""Each phase has its own optimum, found as well as a fixed problem's, and outside the runs."""

import itertools

import numpy as np
import pytest

import jcmab as jc
from jcmab.engine import instances
from jcmab.outcomes import Bernoulli, Drifting, Switching
from jcmab.policies import Uniform


def best_cover(edges, means, k):
    misses = np.ones(edges.max(axis=0) + 1)
    misses[tuple(edges.T)] = 1 - means
    choices = np.array(list(itertools.combinations(range(len(misses)), k)))
    return (1 - misses[choices].prod(axis=1)).sum(axis=1).max()


def test_every_phase_of_every_instance_has_its_exact_optimum():
    random = np.random.default_rng(0)
    edges = np.argwhere(random.random((20, 30)) < 0.2)
    # Greedy with exchanges misses the optimum of row 9.
    means = random.random((60, len(edges)))[[[9, 1], [2, 9]]]
    problem = jc.Problem(
        jc.structures.Coverage(edges, 4), Switching(list(map(Bernoulli, means)), [5])
    )
    result = jc.simulate(problem, Uniform(), 10, 1)
    optima = np.array([[best_cover(edges, row, 4) for row in phase] for phase in means])
    np.testing.assert_allclose(result["optimum"], [0.4, 0.6] @ optima, rtol=1e-6)
    assert result["optimum_is_exact"].all()


def test_the_loop_itself_searches_only_where_a_table_would_be_too_large(monkeypatch):
    ends = np.random.default_rng(0).random((2, 3, 4))
    problem = jc.Problem(jc.structures.Subset(4, 2), Drifting(list(map(Bernoulli, ends)), [1, 30]))
    regrets = []
    for most in (10**6, 100):
        monkeypatch.setattr(instances, "_MOST_MEANS", most)
        assert instances.Instances(problem, "optimum", 30).searches_in_loop == (most == 100)
        result = jc.simulate(problem, Uniform(), 30, 2)
        optimum = np.sort(np.linspace(*ends, 30))[..., -2:].sum(axis=-1).mean(axis=0)
        assert result["optimum"].values == pytest.approx(optimum)
        regrets.append(result["regret"])
    np.testing.assert_allclose(*regrets, atol=1e-6)
