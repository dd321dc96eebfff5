"""Running Pi under `h2go run`. While it waits to retry a failed request, its store says that it is working."""

from h2go_core.relay import Launcher
from h2go_pi import paths


class PiLauncher(Launcher):
    unattended = ("--mode", "json")
    id_option = "--session-id"
    package = paths.PACKAGE
