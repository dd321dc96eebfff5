"""The lines of a session file, as far as h2go reads them."""

from typing import Any

from msgspec import Raw, Struct, field

from h2go_core.model import Mode
from h2go_core.transcript import genai

ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"
"""The reply that Gemini CLI makes up for a compaction's summary."""
INTERRUPTED = "[The previous response was interrupted before it completed.]"
GUARD = "\u200b"
"""Keeps a message that starts like a command from being dropped on resuming. JavaScript's `trim` leaves it."""


class Origin(Struct, rename="camel"):
    """What h2go adds to the header of a copy."""

    harness: str = ""
    id: str = ""
    directory: str = ""
    agent: str = ""
    name: str = ""
    """The title, if the user gave it."""
    mode: Mode = ""


class Thought(Struct, gc=False):
    subject: str = ""
    description: str = ""


class Call(Struct, rename="camel", gc=False):
    id: str = ""
    name: str = ""
    args: Any = None
    status: str = ""
    result: genai.Content = None
    result_display: Raw = Raw()
    display_name: str = ""
    agent_id: str = ""


class Header(Struct, rename="camel", gc=False):
    session_id: str = ""
    summary: str = ""
    kind: str = ""
    origin: Origin | None = field(default=None, name="h2goOrigin")
    messages: list[Raw] | None = None


class Update(Struct, gc=False):
    id: str = ""


class Patch(Struct, rename="camel", gc=False):
    updates: list[Raw] = []
    remove_ids: list[str] = []


class Line(Header, rename="camel", gc=False):
    """A header, a message if it has an `id`, or a change to what came before."""

    id: str = ""
    type: str = ""
    timestamp: Any = None
    content: genai.Content = None
    display_content: genai.Content = None
    model: str = ""
    thoughts: list[Thought] = []
    tool_calls: list[Call] = []
    h2go: str = ""
    """In a message that h2go wrote: "prompt", "reply", "context" or "summary"."""
    earlier_in: str = field(default="", name="h2goEarlierIn")
    """In a summary: the session whose folder has what came before. Gemini CLI's forks keep this, but not the header."""
    set: Header | None = field(default=None, name="$set")
    patch: Patch | None = field(default=None, name="$patch")
    rewind_to: str | None = field(default=None, name="$rewindTo")

    @property
    def parts(self) -> list[genai.Part]:
        return genai.parts_of(self.content)

    @property
    def text(self) -> str:
        return "".join([part.text for part in self.parts if part.text and not part.thought])

    @property
    def is_reply(self) -> bool:
        """Whether the model said or did something in it."""
        if self.type != "gemini":
            return False
        has_calls = bool(self.tool_calls) or any(part.function_call for part in self.parts)
        return has_calls or self.text not in ("", INTERRUPTED)

    @property
    def is_prompt(self) -> bool:
        return self.type == "user" and not any(part.function_response for part in self.parts)

    def drop_session_context(self) -> bool:
        """Take off what each start makes anew, and say if it was there. A checkpoint joins it to the first prompt."""
        parts = self.parts if self.type == "user" and not self.h2go else []
        is_there = bool(parts) and (parts[0].text or "").lstrip().startswith("<session_context>")
        if is_there:
            self.content = [*parts[1:]]
        return is_there


class Message(Struct, gc=False, eq=False):
    line: Line
    raw: bytes
    """Only for a fork."""
    updates: list[Raw] = []
    is_removed: bool = False
    is_refused: bool = False
    """A prompt that Gemini CLI took back, because its request failed or was cancelled."""
    is_summary: bool = False
    is_signed: bool = False
    """Whether a patch gave it a signature."""
    opens_checkpoint: bool = False
