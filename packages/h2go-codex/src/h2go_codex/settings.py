"""The little of Codex's config that a new thread depends on."""

from pathlib import Path

from msgspec import Struct

from h2go_codex import paths
from h2go_core.environment import Environment
from h2go_core.errors import FormatError

STOCK_PROVIDER = "openai"


class Settings(Struct):
    provider: str
    """Codex hides the threads of any other provider, and cannot resume those of one that is not configured."""
    databases: Path


def load(home: Path, environment: Environment) -> Settings:
    path, config = paths.config_file(home), {}
    if path.exists():
        import tomllib

        try:
            config = tomllib.loads(path.read_bytes().decode("utf-8-sig"))
        except (OSError, ValueError, RecursionError) as error:
            raise FormatError(f"Cannot read {path}, which names Codex's model provider: {error}. Fix it.") from None
    provider = config.get("model_provider", STOCK_PROVIDER)
    match config:
        case {"profile": str(name), "profiles": dict(profiles)} if isinstance(profiles.get(name), dict):
            provider = profiles[name].get("model_provider", provider)
    if not isinstance(provider, str):
        raise FormatError(f"model_provider in {path} is not a string. Fix it.")
    databases = environment.path("CODEX_SQLITE_HOME") or home
    if isinstance(place := config.get("sqlite_home"), str):
        databases = environment.home / place[2:] if place.startswith("~/") else home / place
    return Settings(provider, databases)
