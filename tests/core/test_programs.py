import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jcmab as jc
from jcmab import own_code
from tests.runner.experiments import MEANS, top_two

scale, settings, means = 1.0, {"power": 0.5}, MEANS


def bonus(sizes):
    return scale / sizes ** settings["power"]


class Own(jc.policies.IndexPolicy):
    weight: float = 1.0
    shift = 0.0

    def index(self, task, tally, key, t):
        return tally.means + self.weight * bonus(tally.sizes + self.shift)


class Level:
    def __init__(self):
        self.factor = 3.0

    def __call__(self, t):
        return self.factor * jnp.log(t) + float(pilot["offset"])


level, pilot = Level(), xr.Dataset({"offset": 1.0})


@pytest.fixture(autouse=True)
def nothing_traced(monkeypatch):
    monkeypatch.setattr(own_code, "_traced_with", {})


def test_a_changed_variable_takes_effect_and_nothing_else_is_traced_again():
    traces, payout = [], 1.0

    def reward(mask, means):
        traces.append(None)
        return payout * jnp.where(mask, means, 0).sum()

    def run(means):
        structure = jc.structures.Explicit([[0], [1]], reward=reward)
        problem = jc.Problem(structure, jc.outcomes.Bernoulli(means))
        return jc.simulate(problem, jc.policies.Uniform(), 20, 2)

    before, count = run([0.2, 0.7]), len(traces)
    run([0.3, 0.4])
    assert len(traces) == count
    payout = 4.0
    after = run([0.2, 0.7])
    assert before["regret"].any()
    for name in ("optimum", "regret"):
        np.testing.assert_allclose(after[name], 4 * before[name])


@pytest.mark.parametrize(
    "optimum_of",
    [
        lambda problem: jc.rollout(problem, jc.policies.Uniform(), 2)["optimum"],
        lambda problem: problem.best_action().reward,
        lambda problem: problem.score([1]),
        lambda problem: jc.theory.gaps(problem).optimum,
        lambda problem: jc.theory.bounds(problem, 1)["trivial"],
    ],
    ids=["rollout", "best_action", "score", "gaps", "bounds"],
)
def test_every_entry_point_sees_a_changed_variable(optimum_of, monkeypatch):
    # The other tests keep what they have compiled.
    monkeypatch.setattr(own_code, "other_caches", [])

    traces = []

    def reward(mask, means):
        traces.append(None)
        return payout * jnp.where(mask, means, 0).sum()

    structure = jc.structures.Explicit([[0], [1]], reward=reward)
    problem = jc.Problem(structure, jc.outcomes.Bernoulli([0, 0.5]))
    for payout in (1.0, 4.0):
        assert optimum_of(problem) == payout / 2
    count = len(traces)
    optimum_of(problem)
    assert len(traces) == count


@pytest.mark.parametrize(
    ("change", "is_stale"),
    [
        (lambda patch: patch.setitem(globals(), "scale", 2.0), True),
        (lambda patch: patch.setitem(settings, "power", 1), True),
        (lambda patch: patch.setitem(globals(), "bonus", lambda sizes: 1 / sizes), True),
        (lambda patch: patch.setattr(Own, "shift", 1.0), True),
        (lambda patch: patch.setattr(level, "factor", 2.0), True),
        (lambda patch: patch.setitem(pilot, "offset", 2.0), True),
        (lambda patch: patch.setitem(globals(), "means", 1 - MEANS), False),
    ],
)
def test_only_what_the_code_reads_makes_it_stale(change, is_stale, monkeypatch):
    cleared = []
    monkeypatch.setattr(jax, "clear_caches", lambda: cleared.append(None))
    monkeypatch.setattr(own_code, "other_caches", [])
    call = own_code.entry_point(lambda *parts: None)
    call(top_two(), jc.sweep(Own, weight=[1]), jc.policies.CUCB(schedule=level))
    change(monkeypatch)
    call(top_two(means), jc.sweep(Own, weight=[2]), jc.policies.CUCB(schedule=level))
    assert bool(cleared) == is_stale
