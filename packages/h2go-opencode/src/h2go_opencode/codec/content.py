"""Reading what one part holds: a file, or a tool call and its result."""

import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_core import files, jsonl
from h2go_core.model import Context, Media, Result, ToolCall
from h2go_core.notices import Notices
from h2go_core.transcript import markers
from h2go_opencode.codec.records import Failure, Part, Piece, Source, State, ToolMetadata
from h2go_opencode.tools import TOOLS, name_in_call

MAX_SPILLED = 64 << 20
"""Bytes of a long output that are read back from its file. Past that, the part that OpenCode kept stays."""

_NO_DETAILS = ToolMetadata()
_text, _object = Decoder(str), Decoder(dict)


def failure_text(failure: str | Failure | None) -> str:
    if isinstance(failure, Failure):
        return str(failure.message or failure.data.message or failure.name or failure.type)
    return failure or ""


class Contents:
    def __init__(self, source: Source, notices: Notices, servers: Callable[[], list[str]], data: Path | None) -> None:
        """`data` is OpenCode's data folder. An export file has none: it may name no file of this machine."""
        self.source, self.notices, self.servers, self.data = source, notices, servers, data
        self.spilled: dict[str, Path] = {}
        """The files with long outputs that were read, by their names in `data`."""

    def file(self, piece: Piece) -> Media | Context | None:
        name, address = piece.filename or piece.name or "", piece.url or piece.uri
        is_text = piece.mime in ("text/plain", "application/x-directory")
        if is_text and piece.url.startswith("file:"):
            return None  # 1.x has put the text into the parts before this one.
        data = piece.data if piece.data or not address else self._base64(address)
        if data is None:
            self.notices.add("unsupported", "An attachment that the session only links to is left out")
            return None
        if not is_text:
            return Media(piece.mime, data, name)
        try:
            return Context(f"Attached file: {name}\n\n{a2b_base64(data).decode(errors='replace')}")
        except ValueError:
            self.notices.add("damaged", "An attached file that is not valid base64 is left out")
            return None

    def call(self, part: Part) -> ToolCall:
        input = part.state.input
        if type(input) is str:  # Version 1.14 stored some arguments as the model's text.
            with suppress(DecodeError):
                input = jsonl.decode(_object, input)
        call = TOOLS.call(part.callID or part.id, part.tool or part.name or "", input)
        if hint := (part.state.metadata or _NO_DETAILS).h2go:
            call.kind, call.arguments = "mcp", {"server": hint.server, "tool": hint.tool, "input": call.input}
        elif call.kind == "other" and "_" in call.name:
            for server in sorted(self.servers(), key=len, reverse=True):
                if (tool := call.name.removeprefix(f"{name_in_call(server)}_")) != call.name:
                    call.kind, call.arguments = "mcp", {"server": server, "tool": tool, "input": call.input}
                    break
        return call

    def result(self, part: Part, call: ToolCall) -> Result | None:
        state = part.state
        if state.status not in ("completed", "error"):
            return None
        if state.status == "error" and (call.kind == "question" or call.name == "plan_exit") and _is_unanswered(state):
            return None
        details, output, media = state.metadata or _NO_DETAILS, state.output or "", []
        if type(output) is not str:
            output = jsonl.encode(output).decode()
        if pieces := state.content or state.attachments:
            texts = [output]
            for piece in pieces:
                content = Context(piece.text) if piece.type == "text" else self.file(piece)
                if isinstance(content, Media):
                    media.append(content)
                elif content:
                    texts.append(content.text)
            output = "\n".join(filter(None, texts))
        if state.status == "error":
            partial = output or (_shown(details) if details.interrupted else "")
            output = "\n".join(filter(None, (partial, failure_text(state.error))))
        if details.truncated:
            output = self._spilled(output, details) or output
        elif details.output and markers.is_excerpt(output):
            output = _shown(details) or output
        # A command that fails, and a call to a tool that does not exist, both count as completed.
        failed = state.status == "error" or (call.kind == "shell" and bool(details.exit)) or call.name == "invalid"
        return Result(output, failed, media)

    def _base64(self, address: str) -> str | None:
        if address.startswith("data:"):
            head, _, data = address.partition(",")
            return data if head.endswith(";base64") else b2a_base64(unquote_to_bytes(data), newline=False).decode()
        blob = self.source.blob(address.removeprefix("media:")) if address.startswith("media:") else None
        return None if blob is None else b2a_base64(blob, newline=False).decode()

    def _spilled(self, output: str, details: ToolMetadata) -> str | None:
        """The whole of a long output, unless OpenCode has cleared its file away, as it does after a week."""
        named = re.search(r"full output saved to ([^\n]+)\]", output[-2000:])
        path = named[1] if named else details.outputPath
        if not self.data or not isinstance(path, str):
            return None
        # Only the last names count, so that a home folder may have moved.
        *_, folder, name = re.split(r"[/\\]", f"/{path}")
        found = files.inside(self.data / "tool-output", name) or files.inside(self.data / "shell", f"{folder}/{name}")
        with suppress(OSError):
            if found and found.stat().st_size <= MAX_SPILLED:
                place = "tool-output" if found.parent.name == "tool-output" else f"shell/{found.parent.name}"
                self.spilled[f"{place}/{found.name}"] = found
                return found.read_bytes().decode(errors="replace")
            if found:
                self.notices.add("oversized", f"An output of over {MAX_SPILLED >> 20} MiB stays cut short")
        return None


def _is_unanswered(state: State) -> bool:
    """Quitting dismisses or aborts an open question. 1.x records which failure it was only in words."""
    is_abort = isinstance(state.error, Failure) and state.error.is_abort
    return is_abort or state.error in ("The user dismissed this question", "Tool execution aborted")


def _shown(details: ToolMetadata) -> str:
    try:
        return jsonl.decode(_text, details.output)
    except DecodeError:
        return ""
