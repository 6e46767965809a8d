"""Matrix Market files as adjacency matrices."""

import io

import numpy as np
from scipy.io import mminfo

from jcmab.core.errors import InputError
from jcmab.graphs.cells import SPACES, split_cells
from jcmab.graphs.comments import blank_comments
from jcmab.graphs.edge_list import Parsed, parse_weights
from jcmab.graphs.graph import Graph, node_limit
from jcmab.graphs.options import Options


def parse_matrix_market(text: str, banner: str, options: Options) -> Parsed:
    """A graph with an edge for each entry.

    The entries are read as cells and not by `scipy.io.mmread`, which takes "0,5" for 0.
    """
    cells = split_cells(blank_comments(text, "%#"), SPACES)
    try:
        rows, columns, entries, layout, field, symmetry = mminfo(
            io.BytesIO(f"{banner}\n{' '.join(cells.row(0))}\n".encode())
        )
    except (ValueError, OverflowError):
        raise cells.error(0, f"must be the size of the matrix that {banner!r} declares.") from None
    if layout != "coordinate" or field == "complex" or symmetry not in ("general", "symmetric"):
        raise InputError(
            f"its matrix is '{layout} {field} {symmetry}', but a graph's must be in coordinate "
            "form, not complex, and general or symmetric. Save it as a real sparse matrix."
        )
    if entries != len(cells) - 1 or not entries:
        raise cells.error(
            0, f"declares {entries} entries, and {len(cells) - 1} lines follow. Get the whole file."
        )
    if max(rows, columns) > node_limit(entries):
        raise cells.error(0, f"declares over {node_limit(entries):,} nodes. Use an edge list.")
    if rows != columns and symmetry == "symmetric":
        raise cells.error(0, "must be square, as the matrix is declared symmetric.")

    cells = cells.from_row(1)
    ends = np.stack([cells.numbers(0), cells.numbers(1)], axis=1)
    width = 2 if field == "pattern" else 3
    inside = ((ends >= 1) & (ends <= [rows, columns]) & (ends == np.floor(ends))).all(axis=1)
    if (wrong := ~inside | (cells.widths != width)).any():
        raise cells.error(
            int(wrong.argmax()),
            f"must have {width} fields, with a row from 1 to {rows} and a column from 1 to "
            f"{columns}.",
        )
    edges, lines = ends.astype(np.int64) - 1, cells.lines
    is_weighted = options.weights is not False and width == 3
    weights = parse_weights(cells, 2, options.decimal) if is_weighted else None
    columns_read = "nodes from the matrix's rows and columns, " + (
        "weights from its entries" if is_weighted else "no weights"
    )
    labels = np.arange(1, rows + 1)
    if rows == columns and not options.bipartite:
        directed = symmetry == "general"
        graph = Graph(edges=edges, labels=labels, directed=directed, weights=weights)
        return Parsed(graph, lines, columns_read)
    if symmetry == "symmetric":
        mirrored = edges[:, 0] != edges[:, 1]
        edges, lines = np.r_[edges, edges[mirrored, ::-1]], np.r_[lines, lines[mirrored]]
        weights = None if weights is None else np.r_[weights, weights[mirrored]]
    labels = np.r_[labels, 1 : columns + 1]
    graph = Graph(edges=edges, labels=labels, directed=False, weights=weights, num_left=rows)
    return Parsed(graph, lines, columns_read)
