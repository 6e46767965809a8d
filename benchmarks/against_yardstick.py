"""`jc.simulate`, with default settings, in turn with the yardstick on the same instance."""

import multiprocessing
import statistics
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

import jcmab as jc
from benchmarks import workloads
from benchmarks.timing import in_turn, peak_megabytes, print_table, timed
from benchmarks.workloads import Case


class Comparison(NamedTuple):
    """How many times faster jcmab is, and the row that shows it."""

    ratio: float
    row: dict[str, str]


def compare(name: str, case: Case) -> Comparison:
    """Time one case. Both regrets are measured against jcmab's optimum."""
    load, problem, policy = workloads.build(name, case)
    runs, horizon = case.runs or load.runs, case.horizon or load.horizon
    simulate, rewards, facts = jc.simulate, {}, {}

    def ours() -> float:
        result = simulate(problem, policy, horizon, runs)
        rewards["jcmab"] = result["reward"].values[0, 0, :, -1]
        facts.update(result.attrs)
        return result["optimum"].item()

    def theirs() -> None:
        rewards["yardstick"] = load.rewards(runs, horizon)

    first, optimum = timed(ours)
    memory = peak_megabytes()
    load.rewards(2, 2)
    our_seconds, their_seconds = in_turn(ours, theirs)
    row = {
        "workload": name,
        "case": case.label,
        "back end": facts["backend"],
        "runs x rounds": f"{runs:,} x {horizon:,}",
        "M rounds/s": f"{runs * horizon / our_seconds / 1e6:.3g}",
        "yardstick": f"{runs * horizon / their_seconds / 1e6:.3g}",
        "ratio": f"{their_seconds / our_seconds:.2f}",
        "compile s": f"{max(first - our_seconds, 0):.1f}",
        "peak MB": f"{memory:,.0f}",
    }
    row |= {f"regret, {who}": _mean(horizon * optimum - total) for who, total in rewards.items()}
    return Comparison(their_seconds / our_seconds, row)


def _mean(values: np.ndarray) -> str:
    error = f" ± {values.std(ddof=1) / len(values) ** 0.5:.1f}" if len(values) > 1 else ""
    return f"{values.mean():.1f}{error}"


def report(title: str, names: Sequence[str], cases: Callable[[str], Sequence[Case]]) -> None:
    """Print a table and its geometric mean. Each workload gets a fresh process."""
    ratios = []

    def rows() -> Iterator[dict[str, str]]:
        for name in names:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                for case in cases(name):
                    ratio, row = process.submit(compare, name, case).result()
                    ratios.append(ratio)
                    yield row

    print_table(title, rows())
    print(
        f"\nRatios: geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}"
    )


def standard(names: Sequence[str]) -> None:
    """The eight standard workloads."""
    report("Standard workloads", names, lambda name: [workloads.STANDARD])


def sizes(names: Sequence[str]) -> None:
    """Each workload small and with ten times the arms, on other seeds."""
    report("Other sizes", names, workloads.OTHER_SIZES.__getitem__)


def few(names: Sequence[str]) -> None:
    """Each workload with 20 runs, as papers have."""
    report("20 runs", names, lambda name: [workloads.with_runs(name, 20)])


def one(names: Sequence[str]) -> None:
    """Each workload with a single run."""
    report("One run", names, lambda name: [workloads.with_runs(name, 1)])


def many(names: Sequence[str]) -> None:
    """Each workload with 10,000 short runs."""
    report("10,000 runs", names, lambda name: [workloads.with_runs(name, 10_000)])
