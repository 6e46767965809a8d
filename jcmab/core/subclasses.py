"""The one place that asks what a subclass has replaced.

A class often holds facts or shortcuts that are true of its own methods alone, such as an exact
algorithm for its reward. They must not outlive a subclass's change to those methods.
"""

from typing import Any


def last_to_define(part: Any, *members: str) -> type:
    """The most derived class of `part` whose own body defines one of `members`."""
    return next(kind for kind in type(part).__mro__ if not vars(kind).keys().isdisjoint(members))


def is_unchanged(part: Any, kind: type, *members: str) -> bool:
    """Whether `part` is a `kind` in which no subclass has replaced any of `members`."""
    return isinstance(part, kind) and issubclass(kind, last_to_define(part, *members))


def is_current(part: Any, member: str, *premises: str) -> bool:
    """Whether no class has replaced any of `premises` since `member` was last defined."""
    return member in vars(last_to_define(part, member, *premises))


def definitions(part: Any, member: str) -> int:
    """How many classes of `part` define `member` in their own body."""
    return sum(member in vars(kind) for kind in type(part).__mro__)
