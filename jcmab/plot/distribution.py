"""How final regret is spread over runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter1d

from jcmab.plot.axes import PLAIN_TEXT, logarithmic, prepare, quantity
from jcmab.plot.series import looks, split_series
from jcmab.tables.samples import at_round, select

_MAX_DOTS = 50
_BINS = 400
_HALF_HEIGHT = 0.4


def final_regret(
    result: xr.Dataset,
    ax: Axes | None = None,
    *,
    variable: str = "regret",
    round: int | None = None,
    logx: bool = False,
    colors: Mapping[str, Any] | None = None,
) -> Axes:
    """The distribution of final regret: a row for each policy and swept problem setting.

    The runs of all instances are pooled. The marker is their mean, the bar their middle half, the
    tick their median and the thin line their whole range. Up to 50 runs are drawn as dots, and
    more as a smoothed density.

    Args:
        result: What `simulate` returns, or a selection of it.
        ax: The axes to draw in; new ones by default.
        variable: The variable to draw.
        round: A recorded round; the last by default.
        logx: Draw values on a log scale, which is symmetric about zero if some are not positive.
        colors: Matplotlib colours by the name of a policy or family.
    """
    samples = at_round(select(result, variable), round)
    series = split_series(samples, keep=2)
    ax = prepare(ax, grid="x", height=min(1 + 0.45 * len(series), 4 + 0.15 * len(series)))
    if logx:
        extremes = np.array([[one.samples.min(), one.samples.max()] for one in series])
        ax.update_datalim([(extreme, 0) for extreme in extremes.ravel()])
        # Each extreme on its own, as a plain log scale would lose the runs that end at zero.
        logarithmic(ax, "x", list(extremes.reshape(-1, 1)))
    for row, look in enumerate(looks(ax, result, series, colors)):
        values, color = series[row].samples.ravel().astype(np.float64), look["color"]
        if len(values) > _MAX_DOTS:
            _draw_density(ax, row, values, color)
        elif len(values) > 1:
            offsets = np.linspace(-0.7, 0.7, len(values)) * _HALF_HEIGHT
            ax.scatter(values, row + offsets, s=9, color=color, alpha=0.5, linewidths=0)
        least, lower, median, upper, most = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
        ax.hlines([row, row], [least, lower], [most, upper], color=color, linewidths=[0.8, 3.5])
        ax.vlines(median, row - 0.18, row + 0.18, color=color, linewidths=1.2)
        look.update(linestyle="", markerfacecolor="white", markeredgewidth=1.1)
        ax.plot(values.mean(), row, **look)
    ax.set_yticks(range(len(series)), [one.label for one in series], **PLAIN_TEXT)
    ax.set_ylim(len(series) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set_xlabel(quantity(result, variable, int(samples["round"])).replace("\n", " "))
    return ax


def _draw_density(ax: Axes, row: int, values: np.ndarray, color: str) -> None:
    """A Gaussian kernel estimate on a histogram, whose cost is linear in the number of runs."""
    scale = ax.xaxis.get_transform()
    places = scale.transform(values)
    if not np.ptp(places) > 1e-9 * np.abs(places).max():
        return
    counts, edges = np.histogram(places, _BINS)
    # Silverman's rule, whose quartiles keep a few stray runs from blurring the bulk.
    spread = min(places.std(), np.ptp(np.quantile(places, [0.25, 0.75])) / 1.34)
    width = 0.9 * spread * len(places) ** -0.2 / (edges[1] - edges[0])
    density = gaussian_filter1d(counts.astype(np.float64), max(width, 1.5))
    height = _HALF_HEIGHT * density / density.max()
    centres = scale.inverted().transform((edges[1:] + edges[:-1]) / 2)
    ax.fill_between(centres, row - height, row + height, color=color, alpha=0.3, linewidth=0)
