"""Gemini CLI's agents. It rejects a file for one key or tool that it does not know."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from h2go_core.config import names
from h2go_core.config.edits import Edit, text_file
from h2go_core.config.kinds import markdown
from h2go_core.config.kinds.abilities import Toolbox
from h2go_core.config.model import EVERYTHING, Agent, Layer
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.model import Json

TOOLBOX = Toolbox(
    {
        "read_file": ("read",),
        "grep_search": ("search",),
        "glob": ("glob",),
        "list_directory": ("glob",),
        "replace": ("edit",),
        "write_file": ("edit",),
        "run_shell_command": ("shell",),
        "web_fetch": ("fetch",),
        "google_web_search": ("web_search",),
        "write_todos": ("todo",),
        "activate_skill": ("skill",),
        "mcp_*": ("other",),
    },
    {"read_many_files": ("read",), "search_file_content": ("search",)},
    "mcp_%s_%s",
)
_KEYS = {
    "kind", "name", "description", "display_name", "tools", "mcp_servers", "model", "temperature", "max_turns",
    "timeout_mins",
}  # fmt: skip
_MCP_TOOL = r"mcp_([a-zA-Z0-9.:-]+)_([\w.:-]+|\*)"


def read(folder: Path) -> Iterator[Agent]:
    found = markdown.agents(folder, TOOLBOX, check=_check)
    return (agent for agent in found if agent.path.parent == folder and not agent.path.name.startswith("_"))


def write(layer: Layer, agent: Agent, folder: Path, notes: list[str]) -> list[Edit]:
    name = _plain(agent.name)
    fields: Json = {"name": name, "display_name": agent.name * (agent.name != name), "description": agent.summary}
    if agent.abilities != EVERYTHING:
        # It would take the start of a server's name, up to an underscore, for another server.
        known = [pair for pair in agent.mcp_tools if "_" not in pair[0] and re.fullmatch(_MCP_TOOL, "mcp_%s_%s" % pair)]  # noqa: UP031
        if known != agent.mcp_tools:
            notes.append("its tools of a server whose name has an underscore or a space are left out")
        fields["tools"] = TOOLBOX.allowed(replace(agent, mcp_tools=known), notes)
    agent.note_model(notes)
    if layer.scope == "project":
        notes.append("Gemini CLI uses a project's agent only once you have acknowledged it there")
    return [text_file(folder / f"{name}.md", frontmatter.dump(fields, agent.prompt))]


def _plain(name: str) -> str:
    return names.skill_name(name).lower()


def _check(agent: Agent, fields: Json) -> None:
    found = frontmatter.strict(documents.read_text(agent.path)) or {}
    if fields.get("kind") == "remote":
        agent.problem = "it is a remote agent, which other harnesses cannot call"
    elif not (re.fullmatch(r"[a-z0-9_-]+", frontmatter.text(found, "name")) and frontmatter.text(found, "description")):
        agent.passed_over(
            "it loads no agent without a description and a plain name in lower case, in valid front matter"
        )
    elif found.keys() - _KEYS or not isinstance(found.get("tools", []), list):
        agent.passed_over("it loads no agent with a key that it does not know, or with tools that are not a list")
    if (shown := frontmatter.text(fields, "display_name")) and _plain(shown) == agent.name:
        agent.name = fields.pop("display_name")
    if isinstance(fields.get("tools"), list):  # In the form that every toolbox reads.
        fields["tools"] = [re.sub(rf"^{_MCP_TOOL}$", r"mcp__\1__\2", str(tool)) for tool in fields["tools"]]
