"""Running Claude Code under `h2go run`."""

from h2go_claude import paths
from h2go_claude.store import running
from h2go_core.relay import Launch, Launcher
from h2go_core.relay.launcher import unless_given


class ClaudeLauncher(Launcher):
    unattended = ("--print",)
    forgetful = ("--no-session-persistence",)
    checks_options = True

    def command(self, launch: Launch) -> list[str]:
        command = super().command(launch)
        if launch.is_unattended and not launch.entry:  # It may end before its record of itself has been seen.
            launch.id = self.harness.store.new_id()
            command += unless_given(["--session-id", launch.id], launch.options)
        return command

    def session(self, launch: Launch) -> str | None:
        sessions = {p.pid: p.session_id for p in running.processes(paths.root(self.harness.environment))}
        return sessions.get(launch.nearest(sessions) or 0)
