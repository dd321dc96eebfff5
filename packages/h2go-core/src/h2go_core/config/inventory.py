"""What a harness has: the items in force at one scope, and the rows of a listing."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from h2go_core.config import Config, problems, projects
from h2go_core.config.kinds import memory, stubs
from h2go_core.config.model import (
    BY_EFFECT,
    KINDS,
    Item,
    Kind,
    Layer,
    Plugin,
    Scope,
)
from h2go_core.config.names import key
from h2go_core.errors import H2goError, NotFoundError, PluginError, blame
from h2go_core.harness import Harness


class Row(Struct):
    """It holds none of an item's values, so it can be shown without masking."""

    harness: str
    kind: Kind
    name: str
    scope: Scope
    path: str
    enabled: bool
    plugin: str = ""


def config_of(harness: Harness) -> Config:
    with blame(harness.name):
        config: Config | None = harness.config()
    if config is None:
        raise NotFoundError(f"h2go cannot read or write the config of {harness.title}.")
    return config


def project_folder(config: Config, directory: Path) -> Path | None:
    """The nearest folder up to the git root that has servers or agents, else that root. None in the user's home."""
    folders = projects.folders(directory.resolve(), config.environment)
    kinds: tuple[Kind, ...] = ("server", "agent")
    for folder in folders[:-1]:
        if any(list(config.read(kind, Layer("project", folder))) for kind in kinds):
            return folder
    return folders[-1] if folders else None


def items(config: Config, layer: Layer, kinds: Iterable[Kind] = KINDS) -> list[Item]:
    """What is in force at one scope. Of several with one name the strongest wins, unless it is flawed or a stub."""
    found: dict[object, Item] = {}
    read = (item for kind in kinds if kind in config.kinds for item in _read(config, kind, layer))
    for item in sorted(read, key=lambda item: (bool(item.flaw), stubs.is_stub(item))):
        where = item.path if item.kind in ("instructions", "permission", "hook") else None
        found.setdefault((item.kind, item.name, where, getattr(item, "pattern", ""), getattr(item, "text", "")), item)
    return sorted(found.values(), key=lambda item: KINDS.index(item.kind))


def _read(config: Config, kind: Kind, layer: Layer) -> list[Item]:
    """The harness's own items, then its plugins'. Where a name is taken, the plugin's name is put before it."""
    if kind in BY_EFFECT:
        found = problems.or_broken(BY_EFFECT[kind], layer.directory, lambda _: config.read(kind, layer), "(unreadable)")
    else:
        found = list(config.read(kind, layer))
    if kind == "instructions":
        return [item for item in found if item.path.parent.name != memory.FOLDER]
    if "plugin" not in config.kinds or kind in ("permission", "plugin", "memory", "setting"):
        return found
    taken = set(map(key, found))
    for plugin in _read(config, "plugin", layer):
        for item in plugin.items.get(kind, ()) if isinstance(plugin, Plugin) else ():
            is_taken = kind != "hook" and key(item) in taken
            found.append(replace(item, name=f"{plugin.name}-{item.name}") if is_taken else item)
            taken.add(key(item))
    return found


def inventory(
    harnesses: Iterable[Harness], directory: Path, scope: Scope | None = None, kinds: Sequence[Kind] = KINDS
) -> tuple[list[Row], list[str]]:
    """The rows, and the files and packages that failed. A failure hides nothing else."""
    configs, folders, rows, failures = {}, [], [], []
    for harness in harnesses:
        try:
            config = config_of(harness)
            with blame(harness.name):
                folders.append(_project_or_folder(config, directory))
            configs[harness.name] = config
        except NotFoundError:
            continue
        except PluginError as error:
            failures.append(str(error))
    project = max(filter(None, folders), key=lambda folder: len(folder.parts), default=None)
    for name, config in configs.items():
        scopes = [each for each in config.scopes if scope in (None, each) and (project or each == "user")]
        for each, kind in product(scopes, kinds):
            try:
                with blame(name):
                    for item in items(config, Layer(each, project or directory), [kind]):
                        enabled = item.is_loaded and getattr(item, "enabled", True)
                        rows.append(Row(name, kind, item.name, each, str(item.path), enabled, item.plugin))
                        failures += [item.problem] if item.is_broken else []
            except (H2goError, OSError) as error:
                failures.append(str(error))
    rows.sort(key=lambda row: (KINDS.index(row.kind), row.name.casefold()))
    return rows, list(dict.fromkeys(failures))


def _project_or_folder(config: Config, directory: Path) -> Path | None:
    with suppress(H2goError, OSError):  # Listing the items reports the file that cannot be read.
        return project_folder(config, directory)
    return directory
