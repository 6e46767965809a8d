"""Graphs from files."""

import bz2
import gzip
import lzma
import re
import unicodedata
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int

from jcmab.core.errors import InputError, unknown_name
from jcmab.graphs.graph import Graph

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MERGES = ("equal", "first", "min", "max", "mean", "sum", "keep")
_MAX_CHARACTERS = 2**30
_KONECT = re.compile(r"\s*%[ \t]*(sym|asym|bip)[ \t]+\w+[ \t]*\n")
_MATRIX_MARKET = re.compile(r"\s*%%?MatrixMarket")


def read_graph(
    path: str | PathLike[str],
    *,
    directed: bool | None = None,
    bipartite: bool | None = None,
    weights: int | str | bool | None = None,
    header: bool | None = None,
    columns: Sequence[int | str] | None = None,
    merge: str = "equal",
    loops: bool = True,
    delimiter: str | None = None,
    decimal: str = ".",
    comments: str = "#%",
    skip_lines: int = 0,
    encoding: str = "utf-8-sig",
) -> Graph:
    """Read an edge list (SNAP, KONECT, CSV) or a Matrix Market file.

    Arms are in the order of the file and nodes in the order of their labels, which are integers
    if all are written as integers, and text otherwise. Where a line can be read in two ways, the
    error names it and the option that decides.

    Args:
        path: The file; one ending in .gz, .bz2 or .xz is decompressed.
        directed: Whether an edge leads only from its first node to its second. Needed unless the
            graph is bipartite or the file says so (KONECT, Matrix Market). True on a file that
            says it is undirected gives both directions.
        bipartite: Whether the two node columns are separate sets of nodes.
        weights: The name or number (from 0) of the weight column, or False for none. By default
            it is the third column; under a header, the one named weight, or else the only other
            column of numbers.
        header: Whether the first line that is no comment holds names or counts and not an edge.
        columns: Names or numbers of the two node columns. By default they are those named like
            source and target, or else the first two.
        merge: What becomes of lines that join the same nodes (in either order, if undirected).
            They are one arm, whose weights must be "equal" or are combined by "first", "min",
            "max", "mean" or "sum". With "keep", each line is an arm.
        loops: Whether to keep edges from a node to itself. Their nodes stay in any case.
        delimiter: One character; a space means any run of spaces and tabs. By default it is found
            among tab, semicolon, comma, bar and space.
        decimal: The decimal mark of the weights.
        comments: The characters that start a comment line.
        skip_lines: The number of lines to pass over at the top.
        encoding: The text encoding.
    """
    # These import pandas and SciPy, which would slow the start of every other job.
    from jcmab.graphs.cells import blank_comments, split_cells
    from jcmab.graphs.edge_list import parse_edge_list
    from jcmab.graphs.matrix_market import parse_matrix_market

    _check_flags(directed=directed, bipartite=bipartite, header=header, loops=loops)
    _check_layout(columns, delimiter, decimal, skip_lines)
    if merge not in _MERGES:
        raise unknown_name("merge rule", merge, _MERGES)
    try:
        text = _read_text(Path(path), encoding, skip_lines)
        if _MATRIX_MARKET.match(text):
            graph, lines = parse_matrix_market(
                text, bipartite=bipartite, weighted=weights is not False, decimal=decimal
            )
        else:
            kind = konect[1] if (konect := _KONECT.match(text)) else None
            if kind is None and directed is None and not bipartite:
                raise InputError(
                    "the file does not say whether its edges have a direction. Pass "
                    "directed=True, directed=False or bipartite=True."
                )
            uncommented = blank_comments(text, comments)
            graph, lines = parse_edge_list(
                split_cells(uncommented, delimiter, is_csv=".csv" in Path(path).name.lower()),
                directed=kind == "asym" if kind else bool(directed),
                bipartite=kind == "bip" or bool(bipartite),
                header=False if kind and header is None else header,
                columns=columns,
                weights=weights,
                decimal=decimal,
            )
            _check_no_edge_was_a_comment(graph, text, comments)
        if weights not in (None, False) and graph.weights is None:
            raise InputError("it has no column that is clearly the weights. Name one in `weights`.")
        if bipartite is False:
            graph = graph.without_sides()
        if directed is False:
            graph = replace(graph, directed=False)
        if not loops and not graph.bipartite:
            keep = graph.edges[:, 0] != graph.edges[:, 1]
            graph, lines = _select(graph, keep), lines[keep]
        if merge != "keep":
            graph = _merge_parallel(graph, lines, merge)
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    return graph.to_directed() if directed and not graph.bipartite else graph


