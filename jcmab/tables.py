"""Summaries of a result, as DataFrames, CSV and LaTeX."""

import re
import unicodedata
from collections.abc import Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from jcmab.errors import InputError, unknown_name

__all__ = ["differences", "summary", "to_csv", "to_latex"]

_CONTEXT = ("variable", "baseline", "level", "round", "instances", "runs", "error_over", "note")
_FOUR_DIGITS = ".4g"
_LATEX = {symbol: "\\" + symbol for symbol in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be read as arguments of the line break before it.
    "[": "{[}",
    "*": "{*}",
}
# pdfLaTeX stops at a Greek letter in text.
_LATEX |= {
    letter: f"$\\{name.capitalize() if letter.isupper() else name}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}


def summary(
    result: xr.Dataset,
    variable: str = "regret",
    *,
    round: int | None = None,
    quantiles: Sequence[float] = (0.05, 0.5, 0.95),
    over: str | None = None,
) -> pd.DataFrame:
    """Mean, standard error and quantiles, in a row for each policy and swept problem setting.

    Args:
        result: What `simulate` returns, or a selection of it.
        variable: The variable to summarise.
        round: A recorded round; the last by default.
        quantiles: Taken over the runs of all instances; 0.05 gives the column `q05`.
        over: What the standard error is over. With "instances", the default if there are I > 1,
            it is std(instance means) / √I, and allows for drawing other instances. With "runs" it
            is √(Σ_i var_i / R) / I, for R runs on each of these very instances.
    """
    if not all(isinstance(q, Real) and 0 <= float(q) <= 1 for q in np.atleast_1d(quantiles)):
        raise InputError(f"`quantiles` must be numbers from 0 to 1, not {quantiles!r}.")
    samples = at_round(select(result, variable), round)
    found = estimate(samples.values, over)
    columns = {"mean": found.mean, "standard_error": found.standard_error}
    for q in np.atleast_1d(quantiles):
        columns[f"q{100 * q:02g}"] = np.quantile(samples.values, q, axis=(-2, -1))
    return _frame(result, samples, columns, found)


def differences(
    result: xr.Dataset,
    baseline: str | None = None,
    variable: str = "regret",
    *,
    round: int | None = None,
    level: float = 0.95,
    over: str | None = None,
) -> pd.DataFrame:
    """Each policy minus `baseline` (the first by default), paired by instance and run.

    The columns `low` and `high` are Student's t interval at `level`, not corrected for making
    several comparisons. The other arguments are those of `summary`.
    """
    samples = at_round(select(result, variable), round)
    labels = samples["policy"].values.tolist()
    baseline = labels[0] if baseline is None else baseline
    if baseline not in labels:
        raise unknown_name("baseline policy", baseline, labels)
    if len(labels) < 2:
        raise InputError("Differences need a result with at least two policies.")
    others = samples.drop_sel(policy=baseline)
    gaps = np.subtract(others.values, samples.sel(policy=baseline).values, dtype=np.float64)
    found = estimate(gaps, over)
    low, high = found.interval(level)
    columns = {"difference": found.mean, "standard_error": found.standard_error}
    columns |= {"low": low, "high": high}
    return _frame(result, others, columns, found).assign(baseline=baseline, level=level)


def to_csv(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write `frame` in UTF-8. Text that a spreadsheet would run as a formula gets a leading '."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell

    table = _with_index(frame).map(as_text).rename(columns=as_text)
    Path(path).write_text(table.to_csv(index=False), encoding="utf-8", newline="")


def to_latex(
    frame: pd.DataFrame, path: str | PathLike[str] | None = None, *, decimals: int | None = None
) -> str:
    """`frame` as a `tabular` for the booktabs package, also written to `path` if one is given.

    The standard error joins the column before it as ±. Columns that only describe the whole
    table, such as the round and the number of runs, become a comment above it.

    Args:
        frame: Any DataFrame, such as that of `summary`, or some of its columns.
        path: The file to write.
        decimals: By default a row shows two digits of its standard error, or else four digits.
    """
    context = [name for name in _CONTEXT if name in frame and frame[name].nunique() == 1]
    comment = ", ".join(f"{name}: {frame[name].iloc[0]}" for name in context)
    table = _with_index(frame.drop(columns=context))
    names = list(table.columns)
    settings = len(names) - len(frame.columns) + len(context)
    joined = names.index("standard_error") if "standard_error" in names[settings + 1 :] else None
    shown = [column for column in range(len(names)) if column != joined]

    rows = [[_latex_heading(names[column]) for column in shown]]
    for row in table.itertuples(index=False, name=None):
        error = np.nan if joined is None else row[joined]
        style = _FOUR_DIGITS if decimals is None else f".{decimals}f"
        if decimals is None and 0 < error < np.inf:
            style = f".{np.clip(1 - int(np.floor(np.log10(error))), 0, 6)}f"
        cells = [_latex_cell(cell, "g" if i < settings else style) for i, cell in enumerate(row)]
        if joined is not None and np.isfinite(error):
            cells[joined - 1] = rf"{cells[joined - 1][:-1]} \pm {cells[joined][1:]}"
        rows.append([cells[column] for column in shown])

    is_number = [pd.api.types.is_numeric_dtype(table.dtypes.iloc[column]) for column in shown]
    head, *body = (" & ".join(row) + r" \\" for row in rows)
    lines = [f"% {' '.join(comment.split())}"] if comment else []
    lines += [rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in is_number)}}}"]
    text = "\n".join([*lines, r"\toprule", head, r"\midrule", *body, r"\bottomrule"])
    text += "\n\\end{tabular}\n"
    if path is not None:
        Path(path).write_text(text, encoding="utf-8")
    return text


