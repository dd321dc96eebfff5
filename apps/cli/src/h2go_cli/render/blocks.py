"""A session as things to draw. All text passes through here, where it loses control characters and credentials."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import zip_longest
from typing import Any, Literal

import msgspec
from msgspec import Struct

from h2go_cli import layout
from h2go_core import files, jsonl
from h2go_core.model import Compaction, Context, Json, Media, Reasoning, Reply, Session, Text, ToolCall, Turn
from h2go_core.portable import Part
from h2go_core.text import secrets
from h2go_core.text.sanitising import one_line, printable
from h2go_core.text.titles import headline
from h2go_core.tools import is_complete, patches, todo_text
from h2go_core.tools.dialect import IMAGES
from h2go_core.transcript import ranges


class Prompt(Struct):
    text: str


class Prose(Struct):
    """Markdown."""

    text: str


class Code(Struct):
    text: str
    language: str = ""
    """A lexer's name or a file's extension; none for output."""


class Image(Struct):
    caption: str
    uri: str
    """A data URI that is safe in an attribute; empty for what is not a plain picture."""


class Fold(Struct):
    """A one-line summary that can be unfolded to its body."""

    kind: Literal["call", "failed", "aside", "compaction", "subagent"]
    label: str
    subject: str
    body: "list[Block]"


class Failure(Struct):
    text: str


Block = Prompt | Prose | Code | Image | Fold | Failure


class Exchange(Struct):
    number: int
    author: str
    """The agent that answered; empty if that is not known."""
    time: str
    headline: str
    prompt: list[Block]
    answer: list[Block]

    @property
    def heading(self) -> str:
        return " · ".join(filter(None, (str(self.number), self.author, self.time)))


class Page(Struct):
    title: str
    facts: list[str]
    exchanges: Iterator[Exchange]
    """Made as they are drawn, so that a pager opens at once."""


# kind: (label, the argument that says what it was about)
_CALLS = {
    "shell": ("Run", "command"),
    "read": ("Read", "path"),
    "edit": ("Edit", "path"),
    "write": ("Write", "path"),
    "patch": ("Patch", "patch"),
    "search": ("Search", "pattern"),
    "glob": ("Find", "pattern"),
    "fetch": ("Fetch", "url"),
    "web_search": ("Web search", "query"),
    "todo": ("To-do", "todos"),
    "task": ("Subagent", "prompt"),
    "task_output": ("Task output", "task_id"),
    "question": ("Ask", "questions"),
    "skill": ("Skill", "name"),
}
_BOXES = {"completed": "[x]", "in_progress": "[~]", "cancelled": "[-]"}
_MAX_SUBJECT = 160


def page(
    session: Session, part: Part | None = None, authors: Sequence[str] = (), *, masked: bool = True, full: bool = True
) -> Page:
    """`part` says which turns of a longer session these are. Without `full`, folds have no body."""
    builder = _BlockBuilder(session.directory, masked, full)
    total = len(session.turns)
    turns = f"{ranges.describe(part.first, part.last)} of {part.of}" if part else f"{total} turn{'s' * (total != 1)}"
    numbered = enumerate(zip_longest(session.turns, authors), part.first if part else 1)
    models = dict.fromkeys(reply.model for turn in session.turns for reply in turn.replies if reply.model)
    origin = ":".join(filter(None, (session.harness, session.id)))
    facts = [origin, layout.folder(session.directory), ", ".join(models), _time(session.updated), turns]
    return Page(
        builder.line(session.title) or "Untitled session",
        [one_line(builder.clean(fact)) for fact in facts if fact],
        (builder.exchange(turn, number, author or "") for number, (turn, author) in numbered),
    )


class _BlockBuilder(Struct):
    directory: str
    masked: bool
    full: bool

    def clean(self, text: str) -> str:
        return _masked(text) if self.masked else printable(text)

    def line(self, text: str) -> str:
        return headline(self.clean(text[: _MAX_SUBJECT * 100]), _MAX_SUBJECT)

    def exchange(self, turn: Turn, number: int, author: str = "") -> Exchange:
        prompt = [block for part in turn.prompt for block in self._part(part, Prompt)]
        parts = (part for step in turn.steps for part in (step.parts if isinstance(step, Reply) else [step]))
        answer = [block for part in parts for block in self._part(part, Prose)]
        if turn.error:
            answer.append(Failure(self.clean(turn.error)))
        request = self.line(turn.request) or "(no prompt)"
        return Exchange(number, self.line(author), _time(turn.time), request, prompt, answer)

    def _part(
        self, part: Text | Media | Context | Reasoning | ToolCall | Compaction, speech: type[Prompt | Prose]
    ) -> list[Block]:
        match part:
            case Text():
                return [speech(self.clean(part.text).strip("\n"))]
            case Media():
                return [self._image(part)]
            case ToolCall():
                return [self._call(part)]
            case Reasoning():
                return [self._aside("aside", "Thinking", part.text, Prose)]
            case Compaction():
                return [self._aside("compaction", "Compacted", part.summary or "The summary is encrypted.", Prose)]
            case Context():
                return [] if part.ambient else [self._aside("aside", "Context", part.text, Code)]

    def _aside(self, kind: Literal["aside", "compaction"], label: str, text: str, form: type[Prose | Code]) -> Fold:
        return Fold(kind, label, self.line(text), [form(self.clean(text))] if self.full else [])

    def _image(self, media: Media) -> Image:
        caption = f"{self.line(media.name or media.mime)}, {max(len(media.data) * 3 // 4000, 1):,} kB"
        is_picture = self.full and media.mime in IMAGES and re.fullmatch(r"[A-Za-z0-9+/=\r\n]++", media.data)
        return Image(caption, media.url if is_picture else "")

    def _call(self, call: ToolCall) -> Fold:
        kind = call.kind if is_complete(call.kind, call.arguments) else "other"
        if kind == "mcp":
            label, given = f"{call.arguments['server']}: {call.arguments['tool']}", call.arguments["input"]
        else:
            label, given = (call.name, call.input) if kind == "other" else (_CALLS[kind][0], call.arguments)
        subject = self.line(self._subject(kind, given))
        body = [*self._input(kind, dict(given), subject), *self._outcome(call)] if self.full else []
        return Fold("failed" if call.result and call.result.is_error else "call", self.line(label), subject, body)

    def _subject(self, kind: str, given: Json) -> str:
        if kind not in _CALLS:
            return self._json(given) if given else ""
        value = given[_CALLS[kind][1]]
        if kind in ("read", "edit", "write", "patch"):
            return ", ".join(map(self._relative, patches.paths(value) if kind == "patch" else [value]))
        if kind == "todo":
            return f"{sum(item.get('status') == 'completed' for item in _items(value))} of {len(value)} done"
        if kind == "question":
            return " ".join(str(item.get("question", "")) for item in _items(value))
        return str(given.get("description") or value) if kind == "task" else str(value)

    def _json(self, value: Json) -> str:
        """Each string is cleaned as the text that it is, since escapes could hide a credential."""
        return re.sub(
            r'"(?:[^"\\]++|\\.)*+"',
            lambda string: jsonl.encode(self.clean(msgspec.json.decode(string[0]))).decode(),
            jsonl.encode(value).decode(),
        )

    def _relative(self, path: str) -> str:
        is_inside = self.directory and files.is_under(path, self.directory)
        relative = path[len(self.directory) :].lstrip("/\\")
        return relative if is_inside and relative else path

    def _input(self, kind: str, given: Json, subject: str) -> Iterator[Block]:
        """Each argument in the form that suits it, and the rest as JSON, less what the fold's line says."""
        if kind == "shell":
            yield Code(self.clean(given.pop("command")), "bash")
        elif kind == "edit":
            yield Code(_diff(self.clean(given.pop("old")), self.clean(given.pop("new"))), "diff")
        elif kind == "patch":
            yield Code(self.clean(given.pop("patch")), "diff")
        elif kind == "write":
            yield Code(self.clean(given.pop("content")), given["path"].rpartition(".")[2])
        elif kind == "task":
            yield Prompt(self.clean(given.pop("prompt")))
        elif kind == "todo":
            items = [{"content": "", **item} for item in _items(given.pop("todos"))]
            yield Code(
                self.clean("\n".join(f"{_BOXES.get(str(i.get('status')), '[ ]')} {todo_text(i)}" for i in items))
            )
        rest = {
            key: value
            for key, value in given.items()
            if not (isinstance(value, str) and self._relative(value) == subject)
        }
        if rest:
            yield Code(self.clean(msgspec.json.format(self._json(rest))), "json")

    def _outcome(self, call: ToolCall) -> Iterator[Block]:
        if call.child:
            exchanges = [self.exchange(turn, 0) for turn in call.child.turns]
            body = [block for exchange in exchanges for block in (*exchange.prompt, *exchange.answer)]
            yield Fold("subagent", "Transcript", self.line(call.child.agent or call.child.title), body)
        if call.result is None:
            yield Failure("No result was recorded.")
        else:
            if call.result.output.strip():
                yield Code(self.clean(call.result.output).strip("\n"))
            yield from map(self._image, call.result.media)


@lru_cache(64)
def _masked(text: str) -> str:
    """Labels recur, and a fold's line is often its whole body."""
    return secrets.mask(printable(text))  # In this order, or a colour code could hide a credential's start.


def _items(values: list[Any]) -> list[Json]:
    return [value for value in values if isinstance(value, dict)]


def _diff(old: str, new: str) -> str:
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    # Matching lines takes quadratic time or worse, so a huge edit shows as all out and all in.
    is_small = len(before) * len(after) <= 40_000
    changes = (
        SequenceMatcher(None, before, after).get_opcodes() if is_small else [("replace", 0, len(before), 0, len(after))]
    )
    lines = []
    for verb, start, end, new_start, new_end in changes:
        lines += [f"{' ' if verb == 'equal' else '-'}{line}" for line in before[start:end]]
        lines += [f"+{line}" for line in after[new_start:new_end] if verb != "equal"]
    return "\n".join(lines)


def _time(time: datetime | None) -> str:
    try:
        return f"{time.astimezone():%Y-%m-%d %H:%M}" if time else ""
    except (ValueError, OverflowError, OSError):  # At the calendar's edge there is no local time.
        return ""
