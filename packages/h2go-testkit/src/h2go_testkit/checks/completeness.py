"""Whether a reader returns every text in a file. The file is parsed here, without the reader's help."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from msgspec import to_builtins

from h2go_core import Context, Notices, Session, Text

MIN_TEXT = 12
"""Characters from which a string of several words is a text."""
MIN_WORD = 90
"""Characters from which one word is a text, such as an image. Shorter ones are ids, times and paths."""

_LENIENT = json.JSONDecoder(strict=False)
_BREAKS = re.compile(r"[\r\n]|</?[\w-]+>|^data:[\w/+.-]+;base64,")
_TAGS = ("type", "subtype", "kind", "role")


class Finding(NamedTuple):
    fault: str
    place: str
    text: str

    def __str__(self) -> str:
        return f"{self.fault}: {self.place}: {self.text[:100]!r}"


class RawFormat:
    """What a harness's files hold besides the conversation. Subclass it, and keep each declaration narrow.

    A place is the keys that lead to a text, each with the `type`, `subtype`, `kind` and `role` of its object, as in
    `(assistant).message(message,assistant).content(thinking).signature`. A pattern matches a place and all below it,
    and `*` in it stands for any characters.
    """

    bookkeeping: ClassVar[tuple[str, ...]] = ()
    """Patterns of the places whose texts a session need not hold."""
    framing: ClassVar[tuple[str, ...]] = ()
    """Regular expressions for the harness's own words around a text. No prompt or carried context may hold them."""
    reported: ClassVar[dict[str, str]] = {}
    """Patterns of places that cannot be read, each with words of the notice that must say so."""

    def files(self, path: Path) -> list[Path]:
        """The files of a session, such as its subagents' too."""
        return [path]

    def records(self, path: Path) -> list[Any]:
        """The values in a file, less those on a branch that the user left."""
        return parse(path.read_bytes())

    def typed(self, record: Any) -> list[str]:
        """The texts of a record that the user typed, which must be read as prompts."""
        return []


def parse(data: bytes) -> list[Any]:
    """The values of a JSON or JSON Lines file. A line that is not JSON is returned as a string."""
    text, values, at = data.decode("utf-8-sig", errors="replace"), [], 0
    while start := re.compile(r"\S.*").search(text, at):
        try:
            value, at = _LENIENT.raw_decode(text, start.start())
        except ValueError:
            value, at = start[0], start.end()
        values.append(value)
    return values


def findings(raw: RawFormat, path: Path, session: Session, notices: Notices) -> list[Finding]:
    """The texts of a file that its session lacks without a reason, or holds as the wrong thing."""
    framing = re.compile("|".join(raw.framing) or "(?!)")
    turns = [turn for each in _family(session) for turn in each.turns]
    held = "\n".join(text for _, text in _strings(to_builtins(session), ""))
    requests = "\n".join(turn.request for turn in turns)
    told = "\n".join(notice.message for notice in notices if notice.is_loss)
    excused = _matcher([*raw.bookkeeping, *(place for place, words in raw.reported.items() if words in told)])

    def lacking(text: str, whole: str) -> Iterator[str]:
        """Line by line, since readers split texts and take off their tags."""
        text = framing.sub("\n", text).strip()
        pieces = map(str.strip, _BREAKS.split(text) if _is_text(text) else ())
        return (piece for piece in pieces if piece not in whole)

    found = []
    for record in (record for file in raw.files(path) for record in raw.records(file)):
        for place, text in _strings(record, ""):
            if not (excused.match(place) or _is_counted(place, told)):
                found += [Finding("lost", place, piece) for piece in lacking(text, held)]
        for text in raw.typed(record) if isinstance(record, dict) else ():
            found += [Finding("not a prompt", "", piece) for piece in lacking(text, requests)]
    for part in (part for turn in turns for part in (*turn.prompt, *turn.steps)):
        is_carried = isinstance(part, Text) or (isinstance(part, Context) and not part.ambient)
        if is_carried and (match := framing.search(getattr(part, "text", ""))):
            found.append(Finding("carried", type(part).__name__, match[0]))
    return found


def _family(session: Session) -> list[Session]:
    return [session, *(each for child in session.children() for each in _family(child))]


def _strings(value: Any, place: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        inner = None
        with suppress(ValueError, RecursionError):  # Arguments and results are often JSON inside a string.
            inner = _LENIENT.decode(value) if value.startswith(("{", "[")) else None
        yield from _strings(inner, place) if inner else [(place, value)]
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item, place)
    elif isinstance(value, dict):
        tags = ",".join(value[key] for key in _TAGS if isinstance(value.get(key), str))
        for key, item in value.items():
            yield from _strings(item, f"{place}({tags}).{key}" if tags else f"{place}.{key}")


def _is_text(string: str) -> bool:
    return len(string) >= (MIN_TEXT if re.search(r"\s", string) else MIN_WORD)


def _matcher(patterns: list[str]) -> re.Pattern[str]:
    choices = "|".join(re.escape(pattern).replace(r"\*", ".*") for pattern in patterns) or "(?!)"
    return re.compile(rf"(?:{choices})(?:$|[.(])")


def _is_counted(place: str, told: str) -> bool:
    """Whether a notice tells of a line that is not JSON, or names the type of something on the way to this place."""
    if not place:
        return "skipped a damaged record" in told
    return any(repr(tag) in told for tags in re.findall(r"\((.*?)\)", place) for tag in tags.split(","))
