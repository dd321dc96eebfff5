"""The plugins that `enabledPlugins` names, found through the records in the `plugins` folder."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from h2go_claude import paths
from h2go_claude.config import hooks, policy, rules, settings
from h2go_core.config.kinds.hooks import switched_off
from h2go_core.config.kinds.plugins import Loader
from h2go_core.config.model import Hook, Layer, Plugin, Server
from h2go_core.config.syntax import documents
from h2go_core.environment import Environment
from h2go_core.files import git


def read(environment: Environment, layer: Layer, loader: Loader, disabled: Callable[[], set[str]]) -> Iterator[Plugin]:
    """`disabled` gives the names of the servers that are switched off."""
    path = settings.file(environment, layer)
    folder = environment.path("CLAUDE_CODE_PLUGIN_CACHE_DIR") or paths.root(environment) / "plugins"
    for id, is_on in documents.load(path, "enabledPlugins").items():
        name, _, marketplace = id.rpartition("@") if "@" in id else (id, "", "")
        enabled = bool(is_on and settings.value(environment, layer, "enabledPlugins", id))
        data = folder / "data" / re.sub(r"[^A-Za-z0-9_-]", "-", id)
        plugin = loader.load(name, path, enabled, _root(folder, id, layer), data, _listing(folder, marketplace, name))
        for item in (*plugin.items.get("server", ()), *plugin.items.get("hook", ())):
            if isinstance(item, Server):
                item.enabled = item.enabled and f"plugin:{name}:{item.name}" not in disabled()
                item.enabled = item.enabled and not policy.is_exclusive(environment)
                rules.limit(item, f"plugin_{name}_{item.name}", settings.in_force(environment, layer))
            elif isinstance(item, Hook):
                switched_off([item], hooks.are_off(environment, layer))
        yield plugin


def _root(folder: Path, id: str, layer: Layer) -> Path | None:
    """Each scope and project may have a version of its own."""
    here = {str(layer.directory), str(git.root(layer.directory))}
    installs = documents.objects(documents.load(folder / "installed_plugins.json", "plugins").get(id))
    installs.sort(key=lambda each: (each.get("projectPath") not in here, each.get("scope") != "user"))
    return next((Path(path) for each in installs for path in documents.strings(each.get("installPath"))), None)


def _listing(folder: Path, marketplace: str, name: str) -> dict[str, Any] | None:
    known = documents.load(folder / "known_marketplaces.json", marketplace)
    if not (locations := documents.strings(known.get("installLocation"))):
        return None
    listed = documents.load(Path(locations[0], ".claude-plugin", "marketplace.json")).get("plugins")
    return next((entry for entry in documents.objects(listed) if entry.get("name") == name), None)
