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
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial, wraps
from types import CodeType
from typing import Any, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import jax

from jcmab.descriptions import describe

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_LIBRARIES = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
_traced_with: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()
other_caches: list[Any] = []
"""The `functools` caches that hold traced programs, besides JAX's own."""


def with_current_traces(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`function`, which first drops all that is compiled if the code in its arguments is stale."""

    @wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        digests = _digests((arguments, keywords))
        if any(_traced_with.get(code, digest) != digest for code, digest in digests.items()):
            _forget_traces()
        _traced_with.update(digests)
        result = function(*arguments, **keywords)
        # What tracing itself changed, such as a list of calls, is no reason to trace again.
        _traced_with.update(_digests(list(digests)))
        return result

    return checked


def _forget_traces() -> None:
    jax.clear_caches()
    for cache in other_caches:
        cache.cache_clear()
    _traced_with.clear()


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
    """The attributes of a class or an object, or the outer variables of a function."""
    if isinstance(code, type):
        for base in filter(_is_own, code.__mro__):
            yield from (v for k, v in vars(base).items() if k == "__call__" or k[:2] != "__")
        return
    if not inspect.isfunction(code):
        yield from vars(code).values()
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
    """The user's functions, classes and objects that `value` is, holds or wraps."""
    if id(value) in seen:
        return
    seen.add(id(value))
    code = value if isinstance(value, type) or inspect.isfunction(value) else type(value)
    if _is_own(code):
        yield code
        # JAX knows a plain object by its identity, whatever its attributes have become.
        if type(value) is code and code.__hash__ is object.__hash__ and _has_attributes(value):
            yield value
    inside: Any = [getattr(value, "__wrapped__", None)] if callable(value) else []
    if is_dataclass(value) and not isinstance(value, type):
        inside = getattr(value, "__dict__", {}).values()
    elif isinstance(value, list | tuple | set | Mapping):
        inside = value.values() if isinstance(value, Mapping) else value
    elif isinstance(value, partial):
        inside = [value.func]
    elif isinstance(value, property):
        inside = [value.fget]
    elif inspect.ismethod(value):
        inside = [value.__func__, value.__self__]
    for entry in inside:
        if type(entry) not in (int, float, str):
            yield from _own_code_in(entry, seen)


def _has_attributes(value: Any) -> bool:
    return hasattr(value, "__dict__") and hasattr(value, "__weakref__")


def _is_own(code: Any) -> bool:
    """Whether a function or class is from neither jcmab, nor Python, nor an installed library."""
    module = str(code.__module__)
    if module == "builtins" or module.startswith("jcmab."):
        return False
    return not (getattr(sys.modules.get(module), "__file__", None) or "").startswith(_LIBRARIES)
