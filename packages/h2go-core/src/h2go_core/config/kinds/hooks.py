"""Hooks: commands that a harness runs at an event, in the nested JSON form that several harnesses share.

A hook is copied only where it would get the same input and could block in the same ways. Each harness states what it
offers as a `Contract`, which tests hold against the real program.
"""

import re
import shlex
from collections import Counter
from collections.abc import Container, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from msgspec import Struct

from h2go_core.config import masking, problems
from h2go_core.config.kinds import markdown, servers
from h2go_core.config.model import Hook, Unsupported, left_out
from h2go_core.config.syntax import documents
from h2go_core.errors import FormatError
from h2go_core.model import Json
from h2go_core.text.secrets import mask

TOOL_EVENTS = ("PreToolUse", "PostToolUse")
PROJECT = "CLAUDE_PROJECT_DIR"
SET_PROJECT = f'export {PROJECT}="$(git rev-parse --show-toplevel 2>/dev/null || pwd)"; '
"""Goes before the command in a harness that does not set the variable."""

_FEATURES = {
    "ask": (r"""["']ask\\?["']""", "it may answer 'ask', which {} takes for a yes"),
    "decision": (r"""(?<![\w$])decision\\?["']?\s*:""", "it may block with 'decision', which {} ignores"),
    "failure": (r"", "it blocks the call whenever it fails, and {} would let the call run"),
}
"""What only some harnesses honour: how a hook's code shows that it may rely on it, and what would go wrong."""
_NOT_SHARED = r"""transcript_path|tool_response|tool_result|updatedInput|CLAUDE_ENV_FILE|(?<=["'])continue(?=\\?["'])"""
_KEYS = {"type", "command", "bash", "powershell", "matcher", "timeout", "timeoutSec"}
_CONDITIONS = ("if", "async", "asyncRewake", "once", "args", "shell", "env", "cwd")
_LARGEST_SCRIPT = 2**20


class Contract(Struct, frozen=True):
    events: dict[str, set[str]]
    """The events whose input and ways of blocking are the shared ones, each with the further features it has."""
    tools: str
    """A pattern for the matchers of those tools whose names and input are the shared ones."""

    def check(self, hook: Hook, who: str) -> None:
        if hook.event not in self.events:
            raise Unsupported(f"{who} has no {hook.event} event with the input and effect that others give it")
        tools = hook.matcher.split("|") if hook.event in TOOL_EVENTS else ()
        if other := [tool for tool in tools if not re.fullmatch(self.tools, tool.strip("^$"))]:
            which = "every tool" if other[0] in ("", "*", ".*") else other[0]
            raise Unsupported(f"it watches {which}, and {who} gives a hook other input for that")


def read(events: Json, path: Path, project: Path, contract: Contract, prefix: str = "") -> list[Hook]:
    """The hooks of one file's table of events. `prefix` sets the variables that the harness would."""
    hooks, seen = [], Counter[str]()
    for event, matcher, entry in _entries(events, path):
        command = str(entry.get("bash") or entry.get("command") or "").removeprefix(SET_PROJECT)
        matcher = matcher if event not in ("Stop", "UserPromptSubmit") and matcher not in ("*", ".*") else ""
        name = mask(f"{event}({matcher})" if matcher else event) + f" {_program(command) or entry.get('type', '')}"
        seen[name] += 1
        if seen[name] > 1:
            name += f" {seen[name]}"
        hook = Hook(name=name, path=path, event=event, matcher=matcher, command=prefix + command)
        with problems.recorded_on(hook):
            _fill(hook, entry, project, contract)
        hooks.append(hook)
    return hooks


def read_file(path: Path, project: Path, contract: Contract) -> list[Hook]:
    """The hooks under the `hooks` key of a JSON file."""

    def load(path: Path) -> list[Hook]:
        found = read(documents.load(path, "hooks"), path, project, contract)
        return switched_off(found, documents.load(path).get("disableAllHooks") is True)

    return problems.or_broken(Hook, path, load)


def files(folder: Path) -> Iterator[Path]:
    """The JSON files in a folder's `hooks` subfolder."""
    return (path for _, path in markdown.files(folder / "hooks", ".json"))


def switched_off(hooks: list[Hook], is_off: bool) -> list[Hook]:
    for hook in hooks if is_off else ():
        hook.enabled, hook.problem = False, "it is switched off"
    return hooks


def require(hook: Hook, contract: Contract) -> None:
    """Refuse a hook that would not work in the target as it does in its source."""
    contract.check(hook, "the target")
    if missing := sorted(hook.needs & _FEATURES.keys() - contract.events[hook.event]):
        raise Unsupported(_FEATURES[missing[0]][1].format("the target"))


