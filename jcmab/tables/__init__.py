"""Summaries of a result, as DataFrames, CSV and LaTeX."""

from jcmab.tables.export import to_csv, to_latex
from jcmab.tables.summaries import differences, summary

__all__ = ["differences", "summary", "to_csv", "to_latex"]
