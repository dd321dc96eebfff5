"""The entries that h2go writes for Codex's screen, and the form that each takes in Codex's cache."""

import shlex
from functools import lru_cache

from msgspec import Raw, Struct

from h2go_codex.codec.details import named_path
from h2go_core.jsonl import encode
from h2go_core.model import Json

_EMPTY = Raw(b'""')
_folder = lru_cache(named_path)


class _Item(Struct, forbid_unknown_fields=True, tag=True, gc=False):
    """Just what h2go's writer writes. An entry that has more fails to decode."""

    id: str

    def cached(self) -> tuple[str, bytes]:
        """Its type and its JSON in the cache."""
        kind = type(self).__name__[0].lower() + type(self).__name__[1:]
        return kind, encode({"type": kind, "id": self.id, **self.fields()})

    def fields(self) -> Json:
        return {}


class UserMessage(_Item):
    content: list[dict[str, Raw]]

    def fields(self) -> Json:
        parts = [
            {**part, "text_elements": []} if "text" in part else {"type": "image", "url": part["image_url"]}
            for part in self.content
        ]
        return {"content": parts}


class AgentMessage(_Item):
    content: tuple[dict[str, Raw]]
    phase: str

    def fields(self) -> Json:
        return {"text": self.content[0]["text"], "phase": self.phase}


class Reasoning(_Item):
    summary_text: Raw
    h2go: str = ""

    def fields(self) -> Json:
        return {"summary": self.summary_text, "content": []}


class ContextCompaction(_Item):
    pass


class SubAgentActivity(_Item):
    kind: str
    agent_thread_id: str
    agent_path: str

    def fields(self) -> Json:
        return {"kind": self.kind, "agentThreadId": self.agent_thread_id, "agentPath": self.agent_path}


class CommandExecution(_Item):
    command: list[str]
    cwd: str
    parsed_cmd: tuple[()]
    source: str
    status: str
    exit_code: int | None
    aggregated_output: Raw

    def fields(self) -> Json:
        return {
            "command": shlex.join(self.command), "cwd": _folder(self.cwd), "source": self.source,
            "status": self.status, "commandActions": [], "exitCode": self.exit_code,
            "aggregatedOutput": None if self.aggregated_output == _EMPTY else self.aggregated_output,
        }  # fmt: skip


class FileChange(_Item):
    changes: dict[str, Json]
    status: str
    stdout: Raw

    def fields(self) -> Json:
        changes = []
        for path, change in sorted(self.changes.items()):
            moved = f"\n\nMoved to: {change['move_path']}" if change.get("move_path") else ""
            diff = change.pop("content", "") + change.pop("unified_diff", "") + moved
            changes.append({"path": path, "kind": change, "diff": diff})
        return {"changes": changes, "status": self.status}


class McpToolCall(_Item):
    server: str
    tool: str
    arguments: Raw
    status: str
    result: Raw

    def fields(self) -> Json:
        return {name: getattr(self, name) for name in self.__struct_fields__}


class DynamicToolCall(_Item):
    tool: str
    arguments: Raw
    status: str
    success: bool
    content_items: Raw

    def fields(self) -> Json:
        call = {"tool": self.tool, "arguments": self.arguments, "status": self.status}
        return {**call, "success": self.success, "contentItems": self.content_items}


Item = (
    UserMessage | AgentMessage | Reasoning | ContextCompaction | SubAgentActivity
    | CommandExecution | FileChange | McpToolCall | DynamicToolCall
)  # fmt: skip
