"""What an experiment file can name."""

from jcmab import examples
from jcmab.experiment import part_types

_HEADINGS = {
    "structure": "Structures",
    "outcomes": "Outcomes",
    "oracle": "Oracles",
    "policy": "Policies",
    "schedule": "Schedules",
}


def report() -> None:
    """Print each type with its keys, and each example with its first line."""
    for kind, heading in _HEADINGS.items():
        rows = {}
        for name, constructor in part_types.classes(kind).items():
            keys = part_types.parameters(constructor)
            if "function" not in keys:
                rows[name] = " ".join(key if must else f"[{key}]" for key, must in keys.items())
        _print_section(heading, rows)
    texts = {name: examples.path(name).read_text(encoding="utf-8") for name in examples.names()}
    _print_section("Examples", {n: text.splitlines()[0].lstrip("# ") for n, text in texts.items()})
    print("Keys in [brackets] are optional. Try: jcmab run --example coverage")


def _print_section(heading: str, rows: dict[str, str]) -> None:
    print(heading)
    for name, text in rows.items():
        print(f"  {name:<19} {text}".rstrip())
    print()
