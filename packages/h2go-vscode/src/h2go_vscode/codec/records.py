"""The fields of a VS Code chat that are read. Extensions write into it too, so every field may be missing or odd."""

from contextlib import suppress
from functools import cache
from typing import Any, get_args, get_origin

from msgspec import Raw, Struct, ValidationError, field, structs
from msgspec.json import Decoder

from h2go_core import jsonl


class Record(Struct, rename="camel", gc=False):
    pass


class ChatMode(Record):
    id: str = ""
    kind: str = ""


class InputState(Record):
    mode: ChatMode | None = None


class Header(Record):
    session_id: str = ""
    custom_title: str = ""
    computed_title: str = ""
    working_directory: str = ""
    input_state: InputState | None = None
    given_title: str = field(default="", name="h2goGivenTitle")
    """In a copy, the title if the user gave it. VS Code stores generated titles as custom ones too."""


class Uri(Record):
    path: str = ""


class Markdown(Record):
    value: str = ""
    uris: dict[str, Uri] = {}


class Image(Record):
    url: str = ""


class Rendered(Record):
    """A piece of a prompt as the model got it."""

    text: str = ""
    image_url: Image | None = None


class Message(Record):
    text: str = ""
    parts: list[Rendered] = []


class Variable(Record):
    """An attachment."""

    id: str = ""
    kind: str = ""
    name: str = ""
    value: Any = None
    code: str = ""
    mime_type: str = ""
    automatically_added: bool = False


class Variables(Record):
    variables: list[Variable] = []


class Output(Record):
    value: str = ""
    is_text: bool = False
    mime_type: str = ""


class Details(Record):
    input: Raw = Raw(b"null")
    output: Raw = Raw(b"[]")
    is_error: bool | None = None


class CommandLine(Record):
    original: str = ""
    user_edited: str = ""


class CommandState(Record):
    exit_code: int | None = None


class ToolData(Record):
    """What the screen needs to draw a call of one `kind` of tool."""

    kind: str = ""
    command: str = ""
    command_line: CommandLine | None = None
    terminal_command_state: CommandState | None = None
    terminal_command_output: Raw = Raw(b"{}")
    todo_list: Any = None
    raw_input: Any = None
    input: Any = None
    output: Any = None
    description: str = ""
    agent_name: str = ""
    prompt: str = ""
    result: str = ""


class Source(Record):
    type: str = ""
    label: str = ""
    server_label: str = ""


class McpTool(Record):
    server: str = ""
    tool: str = ""


class Part(Record):
    """A piece of a response as the screen shows it. Markdown has no kind."""

    kind: str = ""
    value: Any = None
    content: Any = None
    name: str = ""
    base_uri: Uri | None = None
    inline_reference: Any = None
    uri: Uri | None = None
    edits: Any = None
    tool_id: str = ""
    tool_call_id: str = ""
    invocation_message: str | Markdown = ""
    past_tense_message: str | Markdown = ""
    presentation: str = ""
    is_confirmed: Any = None
    source: Source | None = None
    result_details: Details | list[Any] | None = None
    result_error: Any = None
    tool_specific_data: ToolData | None = None
    sub_agent_invocation_id: str = ""
    from_sub_agent: bool = False
    subagent_chat: str = field(default="", name="h2goChat")
    """In a copy, the id of the chat that holds the whole work of the subagent that this call started."""
    mcp_tool: McpTool | None = field(default=None, name="h2goMcp")
    """In a copy, the two halves of an MCP call's name."""


class Call(Record):
    id: str = ""
    name: str = ""
    arguments: Any = None


class Thinking(Record):
    text: str | list[str] = ""
    encrypted: Any = None


class Round(Record):
    """One response of the model."""

    id: str = ""
    response: str = ""
    tool_calls: list[Call] = []
    thinking: Thinking | None = None
    hook_context: str = ""
    timestamp: float | None = None
    model_id: str = ""


class Props(Record):
    src: str = ""


class Node(Record):
    """Of the prompt tree in which built-in tools answer."""

    text: str = ""
    line_break_before: bool = False
    children: "list[Node]" = []
    props: Props | None = None


class Tree(Record):
    node: Node | None = None


class Content(Record):
    value: str | Tree = ""
    mime_type: str = ""
    data: Any = None


class ToolResult(Record):
    content: list[Content] = []


class HistorySummary(Record):
    """Replaces history up to and including a round, which may be of an earlier request."""

    tool_call_round_id: str = ""
    text: str = ""


class Metadata(Record):
    tool_call_rounds: list[Round] = []
    tool_call_results: dict[str, ToolResult] = {}
    rendered_user_message: list[Rendered] | str = []
    summaries: list[HistorySummary] = []
    summary: HistorySummary | None = None
    resolved_model: str = ""
    cache_key: str = ""
    """The URIs of the window's folders, joined by commas."""

    @property
    def digests(self) -> list[HistorySummary]:
        return self.summaries or ([self.summary] if self.summary else [])


class Failure(Record):
    message: str = ""
    code: str = ""
    is_rate_limited: bool = False
    is_quota_exceeded: bool = False


class Outcome(Record):
    metadata: Metadata = field(default_factory=Metadata)
    error_details: Failure | None = None


class ModelState(Record):
    value: int | None = None
    completed_at: float | None = None


class Undone(Record):
    after_undo_stop: str = ""
    """If set, only the edits after this point were undone."""


class Request(Record):
    """A prompt and all that answered it."""

    message: str | Message = ""
    timestamp: float | None = None
    variable_data: Variables = field(default_factory=Variables)
    response: list[Part] = []
    result: Outcome = field(default_factory=Outcome)
    model_id: str = ""
    model_state: ModelState = field(default_factory=ModelState)
    confirmation: str = ""
    """The button that was pressed in place of a prompt."""
    is_system_initiated: bool = False
    is_hidden: bool = False
    is_canceled: bool = False
    should_be_removed_on_send: Undone | None = None


_decoder = cache(Decoder)
_fields = cache(structs.fields)


def decode(type: Any, data: bytes | str | Raw) -> Any:
    """Raises msgspec's DecodeError."""
    return jsonl.decode(_decoder(type), data)


def salvage(type: Any, data: bytes | Raw, lost: list[str]) -> Any:
    """Decode, leaving out only the values of a wrong type, whose names are added to `lost`."""
    try:
        return decode(type, data)
    except ValidationError as error:
        for option in (type,) if get_origin(type) in (None, list, dict) else get_args(type):
            with suppress(ValidationError):
                if (value := _decode_each_value(option, data, lost)) is not None:
                    return value
        raise error from None


def _decode_each_value(type: Any, data: bytes | Raw, lost: list[str]) -> Any:
    def decodable(name: str, type: Any, value: Raw) -> list[Any]:
        try:
            return [] if value == Raw(b"null") else [salvage(type, value, lost)]
        except ValidationError:
            lost.append(name)
            return []

    if get_origin(type) is list:
        items: list[Raw] = decode(list[Raw], data)
        return [kept for item in items for kept in decodable("item", get_args(type)[0], item)]
    if get_origin(type) is not dict and not hasattr(type, "__struct_fields__"):
        return None
    values: dict[str, Raw] = decode(dict[str, Raw], data)
    if get_origin(type) is dict:
        return {key: kept for key, value in values.items() for kept in decodable("item", get_args(type)[1], value)}
    given = [field for field in _fields(type) if field.encode_name in values]
    return type(**{f.name: kept for f in given for kept in decodable(f.encode_name, f.type, values[f.encode_name])})
