"""Checks that constructors run on their arguments.

Concrete numbers come back as NumPy float64, so that ties survive until the engine casts them.
Tracers pass through, because their values are not known yet.
"""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import jax
import numpy as np

from jcmab.core.errors import InputError, unknown_name

MAX_ARMS = 2**26
"""The most arms that a structure may have."""

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def is_traced(tree: Any) -> bool:
    """Whether any array in `tree` is being traced by `jit`, `vmap` or `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def array_module(tree: Any) -> Any:
    """NumPy, which keeps float64, unless `tree` is being traced."""
    return jax.numpy if is_traced(tree) else np


def instance(name: str, value: Any, kind: type, example: str) -> Any:
    """`value`, if it is a `kind`, such as the `example`."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must be like {example}, not {value!r:.60}.")
    return value


def whole(name: str, value: Any, low: int = 1, high: int = 2**31 - 1) -> int:
    """`value` as an int from `low` to `high`. Whole floats such as 1e4 are accepted."""
    if getattr(value, "shape", None) == () and not is_traced(value):
        value = value.item()
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole:
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {int(value):,}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    """`value` as a bool; text such as "false" is refused, as it would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def choice(name: str, value: Any, known: Sequence[str]) -> str:
    """`value`, if it is one of `known`."""
    if not isinstance(value, str) or value not in known:
        raise unknown_name(name, value, known)
    return value


def numbers(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> Any:
    """`value` as a finite float64 array from `low` to `high`; `strict` leaves out both ends."""
    if is_traced(value):
        return jax.numpy.asarray(value)
    try:
        array = np.array(value)
        if array.dtype == object and all(isinstance(entry, Real) for entry in array.flat):
            array = array.astype(np.float64)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths; make them equal.") from None
    except OverflowError:
        raise InputError(f"{name} holds a number that is too large for a float.") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must be numeric, not {value!r:.60}.")
    array = array.astype(np.float64)
    inside = (low < array) & (array < high) if strict else (low <= array) & (array <= high)
    wrong = ~inside | ~(np.abs(array) <= _FLOAT32_MAX)
    if wrong.any():
        place = tuple(int(index) for index in np.argwhere(wrong)[0])
        entry = f"{name}{list(place) if place else ''}"
        found = "NaN" if np.isnan(array[place]) else f"{array[place]:.10g}"
        raise InputError(f"{entry} is {found}, but it must be {_allowed(low, high, strict)}.")
    return array


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> Any:
    """Like `numbers`, for a single one."""
    array = numbers(name, value, low, high, strict=strict)
    if array.ndim:
        raise InputError(f"{name} must be a single number. To try several, use a sweep.")
    return array if is_traced(array) else array[()]


def indices(name: str, value: Any, size: int = MAX_ARMS) -> np.ndarray:
    """`value` as a non-empty list of distinct numbers from 0 to `size - 1`."""
    if isinstance(value, str) or not np.iterable(value):
        raise InputError(f"{name} must be a list of numbers, not {value!r}.")
    entries = [whole(f"Each entry of {name}", entry, 0, size - 1) for entry in value]
    if not entries:
        raise InputError(f"{name} is empty; give it at least one entry, or remove it.")
    if len(set(entries)) < len(entries):
        raise InputError(f"{name} repeats an entry: {entries!r:.80}. List each once.")
    return np.array(entries, np.int32)


def _allowed(low: float, high: float, strict: bool) -> str:
    if math.isinf(high):
        floor = "" if math.isinf(low) else f" {'above' if strict else 'of at least'} {low:g}"
        return f"a finite number{floor}"
    return f"strictly between {low:g} and {high:g}" if strict else f"from {low:g} to {high:g}"
