"""Keeping every turn in the copy while the model gets only what fits its window."""

from collections.abc import Iterator

from h2go_core import marks
from h2go_core.jsonl import encode
from h2go_core.model import Compaction, Media, PromptPart, Reply, Session, Step, ToolCall, Turn
from h2go_core.notices import Notices
from h2go_core.prepare import images

BYTES_PER_TOKEN = 2.7
"""Source code can be this dense."""
ITEM = 120
"""Bytes of envelope around each block. This also keeps many tiny blocks under the APIs' limits on their number."""
IMAGE = 4_400
MAX_BASE64 = 20_000_000
"""Of all media in a request, which may be 32 MB in all."""
MAX_OUTPUT = 50_000
DIGEST_SHARE = 0.25

Place = tuple[int, int]
"""Before this step of this turn. Step -1 is the prompt."""


def fit(session: Session, notices: Notices, budget: int, native_turns: int, handover: str) -> None:
    """Add a digest as a compaction where needed, and shield the model from oversized parts. Changes `session`."""
    turns, room = session.turns, int(budget * BYTES_PER_TOKEN)
    cap = min(MAX_OUTPUT, room // 4)
    window: list[tuple[Place, int]] = []
    for place, size in _sizes_from_end(turns, cap):
        window.append((place, size))
        if size > room:
            break
    if window and window[-1][1] > room and native_turns < len(turns):
        from h2go_core.prepare.digest import digest

        start, used = _cut(turns, window, room * (1 - DIGEST_SHARE), native_turns)
        before = [*turns[: start[0]], Turn(turns[start[0]].prompt, turns[start[0]].steps[: start[1]])]
        summary = marks.note(digest(session, before, room - used - ITEM, handover))
        turn = turns[start[0]]
        times = [step.time for step in turn.steps[: start[1]] if isinstance(step, Reply)]
        turn.steps.insert(start[1], Compaction(summary, (times or [turn.time])[-1]))
        notices.add(
            "fitted",
            f"The history is over {budget:,} tokens, so the model gets a digest of it up to turn {start[0] + 1} "
            "and the rest whole. Every turn is in the copy",
        )
    else:
        start = window[-1][0] if window else (0, -1)
    _shield(turns, max(start, (native_turns, -1)), cap, notices)


def _sizes_from_end(turns: list[Turn], cap: int) -> Iterator[tuple[Place, int]]:
    """The bytes that the model would get from each place on, back to the last compaction."""
    total = 0
    for number in reversed(range(len(turns))):
        turn = turns[number]
        for at in reversed(range(len(turn.steps))):
            total += _size(turn.steps[at], cap)
            yield (number, at), total
            if isinstance(turn.steps[at], Compaction):
                return
        total += 2 * ITEM + sum(_size(part, cap) for part in turn.prompt)
        yield (number, -1), total


def _size(item: Step | PromptPart, cap: int) -> int:
    if isinstance(item, Media):
        return IMAGE if item.mime.startswith("image/") else len(item.data) // 10
    if not isinstance(item, Reply):
        return ITEM + len(encode(item.summary if isinstance(item, Compaction) else item.text))
    size = 0
    for part in item.parts:
        if not isinstance(part, ToolCall):
            size += ITEM + len(encode(part.text))
            continue
        size += 2 * ITEM + len(encode(part.input))
        if result := part.result:
            output = result.output if len(result.output) <= cap else marks.excerpt(result.output, cap)
            size += len(encode(output)) + sum(_size(media, cap) for media in result.media)
    return size


def _cut(turns: list[Turn], window: list[tuple[Place, int]], room: float, native_turns: int) -> tuple[Place, int]:
    """Where the digest goes, and the bytes that follow it.

    A compaction is a step, so it goes at the end of a converted turn, or inside one: after the first converted
    prompt, which the digest then quotes, or within a last turn that is too long by itself.
    """
    fitting = [(place, size) for place, size in window if size <= room and place > (native_turns, -1)]
    whole = [(place, size) for place, size in fitting if place[1] == -1 or place == (native_turns, 0)]
    (number, at), size = (whole or fitting or [((len(turns), -1), 0)])[-1]
    return ((number - 1, len(turns[number - 1].steps)) if at == -1 else (number, at)), size


def _shield(turns: list[Turn], start: Place, cap: int, notices: Notices) -> None:
    """From `start` on, cut long outputs down for the model, and leave out media that an API would refuse."""
    count = total = 0

    def keeps(part: PromptPart) -> bool:
        nonlocal count, total
        if not isinstance(part, Media):
            return True
        if images.is_oversized(part) or count == images.MAX_COUNT or total + len(part.data) > MAX_BASE64:
            notices.add("oversized", "An image or document is left out: too large, or one too many, for the model APIs")
            return False
        count, total = count + 1, total + len(part.data)
        return True

    for number in reversed(range(start[0], len(turns))):  # The newest media get the room.
        turn = turns[number]
        for step in reversed(turn.steps[max(start[1], 0) if number == start[0] else 0 :]):
            for result in (call.result for call in step.calls if call.result) if isinstance(step, Reply) else ():
                result.media = [media for media in result.media if keeps(media)]
                if len(result.output) > cap:
                    result.excerpt = marks.excerpt(result.output, cap)
                    notices.add(
                        "fitted", "The model gets only the start and end of a long tool output; the copy has all"
                    )
        if (number, -1) >= start:
            turn.prompt = [part for part in turn.prompt if keeps(part)]
