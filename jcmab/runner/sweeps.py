"""Grids of policies or problems, and their labels in a result."""

import inspect
import itertools
import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from jcmab.core.errors import InputError, unknown_name
from jcmab.engine.recording import AXES

if TYPE_CHECKING:
    import xarray as xr

MAX_POINTS = 10**5
"""The most combinations in one sweep."""


@dataclass(frozen=True)
class Sweep:
    """A policy or a problem for each combination of parameter values; the last varies fastest."""

    axes: dict[str, list[Any]]
    """The labels of each parameter's values."""
    parts: list[Any]

    @classmethod
    def of(cls, value: Any) -> "Sweep":
        """`value`, if it is a sweep; else the sweep of it alone."""
        return value if isinstance(value, cls) else cls({}, [value])

    @property
    def points(self) -> list[dict[str, Any]]:
        """The labels of each of `parts`."""
        grid = itertools.product(*self.axes.values())
        return [dict(zip(self.axes, labels, strict=True)) for labels in grid]


def sweep(build: Callable[..., Any], /, **parameters: Any) -> Sweep:
    """Call `build` for every combination of the parameters' values, to pass to `simulate`.

    `sweep(EpsilonGreedy, gamma=[1, 10])` is a family of policies, which share one compiled loop.
    `sweep(lambda k: Problem(Subset(20, k), outcomes), k=[2, 4])` is a family of problems.
    Give values that are not numbers or text, such as graphs, as a dict from labels to values.
    """
    if not parameters or not callable(build):
        raise InputError("Give sweep a class or function, and values: sweep(build, gamma=[1, 10]).")
    grids = {name: _labelled(name, values) for name, values in parameters.items()}
    if math.prod(map(len, grids.values())) > MAX_POINTS:
        raise InputError(f"The sweep has over {MAX_POINTS:,} points. Use fewer values.")
    try:
        inspect.signature(build).bind(**grids)
    except TypeError as mismatch:
        raise InputError(f"The sweep does not fit {build!r:.60}: {mismatch}.") from None
    combinations = itertools.product(*(grid.values() for grid in grids.values()))
    parts = [build(**dict(zip(grids, values, strict=True))) for values in combinations]
    return Sweep({name: list(grid) for name, grid in grids.items()}, parts)


def _labelled(name: str, given: Any) -> dict[Any, Any]:
    if name in AXES:
        raise InputError(f"Results use the name {name!r} already. Rename that parameter.")
    is_list = np.iterable(given) and not isinstance(given, str)
    keys = list(itertools.islice(given, MAX_POINTS + 1)) if is_list else []
    if not keys:
        raise InputError(
            f"Give {name} a list of values to sweep. Fix a parameter with functools.partial."
        )
    labels = [_label(name, key) for key in keys]
    if not all(isinstance(label, Real) for label in labels):
        labels = [str(label) for label in labels]
    if len(set(labels)) < len(labels):
        raise InputError(f"The values of {name} repeat: {labels!r:.80}. List each once.")
    return dict(zip(labels, given.values() if isinstance(given, Mapping) else keys, strict=True))


def _label(name: str, value: Any) -> Any:
    value = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(value, Real | str | None):
        raise InputError(
            f"Label the values of {name}, as in {name}={{'small': ..., 'large': ...}}."
        )
    if isinstance(value, bool):
        return str(value)
    # A result's labels are stored as JSON, which has no fractions.
    return float(value) if isinstance(value, Real) and not isinstance(value, int) else value


@dataclass(frozen=True)
class Setting:
    """One entry along a result's `policy` dimension."""

    label: str
    family: str
    position: int
    point: dict[str, Any]
    policy: Any


def policy_settings(policies: Any) -> list[Setting]:
    """The settings in a policy or a sweep, or in a list or dict of them."""
    if isinstance(policies, Mapping):
        names, sweeps = list(map(str, policies)), list(map(Sweep.of, policies.values()))
    else:
        listed = policies if isinstance(policies, list | tuple) else [policies]
        sweeps = list(map(Sweep.of, listed))
        names = _numbered([type(family.parts[0]).__name__ for family in sweeps])
    settings = [
        Setting(setting_label(name, point), name, position, point, policy)
        for position, (name, family) in enumerate(zip(names, sweeps, strict=True))
        for point, policy in zip(family.points, family.parts, strict=True)
    ]
    if not settings:
        raise InputError("There is no policy to run. Give one, such as jc.policies.CUCB().")
    label, uses = Counter(setting.label for setting in settings).most_common(1)[0]
    if uses > 1:
        raise InputError(f"Two policies are labelled {label!r}. Give them different names.")
    return settings


def _numbered(names: list[str]) -> list[str]:
    return [
        f"{name} {names[: place + 1].count(name)}" if names.count(name) > 1 else name
        for place, name in enumerate(names)
    ]


def point_text(point: Mapping[Any, Any]) -> str:
    """Such as "k=2, gamma=10"."""
    return ", ".join(
        f"{k}={v:.10g}" if isinstance(v, float) else f"{k}={v}" for k, v in point.items()
    )


def setting_label(family: str, point: Mapping[Any, Any]) -> str:
    """Such as "Greedy(gamma=10)"."""
    return f"{family}({point_text(point)})" if point else family


def policy_coordinates(settings: list[Setting]) -> dict[str, list[Any]]:
    """The coordinates along `policy`. A parameter that does not apply is NaN, or "" if text."""
    coordinates: dict[str, list[Any]] = {
        "policy": [setting.label for setting in settings],
        "family": [setting.family for setting in settings],
        "kind": [type(setting.policy).__name__ for setting in settings],
        "position": [setting.position for setting in settings],
    }
    for name in dict.fromkeys(name for setting in settings for name in setting.point):
        values = [setting.point.get(name) for setting in settings]
        if any(isinstance(value, str) for value in values):
            coordinates[name] = ["" if value is None else str(value) for value in values]
        else:
            coordinates[name] = [math.nan if value is None else float(value) for value in values]
    return coordinates


def unstack(result: "xr.Dataset", family: str) -> "xr.Dataset":
    """One family of policies from `result`, with a dimension for each of its swept parameters."""
    families = result["family"].values.tolist()
    if family not in families:
        raise unknown_name("family", family, dict.fromkeys(families))
    chosen = result.isel(policy=np.array(families) == family)
    along = [name for name, values in chosen.coords.items() if values.dims == ("policy",)]
    swept = [
        name
        for name in along
        if name not in AXES and (chosen[name].notnull() & (chosen[name] != "")).all()
    ]
    if not swept:
        raise InputError(f"{family!r} was not swept. Select it with .sel(policy={family!r}).")
    chosen = chosen.drop_vars([name for name in along if name not in swept])
    if len(swept) == 1:
        return chosen.swap_dims(policy=swept[0])
    return chosen.set_index(policy=swept).unstack("policy").transpose(*swept, ...)
