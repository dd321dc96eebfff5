"""Running Copilot CLI under `h2go run`."""

from h2go_core.relay import Launcher


class CopilotLauncher(Launcher):
    unattended = ("--output-format=json",)
    prompt_option = "--interactive"
    holds_files = True
    checks_options = True
