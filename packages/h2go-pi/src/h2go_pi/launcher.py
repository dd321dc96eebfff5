"""Running Pi under `h2go run`. While it waits to retry a failed request, its store says that it is working."""

import json
from contextlib import suppress

from h2go_core.relay import Launch, Launcher

_EXTENSION = """import { writeFileSync } from "node:fs";
export default (pi) => {
  pi.on("session_start", (_, context) => writeFileSync(PATH, context.sessionManager.getSessionId()));
};
"""


class PiLauncher(Launcher):
    unattended = ("--mode", "json")
    id_option = "--session-id"
    forgetful = ("--no-session",)

    def command(self, launch: Launch) -> list[str]:
        """Pi shows its session in no way, so an extension writes down each one that it enters."""
        program, *arguments = super().command(launch)
        if launch.is_unattended:
            return [program, *arguments]
        extension = launch.folder / "h2go.js"
        extension.write_text(_EXTENSION.replace("PATH", json.dumps(str(launch.folder / "session"))), "utf-8")
        return [program, "--extension", str(extension), *arguments]

    def session(self, launch: Launch) -> str | None:
        with suppress(OSError):
            return (launch.folder / "session").read_text("utf-8")
        return super().session(launch)
