"""Regret follows the pull counts, and learning ignores the offset and unit of outcomes."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.outcomes import Beta, Drifting, Gaussian, Switching
from jcmab.policies import CUCB, EpsilonGreedy
from jcmab.structures import Explicit, Matching, Subset

HORIZON, RUNS = 400, 32
STEPS = np.random.default_rng(0).permutation(4) / 8
# Each structure with its actions, as the weight of each arm.
FAMILIES = {
    "subset": (Subset(4, 2), [np.isin(range(4), c) for c in itertools.combinations(range(4), 2)]),
    "matching": (
        Matching([(0, 0), (0, 1), (1, 0), (1, 1)], minimize=True),
        [[1, 0, 0, 1], [0, 1, 1, 0]],
    ),
    "unequal sizes": (
        Explicit([[0, 1], [1, 2], [2, 3], [3]]),
        [[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1], [0, 0, 0, 1]],
    ),
    "weights": (Explicit([[0, 1], [2, 3]], weights=[0.1, 0.7] * 2), np.kron(np.eye(2), [0.1, 0.7])),
}


def play(structure, outcomes, policy):
    return jc.simulate(jc.Problem(structure, outcomes), policy, HORIZON, RUNS, record="pulls")


def final(result, name="regret"):
    return result[name].values[0, ..., -1]


@pytest.mark.parametrize("name", FAMILIES)
def test_regret_agrees_with_the_pulls_at_any_offset(name):
    structure, actions = FAMILIES[name]
    offsets = np.array([30, 1e4, 1e6, 1e9])
    means = offsets[:, None] + STEPS
    result = play(structure, Gaussian(means, 0.25), CUCB(variance=1 / 16))
    sign, weights = -1 if structure.minimize else 1, np.max(actions, axis=0)
    optimum = sign * (sign * means @ np.transpose(actions)).max(axis=1)
    reward = np.einsum("ira,ia->ir", result["pulls"].values[0], means * weights)
    np.testing.assert_allclose(result["optimum"], optimum, rtol=1e-14)
    np.testing.assert_allclose(final(result), sign * (HORIZON * optimum[:, None] - reward), 0.01)
    np.testing.assert_allclose(final(result, "reward"), reward, rtol=1e-8)
    pulls = result["pulls"].values[0].mean(axis=1)
    np.testing.assert_allclose(pulls[1:], pulls[[0, 0, 0]], atol=0.06 * HORIZON)


@pytest.mark.parametrize(
    ("kind", "seed"), [("range", 1), *itertools.product(["variance", "neither"], range(8))]
)
def test_costs_in_any_unit_and_at_any_offset_are_learnt_alike(kind, seed):
    random = np.random.default_rng(seed)
    unit = 10 ** random.uniform(-25, 12) if seed else 1e-9
    offset = unit * 10 ** random.uniform(4, 10) * (seed % 2)

    def regret(offset, unit):
        means, ends = offset + unit * (STEPS + 0.25), (offset, offset + unit)
        outcomes = Beta(means, 4, *ends) if kind == "range" else Gaussian(means, unit / 8)
        policy = {
            "variance": CUCB(variance=(unit / 8) ** 2),
            "range": CUCB(outcome_range=ends),
            "neither": EpsilonGreedy(5),
        }[kind]
        return final(play(Subset(4, 1, minimize=True), outcomes, policy)).mean() / unit

    assert regret(offset, unit) == pytest.approx(regret(0, 1), rel=0.02)


def test_one_huge_arm_hides_no_gap():
    means = np.array([0.1, 0.2, 0.4, 1e8])
    result = play(Explicit([[0, 3], [1, 3], [2, 3]]), Gaussian(means), jc.policies.Uniform())
    np.testing.assert_allclose(
        final(result), result["pulls"].values[0, ..., :3] @ [0.3, 0.2, 0], 1e-4
    )


@pytest.mark.parametrize(
    "changing", [lambda ends: Switching(ends, [200]), lambda ends: Drifting(ends, [1, HORIZON])]
)
def test_changing_means_keep_their_gaps(changing):
    near, far = (
        play(Subset(4, 2), changing([Gaussian(by + m) for m in (STEPS, -STEPS)]), CUCB(variance=1))
        for by in (0, 1e9)
    )
    assert final(far).mean() == pytest.approx(final(near).mean(), rel=0.02)
    assert far["optimum"].item() - 2e9 == pytest.approx(near["optimum"].item(), abs=1e-4)


class Exact(jc.outcomes.Outcomes):
    means: np.ndarray

    def sample(self, key, t):
        return jnp.asarray(self.means)


def test_the_users_outcomes_are_scored_in_float64():
    steps = STEPS + np.arange(4) / 100
    result = play(Subset(4, 1), Exact(1e6 + steps), EpsilonGreedy(5))
    np.testing.assert_allclose(
        final(result), result["pulls"][0].values @ (steps.max() - steps), 1e-4
    )


def test_rollout_and_recorders_keep_the_users_units():
    problem = jc.Problem(Subset(4, 2), Gaussian(1e6 + STEPS, 0.25))
    policy = CUCB(variance=1 / 16)
    curves = jc.rollout(problem, policy, HORIZON, RUNS, record="realised_reward")
    simulated = play(problem.structure, problem.outcomes, policy)
    np.testing.assert_array_equal(curves["regret"][:, -1], final(simulated)[0])
    for name in ("reward", "realised_reward"):
        np.testing.assert_allclose(curves[name][:, -1], 2e6 * HORIZON, rtol=1e-6)


@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        (Exact(1e9 + STEPS), "cannot tell apart"),
        (Gaussian(1e-40 * STEPS, 0), "another unit"),
        (Gaussian(1e37 * STEPS), "another unit"),
    ],
)
def test_what_float32_cannot_hold_is_refused(outcomes, cause):
    with pytest.raises(jc.InputError, match=cause):
        play(Subset(4, 1), outcomes, EpsilonGreedy(5))
