"""Prints pip constraints that hold each dependency at the minimum that pyproject.toml states."""

import re
import tomllib
from pathlib import Path


def constraints(pyproject: Path) -> list[str]:
    """`name==minimum` for each dependency, and for those of the benchmark."""
    project = tomllib.loads(pyproject.read_text("utf-8"))["project"]
    pins = []
    for requirement in project["dependencies"] + project["optional-dependencies"]["benchmark"]:
        stated = re.match(r"([\w.-]+)>=([\w.]+)", requirement)
        if stated is None:
            raise ValueError(f"{requirement} states no minimum. Write it as name>=version.")
        pins.append(f"{stated[1]}=={stated[2]}")
    return pins


if __name__ == "__main__":
    print(*constraints(Path(__file__).parents[1] / "pyproject.toml"), sep="\n")
