"""The families of parts. Each part founds its own, so that it is never taken for the whole, or for another branch.

Its name is that of the family it was cut from, then `|`, the range, `@` and a random tag.
"""

import os

from h2go_core.model import Part


def stem(whole: str, part: Part) -> str:
    """How the names of all families start that were cut from this one at these turns."""
    return f"{whole}|{part.first}:{part.last}@"


def new_family(whole: str, part: Part) -> str:
    return stem(whole, part) + os.urandom(4).hex()


def ancestors(family: str) -> list[str]:
    """The families that it was cut from. Their sessions may hold its leading turns as a harness wrote them."""
    start = family.rfind("#") + 1  # A session's id comes before this, and may hold any sign.
    return [family[:at] for at in range(start, len(family)) if family[at] == "|"]
