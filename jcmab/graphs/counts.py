"""The numbers of nodes and edges that a file states, which show whether it is whole."""

import re

import numpy as np

from jcmab.core.errors import InputError
from jcmab.graphs.cells import COUNT, Cells
from jcmab.graphs.graph import Graph

CUT_SHORT = "Get the whole file, or remove that line if you changed the file on purpose."

_KONECT = re.compile(r"(?P<edges>\d{1,18})[ \t]+\d+[ \t]+\d+[ \t,;]*")
_NODES = r"(?:number of )?(?:nodes|vertices)"
_NUMBER = r"\d[\d,]{0,20}"
_SNAP = re.compile(
    rf"({_NODES}[ \t:=]+{_NUMBER}[ \t;]*)?(number of )?(edges|arcs|links)[ \t:=]+"
    rf"(?P<edges>{_NUMBER})[\s.;]*",
    re.I,
)
_PROSE = re.compile(
    rf"{_NUMBER} {_NODES}(,| and)? (?P<edges>{_NUMBER}) (edges|arcs|links)\W*", re.I
)


def check_commented_counts(comments: dict[int, str], graph: Graph, *, is_konect: bool) -> None:
    """Refuse a `graph`, with an edge for each line, whose top comments state another size."""
    for line, comment in comments.items():
        patterns = [_KONECT] if is_konect else [_SNAP, _PROSE]
        for found in filter(None, (pattern.fullmatch(comment) for pattern in patterns)):
            stated = int(found["edges"].replace(",", ""))
            if not _has_size(graph, stated):
                raise InputError(
                    f"line {line} ({comment.strip()[:80]!r}) states {stated:,} edges, and "
                    f"{graph.num_edges:,} follow. {CUT_SHORT}"
                )


def _has_size(graph: Graph, stated: int) -> bool:
    """Files count lines or distinct pairs, and some list both directions of what they count."""
    if stated >= graph.num_edges:
        return stated == graph.num_edges
    edges = graph.without_sides().edges
    return any(
        stated == len(np.unique(pairs[:, 0] * graph.num_nodes + pairs[:, 1]))
        for pairs in (edges, np.sort(edges, axis=1))
    )


def first_row_counts(cells: Cells) -> list[int]:
    """The numbers in the first row, if it holds whole numbers alone."""
    first = cells.row(0)
    return [int(word) for word in first] if all(map(COUNT.fullmatch, first)) else []


def counts_fit_lines(cells: Cells) -> bool:
    """Whether a number in the first row counts the other rows, or their pairs of directions."""
    counts, lines = first_row_counts(cells), len(cells) - 1
    # The edges come first in some files, which shows where they outnumber the nodes.
    edges = counts if counts[0] == max(counts) == lines else counts[1:]
    return any(count in (lines, lines / 2) for count in edges)


def wrong_counts(cells: Cells, otherwise: str = "") -> InputError:
    """The error for a first row of counts that the other rows contradict."""
    return cells.error(
        0,
        f"looks like the counts of nodes and edges, but {len(cells) - 1:,} lines follow. "
        f"{CUT_SHORT} {otherwise}".rstrip(),
    )


def are_counts(cells: Cells, ends: list[int]) -> bool | None:
    """Whether the first row counts the nodes and the lines that follow; None if in doubt."""
    if len(cells) < 2 or not (counts := first_row_counts(cells)):
        return False
    rest = cells.from_row(1)
    nodes, lines = counts[0], counts[-1]
    if len(counts) != len(rest.row(0)):
        if len(counts) not in (2, 3) or len(counts) in rest.widths:
            return False
        is_large = max(counts) >= len(rest.distinct(ends))
        return lines == len(rest) or (None if is_large else False)
    labels = cells.words[rest.distinct(ends)]
    largest = max((int(label) for label in labels if COUNT.fullmatch(label)), default=0)
    if len(counts) > 2:
        # The size of a matrix: rows, columns and entries.
        holds_all = max(counts[:2]) >= largest and min(counts[:2]) > 1
        is_square = counts[0] == counts[1] and len(rest) < lines <= counts[0] ** 2
        return None if holds_all and (lines == len(rest) or is_square) else False

    sides = sum(len(rest.distinct([column])) for column in ends)
    nodes_fit = nodes in (len(labels), largest + 1, sides)
    covers_all = nodes >= max(largest, len(labels))
    # Read as an edge, this row would hold a node well beyond all the others.
    if nodes_fit and covers_all and lines == len(rest) and lines > nodes + 1:
        return True
    lines_fit = lines in (len(rest), len(rest) / 2, len(rest) * 2)
    leaves_gap = max(counts) > largest + 2
    is_new = leaves_gap or min(counts) > largest > 0
    doubts = [
        lines_fit and (nodes_fit or covers_all) and nodes >= len(labels),
        leaves_gap and (nodes_fit or (covers_all and len(labels) >= max(largest, 10))),
        is_new and covers_all and lines > len(rest) and nodes / 2 <= lines <= nodes**2,
        leaves_gap and counts == [len(rest), len(labels)],
    ]
    return None if any(doubts) else False
