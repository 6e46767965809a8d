"""Figures of a saved result."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import xarray as xr

from jcmab import plot
from jcmab.cli.folder import result_file
from jcmab.core.errors import InputError, unknown_name
from jcmab.plot.axes import checked_suffix
from jcmab.storage.results import load


def redraw(
    path: Path, out: Path | None, kind: str, policies: list[str] | None, options: dict[str, Any]
) -> None:
    """Draw the figure `kind` of a saved result, for some of its policies or all."""
    if kind not in _KINDS:
        raise unknown_name("kind of figure", kind, _KINDS)
    parameters = inspect.signature(_KINDS[kind]).parameters
    if unused := [name for name in options if name not in parameters]:
        raise InputError(f"--{unused[0]} has no effect on --kind {kind}. Leave it out.")
    if kind == "sweep" and "parameter" not in options:
        raise InputError("Name the swept parameter, as in --parameter gamma.")
    if options.get("band") == "none":
        options["band"] = None
    file = result_file(path)
    out = out or file.with_name(f"{kind}.png")
    checked_suffix(out)
    result = load(file)
    draw(_only(result, policies) if policies else result, out, kind, **options)
    print(f"Wrote {out}")


def draw(result: xr.Dataset, out: Path, kind: str = "regret", **options: Any) -> None:
    """Write the figure `kind` of `result`, with no need of a screen."""
    matplotlib.use("agg")
    import matplotlib.pyplot as plt

    figure = _KINDS[kind](result, **options).figure
    try:
        plot.save(figure, out)
    finally:
        plt.close(figure)


def _only(result: xr.Dataset, names: list[str]) -> xr.Dataset:
    known = dict.fromkeys([*result["family"].values.tolist(), *result["policy"].values.tolist()])
    for name in names:
        if name not in known:
            raise unknown_name("policy", name, known)
    return result.isel(policy=(result["policy"].isin(names) | result["family"].isin(names)).values)


@functools.wraps(plot.regret)
def _curves(result: xr.Dataset, **options: Any) -> Any:
    """Regret curves, on an axis that uniform play leaves where it would flatten all learners."""
    ax = plot.regret(result, **options)
    is_learner = (result["kind"] != "Uniform").values
    if is_learner.any() and options.keys() <= {"logx"}:
        highest = float(result["regret"].isel(policy=is_learner).mean(["instance", "run"]).max())
        if 0 < 4 * highest < ax.get_ylim()[1] and not is_learner.all():
            ax.set_ylim(min(0, ax.dataLim.y0), 1.75 * highest)
    return ax


def _with_bounds(result: xr.Dataset) -> Any:
    from jcmab.experiment.stored import stored_experiment

    experiment = stored_experiment(result)
    if len(experiment.problems.parts) > 1:
        raise InputError(
            "Bounds are drawn for one problem, and this result sweeps several. Select one in "
            "Python, and use jc.plot.regret_with_bounds."
        )
    shown = result["policy"].values.tolist()
    policies = {label: policy for label, policy in experiment.policies.items() if label in shown}
    return plot.regret_with_bounds(result, experiment.problems.parts[0], policies)


_KINDS: dict[str, Callable[..., Any]] = {
    "regret": _curves,
    "final": plot.final_regret,
    "sweep": plot.sweep,
    "pulls": plot.pulls,
    "bounds": _with_bounds,
}
