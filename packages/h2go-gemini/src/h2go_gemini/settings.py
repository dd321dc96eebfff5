"""What Gemini CLI's settings say of old sessions and of policies."""

import re
from pathlib import Path

from h2go_core.environment import Environment
from h2go_core.harness import settings

POLICIES = Path(__file__).with_name("policies")
_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "m": 30}
_SYSTEM = {"darwin": "/Library/Application Support/GeminiCli", "win32": "C:/ProgramData/gemini-cli"}


def retention(home: Path) -> float | None:
    """In days. On every start it deletes the project's sessions that are older."""
    chosen = settings.table(settings.read(home / "settings.json"), "general", "sessionRetention")
    age = re.fullmatch(r"(\d{1,6})([hdwm])", str(chosen.get("maxAge", "30d")))
    return int(age[1]) * _DAYS[age[2]] if age and chosen.get("enabled", True) else None


def unattended_policies(environment: Environment, home: Path, directory: str) -> list[str]:
    """The options that keep it from approving its own plan. They name the user's rules too, or those would not load."""
    system = Path(_SYSTEM.get(environment.platform, "/etc/gemini-cli"))
    layers = (
        environment.path("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system / "system-defaults.json",
        home / "settings.json",
        Path(directory, ".gemini", "settings.json"),
        environment.path("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or system / "settings.json",
    )
    lists = (settings.read(path).get("policyPaths") for path in layers)
    own = [path for paths in lists if isinstance(paths, list) for path in paths] or [home / "policies"]
    return [f"--policy={path}" for path in (*own, POLICIES / "unattended.toml")]
