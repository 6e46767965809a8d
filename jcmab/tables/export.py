"""DataFrames as CSV and LaTeX, in which text stays text."""

import re
import unicodedata
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from jcmab.storage.atomic import write_atomically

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


def to_csv(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write `frame` in UTF-8. Text that a spreadsheet would run as a formula gets a leading '."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell

    table = _with_index(frame).map(as_text).rename(columns=as_text)
    write_atomically(path, lambda draft: table.to_csv(draft, index=False, compression=None))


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
        write_atomically(path, lambda draft: draft.write_text(text, encoding="utf-8"))
    return text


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
