"""Hiding credentials in text that people share.

Every pattern starts with a literal and never backtracks far, so the time is linear, and a pattern is compiled only
once its literal turns up. Mask a text before clipping it: half a credential is not recognised.
"""

from h2go_core.text.secrets import commands, names, shapes, syntax

MASK = "[masked]"


def mask(text: str) -> str:
    """The text with `MASK` in place of each credential that its shape, the syntax around it or its name gives away."""
    lower = text.encode("ascii", "replace").lower().decode()  # Unlike str.lower, this keeps every offset.
    spans = [*shapes.spans(text), *syntax.spans(text, lower), *commands.spans(text), *names.spans(text, lower)]
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
