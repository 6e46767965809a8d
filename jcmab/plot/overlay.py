"""A result with the bounds that hold for it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from jcmab import theory
from jcmab.core import checks
from jcmab.core.errors import InputError, unknown_name
from jcmab.plot import curves
from jcmab.plot.axes import legend
from jcmab.problem import Problem
from jcmab.runner.sweeps import policy_settings
from jcmab.tables.samples import select
from jcmab.theory.known_bounds import BOUNDS

# Looser forms of other bounds, which would crowd the figure.
_ON_REQUEST = ("gap_dependent_loose", "smallest_gap")
_PANEL_SIZE = (7.4, 3.7)


def regret_with_bounds(
    result: xr.Dataset,
    problem: Problem,
    policies: Any,
    names: Sequence[str] | None = None,
    **options: Any,
) -> Figure:
    """Regret curves under the bounds that hold for them, each against the regret that it bounds.

    That is the (α, β)-regret unless the oracle is exact; a second panel then shows plain regret.
    Each bound is averaged over the instances shown, and names its policies unless it holds for all.

    Args:
        result: What `simulate` returns for one problem, or a selection of it.
        problem: That problem.
        policies: Its policies, as they were given to `simulate`.
        names: The bounds to draw. By default all that hold, except for looser forms of others and
            those that lie within 1% of one already drawn.
        options: Those of `regret`, such as `logx`.
    """
    import matplotlib.pyplot as plt

    samples = select(result, "regret")
    if samples.ndim > 4:
        raise InputError("The result sweeps several problems. Select the one that you give.")
    names = [names] if isinstance(names, str) else names
    for name in names or ():
        checks.choice("bound", name, list(BOUNDS))
    rounds, labels = samples["round"].values, samples["policy"].values.tolist()
    given = {setting.label: setting.policy for setting in policy_settings(policies)}
    if lacking := [label for label in labels if label not in given]:
        raise unknown_name("policy", lacking[0], given)
    instances = samples["instance"].values
    if not isinstance(problem, Problem) or instances.max() >= problem.outcomes.num_instances:
        raise InputError("problem must be the jc.Problem that was simulated, with all instances.")
    shown = problem.instance(instances)
    found = {label: theory.bounds(shown, rounds, given[label]) for label in labels}
    lines = _lines(found, names)
    if not lines:
        wanted = names[0] if names else "trivial"
        reason = found[labels[0]].omitted[wanted].rstrip(".")
        raise InputError(f"No bound to draw holds here; for {wanted}: {reason}.")

    (variable,) = {kind for each in found.values() for kind in each.variables.values()}
    if result.attrs.get("baseline") == "oracle":
        variable = "approx_regret"
    variables = list(dict.fromkeys([variable, "regret"]))
    size = (_PANEL_SIZE[0], _PANEL_SIZE[1] * len(variables))
    figure, axes = plt.subplots(len(variables), figsize=size, layout="constrained", squeeze=False)
    for ax, name in zip(axes[:, 0], variables, strict=True):
        curves.regret(result, ax, variable=name, **options)
        if name == variable:
            curves.bounds(ax, rounds, lines, logy=options.get("logy") or None)
        legend(ax, outside=True)
    return figure


def _lines(found: dict[str, theory.Bounds], names: Sequence[str] | None) -> dict[str, np.ndarray]:
    """A labelled curve for each bound, which policies share where it is the same for them."""
    lines: list[tuple[str, np.ndarray, list[str]]] = []
    for name in names or [name for name in BOUNDS if name not in _ON_REQUEST]:
        for label, values in found.items():
            if name not in values:
                continue
            curve = values[name].mean(axis=0)
            same = (own for n, c, own in lines if n == name and np.allclose(c, curve, 1e-9))
            near = (label in own and abs(c[-1] - curve[-1]) <= 0.01 * c[-1] for _, c, own in lines)
            if (owners := next(same, None)) is not None:
                owners.append(label)
            elif names or not any(near):
                lines.append((name, curve, [label]))
    return {_label(name, owners, len(found)): curve for name, curve, owners in lines}


def _label(name: str, owners: list[str], policies: int) -> str:
    if name.startswith("lower"):
        return f"{name} (asymptotic)"
    return name if len(owners) == policies else f"{name} ({', '.join(owners)})"
