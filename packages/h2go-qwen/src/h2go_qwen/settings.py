"""What Qwen Code's settings and variables say of the model's window."""

from pathlib import Path

from h2go_core.environment import Environment
from h2go_core.harness import budgets, settings
from h2go_qwen import paths


def budget(environment: Environment, location: Path | None, directory: str) -> int:
    folders = (paths.home(environment, location), Path(directory, ".qwen"))
    found = [settings.read(folder / "settings.json") for folder in folders]
    chosen = settings.table(found[0], "model") | settings.table(found[1], "model")
    name = chosen.get("name") or environment.variables.get("OPENAI_MODEL")
    lists = (models for each in found for models in settings.table(each, "modelProviders").values())
    listed = [
        it for models in lists if isinstance(models, list) for it in models if settings.table(it).get("id") == name
    ]
    windows = [settings.table(model, "generationConfig").get("contextWindowSize") for model in (chosen, *listed)]
    return budgets.for_model(name, windows)
