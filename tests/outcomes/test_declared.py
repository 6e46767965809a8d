"""The user's outcomes say which arrays belong to an instance, and whether their means change."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.outcomes import Bernoulli, Gaussian, Outcomes, Switching, per_instance, shared
from jcmab.outcomes.base import draw

MEANS, MIXING = np.arange(9.0).reshape(3, 3), np.eye(3)[[1, 2, 0]]


class Declared(Outcomes):
    means: np.ndarray
    mixing: np.ndarray = shared()
    bonus: np.ndarray = per_instance()

    def sample(self, key, t):
        return self.mixing @ self.means + self.bonus


class Undeclared(Gaussian):
    mixing: np.ndarray

    def __init__(self, means):
        super().__init__(means)
        self.mixing = MIXING


def test_declared_arrays_reach_the_steps_whole_or_by_row():
    outcomes = Declared(MEANS, MIXING, np.array([0.0, 10, 20]))
    problem = jc.Problem(jc.structures.Explicit([[0, 1, 2]]), Switching([outcomes] * 2, [2]))
    result = jc.simulate(problem, jc.policies.Uniform(), 2, 1, record="realised_reward")
    assert result["realised_reward"].values[0, :, 0, -1].tolist() == [6, 84, 162]
    np.testing.assert_array_equal(outcomes.instance(1).mixing, MIXING)


def test_an_undeclared_array_is_refused_only_if_it_could_be_either():
    np.testing.assert_array_equal(Undeclared(MEANS[:2]).instance(1).mixing, MIXING)
    with pytest.raises(jc.InputError, match=r"Undeclared.mixing .*per_instance\(\)"):
        Undeclared(MEANS).instance(1)
    with pytest.raises(jc.InputError, match="a row for each of the 3"):
        Declared(MEANS, MIXING, np.zeros(2)).instance(1)


def test_outcomes_within_outcomes_keep_their_declarations():
    class Wrapper(Outcomes):
        inner: Outcomes
        means = property(lambda self: self.inner.means)

        def sample(self, key, t):
            return self.inner.sample(key, t)

    inner = Wrapper(Declared(MEANS, MIXING, np.arange(3.0))).instance(2).inner
    assert (inner.means.tolist(), inner.mixing.shape, inner.bonus) == ([6, 7, 8], (3, 3), 2)


def test_means_that_move_must_be_announced_and_are_then_drawn_from():
    class Flipping(Bernoulli):
        def means_at(self, t):
            return jnp.where(t > 1, 1 - self.means, self.means)

    class Announced(Flipping):
        stationary = False

    with pytest.raises(jc.InputError, match="stationary = False"):
        Flipping([0, 1])
    assert Announced([0, 1]).sample(jax.random.key(0), 2).tolist() == [True, False]


def test_a_subclass_is_drawn_from_its_own_sample():
    class Never(Bernoulli):
        def sample(self, key, t):
            return ~super().sample(key, t)

    assert not draw(Never([1, 1]), jax.random.key(0), 1, jnp.array([1])).any()
