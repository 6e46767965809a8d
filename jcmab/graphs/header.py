"""Telling a title, column names or a line of counts from the first edge."""

import re

import numpy as np

from jcmab.graphs.cells import NUMBER, SPACES, Cells

_TAIL = re.compile(r"(node)?(source|src|from|origin|start|left)(node)?(id)?|(node|vertex|id)[1a]")
_HEAD = re.compile(
    r"(node)?(target|tgt|dst|dest|destination|to|end|sink|right)(node)?(id)?|(node|vertex|id)[2b]"
)
_WEIGHT = re.compile(r"(edge)?weights?")
_ROW_NUMBER = re.compile(r"|id|index|row|no|edge(id)?|unnamed0")
_MISSING = {"na", "n/a", "nan", "null", "none", "inf", "-inf", "-", "?", "#n/a"}
_COUNT = re.compile(r"[0-9]{1,18}")
_MAX_TITLE_ROWS = 10
_SAMPLE_ROWS = 1000
_REMEDY = "Pass header=True to skip it, or header=False to read it as an edge."


def split_header(cells: Cells, header: bool | None, ends: list[int]) -> tuple[list[str], Cells]:
    """The column names, if any, and the rows that are edges. `ends` are the node columns."""
    if header is False:
        return [], cells
    cells = cells.from_row(_count_title_rows(cells))
    first, rest = cells.row(0), cells.from_row(1)
    if header is None and not _is_header(cells, ends):
        return [], cells
    if not len(rest):
        raise cells.error(0, "is a header, and no edges follow it.")
    if len(first) < rest.widths().min() and not _has_known_names(first):
        # Fewer words than the edges have fields make a title, below which names may follow.
        return ([], rest) if all(map(_COUNT.fullmatch, first)) else split_header(rest, None, ends)
    if not any(NUMBER.fullmatch(word) for word in rest.row(0)) and _names_columns(rest, ends):
        raise rest.error(0, f"is a second header. Pass skip_lines={rest.lines[0] - 1}.")
    if all(_COUNT.fullmatch(word) for word in first):
        return [], rest
    may_be_title = header is None and cells.delimiter == SPACES and not _has_known_names(first)
    if may_be_title and _are_counts(rest, ends) is not False:
        raise rest.error(
            0,
            f"could be the counts of nodes and edges. Pass skip_lines={rest.lines[0]} to skip it, "
            "or header=True to read it as an edge.",
        )
    if (again := (rest.codes == cells.codes[0]).all(axis=1)).any():
        raise rest.error(int(again.argmax()), "repeats the header. Remove it.")
    return first, rest


def node_columns(names: list[str]) -> list[int]:
    """The columns named like source and target, or else the first two that can be nodes."""
    if _has_known_names(names):
        return [_matching(names, _TAIL)[0], _matching(names, _HEAD)[0]]
    others = {*_matching(names[:1], _ROW_NUMBER), *_matching(names, _WEIGHT)}
    rest = [column for column in range(len(names)) if column not in others]
    return rest[:2] if len(rest) >= 2 else [0, 1]


def weight_column(cells: Cells, names: list[str], ends: list[int]) -> int | None:
    """The column named weight, the only other column of numbers, or the third without names."""
    if not names:
        return 2 if max(ends) < 2 < cells.widths().max() else None
    if named := _matching(names, _WEIGHT):
        return named[0]
    others = [
        column
        for column in range(len(names))
        if column not in [*ends, *_matching(names, _ROW_NUMBER)]
        and any(re.match(r"\W*\d", word) for word in _sample(cells, column))
    ]
    return others[0] if len(others) == 1 else None


def _matching(names: list[str], pattern: re.Pattern[str]) -> list[int]:
    plain = (re.sub(r"[\W_]", "", name.lower()) for name in names)
    return [column for column, name in enumerate(plain) if pattern.fullmatch(name)]


def _has_known_names(row: list[str]) -> bool:
    if any(NUMBER.fullmatch(word) for word in row):
        return False
    return bool(_matching(row, _TAIL) and _matching(row, _HEAD))


