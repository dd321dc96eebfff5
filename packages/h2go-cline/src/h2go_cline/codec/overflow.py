"""What a transcript has no room for. It lies in a file beside it, which h2go reads and Cline does not.

A window of Cline that opens a session hands all of it to the hub in one message, and the hub hangs up if that is over
16 MiB. Nothing that the model is sent moves here.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Raw, Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from h2go_cline import paths
from h2go_cline.codec.records import Block, Message, Metadata, Own
from h2go_core import files, ids, jsonl
from h2go_core.errors import FormatError
from h2go_core.notices import Notices

ROOM = 12 << 20
"""Bytes for a transcript. The rest of the 16 MiB is for the work that goes on in it."""
KIND = "overflow"
"""Marks the message that stands for the earlier ones."""


class Stored(Struct, gc=False):
    message: Message
    raw: Raw | None = None
    """As Cline wrote it, or as it was encoded to be measured."""


class _Overflow(Struct):
    earlier: list[Raw] = []
    """The messages that came before the transcript's."""
    whole: dict[str, Raw] = {}
    """By id, the results of which the transcript has only the excerpt that the model gets."""


def array(messages: list[Stored]) -> Iterator[bytes]:
    """JSON with a line for each message."""
    yield b"["
    for at, stored in enumerate(messages):
        yield b",\n" if at else b"\n"
        yield jsonl.encode(stored.raw or stored.message)
    yield b"\n]"


def split(messages: list[Stored], replaced: int, path: Path, notices: Notices) -> tuple[list[Stored], int]:
    """Write the file, if it is needed. A summary replaces so many leading messages, and only those may leave.

    Returns the transcript, and how many of its messages the summary replaces.
    """
    if not _first_that_fits(messages) or not (beside := paths.beside(path, paths.OVERFLOW)):
        return messages, replaced
    id = beside.name.removesuffix(paths.OVERFLOW)
    short = [_without_whole_output(stored, id) for stored in messages]
    last = max(replaced - 1, 0)  # That one holds the summary.
    start = _cut(short, min(_first_that_fits(short), last), last)
    pairs = zip(messages[start:], short[start:], strict=True)
    whole = {old.message.id: old.raw or old.message for old, new in pairs if new is not old}
    with files.publish(beside) as file:
        file.writelines((b'{"whole":', jsonl.encode(whole), b',"earlier":'))
        file.writelines(array(messages[:start]))
        file.write(b"}\n")
    if not start:
        return short, replaced
    turns = sum(map(_is_prompt, messages[:start]))
    said = "Cline cannot open a session of over 16 MB, so it shows only the newest part. `h2go show` has every turn"
    notices.add("store", said)
    about = Metadata(user_run_span=turns, h2go=Own(KIND, rest_in=id))
    first = Message("user", [Block("text", f"h2go: {said}.")], ids.uuid(), messages[0].message.ts, metadata=about)
    return [Stored(first), *short[start:]], replaced - start + 1


def read(path: Path, id: str, notices: Notices) -> _Overflow:
    """What the transcript at `path` has left with the session of this id."""
    if found := _locate(path, id):
        try:
            with open(found, "rb") as file:
                return jsonl.document(Decoder(_Overflow), file, found)
        except FormatError as error:
            notices.add("damaged", str(error).removesuffix("."))
    else:
        notices.add("damaged", f"The earliest turns or long outputs are left out: {id}{paths.OVERFLOW} is missing")
    return _Overflow()


def used_by(path: Path) -> list[Path]:
    named = set(re.findall(rb'"restIn": ?"([\w-]+)"', path.read_bytes()))
    return [found for id in named if (found := _locate(path, id.decode()))]


def _locate(path: Path, id: str) -> Path | None:
    name = id + paths.OVERFLOW
    return files.inside(path.parent, name) or files.inside(path.parent.parent, f"{id}/{name}")


def _first_that_fits(messages: list[Stored]) -> int:
    size = 0
    for at in reversed(range(len(messages))):
        stored = messages[at]
        stored.raw = stored.raw or Raw(jsonl.encode(stored.message))
        if (size := size + len(stored.raw) + 2) > ROOM:
            return at + 1
    return 0


def _cut(messages: list[Stored], first: int, last: int) -> int:
    """At a prompt if there is one in these bounds, and never between a call and its result."""
    if not first:
        return 0
    places = range(first, last + 1)
    prompts = (at for at in places if _is_prompt(messages[at]))
    replies = (at for at in places if messages[at].message.role == "assistant")
    return next(prompts, 0) or next(replies, last)


def _is_prompt(stored: Stored) -> bool:
    message = stored.message
    return message.role == "user" and any(block.text.startswith("<user_input") for block in message.blocks)


def _without_whole_output(stored: Stored, id: str) -> Stored:
    about = stored.message.metadata
    if not (about and about.h2go and about.h2go.output is not None):
        return stored
    return Stored(replace(stored.message, metadata=replace(about, h2go=replace(about.h2go, output=None, rest_in=id))))
