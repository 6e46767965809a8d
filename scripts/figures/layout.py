"""The size and type that all figures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.titlepad": 8,
}
DPI = 150

_WIDTH, _ROW_HEIGHT = 10.5, 3.3


def panels(columns: int, rows: int = 1, **options: Any) -> tuple[Figure, list[Any]]:
    """A figure of the common width, and its axes row by row."""
    layout = ConstrainedLayoutEngine(wspace=0.07, hspace=0.06)
    figure = Figure(figsize=(_WIDTH, _ROW_HEIGHT * rows), layout=layout)
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def mark_evenly(ax: Axes) -> None:
    """Put every curve's markers at the same rounds, clear of both ends."""
    for line in ax.lines:
        rounds = np.asarray(line.get_xdata())
        line.set_markevery(np.searchsorted(rounds, rounds[-1] * np.linspace(0.2, 0.8, 4)))


def legend_on_top(ax: Any, room: float) -> None:
    """Heighten the y axis by the share `room`, and move the legend there."""
    scale = ax.yaxis.get_transform()
    if ax.get_yscale() == "linear":
        ax.set_ylim(bottom=0)
    low, high = scale.transform(ax.get_ylim())
    ax.set_ylim(scale.inverted().transform([low, high + room * (high - low)]))
    ax.get_legend().set_loc("upper left")
