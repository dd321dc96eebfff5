"""What Copilot's settings and variables say of the model's window."""

from pathlib import Path

from h2go_copilot import paths
from h2go_core.environment import Environment
from h2go_core.harness import budgets, settings


def budget(environment: Environment, location: Path | None, directory: str) -> int:
    variable, home = environment.variables.get, paths.home(environment, location)
    model = (
        variable("COPILOT_PROVIDER_MODEL_ID")
        or variable("COPILOT_MODEL")
        or settings.read(home / "settings.json").get("model")
        or settings.read(home / "config.json").get("model")  # Where older versions keep it.
    )
    return budgets.for_model(model, [variable("COPILOT_PROVIDER_MAX_PROMPT_TOKENS")])
