"""The little of Codex's config that a new thread depends on."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from h2go_codex import paths
from h2go_core.environment import Environment
from h2go_core.errors import FormatError
from h2go_core.harness import budgets
from h2go_core.harness.settings import table
from h2go_core.model import Json

STOCK_PROVIDER = "openai"


class Settings(Struct):
    provider: str
    """Codex hides the threads of any other provider, and cannot resume those of one that is not configured."""
    databases: Path


def load(home: Path, environment: Environment) -> Settings:
    path = paths.config_file(home)
    config = _read(path)
    provider = _with_profile(config).get("model_provider", STOCK_PROVIDER)
    if not isinstance(provider, str):
        raise FormatError(f"model_provider in {path} is not a string. Fix it.")
    databases = environment.path("CODEX_SQLITE_HOME") or home
    if isinstance(place := config.get("sqlite_home"), str):
        databases = environment.home / place[2:] if place.startswith("~/") else home / place
    return Settings(provider, databases)


def budget(environment: Environment, location: Path | None, directory: str) -> int:
    config: Json = {}
    with suppress(FormatError):  # Installing reports a config that cannot be read.
        config = _with_profile(_read(paths.config_file(paths.home(environment, location))))
        is_trusted, projects = False, table(config, "projects")
        for folder in reversed((Path(directory), *Path(directory).parents)) if directory else ():
            if level := table(projects, str(folder)).get("trust_level"):
                is_trusted = level == "trusted"
            if is_trusted:
                config |= _read(paths.config_file(folder / ".codex"))
    return budgets.for_model(config.get("model"), [config.get("model_context_window")])


def _read(path: Path) -> Json:
    try:
        if not path.exists():
            return {}
        import tomllib

        return tomllib.loads(path.read_bytes().decode("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise FormatError(f"Cannot read {path}, which names Codex's model provider: {error}. Fix it.") from None


def _with_profile(config: Json) -> Json:
    return config | table(config, "profiles", str(config.get("profile")))
