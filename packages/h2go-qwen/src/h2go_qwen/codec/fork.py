"""Copying the leading turns of a session as Qwen Code wrote them."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Raw
from msgspec.json import Decoder

from h2go_core import files, jsonl
from h2go_core.notices import Notices
from h2go_core.store import readings
from h2go_qwen.codec.reader import Reader
from h2go_qwen.codec.records import TYPES, Record, Subagent
from h2go_qwen.codec.tree import RECORD
from h2go_qwen.codec.writer import Writer

_FIELDS = Decoder(dict[str, Raw])
_COPIED = ("chat_compression", "slash_command", "at_command", "ui_telemetry", "background_task_completed")
"""Of the `system` lines. The rest describe only the original, or would choose a model or restart a goal."""


def copy_turns(source: Path, turns: int, writer: Writer) -> None:
    """The lines of the live branch, chained anew. Any that would cut the chain in Qwen Code are left out."""
    if not (reader := readings.recall(source, Reader)):
        (reader := Reader(source, Notices())).read()
    parent = None
    for number, record, fields in _lines(source):
        is_kept = record.type in TYPES and record.uuid and (record.type != "system" or record.subtype in _COPIED)
        if is_kept and reader.turn_of.get(number, turns) < turns:
            if record.uuid != writer.last:
                parent, writer.last = writer.last, record.uuid
            writer.file.write(jsonl.encode({**fields, "parentUuid": parent, **writer.shared}) + b"\n")
    for path, turn in reader.children.items():
        if turn < turns:
            _copy_subagent(path, writer)


def _copy_subagent(path: Path, writer: Writer) -> None:
    about = jsonl.decode(Decoder(Subagent), path.with_suffix(".meta.json").read_bytes())
    writer.describe_subagent(path.stem.removeprefix("agent-"), about)
    with files.publish(writer.subagents / path.name) as file:
        file.writelines(jsonl.encode({**line, **writer.shared}) + b"\n" for _, _, line in _lines(path))


def _lines(path: Path) -> Iterator[tuple[int, Record, dict[str, Raw]]]:
    with open(path, "rb", jsonl.BUFFER) as file:
        for number, line, record in jsonl.records(RECORD, file, path, Notices()):
            yield number, record, jsonl.decode(_FIELDS, line)
