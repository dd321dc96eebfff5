"""The patterns of permission rules.

In a wildcard, `*` is any text and `?` any one character. In a glob, which is for paths, neither crosses a slash, `**`
is any folders, and a folder stands for all that is in it.
"""

import re
from fnmatch import fnmatchcase

_ANYTHING = "\0"
"""Stands for a star in a pattern that is being matched. Only another star matches a run of it."""


def is_literal(pattern: str) -> bool:
    return not re.search(r"[*?]", pattern)


def matches(wildcard: str, text: str) -> bool:
    """A command's last " *" also matches the bare command."""
    wildcard = wildcard.replace("[", "[[]")
    return fnmatchcase(text, wildcard) or (wildcard.endswith(" *") and fnmatchcase(text, wildcard[:-2]))


def covers(wide: str, narrow: str) -> bool:
    """Whether one wildcard matches all that another does."""
    return wide == narrow or matches(wide, narrow.replace("*", _ANYTHING * (len(wide) + 1)))


def overlap(one: str, other: str) -> bool:
    """Whether two wildcards may match the same text. In doubt, they may."""
    if is_literal(one) or is_literal(other):
        return matches(one, other) or matches(other, one)
    first, second = (re.split(r" ?\*$|[*?]", pattern) for pattern in (one, other))
    starts_alike = first[0].startswith(second[0]) or second[0].startswith(first[0])
    return starts_alike and (first[-1].endswith(second[-1]) or second[-1].endswith(first[-1]))


def after(wildcard: str, prefix: str) -> list[str]:
    """The wildcards for what may follow a prefix: `*_drop` after `db_` leaves `*_drop` and `drop`."""
    cuts = (at for at in range(1, len(wildcard) + 1) if matches(wildcard[:at], prefix))
    return list(dict.fromkeys(filter(None, (wildcard[at - (wildcard[at - 1] == "*") :] for at in cuts))))


def glob_covers(wide: str, narrow: str) -> bool:
    """Whether one glob matches all that another does."""
    samples = (narrow.replace("**/", depth).replace("**", "*/*") for depth in ("", "*/*/*/"))
    if wide.startswith(("/", "~")) != narrow.startswith(("/", "~")):
        return False
    return all(_reaches(wide.split("/"), sample.split("/")) for sample in samples)


def _reaches(glob: list[str], path: list[str]) -> bool:
    depths = {0}
    for part in glob:
        if part == "**":
            depths = set(range(min(depths), len(path) + 1)) if depths else depths
        else:
            depths = {depth + 1 for depth in depths if depth < len(path) and covers(part, path[depth])}
    return bool(depths)
