"""The yardstick's workloads as jcmab problems, at the sizes that the benchmark times."""

from typing import Any, NamedTuple

import jcmab as jc
from benchmarks import yardstick

NAMES = tuple(yardstick.WORKLOADS)


class Case(NamedTuple):
    """A workload's arguments, and the runs and rounds if they differ from the standard ones."""

    label: str
    arguments: dict[str, int]
    runs: int | None = None
    horizon: int | None = None


STANDARD = Case("standard", {})
OTHER_SIZES = {
    "subset": [
        Case("top 3 of 10", {"arms": 10, "k": 3, "seed": 1}),
        Case("top 8 of 640", {"arms": 640, "k": 8, "seed": 2}, 512),
        Case("top 100 of 10,000", {"arms": 10_000, "k": 100, "seed": 3}, 128, 500),
    ],
    "subset_thompson": [
        Case("top 3 of 10", {"arms": 10, "k": 3, "seed": 1}, 1024),
        Case("top 8 of 640", {"arms": 640, "k": 8, "seed": 2}, 128, 1000),
    ],
    "cascade": [
        Case("2 of 8", {"arms": 8, "k": 2, "seed": 1}),
        Case("4 of 320", {"arms": 320, "k": 4, "seed": 2}, 256),
    ],
    "grid_path": [
        Case("3 x 3", {"side": 3, "seed": 1}, 2048),
        Case("23 x 23", {"side": 23, "seed": 2}, 256),
    ],
    "matching": [
        Case("4 x 4", {"n": 4, "seed": 1}, 2048),
        Case("25 x 25", {"n": 25, "seed": 2}, 128, 1000),
    ],
    "spanning_tree": [
        Case("20 edges", {"nodes": 10, "arms": 20, "seed": 1}, 1024),
        Case("1,600 edges", {"nodes": 800, "arms": 1600, "seed": 2}, 128, 300),
    ],
    "coverage": [
        Case("40 edges", {"left": 10, "right": 20, "degree": 4, "k": 3, "seed": 1}, 1024),
        Case("3,000 edges", {"left": 300, "right": 1000, "seed": 2}, 128, 1000),
    ],
    "influence": [
        Case("60 edges", {"nodes": 20, "arms": 60, "k": 2, "seed": 1}, 64, 500),
        Case("4,000 edges", {"nodes": 1000, "arms": 4000, "seed": 2}, 16, 50),
    ],
}


def with_runs(name: str, runs: int) -> Case:
    """The standard instance with this many runs, for at most a few seconds of work."""
    load = yardstick.WORKLOADS[name]()
    longest = load.horizon // 4 if name == "influence" else load.horizon * 10
    horizon = longest if runs <= load.runs else max(load.runs * load.horizon // runs, 3)
    return Case("standard", {}, runs, horizon)


def build(name: str, case: Case = STANDARD) -> tuple[yardstick.Workload, Any, Any]:
    """The yardstick's workload, and the same problem and policy as a jcmab user writes them."""
    load = yardstick.WORKLOADS[name](**case.arguments)
    structures, arms, oracle = jc.structures, len(load.means), None
    if name in ("subset", "subset_thompson"):
        structure = structures.Subset(arms, load.size)
    elif name == "cascade":
        structure = structures.Cascade(arms, load.size)
    elif name == "grid_path":
        structure = structures.Path(load.edges, 0, load.edges.max())
    elif name == "matching":
        structure = structures.Matching(load.edges)
    elif name == "spanning_tree":
        structure = structures.SpanningTree(load.edges)
    elif name == "coverage":
        structure = structures.Coverage(load.edges, load.size)
    else:
        structure = structures.Influence(load.edges, load.size)
        oracle = jc.oracles.ReverseReachable(samples=load.shape[1])
    policies = {"subset_thompson": jc.policies.Thompson(), "cascade": jc.policies.KLUCB(c=3)}
    problem = jc.Problem(structure, jc.outcomes.Bernoulli(load.means), oracle)
    return load, problem, policies.get(name, jc.policies.CUCB())
