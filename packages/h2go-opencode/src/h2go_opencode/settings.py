"""The little of a user's configuration that sessions depend on: the model and the names of MCP servers."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from h2go_core.files import git
from h2go_core.harness import settings
from h2go_core.model import Json
from h2go_opencode.paths import Installation


def user_folders(environment: Installation) -> list[Path]:
    """The main one comes first."""
    named = [Path(name) for name in [environment.own("CONFIG_DIR")] if name]
    return [environment.folder("config"), *(environment.home / name for name in environment.product.folders), *named]


def files(environment: Installation, upwards: list[Path]) -> Iterator[tuple[str, Path]]:
    """Each settings file with its scope, weakest first. `upwards` is a project's folder and those above it."""
    main, *extra = user_folders(environment)
    names, own = environment.product.settings, environment.product.folders[::-1]
    yield from (("user", main / name) for name in ("config.json", *names))
    if named := environment.own("CONFIG"):
        yield "user", Path(named)
    for folder in (*reversed(upwards), *(each / name for each in upwards for name in own)):
        yield from (("project", folder / name) for name in names)
    yield from (("user", folder / name) for folder in extra for name in names)


class Settings:
    """As OpenCode sees them in one folder. A file that it could not read either counts as absent."""

    def __init__(self, environment: Installation, directory: str) -> None:
        self.environment, self.directory = environment, directory

    def value(self, key: str) -> Any:
        return next((layer[key] for layer in reversed(self._layers) if key in layer), None)

    def table(self, *keys: str) -> Json:
        """The object at this path, merged from all files."""
        found: Json = {}
        for layer in self._layers:
            found |= settings.table(layer, *keys)
        return found

    def names(self, *keys: str) -> list[str]:
        return list(self.table(*keys))

    @cached_property
    def servers(self) -> list[str]:
        return [name for name in self.names("mcp") + self.names("mcp", "servers") if name != "servers"]

    def expand(self, text: str) -> str:
        return re.sub(r"\{env:([^}]+)\}", lambda match: self.environment.variables.get(match[1], ""), text)

    @cached_property
    def _layers(self) -> list[Json]:
        inline = self.environment.own("CONFIG_CONTENT") or "{}"
        has_project = self.directory and not self.environment.own("DISABLE_PROJECT_CONFIG")
        found = files(self.environment, git.up_to_root(Path(self.directory)) if has_project else [])
        return [*(settings.read(path) for _, path in found), settings.parse(inline)]
