"""Translating an agent's tools. Reading and writing both err towards fewer rights."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from h2go_core.config.model import EVERYTHING, Ability, Agent, Unsupported

Grants = dict[str, tuple[Ability, ...]]

CAPITALISED: Grants = {
    "Read": ("read",),
    "Grep": ("search",),
    "Glob": ("glob",),
    "Edit": ("edit",),
    "Write": ("edit",),
    "NotebookEdit": ("edit",),
    "Bash": ("shell",),
    "WebFetch": ("fetch",),
    "WebSearch": ("web_search",),
    "Task": ("task",),
    "TodoWrite": ("todo",),
    "Skill": ("skill",),
}
"""The tool names that several harnesses understand in one another's agent files."""

_WORDS: dict[Ability, str] = {
    "edit": "edit files",
    "shell": "run commands",
    "read": "read files",
    "search": "search in files",
    "glob": "list files",
    "fetch": "fetch web pages",
    "web_search": "search the web",
    "task": "start subagents",
    "other": "use every MCP server's tools",
}


def in_words(abilities: frozenset[Ability]) -> str:
    """Such as "edit files and run commands". To-dos and skills give an agent no reach, and are left out."""
    *first, last = [words for ability, words in _WORDS.items() if ability in abilities] or [""]
    return f"{', '.join(first)} and {last}" if first else last


class Toolbox(Struct, frozen=True):
    """One table of tools a harness, used in both directions."""

    tools: Grants
    aliases: Grants = {}
    """Other names, which are never written to grant anything."""
    mcp_form: str = "%s/%s"
    """How a server's tool is named."""

    def grants(self, name: str) -> tuple[Ability, ...]:
        return self.tools.get(name) or self.aliases.get(name, ())

    def read(self, agent: Agent, allowed: Any, denied: Any = None) -> None:
        """Set an agent's abilities from its lists of tools, each a list or a string with commas. None is no list."""
        if allowed is not None and "*" not in (names := _names(allowed)):
            agent.abilities = frozenset(ability for name in names for ability in self.grants(name))
            whole = agent.abilities
            unknown = []
            for name in (name for name in names if not self.grants(name)):
                if grants := self.grants(tool := name.partition("(")[0]):
                    agent.abilities |= set(grants)
                    if not whole.issuperset(grants):
                        ways = ", ".join(other for other in names if other.startswith(f"{tool}("))
                        agent.gains.append(f"it could use {tool} in every way, not only as {ways}")
                elif match := re.fullmatch(r"mcp__(.+?)(?:__(.+))?", name) or self._mcp(name):
                    agent.mcp_tools.append((match[1], match[2] or "*"))
                else:
                    unknown.append(name)
            if unknown:
                agent.notes.append(f"tools left out: {', '.join(unknown)}")
        for name in _names(denied):
            if not self.grants(name):
                agent.gains.append(f"it could use {name}, which it is denied")
            agent.abilities -= set(self.grants(name))

    def allowed(self, agent: Agent, notes: list[str]) -> list[str]:
        """The tools to list for an agent that lacks some ability."""
        fitting = {name: set(grants) for name, grants in self.tools.items() if agent.abilities.issuperset(grants)}
        names = [name for name, grants in fitting.items() if not any(grants < wider for wider in fitting.values())]
        if lost := agent.abilities.difference(*fitting.values()) - {"todo", "skill"}:
            notes.append(f"the target's list of tools cannot grant: {', '.join(sorted(lost))}")
        return names + [self.mcp_form % pair for pair in agent.mcp_tools]

    def denied(self, agent: Agent) -> list[str]:
        """The tools to withhold from an agent that has "other"."""
        lacking = EVERYTHING - agent.abilities
        return [name for name, grants in (self.tools | self.aliases).items() if lacking.intersection(grants)]

    def _mcp(self, name: str) -> re.Match[str] | None:
        match = re.fullmatch(r"(.+)/([^/]+)", name) if "/" in self.mcp_form else None
        return None if match is None or self.grants(match[1]) else match


def _names(value: Any) -> list[str]:
    words: Iterable[Any] = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(word, str) for word in words):
        raise Unsupported("its tools are not a list of names")
    return [name for word in words for name in re.findall(r"[^\s,(]+(?:\([^)]*\)?)?", word)]