def _frame(
    result: xr.Dataset, samples: xr.DataArray, columns: dict[str, Any], found: "Estimate"
) -> pd.DataFrame:
    dims = samples.dims[:-2]
    index = pd.MultiIndex.from_product([samples[dim].values for dim in dims], names=dims)
    frame = pd.DataFrame(
        {name: np.ravel(values).astype(np.float64) for name, values in columns.items()},
        index=index if len(dims) > 1 else index.get_level_values(0),
    )
    frame = frame.assign(variable=samples.name, round=int(samples["round"]))
    frame = frame.assign(instances=samples.shape[-2], runs=samples.shape[-1], error_over=found.over)
    note = caveats(result, str(samples.name))
    return frame.assign(note=note) if note else frame


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    only_counts_rows = frame.index.names == [None] and frame.index.dtype.kind == "i"
    return frame.reset_index(drop=only_counts_rows, allow_duplicates=True)


def _latex_heading(name: object) -> str:
    if quantile := re.fullmatch(r"q(\d+(\.\d+)?)", str(name)):
        return "median" if quantile[1] == "50" else rf"{float(quantile[1]):g}\%"
    return _latex_cell(str(name), "")


def _latex_cell(cell: Any, style: str) -> str:
    if isinstance(cell, bool) or not isinstance(cell, Real):
        text = "".join(_LATEX.get(symbol, symbol) for symbol in " ".join(str(cell).split()))
        return re.sub(r"-(?=-)", "-{}", text)
    if not np.isfinite(float(cell)):
        return "--" if np.isnan(float(cell)) else r"$-\infty$" if cell < 0 else r"$\infty$"
    whole = isinstance(cell, int) or (style == _FOUR_DIGITS and 1e3 <= abs(float(cell)) < 1e9)
    digits, _, power = format(cell, ".0f" if whole else style).partition("e")
    return rf"${digits} \times 10^{{{int(power)}}}$" if power else f"${digits}$"


# The statistics below also serve jcmab.plot.


class Estimate(NamedTuple):
    """A mean, its standard error and degrees of freedom, and what that error is over."""

    mean: np.ndarray
    standard_error: np.ndarray
    freedom: np.ndarray | int
    over: str

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Student's t interval for the mean."""
        radius = stdtrit(self.freedom, tail_probabilities(level)[1]) * self.standard_error
        return self.mean - radius, self.mean + radius


def tail_probabilities(level: float) -> tuple[float, float]:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"`level` must lie between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - level) / 2, (1 + level) / 2


def estimate(samples: np.ndarray, over: str | None) -> Estimate:
    """The mean over the last two axes, instance and run. One draw gives the error NaN."""
    instances, runs = samples.shape[-2:]
    over = over or ("instances" if instances > 1 else "runs")
    if over not in ("instances", "runs"):
        raise unknown_name("value of `over`", over, ["instances", "runs"])
    means = samples.mean(axis=-1, dtype=np.float64)
    mean = means.mean(axis=-1)
    if (instances if over == "instances" else runs) == 1:
        return Estimate(mean, mean * np.nan, 1, over)
    if over == "instances":
        return Estimate(mean, means.std(axis=-1, ddof=1) / instances**0.5, instances - 1, over)
    variances = samples.var(axis=-1, ddof=1, dtype=np.float64) / runs
    total, squares = variances.sum(axis=-1), (variances**2).sum(axis=-1)
    # Welch and Satterthwaite's degrees of freedom, as instances differ in their variance.
    freedom = (runs - 1) * np.maximum(total**2 / np.where(squares > 0, squares, 1), 1)
    return Estimate(mean, np.sqrt(total) / instances, freedom, over)


def select(result: xr.Dataset, variable: str, axis: str = "round") -> xr.DataArray:
    """`variable` with the dimensions (policy, *swept, `axis`, instance, run), without a copy."""
    if not isinstance(result, xr.Dataset):
        raise InputError(
            f"Expected the Dataset that simulate returns, or a selection of it such as "
            f"result.sel(policy=...), not a {type(result).__name__}."
        )
    if variable not in result.data_vars:
        if variable in ("approx_regret", "positive_regret") and result.attrs.get("omitted"):
            raise InputError(f"The result has no {variable}: {result.attrs['omitted']}")
        raise unknown_name("variable", variable, map(str, result.data_vars))
    samples = result[variable]
    if lacking := [
        name for name in ("policy", axis) if name not in {*samples.coords, *samples.dims}
    ]:
        raise InputError(f"{variable!r} has no {lacking[0]} coordinate; do not drop or average it.")
    if samples.size == 0:
        raise InputError(f"The selection is empty: its sizes are {dict(samples.sizes)}.")
    missing = [dim for dim in ("policy", axis, "instance", "run") if dim not in samples.dims]
    return samples.expand_dims(missing).transpose("policy", ..., axis, "instance", "run")


def at_round(samples: xr.DataArray, round: int | None) -> xr.DataArray:
    rounds = samples["round"].values
    if round is not None and round not in rounds:
        nearest = rounds[np.abs(rounds - round).argmin()] if isinstance(round, Real) else rounds[-1]
        raise InputError(f"Round {round!r} was not recorded. The nearest recorded is {nearest}.")
    return samples.sel(round=rounds.max() if round is None else round)


def caveats(result: xr.Dataset, variable: str) -> str:
    """What a reader must be told about `variable`, if anything."""
    notes = []
    if result.attrs.get("regret_is_estimate") and variable != "realised_reward":
        notes.append("estimated")
    if "regret" in variable and not np.all(result.get("optimum_is_exact", True)):
        notes.append("against best known")
    return ", ".join(notes)
