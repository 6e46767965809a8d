"""The experiments whose checkpoints and results, as release 0.2.0 saved them, are in `format_1`.

Together they hold every policy and structure of that release. Each has two batches, and was
interrupted with the first finished and the second at round `INTERRUPTED_AT`.
"""

import numpy as np

import jcmab as jc
from jcmab import outcomes, policies, structures

HORIZON, INTERRUPTED_AT = 60, 25

BIPARTITE = [(0, 0), (0, 1), (1, 1), (1, 2), (2, 0), (2, 2), (3, 2)]
ACYCLIC = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (0, 3), (4, 3)]
CYCLIC = [(0, 1), (1, 2), (2, 1), (2, 3), (1, 3), (0, 2), (3, 4)]
MEANS = np.array([0.15, 0.82, 0.33, 0.61, 0.47, 0.74, 0.29])
BERNOULLI = outcomes.Bernoulli(MEANS)

EXPERIMENTS = {
    "subset": (
        structures.Subset(7, 3),
        outcomes.Switching(
            [outcomes.Bernoulli(m) for m in (MEANS, 1 - MEANS, MEANS[::-1])], at=[15, 40]
        ),
        policies.SlidingWindowCUCB(9),
        ["pulls"],
    ),
    "tree": (
        structures.SpanningTree(CYCLIC, minimize=True),
        outcomes.Drifting([BERNOULLI, outcomes.Bernoulli(1 - MEANS)], at=[10, 50]),
        policies.KLUCB(),
        [],
    ),
    "coverage": (structures.Coverage(BIPARTITE, 2), BERNOULLI, policies.BCUCB(), []),
    "cascade": (
        structures.Cascade(7, 3),
        BERNOULLI,
        policies.EpsilonGreedy(5),
        ["observations", "realised_reward"],
    ),
    "matching": (
        structures.Matching(BIPARTITE),
        outcomes.Gaussian(10 * MEANS, 2),
        policies.Thompson(variance=4),
        ["actions"],
    ),
    "explicit": (
        structures.Explicit(
            [[0, 1, 2], [2, 3], [3, 4, 5, 6]], clusters=[[0, 1], [2], [3], [4, 5, 6]]
        ),
        outcomes.Beta(MEANS, 4),
        policies.CUCB("clusters"),
        ["played"],
    ),
    "path": (structures.Path(ACYCLIC, 0, 3), BERNOULLI, policies.ESCB2(), []),
    "influence": (structures.Influence(ACYCLIC, 2), BERNOULLI, policies.Uniform(), []),
}


def simulate(name, resume):
    structure, arms, policy, record = EXPERIMENTS[name]
    options = {"checkpoints": 6, "record": record, "tile": 2, "resume": resume}
    return jc.simulate(jc.Problem(structure, arms), policy, HORIZON, 4, seed=11, **options)
