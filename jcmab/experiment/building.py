"""Tables with a `type` as the parts that they name. Constructors check the values."""

from pathlib import Path
from typing import Any

import numpy as np

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.experiment import part_types
from jcmab.experiment.edges import edges_from
from jcmab.experiment.keys import Table, check_keys, within
from jcmab.experiment.means import means_from
from jcmab.problem import Problem
from jcmab.structures import Structure


class Builder:
    """Builds the parts of one file, and each of its graphs and structures only once."""

    def __init__(self, folder: Path):
        self.graph_files: list[str] = []
        self._folder = folder
        self._graphs: dict[str, Any] = {}
        self._structures: dict[str, Structure] = {}

    def problem(self, tables: Table) -> Problem:
        """The problem of the tables `structure`, `outcomes` and perhaps `oracle`."""
        key = repr(tables["structure"])
        if key not in self._structures:
            self._structures[key] = self.part(tables["structure"], "structure", "structure")
        structure = self._structures[key]
        outcomes = self.part(tables["outcomes"], "outcomes", "outcomes", structure)
        oracle = self.part(tables["oracle"], "oracle", "oracle") if "oracle" in tables else None
        return Problem(structure, outcomes, oracle)

    def part(
        self, table: Any, place: str, kind: str | None, structure: Structure | None = None
    ) -> Any:
        """The part of `kind` that `table` names. Rules for means apply to `structure`."""
        with within(place):
            known = part_types.classes(kind)
            if not isinstance(table, dict) or "type" not in table:
                raise InputError(f"Give a table with a type, one of: {', '.join(known)}.")
            constructor = known[checks.choice(kind or "type", table["type"], list(known))]
            parameters = part_types.parameters(constructor)
            if "function" in parameters:
                raise InputError(f"{table['type']} takes a function, so use it from Python.")
            check_keys(table, ["type", *parameters], [k for k, must in parameters.items() if must])
            arguments = {
                key: self._argument(key, value, f"{place}.{key}", structure)
                for key, value in table.items()
                if key != "type"
            }
            return constructor(**arguments)

    def _argument(self, key: str, value: Any, place: str, structure: Structure | None) -> Any:
        if key == "edges":
            if repr(value) not in self._graphs:
                with within(place):
                    self._graphs[repr(value)] = edges_from(value, self._folder, self.graph_files)
            return self._graphs[repr(value)]
        if structure is not None and key == "means" and type(value) in (int, float):
            return np.full(structure.num_arms, value)
        if isinstance(value, list) and any(isinstance(entry, dict) for entry in value):
            return [
                self._argument(key, entry, f"{place}.{index}", structure)
                for index, entry in enumerate(value)
            ]
        if not isinstance(value, dict):
            return value
        if "type" in value:
            return self.part(value, place, key if key in part_types.KINDS else None, structure)
        with within(place):
            if structure is None or "rule" not in value:
                needed = "a type or a sweep" if structure is None else "a rule, a type or a sweep"
                raise InputError(f"A table here needs {needed}, but it has {list(value)}.")
            return means_from(value, structure)
