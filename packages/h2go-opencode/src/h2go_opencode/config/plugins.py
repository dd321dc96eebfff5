"""OpenCode's plugins, which are also its hooks. They are code for its own API, so they are only listed."""

import re
from collections.abc import Iterator
from pathlib import Path

from h2go_core import files
from h2go_core.config.model import Plugin
from h2go_core.config.syntax import documents
from h2go_core.text.secrets import mask

_PROBLEM = "it is code that only OpenCode and Kilo can run"


def read(settings: list[Path], folders: list[Path]) -> Iterator[Plugin]:
    for path in settings:
        for key in ("plugin", "plugins"):
            entries = documents.load(path).get(key)
            for entry in entries if isinstance(entries, list) else ():
                # A package, alone or with its options.
                for name in documents.strings(entry.get("package") if isinstance(entry, dict) else entry)[:1]:
                    yield Plugin(name=mask(name), path=path, problem=_PROBLEM)
    for folder in (folder / name for folder in folders for name in ("plugins", "plugin")):
        for path in sorted(Path(entry.path) for entry in files.entries(folder)):
            if re.fullmatch(r"\.[cm]?[jt]s", path.suffix):
                yield Plugin(name=path.stem, path=path, problem=_PROBLEM)
