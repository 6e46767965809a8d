"""How often each arm was pulled."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.plot.axes import PLAIN_TEXT, count_ticks, legend, logarithmic, prepare
from jcmab.plot.series import looks, mean_and_band, split_series
from jcmab.tables.samples import select

_MAX_NAMED_ARMS = 40
_MAX_VECTOR_ARMS = 2000


def pulls(
    result: xr.Dataset,
    ax: Axes | None = None,
    *,
    top: int | None = None,
    band: str | None = "confidence",
    level: float = 0.95,
    over: str | None = None,
    logy: bool = False,
    colors: Mapping[str, Any] | None = None,
) -> Axes:
    """Mean pulls of each arm at the horizon, for each policy and swept problem setting.

    `top` keeps only that many arms, the most pulled first. Up to 40 arms are drawn with their
    labels and intervals. The other arguments are those of `regret`.
    """
    if isinstance(result, xr.Dataset) and "pulls" not in result:
        raise InputError('The result has no pull counts. Simulate with record="pulls".')
    top = None if top is None else checks.whole("top", top)
    samples = select(result, "pulls", axis="arm")
    series = split_series(samples, keep=3)
    estimates = [mean_and_band(one.samples, band, level, over) for one in series]
    counts, caption = np.stack([rows for rows, _ in estimates]), estimates[0][1]
    arms = samples["arm"].values
    names = np.atleast_1d(samples.coords.get("arm_label", arms))
    if top is not None:
        kept = np.argsort(-counts[:, 0].sum(axis=0), kind="stable")[:top]
        counts, names, arms = counts[..., kept], names[kept], np.arange(len(kept))
    is_named = len(arms) <= _MAX_NAMED_ARMS
    if not is_named:
        caption = f"mean of {samples.shape[-2] * samples.shape[-1]:,} runs"

    ax = prepare(ax)
    for number, look in enumerate(looks(ax, result, series, colors)):
        mean, low, high = counts[number]
        look.update(linestyle="", markersize=4 if is_named else 2, markeredgewidth=0.5)
        if is_named:
            places = np.arange(len(arms)) + 0.7 * ((number + 0.5) / len(series) - 0.5)
            ax.vlines(places, np.maximum(low, 0), high, color=look["color"], linewidths=1)
            ax.plot(places, mean, **look)
        else:
            ax.plot(arms, mean, rasterized=len(arms) > _MAX_VECTOR_ARMS, **look)
    if is_named:
        _name_arms(ax, [str(name) for name in names])
    else:
        count_ticks(ax)
    if logy:
        # Each mean on its own, as a plain log scale would lose the arms that were never pulled.
        logarithmic(ax, "y", list(np.unique(counts[:, 0])[:, None]))
    ax.set(xlabel="Arm" if top is None else "Arm, most pulled first", ylabel="Pulls")
    legend(ax, caption, outside=True)
    return ax


def _name_arms(ax: Axes, names: list[str]) -> None:
    is_crowded = len(names) * (1 + max(map(len, names))) > 60
    ax.set_xticks(
        range(len(names)), names, rotation=90 * is_crowded, fontsize="small", **PLAIN_TEXT
    )
    ax.set_xlim(-0.5, len(names) - 0.5)
    for place in range(1, len(names), 2):
        ax.axvspan(place - 0.5, place + 0.5, color="0.96", linewidth=0, zorder=0)
