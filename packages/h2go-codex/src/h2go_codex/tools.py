"""Codex's tools. It reads and searches files through the shell, so those kinds keep their neutral names."""

import shlex

from h2go_core.model import Json
from h2go_core.tools import Tool, Vocabulary, todo_text
from h2go_core.tools.dialect import Dialect

# How Codex polls, clips and sandboxes a command. That means nothing elsewhere, and stays in the call's own input.
_PLUMBING = frozenset({
    "yield_time_ms", "max_output_tokens", "tty", "login", "shell", "type", "env", "user",
    "sandbox_permissions", "additional_permissions", "with_escalated_permissions", "prefix_rule",
})  # fmt: skip
_SCRIPT_FLAGS = ("-lc", "-c", "-Command", "/c")
_SHELLS = ("sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell", "cmd")


def command_line(words: list[str]) -> str:
    """The script that `bash -lc` was given, or else the words as a shell would need them."""
    program = words[0].replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
    if len(words) > 2 and words[-2] in _SCRIPT_FLAGS and program in _SHELLS:
        return words[-1]
    return shlex.join(words)


def _shell(given: Json) -> Json:
    if len(given) > 1:
        given = {key: value for key, value in given.items() if key not in _PLUMBING and value is not None}
        if "justification" in given:
            given["description"] = given.pop("justification")
    if isinstance(given["command"], list):
        given["command"] = command_line(given["command"])
    return given


def _patch_as_command(given: Json) -> Json:
    program, patch = given["command"]
    return {"patch": patch} if program in ("apply_patch", "applypatch") else {}


def _from_plan(given: Json) -> Json:
    return {"todos": [{"content": item["step"], "status": item["status"]} for item in given["todos"]]}


def _to_plan(given: Json) -> Json:
    return {"todos": [{"step": todo_text(item), "status": item["status"]} for item in given["todos"]]}


def _task(given: Json) -> Json:
    return {key: value for key, value in given.items() if key not in ("fork_turns", "fork_context")}


_OLDER = {"directory": "workdir", "timeout": "timeout_ms"}

TOOLS = Vocabulary(
    Tool("shell", "exec_command", {"command": "cmd", "directory": "workdir"}, _shell),
    Tool("patch", "apply_patch", {"patch": "input"}),
    Tool("todo", "update_plan", {"todos": "plan"}, _from_plan, _to_plan),
    Tool("task", "spawn_agent", {"prompt": "message", "description": "task_name", "agent": "agent_type"}, _task),
    Tool("question", "request_user_input"),
    Tool("read", "read_file"),
    Tool("read", "read_file", {"path": "file_path"}),
    Tool("read", "view_image", to_neutral=lambda given: {"path": given["path"]}),
    Tool("web_search", "search_web"),
    Tool("web_search", "web_search", to_neutral=lambda given: {"query": given.get("query") or given["queries"][0]}),
    Tool("fetch", "fetch_url"),
    Tool("fetch", "web_search", to_neutral=lambda given: {} if given.get("pattern") else {"url": given["url"]}),
    Tool("patch", "shell", to_neutral=_patch_as_command),
    Tool("shell", "shell", _OLDER, _shell),
    Tool("shell", "shell_command", _OLDER, _shell),
    Tool("shell", "container.exec", _OLDER, _shell),
    Tool("shell", "local_shell", {**_OLDER, "directory": "working_directory"}, _shell),
)
DIALECT = Dialect(TOOLS)

SCRIPT = "exec"
"""The one tool of code mode. Its input is JavaScript that calls the others."""
AGENT_SUFFIX = ":agent"
"""Ends the id of the entry that links one of h2go's calls to its subagent. The call's own id shows its result."""
