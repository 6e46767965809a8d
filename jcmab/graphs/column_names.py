"""What the names in a header say about their columns."""

import re

from jcmab.graphs.cells import NUMBER

TAIL = re.compile(r"(node)?(source|src|from|origin|start|left)(node)?(id)?|(node|vertex|id)[1a]")
HEAD = re.compile(
    r"(node)?(target|tgt|dst|dest|destination|to|end|sink|right)(node)?(id)?|(node|vertex|id)[2b]"
)
WEIGHT = re.compile(r"(edge)?weights?")
MEASURE = re.compile(
    r"(edge)?(weight|cost|length|dist(ance)?|delay|latency|time|capacity|prob(ability)?)s?|ms|km"
)
ROW_NUMBER = re.compile(r"|id|index|row|no|edge(id)?|unnamed0\d?")
DATE = re.compile(
    r".*timestamp.*|ts|date(time)?|year|month|week|day|epoch|unix(time)?|created(at)?"
)

_PARTNERS = {"u": "v", "i": "j", "a": "b", "1": "2", "tail": "head", "init": "term", "from": "to"}
_PARTNERS |= {"source": "target", "src": "dst", "origin": "destination"}


def matching(names: list[str], pattern: re.Pattern[str]) -> list[int]:
    """The columns whose names fit `pattern`, whatever their case and punctuation."""
    plain = (re.sub(r"[\W_]", "", name.lower()) for name in names)
    return [column for column, name in enumerate(plain) if pattern.fullmatch(name)]


def has_known_names(row: list[str]) -> bool:
    """Whether `row` holds names like source and target, and no number."""
    if any(NUMBER.fullmatch(word) for word in row):
        return False
    return bool(matching(row, TAIL) and matching(row, HEAD))


def are_partners(names: list[str], first: int, second: int) -> bool:
    """Whether two columns are named as a pair, such as u and v, or city1 and city2."""
    parts = [re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name) for name in names]
    parts = [[part.lower() for part in name] for name in parts]
    for place, part in enumerate(parts[first]):
        before, after = parts[first][:place], parts[first][place + 1 :]
        if part in _PARTNERS and parts[second] == [*before, _PARTNERS[part], *after]:
            # With job3 beside them, job1 and job2 are columns of a matrix.
            third = {"a": "c", "1": "3"}.get(part)
            return [*before, third, *after] not in parts and not names[first].isdigit()
    return False
