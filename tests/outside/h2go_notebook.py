"""A whole harness in one file, for a made-up program that keeps a heading and then a turn on each line."""

from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.json import Decoder

from h2go_core import Compaction, Context, Harness, Notices, Reply, Result, ToolCall, Turn, files, ids, jsonl
from h2go_core.harness import Dialect
from h2go_core.store import Entry, Store, Summary
from h2go_core.tools import Tool, Vocabulary
from h2go_core.transcript import Transcript

TOOLS = Vocabulary(Tool("shell", "sh", {"command": "line"}), Tool("read", "cat"))


class Heading(Struct, tag="notebook"):
    title: str
    directory: str


class Page(Struct, tag="page"):
    turn: Turn


LINE = Decoder(Heading | Page)


def read(path, notices):
    heading, turns = Heading("", ""), []
    with open(path, "rb") as file:
        for _, _, line in jsonl.records(LINE, file, path, notices):
            if isinstance(line, Heading):
                heading = line
            else:
                turns.append(line.turn)
    transcript = replay(turns, notices)
    return transcript.session("notebook", Path(path).stem, title=heading.title, directory=heading.directory)


def replay(turns, notices):
    """`Transcript` drops the notes and fillers that h2go put into a copy."""
    transcript = Transcript(notices)
    for turn in turns:
        transcript.prompt(turn.prompt, turn.time)
        for step in turn.steps:
            if isinstance(step, Context):
                transcript.context(step.text)
            elif isinstance(step, Compaction):
                transcript.compaction(step.summary, step.time)
            else:
                replay_reply(step, transcript)
    return transcript


def replay_reply(reply: Reply, transcript):
    for part in reply.parts:
        if not isinstance(part, ToolCall):
            transcript.reply(part, reply.time, response=id(reply))
            continue
        call = TOOLS.call(part.id, part.name, part.input)
        call.child = part.child and replay(part.child.turns, transcript.notices).session("notebook", "")
        transcript.reply(call, reply.time, response=id(reply))
        if result := part.result:
            transcript.result(call.id, Result(result.output, result.is_error, result.media))


def write(session, path, base=None):
    with files.publish(path) as file:
        file.write(jsonl.encode_lines([Heading(session.title, session.directory)]))
        if base:
            with open(base.entry.path, "rb") as original:
                file.writelines(islice(original, 1, 1 + base.turns))
        file.write(jsonl.encode_lines(map(Page, session.turns[base.turns if base else 0 :])))


class NotebookStore(Store):
    def __init__(self, folder):
        self.folder = folder

    def locations(self):
        return [str(self.folder)]

    def scan(self, under=None, prefix=""):
        return [Entry.of_file(path.stem, path) for path in self.folder.glob("*.jsonl") if path.name.startswith(prefix)]

    def describe(self, entry):
        session = self.load(entry, Notices())  # A real store would look only at the file's two ends.
        updated = session.updated or entry.time
        return Summary("notebook", entry, session.title, session.directory, updated) if session.turns else None

    def load(self, entry, notices):
        return read(entry.path, notices)

    def install(self, session, notices, base=None):
        path = self.folder / f"{ids.uuid()}.jsonl"
        write(session, path, base)
        return Entry.of_file(path.stem, path)

    def check_removable(self, entry):
        """Nothing holds a notebook open."""

    def remove(self, entry):
        Path(entry.path).unlink()

    def resume_command(self, entry):
        return ["notebook", "open", entry.id]


class Notebook(Harness):
    name = program = "notebook"
    title = "Notebook"
    dialect = Dialect(TOOLS)

    @cached_property
    def store(self):
        return NotebookStore(self.location or self.environment.home / ".notebook")

    def recognises(self, head):
        return head.lstrip().startswith(b'{"type":"notebook"')

    def decode(self, path, notices):
        return read(path, notices)

    def encode(self, session, path, notices):
        write(session, path)
