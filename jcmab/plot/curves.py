"""Regret against rounds, and bounds laid over it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from jcmab.core.errors import InputError
from jcmab.plot.axes import count_ticks, legend, logarithmic, prepare, quantity
from jcmab.plot.series import DASHES, looks, mean_and_band, split_series
from jcmab.tables.samples import select

_MARKER_SPACING = 0.16
# Beyond this ratio, a linear axis presses the lower curve against zero.
_LINEAR_RATIO = 10
_BOUND = "bound"


def regret(
    result: xr.Dataset,
    ax: Axes | None = None,
    *,
    variable: str = "regret",
    band: str | None = "confidence",
    level: float = 0.95,
    over: str | None = None,
    logx: bool = False,
    logy: bool = False,
    colors: Mapping[str, Any] | None = None,
) -> Axes:
    """Mean regret against rounds: a curve for each policy and swept problem setting.

    Args:
        result: What `simulate` returns, or a selection of it.
        ax: The axes to draw in; new ones by default.
        variable: The variable to draw, such as "approx_regret" or "reward".
        band: "confidence" for Student's t interval of the mean at each round, "quantile" for the
            range that holds the middle `level` of all runs, or None.
        level: The share that the band covers.
        over: What a confidence band is over, "instances" or "runs"; see `tables.summary`.
        logx: Draw rounds on a log scale.
        logy: Draw values on a log scale, which is symmetric about zero if some are negative.
        colors: Matplotlib colours by the name of a policy or family, in place of the usual ones.
    """
    samples = select(result, variable)
    rounds, series = samples["round"].values, split_series(samples, keep=3)
    curves = [mean_and_band(one.samples, band, level, over) for one in series]
    ax = prepare(ax)
    opacity = 0.18 if len(series) <= 5 else 0.1
    for number, look in enumerate(looks(ax, result, series, colors)):
        (mean, low, high), caption = curves[number]
        # Staggered, so that the markers of curves that coincide do not hide each other.
        spacing = (_MARKER_SPACING * (number + 0.5) / len(series), _MARKER_SPACING)
        ax.plot(rounds, mean, markevery=spacing if len(rounds) > 10 else None, **look)
        if np.isfinite(low).any():
            ax.fill_between(rounds, low, high, color=look["color"], alpha=opacity, linewidth=0)
    ax.set(xlabel="Round", ylabel=quantity(result, variable))
    ax.set_xmargin(0.01)
    if logx:
        ax.set_xscale("log")
    elif ax.get_xscale() == "linear":
        count_ticks(ax)
    if logy or ax.get_yscale() != "linear":
        logarithmic(ax, "y", _heights(ax))
    legend(ax, caption)
    return ax


def bounds(
    ax: Axes | None,
    rounds: ArrayLike,
    values: Mapping[str, ArrayLike],
    *,
    logy: bool | None = None,
) -> Axes:
    """Lay bounds over a regret plot, as dark lines without markers.

    Args:
        ax: The axes of a regret plot, or None for new ones.
        rounds: The rounds at which the bounds were worked out.
        values: Each bound's name and its value at these rounds. NaN and infinity leave a gap.
        logy: Whether values go on a log scale. By default they do if the highest and the lowest
            curve end more than a factor of 10 apart.
    """
    rounds = np.asarray(rounds, dtype=np.float64)
    curves = {name: np.asarray(curve, dtype=np.float64) for name, curve in values.items()}
    if not curves:
        raise InputError("There are no bounds to draw. Give at least one as {name: values}.")
    for name, curve in curves.items():
        if rounds.ndim != 1 or curve.shape != rounds.shape:
            raise InputError(
                f"The bound {name!r} has shape {curve.shape}, and `rounds` {rounds.shape}. Give "
                "one value for each round."
            )
    ax = prepare(ax)
    drawn = sum(str(line.get_gid()).startswith(_BOUND) for line in ax.lines)
    dashes = (*DASHES[1:], (0, (10, 2)), (0, (2.5, 3.5)), DASHES[0])
    for number, (name, curve) in enumerate(curves.items(), start=drawn):
        ax.plot(
            rounds,
            np.where(np.isfinite(curve), curve, np.nan),
            color=("0.1", "0.45")[number % 2],
            linestyle=dashes[number % len(dashes)],
            linewidth=1.1,
            marker="_" if len(rounds) == 1 else "",
            markersize=12,
            label=name,
            gid=f"{_BOUND}{number}",
        )
    heights = _heights(ax)
    peaks = [np.nanmax(np.abs(height)) for height in heights if np.isfinite(height).any()]
    if logy is None:
        apart = bool(peaks) and max(peaks) > _LINEAR_RATIO * min(peaks)
        logy = apart or ax.get_yscale() != "linear"
    if logy:
        logarithmic(ax, "y", heights)
    elif ax.get_yscale() != "linear":
        ax.set_yscale("linear")
    if not logy:
        ax.autoscale(axis="y")
    ax.set(xlabel=ax.get_xlabel() or "Round", ylabel=ax.get_ylabel() or "Regret")
    legend(ax)
    return ax


def _heights(ax: Axes) -> list[np.ndarray]:
    return [np.asarray(line.get_ydata(), dtype=np.float64) for line in ax.lines]
