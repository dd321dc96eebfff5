"""The surroundings in which stores and programs are looked for."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field

_FOLDERS = {
    "data": (".local/share", "Library/Application Support"),
    "state": (".local/state", "Library/Application Support"),
    "cache": (".cache", "Library/Caches"),
}


class Environment(Struct, frozen=True):
    """By default, those of this process. Child processes get `variables` too."""

    variables: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    platform: str = sys.platform

    @property
    def home(self) -> Path:
        return self.path("USERPROFILE" if self.platform == "win32" else "HOME") or Path.home()

    def path(self, variable: str) -> Path | None:
        value = self.variables.get(variable)
        return Path(value) if value else None

    def own_folder(self, purpose: str) -> Path:
        """As platformdirs has it. That library sees only this process's environment, and is slow to import."""
        if self.platform == "win32":
            local = self.path("LOCALAPPDATA") or self.home / "AppData" / "Local"
            return local / ("h2go/Cache" if purpose == "cache" else "h2go")
        chosen = self.variables.get(f"XDG_{purpose.upper()}_HOME", "")
        unix, mac = _FOLDERS[purpose]
        return self.home / (chosen if chosen.startswith("/") else mac if self.platform == "darwin" else unix) / "h2go"

    def which(self, program: str) -> str | None:
        import shutil

        return shutil.which(program, path=self.variables.get("PATH", ""))
