"""Edge lists: SNAP, KONECT and CSV."""

import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from jcmab.core.errors import InputError, unknown_name
from jcmab.graphs.cells import SHEET_ERROR, SPACES, Cells
from jcmab.graphs.graph import Graph
from jcmab.graphs.header import node_columns, split_header, weight_column

# "007" stays a name, so that it is not merged with 7, and so does "7.000", which may be 7000.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FLOAT = re.compile(r"-?(0|[1-9]\d{0,14})\.(0|00|0{4,})|-?\d(\.\d+)?[eE]\+(0\d|1[0-4])")
_NOT_A_NODE = re.compile(
    rf"((grand )?totals?|sum|count):?|n/?a|nan|inf|null|none|#({SHEET_ERROR})|[-?]+", re.I
)
# KONECT's widest lines hold two nodes, a weight and a time.
_MAX_UNNAMED_COLUMNS = 4


def parse_edge_list(
    cells: Cells,
    *,
    directed: bool,
    bipartite: bool,
    header: bool | None,
    columns: Sequence[int | str] | None,
    weights: int | str | bool | None,
    decimal: str,
) -> tuple[Graph, Int[np.ndarray, " arms"]]:
    """A graph with an edge for each line, and the numbers of these lines."""
    asked = columns or (0, 1)
    if any(isinstance(column, str) for column in asked):
        header, asked = True if header is None else header, (0, 1)
    if header is None and isinstance(weights, str):
        header = True
    if cells.codes.shape[1] < 2 or cells.widths().max() < 2:
        raise cells.error(0, "has one field, but an edge has two nodes. Pass delimiter=...")
    names, cells = split_header(cells, header, [_column(cells, [], column) for column in asked])
    ends = [_column(cells, names, column) for column in columns] if columns else node_columns(names)
    _check_rows(cells, names, ends)
    if not (names or columns) and cells.widths().max() > _MAX_UNNAMED_COLUMNS:
        raise cells.error(
            0, "has many fields for an edge. If two of them are its nodes, pass columns=(i, j)."
        )
    if weights is None or weights is True:
        column = weight_column(cells, names, ends)
    else:
        column = None if weights is False else _column(cells, names, weights)
    if column in ends:
        raise InputError(f"column {column} holds nodes, not weights. Columns count from 0.")

    sides = [_number_nodes(cells, side) for side in ([ends[:1], ends[1:]] if bipartite else [ends])]
    labels = [labels for _, labels in sides]
    graph = Graph(
        edges=np.concatenate([numbers for numbers, _ in sides], axis=1),
        labels=np.concatenate(labels),
        directed=directed and not bipartite,
        weights=None if column is None else parse_weights(cells, column, decimal),
        num_left=len(labels[0]) if bipartite else None,
    )
    return graph, cells.lines


def parse_weights(cells: Cells, column: int, decimal: str) -> Float[np.ndarray, " arms"]:
    weights = cells.numbers(column, decimal)
    if (wrong := ~np.isfinite(weights)).any():
        row = int(wrong.argmax())
        word = cells.words[cells.codes[row, column]]
        hint = "decimal=',' if the comma is a decimal mark, or " if "," in word else ""
        raise cells.error(
            row,
            f"has the weight {word!r}, which is not a finite number. Correct it, or pass "
            f"{hint}weights=False to read no weights.",
        )
    return weights


def _column(cells: Cells, names: list[str], column: int | str) -> int:
    if isinstance(column, str):
        if not names:
            raise InputError(f"it has no header to name the column {column!r}. Give its number.")
        if column not in names:
            raise unknown_name("column", column, names)
        if names.count(column) > 1:
            raise InputError(f"several columns are named {column!r}. Give the number of one.")
        return names.index(column)
    width = cells.widths().max()
    if not isinstance(column, int | np.integer) or not 0 <= column < width:
        raise InputError(f"it has no column {column!r}. Its {width} columns count from 0.")
    return int(column)


def _check_rows(cells: Cells, names: list[str], ends: list[int]) -> None:
    widths = cells.widths()
    usual = int(np.bincount(widths[widths > 1], minlength=3).argmax())
    if cells.delimiter == SPACES:
        uneven = widths != usual
        if names and len(names) < usual:
            raise cells.error(0, f"has {usual} fields, but the header names {len(names)}.")
    else:
        # Empty cells at the end of a line are common in spreadsheets.
        usual = len(names) or usual
        uneven = widths > usual
    incomplete = (cells.codes[:, ends] == 0).any(axis=1)
    if (uneven | incomplete).any():
        row = int((uneven | incomplete).argmax())
        problem = "lacks a node" if incomplete[row] else f"has {widths[row]} fields, not {usual}"
        remedy = (
            f"If it is a title, pass skip_lines={cells.lines[row]}."
            if row == 0
            else "Correct it, or make it a comment with #."
        )
        raise cells.error(row, f"{problem}. {remedy}")


def _number_nodes(cells: Cells, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The node numbers of the cells in `columns`, and the sorted labels that they index."""
    used = cells.distinct(columns)
    labels = cells.words[used]
    names = [label for label in labels if not _INTEGER.fullmatch(label)]
    if not names:
        labels = labels.astype(np.int64)
    elif all(_FLOAT.fullmatch(name) and float(name).is_integer() for name in names):
        # Spreadsheets and np.savetxt write node 7 as 7.0 or 7.0e+00.
        labels = np.array([int(word if word.isdigit() else float(word)) for word in labels])
    elif len(names) < len(labels) and all(map(_NOT_A_NODE.fullmatch, names)):
        row = (cells.words[cells.codes[:, columns]] == names[0]).any(axis=1).argmax()
        raise cells.error(int(row), f"has {names[0]!r} among numbered nodes. Remove the line.")
    labels, positions = np.unique(labels, return_inverse=True)
    number = np.zeros(len(cells.words), dtype=np.int64)
    number[used] = positions
    return number[cells.codes[:, columns]], labels
