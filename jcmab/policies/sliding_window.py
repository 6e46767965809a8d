"""Sliding-window CUCB (Chen et al. 2021), for means that change."""

from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray, Shaped

from jcmab import lanes
from jcmab.core import checks
from jcmab.core.compensated import RunningSum
from jcmab.feedback.observations import Feedback
from jcmab.lanes import bitsets
from jcmab.policies.base import IndexPolicy
from jcmab.policies.task import Task
from jcmab.schedules import Schedule, as_schedule, level_at

_FRACTION_BITS = 24


class FixedPointSum(NamedTuple):
    """A sum in steps of 2^-24, so that taking a term out again leaves no trace of it."""

    whole: RunningSum
    fraction: Int[Array, " arms"]

    def exchange(self, new: Float[Array, " arms"], old: Float[Array, " arms"]) -> "FixedPointSum":
        """The sum with `new` and without `old`."""

        def steps(values: Array) -> Int[Array, " arms"]:
            return ((values - jnp.floor(values)) * 2.0**_FRACTION_BITS).astype(jnp.int32)

        fraction = self.fraction + steps(new) - steps(old)
        carry = (fraction >> _FRACTION_BITS).astype(jnp.float32)
        whole = self.whole.add(jnp.floor(new) - jnp.floor(old) + carry)
        return FixedPointSum(whole, fraction & (2**_FRACTION_BITS - 1))

    @property
    def value(self) -> Float[Array, " arms"]:
        """The sum, rounded."""
        return self.whole.value + self.fraction.astype(jnp.float32) * 2.0**-_FRACTION_BITS


class Window(NamedTuple):
    """Each arm's count and sum within the window, and the rounds that they hold."""

    counts: Int[Array, " arms"]
    sums: Int[Array, " arms"] | FixedPointSum
    history: Shaped[Array, "rounds entries"] | None
    """A ring: two bits an arm for binary outcomes, else floats with NaN for unobserved arms."""


class SlidingWindowCUCB(IndexPolicy):
    """CUCB on the last `window` rounds, with the index min(1, mean + sqrt(y(n) / (2 T))).

    T is an arm's count within the window, n is the horizon, and an arm with T = 0 has index 1.
    With `variance` the outcomes have no upper end, so neither has the index.

    Args:
        window: How many rounds are remembered. A run keeps 2 bits for each arm and remembered
            round, or 4 bytes if outcomes are not binary; nothing if the window spans the horizon.
        schedule: y, which is read at the horizon; by default 3 ln n.

    Source: Chen et al. (2021), PMLR 161.
    """

    window: int = eqx.field(static=True, converter=partial(checks.whole, "window", high=2**63))
    schedule: Schedule = eqx.field(default="standard", converter=as_schedule)

    updates_unobserved_arms = True

    def init_statistics(self, task: Task) -> Window:
        arms = task.num_arms
        counts = jnp.zeros(arms, jnp.int32)
        sums = counts if task.binary else FixedPointSum(RunningSum.zeros(arms), counts)
        if self.window >= task.horizon:
            return Window(counts, sums, None)
        if task.binary:
            shape = (self.window + 1, 2 * bitsets.num_words(arms))
            return Window(counts, sums, jnp.zeros(shape, jnp.uint32))
        return Window(counts, sums, jnp.full((self.window + 1, arms), jnp.nan, jnp.float32))

    def observe(
        self,
        task: Task,
        statistics: Window,
        key: PRNGKeyArray,
        t: Int[Array, ""],
        feedback: Feedback,
    ) -> Window:
        counts, sums, history = statistics
        old = Feedback(*map(jnp.zeros_like, feedback))
        if history is not None:
            history, old = _remember(t, history, feedback)
        if isinstance(sums, FixedPointSum):
            sums = sums.exchange(feedback.values.astype(jnp.float32), old.values)
        else:
            sums = sums + feedback.values - old.values
        return Window(counts + feedback.observed - old.observed, sums, history)

    def index(
        self, task: Task, statistics: Window, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> Float[Array, " arms"]:
        counts, sums, _ = statistics
        total = sums.value if isinstance(sums, FixedPointSum) else sums.astype(jnp.float32)
        sizes = jnp.maximum(counts, 1).astype(jnp.float32)
        level = level_at(self.schedule, jnp.float32(task.horizon))
        index = jnp.where(counts > 0, total / sizes + jnp.sqrt(level / 2 / sizes), jnp.inf)
        return jnp.minimum(index, 1) if self.variance is None else index


@lanes.runs_last
def _remember(
    t: Int[Array, ""], history: Shaped[Array, "rounds entries lanes"], feedback: Feedback
) -> tuple[Array, Feedback]:
    """The ring with round `t` in it, and the round that now leaves the window."""
    binary = history.dtype == jnp.uint32
    if binary:
        entry = jnp.concatenate([bitsets.pack(members) for members in feedback])
    else:
        entry = jnp.where(feedback.observed, feedback.values.astype(jnp.float32), jnp.nan)
    # The ring has a spare row, so that the read follows the write and XLA updates it in place.
    history = lax.dynamic_update_index_in_dim(history, entry, t % len(history), 0)
    oldest = lax.dynamic_index_in_dim(history, (t + 1) % len(history), 0, keepdims=False)
    if binary:
        halves = jnp.split(oldest, 2)
        return history, Feedback(*(bitsets.unpack(w, len(feedback.observed)) for w in halves))
    return history, Feedback.of_mask(~jnp.isnan(oldest), oldest)
