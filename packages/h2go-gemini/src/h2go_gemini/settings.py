"""What Gemini CLI's settings say of how long it keeps a session."""

import re
from pathlib import Path

from h2go_core.harness import settings

_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "m": 30}


def retention(home: Path) -> float | None:
    """In days. On every start it deletes the project's sessions that are older."""
    chosen = settings.table(settings.read(home / "settings.json"), "general", "sessionRetention")
    age = re.fullmatch(r"(\d{1,6})([hdwm])", str(chosen.get("maxAge", "30d")))
    return int(age[1]) * _DAYS[age[2]] if age and chosen.get("enabled", True) else None