def group(hook: Hook, **fields: Any) -> Json:
    """An element of an event's list."""
    entry = {"type": "command", "command": hook.command, "timeout": hook.timeout} | fields
    matcher = {"matcher": hook.matcher} if hook.matcher else {}
    return matcher | {"hooks": [{key: value for key, value in entry.items() if value}]}


def _entries(events: Json, path: Path) -> Iterator[tuple[str, str, Json]]:
    """An event's list may hold hooks, or groups of them under one matcher."""
    for event, groups in events.items():
        for outer in _objects(groups, event, path):
            for entry in _objects(outer["hooks"], event, path) if "hooks" in outer else [outer]:
                yield event, str(outer.get("matcher") or ""), entry


def _objects(value: Any, event: str, path: Path) -> list[Json]:
    if not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
        raise FormatError(f"In {path}, the hooks for {event} must be a list of objects. Correct it and try again.")
    return value


def _fill(hook: Hook, entry: Json, project: Path, contract: Contract) -> None:
    if entry.get("type", "command") != "command" or not (entry.get("bash") or entry.get("command")):
        raise Unsupported("it is not a shell command")
    contract.check(hook, "its harness")
    if conditions := [key for key in _CONDITIONS if entry.get(key) and (key, entry[key]) != ("cwd", ".")]:
        raise Unsupported(f"its {conditions[0]} setting has no equivalent elsewhere")
    timeout = entry.get("timeout", entry.get("timeoutSec"))
    hook.timeout = max(1, round(timeout)) if isinstance(timeout, int | float) and 0 < timeout < 2**31 else 0
    hook.notes += left_out(entry, _KEYS)
    scripts = dict(_scripts(hook.command, project))
    is_absolute = (word.startswith(("/", "~", "$HOME", "${HOME}")) or "PLUGIN_ROOT" in word for word in scripts)
    hook.is_local = not all(is_absolute)
    hook.shown = _masked(hook.command, scripts)
    hook.notes += [f"it uses {script}, which stays where it is" for script in scripts.values()]
    texts = ((documents.read_bytes(path) or b"").decode("latin-1") for path in scripts.values())
    code = "\n".join([hook.command, *texts])
    if used := re.search(_NOT_SHARED, code):
        raise Unsupported(f"it uses {used[0]}, which differs from one harness to the next")
    own = contract.events[hook.event]
    used_features = {name for name, (sign, _) in _FEATURES.items() if re.search(sign, code) and (sign or name in own)}
    features = used_features if hook.event == "PreToolUse" else set()
    if ignored := sorted(features - own):
        raise Unsupported(_FEATURES[ignored[0]][1].format("its harness"))
    hook.needs = frozenset(features | ({PROJECT} if PROJECT in code else set()))


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return command.split()


def _program(command: str) -> str:
    """The script or program that a command runs, which names it without showing its arguments."""
    names = [word.rpartition("/")[2] for word in _words(command) if not re.search(r"[=:\s]", word)]
    scripts = [name for name in names if re.fullmatch(r"[\w.-]+\.(?:sh|bash|py|[cm]?js|ts|rb|pl|ps1)", name)]
    return next(iter(scripts or names), "")


def _masked(command: str, scripts: Container[str]) -> str:
    """Each part of a command line is masked as a server's command is. The paths of its scripts show."""
    shown: list[str] = []
    for is_operator, part in groupby(_words(command), lambda word: bool(re.fullmatch(r"[();<>|&]+", word))):
        words = list(part)
        masked = masking.masked_command([servers.SHELL.parse(word) for word in words])
        for word, parts in zip(words, masked, strict=True):
            plain = "".join(each if isinstance(each, str) else f"${each.name}" for each in parts)
            shown.append(word if is_operator or word in scripts else plain)
    return mask(" ".join(shown))


def _scripts(command: str, project: Path) -> Iterator[tuple[str, Path]]:
    """The words of a command that name files, each with its file. What those call in turn is not followed."""
    words = _words(command)
    variables = {PROJECT: str(project), "HOME": "~", "PWD": str(project)}
    variables |= dict(word.split("=", 1) for word in words if "=" in word)
    for before, word in zip(["", *words], words, strict=False):
        name = re.sub(r"\$\{?(\w+)(?::-[^}]*)?\}?", lambda match: variables.get(match[1], match[0]), word)
        try:
            path = project / Path(name.replace("$(git rev-parse --show-toplevel)", ".")).expanduser()
            if ">" not in before and path.is_file() and path.stat().st_size <= _LARGEST_SCRIPT:
                yield word, path
        except (OSError, ValueError, RuntimeError):  # The word is no path.
            continue
