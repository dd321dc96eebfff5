"""Keeping every turn in the copy while the model gets only what fits its window and the limits on media."""

from collections.abc import Iterator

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
DIGEST_SHARE = 0.25

Place = tuple[int, int]
"""Before this step of this turn. Step -1 is the prompt."""


class _Tail(Struct, gc=False):
    """The history from one place on, as the model would get it."""

    place: Place
    size: int
    """Bytes."""
    media: int
    """How many images and documents it has."""
    refused: list[Media]
    """The media at this very place that must be left out if the model is to get the place."""


def fit(session: Session, notices: Notices, budget: int, native_turns: int, reserved: int = 0) -> None:
    """Add a digest as a compaction where needed, and shield the model from oversized parts. Changes `session`.

    `reserved` bytes of the budget stay free for the notes that will follow the history.
    """
    turns, room = session.turns, int(budget * BYTES_PER_TOKEN)
    room = max(room - reserved, room // 2)
    cap = min(MAX_OUTPUT, room // 4)
    tails, excess = _measure(turns, room, cap, native_turns)
    if not excess or native_turns >= len(turns):
        return _shield(turns, tails, native_turns, cap, notices)
    from h2go_core.prepare.digest import digest

    first = _cut(tails, room * (1 - DIGEST_SHARE), native_turns, excess == "media") or _Tail((len(turns), -1), 0, 0, [])
    _shield(turns, [tail for tail in tails if tail.place >= first.place], native_turns, cap, notices)
    number, at = first.place
    if at == -1:
        number, at = number - 1, len(turns[number - 1].steps)
    turn = turns[number]
    before = [*turns[:number], Turn(turn.prompt, turn.steps[:at])]
    summary = markers.note(digest(session, before, room - first.size - ITEM))
    times = [step.time for step in turn.steps[:at] if isinstance(step, Reply)]
    turn.steps.insert(at, Compaction(summary, (times or [turn.time])[-1]))
    cause = (
        f"is over {budget:,} tokens" if excess == "size" else "has more images or pages than a model can safely take"
    )
    notices.add(
        "fitted",
        f"The history {cause}, so the model gets a digest of it up to turn {number + 1} and the rest whole. "
        "Every turn is in the copy",
    )


def _measure(turns: list[Turn], room: int, cap: int, native_turns: int) -> tuple[list[_Tail], str]:
    """Ever longer tails, as far as they fit, and what stopped them short of the whole: "size", "media" or nothing."""
    tails: list[_Tail] = []
    allowance, text, adds_media = Allowance(), 0, False
    for place, size, media in _places_from_end(turns, cap):
        refused = []
        if media:
            is_native, had = place[0] < native_turns, allowance.count
            refused = [item for item in media if images.is_oversized(item)]
            usable = [item for item in media if not images.is_oversized(item)]
            extra = [item for item in reversed(usable) if not allowance.take(item)]
            adds_media |= allowance.count > had and not is_native
            # A digest keeps media in the copy, so it comes first, unless it would leave the model with none of many.
            if extra and (adds_media if is_native else had or not allowance.count):
                return tails, "media"
            refused += extra
        text += size
        total = text + int(allowance.tokens * BYTES_PER_TOKEN)
        if total > room:
            return tails, "size"
        tails.append(_Tail(place, total, allowance.count, refused))
    return tails, ""


def _places_from_end(turns: list[Turn], cap: int) -> Iterator[tuple[Place, int, list[Media]]]:
    """Each place back to the last compaction, with the bytes of its text, and its media."""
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

    A compaction is a step, so it goes at the end of a converted turn, or inside one: after the first converted
    prompt, which the digest then quotes, within a last turn that is too long by itself, or where that shows the
    model more of the media.
    """
    fitting = [tail for tail in tails if tail.size <= room and tail.place > (native_turns, -1)]
    whole = [tail for tail in fitting if tail.place[1] == -1 or tail.place == (native_turns, 0)]
    if for_media:
        whole = [tail for tail in whole if tail.media == fitting[-1].media]
    return (whole or fitting)[-1] if fitting else None


def _shield(turns: list[Turn], tails: list[_Tail], native_turns: int, cap: int, notices: Notices) -> None:
    """At each converted place, cut long outputs down for the model, and leave out media that an API would refuse."""
    for tail in tails:
        number, at = tail.place
        if number < native_turns:
            return
        turn, refused = turns[number], {id(media) for media in tail.refused}
        if refused:
            message = "An image or document is left out: too large, or one too many, for the model APIs"
            notices.add("oversized", message, len(refused))
        if at == -1:
            turn.prompt = [part for part in turn.prompt if id(part) not in refused]
            continue
        for result in _results(turn.steps[at]):
            result.media = [media for media in result.media if id(media) not in refused]
            if len(result.output) > cap:
                result.excerpt = markers.excerpt(result.output, cap)
                notices.add("fitted", "The model gets only the start and end of a long tool output; the copy has all")
