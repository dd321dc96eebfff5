"""Codex's agents, skills and instructions, and where its MCP servers are."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from h2go_codex import paths
from h2go_codex.config import mcp
from h2go_core.config import Config, abilities, documents, frontmatter, markdown, projects, skills, toml_edit
from h2go_core.config.edits import Edit, Entry, text_file
from h2go_core.config.model import (
    EVERYTHING,
    READING,
    Agent,
    Command,
    Instructions,
    Item,
    Kind,
    Place,
    Server,
    Skill,
    Unsupported,
    left_out,
    slug,
)
from h2go_core.model import Json

_POLICY = Path("agents", "openai.yaml")
_ONLY_WHEN_ASKED = "policy:\n  allow_implicit_invocation: false\n"
_LIMITS = ("features", "tools", "permissions", "default_permissions", "sandbox_workspace_write", "hooks")


class CodexConfig(Config):
    built_in_agents = frozenset({"default", "worker", "explorer"})

    def read(self, kind: Kind, place: Place) -> Iterable[Item]:
        if kind == "server":
            path = paths.config_file(self._folder(place))
            return [mcp.read(*pair, path) for pair in documents.load(path, "mcp_servers").items()]
        if kind == "agent":
            return self._agents(place)
        if kind == "skill":
            return map(_with_policy, skills.read(self._shared_skills(place), self._folder(place) / "skills"))
        return markdown.instructions(self._main_file(place)) if kind == "instructions" else ()

    def write(self, item: Item, place: Place, notes: list[str]) -> list[Edit]:
        folder = self._folder(place)
        if isinstance(item, Server | Agent) and place.scope == "project" and not self._trusts(place.directory):
            notes.append("Codex loads it once you have trusted this folder there")
        match item:
            case Server():
                keys = ("mcp_servers", mcp.name(item))
                return [Edit(paths.config_file(folder), Entry(keys), mcp.entry(item))]
            case Agent():
                return [text_file(folder / "agents" / f"{slug(item.name)}.toml", self._agent_text(item, notes))]
            case Command():
                # Not the shared folder, where the harness that has the command would find it again.
                return _only_when_asked(skills.from_command(item, folder / "skills", notes))
            case Skill():
                edits = skills.write(item, self._shared_skills(place), notes)
                return _only_when_asked(edits) if item.is_manual else edits
        assert isinstance(item, Instructions)
        return [markdown.block(self._main_file(place), item)]

    def gains(self, item: Item, path: Path, place: Place) -> Iterator[str]:
        # Codex 0.177 runs every subagent in its parent's sandbox, whatever the agent's own file asks for.
        is_agent = path.is_relative_to(self._folder(place) / "agents")
        if isinstance(item, Agent) and is_agent and (lacking := abilities.in_words(EVERYTHING - item.abilities)):
            yield f"it could {lacking}, since Codex gives every agent its parent's tools and sandbox"

    def _folder(self, place: Place) -> Path:
        return paths.home(self.environment) if place.scope == "user" else place.directory / ".codex"

    def _shared_skills(self, place: Place) -> Path:
        return (self.environment.home if place.scope == "user" else place.directory) / ".agents" / "skills"

    def _main_file(self, place: Place) -> Path:
        folder = paths.home(self.environment) if place.scope == "user" else place.directory
        override = folder / "AGENTS.override.md"
        return override if override.is_file() else folder / "AGENTS.md"

    def _settings(self, *keys: str) -> Json:
        return documents.load(paths.config_file(paths.home(self.environment)), *keys)

    def _trusts(self, directory: Path) -> bool:
        folders = (directory, projects.git_root(directory))
        return any(self._settings("projects", str(folder)).get("trust_level") == "trusted" for folder in folders)

    @property
    def _provider(self) -> str:
        return str(self._settings().get("model_provider", "openai"))

    def _agents(self, place: Place) -> Iterator[Agent]:
        folder = self._folder(place)
        declared = {
            (folder / role["config_file"]).resolve(): {"name": name} | role
            for name, role in documents.load(paths.config_file(folder), "agents").items()
            if isinstance(role, dict) and isinstance(role.get("config_file"), str)
        }
        found = [path for _, path in markdown.files(folder / "agents", ".toml") if path.resolve() not in declared]
        for path in (*filter(Path.is_file, declared), *found):
            agent = Agent(name=path.stem, path=path)
            with markdown.reading(agent):
                self._fill_agent(agent, declared.get(path, {}) | documents.load(path))
            yield agent

    def _fill_agent(self, agent: Agent, fields: Json) -> None:
        agent.name = frontmatter.text(fields, "name") or agent.name
        agent.description = frontmatter.text(fields, "description")
        agent.prompt = frontmatter.text(fields, "developer_instructions")
        if model := frontmatter.text(fields, "model"):
            agent.model = f"{fields.get('model_provider') or self._provider}/{model}"
        known = {"name", "description", "developer_instructions", "model", "sandbox_mode", "web_search", "config_file"}
        agent.notes += left_out(fields, known)
        if fields.get("sandbox_mode") == "read-only":
            agent.abilities = READING
            agent.notes.append("it gets tools to read and search in place of a read-only shell")
        elif fields.get("sandbox_mode") == "workspace-write":
            agent.notes.append("the target's own permissions take the place of its workspace-write sandbox")
        if fields.get("web_search") == "disabled":
            agent.abilities -= {"web_search"}
        entries = documents.table(fields, ["mcp_servers"], agent.path).items()
        servers = [mcp.read(name, entry, agent.path) for name, entry in entries]
        if any(not s.enabled or s.blocked_tools or s.only_tools is not None for s in servers):
            raise Unsupported("its limits on MCP servers have no equivalent elsewhere")
        if limits := [key for key in _LIMITS if fields.get(key)]:
            raise Unsupported(f"its {limits[0]} setting may limit it, and has no equivalent elsewhere")

    def _agent_text(self, agent: Agent, notes: list[str]) -> str:
        """An agent here has no list of tools, and a key that Codex does not know drops the agent."""
        fields = {"name": slug(agent.name), "description": agent.summary}
        if agent.model.startswith(f"{self._provider}/"):
            fields["model"] = agent.model.partition("/")[2]
        else:
            agent.note_model(notes)
        if "edit" not in agent.abilities and agent.abilities & {"read", "shell"}:
            fields["sandbox_mode"] = "read-only"
        return toml_edit.dumps(
            fields | {"developer_instructions": agent.prompt if agent.prompt.strip() else agent.summary}
        )


def _with_policy(skill: Skill) -> Skill:
    skill.is_manual |= b"allow_implicit_invocation: false" in (documents.read_bytes(skill.path.parent / _POLICY) or b"")
    return skill


def _only_when_asked(edits: list[Edit]) -> list[Edit]:
    """Codex takes this from a file beside SKILL.md. A skill that has such a file has said what it wants."""
    path = edits[0].path.parent / _POLICY
    return edits if any(edit.path == path for edit in edits) else [*edits, text_file(path, _ONLY_WHEN_ASKED)]
