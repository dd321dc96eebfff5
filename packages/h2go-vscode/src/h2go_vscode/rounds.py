"""Reading tool results as the model got them, and pairing each call of a round with its part on the screen."""

from collections import defaultdict, deque

from h2go_core.model import Media, Result
from h2go_vscode import screen
from h2go_vscode.prompts import base64, from_url
from h2go_vscode.records import Call, Node, Part, ToolResult

_FAILURES = (
    "ERROR while calling tool:",
    "ERROR: Your input to the tool was invalid",
    "The user cancelled the tool call.",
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
        elif node.props and node.props.src and (image := from_url(node.props.src)):
            media.append(image)
        stack += reversed(node.children)
    return "".join(texts)


class Shown:
    """The parts of one response, sorted into the main agent's and each subagent's."""

    def __init__(self, parts: list[Part]) -> None:
        self.main: list[Part] = []
        self.delegated: dict[str, list[Part]] = defaultdict(list)
        self._by_id: dict[str, deque[Part]] = defaultdict(deque)
        self._by_name: dict[str, deque[Part]] = defaultdict(deque)
        subagent = ""
        for part in parts:
            if part.sub_agent_invocation_id or part.from_sub_agent:
                self.delegated[part.sub_agent_invocation_id or subagent].append(part)
                continue
            self.main.append(part)
            if part.kind == screen.TOOL:
                self._by_id[part.tool_call_id].append(part)
                self._by_name[screen.name(part)].append(part)
                subagent = part.tool_call_id if "subagent" in part.tool_id.lower() else subagent

    def part_for(self, call: Call, has_failed: bool) -> Part | None:
        """By id. Up to Copilot 0.34 the ids are unrelated, and then order decides; a failed call may have no part."""
        if parts := self._by_id.get(model_id(call)):
            self._by_name.clear()
            return parts.popleft()
        parts = self._by_name.get(call.name)
        return parts.popleft() if parts and not has_failed else None
