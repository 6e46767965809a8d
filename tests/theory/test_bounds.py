"""Which bounds are offered, the bounds of other papers, and gradients through the public calls."""

from itertools import combinations, product

import jax
import numpy as np
import pytest
from scipy import optimize

import jcmab as jc
from jcmab import theory
from jcmab.oracles import TopK, Unreliable
from jcmab.outcomes import Bernoulli, Gaussian
from jcmab.policies import CUCB, EpsilonGreedy
from jcmab.schedules import Logarithmic, Zeta
from jcmab.structures import Cascade, Coverage, Explicit, Influence, Matching, Power, Subset

MEANS = np.array([0.9, 0.8, 0.62, 0.47, 0.3, 0.11])
GRADIENT = [
    -4582.23972504,
    -32879.6692016,
    32693.9486087,
    3883.43591153,
    1476.97921283,
    -592.454806443,
]
HORIZONS = [100, 10_000, 1_000_000]
KVETON = CUCB(schedule=Logarithmic(3, delay=1))


def top_two(means=MEANS, **options):
    return jc.Problem(Subset(6, 2), Bernoulli(means), **options)


def theorem_1(means):
    return theory.bounds(top_two(means), 10_000)["gap_dependent"]


def test_gradient_with_and_without_x64():
    np.testing.assert_allclose(jax.grad(theorem_1)(MEANS), GRADIENT, rtol=2e-6)
    assert not jax.config.jax_enable_x64
    with jax.enable_x64():
        np.testing.assert_allclose(jax.grad(theorem_1)(MEANS), GRADIENT, rtol=1e-10)
        with pytest.warns(theory.TieWarning):
            assert np.isfinite(jax.grad(theorem_1)(np.array([1, 0.7, 0.4, 0.4, 0.2, 0]))).all()
    with pytest.raises(jc.InputError, match="not under jit"):
        jax.jit(theorem_1)(MEANS)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounded_ties_are_ties(dtype):
    problem = jc.Problem(Explicit([[0, 1], [2], [3]]), Bernoulli(dtype([0.1, 0.2, 0.3, 0.25])))
    assert theory.gaps(problem).delta_min == pytest.approx(0.05)
    tiny = jc.Problem(problem.structure, Bernoulli([0.1, 0.2, 0.3 + 1e-10, 0.25]))
    assert theory.gaps(tiny).delta_min == pytest.approx(1e-10, rel=1e-5)


MANY_CLUSTERS = Explicit([[0], [1], [0, 1]], clusters=[[0], [1], [0, 1]])
OWN_REWARD = Explicit([[0, 1], [2, 3, 4, 5]], reward=lambda mask, means: (mask * means).max())
LINE = [(i, i + 1) for i in range(6)]
CASES = {
    "about CUCB": (top_two(), jc.policies.Thompson(), "gap_dependent", "not Thompson"),
    "other schedule": (top_two(), CUCB(schedule=Zeta(1.5)), "gap_free", "3 ln t"),
    "c of 1": (top_two(), CUCB(schedule=Logarithmic(2)), "zeta", "c > 1"),
    "lnln start": (top_two(), CUCB(schedule="lnln"), "lnln", "initial rounds"),
    "falling": (top_two(), CUCB(schedule=lambda t: 9 / t), "general_schedule", "never falls"),
    "small gamma": (top_two(), EpsilonGreedy(50), "epsilon_greedy", "gamma above 17777.8"),
    "cascade": (
        jc.Problem(Cascade(6, 2), Bernoulli(MEANS)),
        CUCB(),
        "gap_free",
        "cascade feedback",
    ),
    "spread": (
        jc.Problem(Influence(LINE, 1), Bernoulli(MEANS)),
        CUCB(),
        "gap_free",
        "cascade feedback",
    ),
    "empty action": (
        jc.Problem(
            Influence(LINE, 1, feedback="reachable"), Bernoulli(MEANS), jc.oracles.Exhaustive()
        ),
        CUCB(),
        "gap_dependent",
        "holds no arm",
    ),
    "no f": (jc.Problem(OWN_REWARD, Bernoulli(MEANS)), CUCB(), "gap_dependent", "smoothness"),
    "clusters": (
        jc.Problem(MANY_CLUSTERS, Bernoulli(MEANS[:2])),
        CUCB(start="clusters"),
        "clustered",
        "more clusters",
    ),
    "noisy": (
        jc.Problem(Subset(6, 2), Gaussian(MEANS, 2)),
        CUCB(variance=1),
        "gap_dependent",
        "variance proxy",
    ),
    "negative": (
        jc.Problem(Subset(6, 2), Gaussian(MEANS - 0.5), Unreliable(TopK(), 0.9)),
        CUCB(variance=1),
        "gap_dependent",
        "negative rewards",
    ),
    "costs": (
        jc.Problem(Subset(6, 2, minimize=True), Bernoulli(MEANS), Unreliable(TopK(), 0.9)),
        CUCB(),
        "trivial",
        "costs only",
    ),
    "moving": (
        jc.Problem(Subset(6, 2), jc.outcomes.Switching([Bernoulli(MEANS)] * 2, [5])),
        CUCB(),
        "trivial",
        "change over time",
    ),
}


