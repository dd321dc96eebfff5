"""The `prefix_rule` calls in `rules/*.rules`. Of those that match a command, the strictest wins."""

import ast
import json
import shlex
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

from h2go_core.config import problems
from h2go_core.config.edits import Edit, Line
from h2go_core.config.kinds import markdown, permissions, wildcards
from h2go_core.config.model import Effect, Permission, Unsupported
from h2go_core.config.syntax import documents
from h2go_core.errors import FormatError

_DECISIONS: dict[Effect, str] = {"deny": "forbidden", "ask": "prompt"}
_MOST_ALTERNATIVES = 200


def read(folder: Path) -> Iterator[Permission]:
    for _, path in markdown.files(folder, ".rules"):
        if path.parent == folder:
            yield from problems.or_broken(Permission, path, _file)


def write(rule: Permission, folder: Path, notes: list[str]) -> list[Edit]:
    if rule.server:
        raise Unsupported(f"Codex keeps it in the server's entry; copy the server {rule.server}, with --overwrite")
    if rule.tool != "shell" or rule.pattern == "*":
        raise Unsupported("Codex's rules cover only commands that they name")
    start = rule.pattern.removesuffix(" *")
    if not wildcards.is_literal(start) or set(start) & set("|&;<>$`(){}~\\") or "=" in start.partition(" ")[0]:
        raise Unsupported("Codex matches only the first whole words of a plain command")
    try:
        words = shlex.split(start)
    except ValueError:
        words = []
    if not words:
        raise Unsupported("it is not a whole command")
    if start == rule.pattern:
        notes.append("in Codex it also holds when more words follow")
    notes.append("Codex does not apply it to a command line with a redirection, a variable or a wildcard")
    line = f'prefix_rule(pattern = {json.dumps(words, ensure_ascii=False)}, decision = "{_DECISIONS[rule.effect]}")'
    return [Edit(folder / "h2go.rules", Line(line), line)]


def _file(path: Path) -> Iterator[Permission]:
    """Starlark is near enough to Python to be parsed as that. Nothing is run."""
    try:
        statements = ast.parse(documents.read_text(path)).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        where = f", line {error.lineno}" if isinstance(error, SyntaxError) else ""
        raise FormatError(f"Cannot parse {path}{where}. Correct it and try again.") from None
    allowed = 0
    for statement in statements:
        try:
            rules = _rules(statement, path)
        except (ValueError, TypeError, LookupError):
            problem = "it is not a prefix_rule of plain words"
            rules = [permissions.foreign("line", f"{statement.lineno} of {path.name}", path, problem)]
        allowed += not rules
        yield from rules
    yield from permissions.allowed(allowed, path)


def _rules(statement: ast.stmt, path: Path) -> list[Permission]:
    """One for each choice among a pattern's alternatives, and none for an allow rule."""
    match statement:
        case ast.Expr(ast.Call(ast.Name("prefix_rule"), arguments, keywords)):
            fields = dict(zip(("pattern", "decision"), map(ast.literal_eval, arguments), strict=False))
            fields |= {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
        case _:
            raise ValueError
    if fields.get("decision", "allow") == "allow":
        return []
    effect = {decision: effect for effect, decision in _DECISIONS.items()}[fields["decision"]]
    choices = product(*(word if isinstance(word, list) else [word] for word in fields["pattern"]))
    commands = [shlex.join(words) for words in islice(choices, _MOST_ALTERNATIVES + 1)]
    if not 0 < len(commands) <= _MOST_ALTERNATIVES or not all(commands) or not wildcards.is_literal("".join(commands)):
        raise ValueError
    return [permissions.rule(effect, "shell", f"{command} *", path) for command in commands]
