"""The title and the folder of a session, from the rows that are about it as a whole."""

from collections.abc import Callable

from h2go_claude.codec.records import Label


def title(labels: list[Label], has_row: Callable[[str], bool]) -> str:
    """The newest name that the user gave, else that the model gave. A summary row may be about another file."""
    custom = generated = summary = ""
    for label in labels:
        custom, generated = label.custom_title or custom, label.ai_title or generated
        if label.summary and (not label.leaf_uuid or has_row(label.leaf_uuid)):
            summary = label.summary
    return (custom or generated or summary).strip()


def directory(labels: list[Label], first: str) -> str:
    """Where the session began, unless it was moved. Later rows follow the shell's `cd`."""
    return next((label.relocated_cwd for label in reversed(labels) if label.relocated_cwd), first)
