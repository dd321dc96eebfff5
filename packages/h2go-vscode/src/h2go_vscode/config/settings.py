"""VS Code's approval settings, hooks, plugins and memory. h2go reads them, and writes none."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from h2go_core.config import problems
from h2go_core.config.kinds import hooks, memory, permissions
from h2go_core.config.kinds import settings as session_settings
from h2go_core.config.kinds.plugins import Loader
from h2go_core.config.model import Hook, Item, Layer, Memory, Permission, Plugin, Server, Setting
from h2go_core.config.syntax import documents
from h2go_core.environment import Environment
from h2go_core.errors import FormatError
from h2go_core.model import Json
from h2go_vscode import workspaces

CONTRACT = hooks.Contract({}, tools="")
"""Its tools have other names and input, and it runs a hook whatever the matcher says."""
_SWITCHES = {
    "SKILL.md": "chat.useAgentSkills",
    "AGENTS.md": "chat.useAgentsMdFile",
    "CLAUDE.md": "chat.useClaudeMdFile",
    "copilot-instructions.md": "github.copilot.chat.codeGeneration.useInstructionFiles",
}
"""The setting that makes it pass over the files of each name."""
_PASSED = ("chat.tools.*.autoApprove", "chat.tools.eligibleForAutoApproval", "chat.pluginLocations")


def read(path: Path) -> Iterator[Setting]:
    """The file has the whole editor's settings, of which only the chat's matter."""
    found = session_settings.read(path, (*_PASSED, *_SWITCHES.values()))
    return (item for item in found if item.name.startswith(("chat.", "github.copilot.chat.")))


def visible(items: Iterable[Item], files: list[Path]) -> Iterator[Item]:
    """The items, less those that the files, strongest first, switch off."""
    values: Json = {}
    for path in files:
        with suppress(FormatError):  # Reading its rules reports it.
            values = documents.load(path) | values
    for item in items:
        if (key := _SWITCHES.get(item.path.name)) and values.get(key) is False:
            item.switch_off(key)
        yield item


def rules(path: Path) -> Iterator[Permission]:
    """It cannot deny, but `false` in these settings makes it ask."""
    allowed = 0
    for key in ("terminal.autoApprove", "edits.autoApprove", "urls.autoApprove", "eligibleForAutoApproval"):
        for pattern, value in documents.load(path, f"chat.tools.{key}").items():
            if (value.get("approve") if isinstance(value, dict) else value) is False:
                yield _question(key, pattern, path)
            else:
                allowed += value is not None
    yield from permissions.allowed(allowed, path)


def limited(server: Server, settings: list[Path]) -> Server:
    with problems.recorded_on(server):
        for path in settings:
            permissions.limit(server, "ask", [rule.pattern for rule in rules(path) if rule.server == server.name], path)
    return server


def read_hooks(folder: Path, project: Path) -> Iterator[Hook]:
    for path in hooks.files(folder):
        yield from hooks.read_file(path, project, CONTRACT)


def plugins(path: Path, home: Path, loader: Loader) -> Iterator[Plugin]:
    for location, enabled in documents.load(path, "chat.pluginLocations").items():
        root = home / location[2:] if location.startswith("~/") else loader.project / location
        yield loader.load(root.name, path, enabled is True, root)


def read_memory(user_folder: Path, layer: Layer, environment: Environment) -> Iterator[Memory]:
    if layer.scope == "user":
        folder = user_folder / "globalStorage" / "github.copilot-chat" / "memory-tool" / "memories"
        yield from memory.read(folder, "it is not one project's")
    elif window := workspaces.find([user_folder], str(layer.directory), environment):
        yield from memory.read(window.chats.parent / "GitHub.copilot-chat" / "memory-tool" / "memories" / "repo")


def _question(key: str, pattern: str, path: Path) -> Permission:
    server, _, tool = pattern.rpartition("/")
    if key == "terminal.autoApprove" and not pattern.startswith("/"):
        return permissions.rule("ask", "shell", f"{pattern} *", path)
    if key == "edits.autoApprove" and "{" not in pattern:
        return permissions.rule("ask", "edit", pattern, path)
    if key == "eligibleForAutoApproval" and server:
        return permissions.rule("ask", "other", tool, path, server)
    return permissions.foreign("ask", pattern, path)
