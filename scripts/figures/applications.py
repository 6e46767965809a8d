"""The three applications of Chen, Wang and Yuan: CUCB, Thompson sampling and tuned ε-greedy."""

from typing import NamedTuple

import xarray as xr
from matplotlib.figure import Figure

import jcmab as jc
from scripts.figures.experiments import Results
from scripts.figures.layout import legend_on_top, mark_evenly, panels

_GREEDY = "ε-greedy"


class Application(NamedTuple):
    """The problem of a packaged experiment, and how long and with which gammas to run it."""

    example: str
    title: str
    horizon: int
    runs: int
    gammas: list[float]
    logy: bool = False

    def result(self, results: Results) -> xr.Dataset:
        greedy = {"type": "EpsilonGreedy", "gamma": {"sweep": self.gammas}}
        policies = {"CUCB": {}, "Thompson": {}, _GREEDY: greedy}
        return results(self.example, policies=policies, horizon=self.horizon, runs=self.runs)


APPLICATIONS = [
    Application("coverage", "Probabilistic maximum coverage", 10_000, 64, [1, 3, 10, 30, 100, 300]),
    Application("influence", "Influence maximization", 2000, 16, [0.1, 0.3, 1, 3, 10], logy=True),
    Application("matching", "Maximum-weight matching", 10_000, 10, [1, 3, 10, 30, 100, 300]),
]


def applications(results: Results) -> Figure:
    """Regret curves, with ε-greedy at the gamma that ends lowest."""
    figure, axes = panels(len(APPLICATIONS))
    for ax, application in zip(axes, APPLICATIONS, strict=True):
        result = application.result(results)
        swept = result.sel(policy=result["family"] == _GREEDY)
        best = jc.tables.summary(swept)["mean"].idxmin()
        label = f"{_GREEDY}, best γ = {result['gamma'].sel(policy=best).item():g}"
        shown = result.sel(policy=["CUCB", "Thompson", best])
        shown = shown.assign_coords(policy=["CUCB", "Thompson", label])
        jc.plot.regret(shown, ax, logy=application.logy)
        mark_evenly(ax)
        legend_on_top(ax, 0.37)
        ax.set_title(application.title)
    return figure


def gamma(results: Results) -> Figure:
    """The sweeps from which the best gammas come."""
    figure, axes = panels(len(APPLICATIONS))
    for ax, application in zip(axes, APPLICATIONS, strict=True):
        jc.plot.sweep(application.result(results), "gamma", ax, logy=application.logy)
        legend_on_top(ax, 0.37)
        ax.set(title=application.title, xlabel="γ of ε-greedy")
    return figure
