"""The words that h2go itself puts into a copy, and how readers know them again so that they never pile up."""

NEW_CHAT = "h2go"
"""The `Session.harness` of an empty chat that h2go stores for a message. It counts as scripted until a person types."""
_NOTE = "[h2go: "
_BRIEFING = "Hand-off note. "
_OPEN, _CLOSE = "<injected-context>\n", "\n</injected-context>"
OPENINGS = (_NOTE, _OPEN)
"""A text that starts otherwise is neither a note nor framed."""
_CUT = "\n[h2go left out the middle of this output]\n"


def note(text: str) -> str:
    """A filler, remark or digest. Readers drop it."""
    return f"{_NOTE}{text}]"


NO_RESULT = note("this call has no recorded result")


def briefing(text: str) -> str:
    """The note that ends a copy and says where the work stands."""
    return note(f"{_BRIEFING}{text}")


def briefing_in(context: str) -> str | None:
    """The words of the briefing, if this framed context is one. A writer also shows them on the screen."""
    inner, start = unframe(context) or "", _NOTE + _BRIEFING
    return inner.removeprefix(start).removesuffix("]") if inner.startswith(start) else None


def is_note(text: str) -> bool:
    return text.startswith(_NOTE) and text.endswith("]")


def frame(context: str) -> str:
    """Context as a writer must give it to the model, so that it cannot be taken for the user's words."""
    return f"{_OPEN}{context}{_CLOSE}"


def unframe(text: str) -> str | None:
    """The context inside a frame, or None if this is ordinary text."""
    return text[len(_OPEN) : -len(_CLOSE)] if text.startswith(_OPEN) and text.endswith(_CLOSE) else None


def excerpt(output: str, length: int) -> str:
    return f"{output[: length // 2]}{_CUT}{output[-(length // 2) :]}"


def may_hold_excerpt(record: bytes) -> bool:
    """Of encoded JSON. If not, a reader can let go of what the record has for display."""
    return _CUT.strip().encode() in record


def is_excerpt(output: str) -> bool:
    """If so, a reader takes the whole output from where the writer put it for display."""
    return _CUT in output