@pytest.mark.parametrize(("problem", "policy", "name", "reason"), CASES.values(), ids=list(CASES))
def test_bounds_whose_assumptions_fail_are_left_out(problem, policy, name, reason):
    with pytest.raises(jc.InputError, match=reason):
        theory.sensitivity(problem, 100, name, policy)


def test_the_mapping():
    found = theory.bounds(top_two(oracle=Unreliable(TopK(), 0.9)), HORIZONS, jc.policies.Thompson())
    assert list(found) == ["trivial"] and found.variables == {"trivial": "approx_regret"}
    np.testing.assert_allclose(found["trivial"], np.multiply(HORIZONS, 1.29))
    assert found.get("gap_free") is None and "gap_free" not in found and "12900" in repr(found)
    with pytest.raises(KeyError, match="not Thompson"):
        found["gap_free"]
    with pytest.raises(jc.InputError, match="Did you mean 'trivial'"):
        found["trival"]
    with pytest.raises(jc.InputError, match="horizon"):
        theory.bounds(top_two(), 0)


def test_range_costs_and_instances_change_only_the_units():
    plain = theory.bounds(top_two(), HORIZONS)
    rows = np.stack([3 - 10 * MEANS, -10 * MEANS[::-1]])
    costs = jc.Problem(Subset(6, 2, minimize=True), Gaussian(rows, 5))
    scaled = theory.bounds(costs, HORIZONS, CUCB(variance=25))
    for name in set(plain) - {"lower_top_k"}:
        np.testing.assert_allclose(scaled[name], [10 * plain[name]] * 2, rtol=1e-10)
    rate = (2 * 25 / (8 - 10 * MEANS[2:])).sum()
    for name in ("lower_top_k", "lower_gaussian"):
        np.testing.assert_allclose(scaled[name], [rate * np.log(HORIZONS)] * 2, rtol=1e-6)


def test_weights_and_idle_arms():
    weighted = jc.Problem(Explicit([[0], [1]], weights=[1, 3]), Bernoulli([0.9, 0.2]))
    idle = jc.Problem(
        jc.structures.SpanningTree([[0, 1], [1, 1], [0, 1]]), Bernoulli([0.9, 0, 0.6])
    )
    for problem, gamma in ((weighted, 3), (idle, 1)):
        expected = 6 * np.log(HORIZONS) * gamma**2 / 0.3 + (np.pi**2 / 3 + 1) * 2 * 0.3
        np.testing.assert_allclose(theory.bounds(problem, HORIZONS)["gap_dependent"], expected)


def test_past_the_limit_the_gap_free_bound_still_works():
    rng = np.random.default_rng(0)
    edges = np.array([(u, (u + shift) % 40) for u in range(60) for shift in (0, 7)])
    coverage = jc.Problem(Coverage(edges, 10), Bernoulli(rng.random(120)))
    many = jc.Problem(Subset(120, 20), coverage.outcomes)
    ordered = np.sort(coverage.outcomes.means)
    ceilings = coverage.best_action().reward, 0.9 * ordered[-20:].sum() - ordered[:20].sum()
    for problem, alpha, ceiling in zip((coverage, many), (None, 0.9), ceilings, strict=True):
        with pytest.raises(jc.InputError, match=r"limit of 10,000,000.*gap_free"):
            theory.gaps(problem, alpha=alpha)
        found = theory.bounds(problem, 1e4, alpha=alpha)
        delta_max = found["trivial"] / 1e4
        assert delta_max == pytest.approx(ceiling, rel=0.05 if problem is coverage else 1e-12)
        expected = 40 * np.sqrt(6 * 120 * np.log(1e4) * 1e4) + (np.pi**2 / 3 + 1) * 120 * delta_max
        assert found["gap_free"] == pytest.approx(expected)
        assert "limit" in found.omitted["gap_dependent"] and "gap_free" in found.notes


