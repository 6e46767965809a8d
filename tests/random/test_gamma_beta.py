import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jcmab as jc
from jcmab.random import gamma_beta
from jcmab.random.rejection import REJECTED, until_accepted

RUNS, ITEMS = 1000, 200
LEVEL = 1e-4


def keys(seed=0, runs=RUNS):
    return jax.random.split(jax.random.key(seed), runs)


@jax.jit
def betas(keys, a, b):
    return jax.vmap(lambda key: jc.random.beta(key, a, b, ITEMS))(keys)


@jax.jit
def gammas(keys, a):
    return jax.vmap(lambda key: jc.random.gamma(key, a, ITEMS))(keys)


def fits(samples, law):
    """Kolmogorov-Smirnov for the bulk, and the counts in the outer thousandths for the tails."""
    samples = np.asarray(samples, float).ravel()
    tails = [np.sum(samples < law.ppf(1e-3)), np.sum(samples > law.isf(1e-3))]
    chances = [stats.binomtest(int(count), len(samples), 1e-3).pvalue for count in tails]
    return min(stats.kstest(samples, law.cdf).pvalue, *chances) > LEVEL


@pytest.mark.parametrize(
    ("a", "b"),
    [(1, 1), (1, 2), (2, 5), (30, 3), (1, 1e3), (10, 1e6), (1e4, 1e4), (1, 2e9), (0.3, 0.7)],
)
def test_beta_fits(a, b):
    assert fits(betas(keys(int(a + b) % 997), float(a), float(b)), stats.beta(a, b))


@pytest.mark.parametrize("a", [0.1, 0.5, 0.999, 1, 1.5, 4, 100, 1e5])
def test_gamma_fits(a):
    assert fits(gammas(keys(int(10 * a)), float(a)), stats.gamma(a))


def test_the_fit_notices_a_sampler_that_skips_the_rejection_test(monkeypatch):
    monkeypatch.setattr(gamma_beta, "_log_remainder", jnp.zeros_like)
    samples = jax.jit(lambda keys: betas.__wrapped__(keys, 1.0, 1.0))(keys())
    assert not fits(samples, stats.beta(1, 1))


def test_the_fit_notices_shapes_that_are_slightly_off():
    assert not fits(betas(keys(), 10.1, 1e6), stats.beta(10, 1e6))


def test_the_largest_counts_keep_their_spread():
    samples, law = np.asarray(betas(keys(), 5e8, 1.5e9), float), stats.beta(5e8, 1.5e9)
    assert abs(samples.mean() - law.mean()) < 0.02 * law.std()
    assert samples.std() == pytest.approx(law.std(), rel=0.01)


@pytest.mark.parametrize("scale", [1e-3, 1e-12, 1e-30])
def test_tiny_shapes_give_a_coin(scale):
    samples = np.asarray(betas(keys(), scale, 3 * scale))
    assert ((samples >= 0) & (samples <= 1)).all()
    assert samples.mean() == pytest.approx(0.25, abs=0.004)
    assert np.mean(samples * (1 - samples)) < 0.001


def test_entries_are_independent():
    samples = np.asarray(betas(keys(), 1.0, 1.0))
    for one, other in [(samples[:, :-1], samples[:, 1:]), (samples[:-1], samples[1:])]:
        assert stats.pearsonr(one.ravel(), other.ravel()).pvalue > LEVEL


def test_a_draw_depends_on_neither_the_other_runs_nor_the_other_entries():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 3, (2, 70, 50)).astype(np.float32)
    a[5:, 0] = 0.5
    draw = jax.jit(jax.vmap(jc.random.beta))
    whole = draw(keys(runs=70), a, b)
    for width in (1, 5):
        part = draw(keys(runs=70)[:width], a[:width], b[:width])
        np.testing.assert_array_equal(part, whole[:width])
    at = np.array([41, 3, 17])
    some = jax.jit(jax.vmap(lambda key, a, b: jc.random.beta(key, a[at], b[at], at=at)))
    np.testing.assert_array_equal(some(keys(runs=70), a, b), whole[:, at])


def test_retries_have_no_cap():
    needed = np.random.default_rng(0).integers(0, 300, (70, 3)).astype(np.int32)

    def propose(attempt, needed):
        return jnp.where(attempt < needed, REJECTED, jnp.float32(1) * attempt)

    np.testing.assert_array_equal(until_accepted(propose, jnp.asarray(needed)), needed)


def test_shapes_broadcast():
    key = jax.random.key(0)
    assert jax.eval_shape(lambda: jc.random.gamma(key, 2)).shape == ()
    assert jax.eval_shape(lambda: jc.random.beta(key, np.ones((3, 1)), [1, 2])).shape == (3, 2)
    with pytest.raises(jc.InputError, match="broadcast"):
        jc.random.beta(key, [1, 2], [1, 2, 3])


@pytest.mark.parametrize("bad", [0.0, -0.5, -3.0, np.nan])
def test_bad_shapes_are_refused_or_give_nan_when_traced(bad):
    with pytest.raises(jc.InputError, match="above 0"):
        jc.random.gamma(jax.random.key(0), bad)
    assert np.isnan(gammas(keys(), bad)).all()
    assert np.isnan(betas(keys(), bad, 2.0)).all()
