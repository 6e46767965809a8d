"""Parts as plain data, which a result stores so that its experiment can be told apart and rerun.

A description is JSON. Numbers, text and lists stand for themselves. A table with a `type` is one of
jcmab's own classes with its constructor's arguments, or a kind of data that JSON lacks. A table
with the key `python` names something that only the user's own code can supply.
"""

import base64
import dataclasses
import functools
import inspect
import math
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.parts import Part, Static
from jcmab.core.user_code import is_ours
from jcmab.graphs import Graph

_LONGEST_LIST = 1000


def describe(value: Any) -> Any:
    """`value` as JSON-able data, exact for numbers and the same in every process."""
    return _describe(value, ())


def restore(description: Any, classes: Mapping[str, type]) -> Any:
    """The value that `describe` was given. It constructs nothing but data and `classes`."""
    if isinstance(description, list):
        return [restore(entry, classes) for entry in description]
    if not isinstance(description, dict):
        return description
    if "python" in description:
        raise InputError(
            f"This experiment uses {description['python']}, which must come from Python: a result "
            "stores no code. Pass it to jc.simulate yourself."
        )
    kind = description.get("type")
    build = _DATA.get(str(kind)) or classes.get(str(kind))
    if build is None:
        raise InputError(f"This version of jcmab has no {kind!r}, so it cannot rebuild it.")
    return build(**{k: restore(v, classes) for k, v in description.items() if k != "type"})


def _describe(value: Any, parents: tuple[int, ...]) -> Any:
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"type": "float", "text": str(value)}
    if id(value) in parents:
        return {"python": _name(value)}
    inner = functools.partial(_describe, parents=(*parents, id(value)))
    if isinstance(value, list | range):
        return [inner(entry) for entry in value]
    if isinstance(value, tuple):
        return {"type": "tuple", "items": [inner(entry) for entry in value]}
    if isinstance(value, dict):
        return {"type": "dict", "items": [[inner(k), inner(v)] for k, v in value.items()]}
    if isinstance(value, Static):
        return inner(value.value)
    if isinstance(value, Graph):
        return {"type": "Graph"} | {name: inner(v) for name, v in vars(value).items()}
    if _is_array(value):
        array = np.asarray(value)
        is_short = array.size <= _LONGEST_LIST
        return inner(array.tolist()) if is_short or array.dtype.kind not in "biuf" else _pack(array)
    if isinstance(value, Part) and is_ours(type(value)):
        parameters = inspect.signature(type(value).__init__).parameters
        optional = {name for name, parameter in parameters.items() if parameter.default is None}
        given = {k: v for k, v in value.arguments().items() if v is not None or k not in optional}
        return {"type": type(value).__name__} | {k: inner(v) for k, v in given.items()}
    if dataclasses.is_dataclass(value) and is_ours(type(value)):
        return {"type": type(value).__name__} | {k: inner(v) for k, v in _fields(value).items()}
    return {"python": _name(value), "fields": {k: inner(v) for k, v in _fields(value).items()}}


def _is_array(value: Any) -> bool:
    """Whether NumPy can read `value`, which it cannot for tracers, random keys and datasets."""
    if (
        isinstance(value, type | Mapping)
        or not hasattr(value, "__array__")
        or checks.is_traced(value)
    ):
        return False
    return not str(getattr(value, "dtype", "")).startswith("key")


def _name(value: Any) -> str:
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{getattr(named, '__module__', None) or 'builtins'}.{named.__qualname__}"


def _fields(value: Any) -> dict[str, Any]:
    """What tells `value` from others of its name."""
    if isinstance(value, functools.partial):
        return {"function": value.func, "args": value.args, "keywords": value.keywords}
    if inspect.ismethod(value):
        return {"function": value.__func__, "self": value.__self__}
    if inspect.isfunction(value):
        captured = {}
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            try:
                captured[name] = cell.cell_contents
            except ValueError:  # The variable has no value yet.
                continue
        return {"defaults": value.__defaults__, "captured": captured}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping) and hasattr(value, "__array__"):
        return {str(name): entry for name, entry in value.items()}
    attributes = {} if inspect.ismodule(value) else getattr(value, "__dict__", {})
    return {
        name: entry
        for name, entry in attributes.items()
        if not str(name).startswith("_") and (isinstance(entry, int | float) or _is_array(entry))
    }


def _pack(array: np.ndarray) -> dict[str, Any]:
    data = base64.b64encode(zlib.compress(array.tobytes(), level=1)).decode()
    return {"type": "array", "dtype": array.dtype.str, "shape": list(array.shape), "data": data}


def _unpack(dtype: str, shape: list[int], data: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(data)), dtype).reshape(shape)


def _graph(edges: Any, labels: Any, weights: Any, **rest: Any) -> Graph:
    is_numbered = isinstance(labels, np.ndarray) or all(type(label) is int for label in labels)
    return Graph(
        edges=np.array(edges, np.int64),
        labels=np.array(labels) if is_numbered else np.fromiter(labels, object, len(labels)),
        weights=None if weights is None else np.array(weights, np.float64),
        **rest,
    )


_DATA: dict[str, Any] = {
    "Graph": _graph,
    "array": _unpack,
    "dict": lambda items: dict(items),
    "float": lambda text: float(text),
    "tuple": lambda items: tuple(items),
}
