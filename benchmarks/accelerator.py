"""Both back ends on an accelerator, and the check that a kernel's runs there equal a CPU's."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jcmab as jc
from benchmarks import workloads
from benchmarks.timing import print_table, timed

BUDGET_SECONDS = 420
"""No row starts after this, which leaves the whole mode within eight minutes."""
ONE_GRAPH = {
    "xla_gpu_enable_command_buffer": "FUSION,CUSTOM_CALL,CONDITIONAL,WHILE",
    "xla_disable_hlo_passes": "dynamic-slice-annotator",
}
"""With these XLA makes a whole stretch one CUDA graph, which scripts/check_gpu verifies."""
_FEW_RUNS, _COMPARED_RUNS = 1000, 64
_TARGET_RATE, _TARGET_MICROSECONDS = 3e9, 15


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
    """Both back ends at several batch widths, with the yardstick and a tutorial's loop."""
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

    def ours(name: str, runs: int, how: str, **options: Any) -> dict[str, str]:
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
    wide, middle = (2000, 250) if platform == "cpu" else (131_072, 16_384)
    ways: dict[str, dict[str, Any]] = {"kernel": {"backend": "kernel"}} if platform != "tpu" else {}
    ways["xla"] = {"backend": "xla"}

    def each(counts: Sequence[int], ways: dict[str, Any], names: Sequence[str]) -> list[Any]:
        return [
            partial(ours, name, runs, how, **options)
            for runs, name, (how, options) in product(counts, names, ways.items())
            if (name, how) != ("influence", "kernel")
        ]

    # What matters most comes first, in case the budget runs out.
    plan = [partial(yardstick, name) for name in names] + each([_FEW_RUNS], ways, names)
    if "subset" in names:
        plan += [partial(tutorial, runs) for runs in (_FEW_RUNS, wide)]
        plan += each([_FEW_RUNS], {"xla, unroll 4": ways["xla"] | {"unroll": 4}}, ["subset"])
    plan += each([wide], ways, names)
    if platform == "gpu":
        # After the others, as loops in a graph have crashed some releases of XLA.
        graph = {"xla, one graph": ways["xla"] | {"compiler_options": ONE_GRAPH}}
        plan += each([_FEW_RUNS], graph, names)
    plan += each([middle], ways, names)

    def rows() -> Iterator[dict[str, str]]:
        while plan and time.monotonic() < deadline:
            yield plan.pop(0)()

    print_table("Accelerator", rows())
    if plan:
        print(f"\n{len(plan)} rows did not fit in the time; name fewer workloads to see them.")


def kernel(names: Sequence[str]) -> None:
    """The kernel on a GPU: whether its runs equal the CPU's, and how fast it is."""
    is_gpu, differing = jax.default_backend() == "gpu", []
    if not is_gpu:
        print("\nJAX finds no GPU. This is a short rehearsal on the CPU, and says nothing of one.")
    scale, most_runs = (10, 2**18) if is_gpu else (1, 2000)

    def measure(name: str, runs: int, horizon: int) -> tuple[float, bool]:
        """The seconds of a call that has been compiled, and whether its first runs are a CPU's."""
        problem, policy = workloads.build(name)[1:]
        play = partial(
            jc.simulate, problem, policy, horizon, checkpoints=10, backend="kernel", resume=False
        )
        play(runs)
        seconds, result = timed(partial(play, runs))
        on_cpu = play(_COMPARED_RUNS, devices=jax.devices("cpu")[:1])["regret"]
        is_equal = result["regret"].isel(run=slice(_COMPARED_RUNS)).equals(on_cpu)
        differing.extend([] if is_equal else [name])
        return seconds, is_equal

    def row(name: str, runs: int, horizon: int) -> dict[str, str]:
        seconds, is_equal = measure(name, runs, horizon)
        rate, microseconds = runs * horizon / seconds, seconds / horizon * 1e6
        if runs == _FEW_RUNS:
            target, is_met = f"under {_TARGET_MICROSECONDS} us", microseconds < _TARGET_MICROSECONDS
        else:
            target, is_met = f"{_TARGET_RATE / 1e6:,.0f} M rounds/s", rate >= _TARGET_RATE
        return {
            "workload": name,
            "runs x rounds": f"{runs:,} x {horizon:,}",
            f"{_COMPARED_RUNS} runs equal the CPU's": "yes" if is_equal else "NO",
            "M rounds/s": f"{rate / 1e6:.4g}",
            "us a round": f"{microseconds:.1f}",
        } | ({"target on an H100": f"{target}: {'met' if is_met else 'missed'}"} if is_gpu else {})

    # A call's fixed costs grow with its runs, so the widest needs the most rounds to hide them.
    plan = [("subset", most_runs, 1000 * scale**2)] if "subset" in names else []
    plan += [(name, _FEW_RUNS, 1000 * scale) for name in names if name != "influence"]
    print_table("Kernel", (row(*case) for case in plan))
    if differing:
        raise SystemExit(f"Runs differ from the CPU's on {', '.join(dict.fromkeys(differing))}.")
