"""Batch widths and XLA's options on an accelerator, within a budget of time."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jcmab as jc
from benchmarks import workloads
from benchmarks.timing import print_table, timed

BUDGET_SECONDS = 420
"""No row starts after this, which leaves the whole mode within eight minutes."""
_COMMAND_BUFFERS = {"xla_gpu_enable_command_buffer": "FUSION,CUSTOM_CALL,CONDITIONAL,WHILE"}
_GPU_OPTIONS = {
    "command buffers": {"compiler_options": _COMMAND_BUFFERS},
    "unroll 4, command buffers": {
        "unroll": 4,
        "compiler_options": _COMMAND_BUFFERS | {"xla_gpu_command_buffer_unroll_loops": True},
    },
}


@partial(jax.jit, static_argnames=("k", "horizon", "runs"))
def tutorial_loop(means: jax.Array, k: int, horizon: int, runs: int) -> jax.Array:
    """CUCB on the top k as a JAX tutorial writes it: `vmap(scan)`, `top_k` and `jax.random`."""

    def step(state: Any, inputs: Any) -> Any:
        (counts, sums), (t, key) = state, inputs
        index = jnp.where(counts > 0, sums / counts + jnp.sqrt(1.5 * jnp.log(t) / counts), jnp.inf)
        arms = jax.lax.top_k(index, k)[1]
        hits = jax.random.bernoulli(key, means[arms])
        return (counts.at[arms].add(1), sums.at[arms].add(hits)), means[arms].sum()

    def run(key: jax.Array) -> jax.Array:
        inputs = jnp.arange(1.0, horizon + 1), jax.random.split(key, horizon)
        return jax.lax.scan(step, (0 * means, 0 * means), inputs)[1].sum()

    return jax.vmap(run)(jax.random.split(jax.random.key(0), runs))


def accelerator(names: Sequence[str]) -> None:
    """All workloads at several batch widths, with the yardstick and a tutorial's loop."""
    deadline, yardstick_rates = time.monotonic() + BUDGET_SECONDS, {}

    def row(
        name: str, how: str, runs: int, horizon: int, work: Callable[[], Any]
    ) -> dict[str, str]:
        first, seconds = timed(work)[0], timed(work)[0]
        rate = runs * horizon / seconds
        return {
            "workload": name,
            "how": how,
            "runs x rounds": f"{runs:,} x {horizon:,}",
            "M rounds/s": f"{rate / 1e6:.4g}",
            "us a round": f"{seconds / horizon * 1e6:.1f}",
            "against yardstick": f"{rate / yardstick_rates.setdefault(name, rate):.2f}",
            "compile s": f"{first - seconds:.1f}",
        }

    def yardstick(name: str) -> dict[str, str]:
        load = workloads.build(name)[0]
        horizon = load.horizon // 4
        return row(name, "yardstick", load.runs, horizon, partial(load.rewards, load.runs, horizon))

    def ours(name: str, runs: int, how: str = "jcmab", **options: Any) -> dict[str, str]:
        load, problem, policy = workloads.build(name)
        runs, horizon = (runs // 16, 100) if name == "influence" else (runs, load.horizon)
        work = partial(jc.simulate, problem, policy, horizon, runs, checkpoints=10, **options)
        return row(name, how, runs, horizon, work)

    def tutorial(runs: int) -> dict[str, str]:
        load = workloads.build("subset")[0]
        loop = partial(tutorial_loop, load.means.astype(np.float32), load.size, load.horizon, runs)
        return row(
            "subset", "tutorial loop", runs, load.horizon, lambda: loop().block_until_ready()
        )

    platform = jax.default_backend()
    narrow, middle, wide = (100, 250, 1000) if platform == "cpu" else (1000, 16_384, 131_072)
    options = {"unroll 4": {"unroll": 4}} | (_GPU_OPTIONS if platform == "gpu" else {})
    # What matters most comes first, in case the budget runs out.
    plan = [partial(yardstick, name) for name in names]
    plan += [partial(ours, name, runs) for runs in (wide, narrow) for name in names]
    if "subset" in names:
        for runs in (narrow, wide):
            plan += [partial(tutorial, runs)]
            plan += [partial(ours, "subset", runs, how, **o) for how, o in options.items()]
    plan += [partial(ours, name, middle) for name in names]

    def rows() -> Iterator[dict[str, str]]:
        while plan and time.monotonic() < deadline:
            yield plan.pop(0)()

    print_table("Accelerator", rows())
    if plan:
        print(f"\n{len(plan)} rows did not fit in the time; name fewer workloads to see them.")
