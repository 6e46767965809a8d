"""Edge lists: SNAP, KONECT and CSV."""

import re
import unicodedata
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jcmab.core.errors import InputError
from jcmab.graphs import columns
from jcmab.graphs.adjacency import refuse_adjacency
from jcmab.graphs.cells import MISSING, NUMBER, SHEET_ERROR, SPACES, Cells, split_cells, split_line
from jcmab.graphs.column_names import has_known_names
from jcmab.graphs.comments import blank_comments, refuse_edges_among_comments, top_comments
from jcmab.graphs.counts import check_commented_counts
from jcmab.graphs.formats import refuse_other_formats, refuse_trivial_graph_format
from jcmab.graphs.graph import Graph
from jcmab.graphs.header import split_header
from jcmab.graphs.konect import konect_kinds, konect_options, refuse_removals
from jcmab.graphs.options import Options

# "007" stays a name, so that it is not merged with 7, and so does "7.000", which may be 7000.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FLOAT = re.compile(r"-?(0|[1-9]\d{0,14})\.(0|00|0{4,})|-?\d(\.\d+)?[eE]\+(0\d|1[0-4])")
_NOT_A_NODE = re.compile(
    rf"((grand )?totals?|sum|count):?|n/?a|nan|inf|null|none|#({SHEET_ERROR})|[-?]+", re.I
)
_MAX_HEADING_ROWS = 3
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+(\.\d+)?")


class Parsed(NamedTuple):
    """A graph with an edge for each line, the numbers of these lines, and the columns in words."""

    graph: Graph
    lines: Int[np.ndarray, " arms"]
    columns: str


def parse_edge_list(text: str, options: Options, *, is_csv: bool) -> Parsed:
    """Read `text` as one edge on each line, or refuse it if it may be something else."""
    uncommented = blank_comments(text, options.comments)
    refuse_other_formats(uncommented)
    refuse_trivial_graph_format(text)
    konect = konect_kinds(text)
    if not konect and options.directed is None and not options.bipartite:
        raise InputError(
            "the file does not say whether its edges have a direction. Pass "
            "directed=True, directed=False or bipartite=True."
        )
    cells = split_cells(uncommented, options.delimiter, is_csv=is_csv)
    comments = top_comments(text, options.comments, cells)
    refuse_removals(cells, is_dynamic=konect is not None and konect[1] == "dynamic")
    if konect:
        options = konect_options(cells, options, *konect)
    else:
        refuse_edges_among_comments(text, options.comments, cells)
        _refuse_split_names(cells)
        cells = _without_networkx_attributes(cells, options)
        refuse_adjacency(cells, options)
    parsed = _parse_cells(cells, options, _commented_names(comments, cells))
    check_commented_counts(comments, parsed.graph, is_konect=bool(konect))
    return parsed


def _parse_cells(cells: Cells, options: Options, commented_names: list[str]) -> Parsed:
    header, asked = options.header, options.columns or (0, 1)
    if header is None and any(isinstance(column, str) for column in [*asked, options.weights]):
        header = True
    if any(isinstance(column, str) for column in asked):
        asked = (0, 1)
    if cells.codes.shape[1] < 2 or cells.width < 2:
        raise cells.error(0, "has one field, but an edge has two nodes. Pass delimiter=...")
    names, cells = split_header(cells, header, [columns.column_number(cells, [], c) for c in asked])
    ends = columns.node_columns(cells, names, options)
    _check_rows(cells, names, ends)
    weights = columns.weight_column(cells, names, ends, options)
    if not options.columns:
        if not names and columns.node_columns(cells, commented_names, options) != ends:
            raise columns.unclear_nodes(cells, [], f"a comment names them {commented_names}")
        columns.check_node_columns(cells, names, ends, weights, options)
    if weights is not None and not options.names_weights:
        name = "".join((names or commented_names)[weights : weights + 1])
        columns.check_weights_are_not_times(cells, ends, weights, name)
        _refuse_thousands_points(cells, weights)

    bipartite = bool(options.bipartite)
    sides = [_number_nodes(cells, side) for side in ([ends[:1], ends[1:]] if bipartite else [ends])]
    labels = [labels for _, labels in sides]
    graph = Graph(
        edges=np.concatenate([numbers for numbers, _ in sides], axis=1),
        labels=np.concatenate(labels),
        directed=bool(options.directed) and not bipartite,
        weights=None if weights is None else parse_weights(cells, weights, options.decimal),
        num_left=len(labels[0]) if bipartite else None,
    )
    return Parsed(graph, cells.lines, _describe_columns(names, cells.width, ends, weights))


def parse_weights(cells: Cells, column: int, decimal: str) -> Float[np.ndarray, " arms"]:
    weights = cells.numbers(column, decimal)
    if (wrong := ~np.isfinite(weights)).any():
        row = int(wrong.argmax())
        word = cells.words[cells.codes[row, column]]
        is_heading = row < _MAX_HEADING_ROWS and not any(map(NUMBER.fullmatch, cells.row(row)))
        if is_heading and word.isalpha() and word.lower() not in MISSING and not wrong[-1]:
            raise cells.error(row, "has a word for a weight. Remove it if it is a heading.")
        # Between commas, a quoted 1,200 is a spreadsheet's way to write 1200.
        may_be_decimal = "," in word and not (cells.delimiter == "," and _THOUSANDS.fullmatch(word))
        hint = "decimal=',' if the comma is a decimal mark, or " if may_be_decimal else ""
        raise cells.error(
            row,
            f"has the weight {word!r}, which is not a finite number. Correct it, or pass "
            f"{hint}weights=False to read no weights.",
        )
    return weights


