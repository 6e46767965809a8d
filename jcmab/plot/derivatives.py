"""The derivatives of a bound."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.plot.axes import PLAIN_TEXT, legend, prepare

_SIDES = {"left": ("from the left", "#D55E00", -0.2), "right": ("from the right", "#009E73", 0.2)}


def sensitivity(table: pd.DataFrame, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """The derivatives in a table from `jc.theory.sensitivity`, as bars on a symmetric log scale.

    A kink has a bar for each side, and a pole has an arrow at the edge. Of the means, the `top`
    with the largest derivatives are shown.
    """
    if not isinstance(table, pd.DataFrame) or not {"left", "right", "kind"} <= set(table.columns):
        raise InputError("Give the table that jc.theory.sensitivity returns, or some of its rows.")
    if table.empty:
        raise InputError("The table has no rows. Select at least one.")
    is_mean = table.index.str.startswith("mean[")
    sizes = table[["left", "right"]].abs().max(axis=1)
    largest = sizes[is_mean].nlargest(checks.whole("top", top)).index
    rows = table[~is_mean | table.index.isin(largest)]
    ax = prepare(ax, grid="x", height=1.2 + 0.24 * len(rows))
    places, smooth = np.arange(len(rows)), (rows["kind"] == "smooth").to_numpy()
    if smooth.any():
        ax.barh(places[smooth], rows["left"][smooth], 0.7, color="#0072B2", label="derivative")
    for side, (label, color, shift) in _SIDES.items():
        slopes = rows[side].to_numpy()
        if (drawn := ~smooth & np.isfinite(slopes)).any():
            ax.barh(places[drawn] + shift, slopes[drawn], 0.38, color=color, label=label)
        if (poles := np.isinf(slopes)).any():
            edge, arrow = (0.015, "<") if side == "left" else (0.985, ">")
            style: dict[str, Any] = {
                "color": color,
                "label": f"pole to the {side}",
                "scalex": False,
            }
            ax.plot(
                [edge] * poles.sum(),
                places[poles],
                arrow,
                transform=ax.get_yaxis_transform(),
                **style,
            )

    finite = np.abs(rows[["left", "right"]].to_numpy())
    finite = finite[np.isfinite(finite) & (finite > 0)]
    reach = finite.max() if finite.size else 1.0
    linear = 10 ** np.floor(np.log10(max(finite.min(initial=reach), reach * 1e-7)))
    ax.set_xscale("symlog", linthresh=linear)
    ax.set_xlim(-4 * reach, 4 * reach)
    ticks = linear * 10.0 ** np.arange(
        np.log10(reach / linear) // 1, -0.5, -3 if reach > 1e4 * linear else -2
    )
    ax.set_xticks([*-ticks[:2], 0, *ticks[:2]])
    ax.axvline(0, color="0.3", linewidth=0.8)
    names = rows.get("label", rows.index)
    marked = [
        n if k == "smooth" else f"{n} ({k})" for n, k in zip(names, rows["kind"], strict=True)
    ]
    ax.set_yticks(places, marked, fontsize="small", **PLAIN_TEXT)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_xlabel(f"Derivative of {table.attrs.get('bound', 'the bound')}")
    hidden = len(table) - len(rows)
    legend(ax, f"{hidden:,} smaller ones left out" if hidden else None, outside=True)
    return ax
