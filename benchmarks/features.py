"""What the yardstick has no counterpart for: policies, sweeps, checkpoints, theory, commands."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

import jcmab as jc
from benchmarks import workloads
from benchmarks.own_policies import OwnThompson, OwnUCB
from benchmarks.theory_cases import CASES
from benchmarks.timing import in_turn, print_table, timed

Rows = Iterator[dict[str, str]]

_EXAMPLES = ("coverage", "subset", "influence")


def policies(_: Sequence[str]) -> None:
    """Every policy on top 8 of 64; ESCB-2, which lists the actions, on top 3 of 12."""
    builtin, wide = jc.policies, workloads.build("subset")[1]
    listable = workloads.build("subset", workloads.Case("", {"arms": 12, "k": 3}))[1]
    groups = [
        {"CUCB": builtin.CUCB(), "a user's own CUCB": OwnUCB()},
        {"Thompson": builtin.Thompson(), "a user's own Thompson": OwnThompson()},
        {"Thompson, Gaussian": builtin.Thompson(variance=0.25), "KLUCB": builtin.KLUCB()},
        {"BCUCB": builtin.BCUCB(), "SlidingWindowCUCB": builtin.SlidingWindowCUCB(500)},
        {"EpsilonGreedy": builtin.EpsilonGreedy(50), "Uniform": builtin.Uniform()},
        {"ESCB2, top 3 of 12": builtin.ESCB2()},
    ]
    runs, horizon = 1024, 2000

    def rows() -> Rows:
        for group in groups:
            problem = listable if len(group) == 1 else wide
            works = [partial(jc.simulate, problem, p, horizon, runs) for p in group.values()]
            firsts = [timed(work)[0] for work in works]
            for name, first, seconds in zip(group, firsts, in_turn(*works), strict=True):
                rate = f"{runs * horizon / seconds / 1e6:.3g}"
                yield {"policy": name, "M rounds/s": rate, "compile s": f"{first - seconds:.1f}"}

    print_table(f"Policies, {runs:,} runs x {horizon:,} rounds", rows())


def scaling(_: Sequence[str]) -> None:
    """What sweeps, more runs, more rounds and checkpoints cost, on top 5 of 20."""
    means = np.random.default_rng(0).uniform(0.1, 0.9, (50, 20))
    many = jc.Problem(jc.structures.Subset(20, 5), jc.outcomes.Bernoulli(means))

    def zeta(c: float) -> jc.policies.CUCB:
        return jc.policies.CUCB(schedule=jc.schedules.Zeta(c))

    plain = partial(jc.simulate, many.instance(0), zeta(2), checkpoints=20)
    family = jc.sweep(zeta, c=np.linspace(1.1, 3, 20))
    pairs = {
        "20 values x 50 instances x 100 runs, against 100,000 plain runs": (
            partial(jc.simulate, many, family, 500, 100, checkpoints=20),
            partial(plain, 500, 100_000),
        ),
        "40,960 runs against 4,096": (partial(plain, 1000, 40_960), partial(plain, 1000, 4096)),
        "10,000 rounds against 1,000": (partial(plain, 10_000, 4096), partial(plain, 1000, 4096)),
        "with checkpoints against without": (
            partial(plain, 150_000, 4096),
            partial(plain, 150_000, 4096, resume=False),
        ),
    }

    def rows() -> Rows:
        for name, works in pairs.items():
            for work in works:
                work()
            first, second = in_turn(*works, enough=60)
            seconds = f"{first:.2f} against {second:.2f}"
            yield {"comparison": name, "seconds": seconds, "ratio": f"{first / second:.2f}"}

    print_table("Scaling", rows())


def theory(_: Sequence[str]) -> None:
    """Gaps, Theorem 1 and its gradient, compilation included."""
    rows = ({"instance": name, "seconds": f"{timed(work)[0]:.1f}"} for name, work in CASES.items())
    print_table("Gaps, Theorem 1 and its gradient", rows)


def commands(_: Sequence[str]) -> None:
    """Whole commands, from start to plot: with an empty compilation cache, and then again."""

    def rows() -> Rows:
        for arguments in (["--help"], *(["run", "--example", name] for name in _EXAMPLES)):
            with tempfile.TemporaryDirectory() as folder:
                seconds = [_command_seconds(arguments, folder, out) for out in ("first", "second")]
            shown = dict(zip(("first s", "second s"), (f"{s:.1f}" for s in seconds), strict=True))
            yield {"command": f"`jcmab {' '.join(arguments)}`"} | shown

    print_table("Commands", rows())


def _command_seconds(arguments: list[str], folder: str, out: str) -> float:
    where = ["--out", os.path.join(folder, out)] if arguments[0] == "run" else []
    command = [sys.executable, "-m", "jcmab", *arguments, *where]
    # Matplotlib's list of fonts is built once for each user, not for each command.
    fonts = os.path.join(tempfile.gettempdir(), "jcmab-benchmark-fonts")
    environment = os.environ | {"XDG_CACHE_HOME": folder, "MPLCONFIGDIR": fonts}
    return timed(lambda: subprocess.run(command, env=environment, check=True, capture_output=True))[
        0
    ]
