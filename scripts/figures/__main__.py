"""Make the figures in figures/, and print our numbers beside the published ones."""

import argparse
import sys
from pathlib import Path

import matplotlib

import jcmab as jc
from jcmab.core.errors import unknown_name
from jcmab.engine.backends import BACKENDS
from scripts.figures import published
from scripts.figures.applications import applications, gamma
from scripts.figures.experiments import ROOT, Results
from scripts.figures.layout import DPI, STYLE
from scripts.figures.reproductions import reproductions
from scripts.figures.theorems import clusters, schedules, sensitivity

FIGURES = {
    draw.__name__: draw
    for draw in (applications, gamma, schedules, clusters, sensitivity, reproductions)
}
NAMES = [*FIGURES, "table"]


def main() -> int:
    """The exit status is 1 if a published number is missed."""
    options = _options()
    results = Results(options.reuse, options.backend)
    names = options.names or NAMES
    for name in filter(FIGURES.__contains__, names):
        path = ROOT / "figures" / f"{name}.png"
        path.parent.mkdir(exist_ok=True)
        with matplotlib.rc_context(STYLE):
            jc.plot.save(FIGURES[name](results), path, dpi=DPI)
        print(f"Wrote {path.relative_to(ROOT)}", file=sys.stderr)
    if "table" not in names:
        return 0
    rows = list(published.rows(results, options.nethept))
    print(published.markdown(rows))
    return 0 if all(row.is_met for row in rows) else 1


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/make_figures", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; by default all")
    parser.add_argument(
        "--reuse", action="store_true", help="redraw from the results kept in results/figures"
    )
    parser.add_argument(
        "--nethept", type=Path, metavar="FILE", help="NetHEPT's edge list, for the table's last row"
    )
    parser.add_argument("--backend", choices=BACKENDS, help="by default, chosen for each loop")
    options = parser.parse_args()
    for name in options.names:
        if name not in NAMES:
            parser.error(str(unknown_name("figure", name, NAMES)))
    if options.nethept and not options.nethept.is_file():
        parser.error(f"There is no file {options.nethept}.")
    return options


if __name__ == "__main__":
    sys.exit(main())
