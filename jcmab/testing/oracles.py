"""The check of an oracle."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from jcmab import random
from jcmab.core.programs import entry_point
from jcmab.oracles import Oracle
from jcmab.structures.base import Action, Structure, signed
from jcmab.testing.harness import (
    like_action,
    listed_actions,
    require,
    require_feasible,
    require_kind,
    require_layout,
    run_purely,
    within_range,
)

_RUNS = 64
_TOLERANCE = 1e-5
# The calls of one run, in order. Each starts from the state that the one before left.
_ALL_TIED, _UNSEEN, _FINITE = 0, 1, slice(2, None)


@entry_point
def check_oracle(
    oracle: Oracle, structure: Structure, *, random_ties: bool = True, seed: int = 0
) -> None:
    """Solve random weights, and raise `CheckFailed` unless the oracle keeps its promises.

    It must compile and be pure, its state must keep its shapes and types, and its actions must be
    feasible, also for ties and for the weights of unseen arms. Where the structure has exact
    rewards and can list its actions, it must reach `alpha` times the best, within 1e-5, in a share
    `beta` of the calls, and break ties at random.

    Args:
        oracle: The oracle.
        structure: What it solves.
        random_ties: Whether to fail an oracle that always breaks a tie the same way.
        seed: The seed of the weights and keys.
    """
    require_kind(oracle, Oracle)
    require_kind(structure, Structure)
    oracle = oracle.for_structure(structure)
    alpha, beta = oracle.alpha, oracle.beta
    require(
        (alpha is None or 0 < alpha <= 1) and 0 <= beta <= 1,
        oracle,
        f"has alpha = {alpha} and beta = {beta}. Both must lie in [0, 1]; alpha may be None.",
    )
    listed = None if structure.reward_is_estimate else listed_actions(structure)
    weights = _weights(structure, alpha == 1, np.random.default_rng(seed))
    shared = oracle, structure, listed
    actions, scores = run_purely(oracle, _solve_in_turn, shared, _RUNS, seed, weights)
    require_feasible(oracle, structure, actions, batch_axes=2)
    if listed is None:
        return
    reached, rivals = (signed(structure, x) for x in scores)
    if alpha == 1 or (alpha is not None and not structure.minimize):
        _require_guarantee(oracle, weights[:, _FINITE], reached[:, _FINITE], rivals[:, _FINITE])
    if random_ties and (rivals[0, _ALL_TIED] == rivals[0, _ALL_TIED].max()).sum() > 1:
        require(
            any((x[:, _ALL_TIED] != x[0, _ALL_TIED]).any() for x in jax.tree.leaves(actions)),
            oracle,
            "always breaks a tie the same way, so the order of the arms would change regret. Break "
            "ties with the key, or pass random_ties=False.",
        )


def _weights(structure: Structure, is_exact: bool, rng: np.random.Generator) -> np.ndarray:
    shares = rng.random((4, _RUNS, structure.num_arms))
    weights = within_range(
        structure, np.stack([*shares, shares[0] ** 4, (2 * shares[1]).round() / 2])
    )
    if not is_exact and structure.weight_range[1] >= 1:
        # A share of the best means nothing where rewards can be negative.
        weights = np.abs(weights)
    weights[_ALL_TIED] = np.clip(0, *structure.weight_range)
    weights[_UNSEEN][shares[0] < 0.5] = -np.inf if structure.minimize else np.inf
    return weights.swapaxes(0, 1)


def _solve_in_turn(
    shared: tuple[Oracle, Structure, Action], key: PRNGKeyArray, weights: Float[Array, "calls arms"]
) -> Any:
    """Each call's action, with its reward and those of all listed actions."""
    oracle, structure, listed = shared

    def call(state: Any, numbered: tuple[Array, Array]) -> Any:
        clipped = structure.clip(numbered[1])
        answer = oracle.solve(structure, state, random.fold_in(key, numbered[0]), clipped)
        is_pair = isinstance(answer, tuple) and len(answer) == 2
        require(is_pair, oracle, "must return (state, action) from solve.")
        following, action = answer
        require_layout(oracle, following, state, "changes the layout of its state")
        require_layout(oracle, action, like_action(structure, key), "gives a malformed action")
        if listed is None:
            return following, (action, ())
        reward = partial(structure.expected_reward, means=clipped)
        return following, (action, (reward(action), jax.vmap(reward)(listed)))

    return lax.scan(call, oracle.init(structure), (jnp.arange(len(weights)), weights))[1]


def _require_guarantee(
    oracle: Oracle, weights: np.ndarray, reached: np.ndarray, rivals: np.ndarray
) -> None:
    from scipy.stats import binom

    best = rivals.max(axis=-1)
    missed = ~(reached >= oracle.alpha * best - _TOLERANCE * np.abs(rivals).max(axis=-1))
    first = np.unravel_index(missed.argmax(), missed.shape)
    require(
        binom.sf(missed.sum() - 1, missed.size, 1 - float(oracle.beta)) > 1e-6,
        oracle,
        f"promises alpha = {oracle.alpha:.4g} with beta = {oracle.beta:.4g}, but fell short in "
        f"{missed.sum()} of {missed.size} calls. For the weights {weights[first].round(3)} it lost "
        f"{best[first] - reached[first]:.4g} against the best action.",
    )
