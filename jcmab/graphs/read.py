"""Graphs from files."""

import bz2
import gzip
import lzma
import unicodedata
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int

from jcmab.core.errors import InputError
from jcmab.graphs.formats import matrix_market_banner
from jcmab.graphs.graph import Graph
from jcmab.graphs.options import Options

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MAX_CHARACTERS = 2**30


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
    if all are written as integers, and text otherwise. A file is read only if one edge on each
    line explains it, and if it has the size that it states. Where it can be read in two ways, the
    error names the line and the option that decides.

    Args:
        path: The file; one ending in .gz, .bz2 or .xz is decompressed.
        directed: Whether an edge leads only from its first node to its second. Needed unless the
            graph is bipartite or the file says so (KONECT, Matrix Market). True on a file that
            says it is undirected gives both directions.
        bipartite: Whether the two node columns are separate sets of nodes.
        weights: The name or number (from 0) of the weight column, or False for none. By default
            it is the third column; under a header, the one named weight, or else the only other
            column of numbers. Dates and times become weights only if they are named here.
        header: Whether the first line that is no comment holds names or counts and not an edge.
        columns: Names or numbers of the two node columns. By default they are those named like
            source and target, or else the first two, unless others are as likely.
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
    keywords = {name: value for name, value in locals().items() if name != "path"}
    return read_and_describe(path, **keywords)[0]


def read_and_describe(path: str | PathLike[str], **keywords: Any) -> tuple[Graph, str]:
    """What `read_graph` returns, and a sentence on its size, direction and columns."""
    # These import pandas and SciPy, which would slow the start of every other job.
    from jcmab.graphs.edge_list import parse_edge_list
    from jcmab.graphs.matrix_market import parse_matrix_market

    options = Options(**(read_graph.__kwdefaults__ or {}) | keywords)
    try:
        text = _read_text(Path(path), options.encoding, options.skip_lines)
        if banner := matrix_market_banner(text):
            graph, lines, columns = parse_matrix_market(text, banner, options)
        else:
            is_csv = ".csv" in Path(path).name.lower()
            graph, lines, columns = parse_edge_list(text, options, is_csv=is_csv)
        graph = _apply_options(graph, lines, options)
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    nodes = (
        f"{graph.num_left:,} + {graph.num_right:,}" if graph.bipartite else f"{graph.num_nodes:,}"
    )
    kind = "bipartite" if graph.bipartite else "directed" if graph.directed else "undirected"
    edges = f"{graph.num_edges:,} {kind} edge{'s' * (graph.num_edges > 1)}"
    if (count := int(np.count_nonzero(np.bincount(lines)))) != graph.num_edges:
        edges += f" from {count:,} line{'s' * (count > 1)}"
    return graph, f"{path}: {nodes} nodes, {edges}; {columns}"


def _apply_options(graph: Graph, lines: Int[np.ndarray, " arms"], options: Options) -> Graph:
    """Turn a graph with an edge for each of `lines` into the one that was asked for."""
    if options.weights not in (None, False) and graph.weights is None:
        raise InputError("it has no column that is clearly the weights. Name one in `weights`.")
    if options.bipartite is False:
        graph = graph.without_sides()
    if options.directed is False:
        graph = replace(graph, directed=False)
    if not options.loops and not graph.bipartite:
        keep = graph.edges[:, 0] != graph.edges[:, 1]
        graph, lines = _select(graph, keep), lines[keep]
    if options.merge != "keep":
        graph = _merge_parallel(graph, lines, options.merge)
    return graph.to_directed() if options.directed and not graph.bipartite else graph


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