def test_the_bounds_of_kveton_and_others():
    logs, margins = np.log(HORIZONS), 0.8 - MEANS[2:]
    comb = np.minimum(
        96 * 2 ** (4 / 3) * logs * (1 / margins).sum(), 47 * np.sqrt(12 * logs * HORIZONS)
    )
    found = theory.bounds(top_two(), HORIZONS, KVETON)
    np.testing.assert_allclose(found["comb_ucb1"], comb + (np.pi**2 / 3 + 1) * 12)
    found = theory.bounds(jc.Problem(Cascade(6, 2), Bernoulli(MEANS)), HORIZONS, KVETON)
    assert list(found) == ["trivial", "cascade_ucb1"]
    np.testing.assert_allclose(
        found["cascade_ucb1"], 12 * logs * (1 / margins).sum() + 2 * np.pi**2
    )
    np.testing.assert_allclose(found["trivial"], np.multiply(HORIZONS, 0.7 * 0.89 - 0.1 * 0.2))


def test_komiyamas_published_lower_bound():
    problem = jc.Problem(Subset(20, 3), Bernoulli([0.15, 0.12, 0.1] + [0.05] * 9 + [0.03] * 8))
    assert theory.bounds(problem, np.e, jc.policies.Thompson())["lower_top_k"] == pytest.approx(
        42.27, abs=0.01
    )


def test_the_general_lower_bound_and_its_slopes():
    pairs = list(product(range(3), repeat=2))
    sets = [
        s
        for s in combinations(range(9), 3)
        if all(len({pairs[i][j] for i in s}) == 3 for j in (0, 1))
    ]
    holds = np.array([np.isin(range(9), arms) for arms in sets], float)
    means, std = (
        np.array([0.91, 0.34, 0.18, 0.42, 0.77, 0.53, 0.29, 0.61, 0.85]),
        np.linspace(1, 2, 9),
    )

    def rate(means):
        gaps = (holds @ means).max() - holds @ means
        outside = holds[gaps > 0][:, holds[gaps.argmin()] == 0]
        variances, gaps = std[holds[gaps.argmin()] == 0] ** 2, gaps[gaps > 0]
        room = {
            "type": "ineq",
            "fun": lambda a: gaps**2 / 2 - outside @ (variances / (a @ outside)),
        }
        return optimize.minimize(
            lambda a: a @ gaps,
            np.full(5, 100.0),
            bounds=[(1e-9, None)] * 5,
            constraints=room,
            tol=1e-12,
            options={"maxiter": 1000},
        ).fun

    table = theory.sensitivity(
        jc.Problem(Matching(pairs), Gaussian(means, std)), np.e, "lower_gaussian"
    )
    assert table.attrs["value"] == pytest.approx(rate(means), rel=1e-6)
    slopes = [(rate(means + step) - rate(means - step)) / 2e-4 for step in np.eye(9) * 1e-4]
    np.testing.assert_allclose(table["left"][:9], slopes, atol=2e-3 * np.abs(slopes).max())


def test_slopes_in_c_and_alpha():
    def value(c, alpha):
        return theory.bounds(top_two(), HORIZONS, CUCB(schedule=Zeta(c)), alpha=alpha)["zeta"][1]

    table = theory.sensitivity(top_two(), 1e4, "zeta", CUCB(schedule=Zeta(1.5)), alpha=0.8)
    assert table["right"]["c"] == pytest.approx((value(1.5001, 0.8) - value(1.4999, 0.8)) / 2e-4)
    assert table["left"]["alpha"] == pytest.approx(
        (value(1.5, 0.8 + 1e-7) - value(1.5, 0.8 - 1e-7)) / 2e-7
    )
    for alpha in (1, 1.27 / 1.7):
        row = theory.sensitivity(top_two(), 1e4, alpha=alpha).loc["alpha"]
        assert row["kind"] == "pole" and np.isfinite(row["left"]) and row["right"] == np.inf


def test_the_kink_of_the_exploration_constant():
    problem, assumed = top_two(), {"smoothness": Power(0.09 * (20 * 1.5 / 3 / 2.5) ** 0.5)}
    policy = theory.epsilon_greedy(problem, 1.5, **assumed)
    row = theory.sensitivity(problem, 1e4, "epsilon_greedy", policy, **assumed).loc["gamma"]
    assert row["kind"] == "kink" and row["left"] == 0 and row["right"] > 0


def test_estimated_influence_has_the_gap_free_bound():
    ring = Influence([(i, (i + 1) % 20) for i in range(20)], 2, feedback="reachable")
    found = theory.bounds(jc.Problem(ring, Bernoulli(np.full(20, 0.1))), 100, alpha=0.5)
    assert list(found) == ["trivial", "gap_free"] and "estimates" in found.omitted["gap_dependent"]
    assert found["trivial"] == 100 * (0.5 * 20 - 2)
