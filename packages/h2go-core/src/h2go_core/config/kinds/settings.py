"""Settings for whole sessions. None is copied, but each is named, so that no limit stays behind in silence."""

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from h2go_core.config.model import Setting
from h2go_core.config.syntax import documents
from h2go_core.text.secrets import mask

_EACH_ITS_OWN = ("$*", "model", "theme", "tui")


def read(path: Path, passed: Collection[str], tables: Collection[str] = ()) -> Iterator[Setting]:
    """All keys of a file, and of its `tables`, so that a limit which h2go does not know is named too.

    `passed` has wildcards for those that are read as other items, or that only choose a model or a look.
    """
    for key, value in documents.load(path).items():
        for name in [f"{key}.{inner}" for inner in value] if key in tables and isinstance(value, dict) else [key]:
            if not any(fnmatchcase(name, wildcard) for wildcard in (*_EACH_ITS_OWN, *passed)):
                yield Setting(name=mask(name), path=path)
