"""Sweeps in an experiment file: any value may be replaced by a table with the key `sweep`."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.experiment.keys import Table, check_keys, within
from jcmab.runner.sweeps import MAX_POINTS, Sweep, sweep

Place = tuple[str | int, ...]

# These say too little without their table's name.
_VAGUE = {"seed", "low", "high", "from", "to", "scale", "rule", "instances", "file"}


def swept(table: Table, build: Callable[[Table], Any], place: Place = ()) -> Sweep:
    """`build(table)` for every combination of the sweeps in `table`, which stands at `place`."""
    sweeps = dict(_find(table, ()))
    if not sweeps:
        return Sweep.of(build(table))
    names = dict(zip(sweeps, _names(sweeps), strict=True))
    choices: dict[Place, dict[Any, Any]] = {}
    axes: dict[str, list[Any]] = {}
    for path, name in names.items():
        with within(".".join(map(str, place + path))):
            given = _choices(sweeps[path])
            choices[path] = given if isinstance(given, dict) else {value: value for value in given}
            if set(axes.setdefault(name, list(given))) != set(given):
                raise InputError(
                    f"The sweeps named {name!r} move together, so they need the same labels: "
                    f"{axes[name]!r:.80}. Use sweep = {{ label = value, ... }}, or another name."
                )

    def build_setting(**labels: Any) -> Any:
        return build(_fill(table, {path: choices[path][labels[names[path]]] for path in names}))

    return sweep(build_setting, **axes)


def _find(value: Any, path: Place) -> Iterator[tuple[Place, Table]]:
    if isinstance(value, dict) and "sweep" in value and path:
        yield path, value
    elif isinstance(value, dict | list):
        for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find(entry, (*path, key))


def _fill(table: Table, values: dict[Place, Any]) -> Table:
    def put(container: Any, path: Place, value: Any) -> Any:
        if not path:
            return value
        container = container.copy()
        container[path[0]] = put(container[path[0]], path[1:], value)
        return container

    for path, value in values.items():
        table = put(table, path, value)
    return table


def _choices(table: Table) -> list[Any] | Table:
    """The values of one sweep, under labels if it gives them."""
    given = table["sweep"]
    if isinstance(given, str):
        return _spaced(table)
    check_keys(table, ["sweep", "name"])
    if not isinstance(given, dict | list) or not given:
        raise InputError('sweep must be a list of values, a table of them, "linear" or "log".')
    if any(_find([given], ())):
        raise InputError("A sweep cannot hold another. List every setting in one of them.")
    if isinstance(given, list) and not all(isinstance(value, str | int | float) for value in given):
        raise InputError(
            "To sweep over lists or tables, name each: sweep = { small = ..., large = ... }."
        )
    return given


def _spaced(table: Table) -> list[Any]:
    is_log = checks.choice("spacing", table["sweep"], ["linear", "log"]) == "log"
    check_keys(table, ["sweep", "from", "to", "count", "name"], required=["from", "to", "count"])
    low = 0 if is_log else -math.inf
    first, last = (checks.number(key, table[key], low, strict=True) for key in ("from", "to"))
    count = checks.whole("count", table["count"], 2, MAX_POINTS)
    grid = np.geomspace(first, last, count) if is_log else np.linspace(first, last, count)
    # Rounded, so that a label reads 0.3 and not 0.30000000000000004.
    values = [float(f"{value:.14g}") for value in grid]
    are_whole = all(value.is_integer() and abs(value) < 2**31 for value in values)
    return list(map(int, values)) if are_whole else values


def _names(sweeps: dict[Place, Table]) -> list[str]:
    """Each sweep's `name`, or else its key, after its table's name where the key is not enough."""
    paths = [[str(key) for key in path if key != "type"] or ["type"] for path in sweeps]
    uses = Counter(path[-1] for path in paths)
    names = []
    for path, table in zip(paths, sweeps.values(), strict=True):
        is_enough = uses[path[-1]] == 1 and path[-1] not in _VAGUE and not path[-1].isdigit()
        name = table.get("name", "_".join(path[-1 if is_enough else -2 :]))
        is_taken = name in names and "name" not in table
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name) or is_taken:
            raise InputError(
                f"{name!r} cannot name the sweep of {'.'.join(path)}. Give it a word of its own "
                'with name = "...".'
            )
        names.append(name)
    return names
