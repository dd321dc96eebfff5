"""Which folder of the store belongs to which project.

Today a folder is named after its project, and has a marker. It used to be named by the SHA-256 of the project's path.
"""

import os
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from h2go_core import files
from h2go_core.environment import Environment
from h2go_core.harness import settings
from h2go_gemini import paths


class Projects:
    def __init__(self, home: Path, environment: Environment) -> None:
        self._home, self._root = home, home / paths.PROJECTS
        self._ignores_case = environment.platform == "win32"
        self._hashes: dict[str, str] = {}

    def directory(self, folder: str) -> str:
        """The project of one of the store's folders; empty if nothing tells."""
        if owner := paths.owner(folder):
            return owner
        name = os.path.basename(folder)
        if name not in self._hashes:
            registered = self._registered()
            known = [os.getcwd(), *registered, *(paths.owner(item.path) for item in files.entries(self._root))]
            by_slug = {slug: path for path, slug in registered.items()}
            self._hashes |= {name: "", **by_slug, **{_hashed(path): path for path in known}}
        return self._hashes[name]

    def claim(self, directory: str) -> Path:
        """The folder in which Gemini CLI will find a new session of this project.

        It copies a project's old folder only into a new one that holds nothing but the marker. Until it has, the
        session goes into the old folder, where it hides none of the user's.
        """
        folder, old = self._own_folder(directory), self._root / _hashed(directory)
        self._hashes.clear()
        is_unused = all(item.name == paths.MARKER for item in files.entries(folder))
        return old if is_unused and old.is_dir() else folder

    def _own_folder(self, directory: str) -> Path:
        """As Gemini CLI chooses it. It adopts a marker, so its registry, which it locks, is left alone."""
        wanted = directory.lower() if self._ignores_case else directory
        registered = self._registered()
        places = (self._root, self._home / "history")
        marked = (item.name for place in places for item in files.entries(place) if paths.owner(item.path) == wanted)
        stem = re.sub(r"[^a-z0-9]+", "-", os.path.basename(wanted).lower()).strip("-") or "project"
        fresh = (f"{stem}-{number}" if number else stem for number in count())
        taken = set(registered.values())
        for names in (
            [registered[wanted]] if wanted in registered else [],
            marked,
            (n for n in fresh if n not in taken),
        ):
            for name in names:
                if all(paths.owner(place / name) in ("", wanted) for place in places) and self._mark(name, wanted):
                    return self._root / name
        raise AssertionError("there is no end of fresh names")

    def _mark(self, name: str, directory: str) -> bool:
        """Whether the folder is now this project's. Another program may claim it at the same moment."""
        folder = self._root / name
        files.make_folder(folder)
        with suppress(FileExistsError), open(folder / paths.MARKER, "xb", 0) as marker:
            marker.write(os.fsencode(directory))
            return True
        return paths.owner(folder) == directory

    def _registered(self) -> dict[str, str]:
        projects = settings.table(settings.read(self._home / "projects.json"), "projects")
        return {path: slug for path, slug in projects.items() if re.fullmatch(r"[a-z0-9-]+", str(slug))}


def _hashed(directory: str) -> str:
    from hashlib import sha256

    return sha256(directory.encode(errors="replace")).hexdigest()
