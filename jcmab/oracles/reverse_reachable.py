"""The greedy oracle for influence, over sampled reverse-reachable sets."""

import copy
import math
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from jcmab import checks
from jcmab.algorithms.coins import flip_words
from jcmab.algorithms.selection import argmax
from jcmab.errors import InputError
from jcmab.lanes import KeyWords, row_numbers, runs_last, settle, take_shared
from jcmab.oracles.base import Oracle, OracleState
from jcmab.oracles.defaults import best_known_oracle, default_oracle
from jcmab.random.threefry import child, to_below, word
from jcmab.structures import Influence, Structure
from jcmab.structures.influence import BATCH_WORDS

DEFAULT_SAMPLES = 1024
MAX_SAMPLES = 2**27
MAX_BITS = 2**34
"""The most that samples times candidates may be: 2 GiB for one run."""

_GREEDY = 1 - 1 / math.e


class ReverseReachable(Oracle):
    """Chooses the k seeds greedily, to meet as many sampled reverse-reachable sets as it can.

    Such a set holds the nodes that activate one uniformly random node in one random world. Each
    call draws fresh ones. On n nodes with c candidates, alpha = 1 - 1/e - epsilon and
    beta = 1 - delta, where

        samples >= 2 n ((1 - 1/e) a + b)^2 / (k epsilon^2),
        a^2 = ln(2 / delta),  b^2 = (1 - 1/e) (ln C(c, k) + ln(2 / delta)).

    This is the sample count of Tang, Shi and Xiao (2015) with k, the least possible spread, for
    the optimum. If that leaves no positive alpha, `alpha` is None and `beta` is 0. Both are set in
    the copy that `Problem` keeps as its `oracle`.

    Args:
        samples: How many sets to draw; 1,024 unless `epsilon` is given.
        epsilon: In place of `samples`: draw as many as this loss in alpha needs.
        delta: The chance that the guarantee may fail.
    """

    samples: int | None = eqx.field(static=True)
    epsilon: float | None = eqx.field(static=True)
    delta: float = eqx.field(static=True)
    alpha: float | None = eqx.field(static=True)
    beta: float = eqx.field(static=True)

    def __init__(
        self, samples: int | None = None, *, epsilon: float | None = None, delta: float = 0.01
    ):
        if epsilon is None:
            samples = DEFAULT_SAMPLES if samples is None else samples
            samples = checks.whole("samples", samples, high=MAX_SAMPLES)
        elif samples is None:
            epsilon = float(checks.number("epsilon", epsilon, 0, _GREEDY, strict=True))
        else:
            raise InputError("samples and epsilon determine each other. Give only one of them.")
        self.samples, self.epsilon = samples, epsilon
        self.delta = float(checks.number("delta", delta, 0, 1, strict=True))
        self.alpha, self.beta = None, 0.0

    def arguments(self) -> dict[str, Any]:
        given = {"samples": self.samples} if self.epsilon is None else {"epsilon": self.epsilon}
        return given | {"delta": self.delta}

    def for_structure(self, structure: Structure) -> Self:
        self.require(structure, Influence)
        assert isinstance(structure, Influence)
        scale = _error_scale(structure, self.delta)
        epsilon = self.epsilon or scale / math.sqrt(self.samples or 1)
        needed = self.samples if self.epsilon is None else scale**2 / epsilon / epsilon
        most = min(MAX_SAMPLES, MAX_BITS // structure.num_clusters)
        if needed is None or needed > most:
            remedy = "Lower samples" if self.epsilon is None else "Raise epsilon, give samples"
            raise InputError(
                f"ReverseReachable would draw {needed:,.0f} samples, above the {most:,} that it "
                f"can keep for {structure.num_clusters:,} candidates. {remedy}, or name fewer "
                "candidates."
            )
        alpha, beta = (_GREEDY - epsilon, 1 - self.delta) if epsilon < _GREEDY else (None, 0.0)
        ready = copy.copy(self)
        # Static fields are out of the reach of `equinox.tree_at`.
        vars(ready).update(samples=math.ceil(needed), alpha=alpha, beta=beta)
        return ready

    def working_bytes(self, structure: Structure) -> int:
        assert isinstance(structure, Influence)
        batches, words = _batches(self._samples_for(structure))
        in_flight = 2 * structure.num_arms + 3 * structure.graph.num_nodes
        return 4 * words * (in_flight + batches * structure.num_clusters)

    def solve(
        self,
        structure: Structure,
        state: OracleState,
        key: PRNGKeyArray,
        weights: Float[Array, " arms"],
    ) -> tuple[OracleState, Int[Array, " k"]]:
        return state, _solve(structure, key, weights, samples=self._samples_for(structure))

    def _samples_for(self, structure: Structure) -> int:
        return self.for_structure(structure).samples or 0


def _error_scale(influence: Influence, delta: float) -> float:
    """Epsilon times the square root of the number of samples."""
    count, k, confidence = influence.num_clusters, influence.k, math.log(2) - math.log(delta)
    choices = math.lgamma(count + 1) - math.lgamma(k + 1) - math.lgamma(count - k + 1)
    deviations = _GREEDY * math.sqrt(confidence) + math.sqrt(_GREEDY * (choices + confidence))
    return math.sqrt(2 * influence.graph.num_nodes / k) * deviations


def _batches(samples: int) -> tuple[int, int]:
    """How many batches hold `samples`, and how many words each has."""
    batches = -(-samples // (32 * BATCH_WORDS))
    return batches, -(-samples // (32 * batches))


@runs_last
def _solve(
    influence: Influence, key: KeyWords, weights: Float[Array, "arms lanes"], *, samples: int
) -> Int[Array, "k lanes"]:
    root_key, edge_key, tie_key = (child(key, number) for number in range(3))
    batches, size = _batches(samples)

    def sample(words: Int[Array, " words"]) -> UInt32[Array, "candidates words lanes"]:
        roots = _roots(root_key, words, influence.graph.num_nodes, samples)
        members = influence.backward.spread(roots, flip_words(edge_key, weights, words))
        return take_shared(members, influence.candidate_rows(influence.backward))

    members = lax.map(sample, jnp.arange(batches * size, dtype=jnp.int32).reshape(batches, size))
    return _greedy_cover(tie_key, members, influence.k)


def _roots(
    key: KeyWords, words: Int[Array, " words"], nodes: int, samples: int
) -> UInt32[Array, "nodes words lanes"]:
    """Each sample's bit, at a uniformly random node. Bits past the last sample are nowhere."""
    lanes, bit = len(key.high), row_numbers(32)[..., None]
    sample = 32 * words[:, None] + bit
    marks = (sample < samples).astype(jnp.uint32) << bit.astype(jnp.uint32)
    places = to_below(word(key, sample), nodes), row_numbers(len(words)), jnp.arange(lanes)
    return jnp.zeros((nodes, len(words), lanes), jnp.uint32).at[places].add(marks)


def _greedy_cover(
    key: KeyWords, members: UInt32[Array, "batches candidates words lanes"], k: int
) -> Int[Array, "k lanes"]:
    """k times, a uniformly random candidate among those that lie in the most unmet sets."""
    count, lanes = members.shape[1], members.shape[-1]

    def add_seed(state: tuple[Array, Array], slot: Int[Array, ""]) -> tuple[Any, Array]:
        unmet, chosen = state

        def count_batch(batch: Int[Array, ""], gains: Array) -> Array:
            hits = lax.population_count(members[batch] & unmet[batch])
            return gains + hits.astype(jnp.int32).sum(axis=1, dtype=jnp.int32)

        gains = lax.fori_loop(0, len(members), count_batch, jnp.zeros((count, lanes), jnp.int32))
        best = argmax.kernel(None, key, settle(jnp.where(chosen, -1, gains)), slot)  # type: ignore[attr-defined]
        met = jnp.take_along_axis(members, best[None, None, None], axis=1, mode="clip")
        return (unmet & ~met, chosen | (row_numbers(count) == best)), best

    start = ~jnp.zeros_like(members[:, :1]), jnp.zeros((count, lanes), bool)
    return lax.scan(add_seed, start, jnp.arange(k, dtype=jnp.int32))[1]


@best_known_oracle.register
def _with_many_samples(influence: Influence) -> Oracle:
    return ReverseReachable(2**17)


default_oracle.register(Influence, lambda structure: ReverseReachable())
