"""What the target's own item keeps when a copy replaces it: its limits, and the settings that only it has."""

import re

from msgspec.structs import replace

from h2go_core.config.kinds import abilities, permissions
from h2go_core.config.model import Agent, Item, Server, Skill
from h2go_core.config.plan.steps import Step

_LOGIN = r"(?i)auth|token|header|scope|secret|cred"


def with_limits(item: Item, rival: Item | None, notes: list[str]) -> Item:
    if isinstance(item, Server) and isinstance(rival, Server):
        return permissions.with_limits_of(item, rival)
    if not (isinstance(item, Agent) and isinstance(rival, Agent)) or rival.problem:
        return item
    if kept := abilities.in_words(item.abilities - rival.abilities):
        notes.append(f"like the agent that it replaces, it may not {kept}")
    tools = item.mcp_tools
    if "other" not in rival.abilities:
        wanted = rival.mcp_tools if "other" in item.abilities else tools
        tools = [tool for tool in wanted if {tool, (tool[0], "*")} & set(rival.mcp_tools)]
    is_manual = item.is_manual or rival.is_manual
    return replace(item, abilities=item.abilities & rival.abilities, mcp_tools=tools, is_manual=is_manual)


def lost_limits(item: Item, rival: Item | None) -> list[str]:
    """The gains over the rival, from those of its limits that cannot be kept."""
    gains = [gain for gain in rival.gains if gain not in item.gains] if rival else []
    if isinstance(item, Skill) and isinstance(rival, Skill) and rival.is_manual and not item.is_manual:
        gains.append("it could be started by the model")
    return [f"{gain}, unlike the one that it replaces" for gain in gains]


def keep_own_settings(step: Step, rival: Item | None) -> None:
    """Put them into a server's new entry. A login stays only with the address that it is for."""
    item, held, edit = step.item, step.held[0], step.edits[0]
    if isinstance(item, Server) and isinstance(rival, Server) and isinstance(held, dict):
        own = [key for key in rival.own_keys if key in held]
        if logins := [key for key in own if item.url != rival.url and re.search(_LOGIN, key)]:
            step.notes.append(f"it has another address, so the entry loses its {', '.join(logins)}")
        if kept := {key: held[key] for key in own if key not in logins}:
            step.notes.append(f"the entry keeps its own {', '.join(kept)}")
            step.edits[0] = replace(edit, value=_filled(edit.value, kept))


def _filled(value: object, kept: object) -> object:
    if isinstance(value, dict) and isinstance(kept, dict):
        return value | {key: _filled(value.get(key, each), each) for key, each in kept.items()}
    return value
