"""A chat as another agent should get it: what was said, with tool calls and injected context only named."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from h2go_core.catalog import Catalog
from h2go_core.catalog.endings import Endings
from h2go_core.errors import NotFoundError
from h2go_core.model import Compaction, Context, Media, PromptPart, Session, Text, Turn
from h2go_core.notices import Notices
from h2go_core.store import Summary
from h2go_core.text.sanitising import printable
from h2go_core.text.secrets import mask
from h2go_core.text.titles import headline

_KEPT = 8


class Message(Struct, gc=False):
    role: Literal["user", "assistant", "system"]
    text: str
    time: datetime | None = None
    tools: list[str] = []
    """The names of the tools called from here up to the next message."""
    context: list[str] = []
    """What the harness injected; in a page, only the start of each."""
    number: int = 0
    """From 1."""
    turn: int = 0
    """From 1, as `h2go show` and search count."""

    def __str__(self) -> str:
        when = f" {self.time:%Y-%m-%d %H:%M} UTC" if self.time else ""
        calls = ", ".join(name if times == 1 else f"{name} x{times}" for name, times in Counter(self.tools).items())
        folded = [*(f"[injected context: {start}]" for start in self.context), calls and f"[tools: {calls}]"]
        return "\n".join(filter(None, [f"--- #{self.number} {self.role}{when}", self.text, *folded]))


class Page(Struct):
    chat: Summary
    messages: list[Message]
    total: int

    @property
    def earlier(self) -> int | None:
        """The `before` that gives the page before this one."""
        return self.messages[0].number if self.messages and self.messages[0].number > 1 else None

    @property
    def later(self) -> int | None:
        """The `after` that gives the page after this one."""
        return self.messages[-1].number if self.messages and self.messages[-1].number < self.total else None


class _Read(Struct):
    """The messages of a chat, or of its end."""

    messages: list[Message]
    before: int
    skipped: int
    """How many messages, and how many turns, come before these."""


class _Wanted(Struct):
    limit: int
    before: int | None
    after: int | None
    turn: int | None

    def span(self, read: _Read) -> tuple[int, int]:
        """From 0, with the end excluded. It starts below `read.before` if it needs more than was read."""
        total, after = read.before + len(read.messages), self.after
        if after is None and self.turn is not None:
            turns = read.messages[-1].turn if read.messages else read.skipped
            if not 1 <= self.turn <= turns:
                raise NotFoundError(f"There is no turn {self.turn}: the chat has {turns}.")
            after = read.before + sum(m.turn < self.turn for m in read.messages) if self.turn > read.skipped else -1
        end = total if self.before is None else min(max(self.before - 1, 0), total)
        start = max(end - self.limit if after is None else after, 0)
        return start, min(start + self.limit, end)


class Reader:
    """Keeps the chats that were read last. It reads one at a time, since a long one takes as much memory as it has."""

    def __init__(self, catalog: Catalog) -> None:
        self._endings = Endings(catalog, "messages", lambda turns: len(_messages(turns, 0, 0)))
        self._kept: dict[Summary, _Read] = {}
        # Always the same thread, because each would keep a heap of its own.
        self._thread = ThreadPoolExecutor(1, "h2go-reader")

    def page(
        self, chat: Summary, limit: int, max_chars: int, before: int | None, after: int | None, turn: int | None
    ) -> Page:
        wanted = _Wanted(limit, before, after, turn)
        read = self._kept_for(chat, wanted) or self._thread.submit(self._read, chat, wanted).result()
        start, end = wanted.span(read)
        shown = read.messages[start - read.before : max(end - read.before, 0)]
        return Page(chat, [_shown(message, max_chars) for message in shown], read.before + len(read.messages))

    def _kept_for(self, chat: Summary, wanted: _Wanted) -> _Read | None:
        read = self._kept.get(chat)
        return read if read and wanted.span(read)[0] >= read.before else None

    def _read(self, chat: Summary, wanted: _Wanted) -> _Read:
        def is_enough(skipped: int, before: int, end: Session) -> bool:
            return wanted.span(_Read(_messages(end.turns, before, skipped), before, skipped))[0] >= before

        if not (read := self._kept_for(chat, wanted)):
            ending = self._endings.read(chat, is_enough, Notices())
            read = _Read(_messages(ending.session.turns, ending.before, ending.skipped), ending.before, ending.skipped)
            others = [pair for pair in self._kept.items() if (pair[0].harness, pair[0].id) != (chat.harness, chat.id)]
            self._kept = dict([*others, (chat, read)][-_KEPT:])
        return read


def _messages(turns: list[Turn], before: int, skipped: int) -> list[Message]:
    found: list[Message] = []
    for number, turn in enumerate(turns, skipped + 1):
        for message in _of_turn(turn):
            found.append(message)
            message.number, message.turn = before + len(found), number
    return found


def _shown(message: Message, max_chars: int) -> Message:
    text = mask(printable(message.text))  # Before clipping, since half a credential is not recognised.
    if len(text) > max_chars:
        text = f"{text[:max_chars]}… [{len(text) - max_chars:,} more characters]"
    context = [headline(mask(printable(injected)), 160) for injected in message.context[:3]]
    if len(message.context) > 3:
        context.append(f"{len(message.context) - 3} more")
    return replace(message, text=text, context=context)


def _of_turn(turn: Turn) -> Iterator[Message]:
    said = "\n\n".join(filter(None, map(_spoken, turn.prompt)))
    injected = [part.text for part in turn.prompt if isinstance(part, Context) and not part.ambient]
    last = Message("user", said, turn.time, context=injected)
    if said or injected:
        yield last
    for step in turn.steps:
        if isinstance(step, Compaction):
            yield (last := Message("system", "[the history up to here was compacted]", step.time))
        elif isinstance(step, Context):
            last.context += [] if step.ambient else [step.text]
        else:
            text = "\n\n".join(part.text for part in step.parts if isinstance(part, Text))
            if text or (step.calls and last.role != "assistant"):
                yield (last := Message("assistant", text, step.time))
            last.tools += [call.name for call in step.calls]
    if turn.error:
        yield Message("system", f"[the turn ended on an error] {turn.error}")


def _spoken(part: PromptPart) -> str:
    return f"[{part.mime}]" if isinstance(part, Media) else part.text if isinstance(part, Text) else ""
