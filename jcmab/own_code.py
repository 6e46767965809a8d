"""Notices when the user's own code reads other values than it did when it was traced.

JAX finds a traced program by the function or the class alone. So after `c = 2` in a notebook or a
loop, code that reads the global `c` would silently give the results of its old value.
"""

import dis
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

import equinox as eqx
import jax

from jcmab.descriptions import describe

_LIBRARIES = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
_traced_with: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()
other_caches: list[Any] = []
"""The `functools` caches that hold traced programs, besides JAX's own."""


def forget_stale_traces(parts: Any) -> None:
    """Drop all that is compiled, if what the code in `parts` reads has changed since."""
    digests = _digests(parts)
    if any(_traced_with.get(code, digest) != digest for code, digest in digests.items()):
        jax.clear_caches()
        for cache in other_caches:
            cache.cache_clear()
        _traced_with.clear()
    _traced_with.update(digests)


def note_traced(parts: Any) -> None:
    """Accept what tracing itself changed, such as a list of calls, as no reason to trace again."""
    _traced_with.update(_digests(parts))


def _digests(parts: Any) -> dict[Any, bytes]:
    return {
        code: hashlib.sha256(repr(_described_reads(code, set())).encode()).digest()
        for code in set(_own_code_in(parts, set()))
    }


def _described_reads(code: Any, seen: set[Any]) -> list[Any]:
    """What `code` reads, and in turn what the user's functions and classes among that read."""
    seen.add(code)
    values = list(_reads(code))
    further = (inner for inner in _own_code_in(values, set()) if inner not in seen)
    return [describe(values), *(_described_reads(inner, seen) for inner in further)]


def _reads(code: Any) -> Iterator[Any]:
    """The attributes of a class, or the outer variables of a function."""
    if isinstance(code, type):
        for base in filter(_is_own, code.__mro__):
            yield from (v for k, v in vars(base).items() if k == "__call__" or k[:2] != "__")
        return
    yield from (code.__globals__.get(name) for name in _global_names(code.__code__))
    for cell in code.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            yield cell.cell_contents


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _own_code_in(value: Any, seen: set[int]) -> Iterator[Any]:
    """The user's functions and classes that `value` is, holds or wraps."""
    if id(value) in seen:
        return
    seen.add(id(value))
    code = value if isinstance(value, type) or inspect.isfunction(value) else type(value)
    if _is_own(code):
        yield code
    inside: Any = [getattr(value, "__wrapped__", None)] if callable(value) else []
    if isinstance(value, eqx.Module):
        inside = vars(value).values()
    elif isinstance(value, list | tuple | dict):
        inside = value.values() if isinstance(value, dict) else value
    elif isinstance(value, partial):
        inside = [value.func]
    elif isinstance(value, property):
        inside = [value.fget]
    elif inspect.ismethod(value):
        inside = [value.__func__]
    for entry in inside:
        yield from _own_code_in(entry, seen)


def _is_own(code: Any) -> bool:
    """Whether a function or class is from neither jcmab, nor Python, nor an installed library."""
    module = str(code.__module__)
    if module == "builtins" or module.startswith("jcmab."):
        return False
    return not (getattr(sys.modules.get(module), "__file__", None) or "").startswith(_LIBRARIES)
