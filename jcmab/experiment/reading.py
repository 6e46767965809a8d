"""Experiment files."""

import tomllib
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.experiment.building import Builder
from jcmab.experiment.grids import swept
from jcmab.experiment.keys import Table, check_keys, within
from jcmab.experiment.plan import OPTIONS, Experiment
from jcmab.runner.sweeps import Sweep

_PROBLEM = ("structure", "outcomes", "oracle")
_MAX_BYTES = 2**26


def read_experiment(path: str | PathLike[str], **overrides: Any) -> Experiment:
    """Read a TOML experiment. `overrides`, such as `runs=10`, replace its top-level keys."""
    path = Path(path)
    try:
        return _experiment(_parse(path) | overrides, Builder(path.parent))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(path: Path) -> Table:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError("It is over 64 MB. Keep a large graph in a file of its own.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError("It is not UTF-8 text. Save the experiment as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid TOML: {error}.") from None


def _experiment(document: Table, builder: Builder) -> Experiment:
    _check_options_come_first(document)
    required = ["horizon", "structure", "outcomes", "policies"]
    check_keys(document, [*OPTIONS, *_PROBLEM, "policies"], required)
    options = {key: document[key] for key in OPTIONS if key in document}
    for key, value in options.items():
        if isinstance(value, dict):
            raise InputError(f"{key} takes a plain value: it cannot be a table, or be swept.")
    options["horizon"] = checks.whole("horizon", options["horizon"])
    families = document["policies"]
    if not isinstance(families, dict) or not families:
        raise InputError("Give each policy a table under its label, such as [policies.CUCB].")
    policies = {label: _family(label, table, builder) for label, table in families.items()}
    tables = {key: document[key] for key in _PROBLEM if key in document}
    problems = swept(tables, builder.problem)
    return Experiment(problems, policies, options, tuple(builder.graph_files))


def _check_options_come_first(document: Table) -> None:
    """TOML puts a key that follows a heading into that table, which surprises many."""
    families = document.get("policies")
    tables = [document.get(key) for key in _PROBLEM]
    for table in tables + (list(families.values()) if isinstance(families, dict) else []):
        for key in ("horizon", "runs", "seed"):
            if isinstance(table, dict) and key in table:
                raise InputError(f"{key} is inside a table. Move it above the first [heading].")


def _family(label: str, table: Any, builder: Builder) -> Sweep:
    place = f"policies.{label}"
    with within(place):
        if not isinstance(table, dict):
            raise InputError("Give each policy a table under its label, such as [policies.CUCB].")
        build = partial(builder.part, place=place, kind="policy")
        return swept({"type": label} | table, build, ("policies", label))
