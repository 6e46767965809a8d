import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.policies import SlidingWindowCUCB
from jcmab.structures import Feedback, Subset
from tests.reference.replay import Replay, played


def window_indices(table, observed, window, scale=3.0, cap=1.0):
    """The index of each round and arm, from scratch in float64."""
    indices = np.full(table.shape, cap)
    for t in range(len(table)):
        recent = slice(max(t - window, 0), t)
        counts, sums = observed[recent].sum(0), (observed[recent] * table[recent]).sum(0)
        seen = counts > 0
        radius = np.sqrt(scale * np.log(len(table)) / (2 * counts[seen]))
        indices[t, seen] = np.minimum(sums[seen] / counts[seen] + radius, cap)
    return indices


def fed(policy, table, observed):
    """The policy's index before each round of this feedback, and its last statistics."""
    problem = jc.Problem(Subset(table.shape[1], 1), Replay(table))
    task, key = policy.task(problem, len(table)), jax.random.key(0)

    def step(statistics, row):
        t, *feedback = row
        following = policy.observe(task, statistics, key, t, Feedback.of_mask(*feedback))
        return following, policy.index(task, statistics, key, t)

    rows = jnp.arange(1, len(table) + 1), observed, table
    return jax.lax.scan(step, policy.init_statistics(task), rows)[::-1]


@pytest.mark.parametrize(
    ("window", "binary"), [(1, True), (37, True), (37, False), (299, True), (300, False)]
)
def test_the_index_uses_exactly_the_last_rounds(window, binary):
    rng = np.random.default_rng(window)
    table, observed = rng.random((300, 35)) ** 2, rng.random((300, 35)) < np.linspace(0, 1, 35)
    table = table > 0.5 if binary else table
    indices, _ = fed(SlidingWindowCUCB(window, jc.schedules.Logarithmic(0.1)), table, observed)
    np.testing.assert_allclose(indices, window_indices(table, observed, window, 0.1), atol=1e-6)


def test_rounds_that_have_left_the_window_leave_no_trace():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(200_000, 3)) * [1e-3, 1, 1e5]
    table[-5000:] = 0.25
    _, statistics = fed(SlidingWindowCUCB(5000, variance=0.25), table, np.ones(table.shape, bool))
    np.testing.assert_array_equal(statistics.sums.value, 1250)


@pytest.mark.parametrize("keywords", [{}, {"variance": 0.25}])
def test_each_action_is_best_for_the_papers_index(keywords):
    table = np.random.default_rng(0).random((1500, 5)) * np.linspace(0.1, 0.7, 5)
    table[700:] = table[700:, ::-1]
    masks = played(Subset(5, 2), SlidingWindowCUCB(400, **keywords), table)
    indices = window_indices(table, masks, 400, cap=np.inf if keywords else 1.0)
    chosen = np.sort(indices[masks].reshape(-1, 2))
    np.testing.assert_allclose(chosen, np.sort(indices)[:, -2:], atol=1e-6)


def test_it_recovers_from_a_switch_within_one_window():
    phases = [jc.outcomes.Bernoulli(means) for means in ([0.9, 0.1], [0.1, 0.9])]
    problem = jc.Problem(Subset(2, 1), jc.outcomes.Switching(phases, at=[3001]))
    little = jc.schedules.Logarithmic(0.1)
    curves = jc.rollout(problem, SlidingWindowCUCB(100, little), 6000, 16, checkpoints=[3000, 3100])
    before, adapted, last = curves["regret"].mean(axis=0)
    assert 2 < adapted - before < 0.8 * 50
    assert last - adapted == pytest.approx(before, rel=0.25)


def test_history_is_compact_and_absent_when_nothing_is_forgotten():
    problem = jc.Problem(Subset(64, 2), jc.outcomes.Bernoulli(np.full(64, 0.5)))

    def state_bytes(window):
        policy = SlidingWindowCUCB(window)
        return sum(x.nbytes for x in jax.tree.leaves(policy.init(policy.task(problem, 10**6))))

    assert state_bytes(10**12) == state_bytes(10**6) == 2 * 64 * 4
    assert state_bytes(10**4) < 10**4 * 64 / 3.9


@pytest.mark.parametrize("kind", [jc.outcomes.Bernoulli, jc.outcomes.Gaussian])
def test_a_round_does_not_copy_the_history(kind):
    problem = jc.Problem(Subset(6, 2), kind(np.full(6, 0.5)))
    policy = SlidingWindowCUCB(776, variance=1 if kind is jc.outcomes.Gaussian else None)
    run = jax.jit(lambda problem: jc.rollout(problem, policy, 5000, 16, backend="xla")["regret"])
    computations = run.lower(problem).compile().as_text().split("\n\n")
    inner = [text for text in computations if "777," in text and " while(" not in text]
    assert any("dynamic-update-slice" in text for text in inner)
    assert not any(re.search(r"777,[\d,]*\]\S* (copy|transpose)\(", text) for text in inner)


@pytest.mark.parametrize("window", [0, 2.5, "9"])
def test_a_bad_window_is_refused(window):
    with pytest.raises(jc.InputError, match="window"):
        SlidingWindowCUCB(window)
