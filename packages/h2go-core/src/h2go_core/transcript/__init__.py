"""Building a session from records in the order they happened. Every reader goes through this."""

from collections.abc import Hashable, Iterable
from datetime import datetime

from h2go_core.model import (
    Compaction,
    Context,
    Media,
    PromptPart,
    Reasoning,
    Reply,
    Result,
    Session,
    Text,
    ToolCall,
    Turn,
)
from h2go_core.notices import Notices
from h2go_core.text.titles import headline
from h2go_core.transcript import markers

MAX_DEPTH = 16
"""Levels of subagents that a reader follows."""
ORPHAN = "Output of a tool call that was not recorded:\n"


class Transcript:
    """Pairs results with calls, groups parts into replies, and drops blanks and h2go's own notes."""

    def __init__(self, notices: Notices) -> None:
        self.notices = notices
        self.turns: list[Turn] = []
        self._before_first_turn: list[Context] = []
        self._reply: Reply | None = None
        self._response: Hashable = None
        self._awaited: dict[str, ToolCall] = {}

    @property
    def turn(self) -> Turn:
        """The turn in progress."""
        if not self.turns:
            self.prompt([])
        return self.turns[-1]

    def prompt(self, parts: Iterable[PromptPart], time: datetime | None = None) -> None:
        """Start a turn, even if none of its parts is kept."""
        self.turns.append(Turn([*self._before_first_turn, *filter(None, map(_kept, parts))], [], time))
        self._before_first_turn.clear()
        self._reply = None

    def context(self, text: str, *, ambient: bool = False) -> None:
        """Add injected text: to the prompt while nothing has answered it, else as a step. It starts no turn."""
        if isinstance(context := _kept(Context(text, ambient)), Context):
            self._add(context)

    def reply(
        self,
        part: Text | Reasoning | ToolCall,
        time: datetime | None = None,
        model: str = "",
        response: Hashable = None,
    ) -> None:
        """Add what the model gave. Parts share a reply while `response` stays the same.

        Without a `response`, a reply ends with its first result.
        """
        if isinstance(part, ToolCall):
            self._awaited[part.id] = part
        elif not part.text or part.text.isspace():
            return
        elif type(part) is Text and part.text.startswith(markers.OPENINGS) and (kept := _kept(part)) is not part:
            if isinstance(kept, Context):
                self._add(kept)
            return
        if self._reply is None or response != self._response:
            turn = self.turns[-1] if self.turns else self.turn
            self._reply, self._response = Reply([part], time, model), response
            turn.steps.append(self._reply)
            if turn.stop or turn.error:
                turn.error, turn.stop = "", ""
        else:
            self._reply.parts.append(part)

    def result(self, call_id: str, result: Result) -> ToolCall | None:
        """Answer the newest call with this id, and return it. A result that no call awaits is kept as context."""
        call = self._awaited.pop(call_id, None)
        if self._response is None:
            self._reply = None
        if call is None:
            self.notices.add("repaired", "A tool result without its call is kept as context")
            self._add(Context(ORPHAN + result.output))
            if result.media:
                self.notices.add("damaged", "The image in a tool result without its call is left out")
        elif not markers.is_note(result.output):
            call.result = result
        elif result.media or result.output != markers.NO_RESULT:
            call.result = Result("", result.is_error, result.media)
        return call

    def compaction(self, summary: str, time: datetime | None = None) -> None:
        if not markers.is_note(summary):
            self.turn.steps.append(Compaction(summary, time))
            self._reply = None

    def rewind(self, turns: int) -> None:
        """Keep only the first `turns` turns."""
        del self.turns[turns:]
        self._reply = None

    def signed(self) -> None:
        """Record that the turn has signed or encrypted thinking, so that a copy which drops it can say so."""
        if self.turns:
            self.turns[-1].is_signed = True

    def interrupted(self) -> None:
        """Record that the user stopped the turn. It is forgotten if the same turn goes on after all."""
        if self.turns:
            self.turn.stop = "interrupted"

    def error(self, banner: str, *, is_limit: bool = False) -> None:
        """Record an API failure. It is forgotten if the same turn goes on after all."""
        if self.turns:
            self.turn.error, self.turn.stop = banner, "limit" if is_limit else "error"

    def session(self, harness: str, id: str, *, title: str = "", directory: str = "", agent: str = "") -> Session:
        """Finish. The times come from the turns, and so does a missing title."""
        turns = self.turns
        title = title.strip() or next((headline(turn.request) for turn in turns if turn.request), "")
        created = next((turn.time for turn in turns if turn.time), None)
        times = (time for turn in reversed(turns) for time in reversed(turn.times))
        return Session(turns, title, directory, created, next(times, None), harness, id, agent)

    def _add(self, context: Context) -> None:
        parts = (self.turn.steps or self.turn.prompt) if self.turns else self._before_first_turn
        parts.append(context)
        if not context.ambient:
            self._reply = None


def _kept(part: PromptPart) -> PromptPart | None:
    if isinstance(part, Media):
        return part
    if (inner := markers.unframe(part.text)) is not None:
        part = Context(inner)
    return None if not part.text or part.text.isspace() or markers.is_note(part.text) else part
