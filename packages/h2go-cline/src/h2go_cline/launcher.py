"""Running Cline under `h2go run`."""

from contextlib import suppress

import psutil
from msgspec.structs import replace

from h2go_cline import paths
from h2go_cline.prompting import FirstPrompt
from h2go_cline.store import HUB, summary
from h2go_core import Harness
from h2go_core.catalog import describe
from h2go_core.relay import Launch, Launcher

_MODES = {"--act", "--plan", "-p", "--yolo", "-y"}


class ClineLauncher(Launcher):
    tells_only_new = True

    def __init__(self, harness: Harness) -> None:
        super().__init__(harness)
        self._pids: list[int] = []
        """Of the program and what it started, each after its parent."""
        self._prompt: FirstPrompt | None = None

    @property
    def own_server(self) -> tuple[str, ...]:
        """Given a data folder, even its usual one, it keeps out of the hub. It then takes all its files from there."""
        place = self.harness.environment, self.harness.location
        data = paths.data(*place)
        is_whole = all(find(*place).is_relative_to(data) for find in (paths.sessions, paths.index, paths.providers))
        return ("--data-dir", str(data)) if is_whole else ()

    def can_prompt(self, is_unattended: bool) -> bool:
        """It opens a session only in a terminal."""
        return not is_unattended

    def command(self, launch: Launch) -> list[str]:
        if launch.entry and launch.prompt:
            self._prompt = FirstPrompt(paths.home(self.harness.environment) / "plugins", launch)
            launch = replace(launch, prompt="")
        program, *arguments = super().command(launch)
        if not launch.is_unattended:
            return [program, "--tui", *arguments]
        # Unasked, it would take its "yolo" mode, which has fewer tools and pays no heed to a plain answer.
        return [program, *(["--act"] if _MODES.isdisjoint(arguments) else []), *arguments]

    def attend(self, launch: Launch) -> None:
        if launch.is_unattended and not launch.id:  # It may have ended by the time its session is looked for.
            self._note_processes(launch)
        if self._prompt and self._prompt.is_taken:
            self.tidy(launch)

    def tidy(self, launch: Launch) -> None:
        if self._prompt:
            self._prompt.withdraw()
            self._prompt = None

    def session(self, launch: Launch) -> str | None:
        """A session names the process that began it. The hub begins those of every window, so it tells nothing."""
        if not (entries := self.candidates(launch)):
            return None
        began = {entry: summary.founder(entry) for entry in entries}
        if not set(began.values()) & set(self._pids):
            self._note_processes(launch)
        own = (entry for pid in self._pids for entry in entries if began[entry] == pid)
        return next((entry.id for entry in own if describe(self.harness, entry)), None)

    def _note_processes(self, launch: Launch) -> None:
        for process in launch.processes()[:2]:  # npm's launcher and the program. Further down are the agent's commands.
            with suppress(psutil.Error):
                if process.pid not in self._pids and HUB not in process.cmdline():
                    self._pids.append(process.pid)
