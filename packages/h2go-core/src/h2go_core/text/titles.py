"""Titles, for lists and messages."""

from h2go_core.text.sanitising import one_line


def headline(text: str, length: int = 80) -> str:
    """One line that can stand as a title."""
    line = " ".join(text[: length * 20].split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def label(title: str) -> str:
    """A title as a message may quote it. It is often the first prompt, which may hold a credential."""
    from h2go_core.text.secrets import mask  # Every reader needs this module, and none needs to mask.

    return headline(mask(one_line(title)), 60)
