"""Telling the user's own code from jcmab's, and pointing at it when it fails."""

import dataclasses
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from jcmab.core.errors import InputError
from jcmab.core.tracing import no_earlier_traces

ADVICE = "The checks in jc.testing, such as check_policy, try a part alone and name the cause."

_DATA = type(None), bool, int, float, complex, str, bytes, np.generic, np.dtype
_LIBRARIES = {"equinox", "jax", "jaxlib", "jaxtyping", "jcmab", "numpy", *sys.stdlib_module_names}


def is_ours(kind: Any) -> bool:
    """Whether a class or function belongs to jcmab."""
    return str(getattr(kind, "__module__", "")).startswith("jcmab.")


def holds_user_code(tree: Any) -> bool:
    """Whether `tree` holds anything but plain data and jcmab's own classes and functions."""
    is_layout = isinstance(tree, jax.tree_util.PyTreeDef)
    return _has_foreign_nodes(tree if is_layout else jax.tree.structure(tree))


@lru_cache(maxsize=32)
def _has_foreign_nodes(layout: Any) -> bool:
    return _is_foreign(jax.tree.unflatten(layout, [None] * layout.num_leaves))


def _is_foreign(value: Any) -> bool:
    if isinstance(value, _DATA):
        return False
    if inspect.isfunction(value):
        return not is_ours(value) or value.__closure__ is not None
    if type(value) not in (tuple, list, dict) and not is_ours(type(value)):
        return True
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    value = list(value.values()) if isinstance(value, dict) else value
    return isinstance(value, tuple | list) and any(map(_is_foreign, value))


def place_of(method: Any) -> str:
    """Where a function or method is written, such as "policy.py, line 12"."""
    code = getattr(inspect.unwrap(getattr(method, "__func__", method)), "__code__", None)
    return "your code" if code is None else f"{code.co_filename}, line {code.co_firstlineno}"


@contextmanager
def tracing_user_code() -> Iterator[None]:
    """Trace all functions afresh, and turn an error into one that names the user's line."""
    try:
        with no_earlier_traces():
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        steps = [
            (frame, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if str(frame.f_globals.get("__name__")).partition(".")[0] not in _LIBRARIES
        ]
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]:.400}"
        if not steps:
            raise InputError(f"What your code returned cannot be used. {cause} {ADVICE}") from error
        # The deepest call in the file of the part, and not in a library that the part calls.
        own = [step for step in steps if step[0].f_globals is steps[0][0].f_globals]
        (at,) = traceback.StackSummary.extract(own[-1:])
        remedy = ""
        if isinstance(error, jax.errors.JAXTypeError | jax.errors.JAXIndexError):
            remedy = (
                "Steps are compiled: use jax.numpy in place of NumPy and math, jnp.where in place "
                "of `if` and of boolean indexing, and equinox.field(static=True) for fields that "
                "set shapes. "
            )
        raise InputError(
            f"Your code failed in {at.name} ({at.filename}, line {at.lineno}):\n    {at.line}\n"
            f"{cause}\n{remedy}{ADVICE}"
        ) from error
