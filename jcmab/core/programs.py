"""Compiled programs that are never stale, of which a bounded number is kept.

JAX finds a program by the function that was traced. The user's code may read anything, from a
global to a file, so it is traced afresh in each public call and found by the traced program.
"""

import hashlib
import re
import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import update_wrapper, wraps
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np

from jcmab.core import checks
from jcmab.core.parts import essential_layout
from jcmab.core.tracing import Trace, collector_paused, standard_settings
from jcmab.core.user_code import holds_user_code, tracing_user_code

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Recent:
    """The values that were used last. Threads may share it.

    An executable holds up to 1,300 memory mappings, and Linux allows a process 65,530.
    """

    def __init__(self, size: int):
        self._size, self._lock = size, threading.Lock()
        self._values: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], Result]) -> Result:
        """The value of `key`, from `make` if it is not kept."""
        with self._lock:
            value = self._values.get(key)
        value = make() if value is None else value
        with self._lock:
            value = self._values.setdefault(key, value)
            self._values.move_to_end(key)
            if len(self._values) > self._size:
                self._values.popitem(last=False)
        return value


_programs = Recent(48)
_this_call: ContextVar[Recent | None] = ContextVar("this_call", default=None)


def entry_point(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A public function. Each call has JAX's default settings, and traces the user's code once."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        token = _this_call.set(_this_call.get() or Recent(16))
        try:
            with standard_settings():
                return function(*arguments, **keywords)
        finally:
            _this_call.reset(token)

    return call


def within_this_call(key: Hashable, make: Callable[[], Result]) -> Result:
    """`make()`, or what it gave for `key` earlier in the same call of a public function."""
    return (_this_call.get() or Recent(1)).get(key, make)


def digest(*values: Any) -> str:
    """A digest of the text and arrays in `values`."""
    state = hashlib.sha256()
    for leaf in jax.tree.leaves(values):
        if isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            leaf = jax.random.key_data(leaf)
        state.update(leaf.encode() if isinstance(leaf, str) else np.asarray(leaf).tobytes())
    return state.hexdigest()[:32]


def calls_back(text: str) -> bool:
    """Whether the text of a lowered program calls a Python function."""
    return bool(re.search(r"custom_call @\w*callback", text))


def program_key(lowered: Any, constants: list[Any]) -> str:
    """What tells a program from all others. One that calls back into Python equals no other."""
    text = lowered.as_text()
    return uuid.uuid4().hex if calls_back(text) else digest(text, constants)


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Fixed:
    """An argument that is not traced."""

    value: Any


class _Program:
    """A trace as a compiled function. Tracers that it closed over become arguments."""

    def __init__(self, trace: Trace, options: dict[str, Any]):
        is_traced = [checks.is_traced(constant) for constant in trace.constants]
        self.tracers = [x for x, traced in zip(trace.constants, is_traced, strict=True) if traced]
        known = [None if t else x for x, t in zip(trace.constants, is_traced, strict=True)]
        self.constants, self.shapes = known, trace.shapes
        trace = trace._replace(constants=known)

        def run(tracers: list[Any], leaves: list[Any]) -> Any:
            given = iter(tracers)
            constants = [next(given) if constant is None else constant for constant in known]
            return trace._replace(constants=constants)(*leaves)

        self.run = jax.jit(run, compiler_options=options or None)


class Jitted:
    """Like `jax.jit`, for a function whose arguments may hold the user's code."""

    def __init__(self, function: Callable[..., Any], static: int | None, names: Any, options: Any):
        self._function, self._static, self._names = function, static, names
        self._options = options
        update_wrapper(self, function)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        program, leaves = self._find(arguments, keywords)
        with standard_settings():
            return program.run(program.tracers, leaves)

    def eval_shape(self, *arguments: Any, **keywords: Any) -> Any:
        """The shapes of the result, without compiling. Arguments may be shapes too."""
        shapes = self._find(arguments, keywords, to_run=False)[0].shapes
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), shapes)

    def _find(
        self, arguments: Any, keywords: dict[str, Any], to_run: bool = True
    ) -> tuple[_Program, list[Any]]:
        arguments = [_Fixed(x) if i == self._static else x for i, x in enumerate(arguments)]
        keywords = {k: _Fixed(x) if k in self._names else x for k, x in keywords.items()}
        leaves, layout = jax.tree.flatten((arguments, keywords))
        is_foreign = holds_user_code(layout)

        def call(*leaves: Any) -> Any:
            positional, named = jax.tree.unflatten(layout, leaves)
            return self._function(
                *map(_value, positional), **{k: _value(x) for k, x in named.items()}
            )

        def traced() -> _Program:
            with collector_paused(), tracing_user_code() if is_foreign else nullcontext():
                return _Program(Trace.of(call, *leaves), self._options)

        def current() -> _Program:
            program = traced()
            with collector_paused(), standard_settings():
                lowered = program.run.trace(program.tracers, leaves).lower()
            key = program_key(lowered, program.constants), jax.tree.structure(program.shapes)
            run = program.run
            program.run = _programs.get((self._function, *key, *signature), lambda: run)
            return program

        signature = tuple(map(jax.typeof, leaves)), jax.dtypes.result_type(float)
        identity = layout if is_foreign else essential_layout((arguments, keywords))
        key = self._function, identity, *signature
        if not is_foreign:
            return _programs.get(key, traced), leaves
        if not to_run:
            return traced(), leaves
        return within_this_call(key, current), leaves


def _value(argument: Any) -> Any:
    return argument.value if isinstance(argument, _Fixed) else argument


def jit(
    function: Callable[..., Any],
    *,
    static_argnums: int | None = None,
    static_argnames: tuple[str, ...] = (),
    compiler_options: dict[str, Any] | None = None,
) -> Jitted:
    """`function`, compiled. The user's code must reach it through its arguments alone."""
    return Jitted(function, static_argnums, static_argnames, compiler_options)
