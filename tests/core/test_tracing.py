"""The user's code may close over NumPy arrays, though it runs in both float32 and float64."""

import gc

import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc


def tied_problem():
    """Two best actions, which float32 weights would set 1e-8 apart, and a gap of 0.1."""
    weights, order = np.array([0.1, 0.7, 0.8, 0.6]), np.arange(4)

    def reward(mask, means):
        return (jnp.where(mask, weights, 0) * means)[order].sum()

    structure = jc.structures.Explicit(
        [[0, 1], [2], [3]], reward=reward, smoothness=jc.structures.Power(1)
    )
    return jc.Problem(structure, jc.outcomes.Bernoulli([0.5 + 1e-13] * 4))


def simulated(problem):
    assert jc.simulate(problem, jc.policies.CUCB(), 20, 2)["optimum"].item() == pytest.approx(
        0.4, rel=1e-12
    )


def rolled_out(problem):
    assert jc.rollout(problem, jc.policies.CUCB(), 20, 2)["optimum"] == pytest.approx(0.4)


def analysed(problem):
    assert jc.theory.gaps(problem).delta_min == pytest.approx(0.1, rel=1e-11)


def checked(problem):
    jc.testing.check_structure(problem.structure)


@pytest.mark.parametrize(
    "uses", [(simulated, analysed), (rolled_out, checked, analysed), (analysed, rolled_out)]
)
def test_a_reward_reads_its_arrays_in_each_precision(uses):
    problem = tied_problem()
    for use in uses:
        use(problem)


def test_a_schedule_reads_its_arrays_in_each_precision():
    terms = np.array([0.1, 2.9])
    policy = jc.policies.CUCB(schedule=lambda t: (terms * jnp.log(t)[..., None]).sum(-1))
    problem = jc.Problem(jc.structures.Subset(3, 1), jc.outcomes.Bernoulli([0.1, 0.5, 0.7]))
    jc.rollout(problem, policy, 20)
    own, standard = (jc.theory.bounds(problem, 100, p) for p in (policy, jc.policies.CUCB()))
    assert own["general_schedule"] == pytest.approx(standard["general_schedule"], rel=1e-12)


@pytest.mark.parametrize("enabled", [True, False])
def test_a_failed_trace_leaves_the_garbage_collector_as_it_was(enabled):
    class Broken(jc.policies.CUCB):
        def update(self, *arguments):
            if not gc.isenabled():
                raise ZeroDivisionError
            return super().update(*arguments)

    gc.enable() if enabled else gc.disable()
    try:
        with pytest.raises(jc.InputError, match="ZeroDivisionError"):
            jc.simulate(tied_problem(), Broken(), 20, 2)
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
