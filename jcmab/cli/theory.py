"""`jcmab bounds`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jcmab import theory
from jcmab.cli import reports
from jcmab.core.errors import InputError
from jcmab.experiment import read_experiment
from jcmab.problem import Problem
from jcmab.runner.sweeps import point_text

_COLUMNS = ["policy", "bound", "instance", "horizon", "variable", "value"]


def report(path: Path, out: Path | None, overrides: dict[str, Any], with_reasons: bool) -> None:
    """Print the gaps of each problem and the bounds of each policy, and write those to `out`."""
    reports.check_table_file(out)
    experiment = read_experiment(path, **overrides)
    horizon, problems = experiment.options["horizon"], experiment.problems
    rows = []
    for point, problem in zip(problems.points, problems.parts, strict=True):
        count = problem.outcomes.num_instances
        if point or count > 1:
            instances = f"{count:,} instances, from least to greatest" if count > 1 else ""
            print(f"== {'; '.join(filter(None, [point_text(point), instances]))}")
        _print_gaps(problem)
        for label, policy in experiment.policies.items():
            bounds = theory.bounds(problem, horizon, policy)
            values = {name: np.broadcast_to(value, count) for name, value in bounds.items()}
            _print_bounds(f"{label} at round {horizon:,}", bounds, values, with_reasons)
            rows += [
                [*point.values(), label, name, instance, horizon, bounds.variables[name], value]
                for name in values
                for instance, value in enumerate(values[name])
            ]
    if not with_reasons:
        print("Only bounds whose assumptions hold are shown. --why says what the others lack.")
    reports.write_table(pd.DataFrame(rows, columns=[*problems.axes, *_COLUMNS]), out)


def _print_gaps(problem: Problem) -> None:
    try:
        gaps = theory.gaps(problem)
    except InputError as refusal:
        print(f"No gaps: {refusal}")
        return
    print("Gaps:" if gaps.note is None else f"Gaps ({gaps.note}):")
    names = ("optimum", "delta_min", "delta_max")
    reports.print_rows([[name, _spread(getattr(gaps, name))] for name in names], "<>")


def _print_bounds(
    title: str, bounds: theory.Bounds, values: dict[str, Any], with_reasons: bool
) -> None:
    print(f"{title}:" if values else f"{title}: no bound holds.")
    rows = [
        [name, _spread(values[name]), f"on {bounds.variables[name]}", bounds.notes.get(name, "")]
        for name in values
    ]
    if with_reasons:
        rows += [[name, "-", "left out:", reason] for name, reason in bounds.omitted.items()]
    reports.print_rows(rows, "<><<")


def _spread(values: Any) -> str:
    """The value of one instance, or the range over several."""
    return " to ".join(dict.fromkeys(f"{end:.6g}" for end in (np.min(values), np.max(values))))
