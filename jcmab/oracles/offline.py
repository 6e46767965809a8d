"""An oracle's answers for known means, outside any run. Exact ones are exact in float64."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jcmab.core.errors import InputError
from jcmab.core.precision import float64, single_precision
from jcmab.core.programs import jit
from jcmab.core.subclasses import is_current
from jcmab.core.xla_options import one_off_options
from jcmab.oracles.base import ExactOracle, Oracle
from jcmab.structures.actions import Action
from jcmab.structures.base import Structure

Means = Float[np.ndarray, "rows arms"]

# Fixed keys: the optimum must not depend on the user's seed, nor be scored on what found it.
_SEARCH_SEED, _SCORE_SEED = 0x5EA2C4, 0x5C02E
_CHUNK_ENTRIES = 2**19
_BATCH_ROWS, _BATCH_BYTES = 64, 2**26


def answer(structure: Structure, oracle: Oracle, means: Float[Array, " arms"]) -> Action:
    """What `oracle` plays for `means`, with a fixed key."""
    key = jax.random.key(_SEARCH_SEED, impl="threefry2x32")
    return oracle.solve(structure, oracle.init(structure), key, means)[1]


def value(structure: Structure, action: Action, means: Float[Array, " arms"]) -> Float[Array, ""]:
    """The expected reward of `action`, or a close estimate where it is not known exactly."""
    if not structure.reward_is_estimate:
        return structure.expected_reward(action, means)
    key = jax.random.key(_SCORE_SEED, impl="threefry2x32")
    return structure.estimate_closely(key, action, means.astype(np.float32))


def answers(structure: Structure, oracle: Oracle, means: Means) -> Action:
    """The stacked answers of `oracle` for each row of `means`, in NumPy."""
    if isinstance(oracle, ExactOracle):
        return single_precision(_in_chunks(partial(_exact_answers, structure, oracle), means))
    return _in_chunks(partial(_single_answers, structure, oracle), means)


def values(structure: Structure, actions: Action, means: Means) -> Float[np.ndarray, " rows"]:
    """The `value` of each of the stacked `actions` for its own row of `means`, in float64."""

    def of_chunk(means: Means, actions: Action) -> np.ndarray:
        if structure.reward_is_estimate:
            cast = single_precision((structure, actions, means))
            return np.asarray(_compiled(_values)(*cast), np.float64)
        rewards = structure.rewards_on_host(actions, means)
        if rewards is not None:
            return rewards
        with float64():
            return np.asarray(_compiled(_values)(structure, actions, means), np.float64)

    return _in_chunks(of_chunk, means, actions)


def _exact_answers(structure: Structure, oracle: ExactOracle, means: Means) -> Action:
    if structure.equal_totals:
        # Sums would round away what tells the means apart beside their common offset.
        means = means - np.clip(0, means.min(1, keepdims=True), means.max(1, keepdims=True))
    if is_current(oracle, "solve_on_host", "solve"):
        actions = oracle.solve_on_host(structure, means)
        if actions is not None:
            return actions
    with float64():
        if _traces(structure, oracle, means):
            return jax.device_get(_compiled(_answers)(structure, oracle, means))
    if structure.is_additive:
        means = np.ldexp(means, -np.frexp(np.abs(means).max(axis=1, keepdims=True))[1])
    return _single_answers(structure, oracle, means)


def _traces(structure: Structure, oracle: Oracle, means: Means) -> bool:
    """False for a user's search that works in float32 alone, as its runs need no more."""
    try:
        _compiled(_answers).eval_shape(structure, oracle, means)
    except InputError:
        return False
    return True


def _single_answers(structure: Structure, oracle: Oracle, means: Means) -> Action:
    return jax.device_get(_compiled(_answers)(*single_precision((structure, oracle, means))))


def _in_chunks(function: Callable[..., Any], means: Means, *stacked: Any) -> Any:
    """`function(means, *stacked)` for a few rows at a time. All chunks have one shape."""
    rows = len(means)
    chunks = min(rows, -(-means.size // _CHUNK_ENTRIES))
    places = np.minimum(np.arange(chunks * -(-rows // chunks)), rows - 1).reshape(chunks, -1)
    results = [
        function(*jax.tree.map(lambda x, at=at: np.asarray(x)[at], (means, *stacked)))
        for at in places
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:rows], *results)


def _compiled(function: Callable[..., Any]) -> Any:
    return jit(function, compiler_options=one_off_options(jax.default_backend()))


def _answers(structure: Structure, oracle: Oracle, means: Float[Array, "rows arms"]) -> Action:
    fitting = _BATCH_BYTES // max(oracle.working_bytes(structure), 1)
    return map_rows(structure, partial(answer, structure, oracle), means, fitting)


def _values(structure: Structure, actions: Action, means: Float[Array, "rows arms"]) -> Array:
    return map_rows(structure, lambda row: value(structure, *row), (actions, means))


def map_rows(
    structure: Structure, function: Callable[[Any], Any], stacked: Any, most: int = _BATCH_ROWS
) -> Any:
    """`function` of each row of `stacked`, for at `most` so many rows at once."""
    # A search that is not a plain exact algorithm may need much memory for one row.
    is_light = structure.is_additive and not structure.reward_is_estimate
    batch = min(len(jax.tree.leaves(stacked)[0]), _BATCH_ROWS, most) if is_light else 1
    return jax.lax.map(function, stacked, batch_size=batch if batch > 1 else None)
