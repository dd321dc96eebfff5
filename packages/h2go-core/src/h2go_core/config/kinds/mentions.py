"""Keeping an `@path` that is plain text from becoming an import or an attachment, which sends that file to the model.

Every copy is treated alike, since several harnesses may load one file. Imports skip Markdown's code, so instructions
get backticks. Attachments do not, and a backtick may complete a !`command`, so prompts get quotes.
"""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from h2go_core.config.kinds import imports, prompts
from h2go_core.config.model import Command, Instructions, Item, Memory, Prompted

_MENTION = r"""(?<![^\W_])@(?:"[^"\n]+"|\.{0,2}[^\s`,.@]*+(?:\.[^\s`,.]++)*+)"""
_CODE = rf"{imports.FENCE}|(?<!`)(?P<ticks>`++)[^\n]{{1,2000}}?(?<!`)(?P=ticks)(?!`)"
_CLOSING = ";:!?)]>*_~"


def inert(item: Item, project: Path) -> Item:
    """The item with each such `@path` quoted. Its imports are items of their own, so instructions keep none."""
    if isinstance(item, Instructions | Memory):
        return replace(item, text=without_imports(item.text, project))
    if isinstance(item, Prompted) and item.attaches != "always" and "@" in item.prompt:
        spans = list(_attachments(item, project))
        quoted = replace(item, prompt=_quoted(item.prompt, spans, "'"))
        if isinstance(quoted, Command):
            quotes = [at for span in spans for at in span]
            quoted.literals = frozenset(at + bisect_left(quotes, at + 1) for at in quoted.literals)
        return quoted
    return item


def without_imports(text: str, project: Path) -> str:
    spans = [span for span, is_code in _files(text, project) if not is_code] if "@" in text else []
    has_stray_backtick = spans and "`" in re.sub(_CODE, "", text)
    return _quoted(text, spans, "``" if has_stray_backtick else "`")


def _attachments(item: Prompted, project: Path) -> Iterator[tuple[int, int]]:
    text = item.prompt
    if item.shell != "text":  # Their output takes the place of these.
        text = re.sub(prompts.SHELL_AS_WORD, lambda match: " " * len(match[0]), text)
    for (start, end), _ in _files(text, project):
        before = text[start - 1 : start] or " "
        is_quoted = before == "`" or (before in "'\"" and before in text[start:end])
        if not is_quoted and not (item.attaches == "words" and before.isspace()):
            yield start, end


def _files(text: str, project: Path) -> Iterator[tuple[tuple[int, int], bool]]:
    """Where each `@path` is that names a file, or may one day, and whether that is within code."""
    code = [at for match in re.finditer(_CODE, text) for at in match.span()]
    for match in re.finditer(_MENTION, text):
        start, word = match.start(), match[0].rstrip(_CLOSING)
        is_code = bisect_left(code, start + 1) % 2 == 1
        name = re.split(r"""[#'")\]*]""", word[1:].lstrip('"'))[0]
        # In code it is more often a decorator or a package, and after a slash a part of a URL.
        is_prose = not is_code and text[start - 1 : start] != "/"
        looks_like_path = re.match(r"\.[\w./]|~/", name) or (is_prose and re.search(r"[./]\w", name))
        if looks_like_path or (name and os.path.exists(project / name)):
            yield (start, start + len(word)), is_code


def _quoted(text: str, spans: list[tuple[int, int]], quote: str) -> str:
    cuts = [0, *(at for span in spans for at in span), len(text)]
    return quote.join(text[start:end] for start, end in pairwise(cuts))
