"""Cline's files, as far as h2go reads and writes them."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Raw, Struct, field
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.model import Json, Mode
from h2go_core.text.titles import headline

TITLE_LENGTH = 120
"""Cline cuts a title to this whenever it saves the session."""


class Block(Struct, omit_defaults=True, gc=False):
    """One of `text`, `thinking`, `image`, `file`, `media`, `tool_use` and `tool_result`."""

    type: str
    text: str = ""
    thinking: str = ""
    signature: str | None = None
    data: str = ""
    media_type: str = field(default="", name="mediaType")
    source: Json | None = None
    """An older task has an image here, as Anthropic's API does."""
    media: Json | None = None
    path: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool = False


class Own(Struct, omit_defaults=True, rename="camel", gc=False):
    """What h2go adds to a message or a manifest. Cline keeps it, since it lies in `metadata`."""

    kind: str = ""
    """Is "briefing" or "compaction" for a message that is never sent; "task" for the result of a subagent's call;
    "overflow" for the message that stands for those in another file."""
    output: str | None = None
    """The whole of a result of which the model gets an excerpt."""
    rest_in: str = ""
    """The session whose overflow has that whole, or the earlier messages. Cline's forks take only the transcript."""
    child: str = ""
    """The name of the file of the subagent that gave a result."""
    mode: Mode = ""
    title: str = ""
    is_named: bool = False
    directory: str = ""
    agent: str = ""


class Metadata(Struct, omit_defaults=True, rename="camel", gc=False):
    kind: str = ""
    display_only: bool = False
    """It is never sent to the model."""
    display_role: str = ""
    """With "system" or "status", it is never shown."""
    user_run_span: int | None = None
    """How many of the user's runs it stands for. Injected text has 0, and so has what is typed during a run."""
    summary: str = ""
    generated_at: float | None = None
    model_tool_activities: list[Json] = []
    """Calls that the provider ran itself, such as a web search."""
    h2go: Own | None = None


class Model(Struct, gc=False):
    id: str = ""
    provider: str = ""


class Message(Struct, omit_defaults=True, rename="camel", gc=False):
    role: str
    content: list[Block] | str
    id: str = ""
    ts: float | None = None
    model_info: Model | None = None
    metadata: Metadata | None = None

    @property
    def blocks(self) -> list[Block]:
        return [Block("text", self.content)] if isinstance(self.content, str) else self.content

    @property
    def is_sent(self) -> bool:
        return not (self.metadata and self.metadata.display_only)


class Document(Struct, rename="camel"):
    messages: list[Raw]
    session_id: str = ""
    h2go: Own | None = None
    """For a file that travels without its manifest."""


class Compacted(Struct):
    """The model gets these messages in place of so many of those that it would be sent."""

    messages: list[Message]
    source_message_count: int
    source_last_message_key: str = ""


class _About(Struct):
    title: str = ""
    h2go: Own | None = None


class Manifest(Struct):
    cwd: str = ""
    pid: int = 0
    status: str = ""
    interactive: bool = True
    prompt: str = ""
    metadata: _About = field(default_factory=_About)

    @classmethod
    def load(cls, path: Path | None) -> "Manifest":
        """An empty one if it is missing or damaged: the conversation is in another file."""
        with suppress(OSError, DecodeError):
            return jsonl.decode(_MANIFEST, path.read_bytes()) if path else cls()
        return cls()

    @property
    def as_written(self) -> Own | None:
        """What h2go said of the title, unless the user has changed that since."""
        own, title = self.metadata.h2go, self.metadata.title
        return own if own and own.title.startswith(title.rstrip("\ufffd")) and _is_whole(title, own.title) else None

    @property
    def title(self) -> str:
        return own.title if (own := self.as_written) else headline(self.metadata.title, 200)


def _is_whole(title: str, original: str) -> bool:
    """Cline counts in UTF-16, and trims what it has cut."""
    return title == original or len(title.encode("utf-16-le")) // 2 >= TITLE_LENGTH - 1


def wrapped(text: str, mode: str) -> str:
    return f'<user_input mode="{mode}">{text}</user_input>'


def unwrapped(text: str) -> tuple[str, str]:
    """What was typed, and in which mode. The mode is empty if the text has no wrapper."""
    mode = ""
    if text.endswith("</user_input>") and (start := re.match(r'<user_input(?: mode="(\w*)")?>', text)):
        text, mode = text[start.end() : -len("</user_input>")], start[1] or "act"
        text = re.sub(r"\A<mode_notice>The user switched [^<]*</mode_notice>\n?", "", text)
    if command := re.fullmatch(r'(?s)<user_command slash="([^"]+)">(.*)</user_command>', text):
        text = f"/{command[1]} {command[2]}".rstrip()
    return text, mode


MESSAGE, _MANIFEST = Decoder(Message), Decoder(Manifest)
