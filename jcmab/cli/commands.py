"""The commands and their options. Each imports what it needs, so that --help waits for nothing."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from jcmab import __version__, examples
from jcmab.cli.signals import stoppable
from jcmab.core.errors import InputError

app = typer.Typer(
    help="Simulate combinatorial multi-armed bandits. Start with: jcmab run --example coverage",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

File = Annotated[Path | None, Argument(metavar="FILE", help="A TOML experiment.")]
Example = Annotated[str | None, Option(metavar="NAME", help="A packaged example, for FILE.")]
Horizon = Annotated[int | None, Option(metavar="N", help="Replaces the file's horizon.")]
Result = Annotated[Path, Argument(metavar="RESULT", help="A result file, or its folder.")]
Variable = Annotated[str, Option(metavar="NAME", help="Such as approx_regret or reward.")]
Round = Annotated[int | None, Option(metavar="N", help="A recorded round other than the last.")]
TableFile = Annotated[Path | None, Option(metavar="FILE", help="Also write a .csv or .tex file.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"jcmab {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Options that stand before a command."""


@app.command()
def run(
    file: File = None,
    example: Example = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The output folder; results/NAME by default.")
    ] = None,
    runs: Annotated[int | None, Option(metavar="N", help="Replaces the file's runs.")] = None,
    horizon: Horizon = None,
    seed: Annotated[int | None, Option(metavar="N", help="Replaces the file's seed.")] = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Do only part I of N, counting from 1.")
    ] = None,
    backend: Annotated[
        str | None, Option(metavar="NAME", help="kernel or xla; by default it is chosen for you.")
    ] = None,
    distributed: Annotated[
        bool, Option("--distributed", help="Share the work among the processes of a cluster job.")
    ] = False,
    coordinator: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Without a cluster: where process 0 listens.")
    ] = None,
    process: Annotated[
        int | None, Option(metavar="I", help="With --coordinator: this process, from 0.")
    ] = None,
    processes: Annotated[
        int | None, Option(metavar="N", help="With --coordinator: how many processes there are.")
    ] = None,
) -> None:
    """Run an experiment, or resume it.

    It writes result.nc, summary.csv and regret.png, and prints each policy's final regret.
    """
    path = _experiment_file(file, example)
    with stoppable():
        from jcmab.cli import devices, running

        if distributed or (coordinator, process, processes) != (None, None, None):
            devices.join_cluster(coordinator, process, processes)
        running.run(path, out, _given(runs=runs, horizon=horizon, seed=seed), shard, backend)


@app.command()
def merge(
    shards: Annotated[
        list[Path], Argument(metavar="SHARDS", help="Shard files, or folders that hold them.")
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The output folder; by default the shards' own.")
    ] = None,
) -> None:
    """Join the shards of an experiment into one result."""
    from jcmab.cli import running

    running.merge(shards, out)


@app.command()
def plot(
    result: Result,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .png, .pdf or .svg file; KIND.png beside the result."),
    ] = None,
    kind: Annotated[
        str, Option("--kind", metavar="KIND", help="regret, final, sweep, pulls or bounds.")
    ] = "regret",
    parameter: Annotated[
        str | None, Option(metavar="NAME", help="The swept parameter; it implies --kind sweep.")
    ] = None,
    policy: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this policy or family; repeatable.")
    ] = None,
    variable: Annotated[
        str | None, Option(metavar="NAME", help="In place of regret: approx_regret, reward, ...")
    ] = None,
    band: Annotated[
        str | None, Option(metavar="NAME", help="confidence (the default), quantile or none.")
    ] = None,
    level: Annotated[
        float | None, Option(metavar="P", help="What the band covers; 0.95 by default.")
    ] = None,
    round: Round = None,
    logx: Annotated[bool, Option("--logx", help="A logarithmic x axis.")] = False,
    logy: Annotated[bool, Option("--logy", help="A logarithmic y axis.")] = False,
) -> None:
    """Draw a figure from a saved result."""
    from jcmab.cli import figures

    options = _given(parameter=parameter, variable=variable, band=band, level=level, round=round)
    options |= _given(logx=logx or None, logy=logy or None)
    figures.redraw(
        result, out, "sweep" if parameter and kind == "regret" else kind, policy, options
    )


@app.command()
def summary(
    result: Result,
    out: TableFile = None,
    variable: Variable = "regret",
    round: Round = None,
    against: Annotated[
        str | None, Option(metavar="POLICY", help="Show paired differences from this policy.")
    ] = None,
) -> None:
    """Print or export a table from a saved result."""
    from jcmab.cli import reports

    reports.summarise(result, out, variable, round, against)


@app.command()
def bounds(
    file: File = None,
    example: Example = None,
    horizon: Horizon = None,
    out: TableFile = None,
    why: Annotated[bool, Option("--why", help="Say why each other bound is left out.")] = False,
) -> None:
    """Print the gaps, and the regret bounds that hold."""
    path = _experiment_file(file, example)
    from jcmab.cli import theory

    theory.report(path, out, _given(horizon=horizon), why)


@app.command("list")
def list_names() -> None:
    """List what an experiment can name, and the examples."""
    from jcmab.cli import listing

    listing.report()


@app.command("example")
def print_example(name: Annotated[str, Argument(metavar="NAME", help="See jcmab list.")]) -> None:
    """Print a packaged example, to edit: jcmab example NAME > my.toml"""
    # As bytes, since TOML is UTF-8 whatever the terminal's encoding.
    typer.echo(examples.path(name).read_bytes(), nl=False)


def _experiment_file(file: Path | None, example: str | None) -> Path:
    if example is not None and file is None:
        return examples.path(example)
    if file is None or example is not None:
        raise InputError("Give one experiment: a TOML file, or --example NAME (see jcmab list).")
    if not file.exists() and str(file) in examples.names():
        raise InputError(f"There is no file {file}. For the example, use --example {file}.")
    return file


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}
