"""The files that Copilot 1.0.102 refuses or misreads, though Claude Code loads them."""

import re

from h2go_core.config import names
from h2go_core.config.kinds import markdown, skills
from h2go_core.config.model import Agent, Command, Prompted, Skill
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.model import Json

_NOT_YAML = "it loads no file whose front matter is not valid YAML from the first line on"
_SWITCHES: dict[str, type] = {"disable-model-invocation": bool, "user-invocable": bool}


def check_agent(agent: Agent, fields: Json) -> None:
    markdown.read_manual(agent, fields)
    found = frontmatter.strict(text := documents.read_text(agent.path))
    if found is None:
        agent.passed_over(frontmatter.refusal(text, _NOT_YAML))
    elif not frontmatter.text(found, "description"):
        agent.passed_over("it loads no agent without a description")
    elif _lists_denied_tool(fields) or fields.get("permissionMode") == "plan":
        agent.flaw = "it ignores an agent's disallowedTools and permissionMode"
    agent.passed_over(_mistyped(found or {}, _SWITCHES))


def check_skill(skill: Skill, fields: Json, body: str) -> None:
    found = frontmatter.strict(text := documents.read_text(skill.path))
    skill.passed_over(frontmatter.refusal(text, _NOT_YAML) if found is None else _refusal(skill, found))


def check_command(command: Command) -> None:
    text = documents.read_text(command.path)
    found = frontmatter.strict(text) if text.lstrip().startswith("---") else {}
    command.passed_over(frontmatter.refusal(text, _NOT_YAML) if found is None else _refusal(command, found))


def _lists_denied_tool(fields: Json) -> bool:
    listed, denied = (set(re.findall(r"[\w*]+", str(fields.get(key) or ""))) for key in ("tools", "disallowedTools"))
    return bool(denied and (not listed or listed & {"*", *denied}))


def _refusal(item: Prompted, fields: Json) -> str:
    own = frontmatter.text(fields, "name")
    for name in [own or item.name] if isinstance(item, Skill) else [item.name, own or item.name]:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.: -]*", name) or len(name) > names.LONGEST_SKILL:
            return f"it takes only names of up to {names.LONGEST_SKILL} plain characters"
    if len(frontmatter.text(fields, "description")) > skills.LONGEST_DESCRIPTION:
        return f"it takes only descriptions of up to {skills.LONGEST_DESCRIPTION:,} characters"
    return _mistyped(fields, {"name": str, "description": str, "argument-hint": str} | _SWITCHES)


def _mistyped(fields: Json, types: dict[str, type]) -> str:
    for key, kind in types.items():
        if fields.get(key) is not None and not isinstance(fields[key], kind):
            return f"it takes only {'text' if kind is str else 'true or false'} for {key}"
    return ""
