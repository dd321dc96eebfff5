"""Reading tool results as the model got them, and pairing each call of a round with its part on the screen."""

from collections import defaultdict

from h2go_core.model import Media, Result
from h2go_vscode.codec import screen
from h2go_vscode.codec.prompts import base64
from h2go_vscode.codec.records import Call, Node, Part, Round, ToolResult

CANCELLED = "The user cancelled the tool call."
_FAILURES = (
    "ERROR while calling tool:",
    "ERROR: Your input to the tool was invalid",
    CANCELLED,
)


def model_id(call: Call) -> str:
    """Copilot adds a serial number to the id that the model gave."""
    return call.id.partition("__vscode-")[0]


def result(native: ToolResult) -> Result:
    texts: list[str] = []
    media: list[Media] = []
    for item in native.content:
        if item.mime_type.startswith("image/"):
            media += [Media(item.mime_type, data)] if (data := base64(item.data)) else []
        elif isinstance(item.value, str):
            texts += [item.value] if item.value else []
        elif item.value.node:
            texts.append(_flatten(item.value.node, media))
    output = "\n".join(texts)
    return Result(output, output.startswith(_FAILURES), media)


def _flatten(root: Node, media: list[Media]) -> str:
    texts: list[str] = []
    stack = [root]
    while stack:
        node = stack.pop()
        if node.text:
            if node.line_break_before and texts and not texts[-1].endswith("\n"):
                texts.append("\n")
            texts.append(node.text)
        elif node.props and node.props.src and (image := Media.from_url(node.props.src)):
            media.append(image)
        stack += reversed(node.children)
    return "".join(texts)


class ResponseParts:
    """The parts of one response, sorted into the main agent's and each subagent's."""

    def __init__(self, parts: list[Part], rounds: list[Round]) -> None:
        self.main: list[Part] = []
        self.delegated: dict[str, list[Part]] = defaultdict(list)
        # Up to Copilot 0.34 a call's id and its part's are unrelated, and then name and order decide.
        shown_ids = {part.tool_call_id for part in parts}
        self._by_id = any(model_id(call) in shown_ids for round in rounds for call in round.tool_calls)
        self._waiting: dict[str, list[Part]] = defaultdict(list)
        subagent = ""
        for part in parts:
            if part.sub_agent_invocation_id or part.from_sub_agent:
                self.delegated[part.sub_agent_invocation_id or subagent].append(part)
                continue
            self.main.append(part)
            if part.kind == screen.TOOL:
                self._waiting[part.tool_call_id if self._by_id else screen.name(part)].append(part)
                subagent = part.tool_call_id if "subagent" in part.tool_id.lower() else subagent
        for waiting in self._waiting.values():
            waiting.reverse()

    def part_for(self, call: Call, has_failed: bool) -> Part | None:
        """A call that failed may have none, and must not take that of the next."""
        parts = self._waiting.get(model_id(call) if self._by_id else call.name)
        return parts.pop() if parts and (self._by_id or not has_failed) else None
