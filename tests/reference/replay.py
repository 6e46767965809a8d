"""Outcomes that replay a table, so that jcmab and a NumPy reference face the same rounds."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np

import jcmab as jc


class Replay(jc.outcomes.Outcomes):
    """Row t - 1 of `table` is round t, in every run. A boolean table gives binary outcomes."""

    means: np.ndarray
    table: np.ndarray
    support: tuple = eqx.field(static=True)
    binary: bool = eqx.field(static=True)

    independent = True

    def __init__(self, table, means=None, support=(0.0, 1.0)):
        self.table = np.asarray(table)
        self.means = self.table.mean(axis=0) if means is None else np.asarray(means, float)
        self.support = tuple(support)
        self.binary = bool(self.table.dtype == bool)

    def sample(self, key, t):
        return jnp.asarray(self.table)[t - 1]


def played(structure, policy, table, *, means=None, support=(0.0, 1.0), oracle=None, seed=0):
    """The arms that `policy` plays in each round of `table`, as a (rounds, arms) mask.

    Both back ends must play them.
    """
    problem, rounds = jc.Problem(structure, Replay(table, means, support), oracle), len(table)
    options = {"checkpoints": rounds, "record": "played"}
    kernel, xla = (
        np.asarray(jc.rollout(problem, policy, rounds, 1, seed, backend=b, **options)["played"][0])
        for b in ("kernel", "xla")
    )
    np.testing.assert_array_equal(kernel, xla)
    return xla
