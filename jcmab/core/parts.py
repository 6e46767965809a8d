"""What structures, outcomes, oracles, schedules and policies have in common."""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import equinox as eqx
import jax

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


@jax.tree_util.register_static
class WithNotes(Static[Value]):
    """Host data of which jcmab's own steps read only the `essence`, such as a graph's edges.

    It is a pytree without leaves, so its field is not marked as static.
    """

    def __init__(self, value: Value, essence: Any):
        super().__init__(value)
        self.essence = Static(essence)


def essential_layout(tree: Any) -> Hashable:
    """All of `tree` but its arrays that a program of jcmab's own code can depend on."""
    nodes, layout = jax.tree.flatten(tree, is_leaf=lambda node: isinstance(node, WithNotes))
    return layout, tuple(node.essence if isinstance(node, WithNotes) else None for node in nodes)
