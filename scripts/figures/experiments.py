"""Reading and running the packaged experiments."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

import xarray as xr

import jcmab as jc
from jcmab import examples
from jcmab.experiment import Experiment, read_experiment

ROOT = Path(__file__).parents[2]
_KEPT = ROOT / "results" / "figures"


def example(name: str, **overrides: Any) -> Experiment:
    """A packaged experiment, in which `overrides` replace top-level keys."""
    return read_experiment(examples.path(name), **overrides)


@cache
def only_problem(name: str) -> jc.Problem:
    """The problem of a packaged experiment that sweeps none."""
    (problem,) = example(name).problems.parts
    return problem


class Results:
    """Runs each experiment once. With `reuse`, the results of an earlier command count too."""

    def __init__(self, reuse: bool, backend: str | None):
        self._reuse, self._backend = reuse, backend
        self._fresh: set[Path] = set()

    def __call__(self, name: str, **overrides: Any) -> xr.Dataset:
        """The result of `example(name, **overrides)`."""
        experiment = example(name, **overrides)
        path = _KEPT / f"{name}-{experiment.fingerprint()[:12]}.nc"
        if path not in self._fresh and not (self._reuse and path.exists()):
            print(f"Running {name}", file=sys.stderr)
            _KEPT.mkdir(parents=True, exist_ok=True)
            jc.save(experiment.run(backend=self._backend), path)
            self._fresh.add(path)
        return jc.load(path)
