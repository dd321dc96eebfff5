"""The provider and model that the user last chose in Cline."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from h2go_cline import paths
from h2go_core import files, jsonl
from h2go_core.environment import Environment
from h2go_core.harness import budgets, settings
from h2go_core.model import Json

_TWIN = f"{files.DRAFT}providers-"


def provider(environment: Environment, location: Path | None) -> Json:
    """Empty if there is none."""
    saved = settings.read(paths.providers(environment, location))
    return settings.table(saved, "providers", str(saved.get("lastUsedProvider")), "settings")


@contextmanager
def key_as_sign_in(environment: Environment, location: Path | None) -> Iterator[Path]:
    """A private twin of the providers' file, with the chosen one's key under `auth`, where ACP does not pass it over.

    It lies beside the real one, since Cline looks for the user's own models there. It holds no other provider:
    a sign-in that Cline renewed in the twin would be lost.
    """
    real = paths.providers(environment, location)
    saved = settings.read(real)
    name = str(saved.get("lastUsedProvider"))
    entry, chosen = settings.table(saved, "providers", name), provider(environment, location)
    chosen["auth"] = {**settings.table(chosen, "auth"), "apiKey": chosen.get("apiKey")}
    twin = real.with_name(f"{_TWIN}{os.getpid()}-{os.urandom(6).hex()}.json")
    _remove_twins_of_killed_runs(real.parent)
    try:
        with files.publish(twin) as file:
            file.write(jsonl.encode({**saved, "providers": {name: {**entry, "settings": chosen}}}))
        yield twin
    finally:
        twin.unlink(missing_ok=True)


def _remove_twins_of_killed_runs(folder: Path) -> None:
    import psutil

    for twin in folder.glob(f"{_TWIN}*.json"):
        pid = twin.name.removeprefix(_TWIN).partition("-")[0]
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            twin.unlink(missing_ok=True)


def budget(environment: Environment, location: Path | None, directory: str) -> int:
    chosen = provider(environment, location)
    return budgets.for_model(chosen.get("model"), [chosen.get("contextWindow")], chosen.get("maxTokens"))
