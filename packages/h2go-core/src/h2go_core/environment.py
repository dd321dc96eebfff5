"""The surroundings in which stores and programs are looked for."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field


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

    def which(self, program: str) -> str | None:
        import shutil

        return shutil.which(program, path=self.variables.get("PATH", ""))
