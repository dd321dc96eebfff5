"""What Pi's settings say of the model."""

from pathlib import Path

from h2go_core.environment import Environment
from h2go_core.harness import budgets, settings
from h2go_pi import paths

Model = tuple[str, str]
"""A provider, and the id of one of its models."""


def default_model(home: Path, directory: str) -> Model | None:
    """None if the user has none, or if the project has its own: that counts only where Pi trusts the folder."""
    own = _model(Path(directory, paths.PROJECT))
    model = _model(home)
    return model if all(model) and not any(own) else None


def budget(environment: Environment, location: Path | None, directory: str) -> int:
    """For the smaller of the two models that Pi may choose."""
    home = paths.home(environment, location)
    user, own = _model(home), _model(Path(directory, paths.PROJECT))
    return min(_budget(home, *user), _budget(home, own[0] or user[0], own[1] or user[1]))


def _model(folder: Path) -> Model:
    found = settings.read(folder / paths.SETTINGS)
    return str(found.get("defaultProvider") or ""), str(found.get("defaultModel") or "")


def _budget(home: Path, provider: str, id: str) -> int:
    entry = settings.table(settings.read(home / "models.json"), "providers", provider)
    models = entry["models"] if isinstance(entry.get("models"), list) else []
    model = next((each for each in map(settings.table, models) if each.get("id") == id), {})
    model |= settings.table(entry, "modelOverrides", id)
    return budgets.for_model(id, [model.get("contextWindow")], model.get("maxTokens"))
