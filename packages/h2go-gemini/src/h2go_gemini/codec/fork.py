"""Copying the leading turns of a session as Gemini CLI wrote them."""

import shutil
from pathlib import Path

from msgspec import Raw
from msgspec.json import Decoder

from h2go_core import clock, files, jsonl
from h2go_core.notices import Notices
from h2go_gemini.codec.log import Log
from h2go_gemini.codec.reader import Reader
from h2go_gemini.codec.records import GUARD
from h2go_gemini.codec.writer import Writer

_FIELDS = Decoder(dict[str, Raw])


def copy_turns(source: Path, turns: int, writer: Writer) -> None:
    """Each message in its last form, and the patches to it, which hold the signatures that Gemini CLI kept.

    A prompt that was taken back after its request failed is given back to the model, since the work went on from it.
    """
    reader = Reader(Log(source, Notices(), for_fork=True))
    reader.read()
    updates: list[Raw] = []
    for message, turn in zip(reader.log.messages, reader.turn_of, strict=True):
        if turn >= turns:
            break
        line = message.line
        if message.is_summary:
            writer.compaction(line.text.removeprefix(GUARD), clock.parse(line.timestamp))
            continue
        fields = jsonl.encode(jsonl.decode(_FIELDS, message.raw))  # Gemini CLI skips a line that h2go had to repair.
        writer.file.write(fields.replace(b"\n", b"").replace(b"\r", b"") + b"\n")  # Old files are indented.
        writer.live.append(line.id)
        updates += message.updates
    if updates:
        writer.line({"$patch": {"updates": updates}})
    for path, turn in reader.children.items():
        if turn < turns:
            with open(path, "rb") as original, files.publish(writer.subagents / path.name) as copy:
                shutil.copyfileobj(original, copy)
