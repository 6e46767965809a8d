"""Recognising adjacency matrices and lists, whose rows could pass for edges.

Their refusals advise no option, as none would give the right graph.
"""

import re

import numpy as np
from jaxtyping import Float

from jcmab.core.errors import InputError
from jcmab.graphs.cells import COUNT, MISSING, NUMBER, Cells
from jcmab.graphs.column_names import are_partners, has_known_names, matching
from jcmab.graphs.counts import first_row_counts
from jcmab.graphs.options import Options

_MAX_TOP_ROWS = 3
_SAMPLE_ROWS = 1000
_ENTRIES = dict.fromkeys(["", "x", "false", "∞", *MISSING], 0.0) | {"true": 1.0}
_IF_EDGES = "If each line is an edge, name the node columns source and target in a header."


def refuse_adjacency(cells: Cells, options: Options) -> None:
    """Refuse a table that describes a node, and not an edge, in each row."""
    is_declared = options.columns is not None or options.names_weights
    is_declared |= any(_names_ends(cells.row(row)) for row in range(min(len(cells), _MAX_TOP_ROWS)))
    for top in range(min(len(cells) - 1, _MAX_TOP_ROWS + 1)):
        if top and not _may_be_heading(cells, top - 1):
            break
        if _is_matrix(cells, top, is_declared):
            raise InputError(
                f"from line {cells.lines[top]} on, it looks like an adjacency matrix. Save it with "
                f"one edge on each line, or in Matrix Market's coordinate form. {_IF_EDGES}"
            )
    if not is_declared and _is_list(cells):
        raise InputError(
            "it looks like an adjacency list, with a node's neighbours on each line. Save it with "
            f"one edge on each line, or load it with networkx.read_adjlist. {_IF_EDGES}"
        )


def _names_ends(row: list[str]) -> bool:
    """Whether a header names the two ends of an edge, and not nodes such as node1 to node3."""
    if has_known_names(row):
        return not matching(row, re.compile(r"(node|vertex|id)[3c]"))
    return len(row) > 2 and are_partners(row, 0, 1)


def _may_be_heading(cells: Cells, row: int) -> bool:
    """Whether a row may be a title, a size, or the names or numbers of a matrix's columns."""
    words = [word for word in cells.row(row) if word]
    if len(words) < len(cells.row(len(cells) - 1)) or not NUMBER.fullmatch(words[-1]):
        return True
    numbers = [int(word) for word in words if COUNT.fullmatch(word)]
    return len(numbers) < len(words) or (len(numbers) > 2 and set(np.diff(numbers)) == {1})


def _is_matrix(cells: Cells, top: int, is_declared: bool) -> bool:
    """Whether the rows from `top` on are a matrix, perhaps after a column of labels.

    Where options or a header declare an edge list, only a pattern that no such list has counts.
    """
    body = cells.from_row(top)
    heading = cells.row(top - 1) if top else []
    size, width = len(body), int(max(body.widths.max(), len(heading)))
    labels = body.sample(0)
    # In a file of three short lines, "0 1 2" above the nodes 1 and 2 is an edge.
    is_labelled = size > 2 or (size == 2 and not NUMBER.fullmatch("".join(heading[:-2])))
    if is_labelled and heading[-size:] == labels and width == size + 1:
        return True
    has_names = not all(map(NUMBER.fullmatch, labels))
    for left in (0, 1) if len(body.distinct([0])) == size else (0,):
        shape = (size, width - left)
        if (
            min(shape) < (4 if is_declared else 2)
            or (entries := _entries(body, left, width)) is None
        ):
            continue
        are_flags = np.isin(entries, (0, 1)).all()
        if shape[0] != shape[1]:
            if are_flags and shape[1] > 2 and not is_declared:
                return True
        elif size == 2:
            # "0 1" above "1 0" is the same graph in both readings.
            is_either = entries.tolist() == [[0, 1], [1, 0]]
            if not entries.diagonal().any() and (has_names if left else not is_either):
                return True
        else:
            is_plain = are_flags or not entries.diagonal().any() or (entries == entries.T).all()
            is_unlike_edges = has_names if left else size > 3 or (entries[:, :2] % 1).any()
            if is_plain or (is_unlike_edges and not is_declared):
                return True
    return False


def _entries(cells: Cells, left: int, right: int) -> Float[np.ndarray, "rows columns"] | None:
    """The first rows of some columns as numbers, where no link is 0; None if they hold names."""
    codes = cells.codes[:_SAMPLE_ROWS, left:right]
    used, positions = np.unique(codes, return_inverse=True)
    try:
        words = [word.lower().replace(",", ".") for word in cells.words[used]]
        values = np.array([_ENTRIES[word] if word in _ENTRIES else float(word) for word in words])
    except ValueError:
        return None
    return np.nan_to_num(values)[positions].reshape(codes.shape)


def _is_list(cells: Cells) -> bool:
    """Whether each row holds a different node and its neighbours."""
    if _is_metis(cells):
        return True
    if len(cells) < 2 or len(cells.distinct([0])) < len(cells):
        return False
    rows = [cells.row(row) for row in range(min(len(cells), _SAMPLE_ROWS))]
    nodes = set(cells.words[cells.codes[:, 0]])
    if all(row[0].endswith(":") for row in rows[1:]):
        return True
    for row in rows:
        # All neighbours in one cell, as in a,"b,c".
        parts = re.findall(r"[^\s,;|\[\]'{}]+", row[1]) if len(row) > 1 else []
        if len(parts) > 1 and row[1] not in nodes and nodes.issuperset(parts):
            return True
    # A first row may be counts or, if its words occur nowhere else, a title or a header.
    if counts := first_row_counts(cells):
        is_heading = len(counts) == 1 or (counts[0] > 1 and counts[-1] == len(cells) - 1)
    else:
        is_heading = {word for row in rows[1:] for word in row}.isdisjoint(rows[0])
    later = rows[1:] if is_heading else rows
    further = [word for row in later for word in row[2:] if word]
    if not further:
        return False
    are_numbered = all(COUNT.fullmatch(row[0]) for row in later)
    if len({len(row) for row in later}) > 1:
        return all(map(COUNT.fullmatch, further)) if are_numbered else not nodes.isdisjoint(further)
    pairs = {(row[0], word) for row in later for word in row[1:]}
    is_mutual = pairs == {(head, tail) for tail, head in pairs}
    return is_mutual or (not are_numbered and nodes.issuperset(further))


def _is_metis(cells: Cells) -> bool:
    """Whether a row of counts is followed by the neighbours of node 1, of node 2, and so on."""
    counts, rest = first_row_counts(cells), cells.from_row(1)
    if len(counts) < 2 or counts[0] != len(rest) or 2 * counts[1] != rest.widths.sum():
        return False
    pairs = {(str(row + 1), word) for row in range(len(rest)) for word in rest.row(row)}
    return all(tail != head and (head, tail) in pairs for tail, head in pairs)
