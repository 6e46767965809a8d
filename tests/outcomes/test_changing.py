import jax
import numpy as np
import pytest

import jcmab as jc
from jcmab.outcomes import Bernoulli, CorrelatedBernoulli, Drifting, Gaussian, Switching
from jcmab.storage.descriptions import describe, restore

HORIZON = 60
ROUNDS = np.arange(1, HORIZON + 1)


def expected_means(kind, phases, at):
    """The means of each round, with the rounds on the last axis but one."""
    if kind is Switching:
        means = np.stack([phases[sum(t >= start for start in at)] for t in ROUNDS])
    else:
        means = np.apply_along_axis(lambda knots: np.interp(ROUNDS, at, knots), 0, phases)
    return np.moveaxis(means, 0, -2)


# Four changes and four arms give `at` the shape of the means.
@pytest.mark.parametrize(
    ("kind", "at", "instances", "minimize"),
    [
        (Switching, [2, 3, 30, 60], (), False),
        (Drifting, [5, 6, 30, 50], (3,), True),
    ],
)
def test_draws_and_regret_follow_each_rounds_own_means(kind, at, instances, minimize):
    phases = np.random.default_rng(0).random((len(at) + (kind is Switching), *instances, 4))
    outcomes = kind([Gaussian(means, std=0) for means in phases], at)
    problem = jc.Problem(jc.structures.Subset(4, 2, minimize=minimize), outcomes)
    record = ("played", "realised_reward")
    result = jc.rollout(problem, jc.policies.Uniform(), HORIZON, 5, record=record)

    means = expected_means(kind, phases, at)[..., None, :, :]
    reward = (result["played"] * means).sum(-1).cumsum(-1)
    best = np.sort(means)[..., slice(2) if minimize else slice(2, 4)].sum(-1).cumsum(-1)
    np.testing.assert_allclose(result["realised_reward"], reward, atol=1e-4)
    np.testing.assert_allclose(result["reward"], reward, atol=1e-4)
    for name in ("regret", "approx_regret", "positive_regret"):
        np.testing.assert_allclose(result[name], np.abs(best - reward), atol=1e-4)
    np.testing.assert_allclose(result["optimum"], best[..., 0, -1] / HORIZON, atol=1e-5)


def test_coverage_is_scored_against_each_phases_optimum():
    edges = [[0, 0], [0, 1], [1, 1], [2, 2]]
    phases = [Bernoulli([0.5, 0.5, 0.8, 0.1]), Bernoulli([0.1, 0.1, 0.7, 0.9])]
    problem = jc.Problem(jc.structures.Coverage(edges, 2), Switching(phases, at=11))
    result = jc.rollout(problem, jc.policies.CUCB(), 30, 2)
    best = np.cumsum([0.5 + 0.9] * 10 + [0.7 + 0.9] * 20)
    np.testing.assert_allclose(result["reward"] + result["regret"], [best] * 2, rtol=1e-5)
    assert (np.diff(result["regret"]) >= 0).all()


@pytest.mark.parametrize("kind", [Switching, Drifting])
def test_the_program_hardly_grows_with_the_phases_and_keeps_its_branch(kind):
    def program(count):
        phases = [Bernoulli(means) for means in np.random.default_rng(0).random((count, 2, 4))]
        outcomes = kind(phases, np.arange(1 + (kind is Switching), count + 1))
        problem = jc.Problem(jc.structures.Subset(4, 2), outcomes)
        run = jax.jit(
            lambda problem: jc.rollout(problem, jc.policies.Uniform(), 10, 3, backend="xla")
        )
        return run.lower(problem).as_text()

    few, many = program(3), program(500)
    assert many.count("\n") < 1.05 * few.count("\n")
    assert "stablehlo.case" in many


def test_phases_may_be_traced_and_their_other_parameters_switch_too():
    @jax.jit
    def agreement(means, t):
        phases = [CorrelatedBernoulli(means, 0.0), CorrelatedBernoulli(means, 1.0)]
        keys = jax.random.split(jax.random.key(0), 4000)
        values = jax.vmap(Switching(phases, [5]).sample, (0, None))(keys, t)
        return (values[:, 0] == values[:, 1]).mean()

    assert agreement(np.full(2, 0.5), 4) == pytest.approx(0.5, abs=0.03)
    assert agreement(np.full(2, 0.5), 5) == 1


def test_a_description_rebuilds_the_phases():
    means = np.random.default_rng(0).random((3, 2, 4))
    outcomes = Drifting([Gaussian(row, std=row) for row in means], [1, 5, 9])
    rebuilt = restore(describe(outcomes), {"Drifting": Drifting, "Gaussian": Gaussian})
    np.testing.assert_array_equal(rebuilt.all_means, means)
    np.testing.assert_array_equal(rebuilt.instance(1).phases[2].std, means[2, 1])


def test_later_phases_are_held_to_the_structures_range():
    coverage = jc.structures.Coverage([[0, 0], [1, 0]], 1)
    with pytest.raises(jc.InputError, match=r"means\[1, 0\] is 1.5"):
        jc.Problem(coverage, Switching([Gaussian([0.5, 0.5]), Gaussian([1.5, 0.5])], [9]))


COIN = Bernoulli([0.2, 0.4])
TWINS = [CorrelatedBernoulli([0.2, 0.4], [[1, r], [r, 1]]) for r in (0.0, 0.9)]


@pytest.mark.parametrize(
    ("kind", "phases", "at", "message"),
    [
        (Switching, COIN, [5], "list of outcomes"),
        (Switching, [[0.1], [0.2]], [5], "list of outcomes"),
        (Switching, [COIN], [], "two phases"),
        (Switching, [COIN, Gaussian([0.2, 0.4])], [5], "same kind"),
        (Switching, [COIN, Bernoulli([0.2])], [5], "shapes"),
        (Switching, [COIN, Switching([COIN, COIN], [3])], [5], "changes by itself"),
        (Switching, [COIN, COIN], [2, 5], "1 here, not 2"),
        (Switching, [COIN, COIN], [1], "from 2"),
        (Switching, [COIN, COIN], [2.5], "whole rounds"),
        (Drifting, [COIN, COIN], [5, 5], "ascending"),
        (Drifting, [COIN, COIN], [5], "2 here, not 1"),
        (Drifting, TWINS, [1, 9], "do not move linearly"),
    ],
)
def test_bad_phases_are_refused(kind, phases, at, message):
    with pytest.raises(jc.InputError, match=message):
        kind(phases, at)
