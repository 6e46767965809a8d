from pathlib import Path
from typing import NamedTuple

import pytest

from jcmab.cli import main

EXPERIMENT = """
horizon = 400
runs = 7
record = ["pulls"]

[structure]
type = "Subset"
num_arms = 4
k = 2

[outcomes]
type = "Bernoulli"
means = [0.2, 0.4, 0.6, 0.8]

[policies.greedy]
type = "EpsilonGreedy"
gamma = { sweep = [2, 20] }
"""


class Ending(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def jcmab(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds my.toml, with a cache of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("my.toml").write_text(EXPERIMENT)

    def call(line, status=0):
        ending = Ending(main(line.split()), *capsys.readouterr())
        assert ending.status == status, ending.err
        return ending

    return call
