"""KL-UCB (Garivier and Cappé 2011)."""

from functools import partial

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab import checks
from jcmab.lanes import runs_last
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
            bound = _bernoulli_bound(None, statistics.means, budget)
        else:
            bound = statistics.means + jnp.sqrt(budget / 2)
        return jnp.where(statistics.seen, bound, jnp.inf)


def exploration_level(t: Int[Array, ""], c: Float[Array, ""]) -> Float[Array, ""]:
    """ln t + c ln ln max(t, e)."""
    log_t = jnp.log(jnp.asarray(t, jnp.float32))
    return log_t + c * jnp.log(jnp.maximum(log_t, 1))


@runs_last
def _bernoulli_bound(
    _: None, mean: Float[Array, "arms lanes"], budget: Float[Array, "arms lanes"]
) -> Float[Array, "arms lanes"]:
    """The largest q with kl(mean, q) <= budget."""
    p = jnp.clip(mean, 1e-20, 1 - 2**-24)
    e = jnp.clip(budget / (1 - p), 1e-18, 30)
    z = jnp.sqrt(2 * p * e) + e * (2 - p) / 3
    for _step in range(3):
        gain = -(1 - p) * jnp.expm1(-z)
        z -= (z - e - p / (1 - p) * jnp.log1p(gain / p)) * (1 - p) * (p + gain) / gain
    return jnp.where(mean < 1, p - (1 - p) * jnp.expm1(-z), 1)
