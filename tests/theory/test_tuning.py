"""Tuned values against grid searches of formulas that are written out again here."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import zeta

import jcmab as jc
from jcmab import theory
from jcmab.outcomes import Bernoulli
from jcmab.structures import Subset

EXCESSES = np.geomspace(1e-12, 10, 200_001)


def two_arms(gap):
    return jc.Problem(Subset(2, 1), Bernoulli([0.9, 0.9 - gap]))


@pytest.mark.parametrize(("gap", "horizon"), [(0.8, 10), (0.1, 1e4), (1e-6, 1e9)])
def test_zeta(gap, horizon):
    grid = 2 * (2 + EXCESSES) * np.log(horizon) / gap + (2 * zeta(1 + EXCESSES) + 1) * 2 * gap
    policy = theory.tune_zeta(two_arms(gap), horizon, jc.policies.CUCB(start="arms"))
    assert policy.start == "arms"
    assert policy.schedule.c - 1 == pytest.approx(EXCESSES[grid.argmin()], rel=1e-3)
    assert theory.bounds(two_arms(gap), horizon, policy)["zeta"] == pytest.approx(grid.min(), 1e-8)


@pytest.mark.parametrize("gap", [0.9, 0.05])
def test_epsilon_greedy(gap):
    gamma = 6 * np.maximum(20 * (1 + EXCESSES) / 3, (2 + EXCESSES) / (gap / 2) ** 2)
    grid = (gamma * np.log(1e4) + 6 * zeta(1 + EXCESSES) + gamma**3) * gap
    policy = theory.tune_epsilon_greedy(two_arms(gap), 1e4)
    excess = policy.gamma / 6 * (gap / 2) ** 2 - 2
    assert excess == pytest.approx(EXCESSES[grid.argmin()], rel=0.02)
    assert (excess < 1e-6) == (gap == 0.05)
    found = theory.bounds(two_arms(gap), 1e4, policy)["epsilon_greedy"]
    assert found == pytest.approx(grid.min(), 1e-9)


@pytest.mark.parametrize(("k", "low"), [(1, 0.2), (2, [0.2, 0.2, 0.5, 0.2])])
def test_hardest_instance(k, low):
    horizon, floor = 1e4, 0.1
    means = np.array(list(product(np.linspace(0.2, 0.8, 13), repeat=4)))
    means = means[(means >= np.array(low) - 1e-9).all(1)]
    holds = np.array([np.isin(range(4), arms) for arms in combinations(range(4), k)])
    gaps = (means @ holds.T).max(1, keepdims=True) - means @ holds.T
    bad = (gaps[..., None] > 1e-9) & holds
    least = np.where(bad, gaps[..., None], np.inf).min(1)
    greatest = np.where(bad, gaps[..., None], 1e-300).max(1)
    terms = np.where(bad.any(1), 6 * np.log(horizon) * k**2 * (2 / least - 1 / greatest), 0)
    grid = terms.sum(1) + (np.pi**2 / 3 + 1) * 4 * gaps.max(1)
    expected = grid[least.min(1) >= floor - 1e-9].max()

    start = jc.Problem(Subset(4, k), Bernoulli(np.full(4, 0.5)))
    hardest = theory.hardest_instance(start, horizon, low, 0.8, floor)
    assert theory.gaps(hardest).delta_min >= floor
    assert ((low <= hardest.outcomes.means) & (hardest.outcomes.means <= 0.8)).all()
    assert theory.bounds(hardest, horizon)["gap_dependent"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.tune_epsilon_greedy(two_arms(0), 100), "no action is bad"),
        (lambda: theory.epsilon_greedy(two_arms(0.1), 1), "c is 1"),
        (lambda: theory.tune_zeta(two_arms(0.1), [10, 100]), "single number"),
        (lambda: theory.hardest_instance(two_arms(0.1), 100, 0.6, 0.4, 0.1), "above high"),
        (lambda: theory.hardest_instance(two_arms(0.1), 100, 0, 2, 0.1), "from 0 to 1"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(jc.InputError, match=message):
        call()
