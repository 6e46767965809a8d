import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, special, stats

from jcmab.structures import Power
from jcmab.theory import formulas


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64():
        yield


def test_quadrature_and_inversion_give_the_closed_forms_and_their_slopes():
    def total(point, closed):
        a, b, gamma, omega = point
        f = Power(gamma, omega) if closed else lambda x: gamma * x**omega
        return formulas.under_sampled_integral(jnp.stack([a, 0]), jnp.stack([b, 0]), 5.0, f).sum()

    points = np.array([[0.1, 0.9, 2, 1], [0.02, 30, 3, 0.5], [0.3, 0.3, 0.01, 0.8]])
    both = [
        jax.jit(jax.vmap(jax.value_and_grad(total), (0, None)), static_argnums=1)(points, closed)
        for closed in (True, False)
    ]
    for closed, numeric in zip(*both, strict=True):
        np.testing.assert_allclose(numeric, closed, rtol=1e-9, atol=1e-5 * (closed.ndim - 1))
    a, b, gamma, _ = points[0]
    slopes = [-2 * 10 * (gamma / a) ** 2, 10 * (gamma / b) ** 2]
    np.testing.assert_allclose(both[0][1][0, :2], slopes)


def test_an_f_that_rises_only_up_to_1():
    def threshold(x):
        return 2 / (1 - np.sqrt(1 - min(x, 1))) ** 2

    found = jax.jit(
        lambda b: formulas.under_sampled_integral(0.2 + 0 * b, b, 1.0, lambda x: 1 - (1 - x) ** 2)
    )(np.array([0.9, 1.5]))
    for b, value in zip((0.9, 1.5), found, strict=True):
        expected = 0.2 * threshold(0.2) + integrate.quad(threshold, 0.2, b, points=[min(b, 1)])[0]
        assert value == pytest.approx(expected, rel=1e-8)


def test_zeta_and_its_slope():
    c = np.array([1 + 1e-9, 1.001, 1.5, 2, 7, 100])
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(formulas.riemann_zeta)))(c)
    np.testing.assert_allclose(values, special.zeta(c), rtol=1e-14)
    np.testing.assert_allclose(slopes, special.zeta(c + 1e-30j).imag / 1e-30, rtol=1e-6)


def test_failure_sum_is_exact_and_then_slightly_above():
    rounds = np.array([4, 5, 1024, 1025, 2**20, 2**20 + 1, 3_000_000.0])
    found = jax.jit(jax.vmap(lambda n: formulas.failure_sum(jnp.log, 5, n)))(rounds)
    np.testing.assert_allclose(found[:-1], 2 * (rounds[:-1] - 4), rtol=1e-12)
    assert 1 <= found[-1] / (2 * (rounds[-1] - 4)) < 1.001


def test_lemmas_bound_binomial_tails():
    excess = np.arange(0.0, 30)
    above, below = stats.binom.sf(9 + excess, 50, 0.2), stats.binom.cdf(10 - excess, 50, 0.2)
    assert (above <= formulas.hoeffding(50, excess)).all()
    assert (above <= formulas.bernstein(8, 0.8, excess)).all()
    assert (above + below <= formulas.bernstein(8, 0.8, excess, both=True)).all()
    assert formulas.hoeffding(8, 2.0) == pytest.approx(np.exp(-1))
    # One fair sign is always beyond 0.99, so the printed two-sided form is false.
    assert formulas.bernstein(1, 1, 0.99) == pytest.approx(0.69, abs=0.005)
    assert formulas.nice_failure(7, 10.0, 3 * np.log(10)) == pytest.approx(2 * 7 / 100)


def test_divergence_at_the_ends_and_close_by():
    p, q = np.array([[0, 1, 0.3, 0.3, 0, 1, 0.2], [0.4, 0.4, 1, 0, 0, 0, 0.7]])
    expected = special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)
    divergence = jax.jit(formulas.bernoulli_divergence)
    np.testing.assert_allclose(divergence(p, q), expected)
    assert divergence(0.5, 0.5 + 2.0**-26) == pytest.approx(2.0**-51, rel=1e-6, abs=0)
