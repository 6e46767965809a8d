"""What a GPU would do, read from the files that XLA writes while it compiles."""

import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

_GRAPH, _LOOP, _BRANCH = "kCommandBuffer", "kWhile", "kConditional"


@dataclass
class Step:
    """A kernel or a copy, or a loop, branch or CUDA graph of further steps. XLA says "thunk"."""

    kind: str
    trips: int | None = None
    """Those of a loop, if they are known."""
    is_test: bool = False
    """Whether it works out if its loop goes on."""
    steps: list["Step"] = field(default_factory=list)


class Work(NamedTuple):
    """Each branch counts as taken, and a loop of unknown length as passed once."""

    kernels: int
    """Copies count as kernels."""
    waits: int
    """How often the host must read a value from the GPU before it can go on."""


class Resources(NamedTuple):
    """The most that a thread of any kernel needs."""

    registers: int
    spilled_bytes: int
    local_bytes: int
    """Spills, and tables that are read at indices that the compiler does not know."""


def read_program(folder: Path) -> Step:
    """The steps of the one program that was dumped in `folder`."""
    # The second file is written only if XLA's passes changed something.
    listing = max(folder.glob("*.thunk_sequence*.txt"), key=lambda path: len(path.name))
    [metadata], [hlo] = map(folder.glob, ("*.thunk_metadata.txt", "*after_optimizations.txt"))
    counted = r'(?m)^ *(?:ROOT )?%?(\S+) = .* while\(.*"known_trip_count":\{"n":"(\d+)"'
    trips = {name: int(count) for name, count in re.findall(counted, hlo.read_text())}
    names = re.findall(r'annotation: "(.*)"\s+thunk_id: (\d+)', metadata.read_text())
    return parse(listing.read_text(), {int(n): trips[name] for name, n in names if name in trips})


def parse(listing: str, trips: dict[int, int]) -> Step:
    """The tree of XLA's indented `listing`, given the `trips` of loops by their numbers in it."""
    open_steps, is_test = [(-1, Step("program"))], False
    for line in listing.splitlines():
        if line.strip() in ("condition:", "body:"):
            is_test = line.strip() == "condition:"
        elif found := re.match(r"( *)(\d+): (k\w+)", line):
            depth, step = len(found[1]), Step(found[3], trips.get(int(found[2])), is_test)
            while open_steps[-1][0] >= depth:
                open_steps.pop()
            open_steps[-1][1].steps.append(step)
            open_steps.append((depth, step))
    return open_steps[0][1]


def work(step: Step, in_graph: bool = False) -> Work:
    """What `step` launches, and how often it waits."""
    if not step.steps:
        return Work(1, 0)
    in_graph |= step.kind == _GRAPH
    is_counted = step.trips is not None and not in_graph
    parts = [work(part, in_graph) for part in step.steps if not (is_counted and part.is_test)]
    kernels, waits = ((step.trips or 1) * sum(counts) for counts in zip(*parts, strict=True))
    asks = step.kind in (_LOOP, _BRANCH) and not is_counted and not in_graph
    return Work(kernels, waits + asks)


def work_of_a_round(program: Step) -> Work:
    """One pass of the loop over rounds, which lies within the loop over checkpoints."""
    for _ in range(2):
        program, in_graph = max(_loops(program, False), key=lambda found: _size(found[0]))
        if in_graph:
            program = Step(_GRAPH, steps=program.steps)
    return work(program)


def is_one_graph(program: Step) -> bool:
    """Whether the host launches all of it at once."""
    return [step.kind for step in program.steps] == [_GRAPH]


def _loops(step: Step, in_graph: bool) -> Iterable[tuple[Step, bool]]:
    in_graph |= step.kind == _GRAPH
    for part in step.steps:
        yield from [(part, in_graph)] if part.kind == _LOOP else _loops(part, in_graph)


def _size(step: Step) -> int:
    return 1 + sum(map(_size, step.steps))


def resources(sources: Iterable[Path]) -> Resources:
    """What NVIDIA's assembler reports for these PTX files."""
    assembler, report = str(files("nvidia.cu13") / "bin" / "ptxas"), ""
    for source in sources:
        command = [assembler, "-v", "-arch=sm_90a", source, "-o", source.with_suffix(".cubin")]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"ptxas refuses {source.name}:\n{done.stderr}")
        report += done.stderr
    figures = r"(\d+) registers", r"(\d+) bytes spill stores", r"(\d+) bytes stack frame"
    return Resources(*(max(map(int, re.findall(figure, report))) for figure in figures))
