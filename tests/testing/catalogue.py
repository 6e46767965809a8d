"""A small case of every structure, policy, oracle and kind of outcomes that jcmab exports."""

import inspect
from functools import cache
from itertools import cycle

import jax.numpy as jnp
import numpy as np

import jcmab as jc
from jcmab import oracles, outcomes, policies, structures

BIPARTITE = [(0, 0), (0, 1), (1, 1), (1, 2), (2, 0), (2, 2), (3, 2)]
ACYCLIC = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (0, 3), (4, 3)]
CYCLIC = [(0, 1), (1, 2), (2, 1), (2, 3), (1, 3), (0, 2), (3, 4)]
DENSE = [(u, v) for u in range(5) for v in range(5) if u != v]
MEANS = np.linspace(0.1, 0.9, 7)

STRUCTURES = {
    "Subset": structures.Subset(7, 3),
    "Coverage": structures.Coverage(BIPARTITE, 2),
    "Cascade": structures.Cascade(7, 3),
    "Matching": structures.Matching(BIPARTITE, minimize=True),
    "Explicit": structures.Explicit(
        [[0, 1, 2], [2, 3], [3, 4, 5, 6]],
        clusters=[[0, 1], [2], [3], [4, 5, 6]],
        reward=lambda mask, means: jnp.max(mask * means),
        smoothness=structures.Power(1),
    ),
    "Path": structures.Path(ACYCLIC, 0, 3),
    "Path with cycles": structures.Path(CYCLIC, 0, 4, minimize=True),
    "SpanningTree": structures.SpanningTree(CYCLIC),
    "Influence": structures.Influence(ACYCLIC, 2),
    "Influence, estimated": structures.Influence(DENSE, 2),
}
POLICIES = {
    "BCUCB": policies.BCUCB(),
    "CUCB": policies.CUCB("clusters"),
    "KLUCB": policies.KLUCB(),
    "ESCB2": policies.ESCB2(),
    "EpsilonGreedy": policies.EpsilonGreedy(5),
    "SlidingWindowCUCB": policies.SlidingWindowCUCB(9),
    "Thompson": policies.Thompson(),
    "Uniform": policies.Uniform(),
    "CUCB, optimistic": policies.CUCB(),
}
PAIRS = list(zip(STRUCTURES, cycle(POLICIES)))
"""Each structure and each policy at least once."""

ORACLES = [(oracles.default_oracle(structure), name) for name, structure in STRUCTURES.items()] + [
    (oracles.Unreliable(oracles.Exhaustive(), 0.7), "Subset"),
    (oracles.SeedSearch(2048), "Influence"),
]
OUTCOMES = [
    outcomes.Bernoulli([0, 1e-4, 1e-3, 0.5, 1]),
    outcomes.Gaussian([-3, 0.1, 1e4], std=[2, 0, 1]),
    outcomes.Beta(10 * MEANS, 2, 0, 10),
    outcomes.CorrelatedBernoulli(MEANS, 0.5),
    outcomes.CorrelatedGaussian([0, 1], [[1, -0.5], [-0.5, 1]]),
    outcomes.Switching([outcomes.Bernoulli([row, row / 2]) for row in (MEANS, 1 - MEANS)], [400]),
    outcomes.Drifting([outcomes.Gaussian(MEANS, 0), outcomes.Gaussian(-MEANS, 0)], [100, 900]),
]


@cache
def problem_on(name):
    structure = STRUCTURES[name]
    return jc.Problem(structure, outcomes.Bernoulli(np.linspace(0.1, 0.9, structure.num_arms)))


def exported(package, base):
    """The classes of `package` that a user can build and run."""
    members = [getattr(package, name) for name in package.__all__]
    kinds = [kind for kind in members if inspect.isclass(kind) and issubclass(kind, base)]
    return {kind for kind in kinds if not inspect.isabstract(kind)} - {structures.Linear}
