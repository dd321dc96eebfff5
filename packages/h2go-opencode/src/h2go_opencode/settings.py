"""The little of a user's configuration that sessions depend on: the model and the names of MCP servers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import DecodeError, json

from h2go_core.environment import Environment
from h2go_core.model import Json
from h2go_opencode import paths


class Settings:
    """As OpenCode sees them in one folder. A file that it could not read either counts as absent."""

    def __init__(self, environment: Environment, directory: str) -> None:
        self.environment, self.directory = environment, directory

    def value(self, key: str) -> Any:
        return next((layer[key] for layer in reversed(self._layers) if key in layer), None)

    def names(self, *keys: str) -> list[str]:
        """The keys of the object at this path, in all files."""
        found: Json = {}
        for value in self._layers:
            for key in keys:
                value = inner if isinstance(inner := value.get(key), dict) else {}
            found |= value
        return list(found)

    @cached_property
    def servers(self) -> list[str]:
        return [name for name in self.names("mcp") + self.names("mcp", "servers") if name != "servers"]

    def expand(self, text: str) -> str:
        return re.sub(r"\{env:([^}]+)\}", lambda match: self.environment.variables.get(match[1], ""), text)

    @cached_property
    def _layers(self) -> list[Json]:
        texts = []
        for path in self._files():
            with suppress(OSError, ValueError):
                if path.is_file():
                    texts.append(path.read_text("utf-8-sig"))
        texts.append(self.environment.variables.get("OPENCODE_CONFIG_CONTENT") or "{}")
        return [layer for text in texts if isinstance(layer := _parse(text), dict)]

    def _files(self) -> Iterator[Path]:
        """Weakest first."""
        environment, names = self.environment, ("opencode.json", "opencode.jsonc")
        yield from (paths.config_folder(environment) / name for name in ("config.json", *names))
        yield from filter(None, [environment.path("OPENCODE_CONFIG")])
        upwards = []
        if self.directory and not environment.variables.get("OPENCODE_DISABLE_PROJECT_CONFIG"):
            for folder in (Path(self.directory), *Path(self.directory).parents):
                upwards.append(folder)
                with suppress(OSError, ValueError):
                    if (folder / ".git").exists():
                        break
        own = [folder / ".opencode" for folder in (*upwards, environment.home)]
        for place in (*reversed(upwards), *own, environment.path("OPENCODE_CONFIG_DIR")):
            yield from (place / name for name in names if place)


def _parse(text: str) -> object:
    with suppress(DecodeError, RecursionError):
        return json.decode(text)
    from h2go_core.config import jsonc

    with suppress(ValueError, RecursionError):
        return jsonc.loads(text)
    return None
