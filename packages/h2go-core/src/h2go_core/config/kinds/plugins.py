"""Plugins: a folder with a manifest, in the layout that several harnesses share. What is in one is ordinary items."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from h2go_core.config import problems
from h2go_core.config.kinds import hooks, servers, skills
from h2go_core.config.model import Agent, Command, Item, Plugin, Skill, Template, Unsupported
from h2go_core.config.syntax import documents
from h2go_core.model import Json

_MANIFESTS = (".claude-plugin", ".codex-plugin", ".plugin", ".github/plugin", ".")
_VARIABLE = r"\$\{(?:CLAUDE_|COPILOT_|CODEX_)?PLUGIN_(ROOT|DATA)\}|\$(?:CLAUDE_|COPILOT_|CODEX_)PLUGIN_(ROOT|DATA)\b"
_NOT_ITEMS = {
    "language servers": ("lspServers", ".lsp.json"),
    "output styles": ("outputStyles", "output-styles"),
    "monitors": ("monitors", "monitors"),
    "apps": ("apps", ".app.json"),
    "settings": ("settings", "settings.json"),
    "programs for PATH": ("bin", "bin"),
}
"""Each with its key in the manifest, and its default place."""


def _nothing(folder: Path) -> Iterable[Any]:
    return ()


class Loader(Struct, frozen=True):
    """How one harness reads what is in a plugin."""

    project: Path
    contract: hooks.Contract
    agents: Callable[[Path], Iterable[Agent]] = _nothing
    commands: Callable[[Path], Iterable[Command]] = _nothing
    skills: Callable[[Path], Iterable[Skill]] = skills.read
    parse: Callable[[Any], Template] = servers.SHELL.parse

    def load(
        self, name: str, path: Path, enabled: bool, root: Path | None, data: Path | None = None, listing: Any = None
    ) -> Plugin:
        """The plugin that the settings in `path` name. `listing` is what its marketplace adds to its manifest."""
        plugin = Plugin(name=name, path=path, enabled=enabled)
        with problems.recorded_on(plugin):
            if not enabled:
                raise Unsupported("it is switched off")
            if root is None or not root.is_dir():
                raise Unsupported("it is not installed on this machine")
            found = (root / folder / "plugin.json" for folder in _MANIFESTS)
            manifest_path = next(filter(Path.is_file, found), path)
            manifest = (listing or {}) | (documents.load(manifest_path) if manifest_path != path else {})
            folder = _Folder(root.resolve(), data, manifest, manifest_path)
            adopted = partial(_adopted, plugin=name, folder=folder)
            plugin.items = {
                "server": list(map(adopted, self._servers(folder))),
                "hook": list(map(adopted, self._hooks(folder))),
                "agent": map(adopted, _files(folder.paths("agents", "agents"), self.agents)),
                "command": map(adopted, _files(folder.paths("commands", "commands"), self.commands)),
                "skill": map(adopted, _files(folder.paths("skills", "skills"), self.skills)),
            }
            if left := [part for part, (key, at) in _NOT_ITEMS.items() if key in manifest or (root / at).exists()]:
                raise Unsupported(f"h2go does not copy its {' or '.join(left)}; its other items are listed one by one")
        return plugin

    def _servers(self, folder: "_Folder") -> Iterator[Item]:
        for path, table in folder.tables("mcpServers", ".mcp.json"):
            for name, entry in table.items():
                server = servers.read(name, entry, path, lambda text: self.parse(folder.fill(servers.scalar(text))))
                if server.transport == "stdio" and folder.fill(str(entry)) != str(entry):
                    server.env = {"CLAUDE_PLUGIN_ROOT": (str(folder.root),)} | server.env
                if server.cwd and isinstance(start := server.cwd[0], str) and start.startswith("."):
                    server.cwd = servers.template(str(folder.root / start), *server.cwd[1:])
                yield server

    def _hooks(self, folder: "_Folder") -> Iterator[Item]:
        for path, table in folder.tables("hooks", "hooks/hooks.json", "hooks.json"):
            yield from hooks.read(table, path, self.project, self.contract, folder.exports)


class _Folder(Struct):
    root: Path
    data: Path | None
    manifest: Json
    manifest_path: Path

    @property
    def exports(self) -> str:
        values = {"CLAUDE_PLUGIN_ROOT": self.root, "PLUGIN_ROOT": self.root, "CLAUDE_PLUGIN_DATA": self.data}
        return f"export {' '.join(f'{name}={shlex.quote(str(at))}' for name, at in values.items() if at)}; "

    def fill(self, text: str) -> str:
        """With the paths in place of the variables that only a plugin has."""
        places = {"ROOT": self.root, "DATA": self.data}
        return re.sub(_VARIABLE, lambda match: str(places[match[1] or match[2]] or match[0]), text)

    def paths(self, key: str, *defaults: str) -> list[Path]:
        named = [self.fill(name) for name in documents.strings(self.manifest.get(key))]
        # Several plugins may share one folder, and then each lists what is its own.
        is_complete = named and (key in ("agents", "commands") or self.manifest.get("strict") is False)
        found = [(self.root / name).resolve() for name in (*(() if is_complete else defaults), *named)]
        if any(not path.is_relative_to(self.root) for path in found):
            raise Unsupported(f"its {key} are outside its folder")
        return list(dict.fromkeys(found))

    def tables(self, key: str, *defaults: str) -> Iterator[tuple[Path, Json]]:
        """From files, with or without the key around them, and from the manifest itself."""
        inline = documents.objects(self.manifest.get(key))
        found = [(path, documents.load(path)) for path in self.paths(key, *defaults)]
        for path, table in (*found, *((self.manifest_path, each) for each in inline)):
            yield path, documents.table(table, [key] if key in table else [], path)


def _files(paths: list[Path], read: Callable[[Path], Iterable[Item]]) -> Iterator[Item]:
    """A path may name a folder of items, or a single one."""
    found: dict[Path, Item] = {}
    for path in paths:
        is_single = os.path.isfile(path) or os.path.isfile(path / "SKILL.md")
        items = read(path.parent if is_single else path)
        found |= {item.path: item for item in items if item.path.is_relative_to(path)}
    yield from found.values()


def _adopted(item: Item, plugin: str, folder: _Folder) -> Item:
    """An item that works outside its plugin."""
    item.plugin = plugin
    if isinstance(item, Command):
        item.literals = frozenset(len(folder.fill(item.prompt[:at])) for at in item.literals)
    if isinstance(item, Command | Skill):
        item.variables = {name: meaning for name, meaning in item.variables.items() if folder.fill(name) == name}
    if isinstance(item, Agent | Command | Skill):
        item.prompt = folder.fill(item.prompt)
    text = repr([getattr(item, field, "") for field in ("prompt", "command", "env", "cwd", "url", "headers")])
    if re.search(r"\$\{user_config\.|PLUGIN_OPTION_", text) or (item.kind != "hook" and re.search(_VARIABLE, text)):
        item.problem = item.problem or "it uses settings or data that only its plugin is given"
    item.notes.append(f"it comes from the plugin {plugin}, whose updates will not reach the copy")
    if repr(str(folder.root))[1:-1] in text:
        item.notes.append(f"it uses files in {folder.root}; copy it again after you update the plugin")
    return item
