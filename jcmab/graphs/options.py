"""The options of `read_graph`, as the parts of the reader pass them on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from jcmab.core.errors import InputError, unknown_name

_MERGES = ("equal", "first", "min", "max", "mean", "sum", "keep")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `read_graph`, checked. What a file declares replaces some of them."""

    directed: bool | None
    bipartite: bool | None
    weights: int | str | bool | None
    header: bool | None
    columns: Sequence[int | str] | None
    merge: str
    loops: bool
    delimiter: str | None
    decimal: str
    comments: str
    skip_lines: int
    encoding: str

    @property
    def names_weights(self) -> bool:
        """Whether `weights` is a column's name or number."""
        return self.weights is not None and not isinstance(self.weights, bool)

    def __post_init__(self) -> None:
        for name in ("directed", "bipartite", "header", "loops"):
            if not isinstance(value := getattr(self, name), bool | None):
                raise InputError(f"`{name}` must be True or False, not {value!r}.")
        columns, delimiter = self.columns, self.delimiter
        if columns is not None and not (
            isinstance(columns, list | tuple) and len(columns) == 2 and columns[0] != columns[1]
        ):
            raise InputError(f"`columns` must be two different names or numbers, not {columns!r}.")
        if delimiter is not None and not re.fullmatch(r"[\t -!#-~]", str(delimiter)):
            raise InputError(f"`delimiter` must be one ASCII character, not {delimiter!r}.")
        if self.decimal not in (".", ","):
            raise InputError(f"`decimal` must be '.' or ',', not {self.decimal!r}.")
        if not isinstance(self.comments, str | None):
            raise InputError(f"`comments` must be characters such as '#', not {self.comments!r}.")
        if not isinstance(self.skip_lines, int) or self.skip_lines < 0:
            raise InputError(f"`skip_lines` must be an integer from 0, not {self.skip_lines!r}.")
        if self.merge not in _MERGES:
            raise unknown_name("merge rule", self.merge, _MERGES)
