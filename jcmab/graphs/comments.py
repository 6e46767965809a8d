"""Comment lines, and edges that look like them."""

import re

from jcmab.core.errors import InputError
from jcmab.graphs.cells import NUMBER, SHEET_ERROR, SPACES, Cells, split_line
from jcmab.graphs.column_names import has_known_names

# The csv module refuses longer fields, and a comment's start is enough to judge it.
_MAX_CHARACTERS = 10**5


def blank_comments(text: str, markers: str) -> str:
    """Empty the comment lines, which keeps the numbers of all other lines."""
    if not markers:
        return text
    text = _comment_pattern(markers).sub("\n", "\n" + text)[1:]
    if "#" in markers:
        text = re.sub(r'#(?<=\d[ \t]#) [^"\n]*$', "", text, flags=re.MULTILINE)
    return text


def top_comments(text: str, markers: str, cells: Cells) -> dict[int, str]:
    """The comments above the first row of `cells`, without their markers, by line number."""
    top = re.match(rf"(?:.*\n){{{cells.lines[0] - 1}}}", text)
    lines = enumerate(top[0].split("\n") if top and markers else [], start=1)
    bare = {number: line.lstrip(markers + " \t")[:_MAX_CHARACTERS] for number, line in lines}
    return {number: line for number, line in bare.items() if line}


def refuse_edges_among_comments(text: str, markers: str, cells: Cells) -> None:
    """Refuse a comment that may be an edge whose first node is a name such as #jazz."""
    if not markers or not any(marker in text for marker in markers):
        return
    usual = cells.row(len(cells) - 1)
    if all(map(NUMBER.fullmatch, cells.from_row(min(1, len(cells) - 1)).sample(0))):
        return
    words = set(cells.words)
    # Comments above the names of the columns cannot be edges.
    start = cells.lines[0] if has_known_names(cells.row(0)) else 0
    comments, number, position, text = [], 0, 0, "\n" + text
    for found in _comment_pattern(markers).finditer(text):
        number += text.count("\n", position, found.start() + 1)
        position, line = found.start() + 1, found[0][:_MAX_CHARACTERS].strip()
        is_edge = number > start and _is_like_edge(line, usual, words, cells.delimiter)
        comments.append((number, line, is_edge))
    for number, line, is_edge in comments:
        if is_edge:
            # Without its marker, a true comment would be read as an edge.
            needed = {other[0] for _, other, is_edge in comments if not is_edge}
            remedy = f"pass comments={''.join(sorted(needed))!r}"
            if line[0] in needed:
                remedy = "put such names in double quotes"
            raise InputError(
                f"line {number} ({line[:80]!r}) could be a comment or an edge. If a node's name "
                f"starts with {line[0]!r}, {remedy}. If it is a comment, remove it."
            )


def _comment_pattern(markers: str) -> re.Pattern[str]:
    # A pattern that starts with a newline is searched many times faster than one with ^.
    return re.compile(rf"\n[ \t]*[{re.escape(markers)}](?!{SHEET_ERROR}).*")


def _is_like_edge(line: str, usual: list[str], words: set[str], delimiter: str) -> bool:
    """Whether `line` has the fields of the `usual` row. `words` are those of all other lines."""
    fields = split_line(line, delimiter)
    while not fields[-1]:
        fields.pop()
    if len(fields) < 2 or (delimiter == SPACES and len(fields) != len(usual)):
        return False
    if fields[0] in words:
        return True
    if re.match(r"(.)\1*\s", line) or has_known_names(fields):
        return False
    lacks_number = any(
        NUMBER.fullmatch(word) and not NUMBER.fullmatch(field)
        for word, field in zip(usual[2:], fields[2:], strict=False)
    )
    return fields[1] in words or not lacks_number
