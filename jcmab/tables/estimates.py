"""Means over instances and runs, with their standard errors."""

from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from jcmab.core.errors import InputError, unknown_name


class Estimate(NamedTuple):
    """A mean, its standard error and degrees of freedom, and what that error is over."""

    mean: np.ndarray
    standard_error: np.ndarray
    freedom: np.ndarray | int
    over: str

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Student's t interval for the mean."""
        radius = stdtrit(self.freedom, tail_probabilities(level)[1]) * self.standard_error
        return self.mean - radius, self.mean + radius


def tail_probabilities(level: float) -> tuple[float, float]:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"`level` must lie between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - level) / 2, (1 + level) / 2


def estimate(samples: np.ndarray, over: str | None) -> Estimate:
    """The mean over the last two axes, instance and run. One draw gives the error NaN."""
    instances, runs = samples.shape[-2:]
    over = over or ("instances" if instances > 1 else "runs")
    if over not in ("instances", "runs"):
        raise unknown_name("value of `over`", over, ["instances", "runs"])
    means = samples.mean(axis=-1, dtype=np.float64)
    mean = means.mean(axis=-1)
    if (instances if over == "instances" else runs) == 1:
        return Estimate(mean, mean * np.nan, 1, over)
    if over == "instances":
        return Estimate(mean, means.std(axis=-1, ddof=1) / instances**0.5, instances - 1, over)
    variances = samples.var(axis=-1, ddof=1, dtype=np.float64) / runs
    total, squares = variances.sum(axis=-1), (variances**2).sum(axis=-1)
    # Welch and Satterthwaite's degrees of freedom, as instances differ in their variance.
    freedom = (runs - 1) * np.maximum(total**2 / np.where(squares > 0, squares, 1), 1)
    return Estimate(mean, np.sqrt(total) / instances, freedom, over)
