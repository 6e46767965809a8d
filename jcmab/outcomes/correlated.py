"""Outcomes whose arms are correlated within a round. Rounds stay independent."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import ndtr
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jcmab import lanes, random
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.outcomes.base import (
    Outcomes,
    checked_means,
    like_means,
    per_instance,
    shared,
    with_means_less,
)

MAX_MATRIX_ARMS = 4096
"""The most arms of a correlation matrix. A single correlation serves any number."""

_ROUNDING = 1e-6
_BLOCK = 8


class _Correlated(Outcomes):
    """Outcomes that are a function of standard normal numbers with the given correlation."""

    means: Float[Array, "*instances arms"]
    correlation: Float[Array, ""] | Float[Array, "arms arms"] = shared()
    root: Float[Array, "arms arms"] | None = shared()
    """The symmetric square root of a correlation matrix."""

    def normals(self, key: PRNGKeyArray) -> Float[Array, " arms"]:
        """One standard normal number for each arm."""
        noise = random.normal(key, self.num_arms)
        if self.root is None:
            return _mix_evenly(self.correlation, noise)
        return _mix(self.root, noise)


class CorrelatedBernoulli(_Correlated):
    """Outcomes of 0 or 1 with exactly the given means, tied together by a Gaussian copula.

    Arm i is 1 when Phi(Z_i) < means[i], where Z is standard normal with the given correlation.
    That is the correlation of Z: the outcomes' own is closer to 0.

    Args:
        means: Each arm's probability, with shape (arms,) or (instances, arms).
        correlation: One number for all pairs, from -1 / (arms - 1) to 1, or a correlation matrix.
            All instances share it.
    """

    support = (0.0, 1.0)
    binary = True

    def __init__(self, means: ArrayLike, correlation: ArrayLike):
        self.means = checked_means(means, 0, 1)
        self.correlation, self.root = _checked_correlation(correlation, self.means.shape[-1])

    def sample(self, key: PRNGKeyArray, t: Int[Array, ""]) -> Bool[Array, " arms"]:
        # Phi rounds to 1 far out in the tail.
        means = self.means_at(t)
        return (ndtr(self.normals(key)) < means) | (means >= 1)


class CorrelatedGaussian(_Correlated):
    """Jointly normal outcomes. They are unbounded, so confidence radii need `variance=std**2`.

    Args:
        means: Each arm's mean, with shape (arms,) or (instances, arms).
        correlation: One number for all pairs, from -1 / (arms - 1) to 1, or a correlation matrix.
            All instances share it.
        std: One standard deviation, or one for each arm.
    """

    std: Float[Array, "*instances arms"] = per_instance()

    def __init__(self, means: ArrayLike, correlation: ArrayLike, std: ArrayLike = 1.0):
        self.means = checked_means(means)
        self.correlation, self.root = _checked_correlation(correlation, self.means.shape[-1])
        self.std = like_means("std", checks.numbers("std", std, low=0), self.means)

    def sample(self, key: PRNGKeyArray, t: Int[Array, ""]) -> Float[Array, " arms"]:
        return self.means_at(t) + self.std * self.normals(key)

    @property
    def deviation(self) -> Float[Array, "*instances arms"]:
        return self.std

    def minus(self, origin: Float[np.ndarray, "*instances 1"]) -> Outcomes | None:
        return with_means_less(self, CorrelatedGaussian, origin)


def _checked_correlation(correlation: Any, arms: int) -> tuple[Any, Any]:
    """`correlation` as an array, and its square root if it is a matrix."""
    correlation = checks.numbers("correlation", correlation, -1 - _ROUNDING, 1 + _ROUNDING)
    is_traced = checks.is_traced(correlation)
    if correlation.ndim == 0:
        if not is_traced and 1 + (arms - 1) * correlation < -_ROUNDING:
            raise InputError(
                f"{arms} arms cannot all have a correlation of {correlation:g} with each other. "
                f"The least is -1/{arms - 1}; raise it, or give a matrix."
            )
        return correlation, None
    if correlation.shape != (arms, arms):
        raise InputError(
            f"correlation must be one number or a matrix of shape ({arms}, {arms}), not "
            f"{correlation.shape}."
        )
    if arms > MAX_MATRIX_ARMS:
        raise InputError(
            f"A correlation matrix may have at most {MAX_MATRIX_ARMS:,} arms, not {arms:,}. "
            "Give one correlation for all pairs."
        )
    if is_traced:
        values, vectors = jnp.linalg.eigh(correlation)
        root = jnp.matmul(vectors * jnp.sqrt(values.clip(0)), vectors.T, precision="highest")
        return correlation, root
    return correlation, _checked_root(correlation)


def _checked_root(matrix: Float[np.ndarray, "arms arms"]) -> Float[np.ndarray, "arms arms"]:
    if np.abs(np.diag(matrix) - 1).max() > _ROUNDING:
        raise InputError(
            "correlation must have 1 all along its diagonal. Divide a covariance matrix by the "
            "standard deviations."
        )
    skew = np.argwhere(np.abs(matrix - matrix.T) > _ROUNDING).tolist()
    if skew:
        raise InputError(
            f"correlation{skew[0]} differs from correlation{skew[0][::-1]}. Make it symmetric."
        )
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < -_ROUNDING * values[-1]:
        raise InputError(
            f"No arms can have this correlation: it has the eigenvalue {values[0]:.3g}. Give a "
            "positive semidefinite matrix."
        )
    root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
    # Clipped eigenvalues must not change any arm's variance.
    return root / np.linalg.norm(root, axis=0)


@lanes.runs_last
def _mix_evenly(correlation: Float[Array, ""], noise: Float[Array, "arms lanes"]) -> Array:
    """Scale the noise along the two eigenspaces of the matrix: its average, and the rest."""
    noise, arms = lanes.settle(noise), len(noise)
    average = lanes.settle(lanes.fold(jnp.add, noise) / arms)
    variances = jnp.stack([1 + (arms - 1) * correlation, 1 - correlation])
    common, own = jnp.sqrt(variances.clip(0)).astype(noise.dtype)
    return common * average + own * (noise - average)


@lanes.runs_last
def _mix(root: Float[Array, "arms arms"], noise: Float[Array, "arms lanes"]) -> Array:
    """`root.T @ noise`, in a fixed order and in full float32, unlike a matrix product."""
    padding = ((0, -len(noise) % _BLOCK), (0, 0))
    blocks = [
        jnp.pad(rows.astype(noise.dtype), padding).reshape(-1, _BLOCK, rows.shape[1])
        for rows in (root, noise)
    ]

    def add_block(mixed: Array, block: list[Array]) -> tuple[Array, None]:
        return mixed + lanes.fold(jnp.add, block[0][:, :, None] * block[1][:, None]), None

    return lax.scan(add_block, jnp.zeros_like(noise), blocks)[0]
