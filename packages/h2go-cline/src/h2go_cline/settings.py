"""The provider and model that the user last chose in Cline."""

from pathlib import Path

from h2go_cline import paths
from h2go_core.environment import Environment
from h2go_core.harness import budgets, settings
from h2go_core.model import Json


def provider(environment: Environment, location: Path | None) -> Json:
    """Empty if there is none."""
    saved = settings.read(paths.providers(environment, location))
    return settings.table(saved, "providers", str(saved.get("lastUsedProvider")), "settings")


def budget(environment: Environment, location: Path | None, directory: str) -> int:
    chosen = provider(environment, location)
    return budgets.for_model(chosen.get("model"), [chosen.get("contextWindow")], chosen.get("maxTokens"))
