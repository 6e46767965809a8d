"""The experiment that a result was made by."""

import json
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from jcmab.core.errors import InputError
from jcmab.experiment import part_types
from jcmab.experiment.plan import OPTIONS, Experiment
from jcmab.problem import Problem
from jcmab.runner.sweeps import Sweep
from jcmab.storage.descriptions import restore

if TYPE_CHECKING:
    import xarray as xr


def rerun(result: "xr.Dataset", **changes: Any) -> "xr.Dataset":
    """Run again the whole experiment that made `result`, from its attributes alone.

    Only jcmab's own classes are constructed. If the experiment used a class or function of yours,
    the error names it.

    Args:
        result: What `jc.simulate` or `jc.load` returned, or a selection of it.
        changes: Keywords of `jc.simulate` that replace the stored ones, such as `runs=1000`.
    """
    return stored_experiment(result, **changes).run()


def stored_experiment(result: "xr.Dataset", **changes: Any) -> Experiment:
    """The experiment in the attributes of `result`, with `changes` to its options."""
    classes = part_types.classes() | {"Problem": Problem}
    try:
        stored = json.loads(result.attrs["experiment"])
        problems = _sweep(stored["problems"], "problem", classes)
        families = {
            family: _sweep(list(entries), "policy", classes)
            for family, entries in groupby(stored["policies"], itemgetter("family"))
        }
        options = {key: restore(stored[key], classes) for key in OPTIONS if key not in changes}
    except (AttributeError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(
            "This does not hold an experiment that jcmab can read. Pass the Dataset that "
            "jc.simulate or jc.load returns, with its attributes."
        ) from error
    # Results from before there were kernels name no back end.
    if result.attrs.get("backend", "xla") == "xla":
        options["backend"] = "xla"
    return Experiment(problems, families, options | changes)


def _sweep(entries: list[dict[str, Any]], key: str, classes: dict[str, type]) -> Sweep:
    points = [entry["point"] for entry in entries]
    axes = {name: list(dict.fromkeys(point[name] for point in points)) for name in points[0]}
    return Sweep(axes, [restore(entry[key], classes) for entry in entries])
