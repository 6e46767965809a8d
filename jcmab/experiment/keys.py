"""Checks on the keys of a table, and errors that say where in the file they arose."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from jcmab.core.errors import InputError, unknown_name

Table = dict[str, Any]


class _Located(InputError):
    """An error that names its table already."""


def check_keys(table: Table, known: Collection[str], required: Collection[str] = ()) -> None:
    """Refuse a key that is not `known`, and the lack of one that is `required`."""
    for key in table:
        if key not in known:
            raise unknown_name("key", key, known)
    if missing := [key for key in required if key not in table]:
        raise InputError(f"{' and '.join(missing)} must be given.")


@contextmanager
def within(place: str) -> Iterator[None]:
    """Name the innermost table in what the block raises about its values."""
    try:
        yield
    except _Located:
        raise
    except InputError as error:
        raise _Located(f"In [{place}]: {error}") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise _Located(f"In [{place}]: a value is of the wrong kind ({error}).") from error
