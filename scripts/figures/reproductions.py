"""Our regret curves for the published experiments, with the published final regrets marked."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import jcmab as jc
from scripts.figures.experiments import Results, only_problem
from scripts.figures.layout import legend_on_top, mark_evenly, panels
from scripts.figures.published import CLAIMS

# A title, an experiment, and the one policy to show, if not all.
_PANELS = [
    ("Cascading bandits, Table 1", "published_cascade", "CascadeUCB1"),
    ("Cascading bandits, Table 1", "published_cascade", "CascadeKL-UCB"),
    ("Tight regret bounds, grid m = 2", "published_grid_2", "CombUCB1"),
    ("Tight regret bounds, grid m = 4", "published_grid_4", "CombUCB1"),
    ("Komiyama et al., scenario 2", "published_komiyama", None),
    ("Garivier and Cappé, figure 2", "published_garivier_cappe", None),
]
_COLORS = {
    "CascadeUCB1": "#0072B2",
    "CombUCB1": "#0072B2",
    "UCB": "#0072B2",
    "CascadeKL-UCB": "#009E73",
}


def reproductions(results: Results) -> Figure:
    """A panel for each published figure or table."""
    figure, axes = panels(3, rows=2)
    by_column = [*axes[::3], *axes[1::3], *axes[2::3]]
    for ax, (title, name, policy) in zip(by_column, _PANELS, strict=True):
        result = results(name) if policy is None else results(name).sel(policy=[policy])
        _mark_published(ax, name, result)
        jc.plot.regret(result, ax, colors=_COLORS)
        rounds = result["round"].values
        mark_evenly(ax)
        if name == "published_komiyama":
            lower = jc.theory.bounds(only_problem(name), rounds)["lower_top_k"]
            jc.plot.bounds(ax, rounds, {"asymptotic lower bound": lower.ravel()})
        ax.set(title=title, xticks=np.linspace(0, rounds[-1], 3))
        legend_on_top(ax, 0.45)
    return figure


def _mark_published(ax: Axes, name: str, result: xr.Dataset) -> None:
    horizon = result.attrs["horizon"]
    regrets = [c.regret for c in CLAIMS if c.example == name and c.policy in result["policy"]]
    star: dict[str, Any] = {"color": "black", "marker": "*", "s": 60, "linewidths": 0, "zorder": 3}
    ax.scatter([horizon] * len(regrets), regrets, clip_on=False, label="published", **star)
    for regret in regrets:
        place: dict[str, Any] = {"xytext": (6, 0), "textcoords": "offset points", "va": "center"}
        ax.annotate(f"{regret:g}", (horizon, regret), fontsize="small", **place)
