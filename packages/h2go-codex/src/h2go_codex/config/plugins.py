"""The `[plugins."NAME@MARKETPLACE"]` tables, and each one's folder in `plugins/cache`."""

import re
from collections.abc import Iterator
from pathlib import Path

from h2go_codex import paths
from h2go_codex.config import hooks, mcp
from h2go_core import files
from h2go_core.config import problems
from h2go_core.config.kinds.plugins import Loader
from h2go_core.config.model import Plugin, Server
from h2go_core.config.syntax import documents


def read(folder: Path, home: Path, project: Path) -> Iterator[Plugin]:
    path = paths.config_file(folder)
    are_on = documents.load(paths.config_file(home), "features").get("plugins") is not False
    for id in documents.load(path, "plugins"):
        entry, (name, _, marketplace) = documents.load(path, "plugins", id), id.partition("@")
        versions = [Path(each.path) for each in files.entries(home / "plugins" / "cache" / marketplace / name)]
        root = max(filter(Path.is_dir, versions), key=_age, default=None)
        data = home / "plugins" / "data" / f"{name}-{marketplace}"
        enabled = are_on and entry.get("enabled") is not False
        plugin = Loader(project, hooks.CONTRACT).load(name, path, enabled, root, data)
        for server in (item for item in plugin.items.get("server", ()) if isinstance(item, Server)):
            with problems.recorded_on(server):
                own = documents.load(server.path)
                mcp.limit(server, own.get("mcpServers", own).get(server.name) or {}, server.path)
                mcp.limit(server, documents.table(entry, ["mcp_servers", server.name], path), path)
        yield plugin


def _age(version: Path) -> tuple[bool, list[int]]:
    return version.name == "local", [int(number) for number in re.findall(r"\d+", version.name)]
