"""The surroundings in which stores and programs are looked for."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field

RUN_VARIABLE = "H2GO_RUN"
"""Set for an agent that h2go started in a terminal. It names the folder in which to ask for a swap."""
_FOLDERS = {
    "data": (".local/share", "Library/Application Support"),
    "state": (".local/state", "Library/Application Support"),
    "cache": (".cache", "Library/Caches"),
}


def binary_variable(harness: str) -> str:
    return f"H2GO_{harness.upper().replace('-', '_')}_BINARY"


class Environment(Struct, frozen=True):
    """By default, those of this process. Child processes get `variables` too."""

    variables: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    platform: str = sys.platform

    @property
    def home(self) -> Path:
        return self.path("USERPROFILE" if self.platform == "win32" else "HOME") or Path.home()

    @property
    def is_wsl(self) -> bool:
        """Whether this is Linux inside Windows."""
        kernel = os.uname().release if sys.platform == "linux" else ""
        return self.platform == "linux" and ("WSL_DISTRO_NAME" in self.variables or "microsoft" in kernel.lower())

    @property
    def application_data(self) -> Path:
        """The folder in which editors such as VS Code each have one of their own."""
        if self.platform == "win32":
            return self.path("APPDATA") or self.home / "AppData" / "Roaming"
        if self.platform == "darwin":
            return self.home / "Library" / "Application Support"
        return self.path("XDG_CONFIG_HOME") or self.home / ".config"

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
        """The absolute path of a program, given by its path or found on PATH.

        Unlike `shutil.which`, this never looks in the working folder, where a cloned repository could have put one.
        """
        folders = filter(os.path.isabs, self.variables.get("PATH", "").replace('"', "").split(os.pathsep))
        paths = [program] if os.path.dirname(program) else [os.path.join(folder, program) for folder in folders]
        endings = [""]
        if self.platform == "win32":
            known = (self.variables.get("PATHEXT") or ".COM;.EXE;.BAT;.CMD").lower().rstrip(";").split(";")
            endings = [""] if program.lower().endswith(tuple(known)) else known
        found = (path + ending for path in paths for ending in endings)
        return next((os.path.abspath(p) for p in found if os.path.isfile(p) and os.access(p, os.X_OK)), None)

    def program(self, harness: str, command: str) -> str | None:
        """Where a harness's program is: as `H2GO_<HARNESS>_BINARY` says, or else its command on PATH."""
        return self.which(self.chosen_program(harness) or command)

    def chosen_program(self, harness: str) -> str:
        """What that variable says, if anything."""
        chosen = self.variables.get(binary_variable(harness), "")
        return str(self.home / chosen[2:]) if chosen.startswith("~/") else chosen
