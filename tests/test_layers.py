"""Imports run one way, and importing jcmab has no side effect."""

import ast
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "jcmab"
LAYERS = (
    "__init__ __main__ cli experiment examples testing plot tables theory runner storage engine "
    "policies problem oracles,structures feedback outcomes schedules graphs algorithms random "
    "lanes compiler core _version,__version__"
)
DEPTH = {name: depth for depth, layer in enumerate(LAYERS.split()) for name in layer.split(",")}


def imported_parts(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = [f"{prefix}{alias.name}.__init__".split(".") for alias in node.names]
            yield from (path[1] for path in paths if path[0] == "jcmab")


def test_the_check_sees_every_form_of_import():
    source = (
        "import jcmab.cli, jcmab\nfrom jcmab import plot\ndef f():\n from jcmab.engine import x"
    )
    assert set(imported_parts(source)) == {"cli", "__init__", "plot", "engine"}


def test_imports_point_down():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {part}"
        for path in PACKAGE.rglob("*.py")
        for part in imported_parts(path.read_text())
        if DEPTH[part] < DEPTH[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
    ]
    assert upward == []


def test_importing_sets_no_flag_and_starts_no_device():
    code = """
import os, jax
before = dict(jax.config.values), dict(os.environ)
from jcmab import *
assert before == (jax.config.values, os.environ)
jax.config.update("jax_num_cpu_devices", 3)  # JAX refuses this once a device has started.
"""
    subprocess.run([sys.executable, "-c", code], cwd=PACKAGE.parent, check=True)
