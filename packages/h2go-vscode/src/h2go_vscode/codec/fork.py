"""Copying a chat's leading requests as VS Code wrote them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from h2go_core.model import Json
from h2go_core.notices import Notices
from h2go_core.transcript import MAX_DEPTH
from h2go_vscode.codec import log
from h2go_vscode.codec.reader import Reader, linked_chat
from h2go_vscode.codec.records import HistorySummary, decode
from h2go_vscode.codec.writer import Writer


class Fork:
    def __init__(self, writer: Writer, folder: Path) -> None:
        self.writer, self.folder = writer, folder
        self._seen: set[Path] = set()

    def leading(self, source: Path, turns: int) -> Iterator[Json]:
        """The requests of the first turns, under new ids, with their subagents' chats copied."""
        reader = Reader(source, Notices(), MAX_DEPTH)
        kept: list[tuple[Any, list[str], list[HistorySummary]]] = []
        later: dict[str, HistorySummary] = {}
        for native, request in reader.requests():
            metadata = request.result.metadata
            if len(reader.transcript.turns) <= turns:
                kept.append((native, [r.id for r in metadata.tool_call_rounds], metadata.digests))
            else:
                later |= {digest.tool_call_round_id: digest for digest in metadata.digests}
        for native, rounds, digests in kept:
            # A summary is stored with the request during which it was made, which may be one that stays behind.
            added = [later[id] for id in rounds if id in later]
            copy = self._copy(native, source, 0)
            if added:
                copy["result"]["metadata"]["summaries"] = to_builtins(digests + added)
            yield copy

    def _copy(self, native: Any, source: Path, depth: int) -> Json:
        request: Json = decode(dict[str, Any], log.as_bytes(native))
        # With ids that another chat has, VS Code draws blank rows.
        serial = next(self.writer.serials)
        request |= {"requestId": f"request_{serial}", "responseId": f"response_{serial}"}
        metadata = _object(_object(request.get("result")).get("metadata"))
        if "sessionId" in metadata:
            metadata["sessionId"] = self.writer.id
        parts = request.get("response")
        for part in map(_object, parts if isinstance(parts, list) else ()):
            child = linked_chat(source, str(part.pop("h2goChat", "")))
            if child and child not in self._seen and depth < MAX_DEPTH:
                part["h2goChat"] = self._child(child, depth + 1)
        return request

    def _child(self, source: Path, depth: int) -> str:
        self._seen.add(source)
        reader, id = Reader(source, Notices(), MAX_DEPTH), self.writer.child_id()
        requests = (self._copy(native, source, depth) for native, _ in reader.requests())
        self.writer.file(self.folder / f"{id}.jsonl", id, reader.fields, requests)
        return id


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
