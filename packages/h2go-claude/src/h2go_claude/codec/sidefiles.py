"""The files beside a transcript: subagents' transcripts, and outputs that were too long for a row."""

from functools import cached_property
from pathlib import Path

from msgspec import Struct

from h2go_claude import paths
from h2go_claude.codec.content import try_decode
from h2go_claude.codec.records import ROW, AgentMeta
from h2go_core import files, ids, jsonl

OUTPUTS, SUBAGENTS = "tool-results", "subagents"


class Agent(Struct, gc=False):
    id: str
    path: Path
    meta: AgentMeta

    @property
    def meta_path(self) -> Path | None:
        return files.inside(self.path.parent, f"agent-{self.id}.meta.json")


class SideFiles:
    """Names in a session are not trusted, so nothing outside the transcript's own folder is opened."""

    def __init__(self, transcript: Path) -> None:
        self._project, self._folder = transcript.parent, paths.side_folder(transcript).name
        self._claimed = {transcript.stem.removeprefix("agent-")}

    def spilled(self, stub: str) -> tuple[str, Path | None]:
        """The path that a `<persisted-output>` stub names, and where that file is now, if anywhere."""
        named = stub[:8192].partition("saved to: ")[2].partition("\n")[0].strip()
        *folders, name = named.replace("\\", "/").split("/")
        for session in (self._folder, *folders[-2:-1]):  # A fork made by Claude Code points into its original.
            path = files.inside(self._project, f"{session}/{OUTPUTS}/{name}")
            if path and path.parent.name == OUTPUTS:
                return named, path
        return named, None

    def claim(self, call_id: str, agent_id: object, prompt: str) -> Agent | None:
        """The subagent that a call started. Each is given out once, so that none is repeated or holds itself."""
        if isinstance(agent_id, str):
            agent = self._agents.get(agent_id) or self._open(".", agent_id) or self._by_call.get(call_id)
        elif (agent := self._by_call.get(call_id)) is None:  # An older version, and no result yet.
            waiting = self._by_prompt.get(prompt, [])
            while waiting and (agent is None or agent.id in self._claimed):
                agent = waiting.pop()
        if agent is None or agent.id in self._claimed:
            return None
        self._claimed.add(agent.id)
        return agent

    def unclaimed(self) -> list[Agent]:
        return [agent for agent in self._agents.values() if agent.id not in self._claimed]

    @cached_property
    def _agents(self) -> dict[str, Agent]:
        folder = f"{self._folder}/{SUBAGENTS}"
        names = sorted(entry.name for entry in files.entries(self._project / folder))
        transcripts = (name for name in names if name.startswith("agent-") and name.endswith(".jsonl"))
        found = (self._open(folder, name.removeprefix("agent-").removesuffix(".jsonl")) for name in transcripts)
        return {agent.id: agent for agent in found if agent}

    @cached_property
    def _by_call(self) -> dict[str, Agent]:
        return {agent.meta.tool_use_id: agent for agent in self._agents.values() if agent.meta.tool_use_id}

    @cached_property
    def _by_prompt(self) -> dict[str, list[Agent]]:
        found: dict[str, list[Agent]] = {}
        for agent in (agent for agent in self._agents.values() if not agent.meta.tool_use_id):
            with open(agent.path, "rb") as file:
                for row in jsonl.decodable(ROW, [file.readline(jsonl.MAX_RECORD)]):
                    found.setdefault("".join(block.text or "" for block in row.blocks), []).append(agent)
        return found

    def _open(self, folder: str, id: str) -> Agent | None:
        path = files.inside(self._project, f"{folder}/agent-{id}.jsonl") if ids.is_safe(id) else None
        if path is None:
            return None
        agent = Agent(id, path, AgentMeta())
        if meta := agent.meta_path:
            agent.meta = try_decode(AgentMeta, meta.read_bytes()) or agent.meta
        return agent
