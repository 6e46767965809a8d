"""Delimited text as a table of cells that remember their line."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Shaped

from jcmab.core.errors import InputError

SPACES = " "
NUMBER = re.compile(r"[-+]?(\d[\d.,]*(?<!,)|\.\d+)([eE][-+]?\d+)?")
COUNT = re.compile(r"[0-9]{1,18}")
MISSING = {"na", "n/a", "nan", "null", "none", "inf", "-inf", "-", "?", "#n/a"}
# What follows the # in a spreadsheet's failed cell, which is no comment.
SHEET_ERROR = r"N/A|DIV/0!|REF!|VALUE!|NUM!|NAME\?"
_DELIMITERS = ("\t", ";", ",", "|", SPACES)
_SAMPLE_LINES = 1000
_MAX_COLUMNS = 200


@dataclass(frozen=True)
class Cells:
    """The lines that hold anything. A cell is a position in `words`, and 0 is the empty cell.

    Each distinct text is stored once, so that checks on millions of rows compare integers.
    """

    codes: Int[np.ndarray, "rows columns"]
    words: Shaped[np.ndarray, " words"]
    lines: Int[np.ndarray, " rows"]
    delimiter: str

    def __len__(self) -> int:
        return len(self.codes)

    def from_row(self, row: int) -> "Cells":
        return replace(self, codes=self.codes[row:], lines=self.lines[row:])

    def row(self, row: int) -> list[str]:
        """The texts of a row, without empty ones at its end."""
        return self.words[np.trim_zeros(self.codes[row], "b")].tolist()

    def first_rows(self) -> "Cells":
        """Enough rows to tell what kind of values a column holds."""
        return replace(self, codes=self.codes[:_SAMPLE_LINES], lines=self.lines[:_SAMPLE_LINES])

    def sample(self, column: int) -> list[str]:
        """The texts in the first rows of a column, without empty ones."""
        return [word for word in self.words[self.codes[:_SAMPLE_LINES, column]] if word]

    @cached_property
    def widths(self) -> Int[np.ndarray, " rows"]:
        """The number of fields in each row, up to the last that is not empty."""
        return self.codes.shape[1] - (self.codes[:, ::-1] != 0).argmax(axis=1)

    @property
    def width(self) -> int:
        return int(self.widths.max())

    def distinct(self, columns: list[int]) -> Int[np.ndarray, " distinct"]:
        """The codes that occur in `columns`."""
        return np.flatnonzero(self._occurs[columns].any(axis=0))

    @cached_property
    def _occurs(self) -> Bool[np.ndarray, "columns words"]:
        occurs = np.zeros((self.codes.shape[1], len(self.words)), dtype=bool)
        for column, codes in enumerate(self.codes.T):
            occurs[column, codes] = True
        return occurs

    def error(self, row: int, problem: str) -> InputError:
        text = self.delimiter.join(self.row(row))
        return InputError(f"line {self.lines[row]} ({text[:80]!r}) {problem}")

    def numbers(self, column: int, decimal: str = ".") -> Float[np.ndarray, " rows"]:
        """A column as numbers, with NaN for cells that are not."""
        used = self.distinct([column])
        values = np.full(len(self.words), np.nan)
        values[used] = [_number(word, decimal) for word in self.words[used]]
        return values[self.codes[:, column]]


def _number(word: str, decimal: str) -> float:
    if "_" in word or (decimal != "." and "." in word):
        return np.nan
    try:
        return float(word.replace(decimal, "."))
    except ValueError:
        return np.nan


def split_cells(text: str, delimiter: str | None, *, is_csv: bool = False) -> Cells:
    """Split `text` at `delimiter`, where a space stands for any run of spaces and tabs."""
    sample = [line[0] for line in islice(re.finditer(r"\S.*", text), _SAMPLE_LINES)]
    if not sample:
        raise InputError("it holds no edges, only blank lines and comments.")
    try:
        delimiter = delimiter or _find_delimiter(sample, is_csv)
        # One spare column, as a line may start with a tab that the sample left out.
        width = 1 + max(len(split_line(line, delimiter)) for line in sample)
        if width > _MAX_COLUMNS:
            raise InputError(
                f"it has over {_MAX_COLUMNS - 1} columns, like an adjacency matrix or list. "
                "Save it with one edge on each line."
            )
        frame = pd.read_csv(
            # With a blank line first, pandas never mistakes a column for an index.
            io.BytesIO(b"\n" + text.encode()),
            sep=r"\s+" if delimiter == SPACES else delimiter,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise _unsplittable(str(error)) from None
    codes, words = pd.factorize(frame.to_numpy().ravel("F"))
    stripped, words = pd.factorize(np.array(["", *(word.strip() for word in words)], dtype=object))
    codes = stripped[1:][codes].reshape(frame.shape, order="F")
    lines = np.flatnonzero(codes.any(axis=1))
    if not len(lines):
        raise InputError("it holds no edges, only delimiters.")
    cells = Cells(codes[lines, codes.any(axis=0).argmax() :], words, lines, delimiter)
    if broken := [code for code, word in enumerate(words) if "\n" in word]:
        row = int(np.isin(cells.codes, broken).any(axis=1).argmax())
        raise cells.error(row, "has a quote that is not closed on that line. Close or remove it.")
    return cells


def _unsplittable(reason: str) -> InputError:
    if found := re.search(r"in line (\d+), saw (\d+)", reason):
        return InputError(
            f"line {int(found[1]) - 1} has {found[2]} fields, more than the lines before it. "
            "Give one edge on each line, and quote names that hold the delimiter."
        )
    if found := re.search(r"inside string starting at row (\d+)", reason):
        return InputError(f"line {found[1]} has a quote that is never closed. Close or remove it.")
    return InputError(f"it is not an edge list ({reason.strip()}).")


def split_line(line: str, delimiter: str) -> list[str]:
    """The fields of one line."""
    if delimiter == SPACES:
        line = line.replace("\t", SPACES)
    return [
        field.strip()
        for field in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]


def _find_delimiter(sample: list[str], is_csv: bool) -> str:
    """The delimiter under which the lines look most like edges.

    Counting characters is not enough: names may hold commas in a file that spaces separate, and
    spaces in one that commas do. The right split is regular, and its two columns share nodes.
    """
    scores = {}
    for delimiter in _DELIMITERS:
        rows = [[field for field in split_line(line, delimiter) if field] for line in sample]
        # Titles and headers stand at the top, so the later lines tell the shape.
        later = [len(row) for row in rows[len(rows) // 2 :]]
        regular = max((n for width, n in Counter(later).items() if width > 1), default=0)
        rows = [row for row in rows if len(row) > 1]
        if 2 * len(rows) >= len(sample) or regular:
            scores[delimiter] = (
                regular,
                not {row[0] for row in rows}.isdisjoint(row[1] for row in rows),
                is_csv and delimiter != SPACES,
                sum(bool(NUMBER.fullmatch(field)) for row in rows for field in row),
            )
    best = max(scores, key=scores.__getitem__, default=SPACES)
    if best == "\t" and all(NUMBER.fullmatch(word) for line in sample for word in line.split()):
        return SPACES  # Published lists of numbers mix tabs and spaces.
    if best == SPACES and scores and not scores[best][1]:
        names = "".join(split_line(sample[-1], SPACES)[:2])
        for rival in scores:
            if rival != SPACES and rival in names and scores[rival][0] == scores[best][0]:
                raise InputError(
                    f"lines such as {sample[-1][:80]!r} can be split at spaces or at {rival!r}. "
                    f"Pass delimiter=' ' or delimiter={rival!r}."
                )
    return best
