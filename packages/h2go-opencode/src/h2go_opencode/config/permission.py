"""The settings' own permission rules. The last that matches wins, so where a rule goes decides what it does."""

import re
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import takewhile
from pathlib import Path
from typing import Any

from h2go_core.config.edits import Edit, Entry, Pattern, Table
from h2go_core.config.kinds import permissions, wildcards
from h2go_core.config.model import Effect, Permission, Server, Unsupported
from h2go_core.config.syntax import documents
from h2go_core.model import Json
from h2go_opencode.config.agents import TOOLBOX, Rule, rules

_ACTIONS = {grants[0]: action for action, grants in TOOLBOX.tools.items()}
_EFFECTS: dict[str, Effect] = {"deny": "deny", "ask": "ask"}
_STRICTNESS = {"ask": 1, "deny": 2}
_WITH_PATTERNS = ("bash", "read", "edit")
_FREE_TO_ALL = ("bash", "read", "grep", "glob", "webfetch", "websearch")
"""What no built-in agent that has tools is denied."""


def merge(weak: Any, strong: Any) -> Any:
    if isinstance(weak, dict) and isinstance(strong, dict):
        return weak | {key: merge(weak.get(key), value) for key, value in strong.items()}
    return strong


def read(files: list[Path], servers: Iterable[str]) -> Iterator[Permission]:
    """The rules of one scope's files, weakest first."""
    found: list[tuple[Rule, Path]] = []
    for path in files:
        try:
            own = rules(documents.load(path))
        except Unsupported:
            yield permissions.foreign("rules", f"in {path.name}", path, "they are malformed")
            continue
        found += [(rule, path) for rule in own]
        yield from permissions.allowed(sum(rule.effect not in _EFFECTS for rule in own), path)
    names = sorted(servers, key=len, reverse=True)
    order = [rule for rule, _ in found]
    for rule, path in found:
        if rule.effect in _EFFECTS:
            item = _neutral(rule, path, names)
            if _exceptions(rule, order):
                item.problem = "later rules make exceptions to it, and elsewhere it would override them"
            yield item


def limit(server: Server, files: list[Path]) -> None:
    """Give a server what the files, weakest first, say of its tools."""
    effects: dict[str, tuple[str, Path]] = {}
    for path in files:
        for rule in rules(documents.load(path)):
            for tool in wildcards.after(rule.action, f"{permissions.plain_name(server.name)}_"):
                if rule.resource == "*":
                    effects = {other: held for other, held in effects.items() if not wildcards.covers(tool, other)}
                if rule.resource == "*" or rule.effect in _EFFECTS:
                    effects[tool] = rule.effect, path
    exceptions = [tool for tool, (effect, _) in effects.items() if effect != "deny" and wildcards.is_literal(tool)]
    if exceptions and effects.get("*", ("",))[0] == "deny":
        server.only_tools = exceptions
        server.origins += [effects[tool][1] for tool in exceptions]
        del effects["*"]
    for tool, (effect, path) in effects.items():
        if effect in _EFFECTS:
            permissions.limit(server, _EFFECTS[effect], [tool], path)


def write(new: list[Rule], path: Path, files: list[Path], earlier: Iterable[Edit] = ()) -> list[Edit]:
    """Add rules to `path`, the last file of its scope. `files` are all that hold in the project, weakest first.

    `earlier` are the edits that the same run makes first, if the user agrees to them.
    """
    now = {file: documents.load(file) for file in files}
    if not isinstance(now[path].get("permission", {}), dict):
        raise Unsupported(f"the permission setting in {path} is one word for all tools; make it an object first")
    edits = [edit for rule in new for edit in _denials(rule, path, reduce(merge, now.values()))]
    edits += (edit for rule in new for edit in _edits(rule, path, now))
    for before in (now, _edited(now, earlier)):
        after = _edited(before, edits)
        for count in {files.index(path) + 1, len(files)}:
            for old, changed in zip(_orders(before, count), _orders(after, count), strict=True):
                _require_kept(old, changed)
        for changed in _orders(after, files.index(path) + 1):
            if any(rule not in changed or _exceptions(rule, changed) for rule in new):
                raise Unsupported("a later rule in the target's settings would override it")
    return list({edit.slot: edit for edit in edits}.values())[::-1]  # The last edit of a step is made first.


