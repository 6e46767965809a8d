"""Prints the API reference: the signature and docstring of every exported name."""

import importlib
import inspect
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import jcmab
from jcmab.structures.actions import HasActions

MODULES = (
    *("structures", "outcomes", "oracles", "policies", "schedules", "theory", "theory.formulas"),
    *("plot", "tables", "graphs", "random", "lanes", "testing"),
)


def signature(function: Any) -> str:
    """The parameters without their annotations, which are long and repeat the docstring."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    ]
    return re.sub(r"<[^>]*>+", "...", str(inspect.Signature(parameters)))


def as_markdown(docstring: str) -> str:
    """A docstring with its sections of arguments as lists."""
    text = inspect.cleandoc(docstring)
    sections = r"^(Args|Attributes):\n((?:    .*\n?)+)"
    text = re.sub(
        sections, lambda m: re.sub(r"(?m)^    (\S[^:]*):", r"- `\1`:", m[2]), text, flags=re.M
    )
    return re.sub(r"(?m)^(Returns|Raises):\n\s*", r"\1: ", text)


def members(kind: type) -> Iterator[str]:
    """A line for each public method or property that the class introduces.

    `Structure` introduces those of the classes that it joins, which are not exported.
    """
    joins = kind is jcmab.structures.Structure
    owners = [c for c in reversed(kind.__mro__) if issubclass(c, HasActions)] if joins else [kind]
    for owner, name, member in ((c, *item) for c in owners for item in vars(c).items()):
        if name.startswith("_") or any(hasattr(base, name) for base in owner.__bases__):
            continue
        function = member.fget if isinstance(member, property) else getattr(kind, name, None)
        if inspect.isroutine(function) and function.__doc__:
            shown = name if isinstance(member, property) else name + signature(function)
            yield f"- `{shown}`: {' '.join(function.__doc__.split())}"


def section(title: str, module: ModuleType) -> Iterator[str]:
    """The entries of one module."""
    yield f"## {title}"
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
    for name in sorted(getattr(module, "__all__", own)):
        value = getattr(module, name)
        if name.startswith("_") or not callable(value):
            continue
        is_error = isinstance(value, type) and issubclass(value, Exception)
        yield f"### {title}.{name}"
        yield f"`{name}{'' if is_error else signature(value)}`"
        yield as_markdown(value.__doc__)
        if isinstance(value, type) and (lines := list(members(value))):
            yield "Members:"
            yield "\n".join(lines)


def reference() -> str:
    """The whole page."""
    blocks = ["# API reference", "`scripts/make_reference` writes this page from the docstrings."]
    blocks += section("jc", jcmab)
    for name in MODULES:
        blocks += section(f"jc.{name}", importlib.import_module(f"jcmab.{name}"))
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(reference().encode())
