"""Pi as one object. Everything else in the package is imported on first use."""

from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported
from h2go_pi import paths


class Pi(Harness):
    name = "pi"
    title = "Pi"
    program = "pi"
    short_id = 13  # An id starts with the time.
    config_files = (".pi/mcp.json",)
    instruction_files = paths.INSTRUCTIONS
    location_flags = ("--pi-home",)
    # The file comes first, because its name gives the id. A `!command` gets only the last of these.
    session_variables = ("PI_SESSION_FILE", "PI_SESSION_ID", "PI_CODING_AGENT")

    store = constructed("h2go_pi.store:PiStore", "environment", "location")
    dialect = imported("h2go_pi.tools:DIALECT")
    budget = imported("h2go_pi.settings:budget", "environment", "location")
    decode = imported("h2go_pi.codec.reader:read")
    encode = imported("h2go_pi.codec.writer:write")
    config = imported("h2go_pi.config:PiConfig", "environment")
    launcher = imported("h2go_pi.launcher:PiLauncher", "self")
    messenger = imported("h2go_pi.live:PiMessenger", "self")

    def recognises(self, head: bytes) -> bool:
        first = head.lstrip().partition(b"\n")[0].replace(b'": ', b'":')
        is_header = first.startswith(b'{"type":"session",') and b'"cwd":' in first
        return is_header or (first.startswith(b'{"type":') and b'"parentId":' in first and b'"stopReason":' in head)

    def calling_session(self) -> str | None:
        file = super().calling_session()
        return file and paths.session_id(file)
