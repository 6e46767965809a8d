"""pyproject.toml names every library that the package imports, with a minimum to test."""

import ast
import sys
from pathlib import Path

from scripts.minimum_versions import constraints

ROOT = Path(__file__).parents[1]
MINIMUMS = dict(pin.split("==") for pin in constraints(ROOT / "pyproject.toml"))


def test_every_imported_library_has_a_stated_minimum():
    imported = set()
    for path in (ROOT / "jcmab").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names - {"jcmab"} <= set(MINIMUMS)
