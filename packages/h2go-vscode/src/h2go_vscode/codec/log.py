"""A chat's state, from a snapshot (`.json`, an export) or by replaying an operation log (`.jsonl`).

A value stays as bytes until an operation reaches into it, so replay costs little more than skimming the file.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.errors import FormatError
from h2go_core.notices import Notices

INITIAL, SET, PUSH, DELETE = range(4)
MAX_GAP = 1000
"""Requests that a damaged line may have held."""
_UNREAD = object()
"""Stands for an earlier request. An operation that reaches into it counts as damaged."""


class Operation(Struct, gc=False):
    kind: int | None = None
    k: list[str | int] = []
    """The keys and indices that lead to the value."""
    v: Raw = Raw()
    i: int | None = None
    """A push first cuts the array to this length."""


_OPERATION = Decoder(Operation)
_OBJECT = Decoder(dict[str, Raw])
_CONTAINER = Decoder(dict[str, Raw] | list[Raw])


def recognises(head: bytes) -> bool:
    first_key = rb'\s*\{\s*"(version|requests|re(quest|spond)erUsername|initialLocation|creationDate|customTitle)"'
    return _is_log(head) or bool(re.match(first_key, head) and re.search(rb'"requests"\s*:\s*\[', head))


def _is_log(head: bytes) -> bool:
    return re.search(rb'(?m)^\{\s*(?:"kind"\s*:\s*[0-3]\s*,\s*"[kv]"|"v":.*"kind": ?0\})', head) is not None


def load(path: Path, notices: Notices) -> tuple[dict[str, Any], list[Any]]:
    """The chat's fields and its requests. Any value in them may still be `Raw`; `as_bytes` gives its JSON."""
    state: dict[str, Any] = {"requests": []}
    with open(path, "rb", jsonl.BUFFER) as file:
        is_log = path.suffix == ".jsonl" or _is_log(file.read(jsonl.BUFFER).removeprefix(jsonl.BOM))
        file.seek(0)
        if is_log:
            state = _replay(state, jsonl.records(_OPERATION, file, path, notices), path, notices)
        else:
            state = jsonl.document(_OBJECT, file, path)
    try:
        requests = _unpacked(state.pop("requests", None))
    except DecodeError:
        requests = None
    if not isinstance(requests, list):
        raise FormatError(f"{path} is not a VS Code chat: it has no list of requests.")
    return {key: value.copy() if isinstance(value, Raw) else value for key, value in state.items()}, requests


def count_requests(path: str, end: int) -> int:
    """How many requests a log has before the line at this byte. Later lines name each by its index."""
    count, pushed = 0, set[int]()
    with open(path, "rb", jsonl.BUFFER) as file:
        for _, line, operation in jsonl.records(_OPERATION, file, path, Notices()):
            if file.tell() > end:
                break
            if operation.k in ([], ["requests"]) and not _is_repeat(operation, line, pushed):
                with suppress(DecodeError, TypeError):
                    state = _apply({"requests": []}, operation, Notices())
                    kept = min(count, count if operation.i is None else operation.i) if operation.kind == PUSH else 0
                    count = kept + len(_unpacked(state.get("requests", [])))
    return count


def load_from(path: Path, start: int, earlier: int, notices: Notices) -> list[Any] | None:
    """The requests that a log adds from this byte on, after so many. None if it changes one of those."""
    unread = [_UNREAD] * earlier
    with open(path, "rb", jsonl.BUFFER) as file:
        file.seek(start)
        operations = jsonl.records(_OPERATION, file, path, notices)
        wanted = (each for each in operations if each[2].k[:1] in ([], ["requests"]))
        requests = _replay({"requests": unread.copy()}, wanted, path, notices).get("requests")
    return requests[earlier:] if isinstance(requests, list) and requests[:earlier] == unread else None


def as_bytes(value: Any) -> bytes | Raw:
    return value if isinstance(value, Raw) else jsonl.encode(value)


def _replay(
    state: dict[str, Any], operations: Iterable[tuple[int, bytes, Operation]], path: Path, notices: Notices
) -> dict[str, Any]:
    pushed: set[int] = set()
    for number, line, operation in operations:
        if _is_repeat(operation, line, pushed):
            continue
        try:
            state = _apply(state, operation, notices)
        except (DecodeError, LookupError, TypeError, AttributeError):
            jsonl.damaged(notices, path, number, "it changes something that is not there")
    return state


def _is_repeat(operation: Operation, line: bytes, pushed: set[int]) -> bool:
    """Whether a line adds requests that the list already has, ids and all. It would shift every later index."""
    if operation.k not in ([], ["requests"]):
        return False
    if operation.kind != PUSH or operation.i is not None:
        pushed.clear()
        return False
    is_known = hash(line) in pushed
    pushed.add(hash(line))
    return is_known and b'"requestId"' in line


def _apply(state: dict[str, Any], operation: Operation, notices: Notices) -> dict[str, Any]:
    if operation.kind == INITIAL:
        return {"requests": [], **jsonl.decode(_OBJECT, operation.v)}
    if operation.kind not in (SET, PUSH, DELETE):
        notices.unknown(operation.kind)
    elif operation.k:
        parent, key = _parent(state, operation.k), operation.k[-1]
        if operation.kind == PUSH:
            added = _unpacked(operation.v) if operation.v else []
            items = _unpacked(parent.get(key, []) if isinstance(key, str) else parent[key])
            if not isinstance(items, list) or not isinstance(added, list):
                raise TypeError
            items[len(items) if operation.i is None else max(operation.i, 0) :] = added
            parent[key] = items
        elif isinstance(parent, dict) and not (operation.kind == SET and operation.v):
            parent.pop(str(key), None)
        elif isinstance(parent, list) and key == len(parent):
            parent.append(operation.v or None)
        else:
            parent[key if isinstance(parent, list) else str(key)] = operation.v or None
    return state


def _parent(state: dict[str, Any], path: list[str | int]) -> Any:
    node: Any = state
    for depth, key in enumerate(path[:-1]):
        if depth == 1 and path[0] == "requests" and isinstance(key, int) and key < len(node) + MAX_GAP:
            # The line that pushed this request was damaged. Stand-ins keep every later index right.
            node.extend({} for _ in range(key + 1 - len(node)))
        node[key] = child = _unpacked(node[key])
        node = child
    return node


def _unpacked(value: Any) -> Any:
    return jsonl.decode(_CONTAINER, value) if isinstance(value, Raw) else value
