"""Tables and notes for the terminal."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jcmab import tables
from jcmab.cli.folder import result_file
from jcmab.core.errors import InputError
from jcmab.runner.sweeps import Sweep, point_text
from jcmab.storage.results import load

_MAX_ITEMS = 20
_MAX_PROBLEMS = 5


def summarise(
    path: Path, out: Path | None, variable: str, round: int | None, against: str | None
) -> None:
    """Print the summary of a saved result, or its paired differences, and write them to `out`."""
    check_table_file(out)
    result = load(result_file(path))
    if against is None:
        frame = tables.summary(result, variable, round=round)
    else:
        frame = tables.differences(result, against, variable, round=round)
    write_table(frame, out)
    print_means(frame, extra=["low", "high"] if against else ["q05", "q50", "q95"])


def check_table_file(path: Path | None) -> None:
    """Refuse a file that `write_table` could not write."""
    if path is not None and path.suffix.lower() not in (".csv", ".tex"):
        raise InputError(f"Cannot write a table to {path}. End the name in .csv or .tex.")


def write_table(frame: pd.DataFrame, path: Path | None) -> None:
    """Write CSV or LaTeX, by the suffix of `path`, if there is one."""
    if path is not None:
        (tables.to_csv if path.suffix.lower() == ".csv" else tables.to_latex)(frame, path)


def print_means(frame: pd.DataFrame, extra: list[str]) -> None:
    """Print the first column of a summary with its standard error, then the columns `extra`."""
    first = frame.iloc[0]
    title = str(first["variable"]).replace("_", " ").capitalize()
    title += f" minus that of {first['baseline']}" if "baseline" in frame else ""
    title += f" ({first['note']})" if "note" in frame else ""
    runs = counted(first["runs"], "run")
    if first["instances"] > 1:
        runs = f"{counted(first['instances'], 'instance')} of {runs}"
    print(f"{title} at round {first['round']:,}, mean ± standard error over {runs}:")
    rows = [["", "", "", *extra]] if extra else []
    for setting, row in frame.iterrows():
        policy, *values = setting if isinstance(setting, tuple) else [setting]
        point = point_text(dict(zip(frame.index.names[1:], values, strict=True)))
        error = row["standard_error"]
        decimals = max(0, 1 - math.floor(math.log10(error))) if 1e-6 < error < math.inf else 2
        mean, *rest = (f"{row[name]:.{decimals}f}" for name in [frame.columns[0], *extra])
        spread = "± n/a" if math.isnan(error) else f"± {error:.{decimals}f}"
        rows.append([f"{policy}  {point}".rstrip(), mean, spread, *rest])
    print_rows(rows, "<><" + ">" * len(extra))


def print_graph_files(readings: tuple[str, ...]) -> None:
    """Say how each graph file was read, so that a wrong reading shows before the run."""
    for reading in dict.fromkeys(readings):
        print(f"Read {reading}")


def print_idle_edges(problems: Sweep) -> None:
    """Say which arms lie in no action, once for each different list of them."""
    notes: dict[str, dict[str, Any]] = {}
    for point, problem in zip(problems.points, problems.parts, strict=True):
        structure = problem.structure
        if len(idle := structure.idle_arms):
            labels = structure.arm_labels() or range(structure.num_arms)
            names = _listed([labels[arm] for arm in idle])
            count = f"{len(idle):,} of {structure.num_arms:,}"
            notes.setdefault(f"{count}, which are never played: {names}", point)
    for note, point in list(notes.items())[:_MAX_PROBLEMS]:
        print(f"Edges in no action{_bracketed(point)}: {note}")


def print_best_actions(result: xr.Dataset) -> None:
    """Print the best known action of the first instance of each problem, by label."""
    first = result[["best_action", "optimum", "optimum_is_exact"]].isel(instance=0)
    dims = first["optimum"].dims
    for place in list(np.ndindex(first["optimum"].shape))[:_MAX_PROBLEMS]:
        one = first.isel(dict(zip(dims, place, strict=True)))
        point = {dim: one[dim].item() for dim in dims}
        point |= {"instance": 0} if result.sizes["instance"] > 1 else {}
        items = json.loads(one["best_action"].item())
        names = [" - ".join(map(str, item)) if isinstance(item, list) else item for item in items]
        title = "Best action" if one["optimum_is_exact"] else "Best known action"
        print(f"{title}{_bracketed(point)}: {_listed(names)}; optimum {one['optimum'].item():.6g}")


def print_rows(rows: list[list[str]], alignment: str) -> None:
    """Print indented columns, each aligned by its "<" or ">"."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignment, widths, strict=True)
        line = "".join(
            f"{' ' if cell.startswith('±') else '  '}{cell:{side}{width}}"
            for cell, side, width in cells
        )
        print(line.rstrip())


def counted(count: int, noun: str) -> str:
    """Such as "1 run" or "1,000 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _bracketed(point: dict[Any, Any]) -> str:
    return f" ({point_text(point)})" if point else ""


def _listed(items: list[Any]) -> str:
    """The first few of `items`, and how many follow."""
    rest = f" and {len(items) - _MAX_ITEMS:,} more" if len(items) > _MAX_ITEMS else ""
    return ", ".join(map(str, items[:_MAX_ITEMS])) + rest
