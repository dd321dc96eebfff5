"""Running Cline under `h2go run`. It drops a prompt that comes with `--id`, and opens a session only in a terminal."""

from h2go_cline import paths
from h2go_cline.store import HUB
from h2go_core.relay import Launch, Launcher

_MODES = {"--act", "--plan", "-p", "--yolo", "-y"}


class ClineLauncher(Launcher):
    prompts_old_session = False
    ignoring = HUB

    @property
    def own_server(self) -> tuple[str, ...]:
        """Given a data folder, even its usual one, it keeps out of the hub. It then takes all its files from there."""
        place = self.harness.environment, self.harness.location
        data = paths.data(*place)
        is_whole = all(find(*place).is_relative_to(data) for find in (paths.sessions, paths.index, paths.providers))
        return ("--data-dir", str(data)) if is_whole else ()

    def command(self, launch: Launch) -> list[str]:
        program, *arguments = super().command(launch)
        if not launch.is_unattended:
            return [program, "--tui", *arguments]
        # Unasked, it would take its "yolo" mode, which has fewer tools and pays no heed to a plain answer.
        return [program, *(["--act"] if _MODES.isdisjoint(arguments) else []), *arguments]
