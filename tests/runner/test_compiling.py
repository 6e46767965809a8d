"""The user's steps may call what JAX offers, and a long sweep keeps only a few executables."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.core.programs import Recent
from jcmab.runner import compiling
from jcmab.runner.planning import Hardware
from tests.runner.experiments import start_python


def test_batches_that_call_lapack_do_not_wait_for_each_other():
    process = start_python("""
import jax.numpy as jnp, numpy as np
X = np.random.default_rng(0).random((100, 10)) / 10
class Ridge(jc.policies.IndexPolicy):
    def index(self, task, tally, key, t):
        solved = jnp.linalg.solve(jnp.eye(10) + (X.T * tally.counts) @ X, X.T)
        return (X.T @ tally.sums) @ solved + jnp.sqrt((solved * X.T).sum(0))
problem = jc.Problem(jc.structures.Subset(100, 5), jc.outcomes.Bernoulli(X.sum(1)))
jc.simulate(problem, Ridge(), 300)
""")
    try:
        assert process.wait(120) == 0
    finally:
        process.kill()


def test_the_oracle_may_be_called_in_a_branch_that_differs_between_runs():
    means = np.linspace(0.1, 0.9, 9) ** 2

    class Rarely(jc.policies.Policy):
        every: int = 10

        def init(self, task):
            return task.init_oracle(), task.structure.random_action(jax.random.key(0))

        def select(self, task, state, key, t):
            def ask():
                return task.solve(state[0], key, jnp.asarray(means))

            state = jax.lax.cond((t - 1) % self.every == 0, ask, lambda: state)
            return state, state[1]

        def update(self, task, state, key, t, feedback):
            return state

    problem = jc.Problem(
        jc.structures.Matching(list(np.ndindex(3, 3))), jc.outcomes.Bernoulli(means)
    )
    assert jc.simulate(problem, Rarely(), 20, 4)["regret"].max() == pytest.approx(0, abs=1e-6)


def test_a_sweep_compiles_as_it_goes_and_lets_go(monkeypatch):
    monkeypatch.setattr(compiling, "_executables", Recent(1))
    monkeypatch.setattr(Hardware, "workers", 1)
    executables, alive, compiled = weakref.WeakSet(), [], compiling.Program.compiled

    def counted(program):
        is_new = program.slot.executable is None
        executables.add(executable := compiled(program))
        if is_new:
            gc.collect()
            alive.append(len(executables))
        return executable

    def top_one(arms):
        return jc.Problem(jc.structures.Subset(arms, 1), jc.outcomes.Bernoulli(np.zeros(arms)))

    monkeypatch.setattr(compiling.Program, "compiled", counted)
    jc.simulate(jc.sweep(top_one, arms=[1, 2, 3]), jc.policies.Uniform(), 2, 1)
    assert alive == [1, 1, 1]
