"""The packaged experiments. The first line of each is a comment that says what it shows."""

from pathlib import Path

from jcmab.core.errors import unknown_name


def names() -> list[str]:
    """The names of the examples."""
    return sorted(file.stem for file in Path(__file__).parent.glob("*.toml"))


def path(name: str) -> Path:
    """The experiment file of an example."""
    if name not in names():
        raise unknown_name("example", name, names())
    return Path(__file__).with_name(f"{name}.toml")
