"""Small experiments that the engine's tests share, so that they also share compiled loops."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import xarray as xr

import jcmab as jc

MEANS = np.random.default_rng(0).uniform(0.1, 0.9, (3, 6))


def top_two(means=MEANS, oracle=None):
    return jc.Problem(jc.structures.Subset(6, 2), jc.outcomes.Bernoulli(means), oracle)


def zeta(c):
    return jc.policies.CUCB(schedule=jc.schedules.Zeta(c))


def sweep(horizon=300, runs=11, **options):
    """Two compiled loops, 99 lanes in all: no count of devices, processes or shards divides 11."""
    policies = {"CUCB": jc.sweep(zeta, c=[1.5, 3]), "Thompson": jc.policies.Thompson()}
    return jc.simulate(
        top_two(), policies, horizon, runs, 7, checkpoints=10, record="pulls", **options
    )


def assert_same_runs(result, expected):
    xr.testing.assert_identical(result.drop_attrs(), expected.drop_attrs())


def start_python(code):
    """Run `code` in a new process, with `jax`, `jc` and `sweep` at hand."""
    prelude = "import jax, jcmab as jc\nfrom tests.runner.experiments import sweep\n"
    return subprocess.Popen([sys.executable, "-c", prelude + code], cwd=Path(__file__).parents[2])
