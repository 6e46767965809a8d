"""KL-UCB (Garivier and Cappé 2011)."""

from functools import partial

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab.core import checks
from jcmab.lanes import per_run
from jcmab.policies.base import IndexPolicy
from jcmab.policies.tally import Tally
from jcmab.policies.task import Task


class KLUCB(IndexPolicy):
    """Plays the oracle's answer for the largest q with T kl(mean, q) <= ln t + c ln ln t.

    T is an arm's count and kl the Bernoulli divergence; unseen arms come first. With `variance=v`
    the divergence is the Gaussian one, (mean - q)^2 / (2 v).

    Args:
        c: The weight of ln ln t, which counts as 0 until t = e. CascadeKL-UCB has c = 3.
    """

    c: Float[Array, ""] = eqx.field(default=0.0, converter=partial(checks.number, "c", low=0))

    def index(
        self, task: Task, statistics: Tally, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> Float[Array, " arms"]:
        budget = exploration_level(t, self.c) / statistics.sizes
        if self.variance is None:
            bound = _bernoulli_bound(statistics.means, budget)
        else:
            bound = statistics.means + jnp.sqrt(budget / 2)
        return jnp.where(statistics.seen, bound, jnp.inf)


def exploration_level(t: Int[Array, ""], c: Float[Array, ""]) -> Float[Array, ""]:
    """ln t + c ln ln max(t, e)."""
    log_t = jnp.log(jnp.asarray(t, jnp.float32))
    return log_t + c * jnp.log(jnp.maximum(log_t, 1))


@per_run
def _bernoulli_bound(
    mean: Float[Array, "arms lanes"], budget: Float[Array, "arms lanes"]
) -> Float[Array, "arms lanes"]:
    """The largest q with kl(mean, q) <= budget, to about the precision of float32.

    With p the mean and z = ln((1 - p) / (1 - q)), it solves z - odds(p) ln(q / p) = e, for
    e = budget / (1 - p). The first z matches two terms of the series in sqrt(e), is exact at p = 0
    and gives q within 3% everywhere, so one step of Halley's method is enough.
    """
    p = jnp.clip(mean, 1e-20, 1 - 2**-24)
    e = jnp.clip(budget / (1 - p), 1e-17, 30)
    z = e * (2 - p) / 3 + jnp.sqrt(2 * p * e + (e * (1 + p) / 3) ** 2)
    # expm1 and log1p keep the digits of q - p, which is tiny for large counts.
    rise = -jnp.expm1(-z)
    gain = (1 - p) * rise
    excess = z - e - p * jnp.log1p(gain / p) / (1 - p)
    step = excess * (p + gain) * rise / (rise**2 - excess * p * (1 - rise) / 2)
    # The step is small, so a short series gives exp(step) - 1.
    rise -= (1 - rise) * step * (1 + step * (1 / 2 + step / 6))
    return jnp.where(mean < 1, p + (1 - p) * rise, 1)
