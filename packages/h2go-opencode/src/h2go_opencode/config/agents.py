"""OpenCode's agents, whose limits are an ordered list of rules in which the last match wins."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from h2go_core import files
from h2go_core.config import problems
from h2go_core.config.kinds import wildcards
from h2go_core.config.kinds.abilities import Toolbox
from h2go_core.config.model import Agent, Item, Unsupported, left_out
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.model import Json

TOOLBOX = Toolbox(
    {
        "read": ("read",),
        "grep": ("search",),
        "glob": ("glob",),
        "edit": ("edit",),
        "bash": ("shell",),
        "webfetch": ("fetch",),
        "websearch": ("web_search",),
        "task": ("task",),
        "todowrite": ("todo",),
        "skill": ("skill",),
    },
    mcp_form="%s_%s",
)
_RENAMED = {"shell": "bash", "subagent": "task"} | dict.fromkeys(("write", "patch", "multiedit", "apply_patch"), "edit")
_HARMLESS = ("list", "lsp", "question", "todoread", "doom_loop", "plan_enter", "plan_exit")
_KNOWN = {"name", "description", "mode", "model", "prompt", "system", "tools", "permission", "permissions"}


class Rule(NamedTuple):
    action: str
    resource: str
    effect: str


def rules(fields: Json) -> list[Rule]:
    """From the old `tools`, the `permission` of 1.x and the `permissions` of 2.x."""
    tools, permission, listed = (fields.get(key) or {} for key in ("tools", "permission", "permissions"))
    if isinstance(listed, dict):  # A misspelt `permission`, which 1.x ignores.
        listed = []
    try:
        # `write: false` withholds editing even beside `edit: true`.
        switches = sorted(tools.items(), key=lambda pair: pair[1] is not True and "*" not in str(pair[0]))
        found = [(action, "*", "allow" if on is True else "deny") for action, on in switches]
        for action, value in _by_pattern(permission).items():
            found += [(action, resource, effect) for resource, effect in _by_pattern(value).items()]
        found += [(rule["action"], rule.get("resource", "*"), rule["effect"]) for rule in listed]
    except (AttributeError, KeyError, TypeError):
        raise Unsupported("the permissions that apply to it are malformed") from None
    if not all(isinstance(word, str) for rule in found for word in rule):
        raise Unsupported("the permissions that apply to it are malformed")
    return [Rule(_RENAMED.get(action, action), resource, effect) for action, resource, effect in found]


def fill(agent: Agent, fields: Json, body: str) -> None:
    agent.name = frontmatter.text(fields, "name") or agent.name
    agent.description, agent.prompt = frontmatter.text(fields, "description") or agent.description, body
    agent.model, agent.is_selectable = frontmatter.text(fields, "model"), fields.get("mode") != "subagent"
    agent.is_manual = fields.get("mode") == "primary"
    agent.notes += left_out(fields, _KNOWN)
    if fields.get("disable") or fields.get("disabled"):
        raise Unsupported("it is disabled")
    if fields.get("permissions") and isinstance(fields["permissions"], dict):
        agent.notes.append("left out: permissions, a mapping that OpenCode ignores; it reads `permission`")
    own = rules(fields)
    for tool, grants in (TOOLBOX.tools | {"*": ("other",)}).items():
        effects = _effects(own, tool)
        if set(effects.values()) == {"deny"}:
            agent.abilities -= set(grants)
        elif set(effects.values()) != {"allow"}:
            how = "in every way, not only as its patterns allow" if len(effects) > 1 else "without asking first"
            agent.gains.append(f"it could use {'other tools' if tool == '*' else tool} {how}")
    for action, resource, effect in own:
        if action in (*TOOLBOX.tools, *_HARMLESS, "*") or (action, effect) == ("external_directory", "ask"):
            continue
        if effect != "allow" and "other" in agent.abilities:
            how = ", which it is denied" if effect == "deny" else " without asking first"
            agent.gains.append(f"it could use {action if resource == '*' else f'{action}({resource})'}{how}")
        if effect == "allow" and "other" not in agent.abilities:
            agent.notes.append(f"tools left out: {action}")


def from_settings(agent: Agent, entry: Json, prompt: Any) -> Agent:
    with problems.recorded_on(agent):
        fill(agent, entry, str(prompt))
        agent.prompt = with_files(agent, agent.prompt)
    return agent


def with_files(item: Item, prompt: str) -> str:
    """A prompt from the settings, where `{file:…}` stands for that file's text. In a Markdown file it does not."""
    return re.sub(r"\{file:([^}]+)\}", lambda match: _included(item, match[1]), prompt)


