"""One turn through the app-server."""

from contextlib import suppress

from h2go_codex.live.app_server import is_active
from h2go_codex.live.connection import Connection, RequestError
from h2go_core.live import Delivery, SendError
from h2go_core.live.delivery import Abandoned
from h2go_core.model import Json

DECLINES: dict[str, tuple[str, Json]] = {
    "item/commandExecution/requestApproval": ("to run a command", {"decision": "decline"}),
    "item/fileChange/requestApproval": ("to change files", {"decision": "decline"}),
    "item/permissions/requestApproval": ("for wider access", {"permissions": {}}),
    "mcpServer/elicitation/request": ("to use an MCP tool", {"action": "decline"}),
    "item/tool/requestUserInput": ("or for an answer to a question", {"answers": {}}),
}


def run(connection: Connection, thread: str, delivery: Delivery) -> str:
    connection.timeout = 30  # For calls that a cancel must not cut short, or the turn could not be stopped.
    connection.call("thread/resume", {"threadId": thread, "excludeTurns": True}, delivery.check)
    # `turn/start` on a busy thread would steer the running turn and cut off its response.
    delivery.wait_while(lambda: is_active(connection, thread, delivery.check))
    earlier: set[str] = set()
    with suppress(RequestError):
        earlier = _commands(connection, thread)
    delivery.hand_over("app-server")
    start = {"threadId": thread, "input": [{"type": "text", "text": delivery.text}]}
    turn = connection.call("turn/start", start)["turn"]["id"]
    try:
        return _follow(connection, thread, turn, delivery)
    except (Abandoned, KeyboardInterrupt):
        # Left alone, it would hang at its next request for approval.
        delivery.unattended = True
        with suppress(SendError):
            connection.call("turn/interrupt", {"threadId": thread, "turnId": turn})
            delivery.unattended = False
            delivery.stopped()
            _end_commands(connection, thread, earlier, delivery)
        raise


def _commands(connection: Connection, thread: str) -> set[str]:
    """The ids of the thread's commands that still run."""
    found, cursor = set(), None
    while True:
        page = connection.call("thread/backgroundTerminals/list", {"threadId": thread, "cursor": cursor})
        found |= {command["processId"] for command in page["data"]}
        if not (cursor := page.get("nextCursor")):
            return found


def _end_commands(connection: Connection, thread: str, earlier: set[str], delivery: Delivery) -> None:
    """An interrupt leaves them running. Those of `earlier` turns, such as the user's web server, are to stay."""
    try:
        for id in _commands(connection, thread) - earlier:
            connection.call("thread/backgroundTerminals/terminate", {"threadId": thread, "processId": id})
    except SendError as error:
        delivery.note(f"Commands that the turn started may still be running. {error}")


def _follow(connection: Connection, thread: str, turn: str, delivery: Delivery) -> str:
    reply, begun = "", False
    while True:
        event = connection.event() or {}
        method, params = event.get("method"), event.get("params") or {}
        is_ours = turn in (params.get("turnId"), (params.get("turn") or {}).get("id"))
        begun |= is_ours  # What came before belongs to the turn that was waited for, and is its user's to answer.
        if method and "id" in event:
            if begun and _is_from(connection, params.get("threadId"), thread):
                _decline(connection, event, delivery)
        elif is_ours and method == "item/completed" and params["item"].get("type") == "agentMessage":
            reply = params["item"].get("text", "")
        elif is_ours and method == "turn/completed":
            status, error = params["turn"].get("status"), params["turn"].get("error") or {}
            if status != "completed":
                raise SendError(f"Codex's turn ended as {status}. {error.get('message', '')}".strip())
            return reply
        delivery.check()


def _is_from(connection: Connection, asker: str | None, thread: str) -> bool:
    """Whether a request comes from the thread or one of its subagents."""
    with suppress(RequestError):
        while asker and asker != thread:
            asker = connection.call("thread/read", {"threadId": asker})["thread"].get("parentThreadId")
    return asker == thread


def _decline(connection: Connection, request: Json, delivery: Delivery) -> None:
    if known := DECLINES.get(request["method"]):
        delivery.declined(known[0])
        connection.send({"id": request["id"], "result": known[1]})
    else:
        connection.send({"id": request["id"], "error": {"code": -32601, "message": "h2go only carries messages"}})