def _check_flags(**flags: object) -> None:
    for name, value in flags.items():
        if value is not None and not isinstance(value, bool):
            raise InputError(f"`{name}` must be True or False, not {value!r}.")


def _check_layout(columns: object, delimiter: object, decimal: object, skip_lines: object) -> None:
    if columns is not None and not (
        isinstance(columns, list | tuple) and len(columns) == 2 and columns[0] != columns[1]
    ):
        raise InputError(f"`columns` must be two different names or numbers, not {columns!r}.")
    if delimiter is not None and not re.fullmatch(r"[\t -!#-~]", str(delimiter)):
        raise InputError(f"`delimiter` must be one ASCII character, not {delimiter!r}.")
    if decimal not in (".", ","):
        raise InputError(f"`decimal` must be '.' or ',', not {decimal!r}.")
    if not isinstance(skip_lines, int) or skip_lines < 0:
        raise InputError(f"`skip_lines` must be an integer from 0, not {skip_lines!r}.")


def _read_text(path: Path, encoding: str, skip_lines: int) -> str:
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as file:
            text = file.read(_MAX_CHARACTERS + 1)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{error}. Save it as UTF-8 text, or pass its encoding=...") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{getattr(error, 'strerror', None) or error}.") from None
    if len(text) > _MAX_CHARACTERS:
        raise InputError("it holds over 1 GiB of text. Load it yourself and pass the edge array.")
    if "\0" in text:
        raise InputError(
            "it is not plain text. Unpack it if it is an archive, or pass encoding=..."
        )
    if skip_lines:
        *skipped, rest = text.split("\n", skip_lines)
        text = "\n" * len(skipped) + rest * (len(skipped) == skip_lines)
    # An accent can be stored in two ways, which must not make two nodes.
    return unicodedata.normalize("NFC", text)


def _check_no_edge_was_a_comment(graph: Graph, text: str, comments: str) -> None:
    """With nodes such as hashtags, a line that starts with one is an edge."""
    if graph.labels.dtype != object:
        return
    for marker in {str(label)[0] for label in graph.labels}.intersection(comments):
        if found := re.search(rf"^[ \t]*{re.escape(marker)}", text, flags=re.MULTILINE):
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(
                f"line {line} could be a comment or an edge, as some nodes start with {marker!r}. "
                "Pass comments='' to read such lines as edges."
            )


def _select(graph: Graph, rows: np.ndarray) -> Graph:
    weights = None if graph.weights is None else graph.weights[rows]
    return replace(graph, edges=graph.edges[rows], weights=weights)


def _merge_parallel(graph: Graph, lines: Int[np.ndarray, " arms"], merge: str) -> Graph:
    """One arm for each pair of nodes, in the place and direction of its first line."""
    import pandas as pd

    pairs = graph.edges if graph.directed or graph.bipartite else np.sort(graph.edges, axis=1)
    arm, _ = pd.factorize(pairs[:, 0] * graph.num_nodes + pairs[:, 1])
    first = np.unique(arm, return_index=True)[1]
    merged = _select(graph, first)
    if graph.weights is None:
        return merged
    if merge != "equal":
        return replace(merged, weights=np.array(pd.Series(graph.weights).groupby(arm).agg(merge)))
    if (differs := graph.weights != graph.weights[first[arm]]).any():
        later = differs.argmax()
        earlier = first[arm[later]]
        raise InputError(
            f"line {lines[earlier]} and line {lines[later]} join the same nodes with the weights "
            f"{graph.weights[earlier]} and {graph.weights[later]}. Pass merge='min', 'max', "
            "'mean', 'sum' or 'first' for one arm, merge='keep' for an arm per line, or "
            "weights=False."
        )
    return merged
