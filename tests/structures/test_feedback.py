import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jcmab.structures import Feedback

SLOTS = 3


# Listed arms are added one by one at 12 arms in a narrow batch only, and at 64 in any.
@pytest.mark.parametrize("runs", [5, 40])
@pytest.mark.parametrize("num_arms", [4, 12, 64])
def test_listed_feedback_adds_up_like_a_mask(num_arms, runs):
    rng = np.random.default_rng(num_arms)
    arms = np.argsort(rng.random((runs, num_arms)))[:, :SLOTS].astype(np.int32)
    seen, values = rng.random((2, runs, SLOTS)) < 0.7
    observed, ones = np.zeros((2, runs, num_arms), bool)
    np.put_along_axis(observed, arms, seen, 1)
    np.put_along_axis(ones, arms, seen & values, 1)
    before = rng.integers(100, size=(runs, num_arms), dtype=np.int32)

    @jax.jit
    @jax.vmap
    def added(arms, seen, values, before):
        feedback = Feedback.of_list(jnp.where(seen, arms, num_arms), seen, values, num_arms)
        return [
            feedback.add_observed(before),
            feedback.add_values(before),
            feedback.map_values(jnp.logical_not).add_values(before),
            feedback.map_values(lambda value: value / 2).add_values(before),
            feedback._replace(values=~feedback.observed).add_values(before),
        ]

    terms = [observed, ones, observed & ~ones, ones / 2, ~observed]
    np.testing.assert_array_equal(added(arms, seen, values, before), before + np.array(terms))
