"""Qwen Code's agents. It passes over a file that breaks one of its rules, and says nothing."""

import re
from collections.abc import Iterator
from pathlib import Path

from h2go_core.config.edits import Edit, text_file
from h2go_core.config.kinds import markdown
from h2go_core.config.kinds.abilities import Toolbox
from h2go_core.config.model import EVERYTHING, Agent, Unsupported, slug, unlimited
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.model import Json

TOOLBOX = Toolbox(
    {
        "read_file": ("read",),
        "grep_search": ("search",),
        "glob": ("glob",),
        "edit": ("edit",),
        "write_file": ("edit",),
        "run_shell_command": ("shell",),
        "web_fetch": ("fetch",),
        "web_search": ("web_search",),
        "agent": ("task",),
        "todo_write": ("todo",),
        "skill": ("skill",),
    },
    {
        **dict.fromkeys(("ReadFile", "read_many_files"), ("read",)),
        **dict.fromkeys(("Grep", "search_file_content"), ("search",)),
        **dict.fromkeys(("Glob", "list_directory"), ("glob",)),
        **dict.fromkeys(("Edit", "WriteFile", "replace", "notebook_edit"), ("edit",)),
        "Shell": ("shell",),
        "WebFetch": ("fetch",),
    },
    "mcp__%s__%s",
)
_NAME = r"(?i)(?!(?:self|system|user|model|tool|config|default|main)$)[^\W_][\w-]{0,48}[^\W_]"
_PADDING = "\n<!-- Qwen Code passes over an agent whose prompt has under 10 characters. -->\n"


def read(folder: Path) -> Iterator[Agent]:
    return (agent for agent in markdown.agents(folder, TOOLBOX, check=_check) if agent.path.parent == folder)


def write(agent: Agent, folder: Path, notes: list[str]) -> list[Edit]:
    if not re.fullmatch(_NAME, name := slug(agent.name)):
        raise Unsupported("the target takes only a name of 2 to 50 characters that it has not reserved")
    fields: Json = {"name": name, "description": agent.summary}
    if agent.abilities != EVERYTHING:
        fields["tools"] = TOOLBOX.allowed(agent, notes) or ["none"]  # An empty list would grant all.
    agent.note_model(notes)
    prompt = agent.prompt + _PADDING * (len(agent.prompt.strip()) < 10)
    return [text_file(folder / f"{name}.md", frontmatter.dump(fields, prompt))]


def _check(agent: Agent, fields: Json) -> None:
    is_first = documents.read_text(agent.path).startswith("---\n")
    if not (is_first and re.fullmatch(_NAME, frontmatter.text(fields, "name")) and agent.description):
        agent.passed_over("it loads no agent without a plain name and a description in front matter at the very start")
    elif len(agent.prompt.strip()) < 10:
        agent.passed_over("it loads no agent whose prompt has under 10 characters")
    agent.prompt = agent.prompt.removesuffix(_PADDING)
    if fields.get("approvalMode") == "plan":
        fields["permissionMode"] = "plan"
    agent.gains += [unlimited(key) for key in ("executor", "executionBackend") if fields.get(key)]
