"""The installed `opencode`, which is asked only what no file can tell."""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_core import files, jsonl
from h2go_core.errors import StoreError
from h2go_core.model import Json
from h2go_opencode.paths import Installation

TIMEOUT = 120
"""Seconds."""


class Program:
    def __init__(self, environment: Installation, database: Path) -> None:
        self.environment, self.product, self.database = environment, environment.product, database

    @cached_property
    def version(self) -> int | None:
        """1 or 2; None if it is not installed."""
        if not self._path:
            return None
        if 2 not in self.product.releases:
            return 1
        found = None
        with suppress(OSError):  # Reading npm's package.json saves the second that 1.x takes to start.
            package = (Path(self._path).resolve().parent.parent / "package.json").read_text("utf-8", "replace")
            if re.search(r'"name":\s*"@?opencode', package):
                found = re.search(r'"version":\s*"(\d+)\.', package)
        found = found or re.search(r"(\d+)\.\d+\.\d+", self._run(self._path, "--version")[0])
        return 2 if found and int(found[1]) >= 2 else 1

    def create_database(self) -> str:
        """OpenCode refuses to start on tables that it did not make itself. Returns its complaint, if any."""
        if not self._path:
            name, title = self.product.name, self.product.title
            raise StoreError(
                f"There is no {title} database at {self.database}, and no `{name}` on PATH to create it. "
                f"Install {title}, or name the database with {name.upper()}_DB."
            )
        files.make_folder(self.database.parent)
        # Without --standalone, 2.x would leave its background service running.
        return self._run(self._path, "session", "list", *(["--standalone"] if self.version == 2 else []))[1]

    def models(self) -> list[str]:
        """Each `provider/model` that 1.x can use."""
        return re.findall(r"(?m)^\S+/\S+", self._run(self._path, "models")[0]) if self._path else []

    def running(self) -> list[tuple[float, str]]:
        """When each running OpenCode started, and the id that it was started on, if any."""
        from h2go_core.processes import folders

        found = []
        for process, command in folders.running(self.product.name):
            session = re.search(r" (?:-s|--session)[ =](\S+)", " ".join(command))
            found.append((process.started, session[1] if session else ""))
        return found

    @cached_property
    def _path(self) -> str | None:
        return self.environment.program(self.product.name, self.product.name)

    def _run(self, *command: str) -> tuple[str, str]:
        from h2go_core.processes import programs

        variables = {
            **self.environment.variables,
            self.product.variable("DB"): str(self.database.absolute()),
            self.product.variable("DISABLE_AUTOUPDATE"): "1",
            self.product.variable("DISABLE_MODELS_FETCH"): "1",
            self.product.variable("DISABLE_PROJECT_CONFIG"): "1",
            "PWD": str(self.environment.home),
        }
        # Not in the project's folder, where it would run the project's plugins.
        done = programs.run(command, variables, self.environment.home, timeout=TIMEOUT)
        return done.output.decode(errors="replace"), done.errors.decode(errors="replace")


def without_questions(environment: Installation) -> dict[str, str]:
    """What to add to the environment of `opencode run` 1.x, which hangs when the agent asks its user a question."""
    try:
        rules = jsonl.decode(Decoder(Json), environment.own("PERMISSION") or "{}")
    except DecodeError:
        return {}
    return {environment.product.variable("PERMISSION"): jsonl.encode(rules | {"question": "deny"}).decode()}
