"""The classes that an experiment may name: what jcmab's own packages export, and nothing else."""

import inspect

from jcmab import oracles, outcomes, policies, schedules, structures

_KINDS = {
    "structure": (structures, structures.Structure),
    "outcomes": (outcomes, outcomes.Outcomes),
    "oracle": (oracles, oracles.Oracle),
    "policy": (policies, policies.Policy),
    "schedule": (schedules, schedules.Schedule),
}

KINDS = tuple(_KINDS)


def classes(kind: str | None = None) -> dict[str, type]:
    """The concrete classes of one kind, or of all, by name."""
    if kind is None:
        every = {name: found for kind in _KINDS for name, found in classes(kind).items()}
        return every | {"Power": structures.Power}
    package, base = _KINDS[kind]
    exported = {name: getattr(package, name) for name in package.__all__}
    return {
        name: found
        for name, found in exported.items()
        if isinstance(found, type) and issubclass(found, base) and _is_concrete(found)
    }


def parameters(constructor: type) -> dict[str, bool]:
    """The names of a constructor's parameters, and whether each is required."""
    _, *listed = inspect.signature(constructor.__init__).parameters.values()  # type: ignore[misc]
    listed.sort(key=lambda parameter: parameter.kind)
    return {parameter.name: parameter.default is parameter.empty for parameter in listed}


def _is_concrete(found: type) -> bool:
    return not inspect.isabstract(found) and not getattr(found, "__abstractvars__", ())
