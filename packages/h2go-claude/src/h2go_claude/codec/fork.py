"""Copying the leading turns of a session as Claude Code wrote them, signatures and all."""

from itertools import islice
from pathlib import Path, PureWindowsPath

from msgspec import DecodeError, Raw, to_builtins
from msgspec.json import Decoder

from h2go_claude.codec import status
from h2go_claude.codec.content import try_decode
from h2go_claude.codec.reader import Reading
from h2go_claude.codec.records import ROW, AgentMeta
from h2go_claude.codec.sidefiles import OUTPUTS
from h2go_claude.codec.tree import Node
from h2go_claude.codec.writer import Chain, new_agent_id
from h2go_core import clock, files, jsonl
from h2go_core.errors import FormatError
from h2go_core.model import Context, Json, Mode, Reply, Result, ToolCall, Turn
from h2go_core.store import Base
from h2go_core.transcript import markers

_FIELDS = Decoder(dict[str, Raw])


def fork(reading: Reading, base: Base, chain: Chain, mode: Mode) -> None:
    """`reading` is of the base. `mode` is the fork's, which may have changed in another harness."""
    turns = base.turns
    _copy(reading, turns, chain, base.is_move)
    answered = {node.key for node in reading.branch if node.role == "result"}
    for turn in reading.session.turns[:turns][-1:]:
        _close(turn, answered, chain)
        if chain.is_planning and not mode:
            chain.exit_plan_mode(clock.iso(max(turn.times, default=None)))


def _copy(reading: Reading, turns: int, chain: Chain, is_move: bool = False) -> None:
    """The live rows become one straight chain, which reads the same and has no damage."""
    calls = [call for turn in reading.session.turns[:turns] for call in turn.calls]
    for call in calls:
        if spill := reading.spills.get(id(call)):
            _copy_output(*spill, chain)
        if child := reading.children.get(id(call)):
            _copy_subagent(call, child, chain)
    nodes = reading.branch[: reading.starts.get(turns)]
    kept, used = {node.uuid for node in nodes}, {""}
    keys: Json = {"entrypoint": "cli", "isSidechain": chain.agent_id is not None, "sessionId": chain.session_id}
    if is_move:  # The picker hides the runs of scripts by this.
        del keys["entrypoint"]
    if chain.agent_id:
        keys["agentId"] = chain.agent_id
    elif reading.session.directory != chain.directory or reading.log.directory != chain.directory:
        keys["cwd"] = chain.directory
    for at, (node, line) in enumerate(zip(nodes, reading.log.lines(nodes), strict=True)):
        try:
            row: Json = keys | jsonl.decode(_FIELDS, line) | keys
            if at in reading.approvals.get(turns, ()):
                row["message"] = _without_prompt(row["message"])
            if chain.is_planning or b'"plan' in line:
                mode: Mode = "plan" if chain.is_planning else ""
                chain.is_planning = bool(status.mode_after(jsonl.decode(ROW, line), mode))
        except DecodeError:
            raise FormatError(f"{reading.log.path} was rewritten while it was being copied. Try again.") from None
        row["uuid"] = uuid = next(chain.uuids) if node.uuid in used else node.uuid
        row["parentUuid"] = chain.leaf
        if node.role == "boundary":
            row["parentUuid"], row["logicalParentUuid"] = None, chain.leaf
            following = (nodes[i] for i in range(at + 1, len(nodes)) if nodes[i].role not in ("other", "aside"))
            _relink_preserved(row, list(islice(following, 1)), kept)
        used.add(uuid)
        chain.leaf = uuid
        chain.file.write(jsonl.encode(row) + b"\n")


def _without_prompt(message: Raw) -> Json:
    """Only the results of a row whose other blocks start a turn that stays behind."""
    fields = jsonl.decode(Decoder(Json), message)
    return {**fields, "content": [block for block in fields["content"] if block and block.get("type") == "tool_result"]}


def _relink_preserved(boundary: Json, following: list[Node], kept: set[str]) -> None:
    """The preserved rows now follow the summary, and some may be cut off."""
    metadata = try_decode(Json, boundary.get("compactMetadata", b"")) or {}
    messages, segment = metadata.pop("preservedMessages", None), metadata.pop("preservedSegment", None)
    for summary in following:
        if isinstance(segment, dict) and {segment.get("headUuid"), segment.get("tailUuid")} <= kept:
            metadata["preservedSegment"] = {**segment, "anchorUuid": summary.uuid}
        if isinstance(messages, dict) and (uuids := [uuid for uuid in messages.get("uuids", ()) if uuid in kept]):
            metadata["preservedMessages"] = {"anchorUuid": summary.uuid, "uuids": uuids, "allUuids": uuids}
    boundary["compactMetadata"] = metadata


def _copy_output(named: str, source: Path, chain: Chain) -> None:
    """Copy a long output under its name, by which the reader finds it in the fork's own folder.

    The tool result goes on naming the old path: a changed byte would void all signed thinking that follows.
    """
    with files.publish(chain.side / OUTPUTS / PureWindowsPath(named).name) as file:
        file.write(source.read_bytes())


def _copy_subagent(call: ToolCall, child: Reading, parent: Chain) -> None:
    """Into the subagents' folder, wherever the version that wrote it had it."""
    agent, session = child.agent, child.session
    id, meta_path = (agent.id, agent.meta_path) if agent else (new_agent_id(), None)
    meta = (meta_path and try_decode(Json, meta_path.read_bytes())) or {}
    with files.publish(parent.agent_file(id, ".meta.json")) as file:
        file.write(jsonl.encode(meta | to_builtins(AgentMeta(session.agent, session.title, call.id))))
    with files.publish(parent.agent_file(id)) as file:
        _copy(child, len(session.turns), Chain(file, parent.side, parent.session_id, parent.directory, id))


def _close(turn: Turn, answered: set[str | None], chain: Chain) -> None:
    """Once later rows follow a call that has no result, Claude Code would drop it from what the model gets."""
    last = next((step for step in reversed(turn.steps) if not (isinstance(step, Context) and step.ambient)), None)
    if isinstance(last, Reply):
        for call in (call for call in last.calls if call.result is None and call.id not in answered):
            unanswered = ToolCall(call.id, call.name, call.input)
            chain.result(unanswered, call.name, Result(markers.NO_RESULT, is_error=True), clock.iso(last.time))
