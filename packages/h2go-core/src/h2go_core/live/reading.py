"""A chat as another agent should get it: what was said, with tool calls and injected context only named."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from h2go_core.errors import NotFoundError
from h2go_core.model import Compaction, Context, Media, PromptPart, Session, Text, Turn
from h2go_core.store import Summary
from h2go_core.text.sanitising import printable
from h2go_core.text.secrets import mask
from h2go_core.text.titles import headline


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


def messages(session: Session) -> list[Message]:
    found: list[Message] = []
    for number, turn in enumerate(session.turns, 1):
        for message in _of_turn(turn):
            found.append(message)
            message.number, message.turn = len(found), number
    return found


def before_turn(all: list[Message], turn: int) -> int:
    """How many messages come before that turn."""
    if not (all and 1 <= turn <= all[-1].turn):
        raise NotFoundError(f"There is no turn {turn}: the chat has {all[-1].turn if all else 0}.")
    return sum(message.turn < turn for message in all)


def page(chat: Summary, all: list[Message], limit: int, max_chars: int, before: int | None, after: int | None) -> Page:
    end = len(all) if before is None else min(max(before - 1, 0), len(all))
    start = max(end - limit if after is None else after, 0)
    return Page(chat, [_shown(message, max_chars) for message in all[start : min(start + limit, end)]], len(all))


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
