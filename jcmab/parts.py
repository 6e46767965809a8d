"""What structures, outcomes, oracles, schedules and policies have in common."""

import dataclasses
import hashlib
import inspect
import pickle
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import equinox as eqx
import jax
import numpy as np

from jcmab import checks
from jcmab.errors import InputError

Value = TypeVar("Value")


class Part(eqx.Module):
    """An immutable pytree of numbers, with pure methods.

    Numeric fields are traced, so new values cause no recompilation. Mark shapes and choices of
    algorithm with `equinox.field(static=True)`.
    """

    def arguments(self) -> dict[str, Any]:
        """The constructor arguments that build this part again.

        By default, the attributes that have the names of the constructor's parameters.
        """
        names = inspect.signature(type(self).__init__).parameters
        return {name: getattr(self, name) for name in names if hasattr(self, name)}


class Derived:
    """Like `property`, but a subclass may replace it with a field."""

    def __init__(self, function: Callable[[Any], Any]):
        self._function = function

    def __get__(self, part: Any, kind: type | None = None) -> Any:
        return self if part is None else self._function(part)


class Static(Generic[Value]):
    """Holds large host data, such as a graph with its labels, in a static field.

    `jit` hashes and compares static fields on every call, so this does both by a digest.
    """

    def __init__(self, value: Value):
        self.value = value
        self._digest = hashlib.sha256(pickle.dumps(value)).digest()

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and self._digest == other._digest

    def __repr__(self) -> str:
        return type(self.value).__name__


def single_precision(tree: Value) -> Value:
    """`tree` with float32 and int32 leaves, so that `1`, `2.0` and NumPy scalars compile alike."""

    def cast(path: tuple[Any, ...], leaf: Any) -> Any:
        array: Any = leaf if checks.is_traced(leaf) else np.asarray(leaf)
        kind = array.dtype.kind
        name = f"{jax.tree_util.keystr(path).lstrip('.')} of {type(tree).__name__}"
        if kind not in "biuf":
            raise InputError(
                f"{name} is {leaf!r:.60}, which is not numeric. Declare that field with "
                "equinox.field(static=True)."
            )
        if kind == "f" or (kind in "iu" and array.ndim == 0 and _declared_float(tree, path)):
            return array.astype(np.float32, copy=False)
        if array.dtype != np.int64:
            return array
        narrow = array.astype(np.int32)
        if not checks.is_traced(array) and (narrow != array).any():
            raise InputError(f"{name} does not fit in a 32-bit integer. Give it as a float.")
        return narrow

    return jax.tree.map_with_path(cast, tree)


def _declared_float(tree: Any, path: tuple[Any, ...]) -> bool:
    """Whether the leaf at `path` is a dataclass field annotated as a float."""
    if not path or not all(hasattr(step, "name") for step in path):
        return False
    for step in path[:-1]:
        tree = getattr(tree, step.name)
    fields = dataclasses.fields(tree) if dataclasses.is_dataclass(tree) else ()
    return any(f.name == path[-1].name and "float" in str(f.type).lower() for f in fields)
