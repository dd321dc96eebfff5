"""Where Claude Code's settings are, and what they and its variables say of the model's window and of its memory."""

from pathlib import Path

from h2go_claude import paths
from h2go_core.environment import Environment
from h2go_core.files import git
from h2go_core.harness import budgets, settings
from h2go_core.model import Json


def files(environment: Environment, directory: Path | None) -> dict[str, Path]:
    """The settings file of each scope, weakest first."""
    found = {"user": paths.root(environment) / "settings.json"}
    if directory:
        found |= {"project": directory / ".claude/settings.json", "local": directory / ".claude/settings.local.json"}
    return found


def budget(environment: Environment, directory: str) -> int:
    chosen: Json = {}
    variables: Json = dict(environment.variables)
    for layer in map(settings.read, files(environment, Path(directory) if directory else None).values()):
        chosen |= layer
        variables |= settings.table(layer, "env")
    model = str(variables.get("ANTHROPIC_MODEL") or chosen.get("model") or "sonnet")
    windows = (
        variables.get("CLAUDE_CODE_MAX_CONTEXT_TOKENS"),
        variables.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW") or chosen.get("autoCompactWindow"),
    )
    answer = variables.get("CLAUDE_CODE_MAX_OUTPUT_TOKENS") or budgets.MAX_ANSWER
    return budgets.for_model(variables.get(f"ANTHROPIC_DEFAULT_{model.upper()}_MODEL") or model, windows, answer)


def retention(environment: Environment) -> float:
    """In days. Claude Code clears up every project, so only the user's own settings can be relied on."""
    days = settings.read(files(environment, None)["user"]).get("cleanupPeriodDays")
    return days if type(days) is int and days >= 0 else 30


def has_memory(environment: Environment, directory: str) -> bool:
    """Also true where only the config reader can tell: in a linked work tree, or with a folder of the user's choice."""
    root = git.root(Path(directory)) or Path(directory)
    name = paths.project(str(root), environment)
    layers = (paths.root(environment) / "settings.json", Path(directory, ".claude", "settings.local.json"))
    return (
        any((paths.projects(environment) / name / "memory").glob("*.md"))
        or (root / ".git").is_file()
        or any("autoMemoryDirectory" in settings.read(layer) for layer in layers)
    )


def project_files(environment: Environment, old: str, new: str) -> list[tuple[Path, Path]]:
    """The memory that was the old folder's own."""
    home, projects = main_work_tree(Path(new)), paths.projects(environment)
    source, target = (projects / paths.project(folder, environment) / "memory" for folder in (old, str(home)))
    # If a link to the new folder now stands at the old place, only the name as it was recorded leads to the memory.
    return [(source, target), (projects / paths.slug(old) / "memory", target)]


def main_work_tree(directory: Path) -> Path:
    """All folders and work trees of a repository share one memory."""
    top = git.root(directory)
    common = git.common_folder(top) if top else None
    return common.parent if common and common.name == ".git" else top or directory
