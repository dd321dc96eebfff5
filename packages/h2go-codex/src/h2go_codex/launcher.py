"""Running Codex under `h2go run`."""

from pathlib import Path

from h2go_core.errors import RefusedError
from h2go_core.files import git
from h2go_core.relay import Launch, Launcher

_ANY_FOLDER = {"--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", "--yolo", "--trust"}


class CodexLauncher(Launcher):
    unattended = ("exec", "--json")
    holds_files = True
    forgetful = ("--ephemeral",)
    checks_options = True
    # In the shared daemon, nothing tells which thread is this window's, and a turn would outlive the window.
    own_server = ("--no-daemon",)

    def command(self, launch: Launch) -> list[str]:
        if not launch.is_unattended:
            return super().command(launch)
        given, folder = {option.partition("=")[0] for option in launch.options}, Path(launch.directory)
        if not (given & _ANY_FOLDER or git.root(folder)):
            raise RefusedError(
                f"Codex works unattended only in a git repository, and {folder} is in none. "
                'To allow it, name it as "codex --skip-git-repo-check".'
            )
        # `exec` has no daemon and no plan mode, and takes some options, such as --sandbox, only before `resume`.
        mode = ["--sandbox=read-only"] if launch.mode and not given & {"-s", "--sandbox"} else []
        resume = ["resume", launch.entry.id] if launch.entry else []
        return [self.harness.program, *self.unattended, *mode, *launch.options, *resume, "-"]
