"""Which back end runs, and what does not depend on it."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.compiler import native_lanes
from jcmab.runner import workers
from jcmab.runner.batch import Batch
from jcmab.runner.planning import Hardware
from tests.runner.experiments import MEANS, assert_same_runs, top_two

ON_CPU = pytest.mark.skipif(jax.default_backend() != "cpu", reason="about the default on a CPU")


class Solving(jc.policies.IndexPolicy):
    def index(self, task, tally, key, t):
        return jnp.linalg.solve(jnp.diag(tally.sizes), tally.sums + 1)


@ON_CPU
def test_the_program_alone_chooses_and_the_result_says_which():
    def backend(policies, runs=2, **options):
        return jc.simulate(top_two(), policies, 5, runs, **options).attrs["backend"]

    cucb = jc.policies.CUCB()
    assert [backend(cucb, runs) for runs in (1, 2, 500)] == ["kernel"] * 3
    assert backend(cucb, backend="xla") == "xla"
    assert backend([cucb, Solving()]) == "kernel, xla"
    assert jc.rerun(jc.simulate(top_two(), cucb, 5, 2, backend="xla")).attrs["backend"] == "xla"


@pytest.mark.parametrize("run", [jc.simulate, jc.rollout])
def test_a_back_end_that_cannot_be_had_is_refused(run):
    with pytest.raises(jc.InputError, match=r"cannot run as a kernel.*Leave backend out"):
        run(top_two(), Solving(), 5, backend="kernel")
    with pytest.raises(jc.InputError, match="Did you mean 'xla'"):
        run(top_two(), Solving(), 5, backend="XLA")


def test_a_kernels_runs_are_the_same_at_any_width_and_in_rollout():
    arguments = top_two(MEANS[0]), jc.policies.Thompson(), 600, 16
    options = {"backend": "kernel", "checkpoints": 600, "record": "pulls"}
    first, *others = (jc.simulate(*arguments, tile=tile, **options) for tile in (1, 4, 8, 16))
    for other in others:
        assert_same_runs(other, first)
    curves = jc.rollout(*arguments, **options)
    for name in ("regret", "pulls"):
        np.testing.assert_array_equal(curves[name], first[name][0, 0])


def test_a_kernel_has_its_own_graph_and_any_means():
    for actions in ([[0, 1], [2]], [[0, 2], [1]]):
        for means in ([0.1, 0.2, 0.9], [0.3, 0.9, 0.1]):
            problem = jc.Problem(jc.structures.Explicit(actions), jc.outcomes.Bernoulli(means))
            result = jc.simulate(
                problem, jc.policies.CUCB(), 50, 2, record="pulls", backend="kernel"
            )
            pulls = result["pulls"].values[0, 0]
            np.testing.assert_array_equal(*pulls.T[actions[0]])
            np.testing.assert_allclose(result["reward"][0, 0, :, -1], pulls @ means, rtol=1e-6)


def test_shards_of_different_back_ends_do_not_merge():
    shards = [
        jc.simulate(top_two(), jc.policies.CUCB(), 5, 4, shard=(number, 2), backend=backend)
        for number, backend in enumerate(("kernel", "xla"), 1)
    ]
    with pytest.raises(jc.InputError, match="back end"):
        jc.merge(shards)


@ON_CPU
def test_batches_that_do_not_divide_among_the_cores_take_turns(monkeypatch):
    order, advance = [], Batch.advance

    def noted(batch):
        order.append(batch.number)
        advance(batch)

    # Planned for two cores, but played by one thread, so that the order is certain.
    monkeypatch.setattr(Hardware, "workers", 2)
    monkeypatch.setattr(workers, "ThreadPoolExecutor", lambda _: ThreadPoolExecutor(1))
    monkeypatch.setattr(Batch, "advance", noted)
    jc.simulate(top_two(MEANS[0]), jc.policies.CUCB(), 400, 3 * native_lanes(), checkpoints=1)
    assert order == [0, 1, 2] * 4
