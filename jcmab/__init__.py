"""Combinatorial multi-armed bandits on JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jcmab._version import __version__

if TYPE_CHECKING:
    from jcmab import (
        graphs,
        lanes,
        oracles,
        outcomes,
        plot,
        policies,
        random,
        schedules,
        structures,
        tables,
        testing,
        theory,
    )
    from jcmab.core.errors import InputError
    from jcmab.engine.recording import Recorder
    from jcmab.engine.rollout import rollout
    from jcmab.engine.round import Round, play_round
    from jcmab.experiment import rerun
    from jcmab.graphs import edge_means, read_graph
    from jcmab.problem import Problem
    from jcmab.runner.simulate import simulate
    from jcmab.runner.sweeps import sweep, unstack
    from jcmab.storage.results import load, merge, save

__all__ = [
    "InputError",
    "Problem",
    "Recorder",
    "Round",
    "__version__",
    "edge_means",
    "graphs",
    "lanes",
    "load",
    "merge",
    "oracles",
    "outcomes",
    "play_round",
    "plot",
    "policies",
    "random",
    "read_graph",
    "rerun",
    "rollout",
    "save",
    "schedules",
    "simulate",
    "structures",
    "sweep",
    "tables",
    "testing",
    "theory",
    "unstack",
]

# Names load on first use, so that `jcmab --help` does not wait for JAX.
_HOMES = {
    "InputError": "core.errors",
    "Problem": "problem",
    "Recorder": "engine.recording",
    "Round": "engine.round",
    "edge_means": "graphs",
    "load": "storage.results",
    "merge": "storage.results",
    "play_round": "engine.round",
    "read_graph": "graphs",
    "rerun": "experiment",
    "rollout": "engine.rollout",
    "save": "storage.results",
    "simulate": "runner.simulate",
    "sweep": "runner.sweeps",
    "unstack": "runner.sweeps",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"jcmab.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"jcmab.{name}")
    raise AttributeError(f"module 'jcmab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
