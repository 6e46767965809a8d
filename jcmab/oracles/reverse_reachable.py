"""The greedy oracle for influence, over sampled reverse-reachable sets."""

import copy
import math
from typing import Any, Self

import equinox as eqx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.oracles.base import Oracle, OracleState
from jcmab.oracles.reverse_reachable_sets import bytes_needed, greedy_seeds, most_samples
from jcmab.structures import Influence, Structure

DEFAULT_SAMPLES = 1024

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
            samples = checks.whole("samples", samples)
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
        most = most_samples(structure)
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
        return bytes_needed(structure, self._samples_for(structure))

    def solve(
        self,
        structure: Structure,
        state: OracleState,
        key: PRNGKeyArray,
        weights: Float[Array, " arms"],
    ) -> tuple[OracleState, Int[Array, " k"]]:
        return state, greedy_seeds(structure, key, weights, samples=self._samples_for(structure))

    def _samples_for(self, structure: Structure) -> int:
        return self.for_structure(structure).samples or 0


def _error_scale(influence: Influence, delta: float) -> float:
    """Epsilon times the square root of the number of samples."""
    count, k, confidence = influence.num_clusters, influence.k, math.log(2) - math.log(delta)
    choices = math.lgamma(count + 1) - math.lgamma(k + 1) - math.lgamma(count - k + 1)
    deviations = _GREEDY * math.sqrt(confidence) + math.sqrt(_GREEDY * (choices + confidence))
    return math.sqrt(2 * influence.graph.num_nodes / k) * deviations
