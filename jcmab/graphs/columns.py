"""Choosing the columns of nodes and weights, and refusing where another choice is as likely."""

import re
from itertools import permutations

import numpy as np

from jcmab.core.errors import InputError, unknown_name
from jcmab.graphs.cells import MISSING, NUMBER, Cells
from jcmab.graphs.column_names import (
    DATE,
    HEAD,
    MEASURE,
    ROW_NUMBER,
    TAIL,
    WEIGHT,
    are_partners,
    has_known_names,
    matching,
)
from jcmab.graphs.options import Options

# From this many lines on, a column without repeats is unlikely to hold nodes.
_MANY_LINES = 8
# Years, days written as YYYYMMDD, and Unix times from 1990 to 2039 in s, ms, µs and ns.
_DATE_RANGES: list[tuple[float, float]] = [(1900, 2100), (19_000_101, 21_001_231)]
_DATE_RANGES += [(6.3e8 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]


def column_number(cells: Cells, names: list[str], column: int | str) -> int:
    """The number of a column that the user gave by name or number."""
    if isinstance(column, str):
        if not names:
            raise InputError(f"it has no header to name the column {column!r}. Give its number.")
        if column not in names:
            raise unknown_name("column", column, names)
        if names.count(column) > 1:
            raise InputError(f"several columns are named {column!r}. Give the number of one.")
        return names.index(column)
    if not isinstance(column, int | np.integer) or not 0 <= column < cells.width:
        raise InputError(f"it has no column {column!r}. Its {cells.width} columns count from 0.")
    return int(column)


def node_columns(cells: Cells, names: list[str], options: Options) -> list[int]:
    """The columns given, those named like source and target, or the first two that can be nodes."""
    if options.columns:
        return [column_number(cells, names, column) for column in options.columns]
    if has_known_names(names):
        return [_by_preference(names, TAIL)[0], _by_preference(names, HEAD)[0]]
    candidates = _candidates(cells, names)
    return candidates[:2] if len(candidates) > 1 else [0, 1]


def weight_column(cells: Cells, names: list[str], ends: list[int], options: Options) -> int | None:
    """The column given, named weight, alone in holding numbers, or else the third, if unnamed."""
    if options.weights is False:
        return None
    if options.weights is not None and options.weights is not True:
        if (column := column_number(cells, names, options.weights)) in ends:
            raise InputError(f"column {column} holds nodes, not weights. Columns count from 0.")
        return column
    if not names:
        return 2 if max(ends) < 2 < cells.width else None
    if named := [column for column in matching(names, WEIGHT) if column not in ends]:
        return named[0]
    others = [
        column
        for column in range(len(names))
        if column not in [*ends, *matching(names, ROW_NUMBER)] and _has_digits(cells, column)
    ]
    if len(others) != 1 or others[0] in matching(names, DATE):
        return None
    return None if others[0] < min(ends) and _numbers_lines(cells, others[0]) else others[0]


def check_node_columns(
    cells: Cells, names: list[str], ends: list[int], weights: int | None, options: Options
) -> None:
    """Refuse `ends`, which the user did not give, if other columns may hold the nodes."""
    if names:
        doubt = _doubt_with_names(cells, names, ends, weights, options)
    else:
        doubt = _doubt_without_names(cells, weights, options)
    if doubt:
        raise unclear_nodes(cells, names, doubt)


def unclear_nodes(cells: Cells, names: list[str], doubt: str) -> InputError:
    """The error that asks for `columns`. It suggests no pair, which would be a guess again."""
    choices = f"names from {', '.join(map(repr, names))}" if names else "numbers from 0"
    return cells.error(
        0,
        f"does not show which columns hold the nodes: {doubt}. If each line is one edge, pass "
        f"columns=(i, j) with two {choices}. A matrix or an adjacency list cannot be read.",
    )


def check_weights_are_not_times(cells: Cells, ends: list[int], column: int, name: str) -> None:
    """Refuse a column that the user did not give as the weights, if it may say when."""
    if matching([name], WEIGHT):
        return
    values = cells.numbers(column)
    low, high = values.min(), values.max()
    are_dates = any(first <= low and high <= last for first, last in _DATE_RANGES)
    # Round numbers of that size are capacities.
    are_dates = are_dates and bool((values % 10**6).any())
    if are_dates or matching([name], DATE) or _is_log_of_events(cells, ends, values):
        raise cells.error(
            0,
            f"may have a date or time in column {column}. Pass weights=False, or give that "
            "column's number as `weights` if it does hold the weights.",
        )


def _is_log_of_events(cells: Cells, ends: list[int], values: np.ndarray) -> bool:
    """Whether `values` never fall, and the same edge occurs with several of them."""
    if len(cells) < _MANY_LINES or not (np.diff(values) >= 0).all() or values[0] == values[-1]:
        return False
    edges = cells.codes[:, ends]
    return len(np.unique(edges, axis=0)) < len(np.unique(np.c_[edges, values], axis=0))


def _by_preference(names: list[str], pattern: re.Pattern[str]) -> list[int]:
    """The columns that fit `pattern`. Start and end may be times, so they count only alone."""
    found = matching(names, pattern)
    return [column for column in found if names[column].lower() not in ("start", "end")] or found


def _candidates(cells: Cells, names: list[str]) -> list[int]:
    """The named columns that are not row numbers, weights or trailing dates."""
    dates = [column for column in matching(names, DATE) if column > 1]
    columns = [c for c in range(len(names)) if c not in [*dates, *matching(names, WEIGHT)]]
    while len(columns) > 2 and columns[0] in matching(names, ROW_NUMBER):
        # A column named id may hold nodes, and an unnamed one the labels of a matrix's rows.
        is_index = names[columns[0]].lower() != "id" and _are_whole(cells, columns[0])
        if not (
            is_index or are_partners(names, *columns[1:3]) or _share_names(cells, *columns[1:3])
        ):
            break
        columns.pop(0)
    return columns


def _doubt_with_names(
    cells: Cells, names: list[str], ends: list[int], weights: int | None, options: Options
) -> str | None:
    candidates = _candidates(cells, names)
    others = [
        c for c in candidates if c not in ends and not (c == weights and options.names_weights)
    ]
    pairs = [pair for pair in permutations(others, 2) if are_partners(names, *pair)]
    if has_known_names(names):
        if len(_by_preference(names, TAIL)) > 1 or len(_by_preference(names, HEAD)) > 1:
            return None if ends == candidates[:2] else "several are named like source or target"
        before = [column for column in others if column < min(ends)]
        tail = names[ends[0]].lower()
        has_rival = len(before) > 1 and (pairs or _share_names(cells, *before[-2:]))
        if (tail == "start" and len(before) > 1) or (tail == "from" and has_rival):
            return f"{names[ends[0]]!r} and {names[ends[1]]!r} may be times"
        return None
    if measures := [column for column in matching(names, MEASURE) if column in ends]:
        return f"{names[measures[0]]!r} is an unlikely name for one"
    if are_partners(names, *ends) or len(names) == 2:
        return None
    for first, second in permutations([*ends, *others], 2):
        if are_partners(names, first, second) and not _share_names(cells, *ends):
            return f"{names[first]!r} and {names[second]!r} are named as a pair"
    if others and any(
        not names[c] or names[c].isdigit() or matching([names[c]], DATE) for c in ends
    ):
        return f"{names[ends[0]]!r} and {names[ends[1]]!r} are unlikely names for them"
    if others and (doubt := _doubt_from_values(cells, ends[0], ends[1], others[0], options)):
        return doubt
    unused = [column for column in others if column != weights]
    if all(_are_whole(cells, column) for column in ends) and _overlap(cells, *ends):
        # Beside numbered nodes, a column of words holds remarks.
        unused = [column for column in unused if _has_digits(cells, column)]
    # Where no weights are read, one column may be weights that are not wanted.
    if len(unused) > (weights is None) and not _share_names(cells, *ends):
        return f"the column {names[unused[0]]!r} would be left over"
    return _doubt_from_fractions(cells, ends)


def _doubt_without_names(cells: Cells, weights: int | None, options: Options) -> str | None:
    is_third_declared = weights == 2 and options.names_weights
    if cells.width > 4 or (cells.width == 4 and options.weights in (None, True)):
        return f"it has {cells.width} fields and no header"
    if cells.width > 2 and not is_third_declared:
        if doubt := _doubt_from_values(cells, 0, 1, 2, options):
            return doubt
        if weights == 2 and not _has_digits(cells, 2):
            return "its third field is not a weight"
    return _doubt_from_fractions(cells, [0, 1])


def _doubt_from_values(
    cells: Cells, first: int, second: int, third: int, options: Options
) -> str | None:
    """Why `third` may hold nodes in the place of `first` or `second`."""
    if _share_names(cells, first, third) or _share_names(cells, second, third):
        return f"column {third} holds names of nodes too"
    is_whole = _are_whole(cells, third)
    if not is_whole and _has_digits(cells, third):
        return None
    # In a path, the second column counts up beside the first. If the third does too, either
    # pair may be the path.
    if _numbers_lines(cells, first) and (
        not _follows(cells, first, second) or _follows(cells, second, third)
    ):
        return f"column {first} may number the lines"
    if not is_whole or options.bipartite:
        return None
    chosen = _overlap(cells, first, second)
    rival = max(_overlap(cells, first, third), _overlap(cells, second, third))
    if chosen:
        is_likelier = len(cells) >= _MANY_LINES and chosen < 1 / 3 < 2 / 3 < rival
    else:
        are_alike = _are_whole(cells, first) == _are_whole(cells, second)
        is_likelier = not are_alike or (len(cells) > 2 and rival >= 1 / 2)
    return f"column {third} looks more like nodes than one of the others" if is_likelier else None


def _doubt_from_fractions(cells: Cells, ends: list[int]) -> str | None:
    for column in ends:
        words = cells.sample(column)
        has_fractions = all(map(NUMBER.fullmatch, words)) and any(
            re.fullmatch(r"[-+]?\d*\.\d*[1-9]\d*|.*[eE]-0*[1-9]\d*", word) and float(word) % 1
            for word in words
            if "," not in word and word.count(".") < 2
        )
        # Ids such as 704.0001 recur in both columns of a plain list of pairs.
        if has_fractions and (cells.width > 2 or not _overlap(cells, *ends)):
            return f"column {column} holds fractions"
    return None


def _has_digits(cells: Cells, column: int) -> bool:
    return any(re.match(r"\W*\d", word) for word in cells.sample(column))


def _are_whole(cells: Cells, column: int) -> bool:
    values = cells.first_rows().numbers(column)
    return bool((values == np.floor(values)).all())


def _overlap(cells: Cells, first: int, second: int) -> float:
    """The share of the words of two columns that occur in both."""
    both = np.intersect1d(cells.distinct([first]), cells.distinct([second]), assume_unique=True)
    return len(both) / len(cells.distinct([first, second]))


def _share_names(cells: Cells, first: int, second: int) -> bool:
    """Whether a word that is no number occurs in both columns."""
    both = np.intersect1d(cells.distinct([first]), cells.distinct([second]), assume_unique=True)
    words = (word for word in cells.words[both] if word and word.lower() not in MISSING)
    return not all(map(NUMBER.fullmatch, words))


def _numbers_lines(cells: Cells, column: int) -> bool:
    """Whether a column has a whole number of its own for each line, as an index does."""
    if len(cells) < 2 or len(cells.distinct([column])) < len(cells):
        return False
    if len(cells) >= _MANY_LINES:
        return _are_whole(cells, column)
    values = cells.numbers(column)
    values = np.sort(values) if len(cells) > 3 else values
    return len(cells) > 2 and bool((np.diff(values) == 1).all())


def _follows(cells: Cells, first: int, second: int) -> bool:
    """Whether each row's `second` is the next row's `first`, as along a path."""
    return bool((cells.codes[:-1, second] == cells.codes[1:, first]).all())