def _sample(cells: Cells, column: int) -> list[str]:
    return [word for word in cells.words[cells.codes[:_SAMPLE_ROWS, column]] if word]


def _count_title_rows(cells: Cells) -> int:
    """Rows above known column names are a title, if they have too few fields to be edges."""
    for row in range(min(len(cells), _MAX_TITLE_ROWS)):
        if _has_known_names(cells.row(row)):
            return row
        if np.count_nonzero(cells.codes[row]) > 1:
            break
    return 0


def _recurs(cells: Cells, ends: list[int]) -> bool:
    """Whether a node of the first row occurs in another row that is no copy of it."""
    nodes = cells.codes[:, ends]
    return bool(np.isin(nodes[(nodes != nodes[0]).any(axis=1)], nodes[0]).any())


def _names_columns(cells: Cells, ends: list[int]) -> bool:
    """Whether a first row of words has known names, or stands above a column of numbers."""
    first, rest = cells.row(0), cells.from_row(1)
    above_numbers = any(
        word and word.lower() not in _MISSING and below and all(map(NUMBER.fullmatch, below))
        for column, word in enumerate(first)
        for below in [_sample(rest, column)]
    )
    return (above_numbers or _has_known_names(first)) and not _recurs(cells, ends)


def _is_header(cells: Cells, ends: list[int]) -> bool:
    first, rest = cells.row(0), cells.from_row(1)
    if not len(rest):
        if any(map(NUMBER.fullmatch, first)):
            return False
        raise cells.error(0, "looks like a header, and no edges follow. Else pass header=False.")
    if all(_COUNT.fullmatch(word) for word in first):
        if (are_counts := _are_counts(cells, ends)) is None:
            raise cells.error(0, f"could be the counts of nodes and edges, or an edge. {_REMEDY}")
        return are_counts
    if not any(NUMBER.fullmatch(word) for word in first):
        if _names_columns(cells, ends):
            return True
        has_words_above_numbers = len(first) > 2 and NUMBER.fullmatch(rest.row(0)[-1])
        if _has_known_names(first) or has_words_above_numbers or not _recurs(cells, ends):
            raise cells.error(0, f"could be a header or an edge. {_REMEDY}")
    elif not all(map(NUMBER.fullmatch, cells.words[cells.codes[0, ends]])) and all(
        map(NUMBER.fullmatch, cells.words[rest.distinct(ends)])
    ):
        raise cells.error(0, f"has a name where all other lines have numbers. {_REMEDY}")
    return False


def _are_counts(cells: Cells, ends: list[int]) -> bool | None:
    """Whether the first row counts the nodes and the lines that follow; None if in doubt."""
    if len(cells) < 2 or not all(map(_COUNT.fullmatch, cells.row(0))):
        return False
    counts, rest = [int(word) for word in cells.row(0)], cells.from_row(1)
    nodes, lines = counts[0], counts[-1]
    if len(counts) != len(rest.row(0)):
        return len(counts) > 1 and lines == len(rest) and len(counts) not in rest.widths()
    labels = cells.words[rest.distinct(ends)]
    largest = max((int(label) for label in labels if _COUNT.fullmatch(label)), default=0)
    if len(counts) > 2:
        like_matrix_size = lines == len(rest) and max(counts[:2]) >= largest and min(counts[:2]) > 1
        return None if like_matrix_size else False

    sides = sum(len(rest.distinct([column])) for column in ends)
    nodes_fit = nodes in (len(labels), largest + 1, sides)
    covers_all = nodes >= max(largest, len(labels))
    # Read as an edge, this row would hold a node well beyond all the others.
    if nodes_fit and covers_all and lines == len(rest) and lines > nodes + 1:
        return True
    # Files differ in whether they count each direction of an edge.
    lines_fit = lines in (len(rest), len(rest) / 2, len(rest) * 2)
    leaves_gap = max(counts) > largest + 2
    doubts = [
        lines_fit and (nodes_fit or covers_all) and nodes >= len(labels),
        leaves_gap and (nodes_fit or (covers_all and len(labels) >= max(largest, 10))),
        leaves_gap and counts == [len(rest), len(labels)],
    ]
    return None if any(doubts) else False
