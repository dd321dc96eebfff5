"""Keeping every turn in the copy while the model gets only what fits its window and the limits on media."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from h2go_core.jsonl import encode
from h2go_core.model import Compaction, Context, Media, Reply, Result, Session, Step, Text, ToolCall, Turn
from h2go_core.notices import Notices
from h2go_core.prepare import images
from h2go_core.prepare.media import Allowance
from h2go_core.transcript import markers

BYTES_PER_TOKEN = 2.7
"""Source code can be this dense."""
ITEM = 120
"""Bytes of envelope around each block. This also keeps many tiny blocks under the APIs' limits on their number."""
MAX_OUTPUT = 50_000
NEWEST_SHARE = 1 / 3
"""Of the room, for the newest work, which the model gets whole. It also gets what the digest does not need."""
MEDIA_SHARE = 3 / 4
"""The same, where the last turn's newest image or document would otherwise be hidden."""
PROMPTS_SHARE = 1 / 5
"""The same, for the prompts that a harness's own compaction kept."""

Position = tuple[int, int]
"""The index of a turn, and of a step in it. Step -1 is the prompt."""


class _Tail(Struct, gc=False):
    """The history from one position on, as the model would get it."""

    position: Position
    size: int
    """Bytes."""
    media: int
    """How many images and documents it has."""
    refused: list[Media]
    """The media at this very position that must be left out if the model is to get the position."""


