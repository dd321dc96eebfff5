"""Short ways to set up and look at config in tests."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from h2go_core.config import Config, inventory
from h2go_core.config.model import Item, Kind, Layer, Scope

NOWHERE = Path("nowhere")
"""The `path` of an item that no file holds."""


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def by_name(config: Config, kind: Kind, scope: Scope = "project") -> dict[str, Item]:
    """What a harness has in the working folder."""
    return {item.name: item for item in inventory.items(config, Layer(scope, Path.cwd()), [kind])}


def written(config: Config, item: Item, scope: Scope = "project") -> Any:
    """The entry, or the text of the first file, that a harness would be given."""
    value = config.write(item, Layer(scope, Path.cwd()), [])[0].value
    return value.decode() if isinstance(value, bytes) else value
