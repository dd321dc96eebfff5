"""OpenCode's records, as far as they are read. No field means different things in 1.x and 2.x, so they share these."""

from collections.abc import Iterable
from typing import Any

from msgspec import Raw, Struct, field

_LIMITS = (
    "provider.rate-limit", "provider.quota", "provider.chatgpt-limit", "provider.free-limit", "provider.go-limit",
    "provider.budget-limit", "provider.model-budget-limit",
)  # fmt: skip
_LIMIT_CODES = ("FreeUsageLimitError", "GoUsageLimitError", "insufficient_quota", "usage_limit_reached")


class Native(Struct, frozen=True, gc=False):
    """The base of all records. As a field's type, it accepts any object and skips its content."""


class Time(Native, frozen=True):
    created: float | str | None = None
    updated: float | str | None = None
    completed: float | str | None = None


class Piece(Native, frozen=True):
    """A file, or a piece of a 2.x tool result."""

    type: str = ""
    text: str = ""
    mime: str = ""
    url: str = ""
    uri: str = ""
    data: str = ""
    filename: str | None = None
    name: str | None = None


class Cause(Native, frozen=True):
    message: Any = None
    statusCode: Any = None
    responseBody: Any = None


class Failure(Native, frozen=True):
    name: str = ""
    data: Cause = Cause()
    type: str = ""
    message: str = ""

    @property
    def is_abort(self) -> bool:
        return self.name == "MessageAbortedError" or self.type == "aborted"

    @property
    def is_limit(self) -> bool:
        """2.x names the kind of failure. 1.x keeps the provider's status and response."""
        body = str(self.data.responseBody)
        return self.type in _LIMITS or self.data.statusCode in (402, 429) or any(code in body for code in _LIMIT_CODES)


class McpHint(Native, frozen=True):
    """What h2go leaves on a call, since the name `a_b_c` does not say where the server's name ends."""

    server: str
    tool: str


class ToolMetadata(Native, frozen=True):
    """A tool's metadata. Plugins put anything here, so the fields have no fixed types."""

    output: Raw = field(default_factory=Raw)
    exit: Any = None
    truncated: Any = None
    interrupted: Any = None
    outputPath: Any = None
    sessionId: Any = None
    sessionID: Any = None
    shellID: Any = None
    background: Any = None
    status: Any = None
    h2go: McpHint | None = None


class State(Native, frozen=True):
    status: str = ""
    input: Any = None
    output: Any = None
    """Text, unless a plugin's tool returned something else."""
    content: tuple[Piece, ...] | None = None
    attachments: tuple[Piece, ...] | None = None
    error: str | Failure | None = None
    metadata: ToolMetadata | None = None


class Part(Piece, frozen=True):
    id: str = ""
    synthetic: bool | None = None
    ignored: bool | None = None
    tool: str = ""
    callID: str = ""
    state: State = State()
    prompt: str = ""
    tail_start_id: str | None = None
    metadata: Any = None
    native: Any = None
    """With `metadata` in 1.x, where reasoning has its signature."""


class ModelName(Native, frozen=True):
    providerID: str = ""
    id: str = ""
    modelID: str = ""


class MessageMetadata(Native, frozen=True):
    recent: Any = None
    """The messages that a 2.x compaction keeps, as text."""
    shellID: Any = None
    childID: Any = None
    """With `shellID`, the background job whose end a 2.x synthetic message reports."""


class ShellOutput(Native, frozen=True):
    output: str = ""


class Message(Native, frozen=True):
    """1.x has a `role` and keeps the parts apart; 2.x has a `type` and holds everything."""

    id: str = ""
    role: str = ""
    type: str = ""
    agent: str | None = None
    time: Time = Time()
    providerID: str = ""
    modelID: str = ""
    model: ModelName | None = None
    finish: str | None = None
    error: str | Failure | None = None
    summary: bool | str | Native | None = None
    status: str = ""
    text: str = ""
    files: tuple[Piece, ...] | None = None
    skills: tuple[Piece, ...] | None = None
    content: tuple[Part, ...] = ()
    command: str = ""
    output: str | ShellOutput | None = None
    metadata: MessageMetadata | None = None


class Revert(Native, frozen=True):
    """The first message, or part of it, that was undone. The rows stay until the next prompt."""

    messageID: str = ""
    partID: str | None = None


class Location(Native, frozen=True):
    directory: str = ""


class Origin(Native, frozen=True):
    """What h2go notes on a copy, where OpenCode has no place for it."""

    mode: str = ""
    name: str = ""
    """The title, if the user gave it."""
    written: float = 0
    """In epoch milliseconds."""


class SessionMetadata(Native, frozen=True):
    h2go: Origin = Origin()


class Info(Native, frozen=True):
    id: str
    parentID: str | None = None
    projectID: str = ""
    title: str | None = None
    directory: str = ""
    location: Location = Location()
    agent: str | None = None
    revert: Revert | None = None
    time: Time = Time()
    metadata: SessionMetadata | None = None

    @property
    def origin(self) -> Origin:
        return self.metadata.h2go if self.metadata else Origin()

    @property
    def folder(self) -> str:
        folder = self.directory or self.location.directory
        return folder.replace("/", "\\") if folder[1:3] == ":/" else folder  # The database has / on Windows too.

    @property
    def given_title(self) -> str:
        """Empty while the session still has OpenCode's placeholder title."""
        title = self.title or ""
        return "" if title.startswith(("New session - 2", "Child session - 2")) and title.endswith("Z") else title


Record = tuple[str, str, bytes | Raw, list[tuple[str, bytes]] | list[tuple[str, Raw]]]
"""A stored message: id, type, JSON, and each part's id and JSON. An id or type that is empty is in the JSON."""


class Source:
    """A place that holds sessions: the database, the JSON tree or an export file. This one holds none."""

    name = ""

    def find(self, id: str) -> tuple[Info, Iterable[Record]] | None:
        return None

    def children(self, id: str) -> Iterable[str]:
        """The sessions that name this one as their parent, where an index tells."""
        return ()

    def blob(self, hash: str) -> bytes | None:
        """The content of a `media:` reference."""
        return None
