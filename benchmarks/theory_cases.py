"""Four large instances of the theory. Each case finds the gaps, Theorem 1 and its gradient."""

from collections.abc import Callable
from itertools import product

import jax
import numpy as np

import jcmab as jc

HORIZON = 10**6


def _theory(structure: jc.structures.Structure, means: np.ndarray) -> object:
    def problem(means: np.ndarray) -> jc.Problem:
        return jc.Problem(structure, jc.outcomes.Bernoulli(means))

    def theorem_1(means: np.ndarray) -> jax.Array:
        return jc.theory.bounds(problem(means), HORIZON, alpha=1)["gap_dependent"]

    with jax.enable_x64():
        gaps = jc.theory.gaps(problem(means), alpha=1)
        return gaps, *jax.device_get(jax.value_and_grad(theorem_1)(means))


def _means(arms: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(0.05, 0.95, arms)


def subset() -> object:
    """The top 100 of 10,000 arms."""
    return _theory(jc.structures.Subset(10_000, 100), _means(10_000))


def matching() -> object:
    """Perfect matchings of 20 by 20 nodes."""
    return _theory(jc.structures.Matching(list(product(range(20), repeat=2))), _means(400))


def grid_path() -> object:
    """Paths that go right or down through 20 by 20 cells."""
    nodes = np.arange(21 * 21).reshape(21, 21)
    steps = (nodes[:, :-1], nodes[:, 1:]), (nodes[:-1], nodes[1:])
    edges = np.concatenate([np.stack(step, axis=-1).reshape(-1, 2) for step in steps])
    return _theory(jc.structures.Path(edges, 0, nodes.size - 1), _means(len(edges)))


def coverage() -> object:
    """5 of 30 left nodes, each with 10 of 100 right nodes: 142,506 actions."""
    random = np.random.default_rng(0)
    heads = [np.sort(random.choice(100, 10, replace=False)) for _ in range(30)]
    edges = np.array([(left, right) for left in range(30) for right in heads[left]])
    return _theory(jc.structures.Coverage(edges, 5), random.uniform(0.05, 0.6, len(edges)))


CASES: dict[str, Callable[[], object]] = {
    case.__name__: case for case in (subset, matching, grid_path, coverage)
}
