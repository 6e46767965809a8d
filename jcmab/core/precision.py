"""The two precisions: float32 for runs, and float64 for optima and bounds."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import jax
import numpy as np

from jcmab.core import checks
from jcmab.core.errors import InputError

Value = TypeVar("Value")


@contextmanager
def float64() -> Iterator[None]:
    """Compute at once in float64, even while a caller traces, on a device that has float64."""
    on_tpu = jax.default_backend() == "tpu"
    device = jax.local_devices(backend="cpu")[0] if on_tpu else None
    with jax.core.eval_context(), jax.enable_x64(), jax.default_device(device):
        yield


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
