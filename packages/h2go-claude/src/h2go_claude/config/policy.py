"""An organisation's managed settings. They are never copied, but decide what of the user's own config counts."""

from pathlib import Path

from h2go_core.config.kinds import wildcards
from h2go_core.config.model import Unsupported
from h2go_core.config.syntax import documents
from h2go_core.environment import Environment
from h2go_core.model import Json

_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}


def _folder(environment: Environment) -> Path:
    usual = _FOLDERS.get(environment.platform, "/etc/claude-code")
    return environment.path("H2GO_CLAUDE_POLICY") or Path(usual)


def files(environment: Environment) -> list[Path]:
    """Those that exist, strongest first."""
    folder = _folder(environment)
    found = [folder / "managed-settings.json", *sorted((folder / "managed-settings.d").glob("[!.]*.json"))]
    return [path for path in reversed(found) if path.is_file()]


def is_on(environment: Environment, switch: str) -> bool:
    values = (documents.load(path).get(switch) for path in files(environment))
    return next((value for value in values if value is not None), None) is True


def require_off(environment: Environment, switch: str) -> None:
    if is_on(environment, switch):
        raise Unsupported(f"Claude Code would ignore it, since your organisation has set {switch}")


def is_exclusive(environment: Environment) -> bool:
    """Whether only the organisation's own servers may start."""
    return (_folder(environment) / "managed-mcp.json").is_file()


def bars_server(environment: Environment, name: str, entry: object) -> bool:
    """Whether Claude Code may not start the server with this entry."""
    if is_exclusive(environment):
        return True
    tables, server = [documents.load(path) for path in files(environment)], entry if isinstance(entry, dict) else {}
    allowed, denied = (
        [rule for table in tables for rule in documents.objects(table.get(key))]
        for key in ("allowedMcpServers", "deniedMcpServers")
    )
    if any(_matches(rule, name, server) for rule in denied):
        return True
    # Once a rule names a command or a URL, a name alone lets no server of that kind through.
    exact = [rule for rule in allowed if ("serverUrl" if "url" in server else "serverCommand") in rule]
    has_list = any(isinstance(table.get("allowedMcpServers"), list) for table in tables)
    return has_list and not any(_matches(rule, name, server) for rule in exact or allowed)


def _matches(rule: Json, name: str, server: Json) -> bool:
    if isinstance(pattern := rule.get("serverUrl"), str):
        return "url" in server and wildcards.matches(pattern, str(server["url"]))
    command = [server.get("command"), *documents.strings(server.get("args"))]
    return rule.get("serverName") == name or rule.get("serverCommand") == command
