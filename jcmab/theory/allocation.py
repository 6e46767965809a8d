"""The least exploration that Gaussian outcomes allow (Cuvelier, Combes and Gourdin 2021, 3.1).

The rate is the least Σ a_x Δ_x over a >= 0 such that, for each bad x, the sum of σ_i² / n_i over
its arms in no optimal action is at most Δ_x² / 2, where n_i sums a over the actions that hold i.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jcmab.structures import Structure
from jcmab.theory.search.listing import Listing, NoGaps
from jcmab.theory.search.witnesses import Listed, Rule, padded

MAX_ACTIONS = 10**5
MAX_ARMS = 500

_ACCURACY = 1e-7
_MOST_PROGRAMS = 300


class Allocation(NamedTuple):
    """The rate, and by the envelope theorem its slope in the gaps of the actions that matter."""

    value: Any
    actions: Listed
    slopes: Float[np.ndarray, " actions"]

    def rate(self, structure: Structure, means: Array, optimum: Array) -> Float[Array, ""]:
        """The rate, with its first derivative in the means."""
        moved = (self.slopes * (optimum - self.actions(structure, means))).sum()
        return self.value + (moved - jax.lax.stop_gradient(moved))


def allocate(listing: Listing, means: np.ndarray, variances: np.ndarray, rule: Rule) -> Allocation:
    """The best allocation over the actions of `listing`, whose arms have these `variances`."""
    from scipy.sparse import csr_array, vstack

    gaps = listing.gaps(listing.gains(means), means, rule)
    holds = vstack([csr_array(arms) for _, arms, _ in listing.masks(np.arange(listing.count))])
    holds = csr_array(holds, dtype=float)
    costly = (holds[gaps == 0].sum(axis=0) == 0) & (holds.sum(axis=0) > 0) & (variances > 0)
    holds = holds[:, costly]
    rows = np.flatnonzero(holds.sum(axis=1))
    value, slopes = 0.0, np.zeros(listing.count)
    if len(rows):
        value, slopes[rows] = _solve(holds[rows], gaps[rows], variances[costly])
    used = np.union1d(np.flatnonzero(slopes), [0])
    spare = padded(len(used)) - len(used)
    actions = Listed(listing.rows(np.pad(used, (0, spare))))
    return Allocation(np.float64(value), actions, np.pad(slopes[used], (0, spare)))


def _solve(holds: Any, gaps: np.ndarray, variances: np.ndarray) -> tuple[float, np.ndarray]:
    """The rate and its slope in each gap, by linear programs that take in what they lack.

    Arm i needs at least `floor[i]` samples; it gets u_i times that, and z_i stands for 1 / u_i,
    held up by tangents. Actions join as variables when they are cheap, and as constraints when
    they are violated.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    arms = holds.shape[1]
    nearest = np.asarray((holds * (1 / gaps[:, None])).tocsc().argmax(axis=0)).ravel()
    floor = 2 * variances / gaps[nearest] ** 2
    shares = sparse.csr_array(holds * (variances / floor) * (2 / gaps[:, None] ** 2))
    plays = 1 / gaps**2
    samples = sparse.csr_array(holds * plays[:, None] * (1 / floor))
    unit = (floor * gaps[nearest]).mean()
    costs = gaps * plays / unit
    variables = constraints = np.unique(nearest)
    touched, points = np.tile(np.arange(arms), 12), np.repeat(1.5 ** np.arange(12), arms)
    for _ in range(_MOST_PROGRAMS):
        cuts = sparse.eye_array(arms, format="csr")[touched]
        matrix = sparse.block_array(
            [
                [-samples[variables].T, sparse.eye_array(arms), None],
                [None, None, shares[constraints]],
                [None, -cuts * (1 / points[:, None]), -cuts * points[:, None]],
            ]
        )
        limits = np.concatenate(
            [np.zeros(arms), np.ones(len(constraints)), np.full(len(points), -2)]
        )
        tight = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
        solved = linprog(
            np.append(costs[variables], np.zeros(2 * arms)), matrix, limits, options=tight
        )
        if not solved.success:
            break
        amounts, u, z = np.split(solved.x, [len(variables), len(variables) + arms])
        prices, pressures, _ = np.split(-solved.ineqlin.marginals, [arms, arms + len(constraints)])
        cheap = _worst(samples @ prices / costs, variables, arms)
        violated = _worst(shares @ z, constraints, arms)
        loose = np.flatnonzero(u * z < 1 - _ACCURACY)
        if not (len(cheap) or len(violated) or len(loose)):
            slopes = np.zeros(len(gaps))
            slopes[variables] += amounts * plays[variables]
            slopes[constraints] -= 2 * unit * pressures / gaps[constraints]
            return solved.fun * unit, slopes
        variables, constraints = np.append(variables, cheap), np.append(constraints, violated)
        touched = np.append(touched, loose)
        points = np.append(points, np.sqrt(u[loose] / np.maximum(z[loose], 0.25 / u[loose])))
    raise NoGaps("its linear programs do not converge for these gaps")


def _worst(ratios: np.ndarray, present: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` further actions whose ratio is furthest above 1."""
    above = np.setdiff1d(np.flatnonzero(ratios > 1 + _ACCURACY), present)
    return above[np.argsort(-ratios[above])[:count]]
