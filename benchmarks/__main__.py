"""Usage: scripts/benchmark [SUITE ...] [WORKLOAD ...]"""

import argparse
import os
import platform

# Without this, each of the benchmark's processes would claim most of a GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import numba

from benchmarks import accelerator, against_yardstick, features, workloads
from jcmab.runner.planning import Hardware

SUITES = {
    suite.__name__: suite
    for suite in (
        against_yardstick.standard,
        against_yardstick.sizes,
        against_yardstick.few,
        against_yardstick.one,
        against_yardstick.many,
        features.policies,
        features.scaling,
        features.theory,
        features.commands,
        accelerator.accelerator,
        accelerator.kernel,
    )
}


def main() -> None:
    """Run the suites that the command line names, on the workloads that it names."""
    parser = argparse.ArgumentParser(
        "scripts/benchmark",
        description="\n".join(f"{name:12}{suite.__doc__}" for name, suite in SUITES.items())
        + f"\n{'all':12}All but the last two.\n\nWorkloads: {', '.join(workloads.NAMES)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("words", nargs="*", metavar="SUITE_OR_WORKLOAD", help="default: standard")
    words = parser.parse_args().words
    if unknown := set(words) - {*SUITES, "all", *workloads.NAMES}:
        parser.error(f"no suite or workload is called {unknown.pop()}; see --help")
    suites = list(SUITES)[:-2] if "all" in words else [word for word in words if word in SUITES]
    names = [word for word in words if word in workloads.NAMES] or workloads.NAMES
    print(
        f"{Hardware.of(None).name}, {platform.machine()}, Python {platform.python_version()}, "
        f"jax {jax.__version__}, numba {numba.__version__}"
    )
    for suite in suites or ["standard"]:
        SUITES[suite](names)


if __name__ == "__main__":
    main()
