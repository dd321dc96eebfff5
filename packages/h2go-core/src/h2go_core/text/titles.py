"""Titles, for lists and messages."""

import re

from h2go_core.text.sanitising import one_line

SENDER = "[crossharness: all of this message is from "
"""How the line starts that names the agent who sent a message."""


def without_sender(text: str) -> str:
    """That line is the same in every such chat, so it is neither a title nor something to search."""
    return re.sub(rf"{re.escape(SENDER)}.{{0,500}}?to it\.\]\s*", "", text, count=1) if SENDER in text[:200] else text


def headline(text: str, length: int = 80) -> str:
    """One line that can stand as a title."""
    line = " ".join(without_sender(text[: length * 20]).split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def split_range(title: str) -> tuple[str, str]:
    """A part's title ends on its range, as in " (turns 1 to 7)". That is never cut, or it would pass for the whole."""
    found = title.endswith(")") and re.search(r" \(turns? \d{1,9}( to \d{1,9})?\)$", title)
    return (title[: found.start()], found[0]) if found else (title, "")


def label(title: str) -> str:
    """A title as a message may quote it. It is often the first prompt, which may hold a credential."""
    from h2go_core.text.secrets import mask  # Every reader needs this module, and none needs to mask.

    name, turns = split_range(mask(one_line(title)))
    return headline(name, 60 - len(turns)) + turns
