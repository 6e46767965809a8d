"""Axes: making, scaling, labelling and saving them. No global setting is changed."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import FuncFormatter, MaxNLocator, ScalarFormatter

from jcmab.core.errors import InputError
from jcmab.storage.atomic import write_atomically
from jcmab.tables.samples import caveats

# Users' labels are shown as they are, whatever dollar signs they hold.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_QUANTITIES = {
    "regret": "Regret",
    "approx_regret": "(α, β)-regret",
    "positive_regret": "Positive α-regret",
    "reward": "Expected reward",
    "realised_reward": "Realised reward",
}
# Without dates, saving the same figure again gives the same bytes.
_METADATA: dict[str, dict[str, Any]] = {
    ".png": {},
    ".pdf": {"CreationDate": None},
    ".svg": {"Date": None},
}
_LEGEND_ROWS_INSIDE = 7
_LEGEND_ROWS = 16
_OWN_FIGURE = "jcmab"
_WIDTH = 5.2


def save(figure: Axes | Figure, path: str | PathLike[str], *, dpi: int = 300) -> None:
    """Write a figure, or the figure of some axes, as PNG, PDF or SVG, by the suffix of `path`.

    A PDF embeds TrueType fonts, as publishers ask, and an SVG holds its letters as outlines.
    """
    options = {"dpi": dpi, "bbox_inches": "tight", "metadata": _METADATA[checked_suffix(path)]}
    whole: Any = figure.figure
    with matplotlib.rc_context(
        {"pdf.fonttype": 42, "svg.fonttype": "path", "svg.hashsalt": "jcmab"}
    ):
        write_atomically(path, lambda draft: whole.figure.savefig(draft, **options))


def checked_suffix(path: str | PathLike[str]) -> str:
    """The suffix of `path`, if `save` can write that format."""
    suffix = Path(path).suffix.lower()
    if suffix not in _METADATA:
        raise InputError(f"Cannot save a figure as {path}. End the name in .png, .pdf or .svg.")
    return suffix


def prepare(ax: Axes | None, grid: Literal["x", "y"] = "y", height: float = 3.5) -> Axes:
    if ax is None:
        # Imported late, as pyplot chooses a backend and keeps every figure that it makes.
        import matplotlib.pyplot as plt

        figure, ax = plt.subplots(figsize=(_WIDTH, height), layout="constrained")
        figure.set_gid(_OWN_FIGURE)
    if not isinstance(ax, Axes):
        raise InputError(f"`ax` must be Matplotlib axes, not {ax!r}. Give other options by name.")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, color="0.9", linewidth=0.6)
    ax.set_axisbelow(True)
    values = ax.xaxis if grid == "x" else ax.yaxis
    if type(values.get_major_formatter()) is ScalarFormatter and values.isDefault_majfmt:
        values.set_major_formatter(Thousands())
    return ax


def quantity(result: xr.Dataset, variable: str, round: int | None = None) -> str:
    """The axis label of `variable`."""
    label = _QUANTITIES.get(variable, variable) + ("" if round is None else f" at round {round:,}")
    note = caveats(result, variable)
    return f"{label}\n({note})" if note else label


def count_ticks(ax: Axes) -> None:
    """Whole numbers along a linear x axis, few enough for long ones to fit."""
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
    if max(map(abs, ax.get_xlim())) < 1e6:
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    else:
        ax.ticklabel_format(axis="x", useMathText=True)


class Thousands(ScalarFormatter):
    """Matplotlib's labels for a linear axis, with commas in long numbers."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return re.sub(r"(?<![\d.])\d{4,}", lambda n: f"{int(n[0]):,}", super().__call__(x, pos))


def logarithmic(ax: Axes, axis: Literal["x", "y"], series: Sequence[np.ndarray]) -> None:
    """A log scale, or a symmetric one where that would hide negative values or a whole series."""
    series = [values[np.isfinite(values)] for values in series]
    sizes = np.abs(np.concatenate(series))
    smallest = sizes[sizes > 0].min() if sizes.any() else 1.0
    if all(values.min() >= 0 and values.max() > 0 for values in series if values.size):
        getattr(ax, f"set_{axis}scale")("log")
        ax.autoscale(axis=axis)
        # A band that reaches down to zero must not stretch the axis.
        limits = getattr(ax, f"get_{axis}lim")()
        ax.set(**{f"{axis}lim": (max(limits[0], smallest / 2), limits[1])})
    else:
        linear = 10 ** np.floor(np.log10(max(smallest, sizes.max() * 1e-5)))
        getattr(ax, f"set_{axis}scale")("symlog", linthresh=linear)
        ax.autoscale(axis=axis)


def legend(ax: Axes, caption: str | None = None, *, outside: bool = False) -> None:
    """A legend of all that is labelled in `ax`. Without `caption`, it keeps its former one."""
    if caption is None and (former := ax.get_legend()):
        caption = former.get_title().get_text()
    # Matplotlib leaves out every label that starts with an underscore; a policy's may.
    handles: list[Any] = [
        line for line in ax.lines if not str(line.get_label()).startswith(("_child", "_nolegend"))
    ]
    handles += [other for other in ax.get_legend_handles_labels()[0] if other not in handles]
    figure = ax.figure
    is_ours = isinstance(figure, Figure) and figure.get_gid() == _OWN_FIGURE
    if not outside and len(handles) <= _LEGEND_ROWS_INSIDE:
        box = _draw_legend(ax, handles, caption, loc="best")
        # The user's own layout may have no room beside the axes.
        if not is_ours or not _covers_data(ax, box):
            return
    box = _draw_legend(ax, handles, caption, loc="upper left", bbox_to_anchor=(1, 1))
    if isinstance(figure, Figure) and is_ours:
        figure.set_figwidth(_WIDTH + box.get_window_extent().width / figure.dpi)


def _draw_legend(ax: Axes, handles: list[Any], caption: str | None, **place: Any) -> Legend:
    box = ax.legend(
        handles,
        ["-"] * len(handles),
        title=caption,
        fontsize="small",
        title_fontsize="x-small",
        alignment="left",
        handlelength=3,
        labelspacing=0.35,
        ncols=-(-len(handles) // _LEGEND_ROWS),
        framealpha=0.85,
        edgecolor="none",
        **place,
    )
    box.get_title().set(color="0.35", **PLAIN_TEXT)
    for text, handle in zip(box.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), **PLAIN_TEXT)
    return box


def _covers_data(ax: Axes, box: Legend) -> bool:
    ax.autoscale_view()
    area = box.get_window_extent()
    paths = [line.get_path() for line in ax.lines]
    paths += [path for collection in ax.collections for path in collection.get_paths()]
    return any(
        ax.transData.transform_path(path).intersects_bbox(area, filled=False) for path in paths
    )
