"""Bringing history within the rules of the model APIs. One bad block there fails every later turn."""

from datetime import UTC, datetime, timedelta
from itertools import zip_longest

from msgspec.structs import replace

from h2go_core import clock
from h2go_core.model import (
    Compaction,
    Context,
    Media,
    PromptPart,
    Reasoning,
    Reply,
    Result,
    Session,
    Step,
    Text,
    ToolCall,
    Turn,
)
from h2go_core.notices import Notices
from h2go_core.prepare import images
from h2go_core.text.titles import headline
from h2go_core.tools import MAX_NAME, api_word, is_complete
from h2go_core.tools.dialect import Dialect
from h2go_core.transcript import markers

MAX_ID = 40
"""The longest call id that Chat Completions takes."""
MAX_TITLE = 200
_REMARKS = ("explanation", "goal", "env")
"""Arguments that say something of a call, and that the neutral form may lack."""
_EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)


class Repair:
    """Copies one session and its children, mending on the way. Texts and plain results are shared."""

    def __init__(self, target: Dialect, notices: Notices, agent: str) -> None:
        """`agent` is what to call the source's agent in a notice."""
        self.agent = agent
        self.dialect, self.notices = target, notices
        self.children: list[Session] = []
        """The copies of subagents' sessions, at every depth."""
        self.id_keys: set[str] = set()
        # OpenCode ignores a prompt that is older than the history, and a writer may add a millisecond a record.
        self.latest = clock.now() - timedelta(seconds=1)
        self.time = _EARLIEST
        self.is_native = False

    def session(self, session: Session, native_turns: int = 0) -> Session:
        turns = session.turns[:native_turns]
        self.is_native = session.harness == self.dialect.name
        first = session.created or next((turn.time for turn in session.turns if turn.time), None)
        created = self._advance(first or self.latest)
        for turn in turns:
            self.id_keys.update(_id_key(call.id) for call in turn.calls)
            self._advance(max(turn.times, default=None))
        for turn, following in zip_longest(session.turns[native_turns:], session.turns[native_turns + 1 :]):
            turns.append(self._turn(turn, following))
            if turn.error:
                cause = "at its usage limit" if turn.stop == "limit" else "on an API error"
                self.notices.add("banner", f"{self.agent} stopped {cause}")
        title = headline(session.title or next((turn.request for turn in turns if turn.request), ""), MAX_TITLE)
        if len(session.title) > MAX_TITLE:
            self.notices.add("repaired", f"A title is shortened to {MAX_TITLE} characters")
        return replace(session, turns=turns, title=title or "Untitled", created=created, updated=self.time)

    def _advance(self, time: datetime | None) -> datetime:
        if time and time.tzinfo is not UTC:
            time = time.astimezone(UTC)
        if time and time > self.time:
            self.time = time if time < self.latest else self.latest
        return self.time

    def _turn(self, turn: Turn, following: Turn | None) -> Turn:
        copy = Turn([kept for part in turn.prompt if (kept := self._prompt(part))], [], self._advance(turn.time))
        for at, step in enumerate(turn.steps):
            if isinstance(step, Reply):
                self._add_reply(step, copy.steps)
            elif isinstance(step, Context):
                if context := _context(step):
                    (copy.steps or copy.prompt).append(context)
            elif step.summary.strip():
                # It stands before the older work that it kept, whose times must stay.
                times = [step.time, *(later.time for later in turn.steps[at:] if isinstance(later, Reply))]
                known = filter(None, [*times, *(following.times if following else ())])
                time = step.time and min(known, key=datetime.timestamp)
                copy.steps.append(Compaction(step.summary, self._advance(time)))
            else:
                self.notices.add("repaired", "A compaction has no readable summary, so the turns before it count")
        return copy

    def _prompt(self, part: PromptPart) -> PromptPart | None:
        if isinstance(part, Media):
            return self._media(part, self.dialect.prompt_media, "a prompt")
        if isinstance(part, Context):
            return _context(part)
        return part if part.text.strip() else None

    def _media(self, media: Media, allowed: frozenset[str], place: str) -> Media | None:
        if media.mime.startswith("image/") and media.mime in allowed:
            mime = images.real_type(media)
            if mime is None:
                self.notices.add("damaged", "An image that is not a valid picture is left out")
                return None
            media = replace(media, mime=mime)
        if media.mime in allowed and media.data:
            return replace(media)  # `fit` tells repeated media apart by identity.
        self.notices.add("unsupported", f"{self.dialect.title} cannot hold {media.mime} in {place}, so it is left out")
        return None

    def _add_reply(self, reply: Reply, steps: list[Step]) -> None:
        """Split wherever the order is not reasoning, text, calls: some formats have one slot for each."""
        time, reached = self._advance(reply.time), 3
        parts: list[Text | Reasoning | ToolCall] = []
        for part in reply.parts:
            if isinstance(part, ToolCall):
                if not parts:
                    steps.append(Reply(parts, time, reply.model))
                parts += self._calls(part)
                reached = 3
            elif part.text and not part.text.isspace():
                slot = 2 if type(part) is Text else 1
                if slot <= reached:
                    steps.append(Reply(parts := [], time, reply.model))
                parts.append(part)
                reached = slot

    def _calls(self, original: ToolCall) -> list[ToolCall]:
        calls = self.dialect.tools.translate(original, native=self.is_native)
        if original.kind in ("mcp", "other"):
            self._report_name(original, calls[0])
        elif not original.input.keys().isdisjoint(_REMARKS):
            self._report_remarks(original, calls[-1])
        if calls[-1].child and calls[-1].kind != "task" and self.dialect.children_need_task:
            message = f"{self.dialect.title} cannot hold a subagent that a {original.name[:64]!r} call started"
            self.notices.add("unsupported", f"{message}, so only the call's result is kept")
            calls[-1].child = None
        for call in calls:
            call.id, call.result = self._unique(call.id), self._result(call.result)
            if call.child:
                time, is_native = self.time, self.is_native
                call.child = self.session(call.child) if call.child.turns else None
                self.time, self.is_native = time, is_native
                self.children += [call.child] if call.child else []
        return calls

    def _report_name(self, original: ToolCall, call: ToolCall) -> None:
        given, name = original.arguments, original.name
        if original.kind == "mcp" and not self.is_native and is_complete("mcp", given):
            name = self.dialect.tools.mcp_name(given["server"], given["tool"])
        if name and call.name != name:
            # Some formats name an MCP call's server and tool a second time, where the model does not see it.
            is_lost = len(name) > MAX_NAME and not (given and call.arguments == given)
            message = f"The model APIs refuse the tool name {name[:200]!r}, so the copy has {call.name!r}"
            self.notices.add("oversized" if is_lost else "repaired", message)

    def _report_remarks(self, original: ToolCall, call: ToolCall) -> None:
        for key in _REMARKS:
            if (value := original.input.get(key)) and value not in call.input.values():
                message = f"{self.dialect.title} has no place for the {key!r} of a {original.kind} call"
                self.notices.add("unsupported", f"{message}, so it is left out")

    def _unique(self, id: str) -> str:
        stem = unique = api_word(id, MAX_ID) or "call"
        serial = len(self.id_keys)
        while (key := _id_key(unique)) in self.id_keys:
            unique, serial = f"c{serial:08x}_{stem}"[:MAX_ID], serial + 1
        self.id_keys.add(key)
        return unique

    def _result(self, result: Result | None) -> Result:
        if result is None:
            self.notices.add("repaired", "A tool call without a result is closed as failed")
            return Result(markers.NO_RESULT, is_error=True)
        if result.is_error and not result.output.strip():
            result = replace(result, output=markers.note("the call failed without a message"))
        if not result.media:
            return result if result.excerpt is None else Result(result.output, result.is_error)
        allowed, place = (frozenset(), "a failed") if result.is_error else (self.dialect.result_media, "a")
        media = [kept for item in result.media if (kept := self._media(item, allowed, f"{place} tool result"))]
        return Result(result.output, result.is_error, media)


def _id_key(id: str) -> str:
    """What OpenCode makes of a call id for Mistral."""
    return id.replace("_", "").replace("-", "")[:9].ljust(9, "0")


def _context(context: Context) -> Context | None:
    return None if context.ambient or not context.text.strip() else Context(markers.frame(context.text))


def close(turns: list[Turn], notes: list[Context]) -> None:
    """Give every turn a prompt, and end the last one on h2go's notes."""
    for turn in turns:
        if all(isinstance(part, Context) for part in turn.prompt):
            turn.prompt.insert(0, Text(markers.note("no prompt was typed here")))
    for turn in turns[-1:]:
        turn.steps += notes