def _refuse_thousands_points(cells: Cells, column: int) -> None:
    """Spreadsheets that separate cells with semicolons write 1200 as 1.200, beside plain 7."""
    if cells.delimiter != ";":
        return
    codes = cells.distinct([column])
    others = [code for code in codes if not cells.words[code].isdigit()]
    if 0 < len(others) < len(codes) and all(
        "." in word and _THOUSANDS.fullmatch(word) for word in cells.words[others]
    ):
        raise cells.error(
            int((cells.codes[:, column] == others[0]).argmax()),
            "has a weight whose point may mark thousands. If so, remove it. If it is a decimal "
            "point, give that column's number as `weights`.",
        )


def _commented_names(comments: dict[int, str], cells: Cells) -> list[str]:
    """The names of the columns in the last comment at the top, where SNAP and NumPy put them."""
    names = split_line([" ", *comments.values()][-1].strip(), cells.delimiter)
    return names if has_known_names(names) and len(names) == len(cells.row(0)) else []


def _refuse_split_names(cells: Cells) -> None:
    """Refuse names such as (0, 1) that were split at a delimiter inside their brackets."""
    sample = cells.first_rows()
    # Brackets in a title or a header are no part of a node's name.
    for row in range(min(1, len(sample) - 1), len(sample)):
        words = sample.words[sample.codes[row]].tolist()
        depths = [sum(map(word.count, "([")) - sum(map(word.count, ")]")) for word in words]
        if max(depths[:2]) > 0 > min(depths[1:], default=0):
            raise cells.error(
                row,
                "is split inside brackets. Put each name in double quotes, or separate the names "
                "with tabs.",
            )


def _without_networkx_attributes(cells: Cells, options: Options) -> Cells:
    """Drop the dictionary that `networkx.write_edgelist` puts after each pair of nodes."""
    rows = [cells.row(0), cells.row(len(cells) - 1)]
    if options.columns or not all(
        len(row) > 2 and row[2].startswith("{") and row[-1].endswith("}") for row in rows
    ):
        return cells
    opens = [code for code in cells.distinct([2]) if cells.words[code].startswith("{")]
    if not np.isin(cells.codes[:, 2], opens).all():
        return cells
    if options.weights is not False:
        raise cells.error(
            0,
            "ends in NetworkX's attributes. Pass weights=False to read the edges alone, or save "
            "the graph with networkx.write_weighted_edgelist.",
        )
    return replace(cells, codes=cells.codes[:, :2])


def _describe_columns(names: list[str], width: int, ends: list[int], weights: int | None) -> str:
    shown = [repr(name) for name in names] or [str(column) for column in range(width)]
    text = f"nodes from columns {shown[ends[0]]} and {shown[ends[1]]}, "
    text += "no weights" if weights is None else f"weights from column {shown[weights]}"
    unused = [name for column, name in enumerate(shown) if column not in [*ends, weights]]
    return text + (f"; columns not used: {', '.join(unused)}" if unused else "")


def _check_rows(cells: Cells, names: list[str], ends: list[int]) -> None:
    widths = cells.widths
    usual = int(np.bincount(widths[widths > 1], minlength=3).argmax())
    if names and len(names) < usual:
        raise cells.error(
            0, f"has {usual} fields, but the header names {len(names)}. Name every column."
        )
    if cells.delimiter == SPACES:
        uneven = widths != usual
    else:
        # Empty cells at the end of a line are common in spreadsheets.
        usual = len(names) or usual
        uneven = widths > usual
    incomplete = (cells.codes[:, ends] == 0).any(axis=1)
    if (wrong := uneven | incomplete).any():
        row = int(wrong.argmax())
        problem = "lacks a node" if incomplete[row] else f"has {widths[row]} fields, not {usual}"
        remedy = "Give one edge on each line, and quote names that hold the delimiter."
        if row == 0 and not names and _is_title(cells, wrong):
            remedy = f"If it is a title, pass skip_lines={cells.lines[0]}."
        raise cells.error(row, f"{problem}. {remedy}")
    for column in ends:
        words = cells.sample(column)
        if len(words) > 1 and all(word[-1] in ",;:" for word in words):
            raise cells.error(0, f"has {words[0][-1]!r} after a node, like all lines. Remove it.")


def _is_title(cells: Cells, wrong: np.ndarray) -> bool:
    """Whether the first row is unlike an edge, and all `wrong` rows stand at the top."""
    count, first = int(wrong.sum()), cells.row(0)
    if not wrong[:count].all() or 2 * count > len(cells):
        return False
    words = [code for code in cells.codes[0] if code and not NUMBER.fullmatch(cells.words[code])]
    return len(first) == 1 or (bool(words) and not np.isin(cells.codes[count:], words).any())


def _is_stray(name: str) -> bool:
    """Whether `name` is a total, a missing value, or a number in digits such as full-width ones."""
    is_number = not name.isascii() and unicodedata.normalize("NFKC", name).isdigit()
    return is_number or bool(_NOT_A_NODE.fullmatch(name))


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
    elif len(names) < len(labels) and all(map(_is_stray, names)):
        row = (cells.words[cells.codes[:, columns]] == names[0]).any(axis=1).argmax()
        raise cells.error(int(row), f"has {names[0]!r} among numbered nodes. Correct or remove it.")
    if "{}" in names:
        row = (cells.words[cells.codes[:, columns]] == "{}").any(axis=1).argmax()
        raise cells.error(int(row), "has NetworkX's attributes for a node. Give both nodes.")
    labels, positions = np.unique(labels, return_inverse=True)
    number = np.zeros(len(cells.words), dtype=np.int64)
    number[used] = positions
    return number[cells.codes[:, columns]], labels