def overrides(agent: Json, wanted: list[Rule]) -> bool:
    """Whether an agent's own rules let through some of what the settings' rules would stop."""
    try:
        own = rules(agent)
    except Unsupported:
        return False
    return any(rule not in own and _is_looser(each, rule) and _overlap(each, rule) for rule in wanted for each in own)


def _neutral(rule: Rule, path: Path, servers: list[str]) -> Permission:
    effect, (action, pattern, _) = _EFFECTS[rule.effect], rule
    tool = TOOLBOX.tools.get(action, ("other",))[0]
    if tool in permissions.ON_PATHS and pattern != "*":
        return permissions.rule(effect, tool, _glob(pattern), path)
    if tool == "shell" or (tool != "other" and pattern == "*"):
        return permissions.rule(effect, tool, pattern, path)
    for server in servers if pattern == "*" else ():
        prefix = permissions.plain_name(server)
        if action == f"{prefix}*" or action.startswith(f"{prefix}_"):
            return permissions.rule(effect, "other", action[len(prefix) + 1 :] or "*", path, server)
    if tool in ("skill", "task"):
        problem = "it is not copied, and what it names is copied only with your consent"
    elif tool == "other":
        problem = "it names neither a tool that other harnesses have nor one server of these settings"
    else:
        problem = f"other harnesses can limit {action} only as a whole"
    return permissions.foreign(effect, action if pattern == "*" else f"{action}({pattern})", path, problem)


def _glob(wildcard: str) -> str:
    """A star here crosses folders."""
    parts = re.sub(r"\*+", "*", re.sub(r"^\$HOME/", "~/", wildcard)).split("/")
    return "/".join("**" if part == "*" else f"**/{part}" if part.startswith("*") else part for part in parts)


def native(item: Permission, project: Path, home: Path, notes: list[str]) -> list[Rule]:
    if re.search(r"\{(?:env|file):", item.pattern):
        raise Unsupported("it holds literal text that the target would expand as a variable")
    if item.server:
        return [Rule(permissions.plain_name(f"{item.server}_{item.pattern}"), "*", item.effect)]
    action = _ACTIONS[item.tool]
    if item.pattern == "*" or item.tool == "shell":
        return [Rule(action, item.pattern, item.effect)]
    if item.tool not in permissions.ON_PATHS:
        raise Unsupported("the target can limit fetching only as a whole")
    notes.append(f"in the target it binds the tools that {item.tool} files, but not commands or searches")
    return [Rule(action, wildcard, item.effect) for wildcard in _wildcards(item.pattern, project, home)]


def _wildcards(glob: str, project: Path, home: Path) -> list[str]:
    """1.x matches the path from the git root, which outside a repository is `/`. So a glob holds under any folder."""
    if re.search(r"[\[{\\]", glob):
        raise Unsupported("the target's patterns have only * and ?")
    if glob.startswith(("/", "~/")):
        path = home / glob[2:] if glob.startswith("~") else Path(glob)
        base = next(base for base in (project, home, Path("/")) if path.is_relative_to(base))
        parts = path.relative_to(base).parts
        if not parts or (base != project and ("*" in parts[0] or project.is_relative_to(base / parts[0]))):
            raise Unsupported("the target matches paths from the project, and this one starts in a folder above it")
        glob = "/".join(parts)
    wildcard = re.sub(r"\*+", "*", glob.removeprefix("**/").replace("**/", "*"))
    starts = [wildcard] if wildcard.startswith("*") else [wildcard, f"*/{wildcard}"]
    is_complete = re.search(r"\*(?:\.\w+)?$", wildcard)  # Otherwise it may name a folder.
    return starts if is_complete else [start + end for end in ("", "/*") for start in starts]


