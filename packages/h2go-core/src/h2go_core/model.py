"""The neutral form of a conversation, which every reader makes and every writer takes."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]

Kind = Literal[
    "shell", "read", "edit", "write", "patch", "search", "glob", "fetch", "web_search",
    "todo", "task", "task_output", "question", "skill", "mcp", "other",
]  # fmt: skip
Stop = Literal["", "limit", "error", "interrupted"]
Mode = Literal["", "plan", "read_only"]


class Value(Struct, omit_defaults=True, gc=False):
    """Compares by content. A session is a tree, so the cycle collector need not track its many nodes."""


class Text(Value, tag="text"):
    text: str


class Reasoning(Value, tag="reasoning"):
    """The readable part of a model's thinking. Signatures and ciphertext stay in the native file."""

    text: str


class Media(Value, tag="media"):
    mime: str
    data: str
    """Base64."""
    name: str = ""

    @classmethod
    def from_url(cls, url: str) -> "Media | None":
        """None unless it is a base64 data URL."""
        mime, separator, data = url.partition(";base64,") if url.startswith("data:") else ("", "", "")
        return cls(mime.removeprefix("data:"), data) if separator else None

    @property
    def url(self) -> str:
        return f"data:{self.mime};base64,{self.data}"


class Context(Value, tag="context"):
    """Text that the harness gave the model and nobody typed: an attached file, a command's expansion, a report."""

    text: str
    ambient: bool = False
    """Standing instructions and surroundings, of which every harness injects its own."""


class Compaction(Value, tag="compaction"):
    """From here on the model sees `summary` in place of all that came before. Empty where it is encrypted."""

    summary: str
    time: datetime | None = None


class Result(Value):
    output: str = ""
    is_error: bool = False
    media: list[Media] = []
    excerpt: str | None = None
    """What the model gets of an output that is too long for it. Only `fit` sets this."""

    @property
    def for_model(self) -> str:
        return self.output if self.excerpt is None else self.excerpt


class ToolCall(Value, tag="tool_call"):
    id: str
    name: str
    input: Json
    """`name` and `input` are a harness's own; `kind` and `arguments` say the same in neutral terms."""
    kind: Kind = "other"
    arguments: Json = {}
    result: Result | None = None
    child: "Session | None" = None
    """The transcript of the subagent that this call started."""


class Reply(Value, tag="reply"):
    """One response of the model. Its calls ran side by side."""

    parts: list[Text | Reasoning | ToolCall]
    time: datetime | None = None
    model: str = ""

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if type(part) is ToolCall]


PromptPart = Text | Media | Context
Step = Reply | Context | Compaction


class Turn(Value):
    """A prompt and all that answered it. A prompt typed while the agent worked starts a turn too."""

    prompt: list[PromptPart]
    steps: list[Step]
    time: datetime | None = None
    error: str = ""
    """The API failure on which the turn ended. It is not speech, and no writer writes it."""
    stop: Stop = ""
    """Why it ended early: a usage or rate limit, another API failure, or the user. Empty otherwise."""
    is_signed: bool = False
    """Whether its native records hold signed or encrypted thinking, which only a fork keeps."""

    @property
    def request(self) -> str:
        """What was typed."""
        return "\n\n".join(part.text for part in self.prompt if type(part) is Text)

    @property
    def answer(self) -> str:
        """All that the agent said."""
        return "\n\n".join(part.text for reply in self.replies for part in reply.parts if type(part) is Text)

    @property
    def times(self) -> list[datetime]:
        """Of the prompt and of each step, as far as they are known."""
        times = [self.time, *(step.time for step in self.steps if not isinstance(step, Context))]
        return [time for time in times if time]

    @property
    def replies(self) -> list[Reply]:
        return [step for step in self.steps if type(step) is Reply]

    @property
    def calls(self) -> list[ToolCall]:
        return [part for step in self.steps if type(step) is Reply for part in step.parts if type(part) is ToolCall]


class Status(Struct, frozen=True, omit_defaults=True):
    """Where the work stands at the end of a session, as far as its turns do not say so plainly."""

    mode: Mode = ""
    """Whether the agent may only plan, or only read."""
    plan: str = ""
    """The plan that the user last approved."""
    proposal: str = ""
    """A plan that awaits the user's approval."""
    jobs: tuple[str, ...] = ()
    """The command or description of each background job that has not reported its end."""


class Part(Struct, frozen=True):
    """Which turns of a longer session these are, counted from 1."""

    first: int
    last: int
    of: int


class Session(Value):
    turns: list[Turn]
    title: str = ""
    directory: str = ""
    """The project folder; empty where the chat had none."""
    created: datetime | None = None
    updated: datetime | None = None
    harness: str = ""
    id: str = ""
    """With `harness`, where the session was read from. A writer mints a new id."""
    agent: str = ""
    """The name of the agent definition that ran it, if any."""
    is_named: bool = False
    """Whether the user gave the title. Otherwise it was generated, or is the start of the first prompt."""
    status: Status = Status()
    part: Part | None = None
    """Set if it is only some of a conversation, which the next model is then told."""

    def calls(self) -> Iterator[ToolCall]:
        for turn in self.turns:
            yield from turn.calls

    def children(self) -> Iterator["Session"]:
        return (call.child for call in self.calls() if call.child)

    def todos(self) -> list[Json]:
        """The to-do list as it last stood: `content` and `status` of each item."""
        for turn in reversed(self.turns):
            for call in reversed(turn.calls):
                items = call.arguments.get("todos") if call.kind == "todo" else None
                if isinstance(items, list) and not (call.result and call.result.is_error):
                    return [item for item in items if isinstance(item, dict)]
        return []
