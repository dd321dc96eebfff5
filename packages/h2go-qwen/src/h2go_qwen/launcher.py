"""Running Qwen Code under `h2go run`."""

from h2go_core.relay import Launch, Launcher
from h2go_qwen import paths
from h2go_qwen.store import running


class QwenLauncher(Launcher):
    unattended = ("--output-format=stream-json",)
    prompt_option = "--prompt-interactive"
    id_option = "--session-id"
    settle = 4.0  # It stores each failed try. Its pauses grow past this after a few.

    def session(self, launch: Launch) -> str | None:
        sessions = {pid: id for id, pid in running.open_sessions(paths.home(self.harness.environment)).items()}
        return sessions.get(launch.nearest(sessions) or 0)
