"""Where Kilo's config differs from OpenCode's. It also loads the files of its older editor extension."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from h2go_core.config.edits import Edit
from h2go_core.config.kinds import instructions, servers
from h2go_core.config.locations import Location
from h2go_core.config.model import Command, Instructions, Item, Layer, Server, Unsupported
from h2go_core.config.syntax import documents
from h2go_core.files import entries
from h2go_opencode.config import OpenCodeConfig, agents
from h2go_opencode.paths import KILO

_REFERENCE = re.compile(r"(?m)^(?!\s*//).*\{env:[^}]+\}")
"""For one of these outside a comment, Kilo passes over a project's whole settings file."""
_STARTED = ".bash-permission-migrated"
"""Kilo leaves this in its config folder at its first start."""


class KiloConfig(OpenCodeConfig):
    product = KILO
    built_in_agents = OpenCodeConfig.built_in_agents | {"code", "ask", "debug", "orchestrator"}
    built_in_rules = (agents.Rule("bash", "*", "ask"),)

    def locations(self, layer: Layer) -> Iterator[Location]:
        yield from super().locations(layer)
        for folder in self._extension_folders(layer):
            yield Location("server", folder / "mcp.json", _extension_servers, only="project")
            yield Location("command", folder / "workflows", self._workflows)

    def write(self, item: Item, layer: Layer, notes: list[str]) -> list[Edit]:
        edits = super().write(item, layer, notes)
        if any(edit.path in self._main_files() for edit in edits) and self._is_new():
            raise Unsupported("Kilo would then stop asking before shell commands; start it once first")
        for edit in edits if layer.scope == "project" else ():
            if edit.path.name in self.product.settings and edit.path.is_relative_to(layer.directory):
                if _REFERENCE.search(repr(edit.value)):
                    raise Unsupported("it refers to a variable, which Kilo allows only in your own settings")
                if _REFERENCE.search(documents.read_text(edit.path)):
                    raise Unsupported(f"Kilo passes over {edit.path}, since it refers to a variable")
        return edits

    def gains(self, item: Item, path: Path, layer: Layer) -> Iterator[str]:
        """In the folders that it shares with OpenCode, they are worth a second mention only to those who use it."""
        if os.path.isdir(self.environment.folder("config")) or any(map(path.is_relative_to, self._folders(layer))):
            yield from super().gains(item, path, layer)

    def _runs_skills(self, layer: Layer) -> bool:
        return layer.scope == "user"

    def _loaded_files(self, layer: Layer) -> list[tuple[str, Path]]:
        found = super()._loaded_files(layer)
        return [(at, path) for at, path in found if at == "user" or not _REFERENCE.search(documents.read_text(path))]

    def _default_file(self, layer: Layer) -> Path:
        if layer.scope == "user" and self._is_new():
            return self.environment.home / self.product.folders[0] / self.product.settings[0]
        return super()._default_file(layer)

    def _is_new(self) -> bool:
        """If its first start finds a setting in its config folder, it allows all shell commands, as older ones did."""
        has_started = os.path.exists(self.environment.folder("config") / _STARTED)
        return not (has_started or any(documents.load(path).keys() - {"$schema"} for path in self._main_files()))

    def _main_files(self) -> list[Path]:
        return [self.environment.folder("config") / name for name in ("config.json", *self.product.settings)]

    def _own_files(self, layer: Layer) -> list[Path]:
        return [path for path in self._files(layer) if path.parent != layer.directory or path.stem != "opencode"]

    def _extension_folders(self, layer: Layer) -> list[Path]:
        base = self.environment.home if layer.scope == "user" else layer.directory
        return [base / name for name in self.product.folders]

    def _workflows(self, folder: Path) -> Iterator[Command]:
        return (self._command(path.stem, path) for path in _markdown_in(folder))

    def _instructions(self, layer: Layer) -> Iterator[Instructions]:
        """Its folders of rules need no entry in the settings, and may have one."""
        named = list(super()._instructions(layer))
        yield from named
        rules = [path for folder in self._extension_folders(layer) for path in _markdown_in(folder / "rules")]
        rules += [layer.directory / ".kilocoderules"] if layer.scope == "project" else []
        for path in sorted(set(rules) - {item.path for item in named}):
            for item in instructions.read(path, path.stem.lstrip(".")):
                item.is_main = False
                yield item


def _markdown_in(folder: Path) -> list[Path]:
    return sorted(Path(entry.path) for entry in entries(folder) if entry.name.endswith(".md"))


def _extension_servers(path: Path) -> Iterator[Server]:
    """Nothing is expanded in this file."""
    for name, entry in documents.load(path, "mcpServers").items():
        yield servers.read(name, entry, path, lambda value: servers.template(servers.scalar(value)))
