"""Final regret against a swept parameter."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from jcmab.core.errors import InputError, unknown_name
from jcmab.plot.axes import PLAIN_TEXT, count_ticks, legend, logarithmic, prepare, quantity
from jcmab.plot.series import Series, looks, mean_and_band, split_series
from jcmab.runner.sweeps import setting_label
from jcmab.tables.samples import at_round, select

# A series over the parameter with its values, or a policy that does not depend on it with None.
_Line = tuple[Series, np.ndarray | None]


def sweep(
    result: xr.Dataset,
    parameter: str,
    ax: Axes | None = None,
    *,
    variable: str = "regret",
    round: int | None = None,
    band: str | None = "confidence",
    level: float = 0.95,
    over: str | None = None,
    logx: bool | None = None,
    logy: bool = False,
    colors: Mapping[str, Any] | None = None,
) -> Axes:
    """Mean final regret against `parameter`, of a policy or of the problem.

    Each setting of the other swept parameters has its own line, and a policy without `parameter`
    is a horizontal line. `round` is a recorded round, the last by default. By default `logx`
    holds if the values are spaced more evenly on a log scale and span a factor of 20 or more.
    The other arguments are those of `regret`.
    """
    samples = at_round(select(result, variable), round)
    of_problem = [str(dim) for dim in samples.dims[1:-2]]
    of_policy = [
        str(name)
        for name, coordinate in samples.coords.items()
        if coordinate.dims == ("policy",) and coordinate.dtype.kind == "f" and name != "position"
    ]
    if parameter in of_problem:
        along = samples.transpose(..., parameter, "instance", "run")
        lines: list[_Line] = [(one, along[parameter].values) for one in split_series(along, keep=3)]
    elif parameter in of_policy and samples[parameter].notnull().any():
        lines = _policy_lines(samples, parameter, [name for name in of_policy if name != parameter])
    elif known := of_problem + [name for name in of_policy if samples[name].notnull().any()]:
        raise unknown_name("swept parameter", parameter, known)
    else:
        raise InputError(f"Nothing is swept in this result, so it has no {parameter!r} to plot.")
    estimates = [mean_and_band(one.samples, band, level, over) for one, _ in lines]

    ax = prepare(ax)
    values = np.concatenate([places for _, places in lines if places is not None])
    is_numeric = values.dtype.kind in "iuf"
    for number, look in enumerate(looks(ax, result, [one for one, _ in lines], colors)):
        places, (rows, caption) = lines[number][1], estimates[number]
        if places is None:
            ends = [values.min(), values.max()]
            # Markers would pass for settings that were run.
            look["marker"] = ""
            ax.plot(ends, rows[0].repeat(2), **look)
            ax.fill_between(ends, rows[1], rows[2], color=look["color"], alpha=0.18, linewidth=0)
            continue
        places = places if is_numeric else np.arange(len(places))
        order = np.argsort(places)
        ax.plot(places[order], rows[0, order], **look)
        ax.vlines(places, rows[1], rows[2], color=look["color"], linewidths=1)

    if not is_numeric:
        names = [str(value) for value in samples[parameter].values]
        ax.set_xticks(range(len(names)), names, **PLAIN_TEXT)
    elif logx or (logx is None and _looks_geometric(np.unique(values))):
        logarithmic(ax, "x", list(values[:, None]))
    elif (values == np.round(values)).all():
        count_ticks(ax)
    if logy:
        logarithmic(ax, "y", [rows[0] for rows, _ in estimates])
    ax.set_xlabel(parameter, **PLAIN_TEXT)
    ax.set_ylabel(quantity(result, variable, int(samples["round"])))
    legend(ax, caption)
    return ax


def _policy_lines(samples: xr.DataArray, parameter: str, others: list[str]) -> list[_Line]:
    """Join the settings of a family that differ only in `parameter`."""
    series = split_series(samples, keep=2)
    settings = len(series) // samples.sizes["policy"]
    columns = {name: samples[name].values.repeat(settings) for name in [parameter, *others]}
    groups: dict[tuple[str, str], list[int]] = {}
    for row, one in enumerate(series):
        fixed = {name: columns[name][row] for name in others if not np.isnan(columns[name][row])}
        label = setting_label(one.family, fixed)
        label = one.policy if np.isnan(columns[parameter][row]) else label
        groups.setdefault((label, one.setting), []).append(row)
    lines: list[_Line] = []
    for (label, _), rows in groups.items():
        stacked = np.stack([series[row].samples for row in rows])
        values = columns[parameter][rows]
        line = replace(series[rows[0]], policy=label, samples=stacked)
        lines.append((line, None if np.isnan(values[0]) else values))
    return lines


def _looks_geometric(values: np.ndarray) -> bool:
    if len(values) < 3 or values[0] <= 0 or values[-1] < 20 * values[0]:
        return False
    linear, log = np.diff(values), np.diff(np.log(values))
    return bool(log.max() / log.sum() < linear.max() / linear.sum())