def fit(
    session: Session,
    notices: Notices,
    budget: int,
    native_turns: int,
    reserved: int = 0,
    numbers: Sequence[int] = (),
    reference: str | None = None,
    max_base64: int | None = None,
) -> None:
    """Add a digest as a compaction where needed, and keep oversized parts from the model. Changes `session`.

    `reserved` bytes of the budget stay free for the notes that will follow the history. `numbers` has each turn's
    number in the source, for a fork whose native turns are divided differently.
    """
    turns, room = session.turns, int(budget * BYTES_PER_TOKEN)
    room = max(room - reserved, room // 2)
    cap = min(MAX_OUTPUT, room // 4)
    tails, excess = _measure(turns, room, cap, native_turns, Allowance(max_base64))
    if not excess or native_turns >= len(turns):
        return _trim(turns, tails, native_turns, cap, notices)
    from h2go_core.prepare.digest import Digest

    numbers = numbers or range(1, len(turns) + 1)
    newest_media = next((tail.size for tail in tails if tail.media and tail.position[0] == len(turns) - 1), 0)
    share = max(room * NEWEST_SHARE, newest_media if newest_media <= room * MEDIA_SHARE else 0)
    for _ in range(2):  # The second time, the newest work also has the room that the digest left over.
        first = _cut(tails, share, native_turns, excess == "media") or _Tail((len(turns), -1), 0, 0, [])
        before = _before(turns, first.position)
        digest = Digest(session, before, numbers, room - first.size - ITEM, reference)
        if not digest.spare:
            break
        share = max(share, first.size + digest.spare)
    _trim(turns, [tail for tail in tails if tail.position >= first.position], native_turns, cap, notices)
    turn, at = turns[len(before) - 1], len(before[-1].steps)
    times = [step.time for step in turn.steps[:at] if isinstance(step, Reply)]
    turn.steps.insert(at, Compaction(markers.note(digest.text()), (times or [turn.time])[-1]))
    cause = (
        f"is over {budget:,} tokens" if excess == "size" else "has more images or pages than a model can safely take"
    )
    notices.add(
        "fitted",
        f"The history {cause}, so the model gets a digest of it up to turn {numbers[len(before) - 1]} "
        "and the rest whole. Every turn is in the copy",
    )


def keep_prompts(turns: list[Turn], native_turns: int, budget: int) -> None:
    """After the last compaction, if that is converted, add the prompts that came before it. Changes `turns`."""
    for number in reversed(range(native_turns, len(turns))):
        steps = turns[number].steps
        for at in (at for at in reversed(range(len(steps))) if type(steps[at]) is Compaction):
            room, kept = min(budget * BYTES_PER_TOKEN * PROMPTS_SHARE, MAX_OUTPUT), []
            for prompt in (turn.request for turn in reversed(turns[: number + 1])):
                if prompt and not markers.is_note(prompt) and (size := len(encode(prompt))) <= room:
                    kept.append(prompt)
                    room -= size
            if kept:
                said = "\n\n".join(["What the user said before this summary, oldest first:", *reversed(kept), ""])
                steps.insert(at + 1, Context(markers.frame(markers.note(said))))
            return


def fits(turns: list[Turn], budget: int) -> bool:
    """Whether the model has room for these turns as they are."""
    return not _measure(turns, int(budget * BYTES_PER_TOKEN), MAX_OUTPUT, len(turns), Allowance())[1]


def _before(turns: list[Turn], position: Position) -> list[Turn]:
    number, at = position
    return turns[:number] if at == -1 else [*turns[:number], Turn(turns[number].prompt, turns[number].steps[:at])]


def _measure(
    turns: list[Turn], room: int, cap: int, native_turns: int, allowance: Allowance
) -> tuple[list[_Tail], str]:
    """Ever longer tails, as far as they fit, and what stopped them short of the whole: "size", "media" or nothing."""
    tails: list[_Tail] = []
    text, adds_media = 0, False
    for position, size, media in _positions_from_end(turns, cap):
        refused = []
        if media:
            is_native, had = position[0] < native_turns, allowance.count
            refused = [item for item in media if images.is_oversized(item)]
            usable = [item for item in media if not images.is_oversized(item)]
            extra = [item for item in reversed(usable) if not allowance.take(item)]
            adds_media |= allowance.count > had and not is_native
            # Hiding media behind a digest loses nothing, unlike leaving it out. But where one position alone has
            # too many, a digest would hide them all, so the surplus is left out instead.
            is_alone_too_many = not had and allowance.count > 0
            if extra and (adds_media if is_native else not is_alone_too_many):
                return tails, "media"
            refused += extra
        text += size
        total = text + int(allowance.tokens * BYTES_PER_TOKEN)
        if total > room:
            return tails, "size"
        tails.append(_Tail(position, total, allowance.count, refused))
    return tails, ""


def _positions_from_end(turns: list[Turn], cap: int) -> Iterator[tuple[Position, int, list[Media]]]:
    """Each position back to the last compaction, with the bytes of its text, and its media."""
    for number in reversed(range(len(turns))):
        turn = turns[number]
        for at in reversed(range(len(turn.steps))):
            step = turn.steps[at]
            yield (number, at), _size(step, cap), [media for result in _results(step) for media in result.media]
            if isinstance(step, Compaction):
                return
        size = 2 * ITEM + sum(_size(part, cap) for part in turn.prompt if not isinstance(part, Media))
        yield (number, -1), size, [part for part in turn.prompt if isinstance(part, Media)]


def _results(step: Step) -> list[Result]:
    return [call.result for call in step.calls if call.result] if isinstance(step, Reply) else []


def _size(item: Step | Text | Context, cap: int) -> int:
    if not isinstance(item, Reply):
        return ITEM + len(encode(item.summary if isinstance(item, Compaction) else item.text))
    size = 0
    for part in item.parts:
        if not isinstance(part, ToolCall):
            size += ITEM + len(encode(part.text))
            continue
        size += 2 * ITEM + len(encode(part.input))
        if result := part.result:
            size += len(encode(result.output if len(result.output) <= cap else markers.excerpt(result.output, cap)))
    return size


def _cut(tails: list[_Tail], room: float, native_turns: int, for_media: bool) -> _Tail | None:
    """The tail that follows the digest.

    It starts with a turn if it can. It starts inside one where a whole turn more would not fit and half the room
    would go unused, or where the model then gets more of the media. A compaction is a step, so in a fork the earliest
    start is after the first converted prompt, which the digest then quotes.
    """
    fitting = [tail for tail in tails if tail.size <= room and tail.position > (native_turns, -1)]
    if not fitting:
        return None
    longest = fitting[-1]
    whole = [tail for tail in fitting if tail.position[1] == -1 and tail.size * 2 >= longest.size]
    if longest.position == (native_turns, 0) or not whole or (for_media and whole[-1].media < longest.media):
        return longest
    return whole[-1]


def _trim(turns: list[Turn], tails: list[_Tail], native_turns: int, cap: int, notices: Notices) -> None:
    """At each converted position, cut long outputs down for the model, and leave out media that an API would refuse."""
    for tail in tails:
        number, at = tail.position
        if number < native_turns:
            return
        turn, refused = turns[number], {id(media) for media in tail.refused}
        if refused:
            message = "An image or document is left out: too large, or one too many, for the model APIs"
            notices.add("oversized", message, len(refused))
        if at == -1:
            turn.prompt = [part for part in turn.prompt if id(part) not in refused]
            continue
        for call in step.calls if type(step := turn.steps[at]) is Reply else ():
            if (result := call.result) is None:
                continue
            media = [media for media in result.media if id(media) not in refused]
            result = call.result = Result(result.output, result.is_error, media)  # The source may share the old one.
            if len(result.output) > cap:
                result.excerpt = markers.excerpt(result.output, cap)
                notices.add("fitted", "The model gets only the start and end of a long tool output; the copy has all")