def _edits(rule: Rule, path: Path, settings: dict[Path, Json]) -> Iterator[Edit]:
    keys = ("permission", rule.action)
    own = settings[path].get("permission", {}).get(rule.action)
    if rule.action in _WITH_PATTERNS or isinstance(own, dict):
        for file in list(settings)[: list(settings).index(path)] if own is None else ():
            # In 1.x a table of patterns would take the place of a weaker file's single word.
            table = settings[file].get("permission")
            if isinstance(table, dict) and isinstance(word := table.get(rule.action), str):
                yield Edit(file, Table(keys), word)
        yield Edit(path, Pattern((*keys, rule.resource), was_word=isinstance(own, str)), rule.effect)
    else:
        yield Edit(path, Entry(keys), rule.effect)


def _denials(rule: Rule, path: Path, settings: Json) -> Iterator[Edit]:
    """The settings' rules come after those of the built-in agents, so a question would undo their denials."""
    if rule.effect != "ask" or rule.action in _FREE_TO_ALL:
        return
    if rule.action in TOOLBOX.tools and rule.action != "edit":
        raise Unsupported("in the target it would let built-in agents ask for a tool that they are denied")
    for agent in ("explore", "plan") if rule.action == "edit" else ("explore",):
        own = rules(documents.table(settings, ("agent", agent), path))
        if not any(_covers(other, rule) for other in own):
            keys = ("agent", agent, "permission", rule.action)
            yield Edit(path, Pattern((*keys, rule.resource)) if rule.action == "edit" else Entry(keys), "deny")


def _edited(settings: dict[Path, Json], edits: Iterable[Edit]) -> dict[Path, Json]:
    def put(value: Any, keys: tuple[str, ...], new: str) -> Any:
        table = {"*": value} if isinstance(value, str) else value or {}
        return table | {keys[0]: put(table.get(keys[0]), keys[1:], new)} if keys else new

    settings = dict(settings)
    for edit in edits:
        if edit.path in settings and isinstance(edit.slot, Entry):
            keys = (*edit.slot.keys, "*") if isinstance(edit.slot, Table) else edit.slot.keys
            settings[edit.path] = put(settings[edit.path], keys, edit.value)
    return settings


def _orders(settings: dict[Path, Json], count: int) -> tuple[list[Rule], list[Rule]]:
    """The rules of the first files. 1.x merges those, so a key keeps its first place, and 2.x takes them in turn."""
    files = list(settings.values())[:count]
    return rules(reduce(merge, files)), [rule for each in files for rule in rules(each)]


def _exceptions(rule: Rule, order: list[Rule]) -> set[Rule]:
    """The rules that come after it and let through some of what it stops."""
    later = takewhile(lambda other: other != rule, reversed(order))
    return {other for other in later if _is_looser(other, rule) and _overlap(other, rule)}


def _require_kept(before: list[Rule], after: list[Rule]) -> None:
    present, added = set(after), set(after).difference(before)
    at_risk = before
    if [rule for rule in after if rule not in added] == before:  # Then only an added rule can be a new exception.
        at_risk = [old for old in before if any(_is_looser(new, old) for new in added)]
    for old in (rule for rule in at_risk if rule.effect in _EFFECTS):
        kept = old if old in present else old._replace(effect="deny")
        if kept not in present or _exceptions(kept, after) - _exceptions(old, before):
            raise Unsupported(f"it would loosen the target's own rule to {old.effect} {old.action}")


def _is_looser(rule: Rule, other: Rule) -> bool:
    return _STRICTNESS.get(rule.effect, 0) < _STRICTNESS.get(other.effect, 0)


def _overlap(rule: Rule, other: Rule) -> bool:
    return wildcards.overlap(rule.action, other.action) and wildcards.overlap(rule.resource, other.resource)


def _covers(rule: Rule, other: Rule) -> bool:
    return wildcards.covers(rule.action, other.action) and wildcards.covers(rule.resource, other.resource)
