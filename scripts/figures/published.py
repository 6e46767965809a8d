"""The published numbers, and the table that sets ours beside them."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import xarray as xr

import jcmab as jc
from scripts.figures.experiments import Results, example, only_problem


class Claim(NamedTuple):
    """The published final regret of one policy, in one setting of a packaged experiment."""

    example: str
    policy: str
    setting: dict[str, str]
    regret: float
    tolerance: float

    def select(self, result: xr.Dataset) -> xr.Dataset:
        """The runs of `result` that the claim is about."""
        return result.sel({"policy": [self.policy], **self.setting})


def _claims(
    name: str, policy: str, parameter: str, regrets: dict[str, float], tolerance: float
) -> list[Claim]:
    return [Claim(name, policy, {parameter: key}, x, tolerance) for key, x in regrets.items()]


CLAIMS = [
    *_claims("published_cascade", "CascadeUCB1", "K", {"2": 1290.1, "4": 986.8, "8": 574.8}, 0.06),
    *_claims("published_cascade", "CascadeKL-UCB", "K", {"2": 357.9, "4": 275.1, "8": 149.1}, 0.06),
    *_claims("published_grid_2", "CombUCB1", "sigma", {"0.8": 165, "0.4": 316, "0.2": 587}, 0.04),
    *_claims("published_grid_4", "CombUCB1", "sigma", {"0.8": 651, "0.4": 1261, "0.2": 2302}, 0.04),
    Claim("published_komiyama", "Thompson", {}, 199.1, 0.04),
    Claim("published_garivier_cappe", "UCB", {}, 297.1, 0.03),
    Claim("published_garivier_cappe", "KL-UCB", {}, 112.4, 0.03),
    Claim("published_top_5", "CUCB", {}, 566, 0.02),
]


class Row(NamedTuple):
    """One of our numbers beside the published one."""

    experiment: str
    quantity: str
    published: float
    tolerance: float
    ours: float
    standard_error: float | None = None

    @property
    def difference(self) -> float:
        """Relative to the published number."""
        return self.ours / self.published - 1

    @property
    def is_met(self) -> bool:
        return abs(self.difference) <= self.tolerance


def regret_row(claim: Claim, result: xr.Dataset) -> Row:
    """The claim beside the mean final regret in `result`."""
    ours = jc.tables.summary(claim.select(result)).iloc[0]
    quantity = ", ".join([claim.policy, *(f"{k} = {v}" for k, v in claim.setting.items())])
    return Row(
        claim.example, quantity, claim.regret, claim.tolerance, ours["mean"], ours["standard_error"]
    )


def lower_bound_row() -> Row:
    """The constant of the asymptotic lower bound in Komiyama's scenario."""
    name = "published_komiyama"
    horizon = example(name).options["horizon"]
    bound = jc.theory.bounds(only_problem(name), horizon)["lower_top_k"]
    return Row(name, "lower bound / ln n", 42.27, 0.04, bound.item() / math.log(horizon))


def nethept_row(path: Path) -> Row:
    """The spread of the best known 50 seeds on NetHEPT, whose edge list is at `path`."""
    graph = jc.read_graph(path, directed=False).to_directed()
    outcomes = jc.outcomes.Bernoulli(jc.edge_means(graph, "indegree"))
    best = jc.Problem(jc.structures.Influence(graph, k=50), outcomes).best_action()
    return Row("NetHEPT", "spread of 50 seeds", 972, 0.03, best.reward)


def rows(results: Results, nethept: Path | None) -> Iterator[Row]:
    """Every comparison; that on NetHEPT only if its file is given."""
    for claim in CLAIMS:
        yield regret_row(claim, results(claim.example))
    yield lower_bound_row()
    if nethept is not None:
        yield nethept_row(nethept)


def markdown(table: Iterable[Row]) -> str:
    """The table of docs/reproductions.md."""
    lines = [
        "| Experiment | Quantity | Published | jcmab | Difference | Tolerance |",
        "|---|---|--:|--:|--:|--:|",
    ]
    for row in table:
        error = row.standard_error
        ours = f"{row.ours:.4g}" if error is None else f"{row.ours:.1f} ± {error:.1f}"
        verdict = "" if row.is_met else " (missed)"
        lines.append(
            f"| {row.experiment} | {row.quantity} | {row.published:g} | {ours} "
            f"| {row.difference:+z.1%}{verdict} | {row.tolerance:.0%} |"
        )
    return "\n".join(lines)
