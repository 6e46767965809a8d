"""Policies as a user would write them, to time against the built-in ones that they imitate."""

import jax.numpy as jnp

import jcmab as jc


class OwnUCB(jc.policies.IndexPolicy):
    """CUCB, with statistics of its own."""

    def init_statistics(self, task):
        return jnp.zeros(task.num_arms), jnp.zeros(task.num_arms)

    def index(self, task, statistics, key, t):
        counts, sums = statistics
        sizes = jnp.maximum(counts, 1)
        return jnp.where(counts > 0, sums / sizes + jnp.sqrt(1.5 * jnp.log(t) / sizes), jnp.inf)

    def observe(self, task, statistics, key, t, feedback):
        counts, sums = statistics
        return counts + feedback.observed, sums + feedback.values


class OwnThompson(jc.policies.Policy):
    """Thompson sampling for outcomes of 0 or 1, with all three steps written out."""

    assumes = "bounded"

    def init(self, task):
        return jnp.ones(task.num_arms), jnp.ones(task.num_arms), task.init_oracle()

    def select(self, task, state, key, t):
        wins, losses, oracle = state
        draw_key, oracle_key = jc.random.split(key)
        oracle, action = task.solve(oracle, oracle_key, jc.random.beta(draw_key, wins, losses))
        return (wins, losses, oracle), action

    def update(self, task, state, key, t, feedback):
        wins, losses, oracle = state
        return wins + feedback.values, losses + feedback.observed - feedback.values, oracle
