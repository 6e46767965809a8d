"""Regret beside the bounds of Chen, Wang and Yuan, and the derivatives of one."""

import numpy as np
from matplotlib.figure import Figure

import jcmab as jc
from scripts.figures.experiments import Results, example, only_problem
from scripts.figures.layout import panels

# For each policy of the experiment "schedules": its formula, and the bound that covers it.
_SCHEDULES = {
    "standard": ("3 ln t", "gap_dependent"),
    "zeta": ("2.5 ln t", "zeta"),
    "lnln": ("2 ln t + ln ln t", "lnln"),
}


def schedules(results: Results) -> Figure:
    """Regret under the three schedules, and the bound of each."""
    problem, policies = only_problem("schedules"), example("schedules").policies
    result = results("schedules").sel(round=slice(problem.structure.num_arms, None))
    rounds = result["round"].values
    labels = [f"{name}: y = {_SCHEDULES[name][0]}" for name in policies]
    bounds = {
        label: jc.theory.bounds(problem, rounds, policy)[_SCHEDULES[name][1]].ravel()
        for label, (name, policy) in zip(labels, policies.items(), strict=True)
    }
    figure, (measured, bounded) = panels(2, sharex=True)
    jc.plot.regret(result.assign_coords(policy=labels), measured, logx=True)
    jc.plot.bounds(bounded, rounds, bounds)
    for bound, curve in zip(bounded.lines, measured.lines, strict=True):
        bound.update_from(curve)
        bound.set(marker="", transform=bounded.transData, clip_on=False)
    bounded.legend(fontsize="small", handlelength=3, edgecolor="none")
    measured.set(title="CUCB on the best 3 of 10 arms", ylim=(0, None))
    bounded.set(title="The bound for each schedule", ylabel="Upper bound on regret", ylim=(0, None))
    return figure


def clusters(results: Results) -> Figure:
    """Theorems 1 and 3 above the regret of the start that each assumes."""
    problem, policies = only_problem("clusters"), example("clusters").policies
    edges, nodes = problem.structure.num_arms, problem.structure.num_clusters
    result = results("clusters").sel(round=slice(edges, None))
    rounds = result["round"].values
    by_arms, by_clusters = (jc.theory.bounds(problem, rounds, one) for one in policies.values())
    bounds = {
        f"Theorem 1: a sum over {edges} edges": by_arms["gap_dependent"].ravel(),
        f"Theorem 3: a sum over {nodes} nodes": by_clusters["clustered"].ravel(),
        "the worst action in every round": by_arms["trivial"].ravel(),
    }
    labels = ["CUCB, an initial round for each edge", "CUCB, an initial round for each node"]
    figure, (ax,) = panels(1)
    figure.set_figwidth(8)
    jc.plot.regret(result.assign_coords(policy=labels), ax, logx=True)
    jc.plot.bounds(ax, rounds, bounds)
    ax.get_legend().set(loc="upper left", bbox_to_anchor=(1, 1))
    ax.set_title("Coverage with an exact oracle: 2 of 4 nodes")
    return figure


def sensitivity(results: Results) -> Figure:
    """Theorem 1's derivatives in the means of "schedules", and the bound along the steepest."""
    problem, horizon = only_problem("schedules"), example("schedules").options["horizon"]
    means = np.asarray(problem.outcomes.means)
    table = jc.theory.sensitivity(problem, horizon, "gap_dependent").iloc[: len(means)]
    figure, (bars, along) = panels(2)
    jc.plot.sensitivity(table.assign(label=[f"μ = {mean:.2f}" for mean in means]), bars)
    bars.get_legend().remove()
    bars.set(title="Theorem 1's derivative in each arm's mean", xlabel="Derivative (log scale)")

    arm = int(table["right"].argmax())
    steps = np.linspace(-0.1, 0.07, 69)
    moved = jc.outcomes.Bernoulli(means + np.outer(steps, np.arange(len(means)) == arm))
    curve = jc.theory.bounds(jc.Problem(problem.structure, moved), horizon)["gap_dependent"]
    jc.plot.bounds(along, means[arm] + steps, {"Theorem 1": curve})
    value, slope = table.attrs["value"], table["right"].iloc[arm]
    ends = np.array([-0.06, 0, 0.06])
    tangent = {"color": "#0072B2", "marker": "o", "markevery": [1], "markersize": 4.5}
    along.plot(
        means[arm] + ends, value + slope * ends, label="tangent from the derivative", **tangent
    )
    along.legend(fontsize="small", handlelength=3, edgecolor="none")
    along.set(title="The bound as the fourth best arm nears the third", ylim=(0, None))
    along.set(xlabel="Mean of that arm", ylabel=f"Upper bound at round {horizon:,}")
    return figure
