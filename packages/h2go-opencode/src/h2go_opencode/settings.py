"""The little of a user's configuration that sessions depend on: the model and the names of MCP servers."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from h2go_core.environment import Environment
from h2go_core.files import git
from h2go_core.harness import settings
from h2go_core.model import Json
from h2go_opencode import paths

NAMES = ("opencode.json", "opencode.jsonc")


def user_folders(environment: Environment) -> list[Path]:
    """The main one comes first."""
    extra = (environment.home / ".opencode", environment.path("OPENCODE_CONFIG_DIR"))
    return [paths.config_folder(environment), *filter(None, extra)]


def files(environment: Environment, upwards: list[Path]) -> Iterator[tuple[str, Path]]:
    """Each settings file with its scope, weakest first. `upwards` is a project's folder and those above it."""
    main, *extra = user_folders(environment)
    yield from (("user", main / name) for name in ("config.json", *NAMES))
    if named := environment.path("OPENCODE_CONFIG"):
        yield "user", named
    for folder in (*reversed(upwards), *(each / ".opencode" for each in upwards)):
        yield from (("project", folder / name) for name in NAMES)
    yield from (("user", folder / name) for folder in extra for name in NAMES)


class Settings:
    """As OpenCode sees them in one folder. A file that it could not read either counts as absent."""

    def __init__(self, environment: Environment, directory: str) -> None:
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
        inline = self.environment.variables.get("OPENCODE_CONFIG_CONTENT") or "{}"
        has_project = self.directory and not self.environment.variables.get("OPENCODE_DISABLE_PROJECT_CONFIG")
        found = files(self.environment, git.up_to_root(Path(self.directory)) if has_project else [])
        return [*(settings.read(path) for _, path in found), settings.parse(inline)]
