"""What the checks share: running a part as the engine does, and judging its actions."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.precision import single_precision
from jcmab.core.programs import calls_back
from jcmab.core.subclasses import is_unchanged
from jcmab.core.tracing import no_earlier_traces, with_own_constants
from jcmab.structures.base import Action, Structure

LISTING_LIMIT = 10_000
"""The most actions that a check compares with."""

# A check runs for a moment, so optimising its code would take longer than it saves.
_QUICK_COMPILE = {"xla_backend_optimization_level": 0}


class CheckFailed(AssertionError):
    """A part breaks a promise that the engine or the bounds rely on."""


def require(holds: Any, part: Any, problem: str) -> None:
    """Fail, in the name of `part`, unless all of `holds` is true."""
    if not np.all(holds):
        raise CheckFailed(f"{type(part).__name__} {problem}")


def require_kind(part: Any, kind: type) -> None:
    """Refuse an argument that is not an instance of `kind`."""
    if not isinstance(part, kind):
        raise InputError(f"Give an instance of a subclass of {kind.__name__}, not {part!r:.60}.")


def require_layout(part: Any, found: Any, wanted: Any, problem: str) -> None:
    """Fail unless two pytrees have the same nesting, shapes and types."""
    found, wanted = _layout(found), _layout(wanted)
    require(found == wanted, part, f"{problem}: it is {found}, but should be {wanted}.")


def _layout(tree: Any) -> Any:
    def shape_and_type(leaf: Any) -> str:
        kind = jax.typeof(leaf)
        return f"{kind.dtype}{list(kind.shape)}"

    return jax.tree.map(shape_and_type, tree)


def run_purely(
    part: Any, step: Callable[..., Any], shared: Any, runs: int, seed: int, *per_run: Any
) -> Any:
    """`step(shared, key, *per_run)` for each run, compiled and batched as in the engine.

    It fails if the result depends on anything but those arguments.
    """
    seed = checks.whole("seed", seed, 0)
    keys = np.random.default_rng(seed).integers(2**32, size=(2, runs, 2), dtype=np.uint32)
    shared, per_run = single_precision(shared), single_precision(per_run)

    def lower() -> Any:
        def one_run(shared: Any, words: Array, *rest: Any) -> Any:
            return step(shared, jax.random.wrap_key_data(words, impl="threefry2x32"), *rest)

        batched = jax.jit(with_own_constants(jax.vmap(one_run, (None, 0, *[0] * len(per_run)))))
        try:
            with no_earlier_traces():
                return batched.lower(shared, keys[0], *per_run)
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise CheckFailed(
                f"{type(part).__name__} cannot be compiled. Use jax.numpy in place of NumPy, "
                "jnp.where in place of `if` and of boolean indexing, and "
                "equinox.field(static=True) for fields that set shapes."
            ) from error

    first, second = lower(), lower()
    text = first.as_text()
    require(
        not calls_back(text), part, "calls back into Python. Write its steps with jax.numpy alone."
    )
    program = first.compile(_QUICK_COMPILE)
    result = jax.device_get(program(shared, keys[0], *per_run))
    if second.as_text() != text:
        require(
            _equal(result, second.compile(_QUICK_COMPILE)(shared, keys[0], *per_run)),
            part,
            "is not pure: the same arguments gave two results. Draw random numbers from the key, "
            "and keep all that changes in the state.",
        )
    # Keep the first run, and give it other companions.
    keys[1, 0] = keys[0, 0]
    others = jax.tree.map(lambda x: x[np.arange(runs).clip(0, 1)], per_run)
    both = result, jax.device_get(program(shared, keys[1], *others))
    require(
        _equal(*(jax.tree.map(lambda x: x[0], batch) for batch in both)),
        part,
        "gives a run a result that depends on the other runs. A kernel must never mix its lanes.",
    )
    return result


def _equal(first: Any, second: Any) -> bool:
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    return all(np.array_equal(*pair, equal_nan=True) for pair in pairs)


def like_action(structure: Structure, key: PRNGKeyArray) -> Action:
    """The shapes and types of an action of `structure`."""
    return jax.eval_shape(lambda: structure.random_action(key))


def listed_actions(structure: Structure) -> Action | None:
    """Every action, if there are few enough to compare with."""
    return single_precision(structure.list_actions(LISTING_LIMIT))


def require_feasible(part: Any, structure: Structure, actions: Action, batch_axes: int) -> None:
    """Fail unless `structure` lists each of the stacked `actions`, or else can read it back."""
    listed = listed_actions(structure)
    known = None if listed is None else set(map(_entries, _unstacked(listed, 1)))
    if known is None and is_unchanged(structure, Structure, "action_from"):
        return
    for entries, action in {_entries(a): a for a in _unstacked(actions, batch_axes)}.items():
        require(
            _reads_back(structure, action) if known is None else entries in known,
            part,
            f"gave the action {jax.tree.map(np.ndarray.tolist, action)!r:.100}, which "
            f"{type(structure).__name__} does not allow.",
        )


def _unstacked(actions: Action, batch_axes: int) -> list[Action]:
    leaves, tree = jax.tree.flatten(actions)
    leaves = [np.asarray(leaf) for leaf in leaves]
    places = np.ndindex(leaves[0].shape[:batch_axes])
    return [jax.tree.unflatten(tree, [np.asarray(leaf[at]) for leaf in leaves]) for at in places]


def _entries(action: Action) -> tuple[tuple[Any, ...], ...]:
    """What tells `action` from others: a listing holds each list of items in one order only."""
    leaves = [np.ravel(leaf) for leaf in jax.tree.leaves(action)]
    return tuple(tuple((x if x.dtype == bool else np.sort(x)).tolist()) for x in leaves)


def _reads_back(structure: Structure, action: Action) -> bool:
    try:
        read = structure.action_from(structure.describe(action))
    except (InputError, IndexError):
        return False
    masks = [structure.arm_mask(jax.tree.map(jnp.asarray, each)) for each in (read, action)]
    return np.array_equal(masks[0], masks[1])


def within_range(
    structure: Structure, shares: Float[np.ndarray, "..."]
) -> Float[np.ndarray, "..."]:
    """Numbers from 0 to 1, moved into the structure's range; from -1 to 1 if it has no ends."""
    low, high = structure.weight_range
    low = low if np.isfinite(low) else min(high - 2, -1)
    high = high if np.isfinite(high) else low + 2
    return low + (high - low) * shares