def restricted(items: Iterable[Item], action: str, settings: list[Path]) -> Iterator[Item]:
    """A skill or an agent that the last matching rule for `action` denies, or asks about, would be free elsewhere."""
    found: list[Rule] | None = None
    for item in items:
        with problems.recorded_on(item):
            found = [rule for path in settings for rule in rules(documents.load(path))] if found is None else found
            name = _own_name(item)
            matching = [r for r in found if fnmatchcase(action, r.action) and wildcards.matches(r.resource, name)]
            is_offered = not (isinstance(item, Agent) and item.is_manual)
            if is_offered and matching and matching[-1].effect != "allow":
                rule = matching[-1]
                item.gains.append(f"it could be started without your rule to {rule.effect} {action}({rule.resource})")
        yield item


def _own_name(item: Item) -> str:
    """OpenCode knows a skill by the name in its file, not by its folder's."""
    fields = frontmatter.parse(documents.read_text(item.path), item.path)[0] if item.kind == "skill" else {}
    return frontmatter.text(fields, "name") or item.name


def text(
    agent: Agent, settings: Json, notes: list[str], coming: Iterable[Rule] = (), built_in: Iterable[Rule] = ()
) -> str:
    """Only keys that it knows: a bad value stops it from starting, and an unknown key is sent to the provider.

    `coming` are rules that the settings are about to get, and `built_in` those that hold where no other does.
    """
    mode = "primary" if agent.is_manual else "all" if agent.is_selectable else "subagent"
    fields: Json = {"description": agent.summary, "mode": mode}
    if _has_model(settings, agent.model):
        fields["model"] = agent.model
    else:
        agent.note_model(notes)
    if "other" in agent.abilities:
        fields["permission"] = dict.fromkeys(TOOLBOX.denied(agent), "deny") or None
    else:
        # An agent's rules beat the user's own, so a bare "allow" could approve what the user wants to be asked about.
        granted = _granted(TOOLBOX.allowed(agent, notes), [*built_in, *rules(settings), *coming])
        fields["permission"] = {"*": "deny"} | {tool: e if len(e) > 1 else e["*"] for tool, e in granted.items()}
    return frontmatter.dump(fields, agent.prompt)


def repeats_patterns(agent: Agent, rules: list[Rule]) -> bool:
    """Whether `text` would copy patterns or tools' names from these rules."""
    tools = [] if "other" in agent.abilities else TOOLBOX.allowed(agent, [])
    return any(len(effects) > 1 or tool not in tools for tool, effects in _granted(tools, rules).items())


def _granted(tools: list[str], rules: list[Rule]) -> dict[str, dict[str, str]]:
    """After a grant of all of a server's tools come the rules about some of them."""
    limited = [rule.action for rule in rules if rule.effect != "allow"]
    narrower = [action for action in limited if any(wildcards.covers(tool, action) for tool in tools)]
    return {tool: _effects(rules, tool) for tool in (*tools, *narrower)}


def _by_pattern(value: Any) -> Any:
    return {"*": value} if isinstance(value, str) else value


def _effects(rules: list[Rule], tool: str) -> dict[str, str]:
    """What happens when a tool is used, by the pattern of what it is used on."""
    effects = {"*": "allow"}
    for action, resource, effect in rules:
        if fnmatchcase(tool, action):
            effects = {} if resource == "*" else {key: value for key, value in effects.items() if key != resource}
            effects[resource] = effect
    return effects


def _has_model(settings: Json, model: str) -> bool:
    """Whether the settings name it. Which other providers the user has signed in to is not h2go's to read."""
    provider, _, name = model.partition("/")
    try:
        return bool(name) and (
            model in (settings.get("model"), settings.get("small_model"))
            or name in settings["provider"][provider]["models"]
        )
    except (KeyError, TypeError):
        return False


def _included(item: Item, name: str) -> str:
    """A prompt is often in a file of its own. Any other file could be a secret."""
    path = files.inside(item.path.parent, name)
    if path is None:
        raise Unsupported(f"its prompt includes {name}, which is missing or outside the folder of its settings")
    if path.suffix not in (".md", ".txt"):
        raise Unsupported(f"its prompt includes {name}, which may be a secret; only .md and .txt files are copied in")
    item.origins.append(path)
    return documents.read_text(path).strip()
