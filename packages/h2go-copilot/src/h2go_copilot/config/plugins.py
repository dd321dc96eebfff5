"""Plugins that config.json records as installed, and those that load straight from a marketplace in a local folder."""

from collections.abc import Iterator
from pathlib import Path

from h2go_core.config.kinds.plugins import Loader
from h2go_core.config.model import Plugin
from h2go_core.config.syntax import documents

_LISTS = (".github/plugin", ".plugin", ".claude-plugin", ".")


def read(home: Path, settings: list[Path], loader: Loader) -> Iterator[Plugin]:
    """`settings` are those of one scope."""
    state, user = home / "config.json", home / "settings.json"
    records = documents.objects(documents.load(state).get("installedPlugins"))
    installed = {f"{each.get('name')}@{each.get('marketplace') or ''}": each for each in records}
    chosen = {id: (state, each.get("enabled") is not False) for id, each in installed.items() if user in settings}
    for path in settings:
        chosen |= {id: (path, bool(is_on)) for id, is_on in documents.load(path, "enabledPlugins").items()}
    for id, (path, enabled) in chosen.items():
        name, _, marketplace = id.partition("@")
        roots = [*map(Path, documents.strings(installed.get(id, {}).get("cache_path")))]
        roots += (root for file in (path, user) for root in _live(file, marketplace, name))
        yield loader.load(name, path, enabled, next(iter(roots), None))


def _live(settings: Path, marketplace: str, name: str) -> Iterator[Path]:
    source = documents.load(settings, "extraKnownMarketplaces", marketplace, "source")
    for folder in map(Path, documents.strings(source.get("path")) if source.get("source") == "directory" else ()):
        for place in _LISTS:
            for entry in documents.objects(documents.load(folder / place / "marketplace.json").get("plugins")):
                if entry.get("name") == name and isinstance(entry.get("source"), str):
                    yield folder / entry["source"]
