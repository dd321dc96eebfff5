"""An entry under `servers` in mcp.json."""

import os
import re
from pathlib import Path
from typing import Any

from h2go_core.config.edits import Edit, Entry
from h2go_core.config.kinds import servers
from h2go_core.config.kinds.servers import Syntax
from h2go_core.config.model import Server, Unsupported, Variable

SYNTAX = Syntax(rf"\$\{{env:(?P<name>{servers.NAME})\}}|\$\{{[^}}]+\}}", "${env:%s}")
_WORKSPACE = "${workspaceFolder}"


def read(name: str, entry: Any, path: Path, directory: Path) -> Server:
    fields = entry if isinstance(entry, dict) else {}
    env = fields["env"] if isinstance(fields.get("env"), dict) else {}
    inputs: dict[str, str] = {}

    def resolve(reference: str) -> str | Variable:
        if reference == _WORKSPACE:
            # Other harnesses have no variable for it, but start a server there unless it has a folder of its own.
            return "." if fields.get("cwd", _WORKSPACE) == _WORKSPACE else str(directory)
        if reference in ("${userHome}", "${pathSeparator}", "${/}"):
            return Variable("USERPROFILE" if os.name == "nt" else "HOME") if "Home" in reference else os.sep
        if not reference.startswith("${input:"):
            raise Unsupported(f"it uses {reference.partition(':')[0].strip('${}')}, a variable that only VS Code has")
        # With the server's name in it, so that no variable that is set for another purpose gets sent.
        made_up = re.sub(r"[^A-Z0-9]+", "_", f"MCP_{name}_{reference[8:-1]}".upper())
        keys = [key for key, value in env.items() if value == reference and re.fullmatch(servers.NAME, key)]
        return Variable(inputs.setdefault(reference, keys[0] if keys else made_up))

    server = servers.read(name, entry, path, lambda value: SYNTAX.parse(value, resolve))
    if isinstance(cwd := fields.get("cwd"), str) and cwd.startswith(_WORKSPACE) and not server.problem:
        server.cwd = SYNTAX.parse(cwd.removeprefix(_WORKSPACE).lstrip("/\\"), resolve)
    server.notes += [f"set {variable} in your environment: only VS Code asks for it" for variable in inputs.values()]
    return server


def write(server: Server, path: Path, notes: list[str]) -> list[Edit]:
    # It keeps which servers and tools are switched off in its own state, not in the file.
    servers.require(server, enabled=True, all_tools=True)
    values = servers.entry(server, SYNTAX)
    if server.cwd and isinstance(server.cwd[0], str) and not re.match(r"[/\\~]|\w:", values["cwd"]):
        values["cwd"] = f"{_WORKSPACE}/{values['cwd'].removeprefix('./')}".removesuffix("/.")
    return [Edit(path, Entry(("servers", server.name)), values)]
