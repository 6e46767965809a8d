import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from tests.runner.experiments import MEANS, top_two, zeta

CURVES = ("regret", "reward", "approx_regret", "positive_regret")


@pytest.fixture(scope="module")
def simulated():
    return jc.simulate(top_two(), zeta(2), 200, 5, seed=3).isel(policy=0)


def test_rollout_gives_the_curves_of_simulate(simulated):
    curves = jc.rollout(top_two(), zeta(2), 200, 5, seed=3)
    np.testing.assert_array_equal(curves["regret"], simulated["regret"])
    for name in (*CURVES, "optimum", "round"):
        np.testing.assert_allclose(curves[name], simulated[name], rtol=1e-6)


def test_rollout_runs_in_a_users_jit_and_vmap_with_everything_traced(simulated):
    traces = []

    @jax.jit
    @jax.vmap
    def regret(means, c, seed):
        traces.append(None)
        return jc.rollout(top_two(means), zeta(c), 200, 5, seed)["regret"]

    means, c, seeds = jnp.asarray(MEANS[[0, 1, 0]]), jnp.array([2.0, 2, 2]), jnp.array([3, 3, 4])
    curves = regret(means, c, seeds)
    np.testing.assert_array_equal(curves[0], simulated["regret"][0])
    assert (curves[0] != curves[1]).any() and (curves[0] != curves[2]).any()
    assert (regret(means, c + 5, seeds) != curves).any()
    assert len(traces) == 1


def test_double_precision_mode_changes_no_run(simulated):
    with jax.enable_x64():
        curves = jc.rollout(top_two(), zeta(2), 200, 5, seed=jax.random.key(3))
    np.testing.assert_array_equal(curves["regret"], simulated["regret"])


def test_simulate_points_to_rollout_inside_jit():
    with pytest.raises(jc.InputError, match="rollout"):
        jax.jit(lambda means: jc.simulate(top_two(means), zeta(2), 10))(MEANS)


def test_both_kinds_of_key_serve_as_seeds_and_other_arrays_are_refused(simulated):
    for key in (jax.random.key(3), jax.random.PRNGKey(3)):
        assert jc.simulate(top_two(), zeta(2), 200, 5, key).isel(policy=0).identical(simulated)
        curves = jc.rollout(top_two(), zeta(2), 200, 5, key)
        np.testing.assert_array_equal(curves["regret"], simulated["regret"])
    for seed in (1.5, jnp.arange(3), jax.random.split(jax.random.key(0), 4)):
        with pytest.raises(jc.InputError, match="seed must be one"):
            jax.jit(lambda seed: jc.rollout(top_two(), zeta(2), 10, seed=seed))(seed)
