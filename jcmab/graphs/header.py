"""Telling a title, column names or a line of counts from the first edge."""

import numpy as np

from jcmab.graphs.cells import MISSING, NUMBER, SPACES, Cells
from jcmab.graphs.column_names import has_known_names
from jcmab.graphs.counts import are_counts, counts_fit_lines, first_row_counts, wrong_counts

_MAX_TITLE_ROWS = 10
_REMEDY = "Pass header=True to skip it, or header=False to read it as an edge."
_IF_AN_EDGE = "If it is an edge, put a header that names the source and the target above it."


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
    counts = first_row_counts(cells)
    if len(counts) in (2, 3) and not (_are_column_numbers(counts) or counts_fit_lines(cells)):
        raise wrong_counts(cells)
    if len(first) < rest.widths.min() and not has_known_names(first):
        # Fewer words than the edges have fields make a title, below which names may follow.
        return ([], rest) if counts else split_header(rest, None, ends)
    if not any(NUMBER.fullmatch(word) for word in rest.row(0)) and _names_columns(rest, ends):
        raise rest.error(0, f"is a second header. Pass skip_lines={rest.lines[0] - 1}.")
    if counts:
        return [], rest
    may_be_title = header is None and cells.delimiter == SPACES and not has_known_names(first)
    if may_be_title and are_counts(rest, ends) is not False:
        if not counts_fit_lines(rest):
            raise wrong_counts(rest, _IF_AN_EDGE)
        raise rest.error(
            0,
            f"could be the counts of nodes and edges. Pass skip_lines={rest.lines[0]} to skip it, "
            "or header=True to read it as an edge.",
        )
    if cells.delimiter == SPACES and len(first) > rest.width and not has_known_names(first[:2]):
        return [], rest  # More words than the edges have fields make a title too.
    if (again := (rest.codes == cells.codes[0]).all(axis=1)).any():
        raise rest.error(int(again.argmax()), "repeats the header. Remove it.")
    return first, rest


def _are_column_numbers(counts: list[int]) -> bool:
    """Whether a row is 0, 1, ..., which pandas writes above columns that have no names."""
    return counts == list(range(len(counts)))


def _count_title_rows(cells: Cells) -> int:
    """Rows above known column names are a title, if they have too few fields to be edges."""
    for row in range(min(len(cells), _MAX_TITLE_ROWS)):
        if has_known_names(cells.row(row)):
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
        word and word.lower() not in MISSING and below and all(map(NUMBER.fullmatch, below))
        for column, word in enumerate(first)
        for below in [rest.sample(column)]
    )
    return (above_numbers or has_known_names(first)) and not _recurs(cells, ends)


def _differs_from_columns(cells: Cells) -> bool:
    """Whether a first row of whole numbers stands above a column that holds none."""
    rest = cells.from_row(1)
    columns = (rest.sample(column) for column in range(len(cells.row(0))))
    return any(len(words) > 1 and not any(map(str.isdigit, words)) for words in columns)


def _is_header(cells: Cells, ends: list[int]) -> bool:
    first, rest = cells.row(0), cells.from_row(1)
    if not len(rest):
        if any(map(NUMBER.fullmatch, first)):
            return False
        raise cells.error(0, "looks like a header, and no edges follow. Else pass header=False.")
    if counts := first_row_counts(cells):
        if len(counts) > 1 and _are_column_numbers(counts) and _differs_from_columns(cells):
            raise cells.error(0, f"could be the numbers of the columns, or an edge. {_REMEDY}")
        if (is_counts := are_counts(cells, ends)) is not None:
            return is_counts
        if not counts_fit_lines(cells):
            raise wrong_counts(cells, _IF_AN_EDGE)
        raise cells.error(0, f"could be the counts of nodes and edges, or an edge. {_REMEDY}")
    if not first[0] and first[1:] == [str(column) for column in range(len(first) - 1)]:
        return True
    if not any(NUMBER.fullmatch(word) for word in first):
        if _names_columns(cells, ends):
            return True
        if not cells.codes[0, ends].all():
            raise cells.error(
                0, f"lacks a node. If it is a title, pass skip_lines={cells.lines[0]}."
            )
        has_words_above_numbers = len(first) > 2 and NUMBER.fullmatch(rest.row(0)[-1])
        if has_known_names(first) or has_words_above_numbers or not _recurs(cells, ends):
            raise cells.error(0, f"could be a header or an edge. {_REMEDY}")
    elif not all(map(NUMBER.fullmatch, cells.words[cells.codes[0, ends]])) and all(
        map(NUMBER.fullmatch, cells.words[rest.distinct(ends)])
    ):
        raise cells.error(0, f"has a name where all other lines have numbers. {_REMEDY}")
    return False
