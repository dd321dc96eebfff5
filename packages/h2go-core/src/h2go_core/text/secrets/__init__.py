"""Hiding credentials in text that people share.

Every pattern starts with a literal and never backtracks far, so the time is linear, and a pattern is compiled only
once its literal turns up. Mask a text before clipping it: half a credential is not recognised.
"""

from h2go_core.text.secrets import commands, disguises, names, shapes, syntax
from h2go_core.text.secrets.haystack import Haystack
from h2go_core.text.secrets.values import Span

MASK = "[masked]"


def spans(text: str) -> list[Span]:
    """Where the credentials are that their shape, the syntax around them or their name gives away, in order."""
    return sorted(disguises.see_through(text, _find))


def mask(text: str) -> str:
    """The text with `MASK` in place of each credential."""
    pieces, done = [], 0
    for start, end in spans(text):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _find(text: str) -> list[Span]:
    haystack = Haystack(text)
    return [*shapes.spans(haystack), *syntax.spans(haystack), *commands.spans(haystack), *names.spans(haystack)]
