"""Fingerprints of turns: one 8-byte hash for each thing in the turn, in order.

With a hash for each thing, a turn that went on can be told from one that was replaced.
"""

from collections.abc import Iterable

from msgspec.json import Encoder
from xxhash import xxh3_64_digest

from h2go_core.model import Compaction, Context, Media, Reasoning, Reply, Result, Session, Step, Text, ToolCall, Turn
from h2go_core.transcript import markers

SIZE = 8
_REQUEST, _MEDIA, _CONTEXT, _SUMMARY, _TEXT, _REASONING, _CALL, _OUTPUT, _FAILURE, _DETAIL = range(10)
_encode = Encoder(order="deterministic").encode

Outputs = dict[int, tuple[Result, bytes]]
"""Hashed tool results, by identity. They are most of a session, and its copy shares them."""


def fingerprint(turn: Turn, outputs: Outputs | None = None, *, exact: bool = False) -> bytes:
    """By default of the content that a store must give back as h2go wrote it, without h2go's own notes.

    `exact` adds all else that a reader returns: times, models, ids, errors and ambient context.
    """
    hashes = _Hashes(exact, {} if outputs is None else outputs)
    hashes.turn(turn)
    return b"".join(hashes.found)


def fingerprints(turns: Iterable[Turn]) -> list[bytes]:
    return [fingerprint(turn) for turn in turns]


def holds(larger: bytes, smaller: bytes) -> bool:
    """Whether one fingerprint has everything that the other has, in the same order."""
    if larger.startswith(smaller):
        return True
    remaining = iter(memoryview(larger).cast("Q"))
    return all(item in remaining for item in memoryview(smaller).cast("Q"))


def ending(turn: Turn, wanted: bytes) -> Turn | None:
    """The last steps of the turn as a turn of their own, if some have just this fingerprint."""
    steps: list[Step] = [*(part for part in turn.prompt if type(part) is Context), *turn.steps]
    start, left = len(steps), len(wanted)
    while start and left > 0:
        start -= 1
        left -= len(fingerprint(Turn([], [steps[start]])))
    end = Turn([], steps[start:], error=turn.error, stop=turn.stop)
    return end if fingerprint(end) == wanted else None


def attachments(turn: Turn) -> int:
    """How many images, documents and subagents the turn has. These are what a format may be unable to hold."""
    count = [type(part) for part in turn.prompt].count(Media)
    for call in turn.calls:
        if call.result:
            count += len(call.result.media)
        if call.child:
            count += 1 + sum(map(attachments, call.child.turns))
    return count


class _Hashes:
    def __init__(self, exact: bool, outputs: Outputs) -> None:
        self.exact, self._results = exact, outputs
        self.found: list[bytes] = []
        self._ambient: list[str] = []

    def turn(self, turn: Turn) -> None:
        self._detail(turn.time)
        typed = [part.text for part in turn.prompt if type(part) is Text and not markers.is_note(part.text)]
        if typed:
            self._text("\n\n".join(typed), _REQUEST)
        for part in turn.prompt:
            if type(part) is Media:
                self._media(part)
        for part in turn.prompt:
            if type(part) is Context:
                self._context(part)
        for step in turn.steps:
            if type(step) is Reply:
                self._reply(step)
            elif type(step) is Context:
                self._context(step)
            elif type(step) is Compaction and not markers.is_note(step.summary):
                self._text(step.summary, _SUMMARY)
                self._detail(step.time)
        if turn.error:
            self._detail(turn.error)
        self._ambient.clear()

    def _reply(self, reply: Reply) -> None:
        found = self.found
        if self.exact:
            # Ambient context counts only once a reply follows it, because merely opening a session appends some.
            found.append(xxh3_64_digest(_encode((reply.time, reply.model, self._ambient)), _DETAIL))
            self._ambient.clear()
        for part in reply.parts:
            if type(part) is ToolCall:
                fields = (part.id, part.input, part.arguments) if self.exact else part.arguments or part.input
                found.append(xxh3_64_digest(_encode((part.kind, part.name, fields)), _CALL))
                if part.child:
                    self._child(part.child)
                if result := part.result:
                    if known := self._results.get(id(result)):
                        found.append(known[1])
                    else:
                        self._result(result)
            elif type(part) is Reasoning:
                self._text(part.text, _REASONING)
            elif type(part) is Text and not markers.is_note(part.text):
                self._text(part.text, _TEXT)

    def _child(self, child: Session) -> None:
        self._detail(child.title, child.agent)
        for turn in child.turns:
            self.turn(turn)

    def _result(self, result: Result) -> None:
        output = result.output
        if markers.is_note(output):
            if output == markers.NO_RESULT:
                return
            output = ""
        self._text(output, _FAILURE if result.is_error else _OUTPUT)
        if not result.media:
            self._results[id(result)] = result, self.found[-1]  # While it is held, no other can get its identity.
        for media in result.media:
            self._media(media)

    def _context(self, context: Context) -> None:
        if context.ambient:
            self._ambient.append(context.text)
        elif not markers.is_note(text := markers.unframe(context.text) or context.text):
            self._text(text, _CONTEXT)

    def _media(self, media: Media) -> None:
        self._text(f"{media.mime},{media.data}", _MEDIA)
        self._detail(media.name)

    def _text(self, text: str, kind: int) -> None:
        self.found.append(xxh3_64_digest(text.encode("utf-8", "replace"), kind))

    def _detail(self, *values: object) -> None:
        if self.exact:
            self.found.append(xxh3_64_digest(_encode(values), _DETAIL))
