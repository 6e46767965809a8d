"""Compile for an H100 without one, and print what the card would run.

Fails unless each standard workload but influence is one kernel for a whole stretch of rounds.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax
from jax.experimental import topologies

import jcmab as jc
from benchmarks import workloads
from benchmarks.accelerator import ONE_GRAPH
from benchmarks.timing import print_table
from jcmab.core.programs import entry_point
from jcmab.engine.curves import checkpoint_rounds
from jcmab.runner.jobs import Job
from jcmab.runner.planning import Hardware
from jcmab.runner.simulate import loops_of
from jcmab.runner.sweeps import Sweep, policy_settings
from scripts.gpu import dumps
from tests.testing import catalogue

_RUNS, _HORIZON = 1024, 10_000
_WAYS: dict[str, tuple[str, dict[str, Any]]] = {
    "kernel": ("kernel", {}),
    "xla": ("xla", {}),
    "graph": ("xla", ONE_GRAPH),
}
_MUST_BE_ONE_KERNEL = set(workloads.NAMES) - {"influence"}


def _cases() -> dict[str, Callable[[], tuple[Any, ...]]]:
    """What builds the problem and the policy of each case."""

    def small(structure: str, policy: str) -> tuple[Any, ...]:
        return catalogue.problem_on(structure), catalogue.POLICIES[policy]

    standard = {name: lambda name=name: workloads.build(name)[1:] for name in workloads.NAMES}
    return standard | {" + ".join(pair): partial(small, *pair) for pair in catalogue.PAIRS}


def _h100() -> Hardware:
    description = Path(__file__).with_name("h100.txtpb").read_text()
    card = topologies.get_topology_desc(
        platform="cuda", target_config=description, topology="1x1x1"
    )
    return Hardware(tuple(card.devices))


@entry_point
def _compile(case: tuple[Any, ...], way: str, card: Hardware, folder: Path) -> str | None:
    """Dump the program that `simulate` would run in `folder`, or say why there is none."""
    (problem, policy), (backend, options) = case, _WAYS[way]
    [loop] = loops_of(Sweep.of(problem), policy_settings(policy), (), _HORIZON)
    options = options | {"xla_dump_to": str(folder), "xla_dump_emitter_re": "ptx"}
    job = Job(*loop, range(_RUNS), checkpoint_rounds(_HORIZON, None, ()), card, options, backend)
    try:
        job.plan(_RUNS)
    except jc.InputError as refusal:
        return str(refusal)
    job.program.compiled()
    if backend == "kernel":
        # XLA leaves a kernel's PTX to the driver, so it neither assembles nor dumps it.
        (folder / "kernel.ptx").write_text(job.program.kernel.kernel.ptx())
    return None


def _row(name: str, way: str, folder: Path, failures: list[str]) -> dict[str, str]:
    program, needs = dumps.read_program(folder), dumps.resources(sorted(folder.glob("*.ptx")))
    work = dumps.work(program) if way == "kernel" else dumps.work_of_a_round(program)
    if way == "kernel" and name in _MUST_BE_ONE_KERNEL and work != (1, 0):
        failures.append(f"{name} takes {work.kernels} kernels and {work.waits} waits a stretch.")
    if way == "graph" and name in workloads.NAMES and not dumps.is_one_graph(program):
        failures.append(f"The options for one CUDA graph do not make {name} one.")
    return {
        "case": name,
        "way": way,
        "kernels": f"{work.kernels} a {'stretch' if way == 'kernel' else 'round'}",
        "waits": str(work.waits),
        "registers": str(needs.registers),
        "spilled bytes": f"{needs.spilled_bytes:,}",
        "local bytes": f"{needs.local_bytes:,}",
    }


def main() -> None:
    """Print a row for each case and way that the command line names."""
    cases, failures, notes = _cases(), [], []
    parser = argparse.ArgumentParser("scripts/check_gpu", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: all of {'; '.join(cases)}")
    parser.add_argument(
        "--way",
        action="append",
        choices=_WAYS,
        help="a back end, or XLA with the options for one CUDA graph; default: all three",
    )
    given = parser.parse_args()
    if unknown := set(given.cases) - set(cases):
        parser.error(f"no case is called {unknown.pop()}; see --help")

    def rows(card: Hardware) -> Iterator[dict[str, str]]:
        for name in given.cases or cases:
            case = cases[name]()
            for way in given.way or _WAYS:
                with TemporaryDirectory() as folder:
                    if refusal := _compile(case, way, card, Path(folder)):
                        is_failure = name in _MUST_BE_ONE_KERNEL or way != "kernel"
                        (failures if is_failure else notes).append(f"{name}: {refusal}")
                    else:
                        yield _row(name, way, Path(folder), failures)

    print_table(f"Compiled for an H100: {_RUNS:,} runs, jax {jax.__version__}", rows(_h100()))
    print("", *notes, sep="\n")
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
